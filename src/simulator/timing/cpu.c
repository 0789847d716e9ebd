#include "simulator/timing/cpu.h"

#include <math.h>

#include "base/text.h"
#include "runtime/cortex_m/program.h"
#include "runtime/kernels/support/fft.h"
#include "runtime/vela_blob.h"

/* ---- Arguments ---- */

static wick_rt_value item(const wick_rt_list *list, uint32_t index) {
  wick_rt_value value = {WICK_RT_NONE};
  if (index < list->count)
    list->get(list, index, &value);
  return value;
}

/* The first of a list. What is no tensor reads as a scalar. */
static wick_rt_tensor tensor_at(const wick_rt_list *args, uint32_t index) {
  wick_rt_value value = item(args, index);
  if (value.kind == WICK_RT_LIST) {
    wick_rt_list list = value.as.list;
    value = item(&list, 0);
  }
  return value.kind == WICK_RT_TENSOR ? value.as.tensor : (wick_rt_tensor){.dtype = WICK_F32};
}

/* An integer, or item `position` of a list of them, or its only one. */
static double integer_at(const wick_rt_list *args, uint32_t index, uint32_t position) {
  wick_rt_value value = item(args, index);
  if (value.kind == WICK_RT_LIST) {
    wick_rt_list list = value.as.list;
    value = item(&list, list.count == 1 ? 0 : position);
  }
  return value.kind == WICK_RT_INT || value.kind == WICK_RT_BOOL ? (double)value.as.integer : 0;
}

/* Negative axes count from the end. 1 for an axis that it lacks. */
static double length(wick_rt_tensor t, double axis) {
  axis += axis < 0 ? t.rank : 0;
  return axis >= 0 && axis < t.rank ? fmax(t.sizes[(int)axis], 1) : 1;
}

static double elements(wick_rt_tensor t) {
  double count = 1;
  for (int axis = 0; axis < t.rank; axis++)
    count *= t.sizes[axis];
  return count;
}

static bool is_real(wick_rt_tensor t) {
  return t.dtype == WICK_F32 || t.dtype == WICK_F64;
}

static double size_of(wick_rt_tensor t) {
  return (double)wick_dtype_size((wick_dtype)t.dtype);
}

/* The elements in the last axes on which two shapes agree. */
static double common_run(wick_rt_tensor a, wick_rt_tensor b) {
  double run = 1;
  for (int axis = -1; axis >= -a.rank && length(a, axis) == length(b, axis); axis--)
    run *= length(a, axis);
  return run;
}

/* ---- Kinds of kernel ---- */

typedef struct call {
  const wick_rt_list *args;
  wick_rt_tensor in, out; /* the first of each */
} call;

typedef wick_cpu_work counter(call c);

#define WORK(loop, ...) ((wick_cpu_work){.path = (loop), .counts = {__VA_ARGS__}})

/* An operand that is not of the loop's type is converted, and one that repeats is spread out. */
static wick_cpu_work elementwise(call c) {
  bool on_reals = is_real(c.out);
  for (uint32_t i = 0; i + 1 < c.args->count; i++)
    on_reals |= item(c.args, i).kind == WICK_RT_TENSOR && is_real(tensor_at(c.args, i));
  double count = elements(c.out), converted = 0, spread = 0, row = count;
  for (uint32_t i = 0; i + 1 < c.args->count; i++) {
    wick_rt_tensor t = tensor_at(c.args, i);
    if (item(c.args, i).kind != WICK_RT_TENSOR || count <= 1)
      continue;
    double run = common_run(c.out, t);
    if (run == 1) /* it is constant over the last axes, and a buffer holds 32 copies */
      for (int axis = -1; axis >= -c.out.rank && length(t, axis) == 1; axis--)
        run *= length(c.out, axis);
    spread += common_run(c.out, t) == 1 ? count / run * fmin(run, 32) : 0;
    converted += t.dtype != (on_reals ? WICK_F32 : WICK_I64) && elements(t) > 1 ? count : 0;
    row = fmin(row, run);
  }
  wick_rt_value mode = item(c.args, 2); /* of a division */
  bool floors = mode.kind == WICK_RT_STRING && wick_same(mode.as.string, "floor");
  return WORK(!on_reals + 2 * floors, count, converted, fmax(count / fmax(row, 1) - 1, 0), spread);
}

/* memmove() goes by words if a row is aligned and long enough. */
static wick_cpu_work dense_rows(double row_bytes, double rows) {
  bool by_words = fmod(row_bytes, 4) == 0 && row_bytes >= 16;
  return WORK(0, by_words ? 0 : rows * row_bytes, by_words ? rows * row_bytes : 0, rows);
}

