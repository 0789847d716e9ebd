#include "compiler/codegen/ethosu/stream/hazards.h"

#include <string.h>

#include "compiler/codegen/ethosu/stream/operation.h"
#include "compiler/codegen/ethosu/stream/shram.h"
#include "ethosu/blocks.h"

enum { MOST_DEPENDENCY = 3 };
enum { H = WICK_NPU_HEIGHT, W = WICK_NPU_WIDTH, C = WICK_NPU_DEPTH };

/* ---- Addresses ---- */

static int64_t address_of(const wick_npu_map *map, int y, int x, int channel) {
  const wick_npu_tile *tile = &map->tiles[y >= map->tiles[0].height];
  return tile->offset + (int64_t)(y - tile->y) * map->row + (int64_t)x * map->pixel +
         (int64_t)(channel / WICK_BRICK) * map->brick +
         channel % WICK_BRICK * wick_eu_size_of(map->type);
}

/* From the first byte to the last of a box that lies in one tile. */
static wick_npu_span hull_of(const wick_npu_map *map, wick_npu_box box) {
  int rows[] = {box.start[H], box.end[H] - 1}, columns[] = {box.start[W], box.end[W] - 1};
  int64_t first = address_of(map, rows[map->row < 0], columns[map->pixel < 0], box.start[C]);
  int64_t last = address_of(map, rows[map->row >= 0], columns[map->pixel >= 0], box.end[C] - 1);
  return (wick_npu_span){map->extent.region, (uint32_t)first,
                         (uint32_t)(last - first + wick_eu_size_of(map->type))};
}

static wick_npu_span hull_of_tile(const wick_npu_map *map, int index) {
  const wick_npu_tile *tile = &map->tiles[index];
  return hull_of(map, (wick_npu_box){{tile->y}, {tile->y + tile->height, map->width, map->depth}});
}

