/* Turns jobs into requests for the worker, and its replies into results. */
#include "compiler/targets/vela.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/targets/vela_worker.h"
#include "formats/file.h"
#include "formats/file_kind.h"

enum { MOST_PARALLEL = 64, LARGEST_CONFIG = 1 << 20 };

struct wick_vela {
  wick_context *ctx;
  wick_compile_spec spec;
  wick_worker *worker;
  wick_message greeting; /* empty until it is first needed */
  const char *config;    /* the text of the board's .ini, or NULL for Arm's */
  const char *cache;     /* a folder, or NULL */
  int parallel;
};

static wick_bytes bytes_of(const char *text) {
  return (wick_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

static const char *text_of(wick_bytes field) {
  return (const char *)field.data;
}

/* Only ASCII has meaning in an .ini. Keeping just that drops a byte-order mark, reads UTF-16, and
 * lets comments be in any encoding. */
static const char *read_config(wick_context *ctx, const char *path) {
  if (!path || (wick_same(path, WICK_ARM_VELA_CONFIG) && access(path, F_OK) != 0))
    return NULL;
  wick_bytes file = wick_read_file(ctx, path);
  wick_refuse_placeholder(ctx, path, file);
  if (file.size > LARGEST_CONFIG)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is over 1 MiB; --vela-config takes a board's .ini", path);
  size_t step = file.size >= 2 && file.data[0] + file.data[1] == 0xfe + 0xff ? 2 : 1;
  size_t low = step == 2 && file.data[0] == 0xfe;
  char *text = WICK_NEW(ctx, char, file.size + 2), *end = text;
  int previous = 0;
  for (size_t i = 0; i + step <= file.size; i += step) {
    int c = step == 2 && file.data[i + !low] ? 0 : file.data[i + low];
    if (c > 0 && c < 0x80 && !(c == '\n' && previous == '\r'))
      *end++ = (char)(c == '\r' ? '\n' : c);
    previous = c;
  }
  *end = '\n';
  return text;
}

static void require_section(const wick_vela *vela, const char *config, const char *option,
                            const char *prefix, const char *name) {
  wick_context *ctx = vela->ctx;
  wick_suggestion suggestion = {name};
  wick_text known = {ctx};
  for (const char *line = config; *line; line += strcspn(line, "\n"), line += *line == '\n') {
    line += strspn(line, " \t");
    if (!wick_starts_with(line, prefix))
      continue;
    line += strlen(prefix);
    const char *section = wick_substring(ctx, line, strcspn(line, "]\n"));
    if (wick_same(section, name))
      return;
    wick_consider(&suggestion, section);
    wick_print(&known, "%s%s", known.size ? ", " : "", section);
  }
  const char *file = vela->config ? vela->spec.vela_config : WICK_ARM_VELA_CONFIG;
  if (!known.size)
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' has no %sNAME] section; --vela-config takes a board's .ini", file, prefix);
  wick_fail(ctx, WICK_BAD_OPTION, "'%s' has no %s%s]; %s %s takes %s", file, prefix, name,
            wick_suggestion_text(ctx, &suggestion, "with that file,"), option,
            wick_text_string(&known));
}

static void check_config(const wick_vela *vela, const char *config) {
  require_section(vela, config, "--system-config", "[System_Config.", vela->spec.system_config);
  require_section(vela, config, "--memory-mode", "[Memory_Mode.", vela->spec.memory_mode);
}

wick_vela *wick_vela_start(wick_context *ctx, const wick_target *target,
                           const wick_compile_options *options) {
  wick_vela *vela = WICK_NEW(ctx, wick_vela, 1);
  *vela = (wick_vela){ctx, target->spec, .config = read_config(ctx, target->spec.vela_config)};
  if (vela->config)
    check_config(vela, vela->config);
  const char *python = wick_find_vela_python(ctx, options->vela);
  wick_tell(ctx, WICK_DETAIL, "running Vela in %s", python);
  vela->worker = wick_worker_start(ctx, python, !vela->spec.keep_folder);
  vela->cache = options->no_cache ? NULL : wick_cache_folder(ctx);
  long parallel = options->threads > 0 ? options->threads : sysconf(_SC_NPROCESSORS_ONLN);
  vela->parallel = (int)WICK_MAX(1, WICK_MIN(parallel, MOST_PARALLEL));
  return vela;
}

static _Noreturn void fail_to_understand(wick_context *ctx) {
  wick_fail(ctx, WICK_VELA_FAILED,
            "Vela's answer has a form that Wick does not know; install a version that Wick is "
            "tested with: pip install 'ethos-u-vela==5.2.*'");
}

const char *wick_vela_version(wick_vela *vela) {
  if (vela->greeting.count)
    return text_of(vela->greeting.items[WICK_GREETING_VERSION]);
  wick_message greeting = wick_worker_receive(vela->ctx, vela->worker);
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
    wick_tell(vela->ctx, WICK_WARNING, "Vela %s makes dense layers about seven times slower; %s",
              version, upgrade);
  if (!vela->config)
    check_config(vela, text_of(greeting.items[WICK_GREETING_CONFIG]));
  return version;
}

/* Of two flags that disagree, Vela follows the later. */
wick_strings wick_vela_flags(wick_context *ctx, const wick_compile_spec *spec,
                             const wick_vela_job *job) {
  WICK_LIST(const char *) flags = {0};
  if (job->optimise_size)
    WICK_PUSH(ctx, &flags, "--optimise=Size");
  if (job->allocate_greedily)
    WICK_PUSH(ctx, &flags, "--tensor-allocator=Greedy");
  if (job->arena_cache_size)
    WICK_PUSH(ctx, &flags, wick_format(ctx, "--arena-cache-size=%" PRIu64, job->arena_cache_size));
  for (size_t i = 0; i < spec->vela_flags.count; i++)
    WICK_PUSH(ctx, &flags, spec->vela_flags.items[i]);
  return (wick_strings){flags.items, flags.count};
}

static void add_flags(wick_context *ctx, wick_message *request, const wick_compile_spec *spec,
                      const wick_vela_job *job) {
  wick_strings flags = wick_vela_flags(ctx, spec, job);
  for (size_t i = 0; i < flags.count; i++)
    WICK_PUSH(ctx, request, bytes_of(flags.items[i]));
  const char *const fixed[] = {
      wick_format(ctx, "--accelerator-config=%s", spec->target),
      wick_format(ctx, "--config=%s", WICK_ARM_VELA_CONFIG), /* a board's text replaces it */
      wick_format(ctx, "--system-config=%s", spec->system_config),
      wick_format(ctx, "--memory-mode=%s", spec->memory_mode),
      "--output-format=raw",
      "--enable-debug-db",
  };
  for (size_t i = 0; i < WICK_COUNT(fixed); i++)
    WICK_PUSH(ctx, request, bytes_of(fixed[i]));
}

static wick_message make_request(wick_context *ctx, const wick_vela *vela,
                                 const wick_vela_job *job) {
  if (job->tosa.size > INT32_MAX)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "a partition's TOSA takes %zu bytes, over Vela's limit of 2 GiB; split the model",
              job->tosa.size);
  const char *kept = NULL;
  if (job->name && vela->spec.keep_folder) {
    kept = wick_format(ctx, "%s/%s.tosa", vela->spec.keep_folder, job->name);
    wick_make_folder(ctx, vela->spec.keep_folder);
    wick_write_file(ctx, kept, job->tosa);
  }
  wick_message request = {0};
  WICK_PUSH(ctx, &request, job->tosa);
  WICK_PUSH(ctx, &request, bytes_of(vela->config));
  WICK_PUSH(ctx, &request, bytes_of(kept));
  add_flags(ctx, &request, &vela->spec, job);
  return request;
}

/* All that a reply depends on. */
static wick_message cache_key(wick_context *ctx, const wick_vela *vela, wick_message request) {
  wick_message key = {0};
  WICK_PUSH(ctx, &key, wick_worker_source());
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

static wick_vela_tensors read_tensors(wick_context *ctx, wick_bytes field) {
  enum { ELEMENT_SIZE = WICK_VELA_RANK, OFFSET, REGION, WIDTH };
  wick_vela_tensors tensors = {0};
  size_t count;
  for (const int64_t *row = rows_of(ctx, field, WIDTH, &count); count--; row += WIDTH) {
    for (int i = 0; i < WIDTH; i++)
      if (row[i] > INT32_MAX)
        wick_fail(ctx, WICK_UNSUPPORTED, "the NPU's scratch would be over 2 GiB; split the model");
    wick_vela_tensor tensor = {.element_size = (int32_t)row[ELEMENT_SIZE],
                               .offset = (int32_t)row[OFFSET],
                               .region = (int32_t)row[REGION]};
    for (int axis = 0; axis < WICK_VELA_RANK; axis++)
      tensor.shape[axis] = (int32_t)row[axis];
    WICK_PUSH(ctx, &tensors, tensor);
  }
  return tensors;
}

static wick_bytes copy_of(wick_context *ctx, wick_bytes bytes) {
  return (wick_bytes){wick_duplicate(ctx, bytes.data, bytes.size), bytes.size};
}

static wick_vela_result read_reply(wick_context *ctx, wick_message reply) {
  enum { SCRATCH, FAST_SCRATCH, IN_SRAM, CACHE, CYCLES, MACS, CLOCK, SRAM, DRAM, FLASH, TOTALS };
  enum { LAYER_WIDTH = 4 };
  if (reply.count != WICK_REPLY_FIELDS)
    fail_to_understand(ctx);
  size_t count;
  const int64_t *totals = rows_of(ctx, reply.items[WICK_REPLY_TOTALS], TOTALS, &count);
  if (count != 1)
    fail_to_understand(ctx);
  wick_vela_result result = {
      .commands = copy_of(ctx, reply.items[WICK_REPLY_COMMANDS]),
      .weights = copy_of(ctx, reply.items[WICK_REPLY_WEIGHTS]),
      .inputs = read_tensors(ctx, reply.items[WICK_REPLY_INPUTS]),
      .outputs = read_tensors(ctx, reply.items[WICK_REPLY_OUTPUTS]),
      .scratch_bytes = totals[SCRATCH],
      .fast_scratch_bytes = totals[FAST_SCRATCH],
      .scratch_in_sram = totals[IN_SRAM],
      .arena_cache_size = totals[CACHE],
      .cycles = totals[CYCLES],
      .macs = totals[MACS],
      .clock_hz = totals[CLOCK],
      .sram_bytes = totals[SRAM],
      .dram_bytes = totals[DRAM],
      .flash_bytes = totals[FLASH],
  };
  const int64_t *row = rows_of(ctx, reply.items[WICK_REPLY_LAYERS], LAYER_WIDTH, &count);
  for (; count--; row += LAYER_WIDTH)
    WICK_PUSH(ctx, &result.layers, (wick_vela_layer){row[0], row[1], row[2], row[3]});
  return result;
}

/* The worker knows how Vela ended; the reason is often in what Vela printed. */
static const char *explain(wick_context *ctx, const char *failure, const char *output) {
  const char *complaint = strstr(output, "vela: error: ");
  if (complaint)
    return wick_last_line(ctx, complaint + strlen("vela: error: "));
  return wick_substring(ctx, failure, strcspn(failure, "\n"));
}

typedef struct pending {
  const wick_vela_job *job;
  wick_vela_result *result;
  wick_message request;
} pending;

static bool is_cached(const wick_vela *vela, wick_message request) {
  return vela->cache && !request.items[WICK_REQUEST_KEPT_FILE].size;
}

static void collect(wick_context *ctx, wick_vela *vela, const pending *waiting) {
  wick_context *scratch = wick_context_child(ctx);
  const char *output = text_of(wick_worker_receive(scratch, vela->worker).items[0]);
  wick_message reply = wick_worker_receive(scratch, vela->worker);
  if (output[0])
    wick_tell(ctx, WICK_DETAIL, "Vela, on %s:\n%s",
              waiting->job->name ? waiting->job->name : "a trial", output);
  if (reply.items[WICK_REPLY_FAILURE].size) {
    waiting->result->failure = explain(ctx, text_of(reply.items[WICK_REPLY_FAILURE]), output);
  } else {
    *waiting->result = read_reply(ctx, reply);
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
    *wanted->result = read_reply(ctx, reply);
    wick_tell(ctx, WICK_DETAIL, "Vela's result for %s was cached; --no-cache runs it again",
              wanted->job->name ? wanted->job->name : "a trial");
  }
  wick_context_destroy(scratch);
  return hit;
}

wick_vela_result *wick_vela_run(wick_context *ctx, wick_vela *vela, const wick_vela_job *jobs,
                                size_t count) {
  wick_vela_version(vela);
  wick_vela_result *results = WICK_NEW(ctx, wick_vela_result, count);
  WICK_LIST(pending) batch = {0};
  for (size_t i = 0; i < count; i++) {
    pending wanted = {&jobs[i], &results[i], make_request(ctx, vela, &jobs[i])};
    if (!recall(ctx, vela, &wanted))
      WICK_PUSH(ctx, &batch, wanted);
  }

  const int64_t sizes[] = {(int64_t)batch.count, vela->parallel};
  wick_bytes header = {(const uint8_t *)sizes, sizeof sizes};
  wick_worker_set_busy(vela->worker, true);
  wick_worker_send(ctx, vela->worker, (wick_message){&header, 1});
  WICK_EACH(waiting, batch)
    wick_worker_send(ctx, vela->worker, waiting->request);
  WICK_EACH(waiting, batch)
    collect(ctx, vela, waiting);
  wick_worker_set_busy(vela->worker, false);

  for (size_t i = 0; i < count; i++)
    if (results[i].failure && !jobs[i].may_fail)
      wick_fail(ctx, WICK_VELA_FAILED,
                "Vela failed: %s; --verbose shows its output, and --keep DIR leaves its input",
                results[i].failure);
  return results;
}
