/* Fourier transforms, windows and mel filters. A last axis holds the parts of each number. */
#include <math.h>

#include "compiler/import/onnx/ops/call.h"
#include "compiler/ir/fourier.h"

static wick_node *signal_of(const wick_onnx_call *call) {
  wick_node *x = wick_onnx_ranked(call, 2);
  wick_expect(call->b, wick_dim(x, -1) == 1 || wick_dim(x, -1) == 2);
  return x;
}

static wick_node *dft(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = signal_of(call);
  int64_t given = wick_onnx_optional(call, 2)
                      ? wick_onnx_known_int(call, 2)
                      : wick_onnx_int(call, "axis", wick_onnx_before(call, 20) ? 1 : -2);
  int axis = wick_onnx_wrap_axis(call, given, wick_rank(x));
  bool inverts = wick_onnx_int(call, "inverse", 0), is_half = wick_onnx_int(call, "onesided", 0);
  int64_t length = wick_onnx_optional(call, 1) ? wick_onnx_known_int(call, 1)
                   : inverts && is_half        ? 2 * (wick_dim(x, axis) - 1)
                                               : wick_dim(x, axis);
  wick_expect(b, axis < wick_rank(x) - 1 && length > 0);
  if (inverts && is_half)
    return wick_unsqueeze(b, wick_inverse_real_fourier(b, x, axis, length, WICK_BY_LENGTH),
                          wick_rank(x) - 1);
  x = wick_resize_axis(b, x, axis, length);
  return inverts ? wick_inverse_fourier(b, x, axis, WICK_BY_LENGTH)
                 : wick_fourier(b, x, axis, is_half ? length / 2 + 1 : length, WICK_UNSCALED);
}

static wick_node *stft(wick_onnx_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_onnx_ranked(call, 2), *window = wick_onnx_optional(call, 2);
  if (wick_rank(x) > 2 && wick_dim(x, -1) != 1)
    wick_refuse(b, "the STFT of a complex signal", "transform each part by itself");
  int64_t length = window ? wick_size(window) : wick_onnx_known_int(call, 3);
  wick_frames frames = {window, length, length, wick_onnx_known_int(call, 1)};
  wick_expect(b, length > 0 && frames.hop > 0 &&
                     (!wick_onnx_optional(call, 3) || wick_onnx_known_int(call, 3) == length));
  x = wick_regroup(b, x, 2, wick_rank(x), WICK_SCALAR_SHAPE);
  x = wick_stft(b, x, frames, wick_onnx_int(call, "onesided", 1) ? length / 2 + 1 : length,
                WICK_UNSCALED);
  return wick_permute(b, x, WICK_SHAPE(0, 3, 1, 2));
}

static wick_tensor new_floats(const wick_onnx_call *call, wick_shape shape) {
  wick_onnx_allow_constant(call->scope, (wick_type){WICK_F32, shape});
  return wick_zeroed(call->b, WICK_F32, shape);
}

static wick_node *in_output_dtype(const wick_onnx_call *call, wick_tensor values) {
  return wick_cast(call->b, wick_constant(call->b, values),
                   wick_onnx_dtype_attribute(call, "output_datatype", WICK_F32));
}

/* a - b cos(t) + c cos(2t) */
static wick_node *cosine_window(const wick_onnx_call *call, double a, double b, double c) {
  int64_t size = wick_onnx_known_int(call, 0);
  int64_t period = size - !wick_onnx_int(call, "periodic", 1);
  wick_tensor window = new_floats(call, WICK_SHAPE(size));
  for (int64_t i = 0; i < size; i++) {
    double angle = 2 * M_PI * (double)i / (double)period;
    wick_tensor_set(&window, i, a - b * cos(angle) + c * cos(2 * angle));
  }
  return in_output_dtype(call, window);
}

static wick_node *hann(wick_onnx_call *call) {
  return cosine_window(call, 0.5, 0.5, 0);
}

static wick_node *hamming(wick_onnx_call *call) {
  double usual = wick_onnx_before(call, 29) ? 25.0 / 46 : 0.54;
  double alpha = wick_onnx_real(call, "alpha", usual);
  return cosine_window(call, alpha, wick_onnx_real(call, "beta", 1 - usual), 0);
}

static wick_node *blackman(wick_onnx_call *call) {
  return cosine_window(call, 0.42, 0.5, 0.08);
}

/* Triangles whose corners are whole bins, evenly spaced in log(1 + hertz / 700). */
static wick_node *mel_filters(wick_onnx_call *call) {
  int64_t bands = wick_onnx_known_int(call, 0), length = wick_onnx_known_int(call, 1);
  wick_expect(call->b, length >= 0);
  double rate = wick_onnx_known_real(call, 2), low = log1p(wick_onnx_known_real(call, 3) / 700);
  double step = (log1p(wick_onnx_known_real(call, 4) / 700) - low) / (double)(bands + 2);
  wick_tensor filters = new_floats(call, WICK_SHAPE(length / 2 + 1, bands));
  for (int64_t band = 0; band < bands; band++) {
    double corners[3];
    for (int i = 0; i < 3; i++)
      corners[i] =
          floor((double)(length + 1) * 700 * expm1(low + (double)(band + i) * step) / rate);
    for (int64_t bin = 0; bin <= length / 2; bin++) {
      double off = (double)bin - corners[1], slope = corners[off < 0 ? 0 : 2] - corners[1];
      wick_tensor_set(&filters, bin * bands + band,
                      off == 0     ? 1
                      : slope == 0 ? 0
                                   : fmax(1 - off / slope, 0));
    }
  }
  return in_output_dtype(call, filters);
}

const wick_onnx_op wick_onnx_signal_ops[] = {
    {"DFT", dft},
    {"STFT", stft},
    {"HannWindow", hann},
    {"HammingWindow", hamming},
    {"BlackmanWindow", blackman},
    {"MelWeightMatrix", mel_filters},
    {0},
};
