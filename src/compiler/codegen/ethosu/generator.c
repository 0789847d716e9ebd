/* Wick's own code generator for the Ethos-U55 and U65. docs/internals/codegen.md describes it.
 *
 * Partitions share their scratch, so one amount of SRAM is chosen for all of them. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/codegen/ethosu/binary.h"
#include "compiler/codegen/ethosu/search.h"
#include "compiler/codegen/ethosu/select/selector.h"

typedef struct generator {
  wick_generator base;
  wick_npu_board board;
  wick_eu_machine *machine;
  bool is_conservative, draws_curve;
} generator;

typedef struct partition {
  wick_context *ctx;
  const generator *self;
  const wick_tosa_graph *tosa;
  wick_eu_network *net;
  wick_eu_search *search; /* NULL if the graph was refused */
  wick_executable *binary;
  wick_context *result_ctx;
  int64_t capacity;
  int rounds;
} partition;

typedef struct job {
  wick_context *ctx;
  wick_goal goal;
  WICK_LIST(partition) partitions;
} job;

/* ---- Partitions ---- */

/* A graph that is beyond the NPU gets a failure, and a repair can then look for the cause. */
static void attempt(const job *j, partition *p, void (*step)(void *partition)) {
  wick_status status = wick_try(j->ctx, step, p);
  if (status == WICK_OK)
    return;
  const char *failure =
      wick_format(p->result_ctx, "Wick's code generator refused %s", wick_failure(j->ctx));
  if (status != WICK_UNSUPPORTED || !j->goal.may_fail)
    wick_fail(j->ctx, status, "%s", status == WICK_UNSUPPORTED ? failure : wick_failure(j->ctx));
  *p->binary = (wick_executable){failure};
  p->search = NULL;
}

static void select_layers(void *argument) {
  partition *p = argument;
  wick_eu_machine *m = p->self->machine;
  p->net = WICK_NEW(p->ctx, wick_eu_network, 1);
  *p->net = (wick_eu_network){p->ctx, m->model, p->self->is_conservative, .constants = {p->ctx}};
  wick_eu_select(p->net, p->tosa);
  p->search = wick_eu_start_search(p->ctx, m, p->net);
}

static wick_executable_ports ports_of(wick_context *ctx, const wick_eu_schedule *s,
                                      wick_eu_buffers buffers, wick_tosa_tensors tensors) {
  wick_executable_ports ports = {0};
  for (size_t i = 0; i < tensors.count; i++) {
    wick_type type = wick_tosa_view(tensors.items[i]).type;
    wick_executable_port port = {.element_size = wick_eu_size_of(type.dtype),
                                 .offset = (int32_t)s->places[buffers.items[i]->index].offset,
                                 .region = WICK_NPU_SCRATCH};
    for (int axis = WICK_TOSA_RANK, own = type.shape.rank; axis--;)
      port.shape[axis] = own > 0 ? (int32_t)type.shape.dims[--own] : 1;
    WICK_PUSH(ctx, &ports, port);
  }
  return ports;
}

static void write_binary(void *argument) {
  const partition *p = argument;
  const wick_npu_board *board = &p->self->board;
  wick_eu_schedule *s = wick_eu_best_schedule(p->ctx, p->search, p->capacity, !p->rounds);
  if (WICK_MAX(s->sram_bytes, s->region_bytes[WICK_NPU_SCRATCH]) > WICK_NPU_MAX_BYTES)
    wick_fail(p->ctx, WICK_UNSUPPORTED, "a partition that needs more than 1 GiB of scratch");
  wick_executable *binary = p->binary;
  *binary = wick_eu_write_binary(p->result_ctx, s, WICK_MAX(p->capacity, s->sram_bytes), p->rounds);
  binary->flags = p->self->base.flags;
  binary->inputs = ports_of(p->result_ctx, s, p->net->inputs, p->tosa->inputs);
  binary->outputs = ports_of(p->result_ctx, s, p->net->outputs, p->tosa->outputs);
  binary->sram_limit = board->sram_bytes;
  binary->sram_limit_place = board->sram_place;
  binary->records_system = !board->is_arms;
  wick_context_destroy(s->ctx);
}

/* ---- How much SRAM ---- */

