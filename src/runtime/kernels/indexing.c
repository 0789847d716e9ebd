/* Kernels that read or write at positions held in tensors. An index is checked as it is used. */
#include "support/arguments.h"
#include "support/element.h"
#include "support/walk.h"

static bool is_index(const wick_k_view *view) {
  return view->dtype == WICK_I64 || view->dtype == WICK_I32;
}

static void accumulate(const wick_k_view *to, int32_t to_at, const wick_k_view *from,
                       int32_t from_at) {
  if (wick_k_is_float(to))
    wick_k_set_real(to, to_at, wick_k_get_real(to, to_at) + wick_k_get_real(from, from_at));
  else
    wick_k_set_int(to, to_at, wick_k_add(wick_k_get_int(to, to_at), wick_k_get_int(from, from_at)));
}

typedef enum direction { READ, WRITE, ADD } direction;

/* table[indices], as in NumPy. The indices broadcast to a grid, and each point of the grid picks
 * a block: all of the table's other axes. */
typedef struct selection {
  wick_k_view table;
  wick_k_view indices[WICK_MAX_RANK]; /* by axis of the table */
  wick_k_axes indexed;
  bool wraps; /* negative indices count from the end */

  wick_k_view shape;     /* of table[indices] */
  wick_k_axes grid_axes; /* of that shape */
} selection;

static bool widen_grid(wick_k_view *grid, const wick_k_view *index) {
  while (grid->rank < index->rank)
    wick_k_insert_axis(grid, 0, 1);
  for (int i = 0; i < index->rank; i++) {
    int32_t *size = &grid->sizes[grid->rank - index->rank + i];
    if (*size == 1)
      *size = index->sizes[i];
  }
  return is_index(index);
}

static bool find_shape(selection *s) {
  wick_k_view grid = {0};
  int first = -1, groups = 0;
  for (int axis = 0; axis < s->table.rank; axis++) {
    if (!(s->indexed >> axis & 1))
      continue;
    if (!widen_grid(&grid, &s->indices[axis]))
      return false;
    if (axis == 0 || !(s->indexed >> (axis - 1) & 1))
      first = groups++ ? 0 : axis; /* the grid leads if the indexed axes are not neighbours */
  }
  if (first < 0 || s->indexed >> s->table.rank)
    return false;
  for (int axis = 0; axis < s->table.rank; axis++)
    if (s->indexed >> axis & 1 && !wick_k_broadcast(&s->indices[axis], &grid))
      return false;

  s->shape = wick_k_without_axes(&s->table, s->indexed);
  s->grid_axes = ((1u << grid.rank) - 1) << first;
  for (int i = 0; i < grid.rank; i++)
    if (!wick_k_insert_axis(&s->shape, first + i, grid.sizes[i]))
      return false;
  int64_t count = 1;
  for (int axis = 0; axis < s->shape.rank && count <= INT32_MAX; axis++)
    count *= s->shape.sizes[axis] ? s->shape.sizes[axis] : 1;
  return count <= INT32_MAX;
}

/* Where the block for a point of the grid starts, or -1 if an index is out of range. */
static int32_t find_block(const selection *s, int32_t point) {
  int32_t at = 0;
  for (int axis = 0; axis < s->table.rank; axis++) {
    if (!(s->indexed >> axis & 1))
      continue;
    int64_t index = wick_k_get_int(&s->indices[axis], wick_k_locate(&s->indices[axis], point));
    if (index < 0 && s->wraps)
      index += s->table.sizes[axis];
    if (index < 0 || index >= s->table.sizes[axis])
      return -1;
    at += (int32_t)index * s->table.strides[axis];
  }
  return at;
}

