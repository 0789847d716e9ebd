/* Stand-ins for the runtime's kernels. The portable kernel has checked the arguments, so each only
 * decides whether it has a faster way with them. That never depends on the variant. */
#include "simulator/kernels/floating.h"

#include <math.h>
#include <string.h>

#include "runtime/kernels/support/arguments.h"
#include "runtime/kernels/support/window.h"
#include "simulator/kernels/tiling.h"

enum { NO_ARGUMENT = -1, SHORTEST_PERIOD = 8, ALIGNMENT = 64 };

/* A convolution, or `count` matrix products. */
typedef struct product {
  wick_tiling *tilings; /* one for each if the weights are constant, else one without weights */
  bool constant;
  wick_image_sweep sweep;
  int input, weight, bias, output; /* which arguments they are */
  int count;
  ptrdiff_t input_step, weight_step, output_step; /* from one product to the next */
} product;

typedef struct pooling {
  wick_kernel_window window;
  wick_image_sweep sweep;
  int channels;
} pooling;

typedef struct elementwise {
  size_t count, period;
  int output;
  bool repeats[2]; /* an input that has only `period` elements */
  wick_arithmetic op;
  float min, max, inverse_scale;
  wick_lane_output levels;
} elementwise;

struct wick_fast_call {
  const wick_simd *simd;
  void (*run)(const wick_fast_call *call, const wick_rt_list *args, void *scratch, wick_pool *pool);
  product product;
  pooling pooling;
  elementwise elementwise;
};

typedef struct request {
  wick_context *ctx;
  wick_rt_call call;
  uint32_t constants;
} request;

static void *data_of(const wick_rt_list *args, int index) {
  return index == NO_ARGUMENT ? NULL : wick_k_item(args, index).as.tensor.data;
}

static bool has_floats(const wick_k_view *view) {
  return view->dtype == WICK_F32 && wick_k_count(view) > 0;
}

static double number(const wick_rt_value *scalar) {
  return scalar->kind == WICK_RT_DOUBLE ? scalar->as.real : (double)scalar->as.integer;
}

/* An axis of length 1 may have any stride. It gets the one that makes the map look dense. */
static wick_feature_map image_map(const wick_k_view *image) {
  const int32_t *sizes = image->sizes, *strides = image->strides;
  ptrdiff_t channel = sizes[WICK_K_C] > 1 ? strides[WICK_K_C] : 1;
  ptrdiff_t pixel = sizes[WICK_K_W] > 1   ? strides[WICK_K_W]
                    : sizes[WICK_K_H] > 1 ? strides[WICK_K_H]
                                          : sizes[WICK_K_C];
  ptrdiff_t row = sizes[WICK_K_H] > 1 ? strides[WICK_K_H] : pixel * sizes[WICK_K_W];
  return (wick_feature_map){NULL, sizes[WICK_K_H], sizes[WICK_K_W],      strides[WICK_K_N],
                            row,  pixel,           WICK_BRICK * channel, channel};
}

/* The y and x of a list that has one number for each of `rank` axes, one for all, or none. */
static void read_pair(const wick_k_ints *list, int rank, int *y, int *x) {
  if (rank == 2)
    wick_k_per_axis(list, 0, rank, 0, y);
  wick_k_per_axis(list, rank - 1, rank, 0, x);
}

/* Convolutions and matrix products */

