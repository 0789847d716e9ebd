/* The Fourier transform of a real tensor, and the way back from its complex result to reals. */
#include <math.h>

#include "support/arguments.h"
#include "support/walk.h"

/* Sees complex numbers as pairs of floats, along a new last axis. */
static bool view_as_real(wick_k_view *view) {
  if (view->dtype != WICK_COMPLEX64 || wick_k_count(view) > INT32_MAX / 2)
    return false;
  view->dtype = WICK_F32;
  for (int axis = 0; axis < view->rank; axis++)
    view->strides[axis] = wick_k_count(view) ? 2 * view->strides[axis] : 0;
  if (!wick_k_insert_axis(view, view->rank, 2))
    return false;
  view->strides[view->rank - 1] = 1;
  return true;
}

WICK_K_DEFINE(aten, view_as_real_copy, out) {
  wick_k_view self, out;
  return wick_k_parse(call, "TO", &self, &out) && view_as_real(&self) &&
         wick_k_move(call, &out, &self);
}

typedef struct complex_number {
  double re, im;
} complex_number;

static complex_number times(complex_number a, complex_number b) {
  return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* One frequency of the transform over the first `rank` axes of `signal`, by Horner's rule.
 * turns[axis] is that frequency's phase change from one sample to the next. */
static complex_number transform(const float *x, const wick_k_view *signal,
                                const complex_number *turns, int rank) {
  if (rank == 0)
    return (complex_number){*x, 0};
  int axis = rank - 1;
  complex_number total = {0, 0};
  for (int32_t i = signal->sizes[axis] - 1; i >= 0; i--) {
    complex_number term = transform(x + i * signal->strides[axis], signal, turns, axis);
    total = times(total, turns[axis]);
    total = (complex_number){total.re + term.re, total.im + term.im};
  }
  return total;
}

/* Sums each frequency directly, since a kernel has no memory to work in: the time grows with the
 * square of the number of samples. Wick's compiler emits matrix products instead. */
WICK_K_DEFINE(aten, _fft_r2c, out) {
  wick_k_view self, out;
  wick_k_ints list;
  int64_t normalization;
  bool one_sided;
  wick_k_axes axes;
  if (!wick_k_parse(call, "TIibO", &self, &list, &normalization, &one_sided, &out) ||
      self.dtype != WICK_F32 || out.dtype != WICK_COMPLEX64 || self.rank == 0 || list.count == 0 ||
      !wick_k_axis_set(&list, self.rank, &axes) || (uint64_t)normalization > 2 ||
      wick_k_count(&self) == 0)
    return false;
  wick_k_view expected = self;
  int64_t last = list.items[list.count - 1];
  wick_k_wrap_axis(&last, self.rank);
  if (one_sided)
    expected.sizes[last] = self.sizes[last] / 2 + 1;
  if (!wick_k_same_sizes(&expected, &out))
    return false;

  wick_k_view signal = wick_k_without_axes(&self, ~axes);
  double samples = wick_k_count(&signal);
  double divisor = normalization == 0 ? 1 : normalization == 1 ? sqrt(samples) : samples;
  for (int32_t i = 0, count = wick_k_count(&out); !call->check_only && i < count; i++) {
    complex_number turns[WICK_MAX_RANK];
    const float *x = wick_k_floats(&self);
    for (int axis = self.rank - 1, rest = i, n = signal.rank; axis >= 0; axis--) {
      int32_t position = rest % out.sizes[axis];
      rest /= out.sizes[axis];
      if (axes >> axis & 1) {
        double angle = -6.283185307179586477 * position / self.sizes[axis];
        turns[--n] = (complex_number){cos(angle), sin(angle)};
      } else {
        x += position * self.strides[axis];
      }
    }
    complex_number total = transform(x, &signal, turns, signal.rank);
    float *pair = wick_k_address(&out, wick_k_locate(&out, i));
    pair[0] = (float)(total.re / divisor);
    pair[1] = (float)(total.im / divisor);
  }
  return true;
}
