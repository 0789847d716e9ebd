#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/pt2/reader.h"

/* "L__self__,,Net;L__self__stem,stem,torch.nn.modules.conv.Conv2d": the innermost comes last. */
static void read_module(wick_context *ctx, const char *stack, wick_origin *origin) {
  const char *separator = strrchr(stack, ';'), *entry = separator ? separator + 1 : stack;
  const char *first = strchr(entry, ','), *last = strrchr(entry, ',');
  if (first == last || wick_starts_with(entry, "_empty_nn_module_stack"))
    return;
  origin->module = wick_substring(ctx, first + 1, (size_t)(last - first - 1));
  origin->module_type = wick_substring(ctx, last + 1, strlen(last + 1));
}

/* A project may itself live in a folder called torch, so that name alone does not tell. */
static bool is_pytorch(const char *file) {
  static const char *const folders[] = {"-packages/torch/", "-packages\\torch\\", "torch/nn/",
                                        "torch/fx/",        "torch/ao/",          "torch/_"};
  for (size_t i = 0; i < WICK_COUNT(folders); i++)
    if (strstr(file, folders[i]))
      return true;
  return false;
}

/* Frames run from the outermost to the innermost:
 *   File "model.py", line 12, in forward
 *     y = self.stem(x)
 * The innermost one outside PyTorch is where the layer can be changed. */
static void read_source(wick_context *ctx, const char *trace, wick_origin *origin) {
  static const char opening[] = "File \"", closing[] = "\", line ";
  for (const char *frame = trace; (frame = strstr(frame, opening));) {
    const char *start = frame + strlen(opening), *end = strstr(start, closing);
    if (!end)
      return;
    frame = end + strcspn(end, "\n");
    const char *file = wick_substring(ctx, start, (size_t)(end - start));
    if (is_pytorch(file) || wick_starts_with(file, "<eval_with_key>"))
      continue;
    const char *code = frame + strspn(frame, "\n ");
    origin->file = file;
    origin->line = (int)strtol(end + strlen(closing), NULL, 10);
    origin->code =
        wick_starts_with(code, opening) ? NULL : wick_substring(ctx, code, strcspn(code, "\r\n"));
  }
}

void wick_pt2_read_origin(wick_context *ctx, const json_t *metadata, wick_origin *origin) {
  const char *modules = json_string_value(json_object_get(metadata, "nn_module_stack"));
  const char *trace = json_string_value(json_object_get(metadata, "stack_trace"));
  if (modules)
    read_module(ctx, modules, origin);
  if (trace)
    read_source(ctx, trace, origin);
}