/* Moves elements between table[indices] and `values`. */
static bool transfer(const wick_rt_call *call, selection *s, wick_k_view *values, direction way) {
  if (!find_shape(s) || values->dtype != s->table.dtype ||
      (way == ADD && !wick_k_is_number(values)))
    return false;
  while (way != READ && values->rank > s->shape.rank && values->sizes[0] == 1)
    *values = wick_k_without_axes(values, 1);
  if (way == READ ? !wick_k_same_sizes(values, &s->shape) : !wick_k_broadcast(values, &s->shape))
    return false;
  if (call->check_only || wick_k_count(values) == 0)
    return true;

  wick_k_view grid = wick_k_without_axes(values, ~s->grid_axes);
  wick_k_view value_block = wick_k_without_axes(values, s->grid_axes);
  wick_k_view table_block = wick_k_without_axes(&s->table, s->indexed);
  const wick_k_view *to = way == READ ? &value_block : &table_block;
  const wick_k_view *from = way == READ ? &table_block : &value_block;
  wick_k_walk walk;
  wick_k_walk_rows(&walk, WICK_K_VIEWS(to, from));
  for (int32_t point = 0, count = wick_k_count(&grid); point < count; point++) {
    value_block.offset = wick_k_locate(&grid, point);
    table_block.offset = find_block(s, point);
    if (table_block.offset < 0)
      return false;
    if (way != ADD)
      wick_k_move_rows(&walk, to, from);
    while (way == ADD && wick_k_next(&walk))
      for (int32_t i = 0; i < walk.length; i++)
        accumulate(to, walk.at[0] + i * walk.step[0], from, walk.at[1] + i * walk.step[1]);
  }
  return true;
}

static bool read_indices(const wick_rt_list *list, selection *s) {
  if (list->count > s->table.rank)
    return false;
  for (uint32_t axis = 0; axis < list->count; axis++) {
    wick_rt_value item = wick_k_item(list, axis);
    if (item.kind == WICK_RT_NONE)
      continue;
    if (!wick_k_view_tensor(&item, &s->indices[axis]))
      return false;
    s->indexed |= 1u << axis;
  }
  return true;
}

WICK_K_DEFINE(aten, embedding, out) {
  selection s = {.indexed = 1};
  wick_k_view out;
  return wick_k_parse(call, "TT---O", &s.table, &s.indices[0], &out) && s.table.rank == 2 &&
         transfer(call, &s, &out, READ);
}

WICK_K_DEFINE(aten, index_select, out) {
  selection s = {0};
  wick_k_view index, out;
  int64_t axis;
  if (!wick_k_parse(call, "TiTO", &s.table, &axis, &index, &out) || index.rank > 1 ||
      !wick_k_wrap_axis(&axis, s.table.rank))
    return false;
  wick_k_at_least_1d(&s.table);
  wick_k_at_least_1d(&index);
  wick_k_at_least_1d(&out);
  s.indices[axis] = index;
  s.indexed = 1u << axis;
  return transfer(call, &s, &out, READ);
}

WICK_K_DEFINE(aten, index, Tensor_out) {
  selection s = {.wraps = true};
  wick_rt_list indices;
  wick_k_view out;
  return wick_k_parse(call, "TLO", &s.table, &indices, &out) && read_indices(&indices, &s) &&
         transfer(call, &s, &out, READ);
}

/* table[mask] = value. With more than one value, shapes would depend on the data. */
static bool put_masked(const wick_rt_call *call, const wick_k_view *table, wick_k_view *mask,
                       const wick_k_view *value, direction way) {
  while (mask->rank < table->rank)
    wick_k_insert_axis(mask, mask->rank, table->sizes[mask->rank]);
  if (!wick_k_same_sizes(mask, table) || value->dtype != table->dtype || !wick_k_is_number(value) ||
      wick_k_count(value) != 1)
    return false;
  wick_k_walk walk;
  wick_k_walk_elements(&walk, WICK_K_VIEWS(table, mask));
  while (!call->check_only && wick_k_next(&walk)) {
    if (!wick_k_get_int(mask, walk.at[1]))
      continue;
    if (way == ADD)
      accumulate(table, walk.at[0], value, 0);
    else
      wick_k_move_row(table, walk.at[0], 0, value, 0, 0, 1);
  }
  return true;
}

