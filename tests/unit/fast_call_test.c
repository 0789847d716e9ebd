/* The stand-ins against the runtime's kernels. Inputs are small whole numbers, whose sums are exact
 * in any order, so the two must agree to the bit. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/tensor.h"
#include "runtime/kernels/kernels.h"
#include "simulator/kernels/floating.h"

typedef struct fixture {
  wick_context *ctx;
  uint64_t seed;
  bool with_specials; /* NaN, infinities and halves among the values */
} fixture;

static void get_item(const wick_rt_list *list, uint32_t index, wick_rt_value *item) {
  *item = ((const wick_rt_value *)list->items)[index];
}

static wick_rt_value list_of(const fixture *f, const wick_rt_value *items, size_t count) {
  const void *copy = wick_duplicate(f->ctx, items, count * sizeof *items);
  return (wick_rt_value){WICK_RT_LIST, .as.list = {get_item, .items = copy, (uint32_t)count}};
}

#define LIST(f, ...)                                                                               \
  list_of(f, (wick_rt_value[]){__VA_ARGS__},                                                       \
          sizeof((wick_rt_value[]){__VA_ARGS__}) / sizeof(wick_rt_value))
#define INT(value) ((wick_rt_value){WICK_RT_INT, .as.integer = (value)})
#define BOOL(value) ((wick_rt_value){WICK_RT_BOOL, .as.integer = (value)})
#define REAL(value) ((wick_rt_value){WICK_RT_DOUBLE, .as.real = (value)})
#define NONE ((wick_rt_value){WICK_RT_NONE})
#define PAIR(f, a, b) LIST(f, INT(a), INT(b))

static const uint8_t in_order[] = {0, 1, 2, 3}, channels_last[] = {0, 2, 3, 1};
static const uint8_t *const image_orders[] = {in_order, channels_last};

static wick_rt_value typed(fixture *f, wick_dtype dtype, wick_shape shape, const uint8_t *order) {
  const float specials[] = {NAN, INFINITY, -INFINITY, 0.5f, -2.5f, 1e20f};
  wick_tensor tensor = wick_tensor_new(f->ctx, dtype, shape);
  for (int64_t i = 0; i < wick_elements(shape) && dtype == WICK_F32; i++) {
    uint32_t random = next_random(&f->seed) % 60;
    ((float *)tensor.data)[i] =
        f->with_specials && random < 6 ? specials[random] : (float)(random % 20) - 9;
  }
  int32_t *sizes = WICK_NEW(f->ctx, int32_t, shape.rank);
  for (int axis = 0; axis < shape.rank; axis++)
    sizes[axis] = (int32_t)shape.dims[axis];
  return (wick_rt_value){WICK_RT_TENSOR,
                         .as.tensor = {tensor.data, sizes, order, shape.rank, dtype}};
}

#define FLOATS(f, order, ...) typed(f, WICK_F32, WICK_SHAPE(__VA_ARGS__), order)

static wick_tensor flat(const wick_rt_tensor *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++)
    count *= tensor->sizes[axis];
  return (wick_tensor){{tensor->dtype, WICK_SHAPE(count)}, tensor->data};
}

/* Whether there is a stand-in. If so it must give the same last `results` arguments. */
static bool stands_in(fixture *f, const wick_rt_kernel *kernel, int results, wick_rt_value list) {
  uint32_t count = list.as.list.count;
  wick_rt_value *items = WICK_NEW(f->ctx, wick_rt_value, count + 1);
  memcpy(items, list.as.list.items, count * sizeof *items);
  items[count] = items[count - 1];
  wick_rt_list args = {get_item, .items = items, count + 1};
  assert_true(kernel->call(&(wick_rt_call){args}));
  wick_tensor actual[2], expected[2];
  for (int r = 0; r < results; r++) {
    actual[r] = expected[r] = flat(&items[count - 1 - r].as.tensor);
    expected[r].data = wick_duplicate(f->ctx, actual[r].data, wick_type_bytes(actual[r].type));
  }

  const wick_simd *simd;
  for (int i = 0; (simd = wick_simd_variant(i / 2)); i++) {
    const wick_fast_call *call =
        wick_prepare_fast_call(f->ctx, simd, kernel, &args, i % 2 ? ~0u : 0);
    if (!call) {
      assert_int_equal(i, 0);
      return false;
    }
    for (int r = 0; r < results; r++)
      memset(actual[r].data, 0x5a, wick_type_bytes(actual[r].type));
    wick_run_fast_call(call, &args, wick_alloc(f->ctx, wick_fast_call_scratch(call, NULL), 1),
                       NULL);
    for (int r = 0; r < results; r++)
      for (int64_t k = 0; k < actual[r].type.shape.dims[0]; k++) {
        double a = wick_tensor_get(&actual[r], k), b = wick_tensor_get(&expected[r], k);
        if (a != b && !(isnan(a) && isnan(b)))
          fail_msg("%s on %s: %g, not %g", kernel->name, wick_simd_name(simd), a, b);
      }
  }
  return true;
}

