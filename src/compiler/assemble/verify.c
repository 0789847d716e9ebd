#include "compiler/assemble/verify.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "compiler/assemble/stimulus.h"
#include "compiler/assemble/trial.h"
#include "compiler/assemble/twin.h"
#include "compiler/passes/pass.h"

typedef struct verifier {
  wick_context *ctx;
  const wick_assembly *assembly;
  const wick_backend *backend;
  const wick_verify_settings *settings;
  wick_pool *pool;
  wick_twin *twins; /* for each partition */
  size_t samples;
  const wick_sample *sample;
} verifier;

/* ---- Random inputs ---- */

static size_t rounds_wanted(const wick_twin *twin, size_t least) {
  double work = (double)twin->binary->cost.macs;
  WICK_EACH(tensor, twin->tosa->tensors)
    if (!(*tensor)->data)
      work += WICK_WORK_PER_ELEMENT * (double)wick_elements((*tensor)->shape);
  double factor = fmin(fmax(WICK_WORK_PER_RANDOM_INPUT / work, 1), WICK_MOST_RANDOM_FACTOR);
  return (size_t)((double)least * factor);
}

static uint64_t hash_outputs(const wick_twin *twin) {
  uint64_t hash = 0;
  for (size_t i = 0; i < twin->tosa->outputs.count; i++)
    hash =
        XXH3_64bits_withSeed(twin->outputs[i].data, wick_type_bytes(twin->outputs[i].type), hash);
  return hash;
}

/* Returns how many had a defined result. One that gives the same outputs as the one before may have
 * saturated, so it counts for only half of a round. */
static size_t run_random_inputs(wick_twin *twin, wick_nodes arguments, size_t least) {
  size_t wanted = rounds_wanted(twin, least), compared = 0, halves = 0;
  uint64_t previous = 0;
  int caution = 0;
  for (size_t round = 0;
       halves < 2 * wanted && round < 2 * wanted + WICK_MOST_CAUTION && !twin->failure; round++) {
    for (size_t i = 0; i < arguments.count; i++)
      wick_fill_stimulus(arguments.items[i], twin->inputs[i].data, round, caution);
    if (!wick_try_twin(twin, "a random input")) {
      caution = (caution + 1) % (WICK_MOST_CAUTION + 1);
      continue;
    }
    uint64_t hash = hash_outputs(twin);
    halves += hash == previous ? 1 : 2;
    previous = hash;
    compared++;
  }
  return compared;
}

/* ---- Samples ---- */

static void *argument_data(const wick_rt_delegate *call, size_t index) {
  wick_rt_value value;
  call->args.get(&call->args, (uint32_t)index, &value);
  return value.as.tensor.data;
}

/* The program goes on with the TOSA's results, so one wrong binary does not mislead the next. */
static void call_twin(void *user, const wick_rt_delegate *call) {
  verifier *v = user;
  size_t first = 0;
  while (v->assembly->partitions.items[first].method != v->sample->method)
    first++;
  wick_twin *twin = &v->twins[first + call->index];
  size_t inputs = twin->tosa->inputs.count;
  for (size_t i = 0; i < inputs; i++)
    memcpy(twin->inputs[i].data, argument_data(call, i), wick_type_bytes(twin->inputs[i].type));
  wick_run_twin(twin, v->sample->name);
  for (size_t i = 0; i < twin->tosa->outputs.count; i++)
    memcpy(argument_data(call, inputs + i), twin->outputs[i].data,
           wick_type_bytes(twin->outputs[i].type));
}

/* The samples come in runs, each from the middle of an equal share of the data. A run is one
 * sample, unless there is state to build up. */
static size_t position_of(size_t index, size_t count, size_t all, bool has_state) {
  size_t length = has_state ? (size_t)ceil(sqrt((double)count)) : 1;
  size_t run = index / length, runs = (count + length - 1) / length;
  return index + (all - count) * (2 * run + 1) / (2 * runs);
}

