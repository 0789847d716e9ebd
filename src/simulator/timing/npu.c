/* The NPU is a pipeline. A job's input is fetched, the multipliers work through it as its weights
 * arrive, and the output stage scales and writes each finished block. DMAs run alongside. Each unit
 * has a clock that says when it is next free, and a piece of work starts when all that it needs is
 * ready. Times are in cycles from the start of the stream. */
#include "simulator/timing/npu.h"

#include <math.h>
#include <string.h>

#include "ethosu/loader.h"
#include "simulator/ethosu/decode.h"
#include "simulator/timing/bus.h"
#include "simulator/timing/units.h"

/* More than any queue holds, and than any BLOCKDEP reaches back. */
enum { REMEMBERED = 8 };

/* The times of the latest events of one kind. */
typedef struct history {
  double times[REMEMBERED];
  int64_t count;
} history;

static void record(history *h, double time) {
  h->times[h->count++ % REMEMBERED] = time;
}

/* Of the event before the last `skipped` ones; 0 if there is none. */
static double recall(const history *h, int64_t skipped) {
  return skipped < h->count ? h->times[(h->count - 1 - skipped) % REMEMBERED] : 0;
}

/* Work that takes a share of each bus until it ends. */
typedef struct load {
  double share[WICK_MEMORIES];
  double end;
} load;

typedef struct machine {
  wick_context *ctx;
  const wick_npu_binary *binary;
  const wick_npu_model *model;
  const wick_npu_system *system;
  wick_bus buses[WICK_MEMORIES];
  wick_npu_timing *timing;
  double beats[WICK_MEMORIES][WICK_DIRECTIONS];

  double issued; /* when the latest command took effect */
  uint32_t offset;
  double fetcher, multipliers, output_stage, bus_free[WICK_MEMORIES];
  history jobs, blocks;       /* when each left its input buffer, and its accumulators */
  history writes;             /* when each block arrived in memory */
  history kernels, transfers; /* when each ended */
  load last_kernel, last_dma; /* the latter stands for all that are queued */
  double dma_free;
  wick_memory dma_bottleneck;
  double dma_wait; /* for which the next operation has had to wait */
  WICK_LIST(const wick_npu_operation *) copies_of_constants;
} machine;

static bool is_on_bus(int region) {
  return region < WICK_NPU_REGIONS;
}

static wick_memory memory_of(const machine *m, int region) {
  return m->system->places[region];
}

static wick_bottleneck bound_by(wick_memory memory) {
  return memory == WICK_SRAM ? WICK_BOUND_SRAM : WICK_BOUND_EXTERNAL;
}

/* Commands are fetched ahead, and take effect in order, once the stream's waits are over. */
static double issue(machine *m, const wick_npu_operation *op) {
  const wick_bus *bus = &m->buses[memory_of(m, WICK_NPU_CONSTANTS)];
  double fetched = bus->latency[WICK_READ] +
                   wick_bus_cycles(bus, wick_span_traffic(bus, 0, op->offset), (wick_traffic){0});
  double words = (op->offset - m->offset) / 4.0;
  m->offset = op->offset;
  m->issued = fmax(fmax(m->issued + words, fetched), recall(&m->kernels, op->open_kernels));
  double transferred = recall(&m->transfers, op->open_transfers);
  m->dma_wait += fmax(transferred - fmax(m->issued, m->last_kernel.end), 0);
  return m->issued = fmax(m->issued, transferred);
}

/* ---- DMA ---- */

