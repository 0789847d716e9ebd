/* Complex numbers, as spectra and rotary position embeddings use them. A complex tensor is a real
 * one with a last axis for the two parts. */
#include "compiler/import/torch/aten/common.h"

enum { REAL, IMAGINARY };

/* Keeps the last axis, with a length of 1. */
static wick_node *part(wick_builder *b, wick_node *z, int which) {
  return wick_slice(b, z, wick_rank(z) - 1, which, 1);
}

static wick_node *from_parts(wick_aten_call *call, wick_node *re, wick_node *im) {
  wick_shape shape = wick_aten_result_shape(call);
  wick_aten_expect(call, shape.rank > 0);
  shape.dims[shape.rank - 1] = 1;
  re = wick_broadcast(call->b, re, shape);
  im = wick_broadcast(call->b, im, shape);
  return wick_concat(call->b, WICK_OPERANDS(re, im), shape.rank - 1);
}

/* A complex operand as it is, or a real one with a last axis of length 1. */
static wick_node *with_part_axis(wick_aten_call *call, const char *name) {
  wick_node *x = wick_aten_operand(call, name, WICK_F32);
  return wick_aten_is_complex(call, name) ? x : wick_unsqueeze(call->b, x, wick_rank(x));
}

wick_node *wick_aten_complex_product(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *z = with_part_axis(call, "self"), *w = with_part_axis(call, "other");
  if (wick_dim(z, -1) == 1 || wick_dim(w, -1) == 1)
    return wick_mul(b, z, w);
  /* z * w = z.re * w + z.im * (i w). Where w is a constant, so is i w. */
  wick_node *negated = wick_unary(b, &wick_op_neg, part(b, w, IMAGINARY));
  wick_node *turned[] = {negated, part(b, w, REAL)};
  wick_node *iw = wick_concat(b, turned, 2, wick_rank(w) - 1);
  wick_node *first = wick_mul(b, part(b, z, REAL), w);
  return wick_add(b, first, wick_mul(b, part(b, z, IMAGINARY), iw));
}

wick_node *wick_aten_complex_magnitude(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *z = wick_aten_self(call);
  int bits = wick_widen(b);
  wick_node *power = wick_reduce(b, &wick_op_sum, wick_mul(b, z, z), WICK_AXIS(wick_rank(z) - 1));
  b->bits = bits;
  return wick_aten_shaped(call, wick_unary(b, &wick_op_sqrt, power));
}

static wick_node *real_part(wick_aten_call *call) {
  return wick_aten_shaped(call, part(call->b, with_part_axis(call, "self"), REAL));
}

static wick_node *imaginary_part(wick_aten_call *call) {
  return wick_aten_shaped(call, part(call->b, with_part_axis(call, "self"), IMAGINARY));
}

static wick_node *angle(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *z = with_part_axis(call, "self");
  wick_node *im = wick_dim(z, -1) == 2 ? part(b, z, IMAGINARY) : wick_scalar_like(b, z, 0);
  return wick_aten_shaped(call, wick_binary(b, &wick_op_atan2, im, part(b, z, REAL)));
}

wick_node *wick_aten_conjugate(wick_builder *b, wick_node *z) {
  return wick_mul(b, z, wick_ramp(b, WICK_F32, 2, 1, -2));
}

static wick_node *conjugate(wick_aten_call *call) {
  wick_node *z = wick_aten_self(call);
  return wick_aten_is_complex(call, "self") ? wick_aten_conjugate(call->b, z) : z;
}

static wick_node *is_real(wick_aten_call *call) {
  wick_node *z = with_part_axis(call, "self");
  if (wick_dim(z, -1) == 1)
    return wick_filled(call->b, call->types[0], 1);
  return wick_aten_shaped(call,
                          wick_with_scalar(call->b, &wick_op_eq, part(call->b, z, IMAGINARY), 0));
}

static wick_node *cartesian(wick_aten_call *call) {
  wick_node *re = with_part_axis(call, "real");
  return from_parts(call, re, with_part_axis(call, "imag"));
}

static wick_node *polar(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *phase = with_part_axis(call, "angle"), *re = wick_unary(b, &wick_op_cos, phase);
  wick_node *unit = from_parts(call, re, wick_unary(b, &wick_op_sin, phase));
  return wick_mul(b, unit, with_part_axis(call, "abs"));
}

const wick_aten_op wick_aten_complex_ops[] = {
    {"real", real_part, NULL, WICK_ALIASES},
    {"imag", imaginary_part, NULL, WICK_ALIASES},
    {"conj _conj", conjugate, NULL, WICK_ALIASES},
    {"conj_physical _conj_physical", conjugate},
    {"isreal", is_real},
    {"angle", angle},
    {"complex", cartesian},
    {"polar", polar},
    {0},
};
