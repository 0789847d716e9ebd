#include "simulator/program/methods.h"

#include <string.h>

#include "base/text.h"

wick_methods *wick_open_methods(wick_context *ctx, const wick_contents *contents,
                                const wick_engine_options *options) {
  wick_methods methods = {wick_read_all_contents(ctx, contents), ctx, *options};
  size_t size = contents->metadata.shared_state_size;
  if (size) {
    wick_require_intact(ctx, contents);
    methods.options.shared_state = (wick_rt_buffer){wick_alloc(ctx, size, 1), size};
  }
  methods.engines = WICK_NEW(ctx, wick_engine *, methods.contents.count);
  return wick_duplicate(ctx, &methods, sizeof methods);
}

static wick_engine *any_engine(const wick_methods *methods) {
  for (size_t i = 0; i < methods->contents.count; i++)
    if (methods->engines[i])
      return methods->engines[i];
  return NULL;
}

wick_engine *wick_method_engine(wick_methods *methods, size_t index) {
  if (methods->engines[index])
    return methods->engines[index];
  wick_rt_buffer state = methods->options.shared_state;
  wick_context *scratch = wick_context_child(methods->ctx);
  const void *kept =
      state.size && any_engine(methods) ? wick_duplicate(scratch, state.data, state.size) : NULL;
  methods->engines[index] =
      wick_engine_load(methods->ctx, methods->contents.items[index], &methods->options);
  if (kept)
    memcpy(state.data, kept, state.size);
  wick_context_destroy(scratch);
  return methods->engines[index];
}

/* Every method has all of the state. */
void wick_reset_methods(wick_methods *methods) {
  if (any_engine(methods))
    wick_engine_reset(any_engine(methods));
}

const char *wick_family_of(const wick_contents *contents) {
  return contents->metadata.size_of ? contents->metadata.size_of : contents->method;
}

size_t wick_find_method(const wick_methods *methods, const char *name) {
  wick_text names = {methods->ctx};
  for (size_t i = methods->contents.count; i-- > 0;) {
    const wick_contents *contents = methods->contents.items[i];
    if (wick_same(name, contents->method) || wick_same(name, wick_family_of(contents)))
      return i;
  }
  WICK_EACH(contents, methods->contents)
    wick_print(&names, "%s%s", names.size ? ", " : "", (*contents)->method);
  wick_fail(methods->ctx, WICK_BAD_INPUT, "%s has no method '%s'; choose one with --method: %s",
            methods->contents.items[0]->file_name, name, wick_text_string(&names));
}

/* ---- Sizes ---- */

static bool takes(wick_port_forms ports, const wick_tensor *inputs) {
  for (size_t i = 0; i < ports.count; i++)
    if (!wick_type_equal(inputs[i].type, ports.items[i].type) &&
        !wick_type_equal(inputs[i].type, wick_port_exported_type(&ports.items[i])))
      return false;
  return true;
}

static wick_shape shape_of(wick_port_forms ports, size_t index) {
  return wick_port_exported_type(&ports.items[index]).shape;
}

/* Every size that varies lies on one line through the smallest method and the largest. This is how
 * far along it the inputs are. */
typedef struct place {
  int64_t steps, length;
} place;

static place place_of(wick_port_forms low, wick_port_forms high, const wick_tensor *inputs) {
  for (size_t i = 0; i < low.count; i++)
    for (int axis = 0; axis < low.items[i].type.shape.rank; axis++) {
      int64_t least = shape_of(low, i).dims[axis], length = shape_of(high, i).dims[axis] - least;
      if (length > 0)
        return (place){inputs[i].type.shape.dims[axis] - least, length};
    }
  return (place){0};
}

/* False if a size there is no whole number. */
static bool shape_at(place at, wick_shape low, wick_shape high, wick_shape *shape) {
  *shape = low;
  for (int axis = 0; axis < low.rank; axis++) {
    int64_t rise = (high.dims[axis] - low.dims[axis]) * at.steps;
    if (rise % at.length)
      return false;
    shape->dims[axis] += rise / at.length;
  }
  return wick_shape_is_valid(*shape);
}