static void time_transfer(machine *m, const wick_npu_operation *op) {
  const wick_npu_map *sides[] = {[WICK_READ] = &op->ifm, [WICK_WRITE] = &op->ofm};
  wick_npu_shape shape = wick_npu_shape_of(op->transfer.gathers ? &op->ofm : &op->ifm);
  wick_traffic traffic[WICK_MEMORIES][WICK_DIRECTIONS] = {0};
  double latency = 0, cycles = 0, busy[WICK_MEMORIES];
  for (int direction = 0; direction < WICK_DIRECTIONS; direction++) {
    if (!is_on_bus(sides[direction]->extent.region))
      continue;
    wick_memory memory = memory_of(m, sides[direction]->extent.region);
    traffic[memory][direction] = wick_copy_traffic(&m->buses[memory], sides[direction], shape);
    m->beats[memory][direction] += traffic[memory][direction].beats;
    latency += m->buses[memory].latency[direction];
  }
  for (int memory = 0; memory < WICK_MEMORIES; memory++) {
    const wick_bus *bus = &m->buses[memory];
    busy[memory] = wick_bus_cycles(bus, traffic[memory][WICK_READ], traffic[memory][WICK_WRITE]);
    double own =
        fmax(busy[memory], wick_read_cycles(bus, WICK_CHANNEL_DMA, traffic[memory][WICK_READ]));
    if (own > cycles)
      m->dma_bottleneck = (wick_memory)memory;
    cycles = fmax(cycles, own);
  }

  double start = fmax(issue(m, op), m->dma_free), shared = 0;
  double overlap = fmin(fmax(m->last_kernel.end - start, 0), cycles);
  for (int memory = 0; memory < WICK_MEMORIES; memory++) {
    m->last_dma.share[memory] = busy[memory] / fmax(cycles, 1);
    shared = fmax(shared, m->last_dma.share[memory] * m->last_kernel.share[memory]);
  }
  m->dma_free = start + cycles + shared * overlap;
  m->last_dma.end = m->dma_free + latency;
  record(&m->transfers, m->last_dma.end);
}

/* A bus serves an operation and a DMA in turn. Returns how long the operation is held up, and holds
 * the DMA up for as long. */
static double contend(machine *m, wick_memory memory, double start, double cycles) {
  double delay = m->last_dma.share[memory] * fmin(fmax(m->dma_free - start, 0), cycles);
  for (double *end = m->transfers.times; end < m->transfers.times + REMEMBERED; end++)
    *end += *end > start ? delay : 0;
  m->dma_free += delay;
  return delay;
}

/* Where a stream lies among the constants, or was copied from; -1 if it is neither. */
static int64_t origin_of(const machine *m, wick_npu_span span) {
  if (span.region == WICK_NPU_CONSTANTS)
    return span.offset;
  for (size_t i = m->copies_of_constants.count; i-- > 0;) {
    const wick_npu_operation *dma = m->copies_of_constants.items[i];
    wick_npu_span to = dma->ofm.extent;
    if (to.region == span.region && to.offset <= span.offset && span.offset < to.offset + to.size)
      return (int64_t)dma->ifm.extent.offset + span.offset - to.offset;
  }
  return -1;
}

/* ---- Other operations ---- */

/* Weights or scales, all of which are read again at each position of the block. */
typedef struct coefficients {
  wick_memory memory;
  wick_traffic traffic;
  double cycles, latency;
} coefficients;

static coefficients coefficients_of(const machine *m, const wick_npu_streams *streams,
                                    wick_channel channel) {
  coefficients c = {0};
  if (!streams->count)
    return c;
  c.memory = memory_of(m, streams->spans[0].region);
  const wick_bus *bus = &m->buses[c.memory];
  for (const wick_npu_span *span = streams->spans; span < streams->spans + streams->count; span++)
    wick_add_traffic(&c.traffic, wick_span_traffic(bus, span->offset, span->size));
  c.cycles = wick_read_cycles(bus, channel, c.traffic);
  c.latency = bus->latency[WICK_READ];
  return c;
}

