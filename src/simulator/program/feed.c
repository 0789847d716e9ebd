#include "simulator/program/feed.h"

#include "base/text.h"
#include "formats/data/npy.h"
#include "formats/file.h"

static const char *first_npz(wick_context *ctx, const char *path) {
  if (!wick_is_folder(ctx, path))
    return wick_has_extension(path, ".npz") ? path : NULL;
  wick_paths entries = wick_list_folder(ctx, path);
  WICK_EACH(entry, entries)
    if (wick_has_extension(*entry, ".npz") && !wick_is_folder(ctx, *entry))
      return *entry;
  return NULL;
}

static void adopt_names(wick_context *ctx, const char *path, wick_data_input *inputs,
                        size_t count) {
  const char *npz = first_npz(ctx, path);
  wick_named_tensors arrays = npz ? wick_read_npz(ctx, npz) : (wick_named_tensors){0};
  if (count == 0 || arrays.count != count || wick_find_tensor(&arrays, inputs[0].name))
    return;
  for (size_t i = 0; i < count; i++)
    inputs[i].name = arrays.items[i].name;
}

static wick_data_spec spec_of(wick_context *ctx, const wick_contents *contents, const char *path,
                              wick_image_options images, bool raw) {
  wick_port_forms ports = contents->metadata.inputs;
  wick_data_input *inputs = WICK_NEW(ctx, wick_data_input, ports.count);
  for (size_t i = 0; i < ports.count; i++) {
    const wick_port_form *port = &ports.items[i];
    inputs[i] = raw ? (wick_data_input){port->name, port->type} : wick_port_data_input(ctx, port);
  }
  if (!contents->is_wicks)
    adopt_names(ctx, path, inputs, ports.count);
  return (wick_data_spec){inputs, ports.count, images, .allow_nan = true,
                          .has_state = contents->metadata.state.count > 0};
}

wick_dataset *wick_open_program_data(wick_context *ctx, const wick_contents *contents,
                                     const char *path, wick_image_options images, bool raw) {
  wick_data_spec spec = spec_of(ctx, contents, path, images, raw);
  return wick_dataset_open(ctx, path, &spec);
}

wick_script wick_open_program_script(wick_context *ctx, wick_all_contents all, wick_strings data,
                                     const char *method, wick_image_options images, bool raw) {
  const char **pieces = WICK_NEW(ctx, const char *, data.count), *path = NULL, *own;
  for (size_t i = 0; i < data.count; i++) {
    path = wick_split_method(ctx, data.items[i], &own);
    pieces[i] =
        method && !own && all.count > 1 ? wick_format(ctx, "%s=%s", method, path) : data.items[i];
  }
  wick_callees callees = {0};
  WICK_EACH(each, all)
    WICK_PUSH(ctx, &callees,
              (wick_callee){(*each)->method, (*each)->metadata.size_of,
                            spec_of(ctx, *each, path, images, raw)});
  return wick_open_script(ctx, callees, (wick_strings){pieces, data.count}, "--input",
                          WICK_CALLS_AS_GIVEN);
}