/* `count` elements, in rows that are copied whole if both sides are dense. */
static wick_cpu_work moves(call c, double count, double row, bool is_dense) {
  double rows = count / fmax(row, 1);
  return is_dense ? dense_rows(row * size_of(c.out), rows)
                  : WORK(1 + (size_of(c.out) == 1), count, 0, rows);
}

static wick_cpu_work copy(call c) {
  if (c.in.dtype != c.out.dtype)
    return WORK(3 + 2 * is_real(c.in) + (c.out.dtype == WICK_BOOL || is_real(c.out)),
                elements(c.out));
  return moves(c, elements(c.out), elements(c.out), true);
}

/* One of the two is a box within the other. */
static wick_cpu_work box(call c, wick_rt_tensor part, wick_rt_tensor whole, double count) {
  double row = 1;
  int axis = -1;
  for (; axis > -part.rank && length(part, axis) == length(whole, axis); axis--)
    row *= length(part, axis);
  row *= length(part, axis);
  return moves(c, count, row > 1 ? row : count, row > 1);
}

static wick_cpu_work expand(call c) {
  double run = common_run(c.out, c.in);
  return moves(c, elements(c.out), run > 1 ? run : length(c.out, -1), run > 1);
}

static wick_cpu_work slice(call c) {
  return integer_at(c.args, 4, 0) <= 1 ? box(c, c.out, c.in, elements(c.out)) : expand(c);
}

static wick_cpu_work join(call c) {
  wick_cpu_work work = box(c, c.in, c.out, elements(c.out));
  wick_rt_value parts = item(c.args, 0);
  work.counts[WICK_EXTRAS] = parts.kind == WICK_RT_LIST ? parts.as.list.count : 1;
  double rows_of_each = box(c, c.in, c.out, elements(c.in)).counts[WICK_ROWS];
  work.counts[WICK_ROWS] = work.counts[WICK_EXTRAS] * rows_of_each;
  return work;
}

/* The whole result is written first, and then the part. */
static wick_cpu_work pad(call c) {
  wick_cpu_work work = box(c, c.in, c.out, elements(c.in));
  work.counts[WICK_EXTRAS] = elements(c.out);
  return work;
}

static wick_cpu_work patch(call c) {
  wick_rt_tensor part = tensor_at(c.args, 1);
  wick_cpu_work work = box(c, part, c.out, elements(part));
  work.counts[WICK_EXTRAS] = elements(c.out) * size_of(c.out);
  return work;
}

/* A row is the last axes of the result that follow one another in the input too. */
static wick_cpu_work permute(call c) {
  int last = c.out.rank - 1;
  if (last < 0)
    return copy(c);
  double row = length(c.out, last);
  for (uint32_t axis = (uint32_t)last;
       axis > 0 && integer_at(c.args, 1, axis - 1) + 1 == integer_at(c.args, 1, axis); axis--)
    row *= length(c.out, axis - 1);
  return moves(c, elements(c.out), row, integer_at(c.args, 1, (uint32_t)last) == last);
}

/* A row is all that follows the axis in argument 1. */
static wick_cpu_work along_axis(call c) {
  double axis = integer_at(c.args, 1, 0), row = 1;
  double from_front = axis < 0 ? axis + c.out.rank : axis;
  for (int later = c.out.rank - 1; later > 0 && later > from_front; later--)
    row *= length(c.out, later);
  wick_cpu_work work = moves(c, elements(c.out), row > 1 ? row : length(c.out, -1), row > 1);
  work.counts[WICK_EXTRAS] = length(c.out, axis);
  return work;
}

/* The share of a window's taps that do not fall on padding. */
static double within(call c, double taps, uint32_t axis) {
  double padding = integer_at(c.args, 4, axis), stride = fmax(integer_at(c.args, 3, axis), 1);
  return fmax(1 - padding * (padding + 1) / stride / stride / taps / length(c.out, axis + 2), 0.25);
}

/* The kernel goes pixel by pixel if the channels are the longer run, and else plane by plane. */
static wick_cpu_work convolution(call c) {
  wick_rt_tensor weights = tensor_at(c.args, 1), stops = integer_at(c.args, 6, 0) ? c.in : c.out;
  double depth = length(weights, 1), taps = elements(weights) / length(weights, 0) / depth;
  double macs = elements(stops) * taps * depth, width = length(stops, -1);
  for (uint32_t axis = 0; axis + 2 < weights.rank; axis++)
    macs *= within(c, length(weights, axis + 2), axis);
  if (taps == 1 && integer_at(c.args, 3, 0) == 1 && integer_at(c.args, 3, 1) == 1)
    width = elements(stops) / length(stops, 0) / length(stops, 1);
  bool is_nhwc = c.in.rank && c.in.dim_order[c.in.rank - 1] == 1;
  if (depth > 4 * width || (is_nhwc && depth > 4))
    return WORK(1, elements(c.out), macs, macs / depth);
  bool is_dense = width >= 4 && !is_nhwc && integer_at(c.args, 3, weights.rank - 3U) == 1;
  return WORK(is_dense ? 0 : 2, elements(c.out), macs, macs / width,
              elements(weights) * length(stops, 0));
}

