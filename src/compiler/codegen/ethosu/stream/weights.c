#include "compiler/codegen/ethosu/stream/weights.h"

#include "base/text.h"
#include "compiler/codegen/ethosu/stream/compress.h"
#include "ethosu/blocks.h"

enum { DOT_PRODUCT = 8, STEP = 4 }; /* input channels in a cycle, and cycles in a step */

static inline int weight_at(const wick_eu_filter *f, int64_t index) {
  return (f->type == WICK_I8 ? ((const int8_t *)f->values)[index]
                             : ((const int16_t *)f->values)[index]) -
         f->zero_point;
}

/* ---- Estimates ---- */

double wick_eu_estimate_weights(const wick_eu_filter *f) {
  enum { MOST_SAMPLES = 1 << 14 };
  int64_t count = wick_eu_weight_count(f), taps = (int64_t)f->height * f->width;
  int64_t by_taps = wick_round_up(taps, STEP) * (f->inputs ? wick_round_up(f->inputs, 8) : 1);
  int64_t padded = f->inputs ? WICK_MIN(by_taps, taps * wick_round_up(f->inputs, 32)) : by_taps;
  int64_t step = count / MOST_SAMPLES | 1, samples = wick_divide_up(count, step);
  uint32_t counts[WICK_EU_CODES] = {0};
  for (int64_t i = 0; i < count; i += step)
    counts[wick_eu_code_of(weight_at(f, i))]++;
  counts[0] += (uint32_t)((padded * wick_round_up(f->outputs, 8) - count) / step);
  return 1.01 * wick_eu_compressed_bits(counts) / 8 * (double)count / (double)samples;
}

int64_t wick_eu_estimate_parcel(const wick_npu_model *model, const wick_eu_filter *filter,
                                bool has_scales, int channels) {
  int cores = model->weight_streams;
  int64_t share = wick_divide_up(channels, cores);
  int64_t weights = filter ? (int64_t)(filter->bytes * (double)share / filter->outputs) + 16 : 0;
  return cores *
         (wick_eu_aligned(weights) + wick_eu_aligned(has_scales * WICK_EU_SCALE_BYTES * share));
}

/* ---- Order ---- */

/* One core's walk through its channels, which are every `cores`th from `first`. */
typedef struct walk {
  const wick_eu_filter *f;
  wick_eu_weight_order order;
  int first, cores, outputs, micro_outputs;
  uint16_t *codes; /* zeroed; NULL to count only */
  size_t count;
} walk;

typedef struct sub_kernel {
  int top, left, height, width;
} sub_kernel;

/* What the multipliers take in a cycle: a micro-block's outputs, by a dot product's inputs. */
static void add_cycle(walk *w, int output, int y, int x, int input) {
  const wick_eu_filter *f = w->f;
  int inputs = f->inputs ? WICK_MIN(f->inputs - input, DOT_PRODUCT) : 1;
  int64_t tap = (int64_t)y * f->width + x, taps = (int64_t)f->height * f->width;
  size_t size = f->inputs ? DOT_PRODUCT : 1;
  for (int o = 0; w->codes && o < WICK_MIN(w->micro_outputs, w->outputs - output); o++) {
    int64_t channel = w->first + (output + o) * w->cores;
    int64_t from =
        f->inputs ? (channel * taps + tap) * f->inputs + input : tap * f->outputs + channel;
    uint16_t *to = w->codes + w->count + (size_t)o * size;
    for (int i = 0; i < inputs; i++)
      to[i] = wick_eu_code_of(weight_at(f, from + i));
  }
  w->count += (size_t)w->micro_outputs * size;
}

/* A step goes through four dot products of one tap, or else through four taps. With int16 each of
 * those takes twice as long. */
static void add_pass(walk *w, sub_kernel k, int output, int input) {
  bool by_taps = w->order.part_kernel_first || !w->f->inputs;
  int step = w->f->inputs ? STEP / w->order.input_size : STEP, taps = k.height * k.width;
  for (int tap = 0; tap < taps; tap++)
    for (int i = 0; i < (by_taps ? 1 : step); i++)
      add_cycle(w, output, k.top + tap / k.width, k.left + tap % k.width, input + i * DOT_PRODUCT);
  for (int idle = taps; by_taps && idle % step; idle++)
    add_cycle(w, w->outputs, 0, 0, 0);
}