static bool pad(wick_context *ctx, const wick_methods *methods, size_t first, size_t last,
                wick_sized_call *call) {
  const wick_pte_metadata *low = &methods->contents.items[first]->metadata;
  const wick_pte_metadata *high = &methods->contents.items[last]->metadata;
  place at = place_of(low->inputs, high->inputs, call->inputs);
  if (!high->takes_padding || at.length == 0 || at.steps > at.length)
    return false;
  wick_shape *shapes = WICK_NEW(ctx, wick_shape, low->outputs.count), shape;
  for (size_t i = 0; i < low->outputs.count; i++)
    if (!shape_at(at, shape_of(low->outputs, i), shape_of(high->outputs, i), &shapes[i]))
      return false;
  wick_tensor *padded = WICK_NEW(ctx, wick_tensor, low->inputs.count);
  for (call->method = first; call->method < last; call->method++) {
    wick_port_forms ports = methods->contents.items[call->method]->metadata.inputs;
    for (size_t i = 0; i < ports.count; i++)
      padded[i].type = wick_port_exported_type(&ports.items[i]);
    if (place_of(low->inputs, high->inputs, padded).steps >= at.steps)
      break;
  }
  wick_port_forms ports = methods->contents.items[call->method]->metadata.inputs;
  for (size_t i = 0; i < ports.count; i++) {
    if (!shape_at(at, shape_of(low->inputs, i), shape_of(high->inputs, i), &shape) ||
        !wick_type_equal(call->inputs[i].type, (wick_type){ports.items[i].exported_dtype, shape}))
      return false;
    padded[i] = wick_tensor_resized(ctx, call->inputs[i], shape_of(ports, i));
  }
  call->inputs = padded;
  call->output_shapes = shapes;
  return true;
}

static const char *shapes_text(wick_context *ctx, wick_port_forms ports,
                               const wick_tensor *inputs) {
  wick_text text = {ctx};
  for (size_t i = 0; i < ports.count; i++)
    wick_print(&text, "%s%s=%s", i ? " " : "", wick_printable(ctx, ports.items[i].name),
               wick_shape_text(ctx, inputs ? inputs[i].type.shape : shape_of(ports, i)));
  return wick_text_string(&text);
}

wick_sized_call wick_pick_size(wick_context *ctx, const wick_methods *methods, size_t method,
                               const wick_tensor *inputs, bool raw) {
  const wick_contents *const *all = methods->contents.items;
  const wick_pte_metadata *own = &all[method]->metadata;
  if (!own->size_of)
    return (wick_sized_call){method, inputs};
  wick_text sizes = {ctx};
  size_t first = SIZE_MAX, last = method;
  for (size_t i = 0; i < methods->contents.count; i++) {
    const wick_pte_metadata *other = &all[i]->metadata;
    if (!wick_same(wick_family_of(all[i]), own->size_of) ||
        other->inputs.count != own->inputs.count || other->outputs.count != own->outputs.count)
      continue;
    if (takes(other->inputs, inputs))
      return (wick_sized_call){i, inputs};
    wick_print(&sizes, "\n  %s", shapes_text(ctx, other->inputs, NULL));
    first = WICK_MIN(first, i);
    last = i;
  }
  wick_sized_call call = {last, inputs};
  if (raw || !pad(ctx, methods, first, last, &call))
    wick_fail(ctx, WICK_BAD_INPUT,
              "the method '%s' has no size for %s%s; compile it for that size too, as in "
              "--input-shape x=1x8/1x16, or give one of:%s",
              own->size_of, shapes_text(ctx, own->inputs, inputs),
              own->takes_padding ? "" : ", and padding could change its results",
              wick_text_string(&sizes));
  return call;
}
