#include "compiler/codegen/ethosu/schedule/blocks.h"

#include <math.h>

#include "compiler/codegen/ethosu/stream/shram.h"
#include "compiler/policy/policy.h"
#include "ethosu/loader.h"
#include "simulator/timing/units.h"

wick_eu_machine *wick_eu_open_machine(wick_context *ctx, const wick_npu_model *model,
                                      const wick_npu_system *system) {
  enum { SAMPLE = 4096 };
  wick_eu_machine *m = WICK_NEW(ctx, wick_eu_machine, 1);
  *m = (wick_eu_machine){model, system, .choices = {ctx}};
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    m->buses[memory] = wick_bus_of(model, system, (wick_memory)memory);
  const wick_memory *places = system->places;
  bool has_cache =
      places[WICK_NPU_SCRATCH] != WICK_SRAM && places[WICK_NPU_FAST_SCRATCH] == WICK_SRAM;
  m->fast_region = has_cache ? WICK_NPU_FAST_SCRATCH : WICK_NPU_SCRATCH;
  m->can_prefetch = places[WICK_NPU_CONSTANTS] != WICK_SRAM && places[m->fast_region] == WICK_SRAM;
  const wick_bus *from = &m->buses[places[WICK_NPU_CONSTANTS]], *to = &m->buses[WICK_SRAM];
  m->fetch_rate = fmax(wick_read_cycles(from, WICK_CHANNEL_DMA, wick_span_traffic(from, 0, SAMPLE)),
                       wick_bus_cycles(to, (wick_traffic){0}, wick_span_traffic(to, 0, SAMPLE))) /
                  SAMPLE;
  m->fetch_latency = from->latency[WICK_READ] + to->latency[WICK_WRITE];
  return m;
}

/* ---- Traffic ---- */

/* On average, for runs that start at any multiple of the lowest bit of `grain`. */
static void add_runs(wick_traffic *sum, const wick_bus *bus, int count, int size, int grain) {
  int alignment = grain & -grain, beat = bus->beat_bytes, burst = bus->burst_bytes;
  sum->beats += count * (size + beat - WICK_MIN(alignment, beat)) / (double)beat;
  sum->bursts += count * (size + burst - WICK_MIN(alignment, burst)) / (double)burst;
}

/* Of one row of a box, whose channels are taken `chunk` at a time. `step` is from box to box. */
static wick_traffic row_traffic(const wick_bus *bus, const wick_npu_map *map, int width, int step,
                                int chunk) {
  wick_traffic sum = {0};
  int size = wick_eu_size_of(map->type), pixel = map->depth * size, rest = map->depth % chunk;
  if (map->bricked)
    add_runs(&sum, bus, wick_npu_parts(map->depth, WICK_BRICK), width * map->pixel,
             (width | step | map->width) * map->pixel);
  else if (map->depth <= chunk && (pixel == map->pixel || width == 1))
    add_runs(&sum, bus, 1, width * pixel, (width | step) * pixel | map->row);
  else {
    add_runs(&sum, bus, width * (map->depth / chunk), chunk * size, chunk * size | map->pixel);
    add_runs(&sum, bus, rest ? width : 0, rest * size, rest * size | map->pixel);
  }
  return sum;
}

/* ---- Estimates ---- */

/* What holds for every block of one operation. */
typedef struct estimator {
  const wick_eu_machine *m;
  wick_npu_operation op;
  bool is_elementwise;
  int place_height, place_width;     /* the pixels that the multipliers take at once */
  double place_cycles, least_cycles; /* the multipliers', through the whole depth */
  double pixel_cycles;               /* the output stage's, likewise */
  /* Weights and scales are read again at each position. */
  wick_traffic coefficients[WICK_MEMORIES];
  double weight_cycles, scale_cycles;
} estimator;

static wick_memory memory_of(const estimator *e, int region) {
  return e->m->system->places[region];
}

/* Those of all cores, and rounded, so that like requests get one answer. */
static int size_of_streams(const wick_npu_streams *streams) {
  int size = (int)(streams->spans[0].size + streams->spans[1].size), grain = WICK_EU_ALIGNMENT;
  while (grain < size / 32)
    grain *= 2;
  return (int)wick_round_up(size, grain);
}

