#include "compiler/ir/fourier.h"

#include <math.h>

#include "compiler/ir/fourier_matrices.h"
#include "runtime/kernels/support/fft.h"

static wick_transform transform_of(int64_t length, int64_t frequencies, wick_fourier_scaling how) {
  double divisor = how == WICK_ORTHONORMAL ? sqrt((double)length) : (double)length;
  return (wick_transform){length, frequencies, how == WICK_UNSCALED ? 1 : 1 / divisor};
}

static bool stays_whole(const wick_node *x, wick_transform t) {
  return wick_k_fft_takes(t.length) && t.frequencies == t.length / 2 + 1 && wick_size(x) > 0 &&
         x->type.dtype == WICK_F32;
}

static wick_node *roots_of_unity(wick_builder *b, int64_t length) {
  wick_tensor roots = wick_zeroed(b, WICK_F32, WICK_SHAPE(2, length));
  for (int64_t k = 0; k < length; k++) {
    double angle = -2 * M_PI * (double)k / (double)length;
    ((float *)roots.data)[k] = 4 * k % length == 0 ? (float)round(cos(angle)) : (float)cos(angle);
    ((float *)roots.data)[length + k] = 2 * k % length ? (float)sin(angle) : 0;
  }
  return wick_constant(b, roots);
}

/* The window may be NULL. */
static wick_node *whole(wick_builder *b, const wick_op *op, wick_node *x, wick_node *window,
                        int64_t hop, wick_transform t) {
  wick_node *operands[] = {x, roots_of_unity(b, t.length), window};
  return wick_build(b, op, operands, window ? 3 : 2, &(wick_attrs){.step = hop, .scale = t.scale});
}

static wick_node *transform_along(wick_builder *b, wick_node *x, int axis, wick_transform t) {
  int last = wick_rank(x) - 2;
  x = wick_move_axis(b, x, axis, last);
  x = wick_dim(x, -1) == 1 && !t.is_inverse && stays_whole(x, t)
          ? whole(b, &wick_op_rfft, wick_squeeze(b, x, WICK_AXIS(last + 1)), NULL, 1, t)
          : wick_transform_by_matrix(b, x, t);
  return wick_move_axis(b, x, last, axis);
}

wick_node *wick_fourier(wick_builder *b, wick_node *x, int axis, int64_t frequencies,
                        wick_fourier_scaling how) {
  return transform_along(b, x, axis, transform_of(wick_dim(x, axis), frequencies, how));
}

wick_node *wick_inverse_fourier(wick_builder *b, wick_node *x, int axis, wick_fourier_scaling how) {
  wick_transform t = transform_of(wick_dim(x, axis), wick_dim(x, axis), how);
  t.is_inverse = true;
  return transform_along(b, x, axis, t);
}

wick_node *wick_inverse_real_fourier(wick_builder *b, wick_node *x, int axis, int64_t length,
                                     wick_fourier_scaling how) {
  wick_transform t = transform_of(length, length / 2 + 1, how);
  int last = wick_rank(x) - 2;
  x = wick_pad_axis(b, x, last + 1, 0, 2 - wick_dim(x, -1), 0);
  x = wick_resize_axis(b, wick_move_axis(b, x, axis, last), last, t.frequencies);
  x = stays_whole(x, t) ? whole(b, &wick_op_irfft, x, NULL, 1, t) : wick_invert_by_matrix(b, x, t);
  return wick_move_axis(b, x, last, axis);
}

static wick_node *whole_window(wick_builder *b, wick_frames frames) {
  wick_node *window = frames.window;
  if (!window)
    window = wick_filled(b, (wick_type){WICK_F32, WICK_SHAPE(frames.width)}, 1);
  int64_t margin = frames.length - frames.width;
  return wick_pad_axis(b, window, 0, margin / 2, margin - margin / 2, 0);
}

wick_node *wick_stft(wick_builder *b, wick_node *x, wick_frames frames, int64_t frequencies,
                     wick_fourier_scaling how) {
  wick_transform t = transform_of(frames.length, frequencies, how);
  wick_node *window = whole_window(b, frames);
  x = wick_raise_rank(b, x, 2);
  if (!stays_whole(x, t))
    return wick_stft_by_matrix(b, x, window, frames.hop, t);
  return wick_move_axis(b, whole(b, &wick_op_stft, x, window, frames.hop, t), 1, 3);
}

wick_node *wick_istft(wick_builder *b, wick_node *x, wick_frames frames, int64_t start,
                      int64_t count, wick_fourier_scaling how) {
  wick_transform t = transform_of(frames.length, frames.length / 2 + 1, how);
  wick_node *window = whole_window(b, frames);
  wick_node *squares = wick_unsqueeze(b, wick_mul(b, window, window), 1);
  wick_node *ones = wick_filled(b, (wick_type){WICK_F32, WICK_SHAPE(1, wick_dim(x, 1), 1)}, 1);
  wick_node *envelope = wick_overlap_add(b, ones, squares, frames.hop);

  x = wick_resize_axis(b, x, 2, t.frequencies);
  x = stays_whole(x, t) ? whole(b, &wick_op_istft, x, window, frames.hop, t)
                        : wick_istft_by_matrix(b, x, window, frames.hop, t);
  int64_t covered = WICK_MIN(count, wick_dim(x, 1) - start);
  wick_node *gains = wick_unary(b, &wick_op_reciprocal, wick_slice(b, envelope, 1, start, covered));
  return wick_resize_axis(b, wick_mul(b, wick_slice(b, x, 1, start, covered), gains), 1, count);
}
