#include "simulator/program/clipping.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/warnings.h"

/* The quantizer cuts off rare values on purpose, and fresh data always has a few more. So a warning
 * takes this share of the values, or one that is outside by this share of the range's width. */
static const double NOTABLE_SHARE = 0.01, NOTABLE_EXCESS = 0.5;
/* In an input with no positive range, a value this low is an additive mask, and meant to clip. */
static const double MASK = -1e4;

typedef struct interval {
  double low, high;
} interval;

typedef struct tally {
  wick_port_range range;
  int64_t values, clipped;
  /* The value that is furthest outside, in widths of its channel's range. */
  double worst, excess;
  int worst_channel;
} tally;

struct wick_clipping {
  wick_context *ctx;
  wick_port_forms ports;
  tally *tallies;
};

/* What rounds to one of the integers from `low` to `high`. */
static interval reach_of(double scale, int64_t zero_point, int64_t low, int64_t high) {
  return (interval){scale * ((double)low - (double)zero_point - 0.5),
                    scale * ((double)high - (double)zero_point + 0.5)};
}

static bool only_rearranges(const char *kernel) {
  static const char *const names[] = {"aten::permute_copy",
                                      "aten::view_copy",
                                      "aten::squeeze_copy",
                                      "aten::unsqueeze_copy",
                                      "aten::clone",
                                      "dim_order_ops::_clone_dim_order",
                                      "dim_order_ops::_to_dim_order_copy"};
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    if (wick_same(kernel, names[i]))
      return true;
  return false;
}

static wick_rt_value argument(const wick_rt_list *args, uint32_t index) {
  wick_rt_value value = {WICK_RT_NONE};
  if (index < args->count)
    args->get(args, index, &value);
  return value;
}

static const void *place_of(wick_rt_value value) {
  return value.kind == WICK_RT_TENSOR && value.as.tensor.dtype == WICK_F32 ? value.as.tensor.data
                                                                           : NULL;
}

/* The reach of the first quantize step that reads the input at `place`, or a rearrangement of it.
 * Tensors are followed by their place, as a reshape is another value in the same memory. */
static bool find_quantize_step(wick_rt_method *method, const void *place, interval *reach) {
  const void *copy = NULL;
  for (uint32_t i = 0; i < method->instructions.count && (place || copy); i++) {
    wick_pte_opcode opcode;
    wick_fb_table instruction = wick_rt_instruction_at(method, i, &opcode);
    if (opcode != WICK_PTE_KERNEL)
      continue;
    const char *kernel = wick_rt_find_kernel(method, instruction)->name;
    wick_rt_list args = wick_rt_value_list(method, instruction, PTE_SECOND);
    const void *source = place_of(argument(&args, 0));
    const void *result = place_of(argument(&args, args.count - 1));
    bool reads_input = source && (source == place || source == copy);
    if (reads_input && wick_same(kernel, "quantized_decomposed::quantize_per_tensor")) {
      *reach = reach_of(argument(&args, 1).as.real, argument(&args, 2).as.integer,
                        argument(&args, 3).as.integer, argument(&args, 4).as.integer);
      return true;
    }
    if (result == place)
      place = NULL;
    if (reads_input && only_rearranges(kernel))
      copy = result;
    else if (result == copy)
      copy = NULL;
  }
  return false;
}

/* `reach` is of the values before the port's folded preprocessing. */
static wick_port_range exported_range(wick_context *ctx, const wick_port_form *port,
                                      interval reach) {
  int count = WICK_MAX(port->channel_count, 1);
  double *low = WICK_NEW(ctx, double, count), *high = WICK_NEW(ctx, double, count);
  for (int c = 0; c < count; c++) {
    double mean = port->channel_count ? port->mean[c] : 0;
    double std = port->channel_count ? port->std[c] : 1;
    low[c] = fmin((reach.low - mean) / std, (reach.high - mean) / std);
    high[c] = fmax((reach.low - mean) / std, (reach.high - mean) / std);
  }
  return (wick_port_range){low, high, count, port->channel_axis};
}