/* An operation or a chain that is under way. */
typedef struct kernel {
  machine *m;
  const wick_npu_operation *op, *last; /* of the chain */
  wick_timed_operation *timed;
  double start;
  history previous_writes;
  coefficients weights, scales;
  double decoding; /* cycles for all the weights */
  int jobs_per_block, input_buffers;
  bool streams; /* its operands go straight to the output stage */
  wick_traffic traffic[WICK_MEMORIES][WICK_DIRECTIONS]; /* of the block at hand */
  double waits[WICK_MEMORIES];                          /* its slowest reader's, likewise */
  double bus_cycles[WICK_MEMORIES];                     /* of all its blocks */
} kernel;

static wick_npu_shape shape_of_block(const wick_npu_operation *op, int64_t block) {
  wick_npu_box box = wick_npu_block_output(op, block);
  int lengths[WICK_NPU_AXES] = {0};
  for (int axis = 0; axis < WICK_NPU_AXES; axis++)
    lengths[op->layout.order[axis]] = box.end[axis] - box.start[axis];
  return (wick_npu_shape){lengths[0], lengths[1], lengths[2]};
}

/* Those of the IFM that a whole block needs. */
static double input_pixels(const wick_npu_operation *op) {
  const wick_kernel_window *w = &op->window;
  double height = (op->block.height - 1.0) * w->stride_y + (w->height - 1.0) * w->dilation_y + 1;
  return height * ((op->block.width - 1.0) * w->stride_x + (w->width - 1.0) * w->dilation_x + 1);
}

/* How many jobs' inputs the NPU can hold. A U55 has room for two. */
static int input_buffers_of(const wick_npu_model *model, const wick_npu_operation *op) {
  if (model->product != WICK_ETHOS_U85 || !wick_npu_mixes_channels(op))
    return 2;
  double bytes = input_pixels(op) * op->ifm_block_depth * (double)wick_dtype_size(op->ifm.type);
  return (int)fmin(fmax(model->ifm_kib * 1024 / bytes, 2), REMEMBERED);
}

/* Adds a map's traffic to the block's, and returns how long it takes alone. */
static double access(kernel *k, const wick_npu_map *map, wick_npu_box box, wick_direction direction,
                     wick_channel channel, double *latency) {
  if (!wick_npu_is_in_memory(map) || !is_on_bus(map->extent.region))
    return 0;
  wick_memory memory = memory_of(k->m, map->extent.region);
  const wick_bus *bus = &k->m->buses[memory];
  wick_traffic traffic = wick_box_traffic(bus, map, box, direction);
  wick_add_traffic(&k->traffic[memory][direction], traffic);
  *latency = fmax(*latency, bus->latency[direction]);
  if (direction == WICK_WRITE)
    return wick_bus_cycles(bus, (wick_traffic){0}, traffic);
  double cycles = wick_read_cycles(bus, channel, traffic);
  k->waits[memory] += cycles;
  return cycles;
}

static double read_operand(kernel *k, const wick_npu_operation *op, const wick_npu_map *map,
                           int64_t job, wick_channel channel, double *latency) {
  return wick_npu_is_in_memory(map)
             ? access(k, map, wick_npu_job_input(op, map, job), WICK_READ, channel, latency)
             : 0;
}

/* Returns how long a share of them takes to read. */
static double read_share(kernel *k, const coefficients *c, double share) {
  wick_add_traffic(&k->traffic[c->memory][WICK_READ],
                   (wick_traffic){share * c->traffic.beats, share * c->traffic.bursts});
  return share * c->cycles;
}

/* A U85 starts a block with the inputs that the one before it, at the same position, ended with. */
static bool is_at_hand(const kernel *k, int64_t block, int job) {
  const wick_npu_operation *op = k->op;
  return k->m->model->product == WICK_ETHOS_U85 && wick_npu_mixes_channels(op) &&
         block % wick_npu_parts(op->shape.depth, op->block.depth) && job < k->input_buffers;
}

