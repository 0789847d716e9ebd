#include "elementwise.h"

#include "walk.h"

/* Room for a run of converted elements. A microcontroller's stack gets less. */
enum { RUN_BYTES = 32 * sizeof(void *) };
typedef union run {
  float f32[RUN_BYTES / sizeof(float)];
  double f64[RUN_BYTES / sizeof(double)];
  int64_t i64[RUN_BYTES / sizeof(int64_t)];
} run;

/* The type to compute in. Integers of every width share int64_t, and wrap when stored. */
static wick_dtype promote(const wick_k_function *function, const wick_k_view *out,
                          const wick_k_view *inputs, int count) {
  bool real = !function->i64, wide = out->dtype == WICK_F64;
  for (int i = 0; i < count; i++) {
    real |= wick_k_is_float(&inputs[i]);
    wide |= inputs[i].dtype == WICK_F64 && !inputs[i].is_scalar;
  }
  return !real ? WICK_I64 : wide ? WICK_F64 : WICK_F32;
}

static bool has_zero(const int64_t *values, int32_t length) {
  for (int32_t i = 0; i < length; i++)
    if (values[i] == 0)
      return true;
  return false;
}

/* `views` are the result, then the inputs. */
static bool compute(wick_k_loop *loop, wick_dtype type, bool divides,
                    const wick_k_view *const views[], int count) {
  wick_k_walk walk;
  wick_k_walk_rows(&walk, count, views);
  run runs[WICK_K_MAX_VIEWS];
  wick_k_view buffer = {.dtype = type};
  bool direct[WICK_K_MAX_VIEWS];     /* the loop can use the view's own memory */
  int32_t repeats[WICK_K_MAX_VIEWS]; /* the element of which a run holds copies, if any */
  int32_t longest = INT32_MAX;
  for (int v = 0; v < count; v++) {
    direct[v] = views[v]->dtype == type && walk.step[v] == 1;
    repeats[v] = -1;
    if (!direct[v])
      longest = RUN_BYTES / (int32_t)wick_dtype_size(type);
  }

  while (wick_k_next(&walk))
    for (int32_t done = 0, length; done < walk.length; done += length) {
      length = walk.length - done < longest ? walk.length - done : longest;
      const void *inputs[WICK_K_MAX_INPUTS];
      for (int v = 1; v < count; v++) {
        int32_t at = walk.at[v] + done * walk.step[v];
        buffer.data = &runs[v];
        inputs[v - 1] = direct[v] ? wick_k_address(views[v], at) : buffer.data;
        if (!direct[v] && repeats[v] != at)
          wick_k_convert_row(&buffer, 0, 1, views[v], at, walk.step[v], length);
        repeats[v] = walk.step[v] == 0 ? at : -1;
      }
      for (int v = count; v <= WICK_K_MAX_INPUTS; v++)
        inputs[v - 1] = inputs[0];
      if (divides && has_zero(inputs[1], length))
        return false;

      int32_t at = walk.at[0] + done * walk.step[0];
      buffer.data = &runs[0];
      loop(direct[0] ? wick_k_address(views[0], at) : buffer.data, inputs, length);
      if (!direct[0])
        wick_k_convert_row(views[0], at, walk.step[0], &buffer, 0, 1, length);
    }
  return true;
}

bool wick_k_apply(const wick_rt_call *call, const wick_k_function *function, const wick_k_view *out,
                  wick_k_view *inputs, int input_count) {
  const wick_k_view *views[WICK_K_MAX_VIEWS] = {out};
  for (int i = 0; i < input_count; i++) {
    if (!wick_k_is_number(&inputs[i]) || !wick_k_broadcast(&inputs[i], out))
      return false;
    views[i + 1] = &inputs[i];
  }
  wick_dtype type = promote(function, out, inputs, input_count);
  wick_k_loop *loop = type == WICK_I64   ? function->i64
                      : type == WICK_F32 ? function->f32
                                         : function->f64;
  bool storable =
      type == WICK_I64 || function->is_test ? wick_k_is_number(out) : wick_k_is_float(out);
  if (!loop || !storable)
    return false;
  return call->check_only ||
         compute(loop, type, function->divides && type == WICK_I64, views, input_count + 1);
}

bool wick_k_elementwise(const wick_rt_call *call, const wick_k_function *function,
                        const char *signature) {
  wick_rt_value values[WICK_K_MAX_INPUTS];
  wick_k_view inputs[WICK_K_MAX_INPUTS], out;
  int count = 0;
  uint32_t index = 0;
  for (; signature[index]; index++) {
    if (index >= call->args.count)
      return false;
    if (signature[index] == '-')
      continue;
    wick_rt_value *value = &values[count];
    *value = wick_k_item(&call->args, index);
    if (signature[index] == 'S' && wick_k_is_scalar(value))
      inputs[count] = wick_k_view_scalar(value);
    else if (signature[index] != 'T' || !wick_k_view_tensor(value, &inputs[count]))
      return false;
    count++;
  }
  if (index + 2 != call->args.count)
    return false;
  wick_rt_value result = wick_k_item(&call->args, index);
  return wick_k_view_result(&result, &out) && wick_k_apply(call, function, &out, inputs, count);
}
