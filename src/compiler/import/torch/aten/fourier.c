/* Fourier transforms. */
#include "compiler/ir/fourier.h"
#include "base/text.h"
#include "compiler/import/torch/aten/common.h"

typedef enum direction { FORWARD, INVERSE, INVERSE_TO_REALS } direction;

/* The last of `axes` has only half of a real signal's frequencies, so it is nearest to the reals.
 */
static wick_node *transform(wick_aten_call *call, wick_node *x, wick_ints axes, direction way,
                            wick_fourier_scaling how) {
  if (!wick_aten_is_complex(call, "self"))
    x = wick_unsqueeze(call->b, wick_cast(call->b, x, WICK_F32), wick_rank(x));
  wick_shape shape = wick_aten_result_shape(call);
  int rank = wick_rank(x) - 1;
  wick_aten_expect(call, rank > 0 && axes.count > 0 && shape.rank >= rank);
  for (size_t i = 0; i < axes.count; i++) {
    int axis = wick_aten_wrap_axis(call, axes.items[way == FORWARD ? axes.count - 1 - i : i], rank);
    x = way == FORWARD ? wick_fourier(call->b, x, axis, shape.dims[axis], how)
        : way == INVERSE || i + 1 < axes.count
            ? wick_inverse_fourier(call->b, x, axis, how)
            : wick_inverse_real_fourier(call->b, x, axis, shape.dims[axis], how);
  }
  return x;
}

typedef struct fft_form {
  size_t axes; /* how many it takes by default, or 0 for all */
  direction way;
  bool is_hermitian; /* its complex side is conjugated, and it counts as the other direction */
} fft_form;

#define FORM(...) (&(const fft_form){__VA_ARGS__})

static wick_node *decomposed_fft(wick_aten_call *call) {
  const fft_form *form = call->op->data;
  int64_t how = wick_aten_int(call, "normalization", WICK_UNSCALED);
  wick_aten_ignore(call, "onesided last_dim_size");
  wick_aten_expect(call, how >= WICK_UNSCALED && how <= WICK_BY_LENGTH);
  direction way = wick_aten_bool(call, "forward", true) ? form->way : INVERSE;
  return transform(call, wick_aten_self(call), wick_aten_ints(call, "dim"), way,
                   (wick_fourier_scaling)how);
}

static wick_node *fft(wick_aten_call *call) {
  const fft_form *form = call->op->data;
  wick_node *x = wick_aten_self(call);
  wick_ints axes = wick_aten_ints(call, "dim"), lengths = wick_aten_ints(call, "n|s");
  int rank = wick_rank(x) - wick_aten_is_complex(call, "self");
  size_t usual = form->axes ? form->axes : lengths.count ? lengths.count : (size_t)rank;
  for (size_t i = axes.count ? 0 : usual; i > 0; i--)
    WICK_PUSH(call->b->ctx, &axes, -(int64_t)i);
  wick_aten_expect(call, lengths.count == 0 || lengths.count == axes.count);
  for (size_t i = 0; i < lengths.count; i++)
    if (lengths.items[i] >= 0)
      x = wick_resize_axis(call->b, x, wick_aten_wrap_axis(call, axes.items[i], rank),
                           lengths.items[i]);
  /* A norm names the direction that divides by the length. */
  const char *norm = wick_aten_text(call, "norm");
  bool divides = wick_same(norm, "forward") == ((form->way == FORWARD) != form->is_hermitian);
  if (form->is_hermitian && wick_aten_is_complex(call, "self"))
    x = wick_aten_conjugate(call->b, x);
  x = transform(call, x, axes, form->way,
                wick_same(norm, "ortho") ? WICK_ORTHONORMAL
                : divides                ? WICK_BY_LENGTH
                                         : WICK_UNSCALED);
  return form->is_hermitian && form->way == FORWARD ? wick_aten_conjugate(call->b, x) : x;
}

static wick_frames frames_of(wick_aten_call *call) {
  int64_t length = wick_aten_count(call, "n_fft", 0);
  wick_frames frames = {wick_aten_optional_tensor(call, "window"),
                        wick_aten_int(call, "win_length", length), length,
                        wick_aten_int(call, "hop_length", length / 4)};
  wick_aten_expect(call, frames.width > 0 && frames.width <= length && frames.hop > 0 &&
                             frames.hop <= WICK_MAX_ELEMENTS);
  return frames;
}

/* torch.stft() has already padded. */
static wick_node *stft(wick_aten_call *call) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_ignore(call, "onesided return_complex");
  wick_aten_expect(call, shape.rank >= 3);
  bool normalized = wick_aten_bool(call, "normalized", false);
  wick_node *x = wick_aten_self(call);
  x = wick_stft(call->b, x, frames_of(call), shape.dims[shape.rank - 3],
                normalized ? WICK_ORTHONORMAL : WICK_UNSCALED);
  return wick_aten_shaped(call, wick_transpose(call->b, x, 2, 3));
}

static wick_node *istft(wick_aten_call *call) {
  wick_node *x = wick_aten_self(call);
  wick_shape shape = wick_aten_result_shape(call);
  if (wick_aten_bool(call, "return_complex", false))
    wick_aten_refuse(call, "a complex signal", "invert its real and imaginary parts apart");
  wick_aten_ignore(call, "onesided length");
  wick_aten_expect(call, wick_aten_is_complex(call, "self") && wick_rank(x) == shape.rank + 2 &&
                             (shape.rank == 1 || shape.rank == 2));
  wick_frames frames = frames_of(call);
  x = wick_transpose(call->b, wick_raise_rank(call->b, x, 4), 1, 2);
  x = wick_istft(call->b, x, frames, wick_aten_bool(call, "center", true) ? frames.length / 2 : 0,
                 shape.dims[shape.rank - 1],
                 wick_aten_bool(call, "normalized", false) ? WICK_ORTHONORMAL : WICK_BY_LENGTH);
  return wick_aten_shaped(call, x);
}

const wick_aten_op wick_aten_fourier_ops[] = {
    {"_fft_r2c _fft_c2c", decomposed_fft, FORM(0, FORWARD)},
    {"_fft_c2r", decomposed_fft, FORM(0, INVERSE_TO_REALS)},
    {"fft_rfft fft_fft", fft, FORM(1, FORWARD)},
    {"fft_rfft2 fft_fft2", fft, FORM(2, FORWARD)},
    {"fft_rfftn fft_fftn", fft, FORM(0, FORWARD)},
    {"fft_ifft", fft, FORM(1, INVERSE)},
    {"fft_ifft2", fft, FORM(2, INVERSE)},
    {"fft_ifftn", fft, FORM(0, INVERSE)},
    {"fft_irfft", fft, FORM(1, INVERSE_TO_REALS)},
    {"fft_irfft2", fft, FORM(2, INVERSE_TO_REALS)},
    {"fft_irfftn", fft, FORM(0, INVERSE_TO_REALS)},
    {"fft_hfft", fft, FORM(1, INVERSE_TO_REALS, true)},
    {"fft_hfft2", fft, FORM(2, INVERSE_TO_REALS, true)},
    {"fft_hfftn", fft, FORM(0, INVERSE_TO_REALS, true)},
    {"fft_ihfft", fft, FORM(1, FORWARD, true)},
    {"fft_ihfft2", fft, FORM(2, FORWARD, true)},
    {"fft_ihfftn", fft, FORM(0, FORWARD, true)},
    {"stft.default", stft},
    {"istft", istft},
    {0},
};