static size_t weight_scratch(const product *p) {
  size_t bytes = p->constant ? 0 : wick_packed_float_bytes(p->tilings);
  return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void pack_product(const product *p, const wick_rt_list *args, int index, wick_tiling *tiling,
                         void *memory) {
  tiling->filter.weights = (const float *)data_of(args, p->weight) + index * p->weight_step;
  wick_pack_floats(tiling, data_of(args, p->bias), memory);
}

static void run_product(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                        wick_pool *pool) {
  const product *p = &call->product;
  float *input = data_of(args, p->input), *output = data_of(args, p->output);
  for (int i = 0; i < p->count; i++) {
    wick_tiling tiling = p->tilings[p->constant ? i : 0];
    if (!p->constant)
      pack_product(p, args, i, &tiling, scratch);
    wick_image_sweep sweep = p->sweep;
    sweep.input.data = input + i * p->input_step;
    sweep.output.data = output + i * p->output_step;
    wick_run_tiling(&tiling, &sweep, (uint8_t *)scratch + weight_scratch(p), pool);
  }
}

static bool prepare_product(const request *r, wick_fast_call *call, const wick_filter *filter) {
  product *p = &call->product;
  if (!wick_can_tile(filter))
    return false;
  p->constant =
      (r->constants >> p->weight & 1) && (p->bias == NO_ARGUMENT || (r->constants >> p->bias & 1));
  int count = p->constant ? p->count : 1;
  p->tilings = WICK_NEW(r->ctx, wick_tiling, count);
  for (int i = 0; i < count; i++) {
    p->tilings[i] = wick_plan_float_tiling(call->simd, filter);
    if (p->constant)
      pack_product(p, &r->call.args, i, &p->tilings[i],
                   wick_alloc(r->ctx, wick_packed_float_bytes(p->tilings), 1));
  }
  call->run = run_product;
  return true;
}

static bool prepare_convolution(const request *r, wick_fast_call *call) {
  wick_k_view input, weight, bias = {0}, out;
  wick_k_ints stride, padding, dilation;
  bool transposed;
  int64_t groups;
  if (!wick_k_parse(&r->call, "TTT?IIIb-iO", &input, &weight, &bias, &stride, &padding, &dilation,
                    &transposed, &groups, &out) ||
      transposed || !has_floats(&input) || !has_floats(&out) ||
      (bias.present && (!has_floats(&bias) || bias.sizes[0] != out.sizes[WICK_K_C])))
    return false;
  int rank = out.rank - 2;
  if (rank == 1) {
    wick_k_insert_axis(&input, WICK_K_H, 1);
    wick_k_insert_axis(&weight, WICK_K_H, 1);
    wick_k_insert_axis(&out, WICK_K_H, 1);
  }
  wick_filter filter = {
      .window = {weight.sizes[WICK_K_H], weight.sizes[WICK_K_W], 1, 1, 1, 1},
      .inputs = input.sizes[WICK_K_C],
      .outputs = out.sizes[WICK_K_C],
      .groups = (int)groups,
      .strides = {weight.strides[WICK_K_N], weight.strides[WICK_K_H], weight.strides[WICK_K_W],
                  weight.strides[WICK_K_C]},
  };
  wick_image_sweep sweep = {image_map(&input), image_map(&out), out.sizes[WICK_K_N]};
  read_pair(&stride, rank, &filter.window.stride_y, &filter.window.stride_x);
  read_pair(&dilation, rank, &filter.window.dilation_y, &filter.window.dilation_x);
  read_pair(&padding, rank, &sweep.pad_top, &sweep.pad_left);
  call->product = (product){
      .sweep = sweep, .weight = 1, .bias = bias.present ? 2 : NO_ARGUMENT, .output = 9, .count = 1};
  return prepare_product(r, call, &filter);
}

/* The rows of a batch of matrices, as the pixels of an image that is one high. */
static wick_feature_map matrix_map(const wick_k_view *matrices) {
  const int32_t *sizes = matrices->sizes, *strides = matrices->strides;
  return image_map(&(wick_k_view){.sizes = {1, sizes[2], 1, sizes[1]},
                                  .strides = {0, strides[2], 0, strides[1]}});
}

/* Completes a product whose arguments are known. */
static bool prepare_matrices(const request *r, wick_fast_call *call, wick_k_view a, wick_k_view b,
                             wick_k_view out) {
  if (!has_floats(&a) || !has_floats(&out))
    return false;
  if (out.rank == 2) {
    wick_k_insert_axis(&a, 0, 1);
    wick_k_insert_axis(&b, 0, 1);
    wick_k_insert_axis(&out, 0, 1);
  }
  product *p = &call->product;
  p->sweep = (wick_image_sweep){matrix_map(&a), matrix_map(&out), 1};
  p->count = out.sizes[0];
  p->input_step = a.strides[0];
  p->weight_step = b.strides[0];
  p->output_step = out.strides[0];
  wick_filter filter = wick_matrix_filter(NULL, b.sizes[1], b.sizes[2]);
  filter.strides.input = b.strides[1];
  filter.strides.output = b.strides[2];
  return prepare_product(r, call, &filter);
}

static bool prepare_mm(const request *r, wick_fast_call *call) {
  wick_k_view a, b, out;
  call->product = (product){.input = 0, .weight = 1, .bias = NO_ARGUMENT, .output = 2};
  return wick_k_parse(&r->call, "TTO", &a, &b, &out) && prepare_matrices(r, call, a, b, out);
}

static bool prepare_addmm(const request *r, wick_fast_call *call) {
  wick_k_view bias, a, b, out;
  wick_rt_value beta, alpha;
  call->product = (product){.bias = 0, .input = 1, .weight = 2, .output = 5};
  return wick_k_parse(&r->call, "TTTSSO", &bias, &a, &b, &beta, &alpha, &out) &&
         number(&beta) == 1 && number(&alpha) == 1 && has_floats(&bias) && bias.rank > 0 &&
         bias.sizes[bias.rank - 1] == out.sizes[1] && wick_k_count(&bias) == out.sizes[1] &&
         prepare_matrices(r, call, a, b, out);
}

/* Max pooling, channels last */

static void pool_pixel(const wick_fast_call *call, const float *image, int y, int x, float *max,
                       int64_t *indices) {
  enum { RUN = 16 * WICK_MAX_LANES };
  const pooling *p = &call->pooling;
  const wick_feature_map *map = &p->sweep.input;
  wick_taps taps = wick_find_taps(&p->window, &p->sweep, y, x);
  bool empty = taps.top >= taps.bottom || taps.left >= taps.right;
  int32_t found[RUN], first = empty ? -1 : (int32_t)(taps.top * map->width + taps.left);
  for (int c = 0; c < p->channels; c += RUN) {
    int count = WICK_MIN(RUN, p->channels - c);
    for (int i = 0; i < count; i++) {
      max[c + i] = -INFINITY;
      found[i] = first;
    }
    for (int64_t row = taps.top; row < taps.bottom; row += p->window.dilation_y)
      for (int64_t column = taps.left; column < taps.right; column += p->window.dilation_x)
        call->simd->max_floats(max + c, found, image + wick_pixel_offset(map, 0, row, column) + c,
                               (int32_t)(row * map->width + column), count);
    for (int i = 0; i < count; i++)
      indices[c + i] = found[i];
  }
}

static void run_max_pool(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                         wick_pool *pool) {
  (void)scratch, (void)pool;
  const wick_image_sweep *sweep = &call->pooling.sweep;
  float *input = data_of(args, 0), *output = data_of(args, 6);
  int64_t *indices = data_of(args, 7);
  for (int n = 0; n < sweep->batch; n++)
    for (int y = 0; y < sweep->output.height; y++)
      for (int x = 0; x < sweep->output.width; x++) {
        ptrdiff_t at = wick_pixel_offset(&sweep->output, n, y, x);
        pool_pixel(call, input + n * sweep->input.batch, y, x, output + at, indices + at);
      }
}

static bool same_layout(const wick_k_view *a, const wick_k_view *b) {
  if (!wick_k_same_sizes(a, b))
    return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->sizes[axis] > 1 && a->strides[axis] != b->strides[axis])
      return false;
  return true;
}

