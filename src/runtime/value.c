/* Decodes values from the file. */
#include <string.h>

#include "method.h"

static const uint8_t row_major[WICK_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

static bool damaged(wick_rt_method *method) {
  return wick_rt_fail(method, WICK_RT_DAMAGED, "a tensor");
}

static bool check_type(wick_rt_method *method, wick_fb_table table, const wick_rt_tensor *tensor,
                       uint32_t rank, uint32_t ordered_axes) {
  wick_fb *fb = &method->file.fb;
  uint64_t bytes = wick_dtype_size((wick_dtype)tensor->dtype);
  if (bytes == 0 || rank > WICK_MAX_RANK)
    return wick_rt_fail(method, WICK_RT_UNSUPPORTED, "a tensor's type or rank");
  if (wick_fb_u8(fb, table, PTE_TENSOR_DYNAMISM) > PTE_BOUNDED)
    return wick_rt_fail(method, WICK_RT_UNSUPPORTED, "unbounded shapes");
  if ((ordered_axes && ordered_axes != rank) || wick_fb_u32(fb, table, PTE_TENSOR_STORAGE_OFFSET))
    return damaged(method);

  /* Empty axes count as one, so that no product of some of the sizes overflows either. */
  uint32_t axes_seen = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    bytes *= tensor->sizes[axis] ? (uint32_t)tensor->sizes[axis] : 1;
    if (bytes > WICK_RT_MAX_BYTES || tensor->dim_order[axis] >= tensor->rank)
      return damaged(method);
    axes_seen |= 1U << tensor->dim_order[axis];
  }
  if (axes_seen + 1 != 1U << tensor->rank)
    return damaged(method);
  if (wick_fb_u8(fb, wick_fb_child(fb, table, PTE_TENSOR_EXTRA), PTE_EXTRA_EXTERNAL))
    return wick_rt_fail(method, WICK_RT_UNSUPPORTED, "weights in a .ptd file");
  return true;
}

/* A load has checked every value, so a run need not. */
static bool read_type(wick_rt_method *method, wick_fb_table table, wick_rt_tensor *tensor) {
  wick_fb *fb = &method->file.fb;
  wick_fb_vector sizes = wick_fb_list(fb, table, PTE_TENSOR_SIZES, 4);
  wick_fb_vector order = wick_fb_list(fb, table, PTE_TENSOR_DIM_ORDER, 1);
  tensor->dtype = wick_fb_u8(fb, table, PTE_TENSOR_DTYPE);
  tensor->sizes = (const int32_t *)wick_fb_items(fb, sizes);
  tensor->dim_order = order.count ? wick_fb_items(fb, order) : row_major;
  tensor->rank = (uint8_t)sizes.count;
  return method->phase != WICK_RT_UNLOADED ||
         check_type(method, table, tensor, sizes.count, order.count);
}

/* `bytes` at `offset` in a span of `size`, or NULL. The span need not exist yet. */
static void *within(wick_rt_method *method, uintptr_t start, uint64_t size, uint64_t offset,
                    size_t bytes) {
  if (offset <= size && bytes <= size - offset)
    return (void *)(start + (uintptr_t)offset);
  damaged(method);
  return NULL;
}

static void *in_pool(wick_rt_method *method, wick_fb_table pool, uint32_t index, size_t bytes) {
  wick_fb *fb = &method->file.fb;
  wick_rt_span segment = wick_rt_segment(&method->file, wick_fb_u32(fb, pool, PTE_POOL_SEGMENT));
  uint64_t offset = wick_fb_u64_at(fb, wick_fb_list(fb, pool, PTE_POOL_OFFSETS, 8), index);
  return within(method, (uintptr_t)segment.data, segment.size, offset, bytes);
}

static void *constant_data(wick_rt_method *method, uint32_t index, size_t bytes) {
  wick_rt_file *file = &method->file;
  wick_fb_table pool = wick_fb_child(&file->fb, file->root, PTE_PROGRAM_CONSTANTS);
  if (wick_fb_list(&file->fb, pool, PTE_POOL_OFFSETS, 8).count)
    return in_pool(method, pool, index, bytes);
  wick_fb_table buffer = wick_rt_item(file, file->root, PTE_PROGRAM_INLINE_CONSTANTS, index);
  wick_rt_span span = wick_rt_bytes_field(file, buffer, PTE_FIRST);
  return within(method, (uintptr_t)span.data, span.size, 0, bytes);
}