static double read_coefficients(estimator *e, const wick_npu_streams *streams,
                                wick_channel channel) {
  if (!streams->count)
    return 0;
  wick_memory memory = memory_of(e, streams->spans[0].region);
  const wick_bus *bus = &e->m->buses[memory];
  wick_traffic traffic = wick_span_traffic(bus, WICK_EU_ALIGNMENT, size_of_streams(streams));
  wick_add_traffic(&e->coefficients[memory], traffic);
  return wick_read_cycles(bus, channel, traffic);
}

static double multiplier_cycles(const estimator *e, int height, int width) {
  const wick_npu_operation *op = &e->op;
  wick_npu_shape block = {height, width, op->shape.depth};
  if (!wick_npu_mixes_channels(op))
    return wick_job_cycles(e->m->model, op, block, op->ifm.depth);
  int whole = op->ifm.depth / op->ifm_block_depth, rest = op->ifm.depth % op->ifm_block_depth;
  return whole * wick_job_cycles(e->m->model, op, block, op->ifm_block_depth) +
         (rest ? wick_job_cycles(e->m->model, op, block, rest) : 0);
}

/* The traversal that leaves fewer of the multipliers idle. Vela takes the same, and by the timing
 * model the other one gains on no known network. */
static bool goes_by_taps(const wick_npu_operation *op) {
  int taps = op->window.height * op->window.width, step = 4 / wick_eu_size_of(op->ifm.type);
  return op->ifm.depth <= 8 || wick_round_up(op->ifm.depth, 8) * wick_round_up(taps, step) <=
                                   wick_round_up(op->ifm.depth, 8 * step) * taps;
}

static void start_estimator(estimator *e, const wick_eu_machine *m, const wick_npu_operation *op) {
  enum { PLACES = 64 };
  *e = (estimator){m, *op, wick_npu_kind_of(op) == WICK_NPU_ELEMENTWISE, op->micro_block.height,
                   op->micro_block.width};
  e->op.part_kernel_first = op->function == WICK_NPU_CONV && goes_by_taps(op);
  wick_eu_set_block(m->model, &e->op, op->micro_block);
  if (multiplier_cycles(e, 2, 4 * PLACES) > multiplier_cycles(e, 1, 4 * PLACES)) {
    e->place_width *= e->place_height; /* it has laid its micro-block along a single row */
    e->place_height = 1;
  }
  e->place_cycles = multiplier_cycles(e, e->place_height, PLACES * e->place_width) / PLACES;
  e->least_cycles = multiplier_cycles(e, 1, 1);
  e->pixel_cycles = wick_output_cycles(m->model, op, (wick_npu_shape){1, 1, op->shape.depth});
  e->weight_cycles = read_coefficients(e, &op->weights, WICK_CHANNEL_WEIGHTS);
  e->scale_cycles = read_coefficients(e, &op->scales, WICK_CHANNEL_SCALES);
}

/* All the blocks at one position. */
typedef struct position {
  wick_traffic traffic[WICK_MEMORIES][WICK_DIRECTIONS];
  double fetching, read_latency;
} position;

static void add_input(position *p, const estimator *e, const wick_npu_map *map, int height,
                      int width) {
  const wick_npu_operation *op = &e->op;
  const wick_kernel_window *w = &op->window;
  if (!map->tile_count)
    return;
  int factor = op->upscale ? 2 : 1;
  int rows = ((height - 1) * w->stride_y + wick_eu_reach(w->height, w->dilation_y)) / factor;
  int columns = ((width - 1) * w->stride_x + wick_eu_reach(w->width, w->dilation_x)) / factor;
  bool is_read_again = wick_npu_mixes_channels(op) || map->depth < op->shape.depth;
  double count = WICK_MIN(WICK_MAX(rows, 1), map->height) *
                 (is_read_again ? wick_npu_parts(op->shape.depth, op->block.depth) : 1);
  wick_memory memory = memory_of(e, map->extent.region);
  const wick_bus *bus = &e->m->buses[memory];
  wick_traffic traffic =
      row_traffic(bus, map, WICK_MIN(WICK_MAX(columns, 1), map->width),
                  op->block.width * w->stride_x | op->pad_left, op->ifm_block_depth);
  traffic = (wick_traffic){count * traffic.beats, count * traffic.bursts};
  wick_add_traffic(&p->traffic[memory][WICK_READ], traffic);
  p->fetching += wick_bus_cycles(bus, traffic, (wick_traffic){0});
  p->read_latency = fmax(p->read_latency, bus->latency[WICK_READ]);
}