static bool prepare_max_pool(const request *r, wick_fast_call *call) {
  wick_k_view input, out, indices;
  wick_k_ints size, stride, padding, dilation;
  if (!wick_k_parse(&r->call, "TIIII-OO", &input, &size, &stride, &padding, &dilation, &out,
                    &indices) ||
      input.rank != 4 || !has_floats(&out) || indices.dtype != WICK_I64 ||
      !same_layout(&out, &indices))
    return false;
  pooling *p = &call->pooling;
  *p = (pooling){WICK_POINT_WINDOW,
                 {image_map(&input), image_map(&out), out.sizes[WICK_K_N]},
                 out.sizes[WICK_K_C]};
  read_pair(&size, 2, &p->window.height, &p->window.width);
  read_pair(stride.count ? &stride : &size, 2, &p->window.stride_y, &p->window.stride_x);
  read_pair(&dilation, 2, &p->window.dilation_y, &p->window.dilation_x);
  read_pair(&padding, 2, &p->sweep.pad_top, &p->sweep.pad_left);
  call->run = run_max_pool;
  return p->channels > 1 && p->sweep.input.channel == 1 && p->sweep.output.channel == 1;
}

/* Elementwise operators. These give the portable kernels' own results. */

static void run_clamp(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                      wick_pool *pool) {
  (void)scratch, (void)pool;
  const elementwise *e = &call->elementwise;
  call->simd->clamp(data_of(args, 0), e->min, e->max, data_of(args, e->output), e->count);
}