const uint8_t *wick_rt_initial_data(wick_rt_method *method, wick_fb_table tensor, size_t bytes) {
  wick_rt_file *file = &method->file;
  uint32_t index = wick_fb_u32(&file->fb, tensor, PTE_TENSOR_DATA_INDEX);
  if (index == 0 || bytes == 0 || !wick_fb_child(&file->fb, tensor, PTE_TENSOR_PLACE))
    return NULL;
  wick_fb_table extra = wick_fb_child(&file->fb, tensor, PTE_TENSOR_EXTRA);
  uint32_t pool = wick_fb_u32(&file->fb, extra, PTE_EXTRA_POOL);
  return in_pool(method, wick_rt_item(file, file->root, PTE_PROGRAM_INITIAL_DATA, pool), index,
                 bytes);
}

static bool is_shared(const wick_rt_method *method, uint32_t id) {
  return id == PTE_SHARED_BUFFER && method->config->shared_state.data;
}

uint64_t wick_rt_buffer_start(wick_rt_method *method, uint32_t id) {
  wick_fb *fb = &method->file.fb;
  wick_fb_vector sizes = wick_fb_list(fb, method->plan, PTE_METHOD_BUFFER_SIZES, 8);
  uint64_t start = 0;
  for (uint32_t i = 1; i < id && i < sizes.count; i++) {
    uint64_t size = wick_fb_u64_at(fb, sizes, i);
    if (size > WICK_RT_MAX_BYTES)
      wick_rt_fail(method, WICK_RT_UNSUPPORTED, "an arena over 2 GiB");
    else if (!is_shared(method, i))
      start += size + -size % WICK_RT_LEAST_ALIGNMENT;
    else if (size > method->config->shared_state.size)
      wick_rt_fail(method, WICK_RT_TOO_SMALL, "shared state");
  }
  return start;
}

static void *planned_data(wick_rt_method *method, wick_fb_table place, size_t bytes) {
  wick_fb *fb = &method->file.fb;
  uint32_t id = wick_fb_u32(fb, place, PTE_PLACE_BUFFER);
  uint64_t size =
      wick_fb_u64_at(fb, wick_fb_list(fb, method->plan, PTE_METHOD_BUFFER_SIZES, 8), id);
  if (id == 0 || wick_fb_u32(fb, place, PTE_PLACE_OFFSET_HIGH))
    size = 0;
  uintptr_t start = (uintptr_t)method->config->arena.data;
  if (is_shared(method, id))
    start = (uintptr_t)method->config->shared_state.data;
  else if (id > 1)
    start += (uintptr_t)wick_rt_buffer_start(method, id);
  return within(method, start, size, wick_fb_u32(fb, place, PTE_PLACE_OFFSET), bytes);
}

static bool read_tensor(wick_rt_method *method, wick_fb_table table, wick_rt_tensor *tensor) {
  if (!read_type(method, table, tensor))
    return false;
  wick_fb *fb = &method->file.fb;
  size_t bytes = wick_rt_tensor_bytes(tensor);
  wick_fb_table place = wick_fb_child(fb, table, PTE_TENSOR_PLACE);
  uint32_t index = place ? 0 : wick_fb_u32(fb, table, PTE_TENSOR_DATA_INDEX);
  tensor->data = bytes == 0
                     ? (void *)&method->job /* never touched, but memcpy() must not see NULL */
                 : place ? planned_data(method, place, bytes)
                 : index ? constant_data(method, index, bytes)
                         : NULL;
  tensor->read_only = bytes != 0 && index != 0;
  size_t element_size = wick_dtype_size((wick_dtype)tensor->dtype);
  return ((uintptr_t)tensor->data & (element_size - 1)) == 0 || damaged(method);
}

static wick_rt_method *owner_of(const wick_rt_list *list) {
  return (wick_rt_method *)list->owner;
}

static void get_value(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  uint32_t id = wick_rt_id_at(list, index);
  if (id == UINT32_MAX)
    item->kind = WICK_RT_NONE;
  else
    wick_rt_value_at(owner_of(list), id, item);
}

static void get_int(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  const uint32_t *halves = (const uint32_t *)list->items + 2 * (size_t)index;
  wick_rt_value_at(owner_of(list), halves[1] ? UINT32_MAX : halves[0], item);
}

