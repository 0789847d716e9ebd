#include "formats/pte/metadata.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"

const char *wick_metadata_key(wick_context *ctx, const char *method) {
  return wick_same(method, "forward") ? WICK_METADATA_KEY
                                      : wick_format(ctx, WICK_METADATA_KEY ".%s", method);
}

static void set_text(wick_context *ctx, json_t *object, const char *key, const char *text) {
  if (text)
    wick_json_set(ctx, object, key, wick_json_string(ctx, text));
}

static void set_reals(wick_context *ctx, json_t *object, const char *key, const double *items,
                      int count) {
  json_t *array = wick_json_add_array(ctx, object, key);
  for (int i = 0; i < count; i++)
    wick_json_push(ctx, array, isinf(items[i]) ? json_null() : json_real(items[i]));
}

static void set_ports(wick_context *ctx, json_t *parent, const char *key, wick_port_forms ports) {
  json_t *array = wick_json_add_array(ctx, parent, key);
  WICK_EACH(port, ports) {
    json_t *object = wick_json_add_object(ctx, array, NULL);
    set_text(ctx, object, "name", port->name);
    set_text(ctx, object, "dtype", wick_dtype_name(port->type.dtype));
    wick_json_set_shape(ctx, object, "shape", port->type.shape);
    if (port->exported_dtype != port->type.dtype)
      set_text(ctx, object, "exported_dtype", wick_dtype_name(port->exported_dtype));
    if (port->order.rank)
      wick_json_set_shape(ctx, object, "order", port->order);
    if (port->scale != 0) {
      wick_json_set(ctx, object, "scale", json_real(port->scale));
      wick_json_set_integer(ctx, object, "zero_point", port->zero_point);
    }
    if (port->channel_count) {
      set_reals(ctx, object, "mean", port->mean, port->channel_count);
      set_reals(ctx, object, "std", port->std, port->channel_count);
      wick_json_set_integer(ctx, object, "channel_axis", port->channel_axis);
    }
    if (port->is_narrowed)
      wick_json_set(ctx, object, "narrowed", json_true());
    if (port->range.count) {
      set_reals(ctx, object, "low", port->range.low, port->range.count);
      set_reals(ctx, object, "high", port->range.high, port->range.count);
      wick_json_set_integer(ctx, object, "range_axis", port->range.axis);
    }
  }
}

void wick_metadata_to_json(wick_context *ctx, const wick_pte_metadata *metadata, json_t *object) {
  const wick_compile_spec *spec = &metadata->spec;
  set_text(ctx, object, "target", spec->target);
  set_text(ctx, object, "npu", metadata->npu);
  set_text(ctx, object, "cpu", metadata->cpu);
  set_text(ctx, object, "tosa_spec", metadata->tosa_spec);
  /* The folder is no part of what was compiled. */
  set_text(ctx, object, "vela_config",
           spec->vela_config ? wick_base_name(spec->vela_config) : NULL);
  set_text(ctx, object, "system_config", spec->system_config);
  set_text(ctx, object, "memory_mode", spec->memory_mode);
  json_t *flags = spec->vela_flags.count ? wick_json_add_array(ctx, object, "vela_flags") : NULL;
  for (size_t i = 0; i < spec->vela_flags.count; i++)
    wick_json_push(ctx, flags, wick_json_string(ctx, spec->vela_flags.items[i]));
  set_ports(ctx, object, "inputs", metadata->inputs);
  set_ports(ctx, object, "outputs", metadata->outputs);
  set_ports(ctx, object, "state", metadata->state);
  wick_json_set_integer(ctx, object, "arena_bytes", metadata->arena_size);
  wick_json_set_integer(ctx, object, "scratch_bytes", metadata->scratch_size);
  if (metadata->places_scratch)
    wick_json_set_integer(ctx, object, "scratch_offset", metadata->scratch_offset);
  wick_json_set_integer(ctx, object, "fast_scratch_bytes", metadata->fast_scratch_size);
  if (metadata->shared_state_size)
    wick_json_set_integer(ctx, object, "shared_state_bytes", metadata->shared_state_size);
  set_text(ctx, object, "size_of", metadata->size_of);
  if (metadata->size_of)
    wick_json_set(ctx, object, "takes_padding", json_boolean(metadata->takes_padding));
}

wick_bytes wick_metadata_encode(wick_context *ctx, const wick_pte_metadata *metadata) {
  json_t *root = wick_json_own(ctx, json_object());
  wick_json_set_integer(ctx, root, "version", WICK_METADATA_VERSION);
  wick_metadata_to_json(ctx, metadata, root);
  const char *text = wick_json_text(ctx, root, JSON_COMPACT);
  return (wick_bytes){(const uint8_t *)text, strlen(text)};
}

typedef struct decoder {
  wick_context *ctx;
  const char *file_name;
} decoder;

static void require(const decoder *d, bool condition) {
  if (!condition)
    wick_fail(d->ctx, WICK_BAD_INPUT,
              "%s is damaged in its description of itself; compile or copy it again", d->file_name);
}