static wick_port_range range_of(wick_context *ctx, const wick_port_form *port,
                                wick_rt_method *method, const void *place) {
  wick_dtype dtype = port->type.dtype;
  if (port->range.count || !wick_dtype_is_float(port->exported_dtype))
    return port->range;
  interval reach;
  if (!wick_dtype_is_float(dtype))
    reach = reach_of(port->scale != 0 ? port->scale : 1, port->zero_point, wick_dtype_min(dtype),
                     wick_dtype_max(dtype));
  else if (!find_quantize_step(method, place, &reach))
    return port->range;
  return exported_range(ctx, port, reach);
}

wick_clipping *wick_clipping_new(wick_context *ctx, const wick_contents *contents,
                                 wick_engine *engine) {
  wick_port_forms ports = contents->metadata.inputs;
  wick_clipping *clipping = WICK_NEW(ctx, wick_clipping, 1);
  *clipping = (wick_clipping){ctx, ports, WICK_NEW(ctx, tally, ports.count)};
  wick_rt_method *method = wick_engine_method(engine);
  wick_rt_list inputs = wick_rt_value_list(method, method->plan, PTE_METHOD_INPUTS);
  for (uint32_t i = 0, port = 0; i < inputs.count; i++) {
    wick_rt_value input = argument(&inputs, i);
    if (input.kind != WICK_RT_TENSOR)
      continue;
    clipping->tallies[port].range = range_of(ctx, &ports.items[port], method, place_of(input));
    port++;
  }
  return clipping;
}

static void count_value(tally *t, double value, int channel) {
  double low = t->range.low[channel], high = t->range.high[channel];
  if (!(value < low || value > high))
    return;
  /* Such a range ends at most half of an 8-bit step above zero. */
  if (value <= MASK && isfinite(high) && high <= (high - low) / 255)
    return;
  double excess = (value < low ? low - value : value - high) / (high - low);
  if (t->clipped++ == 0 || excess > t->excess) {
    t->worst = value;
    t->excess = excess;
    t->worst_channel = channel;
  }
}

static void count_tensor(tally *t, const wick_tensor *tensor) {
  wick_shape shape = tensor->type.shape;
  int64_t elements = wick_elements(shape);
  int64_t run =
      t->range.count > 1 ? wick_elements_between(shape, t->range.axis + 1, shape.rank) : elements;
  for (int64_t first = 0; first < elements; first += run) {
    int channel = (int)(first / run % t->range.count);
    for (int64_t i = first; i < first + run; i++)
      count_value(t, wick_tensor_get(tensor, i), channel);
  }
  t->values += elements;
}

void wick_count_clipping(wick_clipping *clipping, const wick_tensor *inputs, bool raw) {
  wick_context *scratch = wick_context_child(clipping->ctx);
  for (size_t i = 0; i < clipping->ports.count; i++) {
    const wick_port_form *port = &clipping->ports.items[i];
    wick_tensor tensor = inputs[i];
    if (!clipping->tallies[i].range.count || !wick_dtype_is_float(tensor.type.dtype))
      continue;
    if (raw || !wick_type_equal(tensor.type, wick_port_exported_type(port)))
      tensor = wick_port_to_exported(scratch, port, tensor);
    count_tensor(&clipping->tallies[i], &tensor);
  }
  wick_context_destroy(scratch);
}

void wick_warn_of_clipping(const wick_clipping *clipping) {
  wick_context *ctx = clipping->ctx;
  for (size_t i = 0; i < clipping->ports.count; i++) {
    const tally *t = &clipping->tallies[i];
    double share = t->clipped ? (double)t->clipped / (double)t->values : 0;
    if (share < NOTABLE_SHARE && !(t->excess > NOTABLE_EXCESS))
      continue;
    int c = t->worst_channel;
    wick_warn(ctx, (wick_concern){WICK_SPOILS_RESULTS, .subject = clipping->ports.items[i].name},
              "input '%s' clips in %.3g%% of its values (%" PRId64 " of %" PRId64 "): it reaches "
              "%.4g%s, where the program takes %.4g to %.4g; scale it as the calibration data was, "
              "or calibrate on data like it",
              clipping->ports.items[i].name, 100 * share, t->clipped, t->values, t->worst,
              t->range.count > 1 ? wick_format(ctx, " in channel %d", c) : "", t->range.low[c],
              t->range.high[c]);
  }
}