/* Returns when the job's input has arrived. */
static double fetch(kernel *k, int64_t block, int job_in_block, double *first_request) {
  machine *m = k->m;
  const wick_npu_operation *op = k->op;
  int64_t job = block * k->jobs_per_block + job_in_block;
  double written = recall(&k->previous_writes, WICK_MAX(op->block_dependency - job, 0));
  double start =
      fmax(fmax(k->start, written), fmax(m->fetcher, recall(&m->jobs, k->input_buffers - 1)));
  if (job_in_block == 0)
    *first_request = start;

  wick_channel channel = k->streams ? WICK_CHANNEL_STREAM : WICK_CHANNEL_IFM;
  double cycles = 0, latency = 0;
  if (!is_at_hand(k, block, job_in_block))
    cycles += read_operand(k, op, &op->ifm, job, channel, &latency);
  if (job_in_block == 0 || op->function == WICK_NPU_MATMUL)
    cycles += read_operand(k, op, &op->ifm2, job, WICK_CHANNEL_STREAM, &latency);
  m->fetcher = start + cycles;
  return m->fetcher + latency;
}

/* Returns when the first request for the block was made. */
static double accumulate(kernel *k, int64_t block, wick_npu_shape shape) {
  machine *m = k->m;
  const wick_npu_operation *op = k->op;
  double first_request = 0, *busy = k->timed->busy;
  /* The accumulators hold two blocks. */
  double ready = fmax(recall(&m->blocks, 1), k->start + k->weights.latency);
  double share = (double)shape.depth / op->shape.depth / k->jobs_per_block;
  for (int job = 0; job < k->jobs_per_block; job++) {
    double arrived = fetch(k, block, job, &first_request);
    int inputs = WICK_MIN(op->ifm.depth - job * op->ifm_block_depth, op->ifm_block_depth);
    double own = wick_job_cycles(m->model, op, shape, inputs);
    double cycles = fmax(own, fmax(read_share(k, &k->weights, share), share * k->decoding));
    busy[WICK_BOUND_MULTIPLIERS] += own;
    busy[WICK_BOUND_WEIGHT_DECODER] += share * k->decoding;
    m->multipliers = fmax(m->multipliers, fmax(ready, arrived)) + cycles;
    if (own > 0)
      record(&m->jobs, m->multipliers);
  }
  return first_request;
}

/* The block's own reads and writes share each bus, with each other and with any DMA. Returns when
 * the buses are through with them. */
static double use_buses(kernel *k, double first_request, double share) {
  machine *m = k->m;
  double end = 0;
  k->waits[k->weights.memory] = fmax(k->waits[k->weights.memory], share * k->weights.cycles);
  k->waits[k->scales.memory] = fmax(k->waits[k->scales.memory], share * k->scales.cycles);
  for (int memory = 0; memory < WICK_MEMORIES; memory++) {
    const wick_traffic *traffic = k->traffic[memory];
    double cycles = wick_bus_cycles(&m->buses[memory], traffic[WICK_READ], traffic[WICK_WRITE]);
    double start = fmax(m->bus_free[memory], first_request);
    double delay = contend(m, (wick_memory)memory, start, cycles);
    m->bus_free[memory] = start + cycles + delay;
    end = fmax(end, m->bus_free[memory]);
    k->bus_cycles[memory] += cycles;
    k->timed->busy[bound_by((wick_memory)memory)] += fmax(cycles + delay, k->waits[memory]);
    for (int direction = 0; direction < WICK_DIRECTIONS; direction++)
      m->beats[memory][direction] += traffic[direction].beats;
  }
  memset(k->traffic, 0, sizeof k->traffic);
  memset(k->waits, 0, sizeof k->waits);
  return end;
}