static void add_job(walk *w, int first_output, int end_output, int first_input, int end_input) {
  const wick_eu_filter *f = w->f;
  int rows = WICK_NPU_SUB_KERNEL / w->order.dilation_y;
  int columns = WICK_NPU_SUB_KERNEL / w->order.dilation_x;
  int inputs = w->order.part_kernel_first ? DOT_PRODUCT : end_input - first_input;
  for (int y = 0; y < f->height; y += rows)
    for (int x = 0; x < f->width; x += columns) {
      sub_kernel k = {y, x, WICK_MIN(rows, f->height - y), WICK_MIN(columns, f->width - x)};
      for (int input = first_input; input < end_input; input += inputs)
        for (int output = first_output; output < end_output; output += w->micro_outputs)
          add_pass(w, k, output, input);
    }
}

static void add_blocks(walk *w) {
  int block = w->order.block_depth / w->cores, inputs = WICK_MAX(w->f->inputs, 1);
  int job = w->order.part_kernel_first || w->order.input_size == 2 ? 16 : 32;
  for (int output = 0; output < w->outputs; output += block)
    for (int input = 0; input < inputs; input += job)
      add_job(w, output, WICK_MIN(output + block, w->outputs), input,
              WICK_MIN(input + job, inputs));
}

/* ---- Parcels ---- */

static void add_weights(wick_text *out, walk w) {
  wick_context *scratch = wick_context_child(out->ctx);
  add_blocks(&w);
  w.codes = WICK_NEW(scratch, uint16_t, w.count);
  w.count = 0;
  add_blocks(&w);
  wick_bytes stream = wick_eu_compress(scratch, w.codes, w.count);
  wick_append(out, stream.data, stream.size);
  wick_context_destroy(scratch);
}

static void add_scales(wick_text *out, const wick_eu_channel_scale *scales, walk w) {
  enum { BIAS_BYTES = 5 };
  static const uint8_t zeros[WICK_EU_ALIGNMENT];
  for (int o = 0; o < w.outputs; o++) {
    wick_eu_channel_scale s = scales[w.first + o * w.cores];
    uint8_t entry[WICK_EU_SCALE_BYTES];
    for (int i = 0; i < BIAS_BYTES; i++)
      entry[i] = (uint8_t)((uint64_t)s.bias >> 8 * i);
    for (int i = 0; i < 4; i++)
      entry[BIAS_BYTES + i] = (uint8_t)(s.multiplier >> 8 * i);
    entry[WICK_EU_SCALE_BYTES - 1] = (uint8_t)s.shift;
    wick_append(out, entry, sizeof entry);
  }
  wick_append(out, zeros, -out->size % WICK_EU_ALIGNMENT);
}

void wick_eu_encode_parcel(const wick_eu_network *net, wick_eu_parcel *parcel) {
  if (parcel->data)
    return;
  wick_text out = {wick_context_child(net->ctx)};
  int cores = net->model->weight_streams;
  for (int core = 0; core < WICK_MIN(cores, parcel->channels); core++) {
    walk w = {parcel->filter,
              parcel->order,
              parcel->first_channel + core,
              cores,
              (int)wick_divide_up(parcel->channels - core, cores),
              net->model->micro_blocks[0].depth};
    uint32_t start = (uint32_t)out.size;
    if (parcel->channel_scales)
      add_scales(&out, parcel->channel_scales, w);
    parcel->scales[core] = (wick_npu_span){0, start, (uint32_t)out.size - start};
    start = (uint32_t)out.size;
    if (parcel->filter)
      add_weights(&out, w);
    parcel->weights[core] = (wick_npu_span){0, start, (uint32_t)out.size - start};
  }
  parcel->data = wick_duplicate(net->ctx, out.data, out.size);
  parcel->size = (int64_t)out.size;
  wick_context_destroy(out.ctx);
}