/* By the schedules' own estimates. */
static wick_curve_point try_capacity(const job *j, int64_t capacity) {
  wick_curve_point point = {0};
  WICK_EACH(p, j->partitions) {
    if (!p->search)
      continue;
    wick_eu_schedule *s = wick_eu_best_schedule(p->ctx, p->search, capacity, true);
    point.sram_bytes = WICK_MAX(point.sram_bytes, s->sram_bytes);
    point.cycles += llround(s->cycles);
    wick_context_destroy(s->ctx);
  }
  wick_tell(j->ctx, WICK_DETAIL, "a schedule of %" PRId64 " bytes takes about %" PRId64 " cycles",
            point.sram_bytes, point.cycles);
  return point;
}

static int64_t ample_bytes(const job *j) {
  int64_t bytes = 0;
  WICK_EACH(p, j->partitions)
    bytes = WICK_MAX(bytes, p->search ? p->search->ample_bytes : 0);
  return bytes;
}

static int64_t least_bytes(const job *j) {
  int64_t bytes = 0;
  WICK_EACH(p, j->partitions)
    bytes = WICK_MAX(bytes, p->search ? wick_eu_least_bytes(p->search) : 0);
  return bytes;
}

/* What a user would expect to give: the SRAM of the largest layer, with a little for its weights;
 * or less, if that layer is large and far less would do. */
static int64_t customary_bytes(const job *j) {
  int64_t whole = 0;
  WICK_EACH(p, j->partitions)
    whole = WICK_MAX(whole, p->search ? p->search->whole_bytes + WICK_CUSTOMARY_WEIGHT_BYTES : 0);
  if (whole <= WICK_SMALL_SRAM)
    return whole;
  int64_t scaled = (int64_t)(WICK_CUSTOMARY_OVER_LEAST * (double)least_bytes(j));
  return WICK_MIN(whole, WICK_MAX(scaled, WICK_SMALL_SRAM));
}

/* Less is better. SRAM is cheap up to the customary amount, and dear beyond it. */
static double score_of(wick_curve_point point, double price, int64_t customary) {
  double bytes = (double)point.sram_bytes + WICK_LEAST_SEARCHED_SRAM;
  return (double)point.cycles * pow(bytes, price) *
         pow(fmax(bytes / ((double)customary + WICK_LEAST_SEARCHED_SRAM), 1),
             WICK_PRICE_OF_EXTRA_SRAM);
}

static int64_t scaled_by(int64_t capacity, double ratio) {
  return (int64_t)((double)capacity * ratio) / WICK_EU_ALIGNMENT * WICK_EU_ALIGNMENT;
}

typedef struct choice {
  double price;
  int64_t customary;
  int64_t capacity; /* the best so far */
  double score;
  int losers; /* that were clearly worse, since then */
} choice;

/* Returns the SRAM that the capacity's schedules take. */
static int64_t consider(const job *j, choice *c, int64_t capacity) {
  wick_curve_point point = try_capacity(j, capacity);
  double score = score_of(point, c->price, c->customary);
  if (score < c->score)
    *c = (choice){c->price, c->customary, capacity, score};
  else
    c->losers += score > c->score * WICK_CLEAR_LOSS;
  return point.sram_bytes;
}

/* Goes up from the customary amount, and then down, each for as long as that looks like paying. A
 * budget counts as customary. */
static int64_t choose_capacity(const job *j, int64_t limit, bool is_budget) {
  double ratio = WICK_SRAM_STEP(j->goal.is_trial ? WICK_EFFORT_FAST : j->goal.effort);
  limit = WICK_MIN(limit, ample_bytes(j));
  int64_t start = is_budget ? limit : WICK_MIN(limit, customary_bytes(j));
  choice c = {is_budget ? WICK_PRICE_OF_BUDGETED_SRAM : WICK_PRICE_OF_SRAM, start, start, INFINITY};
  int64_t taken = consider(j, &c, start);

  for (int64_t capacity = WICK_MAX(start, taken);
       capacity < limit && c.losers < WICK_MOST_LOSING_SCHEDULES;) {
    capacity = WICK_MIN(scaled_by(capacity, ratio), limit);
    consider(j, &c, capacity);
  }
  c.losers = 0;
  for (int64_t capacity = start; taken <= capacity && taken >= WICK_LEAST_SEARCHED_SRAM &&
                                 c.losers < WICK_MOST_LOSING_SCHEDULES;) {
    capacity = scaled_by(taken, 1 / ratio);
    taken = consider(j, &c, capacity);
  }
  return c.capacity;
}