static void convolutions(wick_context *ctx) {
  fixture *f = &(fixture){ctx};
  const struct {
    int inputs, outputs, groups, height, width, size, stride, padding, dilation;
  } cases[] = {{3, 20, 1, 9, 8, 3, 2, 1, 1},  {18, 18, 18, 6, 5, 3, 1, 2, 2},
               {5, 10, 5, 5, 5, 2, 1, 0, 1},  {12, 6, 2, 4, 7, 3, 1, 1, 1},
               {21, 35, 1, 7, 7, 1, 1, 0, 1}, {21, 5, 1, 1, 1, 1, 1, 0, 1},
               {1, 9, 1, 8, 1, 3, 1, 1, 1},   {6, 1, 1, 1, 9, 3, 2, 1, 1}};
  for (size_t i = 0; i < 4 * WICK_COUNT(cases); i++) {
    __typeof__(cases[0]) c = cases[i / 4];
    int lost = 2 * c.padding - (c.size - 1) * c.dilation - 1;
    const uint8_t *order = image_orders[i % 2];
    assert_true(stands_in(
        f, &wick_rt_aten_convolution_out, 1,
        LIST(
            f, FLOATS(f, order, 2, c.inputs, c.height, c.width),
            FLOATS(f, image_orders[i / 2 % 2], c.outputs, c.inputs / c.groups, c.size, c.size),
            i % 3 ? FLOATS(f, in_order, c.outputs) : NONE, PAIR(f, c.stride, 1),
            LIST(f, INT(c.padding)), PAIR(f, c.dilation, c.dilation), BOOL(false), PAIR(f, 0, 0),
            INT(c.groups),
            FLOATS(f, order, 2, c.outputs, (c.height + lost) / c.stride + 1, c.width + lost + 1))));
  }
  for (int transposed = 0; transposed < 2; transposed++)
    assert_true(stands_in(f, &wick_rt_aten_convolution_out, 1,
                          LIST(f, FLOATS(f, in_order, 1, 4, 11), FLOATS(f, in_order, 4, 4, 3), NONE,
                               LIST(f, INT(2)), LIST(f, INT(1)), LIST(f, INT(1)), BOOL(transposed),
                               LIST(f, INT(0)), INT(1),
                               FLOATS(f, in_order, 1, 4, transposed ? 21 : 6))) == !transposed);
}

static void matrix_products(wick_context *ctx) {
  fixture *f = &(fixture){ctx};
  static const uint8_t transposed[] = {1, 0}, each_transposed[] = {0, 2, 1};
  for (int i = 0; i < 32; i++) {
    int rows = i & 8 ? 1 : 9, columns = i & 16 ? 1 : 21;
    const uint8_t *orders[3];
    for (int k = 0; k < 3; k++)
      orders[k] = i >> k & 1 ? each_transposed : in_order;
    assert_true(
        stands_in(f, &wick_rt_aten_bmm_out, 1,
                  LIST(f, FLOATS(f, orders[0], 3, rows, 6), FLOATS(f, orders[1], 3, 6, columns),
                       FLOATS(f, orders[2], 3, rows, columns))));
  }
  wick_rt_value a = FLOATS(f, in_order, 5, 7), b = FLOATS(f, transposed, 7, 5);
  wick_rt_value row = FLOATS(f, in_order, 5), out = FLOATS(f, in_order, 5, 5);
  const wick_rt_kernel *addmm = &wick_rt_aten_addmm_out;
  assert_true(stands_in(f, &wick_rt_aten_mm_out, 1, LIST(f, a, b, out)));
  assert_true(stands_in(f, addmm, 1, LIST(f, row, a, b, INT(1), REAL(1), out)));
  assert_false(stands_in(f, addmm, 1, LIST(f, row, a, b, INT(1), INT(2), out)));
  assert_false(
      stands_in(f, addmm, 1, LIST(f, FLOATS(f, in_order, 5, 1), a, b, INT(1), INT(1), out)));
}