/* The slowest unit sets the pace. Sets `latency`, if given, to what the others add at the ends. */
static double position_cycles(const estimator *e, int height, int width, double *latency) {
  const wick_npu_operation *op = &e->op;
  position p = {0};
  add_input(&p, e, &op->ifm, height, width);
  add_input(&p, e, &op->ifm2, height, width);
  wick_memory memory = memory_of(e, op->ofm.extent.region);
  const wick_bus *out = &e->m->buses[memory];
  wick_traffic row = row_traffic(out, &op->ofm, width, op->block.width,
                                 WICK_MIN(op->block.depth, out->write_channels));
  p.traffic[memory][WICK_WRITE] = (wick_traffic){height * row.beats, height * row.bursts};

  double buses = 0;
  for (int i = 0; i < WICK_MEMORIES; i++) {
    wick_add_traffic(&p.traffic[i][WICK_READ], e->coefficients[i]);
    if (p.traffic[i][WICK_READ].beats + p.traffic[i][WICK_WRITE].beats > 0)
      buses = fmax(buses, wick_bus_cycles(&e->m->buses[i], p.traffic[i][WICK_READ],
                                          p.traffic[i][WICK_WRITE]));
  }
  int places = wick_npu_parts(height, e->place_height) * wick_npu_parts(width, e->place_width);
  double multiplying = fmax(fmax(e->least_cycles, e->place_cycles * places), e->weight_cycles);
  double output = fmax(e->pixel_cycles * height * width, e->scale_cycles);
  double blocks = wick_npu_parts(op->shape.depth, op->block.depth);
  double jobs = blocks * wick_npu_jobs_per_block(op);
  /* A job's input is asked for only once the job before the last has freed its buffer. */
  double round_trips =
      (p.fetching + jobs * p.read_latency + (e->is_elementwise ? output : multiplying)) / 2;
  double slowest = fmax(fmax(multiplying, output), fmax(buses, round_trips));
  if (latency)
    *latency = p.read_latency + p.fetching / jobs + out->latency[WICK_WRITE] +
               fmax(multiplying + output - slowest, 0) / blocks;
  return slowest + WICK_COST_OF_TRAFFIC * buses;
}

/* Gives up, with infinite cycles, once it is sure to pass `bound`. */
static wick_eu_block estimate(const estimator *e, double bound) {
  const wick_npu_operation *op = &e->op;
  wick_eu_block b = {op->block, op->part_kernel_first};
  int height = WICK_MIN(op->block.height, op->shape.height);
  int width = WICK_MIN(op->block.width, op->shape.width);
  int heights[2][2] = {{height, op->shape.height / height}, {op->shape.height % height, 1}};
  int widths[2][2] = {{width, op->shape.width / width}, {op->shape.width % width, 1}};
  for (int i = 0; i < 4; i++) {
    const int *rows = heights[i / 2], *columns = widths[i % 2];
    if (rows[0] && columns[0])
      b.cycles += (double)rows[1] * columns[1] *
                  position_cycles(e, rows[0], columns[0], i ? NULL : &b.latency);
    double covered = (double)height * heights[0][1] * width * widths[0][1];
    if (!i && b.cycles * op->shape.height * op->shape.width > bound * covered)
      return (wick_eu_block){.cycles = INFINITY};
  }
  /* With rows of blocks between them, the start of one operation overlaps the end of another. */
  if (op->shape.height > 2 * height)
    b.latency *= WICK_EXPOSED_LATENCY;
  return b;
}

/* ---- The search ---- */

typedef struct ranking {
  wick_eu_block *best;
  int count, capacity;
} ranking;

static double total_of(const wick_eu_block *b) {
  return b->cycles + b->latency;
}

static void consider(ranking *r, const estimator *e) {
  double bound = r->count < r->capacity ? INFINITY : total_of(&r->best[r->count - 1]);
  wick_eu_block b = estimate(e, bound);
  if (r->count == r->capacity && total_of(&b) >= bound)
    return;
  int at = r->count < r->capacity ? r->count++ : r->count - 1;
  for (; at > 0 && total_of(&r->best[at - 1]) > total_of(&b); at--)
    r->best[at] = r->best[at - 1];
  r->best[at] = b;
}