/* Returns the sum of what they take. */
static wick_curve_point write_binaries(const job *j, int64_t capacity) {
  wick_curve_point point = {0};
  WICK_EACH(p, j->partitions) {
    p->capacity = capacity;
    if (p->search)
      attempt(j, p, write_binary);
    point.sram_bytes = WICK_MAX(point.sram_bytes, p->binary->cost.sram_bytes);
    point.cycles += p->binary->cost.cycles;
  }
  return point;
}

/* Only those points that are faster than every smaller one. */
static wick_curve draw_curve(wick_context *ctx, const job *j) {
  wick_curve curve = {0};
  WICK_EACH(p, j->partitions) {
    p->binary = WICK_NEW(j->ctx, wick_executable, 1);
    p->result_ctx = j->ctx;
  }
  int64_t ample = ample_bytes(j);
  for (int64_t capacity = least_bytes(j), last = -1; last < ample;) {
    wick_curve_point point = write_binaries(j, capacity);
    while (curve.count && curve.items[curve.count - 1].sram_bytes >= point.sram_bytes &&
           curve.items[curve.count - 1].cycles >= point.cycles)
      curve.count--;
    if (!curve.count || point.cycles < curve.items[curve.count - 1].cycles)
      WICK_PUSH(ctx, &curve, point);
    last = capacity;
    capacity = WICK_MAX(scaled_by(capacity, WICK_SRAM_STEP(WICK_EFFORT_NORMAL)),
                        capacity + WICK_LEAST_SEARCHED_SRAM);
  }
  return curve;
}

/* ---- The interface ---- */

static wick_compile_spec configure(wick_context *ctx, const wick_target *target,
                                   wick_compile_spec spec) {
  if (spec.vela_flags.count)
    wick_fail(ctx, WICK_BAD_OPTION,
              "--codegen wick does not run Vela; leave out --vela-flag, and limit memory with "
              "--sram-budget");
  spec.system_config = spec.system_config ? spec.system_config : target->system_config;
  spec.memory_mode = spec.memory_mode ? spec.memory_mode : target->memory_mode;
  return spec;
}

static wick_generator *open_generator(wick_context *ctx, const wick_codegen_settings *settings) {
  const wick_compile_spec *spec = &settings->spec;
  const char *flags =
      wick_format(ctx, "--codegen=wick --accelerator-config=%s --system-config=%s --memory-mode=%s",
                  spec->target, spec->system_config, spec->memory_mode);
  generator *self = WICK_NEW(ctx, generator, 1);
  *self = (generator){{&wick_codegen_ethosu, *spec, flags}, wick_find_board(ctx, spec)};
  self->machine =
      wick_eu_open_machine(ctx, wick_npu_model_named(spec->target), &self->board.system);
  self->is_conservative = settings->is_conservative;
  self->draws_curve = settings->draws_curve;
  return &self->base;
}

static wick_executable *compile(wick_context *ctx, wick_generator *base,
                                const wick_codegen_input *inputs, size_t count, wick_goal goal) {
  const generator *self = (const generator *)base;
  wick_executable *binaries = WICK_NEW(ctx, wick_executable, count);
  job j = {wick_context_child(ctx), goal};
  for (size_t i = 0; i < count; i++) {
    if (base->spec.keep_folder && !goal.is_trial && inputs[i].name)
      wick_keep_tosa(ctx, base->spec.keep_folder, inputs[i].name, inputs[i].file);
    int rounds = goal.is_trial ? 0 : WICK_TIMED_BLOCKS(goal.effort);
    WICK_PUSH(j.ctx, &j.partitions,
              (partition){j.ctx, self, inputs[i].tosa, .binary = &binaries[i], ctx, 0, rounds});
    attempt(&j, &j.partitions.items[i], select_layers);
  }
  int64_t limit = self->board.sram_bytes ? self->board.sram_bytes : WICK_NPU_MAX_BYTES;
  if (goal.has_budget)
    limit = WICK_MIN(limit, WICK_MAX(goal.sram_bytes, 0));
  /* An SRAM that is dedicated to the NPU has no other use. */
  bool is_dedicated = self->board.sram_bytes && self->machine->fast_region == WICK_NPU_FAST_SCRATCH;
  write_binaries(&j, choose_capacity(&j, limit, goal.has_budget || is_dedicated));
  if (count && self->draws_curve && !goal.is_trial)
    binaries->curve = draw_curve(ctx, &j);
  wick_context_destroy(j.ctx);
  return binaries;
}

const wick_codegen wick_codegen_ethosu = {
    .name = "wick", .configure = configure, .open = open_generator, .compile = compile};