static bool overlap(wick_npu_span a, wick_npu_span b) {
  return a.region == b.region && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

/* ---- Waits ---- */

static void add_span(wick_eu_footprint *f, wick_npu_span span) {
  if (span.size)
    f->spans[f->count++] = span;
}

static void add_map(wick_eu_footprint *f, const wick_npu_map *map) {
  for (int i = 0; i < map->tile_count; i++)
    add_span(f, hull_of_tile(map, i));
}

wick_eu_footprint wick_eu_footprint_of(const wick_npu_model *model, const wick_npu_operation *op) {
  wick_eu_footprint f = {0};
  add_map(&f, &op->ofm);
  if (wick_eu_blocks_take_tables(model))
    add_span(&f, (wick_npu_span){WICK_NPU_TABLES, 0, WICK_NPU_TABLES_SIZE});
  f.written = f.count;
  add_map(&f, &op->ifm);
  add_map(&f, &op->ifm2);
  for (int i = 0; i < op->weights.count; i++) {
    add_span(&f, op->weights.spans[i]);
    add_span(&f, op->scales.spans[i]);
  }
  add_span(&f, op->activation.table_span);
  return f;
}

static bool conflict(const wick_eu_footprint *a, const wick_eu_footprint *b) {
  for (int i = 0; i < a->count; i++)
    for (int j = 0; j < (i < a->written ? b->count : b->written); j++)
      if (overlap(a->spans[i], b->spans[j]))
        return true;
  return false;
}

int wick_eu_wait_for(wick_eu_queue *queue, const wick_eu_footprint *next) {
  for (int i = 0; i < queue->count; i++)
    if (conflict(&queue->footprints[i], next))
      return queue->count = i;
  return -1;
}

void wick_eu_enqueue(wick_eu_queue *queue, const wick_eu_footprint *next, int capacity) {
  memmove(queue->footprints + 1, queue->footprints, (WICK_EU_QUEUE - 1) * sizeof *next);
  queue->footprints[0] = *next;
  queue->count = WICK_MIN(queue->count + 1, capacity);
}

/* ---- BLOCKDEP ----
 *
 * Job i may start while the last BLOCKDEP - i blocks of the previous operation are unwritten. Vela
 * has two generators, and each has its own idea of what the first jobs read. As either may know
 * something of the hardware that the emulator does not, a job is taken to read all three. */

static bool maps_overlap(const wick_npu_map *a, const wick_npu_map *b) {
  for (int i = 0; i < a->tile_count; i++)
    for (int j = 0; j < b->tile_count; j++)
      if (overlap(hull_of_tile(a, i), hull_of_tile(b, j)))
        return true;
  return false;
}

static bool same_strides(const wick_npu_map *a, const wick_npu_map *b) {
  return a->row == b->row && a->pixel == b->pixel && a->brick == b->brick && a->row > 0 &&
         a->pixel > 0 && a->bricked == b->bricked &&
         wick_dtype_size(a->type) == wick_dtype_size(b->type);
}

static bool clip(wick_npu_box *box, int margin, const wick_npu_map *map) {
  bool is_empty = false;
  for (int axis = 0; axis < WICK_NPU_AXES; axis++) {
    is_empty |= box->start[axis] >= box->end[axis];
    box->end[axis] =
        WICK_MIN(box->end[axis] + margin, wick_npu_length(wick_npu_shape_of(map), axis));
    is_empty |= box->start[axis] >= box->end[axis];
  }
  return !is_empty;
}

static wick_npu_span hull_of_row(const wick_npu_map *map, wick_npu_box box, int y) {
  box.start[H] = y;
  box.end[H] = y + 1;
  return hull_of(map, box);
}

/* By coordinates if the maps are the same, and otherwise by the bytes that each row spans. For
 * those, Vela's API takes each box to end a `margin` of 1 later. */
static bool boxes_meet(const wick_npu_map *a, wick_npu_box x, const wick_npu_map *b, wick_npu_box y,
                       int margin) {
  if (wick_npu_same_shape(wick_npu_shape_of(a), wick_npu_shape_of(b)) &&
      !memcmp(a->tiles, b->tiles, sizeof a->tiles)) {
    bool meet = true;
    for (int axis = 0; axis < WICK_NPU_AXES; axis++)
      meet &= x.start[axis] < y.end[axis] && y.start[axis] < x.end[axis];
    return meet;
  }
  if (!clip(&x, margin, a) || !clip(&y, margin, b))
    return false;
  for (int i = x.start[H]; i < x.end[H]; i++) {
    wick_npu_span row = hull_of_row(a, x, i);
    for (int j = y.start[H]; j < y.end[H]; j++)
      if (overlap(row, hull_of_row(b, y, j)))
        return true;
  }
  return false;
}

/* Box `index` of those that tile `whole`, through the depth first. Returns how many there are. */
static int64_t tile_with(wick_npu_shape whole, wick_npu_shape size, int64_t index,
                         wick_npu_box *box) {
  int64_t total = 1;
  for (int axis = WICK_NPU_AXES; axis--;) {
    int length = wick_npu_length(size, axis);
    int64_t count = wick_divide_up(wick_npu_length(whole, axis), length);
    box->start[axis] = (int)(index / total % count) * length;
    box->end[axis] = box->start[axis] + length;
    total *= count;
  }
  return total;
}

static wick_npu_shape window_of_block(const wick_npu_operation *op, int depth) {
  const wick_kernel_window *w = &op->window;
  return (wick_npu_shape){
      (op->block.height - 1) * w->stride_y + wick_eu_reach(w->height, w->dilation_y),
      (op->block.width - 1) * w->stride_x + wick_eu_reach(w->width, w->dilation_x), depth};
}

/* For Vela's API, only a convolution's job has part of the channels; windows are whole
 * micro-blocks; and rows start as far up as the padding on the right is wide. */
static wick_npu_box input_by_api(const wick_npu_operation *op, int job) {
  int depth = op->function != WICK_NPU_CONV ? op->shape.depth
                                            : (int)WICK_MIN(32 / wick_eu_size_of(op->ifm.type),
                                                            wick_round_up(op->ifm.depth, 8));
  int jobs = wick_npu_mixes_channels(op) ? (int)wick_divide_up(op->ifm.depth, depth) : 1;
  wick_npu_box box;
  if (tile_with(op->shape, op->block, job / jobs, &box) <= job / jobs)
    return (wick_npu_box){0};
  int right = op->padded ? wick_eu_pad_after(op, W) : 0;
  wick_npu_shape size = window_of_block(op, depth);
  box.start[H] = WICK_MAX(box.start[H] * op->window.stride_y - right, 0);
  box.start[W] = WICK_MAX(box.start[W] * op->window.stride_x - op->pad_left, 0);
  box.start[C] = job % jobs * depth;
  box.end[H] = box.start[H] + (int)wick_round_up(size.height, op->micro_block.height);
  box.end[W] = box.start[W] + (int)wick_round_up(size.width, op->micro_block.width);
  box.end[C] = box.start[C] + depth;
  return box;
}

static int dependency_on(const wick_npu_operation *previous, const wick_npu_operation *op,
                         const wick_npu_map *input) {
  const wick_npu_map *ofm = &previous->ofm;
  int64_t blocks = wick_npu_block_count(previous);
  int64_t jobs = wick_npu_block_count(op) * wick_npu_jobs_per_block(op);
  int most = (int)WICK_MIN(blocks, MOST_DEPENDENCY);
  for (int job = 0; job < most; job++) {
    wick_npu_box reads[3] = {input_by_api(op, job)};
    /* For Vela's compiler, windows tile the input without overlapping. */
    int64_t windows = tile_with(wick_npu_shape_of(input),
                                window_of_block(op, wick_eu_job_depth(op)), job, &reads[1]);
    most = (int)WICK_MIN(most, windows);
    if (job < jobs)
      reads[2] = wick_npu_job_input(op, input, job);
    for (int late = 0; job + late < most; late++) {
      wick_npu_box written;
      tile_with(previous->shape, previous->block, blocks - 1 - late, &written);
      for (size_t i = 0; i < WICK_COUNT(reads); i++)
        if (boxes_meet(input, reads[i], ofm, written, i == 0))
          most = job + late;
    }
  }
  return most;
}

/* Vela's compiler goes by whole tensors, and allows no overlap after a reversal, or where a result
 * and an input share bytes but are not laid out alike. */
int wick_eu_block_dependency(const wick_eu_placed_operation *previous,
                             const wick_eu_placed_operation *next) {
  const wick_npu_operation *op = &next->op;
  const wick_npu_map *ofm = &previous->op.ofm;
  if ((op->overwrites_tables && previous->op.activation.table_kind) || ofm->row < 0 ||
      ofm->pixel < 0)
    return 0;
  if (maps_overlap(&op->ifm, ofm) && maps_overlap(&op->ifm2, ofm))
    return 0;
  int most = MOST_DEPENDENCY;
  wick_npu_span written = previous->buffers[WICK_EU_OFM];
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++) {
    if (!overlap(next->buffers[i], written))
      continue;
    const wick_npu_map *input = i == WICK_EU_IFM2 && op->ifm2.depth ? &op->ifm2 : &op->ifm;
    bool is_broadcast = wick_npu_kind_of(op) == WICK_NPU_ELEMENTWISE &&
                        !wick_npu_same_shape(wick_npu_shape_of(input), op->shape);
    if (next->buffers[i].offset != written.offset || is_broadcast || !same_strides(input, ofm))
      return 0;
    int own = dependency_on(&previous->op, op, input);
    most = WICK_MIN(most, own);
  }
  return most;
}