static void get_double(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  item->kind = WICK_RT_DOUBLE;
  memcpy(&item->as.real, (const uint8_t *)list->items + 8 * (size_t)index, 8);
}

static void get_bool(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  item->kind = WICK_RT_BOOL;
  item->as.integer = ((const uint8_t *)list->items)[index] != 0;
}

wick_rt_list wick_rt_value_list(wick_rt_method *method, wick_fb_table table, unsigned field) {
  wick_fb_vector ids = wick_fb_list(&method->file.fb, table, field, 4);
  return (wick_rt_list){get_value, method, wick_fb_items(&method->file.fb, ids), ids.count};
}

static wick_rt_list read_list(wick_rt_method *method, wick_fb_table table, wick_pte_kind kind) {
  if (kind >= WICK_PTE_TENSORS)
    return wick_rt_value_list(method, table, PTE_FIRST);
  wick_fb *fb = &method->file.fb;
  wick_fb_vector items = wick_fb_list(fb, table, PTE_FIRST, kind == WICK_PTE_BOOLS ? 1 : 8);
  return (wick_rt_list){kind == WICK_PTE_INTS      ? get_int
                        : kind == WICK_PTE_DOUBLES ? get_double
                                                   : get_bool,
                        method, wick_fb_items(fb, items), items.count};
}

wick_fb_table wick_rt_value_table(wick_rt_method *method, uint32_t id, wick_pte_kind *kind) {
  wick_fb *fb = &method->file.fb;
  wick_fb_table value = wick_fb_table_at(fb, method->values, id);
  *kind = (wick_pte_kind)wick_fb_u8(fb, value, PTE_UNION_TAG);
  return wick_fb_child(fb, value, PTE_UNION_BODY);
}

void wick_rt_stored_value(wick_rt_method *method, uint32_t id, wick_rt_value *value) {
  wick_fb *fb = &method->file.fb;
  wick_pte_kind kind;
  wick_fb_table table = wick_rt_value_table(method, id, &kind);
  value->kind = WICK_RT_NONE;
  switch (kind) {
  case WICK_PTE_NONE: break;
  case WICK_PTE_INT:
  case WICK_PTE_DOUBLE: /* the same bits, read through the union */
    value->kind = kind == WICK_PTE_INT ? WICK_RT_INT : WICK_RT_DOUBLE;
    value->as.integer = (int64_t)wick_fb_u64(fb, table, PTE_FIRST);
    break;
  case WICK_PTE_BOOL:
    value->kind = WICK_RT_BOOL;
    value->as.integer = wick_fb_u8(fb, table, PTE_FIRST) != 0;
    break;
  case WICK_PTE_STRING:
    value->kind = WICK_RT_STRING;
    value->as.string = wick_fb_string(fb, table, PTE_FIRST);
    break;
  case WICK_PTE_TENSOR:
    if (read_tensor(method, table, &value->as.tensor))
      value->kind = WICK_RT_TENSOR;
    break;
  case WICK_PTE_INTS:
  case WICK_PTE_DOUBLES:
  case WICK_PTE_BOOLS:
  case WICK_PTE_TENSORS:
  case WICK_PTE_OPTIONAL_TENSORS:
    value->kind = WICK_RT_LIST;
    value->as.list = read_list(method, table, kind);
    break;
  default: fb->damaged = true;
  }
}

void wick_rt_value_at(wick_rt_method *method, uint32_t id, wick_rt_value *value) {
  wick_rt_stored_value(method, id, value);
  if (!method->slots)
    return;
  if (value->kind == WICK_RT_TENSOR) {
    void *data = value->as.tensor.data = method->slots[id].as.data;
    value->as.tensor.read_only =
        (uintptr_t)data - (uintptr_t)method->file.fb.data < method->file.size;
  } else if (wick_rt_is_scalar(value)) {
    value->kind = (wick_rt_kind)method->slots[id].kind;
    value->as.integer = method->slots[id].as.integer;
  }
}

void wick_rt_restore_slots(wick_rt_method *method) {
  for (uint32_t id = 0; method->slots && id < method->values.count; id++) {
    wick_rt_slot *slot = &method->slots[id];
    wick_rt_value value;
    wick_rt_stored_value(method, id, &value);
    slot->kind = value.kind;
    if (wick_rt_is_scalar(&value))
      slot->as.integer = value.as.integer;
    else if (value.kind == WICK_RT_TENSOR && value.as.tensor.data)
      slot->as.data = value.as.tensor.data;
  }
}