static wick_cpu_work product(call c) {
  wick_rt_tensor left = tensor_at(c.args, c.args->count > 4);
  return WORK(!is_real(c.out), elements(c.out), elements(left) * length(c.out, -1), elements(left));
}

static wick_cpu_work pool(call c) {
  double rows = elements(c.out) * integer_at(c.args, 1, 0);
  return WORK(0, elements(c.out), rows * integer_at(c.args, 1, 1), rows);
}

static wick_cpu_work lanes(call c) {
  return WORK(!is_real(c.in), 0, elements(c.in),
              elements(c.in) / length(c.in, integer_at(c.args, 1, 0)));
}

static wick_cpu_work top_k(call c) {
  double later = fmax(integer_at(c.args, 1, 0) - 1, 0); /* each is a pass over the input */
  return WORK(!is_real(c.in), elements(c.out), elements(c.in), 0, elements(c.in) * later);
}

static wick_cpu_work scatter(call c) {
  wick_rt_tensor values = tensor_at(c.args, 2), index = tensor_at(c.args, 1);
  return WORK(0, elements(values), elements(c.out) * size_of(c.out), elements(index));
}

static wick_cpu_work fourier(call c) {
  return WORK(0, elements(c.out), elements(c.out) * length(c.in, -1));
}

/* A pass in fours has a loop of its own; any other sums `radix` terms for each point. */
static wick_cpu_work fft(call c, wick_rt_tensor signals) {
  double size = length(tensor_at(c.args, 1), 1), hop = fmax(integer_at(c.args, 3, 0), 1);
  double frames =
      elements(signals) / length(signals, -1) * (1 + floor((length(signals, -1) - size) / hop));
  double in_fours = 0, terms = 0, points = frames * size / 2;
  for (uint32_t left = (uint32_t)fmin(size, WICK_K_LONGEST_FFT) / 2, radix; left > 1;
       left /= radix) {
    radix = wick_k_fft_radix(left);
    if (radix == 4)
      in_fours++;
    else
      terms += radix;
  }
  return WORK(integer_at(c.args, 5, 0) == 1, points, points * in_fours, frames, points * terms);
}

static wick_cpu_work forward_fft(call c) {
  return fft(c, c.in);
}

static wick_cpu_work inverse_fft(call c) {
  return fft(c, c.out);
}

static wick_cpu_work banded(call c) {
  double lines = elements(c.out) / length(c.out, -1);
  return WORK(0, elements(c.out), lines * elements(tensor_at(c.args, 2)));
}

static wick_cpu_work conversion(call c) {
  return WORK((is_real(c.in) ? c.out : c.in).dtype == WICK_I16, elements(c.out));
}

/* A channel's scale is looked up again for each run of its elements. */
static wick_cpu_work channel_conversion(call c) {
  wick_cpu_work work = conversion(c);
  work.counts[WICK_TERMS] = 1;
  for (int axis = 0; axis < c.out.rank && axis <= integer_at(c.args, 3, 0); axis++)
    work.counts[WICK_TERMS] *= length(c.out, axis);
  return work;
}

/* Each point of the grid serves all the channels. */
static wick_cpu_work grid(call c) {
  return WORK(0, elements(c.out), elements(c.out) / length(c.out, 1));
}

static wick_cpu_work results(call c) {
  return WORK(0, elements(c.out));
}

/* Of both the first input and the result. */
static wick_cpu_work reduction(call c) {
  return WORK(!is_real(c.in), elements(c.out), elements(c.in));
}

/* Weights are [outputs, height, width, depth], or for a depthwise filter [1, height, width,
 * outputs]. */
static wick_cpu_work integer_window(call c) {
  wick_rt_tensor weights = tensor_at(c.args, 1);
  double taps = weights.rank ? length(weights, 1) * length(weights, 2)
                             : integer_at(c.args, 1, 0) * integer_at(c.args, 1, 1);
  return WORK(0, elements(c.out), elements(c.out) * taps,
              length(weights, 0) > 1 ? elements(c.out) * taps * length(weights, 3) : 0);
}

static wick_cpu_work integer_product(call c) {
  return WORK(0, elements(c.out), elements(c.out) * length(c.in, -1));
}