static void max_pools(wick_context *ctx) {
  fixture *f = &(fixture){ctx, .with_specials = true};
  for (int i = 0; i < 8; i++) {
    bool last = i & 1, round_up = i & 2;
    int channels = i & 4 ? 261 : 5;
    wick_shape shape = WICK_SHAPE(2, channels, 3 + round_up, 2);
    assert_true(stands_in(f, &wick_rt_aten_max_pool2d_with_indices_out, 2,
                          LIST(f, FLOATS(f, image_orders[last], 2, channels, 6, 5), PAIR(f, 3, 2),
                               PAIR(f, 2, 3), PAIR(f, 1, 1), PAIR(f, 1, 3), BOOL(round_up),
                               typed(f, WICK_F32, shape, image_orders[last]),
                               typed(f, WICK_I64, shape, image_orders[last]))) == last);
  }
}

static void elementwise(wick_context *ctx) {
  fixture *f = &(fixture){ctx, .with_specials = true};
  wick_rt_value x = FLOATS(f, channels_last, 2, 11, 3, 5),
                out = FLOATS(f, channels_last, 2, 11, 3, 5);
  wick_rt_value y = FLOATS(f, channels_last, 2, 11, 3, 5), other = FLOATS(f, in_order, 2, 11, 3, 5);
  wick_rt_value channels = FLOATS(f, in_order, 11, 1, 1), planes = FLOATS(f, in_order, 3, 5);
  assert_true(stands_in(f, &wick_rt_aten_relu_out, 1, LIST(f, x, out)));
  assert_false(stands_in(f, &wick_rt_aten_relu_out, 1, LIST(f, other, out)));
  assert_true(stands_in(f, &wick_rt_aten_hardtanh_out, 1, LIST(f, x, INT(0), REAL(6), out)));
  assert_true(stands_in(f, &wick_rt_aten_clamp_out, 1, LIST(f, x, NONE, REAL(0.1), out)));
  assert_false(stands_in(f, &wick_rt_aten_clamp_out, 1, LIST(f, x, REAL(NAN), NONE, out)));
  assert_true(stands_in(f, &wick_rt_aten_add_out, 1, LIST(f, x, y, INT(1), out)));
  assert_true(stands_in(f, &wick_rt_aten_sub_out, 1, LIST(f, channels, x, INT(1), out)));
  assert_true(stands_in(f, &wick_rt_aten_mul_out, 1, LIST(f, x, channels, out)));
  assert_false(stands_in(f, &wick_rt_aten_add_out, 1, LIST(f, x, y, INT(2), out)));
  assert_false(stands_in(f, &wick_rt_aten_mul_out, 1, LIST(f, x, other, out)));
  assert_false(stands_in(f, &wick_rt_aten_mul_out, 1, LIST(f, x, planes, out)));
  for (wick_dtype dtype = WICK_U8; dtype <= WICK_I32; dtype++)
    assert_true(stands_in(f, &wick_rt_quantized_decomposed_quantize_per_tensor_out, 1,
                          LIST(f, other, REAL(dtype == WICK_I8 ? 2 : 0.03), INT(3),
                               INT(wick_dtype_min(dtype)), INT(wick_dtype_max(dtype)), INT(dtype),
                               typed(f, dtype, WICK_SHAPE(2, 11, 3, 5), in_order))) ==
                (dtype != WICK_I32));
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(convolutions), TEST(matrix_products), TEST(max_pools),
                                     TEST(elementwise)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
