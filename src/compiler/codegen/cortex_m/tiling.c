#include "compiler/codegen/cortex_m/tiling.h"

#include "compiler/policy/policy.h"
#include "compiler/target/windows.h"
#include "simulator/timing/cortex_m.h"

typedef enum layout {
  DIRECT,  /* the input where it lies */
  BAND,    /* a copy of the tile's part of it */
  COLUMNS, /* for each output row, each input column's taps side by side, which pixels then share */
  PATCHES, /* each pixel's taps side by side */
  LAYOUT_COUNT
} layout;

typedef struct choice {
  const wick_cm_layer *layer;
  wick_cm_kernel_id kernel;
  layout layout;
  int64_t group; /* pixels that a depthwise filter takes as one, to fill its vectors */
} choice;

static int64_t span_of(wick_cm_extent e, int64_t outputs) {
  return (outputs - 1) * e.stride + (e.kernel - 1) * e.dilation + 1;
}

static wick_cm_stride stride_of(int64_t count, int64_t step) {
  return (wick_cm_stride){(uint32_t)count, (uint32_t)WICK_MIN(step, WICK_CM_TOO_LARGE)};
}

/* In elements. */
typedef struct arrangement {
  wick_cm_unfolding unfolding;
  int64_t y_step, x_step, row_pitch, pixel_pitch, size;
} arrangement;

static arrangement arrange(choice c, int64_t rows, int64_t columns, int64_t alignment) {
  wick_cm_extent y = c.layer->y, x = c.layer->x;
  int64_t depth = c.layer->input_channels, cells = 1, length = 0, pitch = x.inputs * depth;
  wick_cm_unfolding u = {
      stride_of(rows, y.stride), {1, 1}, stride_of(y.kernel, y.dilation), {1, 1}};
  arrangement a = {.x_step = x.dilation * depth, .pixel_pitch = x.stride * depth};
  if (c.layout == BAND) {
    length = span_of(x, columns) * depth;
    pitch = wick_round_up(length, alignment);
    u.rows = y.kernel == 1 ? u.rows : stride_of(span_of(y, rows), 1);
    u.lines = stride_of(1, 1);
  } else if (c.layout == COLUMNS) {
    cells = span_of(x, columns);
    length = depth;
    pitch = wick_round_up(y.kernel * depth, alignment);
    u.cells = stride_of(cells, depth);
    a = (arrangement){.y_step = depth, x.dilation * pitch, cells * pitch, x.stride * pitch};
  } else if (c.layout == PATCHES) {
    cells = columns;
    length = x.dilation == 1 ? x.kernel * depth : depth;
    pitch = wick_round_up(y.kernel * x.kernel * depth, alignment);
    u.cells = stride_of(cells, x.stride * depth);
    u.runs = x.dilation == 1 ? u.runs : stride_of(x.kernel, x.dilation * depth);
    a = (arrangement){.y_step = x.kernel * depth, depth, cells * pitch, pitch};
  }
  if (c.layout <= BAND) {
    a.y_step = y.dilation * pitch;
    a.row_pitch = c.layout == BAND && y.kernel == 1 ? pitch : y.stride * pitch;
  }
  u.length = (uint32_t)length;
  u.pitch = (uint32_t)pitch;
  a.unfolding = c.layout == DIRECT ? (wick_cm_unfolding){0} : u;
  a.size = c.layout == DIRECT ? y.inputs * pitch : u.rows.count * cells * pitch;
  return a;
}

static bool is_padded(wick_cm_extent e) {
  return e.pad > 0 || span_of(e, e.outputs) > e.inputs;
}