/* A kernel goes by its name, or else by its file. */
static const struct {
  const char *name;
  counter *count;
} kinds[] = {
    {"aten::slice_copy", slice},
    {"aten::cat", join},
    {"aten::constant_pad_nd", pad},
    {"aten::slice_scatter", patch},
    {"aten::expand_copy", expand},
    {"aten::permute_copy", permute},
    {"aten::flip", along_axis},
    {"aten::index_select", along_axis},
    {"aten::index_put", scatter},
    {"aten::index_put_", scatter},
    {"aten::avg_pool2d", pool},
    {"aten::max_pool2d_with_indices", pool},
    {"aten::_softmax", lanes},
    {"aten::_log_softmax", lanes},
    {"aten::cumsum", lanes},
    {"aten::topk", top_k},
    {"aten::grid_sampler_2d", grid},
    {"aten::_fft_r2c", fourier},
    {"wick::stft", forward_fft},
    {"wick::istft", inverse_fft},
    {"wick::banded_linear", banded},
    {"quantized_decomposed::dequantize_per_channel", channel_conversion},
    {"cortex_m::quantized_linear", integer_product},
    {"cortex_m::quantized_batch_matmul", integer_product},
    {"cortex_m::transpose", permute},
    {"cortex_m::pad", pad},
    {"integer_windows", integer_window},
    {"arithmetic", elementwise},
    {"comparison", elementwise},
    {"functions", elementwise},
    {"convolution", convolution},
    {"copy", copy},
    {"movement", copy},
    {"matrix", product},
    {"quantize", conversion},
    {"pooling", reduction},
    {"reduction", reduction},
};

static const char *file_of(const char *kernel) {
  static const char *const files[][2] = {
#define WICK_KERNEL(file, space, name, overload) {#space "::" #name, #file},
#include "runtime/kernels/kernels.def"
#undef WICK_KERNEL
  };
  for (size_t i = 0; i < WICK_COUNT(files); i++)
    if (wick_same(files[i][0], kernel))
      return files[i][1];
  return "";
}

wick_cpu_work wick_kernel_work(const char *kernel, const char *overload, const wick_rt_list *args) {
  const char *file = file_of(kernel);
  counter *count = results;
  for (size_t i = WICK_COUNT(kinds); i-- > 0;)
    if (wick_same(kinds[i].name, kernel) || wick_same(kinds[i].name, file))
      count = kinds[i].count;
  wick_cpu_work work = count((call){args, tensor_at(args, 0), tensor_at(args, args->count - 1)});
  work.kernel = kernel;
  work.overload = overload;
  return work;
}

wick_cpu_work wick_copy_work(size_t bytes) {
  wick_cpu_work work = dense_rows((double)bytes, 1);
  work.kernel = "aten::copy_";
  work.overload = "";
  return work;
}

wick_cpu_work wick_delegate_work(bool is_npu, size_t ports, size_t copied_bytes) {
  return (wick_cpu_work){is_npu ? WICK_VELA_BACKEND : WICK_CM_BACKEND,
                         "",
                         copied_bytes == 0,
                         {(double)ports, (double)copied_bytes}};
}

/* ---- Costs ---- */

typedef struct cost {
  const char *kernel, *overload;
  int path;
  double fixed, each[WICK_WORK_COUNTS];
} cost;

static const cost costs[] = {
#include "simulator/timing/cpu_costs.def"
};

static bool is_exact(const cost *c, const wick_cpu_work *work) {
  return wick_same(c->kernel, work->kernel) && wick_same(c->overload, work->overload) &&
         c->path == work->path;
}

/* The row that is most like the work: by name, then by file, then by loop. */
static const cost *cost_of(const wick_cpu_work *work) {
  for (const cost *c = costs; c < costs + WICK_COUNT(costs); c++)
    if (is_exact(c, work))
      return c;
  const char *file = file_of(work->kernel);
  const cost *best = costs;
  int most = -1;
  for (const cost *c = costs; c < costs + WICK_COUNT(costs); c++) {
    int likeness = 4 * wick_same(c->kernel, work->kernel) +
                   2 * wick_same(file_of(c->kernel), file) + (c->path == work->path);
    best = likeness > most ? c : best;
    most = WICK_MAX(most, likeness);
  }
  return best;
}

int64_t wick_cpu_cycles(const wick_cpu_work *work) {
  const cost *c = cost_of(work);
  double cycles = c->fixed;
  for (int i = 0; i < WICK_WORK_COUNTS; i++)
    cycles += c->each[i] * fmax(work->counts[i], 0);
  /* So that no file can overflow a sum of steps. */
  return llround(fmin(cycles, 1e12));
}

bool wick_is_measured(const wick_cpu_work *work) {
  return is_exact(cost_of(work), work);
}
