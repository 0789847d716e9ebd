#include <string.h>

#include "base/text.h"
#include "formats/pt2/reader.h"
#include "formats/stack_trace.h"

/* Each level of a name is a copy of all above it. */
enum { DEEPEST_MODULE = 64 };

void wick_pt2_find_weighted_modules(wick_pt2_reader *r, const json_t *signature) {
  size_t index;
  json_t *spec;
  r->weighted_modules = (wick_map){r->scratch};
  json_array_foreach(json_object_get(signature, "input_specs"), index, spec) {
    const char *name =
        json_string_value(json_object_get(json_object_get(spec, "parameter"), "parameter_name"));
    const char *dot = name;
    for (int depth = 0; depth < DEEPEST_MODULE && dot && (dot = strchr(dot, '.')); depth++, dot++)
      wick_map_put(&r->weighted_modules, wick_substring(r->scratch, name, (size_t)(dot - name)), r);
  }
}

/* Under a module whose forward() was rebound, a path starts from that module and not from the
 * model. The parameters' names show which it is. */
static const char *full_path(const wick_pt2_reader *r, const char *caller, const char *path) {
  size_t length = strlen(caller);
  if (strncmp(path, caller, length) == 0 && (!path[length] || path[length] == '.'))
    return path;
  bool is_full = strchr(path, '.') || wick_map_get(&r->weighted_modules, path) ||
                 !wick_map_get(&r->weighted_modules, caller);
  const char *joined = wick_format(r->scratch, "%s.%s", caller, path);
  return is_full && !wick_map_get(&r->weighted_modules, joined) ? path : joined;
}

/* "L__self__,,Net;L__self__stem,stem,torch.nn.modules.conv.Conv2d": the innermost comes last. */
static void read_module(const wick_pt2_reader *r, const char *stack, wick_origin *origin) {
  const char *path = "", *type = NULL;
  for (const char *next = stack; *next; next += *next == ';') {
    const char *entry = wick_substring(r->scratch, next, strcspn(next, ";"));
    const char *first = strchr(entry, ','), *last = strrchr(entry, ',');
    next += strlen(entry);
    type = first == last || wick_starts_with(entry, "_empty_nn_module_stack") ? NULL : last + 1;
    if (type)
      path = full_path(r, path, wick_substring(r->scratch, first + 1, (size_t)(last - first - 1)));
  }
  if (!type)
    return;
  origin->module = wick_substring(r->ctx, path, strlen(path));
  origin->module_type = wick_substring(r->ctx, type, strlen(type));
}

void wick_pt2_read_origin(const wick_pt2_reader *r, const json_t *metadata, wick_origin *origin) {
  const char *modules = json_string_value(json_object_get(metadata, "nn_module_stack"));
  const char *trace = json_string_value(json_object_get(metadata, "stack_trace"));
  if (modules)
    read_module(r, modules, origin);
  if (trace)
    wick_read_stack_trace(r->ctx, trace, origin);
}