/* The sizes that share a length out evenly, from the least. Returns how many there are. */
static int even_sizes(int length, int unit, int most, int *sizes) {
  int count = 0;
  for (int size = unit; size <= most; size += unit)
    if (wick_npu_parts(wick_npu_parts(length, wick_npu_parts(length, size)), unit) * unit == size)
      sizes[count++] = size;
  return count;
}

static void try_areas(ranking *r, estimator *e, int depth) {
  enum { MOST_SIZES = 64 };
  const wick_npu_operation *op = &e->op;
  int heights[MOST_SIZES], widths[MOST_SIZES], pair = op->upscale ? 2 : 1;
  int rows = even_sizes(op->shape.height, WICK_MAX(op->micro_block.height, pair),
                        WICK_EU_LARGEST_BLOCK.height, heights);
  int columns = even_sizes(op->shape.width, WICK_MAX(op->micro_block.width, pair),
                           WICK_EU_LARGEST_BLOCK.width, widths);
  for (int y = 0; y < rows; y++) {
    while (columns && !wick_eu_set_block(e->m->model, &e->op,
                                         (wick_npu_shape){heights[y], widths[columns - 1], depth}))
      columns--;
    for (int x = columns; x--;) {
      e->op.block.width = widths[x];
      consider(r, e);
    }
  }
}

/* A block that leaves channels for another takes whole bricks. */
static void try_depths(ranking *r, estimator *e, wick_eu_block_limits limits) {
  int whole = (int)wick_round_up(e->op.shape.depth, e->op.micro_block.depth);
  int most = WICK_MIN(limits.most_depth ? limits.most_depth : whole, WICK_EU_LARGEST_BLOCK.depth);
  for (int depth = WICK_BRICK, last = 0; last < whole; last = depth, depth += WICK_BRICK) {
    int own = WICK_MIN(depth, whole);
    if (own > most)
      break;
    if (own >= WICK_MIN(limits.least_depth, whole))
      try_areas(r, e, own);
  }
}

static int *describe_map(int *key, const wick_eu_machine *m, const wick_npu_map *map) {
  const int fields[] = {map->type,
                        map->height,
                        map->width,
                        map->depth,
                        map->pixel,
                        map->row & -map->row,
                        map->bricked + 2 * map->is_scalar +
                            4 * (int)m->system->places[map->extent.region]};
  for (size_t i = 0; i < WICK_COUNT(fields); i++)
    *key++ = fields[i];
  return key;
}

const wick_eu_blocks *wick_eu_rank_blocks(wick_eu_machine *m, const wick_npu_operation *op,
                                          wick_eu_block_limits limits, int count) {
  enum { FIELDS = 18, MAP_FIELDS = 7 };
  const wick_kernel_window *w = &op->window;
  int request[FIELDS + 3 * MAP_FIELDS] = {
      op->function,
      w->height,
      w->width,
      w->stride_y,
      w->stride_x,
      w->dilation_y,
      w->dilation_x,
      op->pad_left,
      op->upscale,
      op->accumulators.bits,
      op->activation.table_kind,
      (int)(8 * wick_output_cycles(m->model, op, (wick_npu_shape){1, 1, WICK_BRICK})),
      op->weights.spans[0].region,
      size_of_streams(&op->weights),
      size_of_streams(&op->scales),
      op->scales.spans[0].region,
      limits.least_depth,
      limits.most_depth};
  describe_map(describe_map(describe_map(request + FIELDS, m, &op->ifm), m, &op->ifm2), m,
               &op->ofm);
  wick_eu_key key = wick_eu_key_of(request, sizeof request, (uint64_t)count);
  wick_eu_blocks *blocks = wick_map_get(&m->choices, key.text);
  if (blocks)
    return blocks;
  blocks = WICK_NEW(m->choices.ctx, wick_eu_blocks, 1);
  blocks->items = WICK_NEW(m->choices.ctx, wick_eu_block, (size_t)count);
  estimator e;
  start_estimator(&e, m, op);
  ranking r = {blocks->items, 0, count};
  try_depths(&r, &e, limits);
  blocks->count = r.count;
  if (!blocks->count)
    wick_fail(m->choices.ctx, WICK_INTERNAL, "no block fits the NPU's memory");
  wick_eu_remember(&m->choices, key, blocks);
  return blocks;
}