/* The workspace is negative if the kernel cannot take it. `columns` counts groups. */
static wick_cm_tiling tile(choice c, int64_t rows, int64_t columns) {
  const wick_cm_layer *l = c.layer;
  const wick_cm_packing *p = &wick_cm_packings[c.kernel];
  wick_cm_filter f = l->start;
  int64_t size = p->element_size ? p->element_size : f.input_size;
  int64_t alignment = WICK_MAX(p->alignment / size, 1), channels = l->output_channels * c.group;
  arrangement a = arrange(c, rows, columns * c.group, alignment);
  a.row_pitch *= rows > 1;
  a.pixel_pitch *= c.group;
  int64_t last_tap = (l->y.kernel - 1) * a.y_step + (l->x.kernel - 1) * a.x_step;
  int64_t reach = p->is_depthwise ? last_tap + wick_round_up(channels, p->block)
                                  : wick_round_up(last_tap + l->input_channels, p->step);
  int64_t end = (rows - 1) * a.row_pitch + (columns - 1) * a.pixel_pitch + reach;
  bool fits = (a.row_pitch | a.pixel_pitch) % alignment == 0 &&
              WICK_MAX(end, a.size) < WICK_CM_TOO_LARGE / 4;
  if (c.layout == DIRECT)
    fits &= !is_padded(l->y) && !is_padded(l->x) && size == f.input_size && end <= a.size &&
            (l->input_offset | a.size * size) % p->alignment == 0;

  f.batch = (uint32_t)l->batch;
  f.height = (uint32_t)l->y.inputs;
  f.row_length = (uint32_t)(l->x.inputs * l->input_channels);
  f.rows = stride_of(l->y.outputs, l->y.stride);
  f.columns = stride_of(l->x.outputs / c.group, l->x.stride * l->input_channels * c.group);
  f.channels = (uint32_t)channels;
  f.pad_top = (uint32_t)l->y.pad;
  f.pad_left = (uint32_t)(l->x.pad * l->input_channels);
  f.tile_rows = (uint32_t)rows;
  f.tile_columns = (uint32_t)columns;
  f.unfolding = a.unfolding;
  f.row_pitch = (uint32_t)(a.row_pitch * size);
  f.pixel_pitch = (uint32_t)(a.pixel_pitch * size);
  f.steps = (uint32_t)(p->is_depthwise ? l->y.kernel * l->x.kernel : reach / p->step);
  int64_t workspace = c.layout == DIRECT ? 0 : wick_round_up(WICK_MAX(end, a.size) * size, 4);
  return (wick_cm_tiling){c.kernel, f, a.y_step, a.x_step, fits ? workspace : -1};
}

/* The most whole rows, or columns of one row, that fit; at least 1. */
static int64_t most_that_fit(choice c, bool counts_rows, int64_t room) {
  int64_t columns = c.layer->x.outputs / c.group;
  int64_t low = 1, high = counts_rows ? c.layer->y.outputs : columns;
  while (low < high) {
    int64_t middle = (low + high + 1) / 2;
    int64_t workspace = tile(c, counts_rows ? middle : 1, counts_rows ? columns : middle).workspace;
    if (workspace >= 0 && workspace <= room)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

/* Tiles of about one size waste the least on the last. */
static int64_t balanced(int64_t most, int64_t all, int64_t multiple) {
  most -= most > multiple && most < all ? most % multiple : 0;
  int64_t tiles = wick_divide_up(all, most);
  return WICK_MIN(wick_round_up(wick_divide_up(all, tiles), multiple), most);
}

static wick_cm_tiling largest_tile(choice c, int64_t room) {
  int64_t rows = c.layer->y.outputs, columns = c.layer->x.outputs / c.group;
  if (c.layout == DIRECT)
    return tile(c, rows, columns);
  int64_t most = most_that_fit(c, false, room);
  return most < columns
             ? tile(c, 1, balanced(most, columns, 2))
             : tile(c, balanced(most_that_fit(c, true, room), rows, 1 + columns % 2), columns);
}

static bool is_better(const wick_cm_tiling *a, const wick_cm_tiling *b, int64_t room) {
  int64_t excess[] = {WICK_MAX(a->workspace, room), WICK_MAX(b->workspace, room)};
  /* Past the room, a little more is worth having if it is faster. */
  if (4 * WICK_MAX(excess[0], excess[1]) > 5 * WICK_MIN(excess[0], excess[1]) ||
      (excess[0] == room) != (excess[1] == room))
    return excess[0] < excess[1];
  return a->price < b->price;
}

wick_cm_tiling wick_cm_choose_tiling(const wick_cm_layer *layer, const wick_cm_kernel_id *kernels,
                                     wick_cm_extension extension, int64_t room) {
  wick_cm_tiling best = {.workspace = -1};
  for (choice c = {layer}; (c.kernel = *kernels++) != WICK_CM_KERNEL_COUNT;) {
    const wick_cm_packing *packing = &wick_cm_packings[c.kernel];
    for (c.layout = DIRECT; c.layout < LAYOUT_COUNT; c.layout++) {
      bool may_group = packing->is_depthwise && c.layout <= BAND && layer->x.stride == 1;
      for (c.group = 1;
           c.group <= (may_group ? packing->block : 1) && layer->x.outputs % c.group == 0;
           c.group *= 2) {
        wick_cm_tiling t = largest_tile(c, room);
        /* A gap between taps would be stored as weights of 0. */
        int64_t depth = layer->y.kernel * layer->x.kernel * (layer->input_channels + 1);
        if (t.workspace < 0 ||
            (!packing->is_depthwise &&
             t.filter.steps > wick_round_up(depth, packing->step) / packing->step))
          continue;
        int64_t stored = wick_round_up(t.filter.channels, packing->block) *
                         ((int64_t)t.filter.steps * packing->step + wick_cm_scale_size(packing));
        t.price =
            wick_cm_cycles(c.kernel, extension, &t.filter) + WICK_CYCLES_PER_STORED_BYTE * stored;
        if (best.workspace < 0 || is_better(&t, &best, room))
          best = t;
      }
    }
  }
  return best;
}