/* No other container can hold a partition that has no binary. */
static wick_emitted write_as_pte(const verifier *v) {
  wick_module host = {0};
  WICK_EACH(own, v->assembly->host.methods) {
    wick_method method = *own;
    if (v->backend->container != &wick_container_pte) {
      method.graph = wick_clone(v->ctx, method.graph, NULL);
      wick_run_pipeline(method.graph, wick_container_pte.host_passes);
    }
    WICK_PUSH(v->ctx, &host.methods, method);
  }
  return wick_container_pte.write(v->ctx, &host, &(wick_compile_spec){v->backend->target->name},
                                  (wick_bytes){0});
}

static void run_samples(void *argument) {
  verifier *v = argument;
  wick_context *ctx = v->ctx;
  wick_emitted emitted = write_as_pte(v);
  wick_trial *trial =
      wick_load_trial(ctx, v->assembly->graph, emitted.program,
                      &(wick_engine_options){v->pool, .stand_in = call_twin, .user = v});
  const wick_sample_source *data = v->settings->data;
  size_t all = wick_count_samples(data, WICK_ALL_SAMPLES), next = 0;
  size_t count = WICK_MIN(all, v->settings->samples * v->assembly->host.methods.count);
  for (size_t i = 0; i < count; i++) {
    wick_context *step = wick_context_child(ctx);
    size_t position = position_of(i, count, all, emitted.memory.state_bytes > 0);
    wick_tell(step, WICK_PROGRESS, "verifying the code on sample %zu", position + 1);
    wick_samples one = {0};
    wick_read_sample(step, data, WICK_ALL_SAMPLES, position, &one);
    one.items[0].starts_sequence |= position != next;
    next = position + 1;
    wick_run_trial(step, trial, v->sample = one.items);
    wick_context_destroy(step);
  }
  v->samples = count;
}

/* ---- The verdict ---- */

static wick_verdict run_twins(wick_context *ctx, verifier *v) {
  const wick_partition *partitions = v->assembly->partitions.items;
  size_t count = v->assembly->partitions.count;
  wick_verdict verdict = {.random_inputs = SIZE_MAX};
  const char *unsupported = NULL, *unexercised = NULL;
  for (size_t i = 0; i < count; i++) {
    wick_twin *twin = &v->twins[i];
    *twin = wick_load_twin(v->ctx, partitions[i].tosa, &v->assembly->binaries[i], v->pool);
    size_t compared =
        twin->scratch ? run_random_inputs(twin, partitions[i].arguments, v->settings->random_inputs)
                      : 0;
    verdict.random_inputs = WICK_MIN(verdict.random_inputs, compared);
    unsupported = unsupported ? unsupported : twin->unsupported;
    unexercised = compared ? unexercised : partitions[i].delegate->attrs.name;
  }
  if (v->settings->data && !v->twins[0].failure) {
    wick_status status = wick_try(ctx, run_samples, v);
    if (status != WICK_OK && (status != WICK_UNSUPPORTED || v->settings->is_requested))
      wick_fail(ctx, status, "%s", wick_failure(ctx));
  }

  for (size_t i = 0; i < count; i++)
    if (v->twins[i].failure)
      return (wick_verdict){wick_format(ctx, "%s", v->twins[i].failure), &partitions[i]};
  verdict.samples = unsupported ? 0 : v->samples;
  if (unsupported)
    verdict.gap = wick_format(ctx, "%s", unsupported);
  else if (unexercised && !v->samples)
    verdict.gap = wick_format(
        ctx, "%s has no defined result for random inputs; add --calibration DATA", unexercised);
  return verdict;
}

wick_verdict wick_verify_binaries(wick_context *ctx, const wick_assembly *assembly,
                                  const wick_backend *backend,
                                  const wick_verify_settings *settings) {
  size_t count = assembly->partitions.count;
  if (count == 0 || settings->random_inputs == 0) {
    for (size_t i = 0; i < count; i++)
      if (assembly->binaries[i].failure)
        return (wick_verdict){assembly->binaries[i].failure, &assembly->partitions.items[i]};
    return (wick_verdict){0};
  }
  wick_context *scratch = wick_context_child(ctx);
  verifier v = {scratch,
                assembly,
                backend,
                settings,
                wick_pool_create(scratch, settings->threads),
                WICK_NEW(scratch, wick_twin, count)};
  wick_verdict verdict = run_twins(ctx, &v);
  wick_context_destroy(scratch);
  return verdict;
}