static bool put(const wick_rt_call *call, selection *s, const wick_rt_list *indices,
                wick_k_view *values, bool adds) {
  if (!read_indices(indices, s))
    return false;
  if (s->indexed == 1 && s->indices[0].dtype == WICK_BOOL)
    return put_masked(call, &s->table, &s->indices[0], values, adds ? ADD : WRITE);
  return transfer(call, s, values, adds ? ADD : WRITE);
}

WICK_K_DEFINE(aten, index_put, out) {
  selection s = {.wraps = true};
  wick_k_view self, values;
  wick_rt_list indices;
  bool adds;
  return wick_k_parse(call, "TLTbO", &self, &indices, &values, &adds, &s.table) &&
         wick_k_move(call, &s.table, &self) && put(call, &s, &indices, &values, adds);
}

WICK_K_DEFINE(aten, index_put_, ) {
  selection s = {.wraps = true};
  wick_k_view values;
  wick_rt_list indices;
  bool adds;
  return wick_k_parse(call, "OLTb", &s.table, &indices, &values, &adds) &&
         put(call, &s, &indices, &values, adds);
}

/* Moves elements between values[i, j] and table[index[i, j], j], for axis 0. */
static bool transfer_along(const wick_rt_call *call, wick_k_view *table, int64_t axis,
                           wick_k_view *index, wick_k_view *values, direction way) {
  wick_k_at_least_1d(table);
  wick_k_at_least_1d(index);
  wick_k_at_least_1d(values);
  if (!is_index(index) || !wick_k_wrap_axis(&axis, table->rank) || index->rank != table->rank ||
      values->rank != table->rank)
    return false;
  if ((values->is_scalar || way == ADD) && !wick_k_is_number(table))
    return false;
  if (!values->is_scalar && values->dtype != table->dtype)
    return false;
  int32_t size = table->sizes[axis], stride = table->strides[axis];
  table->sizes[axis] = index->sizes[axis];
  table->strides[axis] = 0;
  for (int i = 0; i < index->rank; i++)
    if (!wick_k_narrow(table, i, 0, index->sizes[i], 1) ||
        !wick_k_narrow(values, i, 0, index->sizes[i], 1))
      return false;

  wick_k_walk walk;
  wick_k_walk_elements(&walk, WICK_K_VIEWS(index, table, values));
  while (!call->check_only && wick_k_next(&walk)) {
    int64_t position = wick_k_get_int(index, walk.at[0]);
    if (position < 0 || position >= size)
      return false;
    int32_t at = walk.at[1] + (int32_t)position * stride;
    if (way == READ)
      wick_k_move_row(values, walk.at[2], 0, table, at, 0, 1);
    else if (way == WRITE)
      wick_k_convert_row(table, at, 0, values, walk.at[2], 0, 1);
    else
      accumulate(table, at, values, walk.at[2]);
  }
  return true;
}

WICK_K_DEFINE(aten, gather, out) {
  wick_k_view self, index, out;
  int64_t axis;
  return wick_k_parse(call, "TiT-O", &self, &axis, &index, &out) &&
         wick_k_same_sizes(&index, &out) && transfer_along(call, &self, axis, &index, &out, READ);
}

static bool scatter(const wick_rt_call *call, direction way) {
  wick_k_view self, index, source, out;
  int64_t axis;
  return wick_k_parse(call, "TiTTO", &self, &axis, &index, &source, &out) &&
         wick_k_move(call, &out, &self) && transfer_along(call, &out, axis, &index, &source, way);
}

WICK_K_DEFINE(aten, scatter, src_out) {
  return scatter(call, WRITE);
}

WICK_K_DEFINE(aten, scatter_add, out) {
  return scatter(call, ADD);
}

WICK_K_DEFINE(aten, scatter, value_out) {
  wick_k_view self, index, out;
  int64_t axis;
  wick_rt_value value;
  if (!wick_k_parse(call, "TiTSO", &self, &axis, &index, &value, &out))
    return false;
  wick_k_view source = wick_k_view_scalar(&value);
  return wick_k_broadcast(&source, &index) && wick_k_move(call, &out, &self) &&
         transfer_along(call, &out, axis, &index, &source, WRITE);
}