/* The text lasts as long as the document. */
static const char *get_text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static int64_t get_integer(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static wick_shape get_shape(const decoder *d, const json_t *object, const char *key) {
  const json_t *array = json_object_get(object, key);
  require(d, json_array_size(array) <= WICK_MAX_RANK);
  wick_shape shape = {(int)json_array_size(array)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = json_integer_value(json_array_get(array, axis));
  require(d, wick_shape_is_valid(shape));
  return shape;
}

static const double *get_reals(const decoder *d, const json_t *object, const char *key, int count,
                               double if_null) {
  const json_t *array = json_object_get(object, key);
  require(d, json_array_size(array) == (size_t)count);
  double *items = WICK_NEW(d->ctx, double, count);
  for (int i = 0; i < count; i++) {
    const json_t *item = json_array_get(array, i);
    items[i] = json_is_null(item) ? if_null : json_number_value(item);
  }
  return items;
}

/* Whether there are none, one for all, or one for each index of `axis`. */
static bool fits_axis(int count, wick_shape shape, int axis) {
  return count <= 1 || (axis >= 0 && axis < shape.rank && shape.dims[axis] == count);
}

static bool is_permutation(wick_shape order) {
  unsigned seen = 0;
  for (int axis = 0; axis < order.rank; axis++)
    seen |= order.dims[axis] < order.rank ? 1U << order.dims[axis] : 0;
  return seen + 1 == 1U << order.rank;
}

static wick_port_form get_port(const decoder *d, const json_t *object) {
  wick_port_form port = {.name = get_text(object, "name")};
  const char *dtype = get_text(object, "dtype"), *exported = get_text(object, "exported_dtype");
  require(d, port.name && dtype && wick_dtype_named(dtype, &port.type.dtype) &&
                 wick_dtype_named(exported ? exported : dtype, &port.exported_dtype));
  port.type.shape = get_shape(d, object, "shape");
  port.order = get_shape(d, object, "order");
  require(d, port.order.rank == 0 ||
                 (port.order.rank == port.type.shape.rank && is_permutation(port.order)));
  port.scale = json_number_value(json_object_get(object, "scale"));
  port.zero_point = (int32_t)get_integer(object, "zero_point");
  require(d, port.scale >= 0 && port.scale <= FLT_MAX);

  port.channel_count = (int)json_array_size(json_object_get(object, "mean"));
  port.mean = get_reals(d, object, "mean", port.channel_count, 0);
  port.std = get_reals(d, object, "std", port.channel_count, 0);
  port.channel_axis = (int)get_integer(object, "channel_axis");
  wick_shape shape = wick_port_exported_type(&port).shape;
  require(d, fits_axis(port.channel_count, shape, port.channel_axis));

  port.range.count = (int)json_array_size(json_object_get(object, "low"));
  port.range.low = get_reals(d, object, "low", port.range.count, -INFINITY);
  port.range.high = get_reals(d, object, "high", port.range.count, INFINITY);
  port.range.axis = (int)get_integer(object, "range_axis");
  require(d, fits_axis(port.range.count, shape, port.range.axis));
  port.is_narrowed =
      port.type.dtype == WICK_I64 && json_is_true(json_object_get(object, "narrowed"));
  return port;
}

static wick_port_forms get_ports(const decoder *d, const json_t *parent, const char *key) {
  const json_t *array = json_object_get(parent, key);
  wick_port_forms ports = {0};
  for (size_t i = 0; i < json_array_size(array); i++)
    WICK_PUSH(d->ctx, &ports, get_port(d, json_array_get(array, i)));
  return ports;
}

static wick_strings get_flags(const decoder *d, const json_t *array) {
  const char **items = WICK_NEW(d->ctx, const char *, json_array_size(array));
  for (size_t i = 0; i < json_array_size(array); i++) {
    items[i] = json_string_value(json_array_get(array, i));
    require(d, items[i]);
  }
  return (wick_strings){items, json_array_size(array)};
}

wick_pte_metadata wick_metadata_decode(wick_context *ctx, const char *file_name, wick_bytes json) {
  const decoder *d = &(decoder){ctx, file_name};
  json_t *root = wick_json_parse(ctx, json, NULL);
  require(d, root);
  if (get_integer(root, "version") > WICK_METADATA_VERSION)
    wick_fail(ctx, WICK_UNSUPPORTED, "%s was compiled by a later Wick; update this one", file_name);
  wick_pte_metadata metadata = {
      .spec = {get_text(root, "target"), get_text(root, "vela_config"),
               get_text(root, "system_config"), get_text(root, "memory_mode"),
               get_flags(d, json_object_get(root, "vela_flags"))},
      .tosa_spec = get_text(root, "tosa_spec"),
      .npu = get_text(root, "npu"),
      .cpu = get_text(root, "cpu"),
      .arena_size = (uint64_t)get_integer(root, "arena_bytes"),
      .scratch_size = (uint64_t)get_integer(root, "scratch_bytes"),
      .fast_scratch_size = (uint64_t)get_integer(root, "fast_scratch_bytes"),
      .size_of = get_text(root, "size_of"),
      .takes_padding = json_is_true(json_object_get(root, "takes_padding")),
  };
  metadata.places_scratch = json_object_get(root, "scratch_offset");
  metadata.scratch_offset = (uint64_t)get_integer(root, "scratch_offset");
  require(d, metadata.scratch_offset <= metadata.arena_size && metadata.scratch_offset % 32 == 0);
  metadata.inputs = get_ports(d, root, "inputs");
  metadata.outputs = get_ports(d, root, "outputs");
  metadata.state = get_ports(d, root, "state");
  return metadata;
}