static void time_block(kernel *k, int64_t block) {
  machine *m = k->m;
  const wick_npu_operation *op = k->op;
  wick_npu_shape shape = shape_of_block(op, block);
  double share = (double)shape.depth / op->shape.depth;
  double first_request = accumulate(k, block, shape);

  double own = 0, reading = 0, writing = 0, read_latency = 0, write_latency = 0;
  for (const wick_npu_operation *link = op; link != k->last->next; link = link->next) {
    own += wick_output_cycles(m->model, link, shape);
    if (link != op) {
      double first = read_operand(k, link, &link->ifm, block, WICK_CHANNEL_STREAM, &read_latency);
      reading +=
          first + read_operand(k, link, &link->ifm2, block, WICK_CHANNEL_STREAM, &read_latency);
    }
    writing +=
        access(k, &link->ofm, wick_npu_block_output(link, block), WICK_WRITE, 0, &write_latency);
  }
  k->timed->busy[WICK_BOUND_OUTPUT_STAGE] += own;
  double cycles = fmax(fmax(own, read_share(k, &k->scales, share)), fmax(reading, writing));

  /* A streamed block is worked on as it arrives. */
  double arrived = k->streams ? m->multipliers - (m->fetcher - first_request) : m->multipliers;
  double start = fmax(fmax(m->output_stage, arrived), k->start + k->scales.latency);
  m->output_stage = fmax(fmax(start + cycles, m->multipliers), use_buses(k, first_request, share));
  if (wick_npu_kind_of(op) == WICK_NPU_ELEMENTWISE || wick_npu_kind_of(op) == WICK_NPU_RESIZE)
    record(&m->jobs, m->output_stage);
  record(&m->blocks, m->output_stage);
  record(&m->writes, m->output_stage + write_latency);
}

/* Counting the zeros takes long, so it is left out where the multipliers are slower anyway. */
static double decoding_cycles(const machine *m, const wick_npu_operation *op) {
  double most = wick_decoder_cycles(m->ctx, m->model, op, NULL);
  wick_npu_shape position = shape_of_block(op, 0);
  position.depth = op->shape.depth;
  if (most == 0 || most <= wick_job_cycles(m->model, op, position, op->ifm.depth))
    return most;
  const uint8_t *bytes[WICK_NPU_MAX_STREAMS] = {0};
  for (int i = 0; i < op->weights.count; i++) {
    int64_t origin = origin_of(m, op->weights.spans[i]);
    if (origin >= 0 && origin + op->weights.spans[i].size <= (int64_t)m->binary->constants_size)
      bytes[i] = m->binary->constants + origin;
  }
  return wick_decoder_cycles(m->ctx, m->model, op, bytes);
}

static int64_t macs_of(const wick_npu_operation *op) {
  if (wick_npu_kind_of(op) != WICK_NPU_CONVOLUTION)
    return 0;
  return wick_npu_volume(op->shape) * op->window.height * op->window.width *
         (wick_npu_mixes_channels(op) ? op->ifm.depth : 1);
}

static void time_kernel(machine *m, const wick_npu_operation *op, wick_timed_operation *timed) {
  wick_npu_kind kind = wick_npu_kind_of(op);
  kernel k = {
      m,
      op,
      op,
      timed,
      issue(m, op),
      m->writes,
      coefficients_of(m, &op->weights,
                      op->fast_weights ? WICK_CHANNEL_FAST_WEIGHTS : WICK_CHANNEL_WEIGHTS),
      coefficients_of(m, &op->scales, WICK_CHANNEL_SCALES),
      decoding_cycles(m, op),
      wick_npu_jobs_per_block(op),
      input_buffers_of(m->model, op),
      m->model->product == WICK_ETHOS_U85 &&
          (kind == WICK_NPU_ELEMENTWISE || kind == WICK_NPU_RESIZE),
  };
  while (k.last->next && k.last->next->head == op)
    k.last = k.last->next;
  for (int64_t block = 0, count = wick_npu_block_count(op); block < count; block++)
    time_block(&k, block);

  double end = fmax(recall(&m->writes, 0), m->last_kernel.end);
  double duration = fmax(end - fmax(k.start, m->last_kernel.end), 1);
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    m->last_kernel.share[memory] = fmin(k.bus_cycles[memory] / duration, 1);
  m->last_kernel.end = end;
  record(&m->kernels, end);
  timed->macs = macs_of(op);
  timed->weights = op->weights.count ? origin_of(m, op->weights.spans[0]) : -1;
  m->timing->mac_cycles += llround(timed->busy[WICK_BOUND_MULTIPLIERS]);
}