static bool prepare_range(wick_fast_call *call, const wick_k_view *input, const wick_k_view *out,
                          int output, double min, double max) {
  call->elementwise =
      (elementwise){wick_k_count(out), .output = output, .min = (float)min, .max = (float)max};
  call->run = run_clamp;
  return has_floats(input) && has_floats(out) && same_layout(input, out) && min <= max;
}

static bool prepare_relu(const request *r, wick_fast_call *call) {
  wick_k_view input, out;
  return wick_k_parse(&r->call, "TO", &input, &out) &&
         prepare_range(call, &input, &out, 1, 0, INFINITY);
}

static bool prepare_clamp(const request *r, wick_fast_call *call) {
  wick_k_view input, out;
  wick_rt_value min = {WICK_RT_DOUBLE, .as.real = -INFINITY};
  wick_rt_value max = {WICK_RT_DOUBLE, .as.real = INFINITY};
  return wick_k_parse(&r->call, "TS?S?O", &input, &min, &max, &out) &&
         prepare_range(call, &input, &out, 3, number(&min), number(&max));
}

static void run_arithmetic(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                           wick_pool *pool) {
  (void)scratch, (void)pool;
  const elementwise *e = &call->elementwise;
  float *a = data_of(args, 0), *b = data_of(args, 1), *output = data_of(args, e->output);
  for (size_t at = 0; at < e->count; at += e->period)
    call->simd->arithmetic(e->op, e->repeats[0] ? a : a + at, e->repeats[1] ? b : b + at,
                           output + at, e->period);
}

/* Whether `input` is laid out as the innermost axes of `out` are, and broadcast along the rest. */
static bool is_periodic(const wick_k_view *input, const wick_k_view *out) {
  int32_t period = wick_k_count(input);
  for (int axis = 0; axis < out->rank; axis++) {
    int own = axis - (out->rank - input->rank);
    bool broadcast = own < 0 || input->sizes[own] == 1;
    if (out->sizes[axis] > 1 &&
        (broadcast ? out->strides[axis] < period : out->strides[axis] != input->strides[own]))
      return false;
  }
  return has_floats(input);
}

