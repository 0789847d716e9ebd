#include "compiler/import/torch/methods.h"

#include <string.h>

#include "base/text.h"
#include "compiler/import/torch/import.h"
#include "compiler/import/torch/sizes.h"

typedef struct program {
  const char *name;
  const wick_pt2 *model;
} program;

typedef WICK_LIST(program) programs;

static programs read_programs(wick_context *ctx, wick_model_files files) {
  programs all = {0};
  WICK_EACH(file, files) {
    const wick_pt2 *first = wick_read_pt2(ctx, file->path);
    for (const wick_pt2 *model = first; model; model = model->next) {
      const char *name = first->next ? wick_pt2_method_name(ctx, model) : file->method;
      WICK_PUSH(ctx, &all, (program){name, model});
    }
  }
  return all;
}

static bool has_dynamic_input(wick_context *ctx, const wick_pt2 *model, const char *name) {
  wick_user_inputs inputs = wick_list_user_inputs(ctx, model);
  WICK_EACH(input, inputs)
    for (int axis = 0; axis < input->meta->rank; axis++)
      if (input->meta->sizes[axis].formula && (!name || wick_same(name, input->name)))
        return true;
  return false;
}

/* The option as that program is to get it, or NULL. "NAME=SHAPE" is for each that leaves a size of
 * that input open, and "METHOD.NAME=SHAPE" for one. */
static const char *option_for(wick_context *ctx, const program *p, const char *option) {
  const char *prefix = wick_format(ctx, "%s.", p->name), *equals = strrchr(option, '=');
  if (wick_starts_with(option, prefix))
    return option + strlen(prefix);
  const char *name = equals ? wick_substring(ctx, option, (size_t)(equals - option)) : NULL;
  return has_dynamic_input(ctx, p->model, name) ? option : NULL;
}

static wick_strings options_for(wick_context *ctx, programs all, const program *p,
                                wick_strings options) {
  WICK_LIST(const char *) own = {0};
  WICK_EACH(option, options) {
    bool is_taken = false;
    WICK_EACH(other, all)
      is_taken |= option_for(ctx, other, *option) != NULL;
    /* The importer says what is wrong with one that no method takes. */
    const char *text = is_taken ? option_for(ctx, p, *option) : *option;
    if (text)
      WICK_PUSH(ctx, &own, text);
  }
  return (wick_strings){own.items, own.count};
}

wick_module wick_import_torch(wick_context *ctx, wick_model_files files,
                              wick_strings input_shapes) {
  programs all = read_programs(ctx, files);
  wick_map state = {ctx};
  for (size_t i = 0; all.count > 1 && i < all.count; i++)
    wick_list_written_buffers(ctx, all.items[i].model, &state);
  wick_module module = {0};
  WICK_EACH(p, all)
    wick_import_sizes(ctx, p->name, p->model, options_for(ctx, all, p, input_shapes), &state,
                      &module);
  return module;
}