/* ---- The stream ---- */

/* Gives an operation the cycles up to `end` that no earlier one has. */
static void charge(machine *m, wick_timed_operation timed, double end) {
  timed.busy[bound_by(m->dma_bottleneck)] += m->dma_wait;
  m->dma_wait = 0;
  timed.cycles = WICK_MAX(llround(end) - m->timing->cycles, 0);
  m->timing->cycles += timed.cycles;
  WICK_PUSH(m->ctx, &m->timing->operations, timed);
}

static void time_program(machine *m, const wick_npu_program *program) {
  for (const wick_npu_operation *op = program->first; op; op = op->next) {
    wick_timed_operation timed = {op, .weights = -1};
    if (op->function != WICK_NPU_DMA) {
      if (op->head != op)
        continue;
      time_kernel(m, op, &timed);
      charge(m, timed, m->last_kernel.end);
      continue;
    }
    time_transfer(m, op);
    if (op->ifm.extent.region == WICK_NPU_CONSTANTS && op->next) {
      WICK_PUSH(m->ctx, &m->copies_of_constants, op);
    } else {
      m->dma_wait += fmax(m->last_dma.end - fmax(m->issued, (double)m->timing->cycles), 0);
      charge(m, timed, m->last_dma.end);
    }
  }
  wick_memory commands = memory_of(m, WICK_NPU_CONSTANTS);
  m->beats[commands][WICK_READ] +=
      wick_span_traffic(&m->buses[commands], 0, program->stream.size).beats;
}

/* Roughly the runs of bytes that a walk counts. A billion take some seconds. */
static bool is_too_long(const wick_npu_program *program) {
  double runs = 0;
  for (const wick_npu_operation *op = program->first; op; op = op->next)
    if (op->function != WICK_NPU_DMA)
      runs += (double)wick_npu_block_count(op) * wick_npu_jobs_per_block(op) *
                  (fmax(input_pixels(op), op->block.height * op->block.width) + 32) +
              (double)wick_npu_volume(op->shape) / WICK_BRICK;
  return runs > 1e9;
}

const char *wick_time_npu(wick_context *ctx, const wick_npu_binary *binary,
                          const wick_npu_system *system, wick_npu_timing *timing) {
  wick_npu_program program;
  const char *problem =
      wick_decode_ethosu(ctx, (wick_bytes){binary->commands, binary->commands_size},
                         (wick_bytes){binary->constants, binary->constants_size}, &program);
  if (problem)
    return problem;
  if (is_too_long(&program))
    return "it would take an NPU billions of cycles";

  *timing = (wick_npu_timing){program.stream.model};
  machine m = {ctx, binary, timing->model, system, .timing = timing};
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    m.buses[memory] = wick_bus_of(m.model, system, (wick_memory)memory);
  time_program(&m, &program);
  for (int memory = 0; memory < WICK_MEMORIES; memory++)
    for (int direction = 0; direction < WICK_DIRECTIONS; direction++)
      timing->beats[memory][direction] = llround(m.beats[memory][direction]);
  return NULL;
}

wick_bottleneck wick_bottleneck_of(const double busy[WICK_BOUND_LATENCY], int64_t cycles) {
  int busiest = 0;
  for (int unit = 1; unit < WICK_BOUND_LATENCY; unit++)
    busiest = busy[unit] > busy[busiest] ? unit : busiest;
  return 2 * busy[busiest] < (double)cycles ? WICK_BOUND_LATENCY : (wick_bottleneck)busiest;
}

const char *wick_bottleneck_name(wick_bottleneck bound) {
  static const char *const names[WICK_BOTTLENECKS] = {
      "multipliers", "output stage", "weight decoder", "SRAM", "external memory", "latency"};
  return names[bound];
}