static bool prepare_arithmetic(const request *r, wick_fast_call *call, wick_arithmetic op) {
  wick_k_view a, b, out;
  wick_rt_value alpha = {WICK_RT_INT, .as.integer = 1};
  bool parsed = op == WICK_MULTIPLY ? wick_k_parse(&r->call, "TTO", &a, &b, &out)
                                    : wick_k_parse(&r->call, "TTSO", &a, &b, &alpha, &out);
  if (!parsed || number(&alpha) != 1 || !has_floats(&out) || !is_periodic(&a, &out) ||
      !is_periodic(&b, &out))
    return false;
  size_t count = wick_k_count(&out), a_count = wick_k_count(&a), b_count = wick_k_count(&b);
  call->elementwise =
      (elementwise){count, WICK_MIN(a_count, b_count), .output = op == WICK_MULTIPLY ? 2 : 3,
                    .repeats = {a_count < count, b_count < count}, .op = op};
  call->run = run_arithmetic;
  return WICK_MAX(a_count, b_count) == count && call->elementwise.period >= SHORTEST_PERIOD;
}

static bool prepare_add(const request *r, wick_fast_call *call) {
  return prepare_arithmetic(r, call, WICK_ADD);
}

static bool prepare_sub(const request *r, wick_fast_call *call) {
  return prepare_arithmetic(r, call, WICK_SUBTRACT);
}

static bool prepare_mul(const request *r, wick_fast_call *call) {
  return prepare_arithmetic(r, call, WICK_MULTIPLY);
}

static void run_quantize(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                         wick_pool *pool) {
  (void)scratch, (void)pool;
  const elementwise *e = &call->elementwise;
  call->simd->quantize(data_of(args, 0), e->inverse_scale, &e->levels, data_of(args, 6), e->count);
}

static bool prepare_quantize(const request *r, wick_fast_call *call) {
  wick_k_view input, out;
  double scale;
  int64_t zero_point, min, max;
  if (!wick_k_parse(&r->call, "Tdiii-O", &input, &scale, &zero_point, &min, &max, &out) ||
      out.dtype == WICK_I32 || zero_point < INT16_MIN || zero_point > INT16_MAX)
    return false;
  call->elementwise =
      (elementwise){wick_k_count(&out), .inverse_scale = 1 / (float)scale,
                    .levels = {out.dtype, (int32_t)zero_point, (int32_t)min, (int32_t)max}};
  call->run = run_quantize;
  return true;
}

static const struct {
  const wick_rt_kernel *kernel;
  bool (*prepare)(const request *r, wick_fast_call *call);
} stand_ins[] = {
    {&wick_rt_aten_convolution_out, prepare_convolution},
    {&wick_rt_aten_mm_out, prepare_mm},
    {&wick_rt_aten_bmm_out, prepare_mm},
    {&wick_rt_aten_addmm_out, prepare_addmm},
    {&wick_rt_aten_max_pool2d_with_indices_out, prepare_max_pool},
    {&wick_rt_aten_relu_out, prepare_relu},
    {&wick_rt_aten_clamp_out, prepare_clamp},
    {&wick_rt_aten_hardtanh_out, prepare_clamp},
    {&wick_rt_aten_add_out, prepare_add},
    {&wick_rt_aten_sub_out, prepare_sub},
    {&wick_rt_aten_mul_out, prepare_mul},
    {&wick_rt_quantized_decomposed_quantize_per_tensor_out, prepare_quantize},
};

const wick_fast_call *wick_prepare_fast_call(wick_context *ctx, const wick_simd *simd,
                                             const wick_rt_kernel *kernel, const wick_rt_list *args,
                                             uint32_t constants) {
  request r = {ctx, {*args, .check_only = true}, constants};
  wick_fast_call call = {simd};
  for (size_t i = 0; i < WICK_COUNT(stand_ins); i++)
    if (stand_ins[i].kernel == kernel && stand_ins[i].prepare(&r, &call))
      return wick_duplicate(ctx, &call, sizeof call);
  return NULL;
}

size_t wick_fast_call_scratch(const wick_fast_call *call, const wick_pool *pool) {
  const product *p = &call->product;
  return p->tilings ? weight_scratch(p) + wick_tiling_scratch(p->tilings, &p->sweep, pool) : 0;
}

void wick_run_fast_call(const wick_fast_call *call, const wick_rt_list *args, void *scratch,
                        wick_pool *pool) {
  call->run(call, args, scratch, pool);
}
