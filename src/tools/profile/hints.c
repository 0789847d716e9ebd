/* Each hint names a part of the time that a small change would remove or shrink. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/profile/profile.h"

/* Less than this share of the whole is not worth a hint. */
static const double LEAST_SHARE = 0.05;
/* At most this many channels are worth dropping to reach a multiple of 16. */
enum { FEW_CHANNELS = 4 };

typedef struct hint {
  int64_t cycles;
  const char *what, *cure;
} hint;

static bool is_conversion(const wick_profiled_step *step) {
  return step->work.kernel && wick_starts_with(step->work.kernel, "quantized_decomposed::");
}

static hint conversions(wick_context *ctx, const wick_profile_result *p) {
  (void)ctx;
  hint h = {0, "Converting float inputs and outputs", "--io int8 leaves that out"};
  size_t count = p->steps.count, first = 0, end = count;
  const wick_profiled_step *steps = p->steps.items;
  for (; first < count && is_conversion(&steps[first]); first++)
    h.cycles += steps[first].cpu_cycles;
  for (; end > first && is_conversion(&steps[end - 1]); end--)
    h.cycles += steps[end - 1].cpu_cycles;
  return p->has_float_ports ? h : (hint){0};
}

static hint copies(wick_context *ctx, const wick_profile_result *p) {
  (void)ctx;
  return (hint){p->allows_io_in_scratch ? p->cpu_cycles : 0,
                "Calling the NPU and copying its inputs and outputs",
                "--io-in-scratch leaves out the copies"};
}

static hint fallbacks(wick_context *ctx, const wick_profile_result *p) {
  hint h = {0, "Running operators on the CPU"};
  const wick_profiled_step *slowest = NULL;
  WICK_EACH(step, p->steps)
    if (p->model && !step->npu.model && !is_conversion(step)) {
      h.cycles += step->cpu_cycles;
      slowest = !slowest || step->cpu_cycles > slowest->cpu_cycles ? step : slowest;
    }
  if (slowest)
    h.cure = wick_format(ctx, "the slowest is %s", wick_printable(ctx, slowest->name));
  return h;
}

/* Only those before or after all other work can come from the layout of the ports. */
static hint transposes(wick_context *ctx, const wick_profile_result *p) {
  hint h = {0, "Transposing inputs and outputs", "--layout nhwc leaves that out for images"};
  int64_t trailing = 0;
  bool has_worked = false;
  WICK_EACH(step, p->steps)
    WICK_EACH(layer, step->layers) {
      if (layer->macs) {
        has_worked = true;
        trailing = 0;
      }
      if (!wick_same(wick_layer_kind(ctx, layer->op), "transpose"))
        continue;
      if (has_worked)
        trailing += layer->cycles;
      else
        h.cycles += layer->cycles;
    }
  h.cycles += trailing;
  return h;
}

static hint odd_channels(wick_context *ctx, const wick_profile_result *p) {
  hint h = {0, "Working on channel counts just past a multiple of 16"};
  const wick_profiled_layer *slowest = NULL;
  int count = 0;
  WICK_EACH(step, p->steps)
    WICK_EACH(layer, step->layers) {
      const int depths[] = {layer->shape.depth,
                            wick_npu_mixes_channels(layer->op) ? layer->op->ifm.depth : 0};
      for (size_t i = 0; i < WICK_COUNT(depths) && layer->macs; i++) {
        int excess = depths[i] % WICK_BRICK;
        /* With many channels, one more group of them is a small part. */
        if (depths[i] < WICK_BRICK || depths[i] > 8 * WICK_BRICK || !excess ||
            excess > FEW_CHANNELS)
          continue;
        h.cycles += layer->cycles;
        if (!slowest || layer->cycles > slowest->cycles) {
          slowest = layer;
          count = depths[i];
        }
        break;
      }
    }
  h.cure = wick_format(ctx, "a model with %d in place of %d would be faster",
                       count - count % WICK_BRICK, count);
  return h;
}

static hint slow_weights(wick_context *ctx, const wick_profile_result *p) {
  (void)ctx;
  hint h = {0, "Waiting for weights from external memory", "--min-sqnr makes them smaller"};
  WICK_EACH(step, p->steps)
    WICK_EACH(layer, step->layers)
      if (layer->op->weights.count && p->system.places[WICK_NPU_SCRATCH] == WICK_SRAM &&
          wick_bottleneck_of(layer->busy, layer->cycles) == WICK_BOUND_EXTERNAL)
        h.cycles += layer->cycles;
  /* Every program waits for some. */
  return 4 * h.cycles > p->npu_cycles ? h : (hint){0};
}

static int by_cycles(const void *a, const void *b) {
  const hint *first = a, *second = b;
  if (first->cycles != second->cycles)
    return first->cycles < second->cycles ? 1 : -1;
  return first->cycles ? strcmp(first->what, second->what) : 0;
}

wick_hints wick_find_hints(wick_context *ctx, const wick_profile_result *profile) {
  static hint (*const finders[])(wick_context *, const wick_profile_result *) = {
      conversions, transposes, fallbacks, copies, slow_weights, odd_channels};
  hint found[WICK_COUNT(finders)];
  for (size_t i = 0; i < WICK_COUNT(finders); i++)
    found[i] = finders[i](ctx, profile);
  qsort(found, WICK_COUNT(found), sizeof *found, by_cycles);
  double total = (double)(profile->npu_cycles + profile->cpu_cycles);
  wick_hints hints = {0};
  for (const hint *h = found; h < found + WICK_COUNT(found); h++)
    if ((double)h->cycles > LEAST_SHARE * total)
      WICK_PUSH(ctx, &hints,
                wick_format(ctx, "%s takes %.0f%% of the time; %s", h->what,
                            100 * (double)h->cycles / total, h->cure));
  return hints;
}
