/* Turns jobs into requests for the worker, and its replies into results. */
#include "compiler/codegen/vela/jobs.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/stopwatch.h"
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/codegen/vela/cache.h"
#include "compiler/codegen/vela/config.h"
#include "compiler/codegen/vela/flags.h"
#include "compiler/codegen/vela/system.h"
#include "compiler/codegen/vela/worker.h"

enum { MOST_PARALLEL = 64 };
enum { TESTED_MAJOR = 5, TESTED_MINOR = 2 }; /* the newest */
static const char install_tested[] = "pip install 'ethos-u-vela==5.2.*'";
static const char out_of_time[] = "it ran out of time"; /* as worker.py says it */

struct wick_vela {
  wick_context *ctx;
  wick_compile_spec spec;
  wick_vela_worker *worker;
  wick_message greeting; /* empty until it is first needed */
  const char *config;    /* the text of the board's .ini, or NULL for Arm's */
  const char *cache;     /* a folder, or NULL */
  wick_npu_board board;
  int parallel;
  double time_limit;
};

static wick_bytes bytes_of(const char *text) {
  return (wick_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

static const char *text_of(wick_bytes field) {
  return (const char *)field.data;
}

wick_vela *wick_vela_start(wick_context *ctx, const wick_codegen_settings *settings) {
  wick_vela *vela = WICK_NEW(ctx, wick_vela, 1);
  *vela = (wick_vela){ctx, settings->spec, .time_limit = settings->time_limit};
  const wick_vela_config *config = wick_read_vela_config(ctx, &vela->spec);
  if (config) {
    vela->board = wick_read_board(ctx, config, &vela->spec);
    vela->config = wick_vela_config_text(ctx, config);
  }
  wick_vela_install install = wick_find_vela(ctx, settings->program);
  wick_tell(ctx, WICK_DETAIL, "running Vela in %s", install.python);
  vela->worker = wick_vela_worker_start(ctx, install, !vela->spec.keep_folder);
  vela->cache = settings->no_cache ? NULL : wick_cache_folder(ctx);
  int parallel = settings->threads > 0 ? settings->threads : wick_processor_count();
  vela->parallel = WICK_MAX(1, WICK_MIN(parallel, MOST_PARALLEL));
  return vela;
}

static _Noreturn void fail_to_understand(wick_context *ctx) {
  wick_fail(ctx, WICK_VELA_FAILED,
            "Vela's answer has a form that Wick does not know; install a version that Wick is "
            "tested with: %s",
            install_tested);
}

const char *wick_vela_version(wick_vela *vela) {
  if (vela->greeting.count)
    return text_of(vela->greeting.items[WICK_GREETING_VERSION]);
  wick_message greeting = wick_vela_worker_receive(vela->ctx, vela->worker);
  int major, minor;
  if (greeting.count != WICK_GREETING_FIELDS ||
      sscanf(text_of(greeting.items[WICK_GREETING_VERSION]), "%4d.%4d", &major, &minor) != 2)
    fail_to_understand(vela->ctx);
  vela->greeting = greeting;

  const char *version = text_of(greeting.items[WICK_GREETING_VERSION]);
  static const char upgrade[] = "run \"pip install --upgrade 'ethos-u-vela>=5.1'\"";
  if (major < 5)
    wick_fail(vela->ctx, WICK_VELA_FAILED, "Vela %s is too old; %s", version, upgrade);
  if (major == 5 && minor == 0)
    wick_warn(vela->ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "Vela %s makes dense layers about seven times slower; %s", version, upgrade);
  if (major > TESTED_MAJOR || (major == TESTED_MAJOR && minor > TESTED_MINOR))
    wick_tell(vela->ctx, WICK_WARNING,
              "Vela %s is newer than any that Wick is tested with, and may have faults that Wick "
              "has no guard for; add --verify, or run \"%s\"",
              version, install_tested);
  const char *arms = text_of(greeting.items[WICK_GREETING_CONFIG]);
  if (!vela->config)
    vela->board = wick_arms_board(vela->ctx, arms, &vela->spec);
  return version;
}

static wick_message make_request(wick_context *ctx, const wick_vela *vela,
                                 const wick_vela_job *job) {
  const wick_codegen_input *input = &job->input;
  if (input->file.size > INT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "a partition's TOSA takes %zu bytes, over Vela's limit of 2 GiB; split the model",
              input->file.size);
  const char *folder = input->name ? vela->spec.keep_folder : NULL;
  const char *kept = folder ? wick_keep_tosa(ctx, folder, input->name, input->file) : NULL;
  wick_message request = {0};
  WICK_PUSH(ctx, &request, input->file);
  WICK_PUSH(ctx, &request, bytes_of(vela->config));
  WICK_PUSH(ctx, &request, bytes_of(kept));
  wick_strings flags = wick_vela_arguments(ctx, &vela->spec, job);
  for (size_t i = 0; i < flags.count; i++)
    WICK_PUSH(ctx, &request, bytes_of(flags.items[i]));
  return request;
}

/* All that a reply depends on. */
static wick_message cache_key(wick_context *ctx, const wick_vela *vela, wick_message request) {
  wick_message key = {0};
  WICK_PUSH(ctx, &key, wick_vela_worker_source());
  WICK_EACH(field, vela->greeting)
    WICK_PUSH(ctx, &key, *field);
  WICK_EACH(field, request)
    WICK_PUSH(ctx, &key, *field);
  return key;
}

/* A field as rows of `width` numbers. */
static const int64_t *rows_of(wick_context *ctx, wick_bytes field, size_t width, size_t *count) {
  if (field.size % (width * sizeof(int64_t)))
    fail_to_understand(ctx);
  *count = field.size / (width * sizeof(int64_t));
  return (const int64_t *)(const void *)field.data;
}

static wick_executable_ports read_ports(wick_context *ctx, wick_bytes field) {
  enum { ELEMENT_SIZE = WICK_TOSA_RANK, OFFSET, REGION, WIDTH };
  wick_executable_ports tensors = {0};
  size_t count;
  for (const int64_t *row = rows_of(ctx, field, WIDTH, &count); count--; row += WIDTH) {
    for (int i = 0; i < WIDTH; i++)
      if (row[i] > INT32_MAX)
        wick_fail(ctx, WICK_UNSUPPORTED, "the NPU's scratch would be over 2 GiB; split the model");
    wick_executable_port tensor = {.element_size = (int32_t)row[ELEMENT_SIZE],
                                   .offset = (int32_t)row[OFFSET],
                                   .region = (int32_t)row[REGION]};
    for (int axis = 0; axis < WICK_TOSA_RANK; axis++)
      tensor.shape[axis] = (int32_t)row[axis];
    WICK_PUSH(ctx, &tensors, tensor);
  }
  return tensors;
}

static wick_bytes copy_of(wick_context *ctx, wick_bytes bytes) {
  return (wick_bytes){wick_duplicate(ctx, bytes.data, bytes.size), bytes.size};
}

/* Vela numbers the operators as the file does, or gives -1. */
static const void *tag_of(const wick_tosa_graph *tosa, int64_t index) {
  return tosa && (size_t)index < tosa->operators.count ? tosa->operators.items[index]->tag : NULL;
}

static wick_executable read_reply(wick_context *ctx, const wick_vela *vela,
                                  const wick_vela_job *job, wick_message reply) {
  enum { SCRATCH, FAST_SCRATCH, IN_SRAM, CYCLES, MACS, CLOCK, SRAM, DRAM, FLASH, TOTALS };
  enum { OPERATOR, OWN_CYCLES, OWN_MACS, OWN_SRAM, LAYER_WIDTH };
  if (reply.count != WICK_REPLY_FIELDS)
    fail_to_understand(ctx);
  size_t count;
  const int64_t *totals = rows_of(ctx, reply.items[WICK_REPLY_TOTALS], TOTALS, &count);
  if (count != 1)
    fail_to_understand(ctx);
  wick_executable binary = {
      .format = WICK_EXECUTABLE_ETHOSU,
      .code = copy_of(ctx, reply.items[WICK_REPLY_COMMANDS]),
      .flags = wick_recorded_vela_flags(ctx, &vela->spec, job),
      .constants = copy_of(ctx, reply.items[WICK_REPLY_WEIGHTS]),
      .inputs = read_ports(ctx, reply.items[WICK_REPLY_INPUTS]),
      .outputs = read_ports(ctx, reply.items[WICK_REPLY_OUTPUTS]),
      .scratch_bytes = totals[SCRATCH],
      .fast_scratch_bytes = totals[FAST_SCRATCH],
      .scratch_in_sram = totals[IN_SRAM],
      .sram_limit = vela->board.sram_bytes,
      .sram_limit_place = vela->board.sram_place,
      .system = vela->board.system.clock_hz ? &vela->board.system : NULL,
      .records_system = !vela->board.is_arms,
      .cost = {.cycles = totals[CYCLES],
               .vela_cycles = totals[CYCLES],
               .macs = totals[MACS],
               .clock_hz = totals[CLOCK],
               .sram_bytes = totals[SRAM],
               .dram_bytes = totals[DRAM],
               .flash_bytes = totals[FLASH]},
  };
  const int64_t *row = rows_of(ctx, reply.items[WICK_REPLY_LAYERS], LAYER_WIDTH, &count);
  for (; count--; row += LAYER_WIDTH)
    WICK_PUSH(ctx, &binary.cost.operations,
              (wick_operation_cost){tag_of(job->input.tosa, row[OPERATOR]), row[OWN_CYCLES],
                                    row[OWN_MACS], row[OWN_SRAM]});
  for (row = rows_of(ctx, reply.items[WICK_REPLY_MARKS], 2, &count); count--; row += 2)
    if ((size_t)row[1] < binary.cost.operations.count)
      WICK_PUSH(ctx, &binary.marks, (wick_command_mark){(uint32_t)row[0], (size_t)row[1]});
  wick_time_executable(ctx, &binary);
  return binary;
}

/* The worker knows how Vela ended; the reason is often in what Vela printed. */
static const char *explain(wick_context *ctx, const char *failure, const char *output) {
  const char *complaint = strstr(output, "vela: error: ");
  if (complaint)
    failure = wick_last_line(ctx, complaint + strlen("vela: error: "));
  return wick_format(ctx, "Vela failed: %.*s", (int)strcspn(failure, "\n"), failure);
}

typedef struct pending {
  const wick_vela_job *job;
  wick_executable *result;
  wick_message request;
  double time_limit;
} pending;

static const char *name_of(const wick_vela_job *job) {
  return job->input.name ? job->input.name : "a trial";
}

static bool is_cached(const wick_vela *vela, wick_message request) {
  return vela->cache && !request.items[WICK_REQUEST_KEPT_FILE].size;
}

static double time_limit(const wick_vela *vela, const wick_codegen_input *input) {
  if (vela->time_limit > 0)
    return vela->time_limit;
  size_t operators = 0;
  for (size_t i = 0; input->tosa && i < input->tosa->operators.count; i++)
    operators += !input->tosa->operators.items[i]->output->data;
  return ceil(WICK_SECONDS_TO_GENERATE((double)operators, (double)input->file.size));
}

static void await_reply(wick_context *ctx, wick_vela *vela, const pending *waiting) {
  double start = wick_seconds();
  if (wick_vela_worker_await(ctx, vela->worker, WICK_QUIET_SECONDS))
    return;
  do
    wick_tell(ctx, WICK_PROGRESS, "Vela is compiling %s: %.0f s of at most %g",
              name_of(waiting->job), wick_seconds() - start, waiting->time_limit);
  while (!wick_vela_worker_await(ctx, vela->worker, 1));
  wick_tell(ctx, WICK_PROGRESS, "%s", "");
}

/* Never silent, or the program would depend on the speed of the machine. */
static void report_timeout(wick_context *ctx, const pending *late) {
  if (!late->job->is_optional)
    wick_fail(ctx, WICK_VELA_FAILED,
              "Vela did not finish %s within %g seconds; allow it more with --vela-timeout "
              "SECONDS, export the model with fewer steps, or spend SRAM to save its allocator's "
              "time with --vela-flag=--tensor-allocator=LinearAlloc",
              name_of(late->job), late->time_limit);
  wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
            "Vela did not finish a trial schedule within %g seconds, so a faster machine may give "
            "another program; allow it more with --vela-timeout SECONDS",
            late->time_limit);
}

static void collect(wick_context *ctx, wick_vela *vela, const pending *waiting) {
  wick_context *scratch = wick_context_child(ctx);
  await_reply(scratch, vela, waiting);
  const char *output = text_of(wick_vela_worker_receive(scratch, vela->worker).items[0]);
  wick_message reply = wick_vela_worker_receive(scratch, vela->worker);
  if (output[0])
    wick_tell(ctx, WICK_DETAIL, "Vela, on %s:\n%s", name_of(waiting->job), output);
  if (wick_same(text_of(reply.items[WICK_REPLY_FAILURE]), out_of_time))
    report_timeout(ctx, waiting);
  if (reply.items[WICK_REPLY_FAILURE].size) {
    waiting->result->failure = explain(ctx, text_of(reply.items[WICK_REPLY_FAILURE]), output);
  } else {
    *waiting->result = read_reply(ctx, vela, waiting->job, reply);
    if (is_cached(vela, waiting->request))
      wick_cache_store(scratch, vela->cache, cache_key(scratch, vela, waiting->request), reply);
  }
  wick_context_destroy(scratch);
}

static bool recall(wick_context *ctx, const wick_vela *vela, const pending *wanted) {
  wick_context *scratch = wick_context_child(ctx);
  wick_message reply;
  bool hit =
      is_cached(vela, wanted->request) &&
      wick_cache_load(scratch, vela->cache, cache_key(scratch, vela, wanted->request), &reply);
  if (hit) {
    *wanted->result = read_reply(ctx, vela, wanted->job, reply);
    wick_tell(ctx, WICK_DETAIL, "Vela's result for %s was cached; --no-cache runs it again",
              name_of(wanted->job));
  }
  wick_context_destroy(scratch);
  return hit;
}

wick_executable *wick_vela_run(wick_context *ctx, wick_vela *vela, const wick_vela_job *jobs,
                               size_t count) {
  wick_vela_version(vela);
  wick_executable *results = WICK_NEW(ctx, wick_executable, count);
  WICK_LIST(pending) batch = {0};
  for (size_t i = 0; i < count; i++) {
    pending wanted = {&jobs[i], &results[i], make_request(ctx, vela, &jobs[i]),
                      time_limit(vela, &jobs[i].input)};
    if (!recall(ctx, vela, &wanted))
      WICK_PUSH(ctx, &batch, wanted);
  }

  WICK_LIST(double) numbers = {0};
  WICK_PUSH(ctx, &numbers, vela->parallel);
  WICK_EACH(waiting, batch)
    WICK_PUSH(ctx, &numbers, waiting->time_limit);
  wick_bytes header = {(const uint8_t *)numbers.items, numbers.count * sizeof(double)};
  wick_vela_worker_set_busy(vela->worker, true);
  wick_vela_worker_send(ctx, vela->worker, (wick_message){&header, 1});
  WICK_EACH(waiting, batch)
    wick_vela_worker_send(ctx, vela->worker, waiting->request);
  WICK_EACH(waiting, batch)
    collect(ctx, vela, waiting);
  wick_vela_worker_set_busy(vela->worker, false);

  for (size_t i = 0; i < count; i++)
    if (results[i].failure && !jobs[i].may_fail && !jobs[i].is_optional)
      wick_fail(ctx, WICK_VELA_FAILED,
                "%s; --verbose shows its output, and --keep DIR leaves its input",
                results[i].failure);
  return results;
}
