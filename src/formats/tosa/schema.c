#include "formats/tosa/schema.h"

enum {
  NONE,
  AXIS,
  KERNEL,
  STRIDE,
  DILATION,
  PAD,
  PERMS,
  MIN,
  MAX,
  ACC_TYPE,
  NAN_MODE,
  RESIZE_MODE,
  ROUNDING,
  ROUND,
  INVERSE,
  LOCAL_BOUND,
  SCALE32,
  PER_CHANNEL,
  INPUT_UNSIGNED,
  OUTPUT_UNSIGNED
};

#define FIELD(member, kind) #member, kind, offsetof(wick_tosa_attributes, member)

static const wick_tosa_field fields[] = {
    [AXIS] = {FIELD(axis, FIELD_INT)},
    [KERNEL] = {FIELD(kernel, FIELD_INTS), .per_axis = 1},
    [STRIDE] = {FIELD(stride, FIELD_INTS), .per_axis = 1},
    [DILATION] = {FIELD(dilation, FIELD_INTS), .per_axis = 1},
    [PAD] = {FIELD(pad, FIELD_INTS), .per_axis = 2},
    [PERMS] = {FIELD(perms, FIELD_INTS)},
    [MIN] = {FIELD(min, FIELD_BOUND)},
    [MAX] = {FIELD(max, FIELD_BOUND)},
    [ACC_TYPE] = {FIELD(acc_type, FIELD_DTYPE)},
    [NAN_MODE] = {FIELD(ignore_nan, FIELD_CHOICE), .if_true = 2},
    [RESIZE_MODE] = {FIELD(bilinear, FIELD_CHOICE), .if_true = 2},
    [ROUNDING] = {FIELD(double_round, FIELD_CHOICE), .if_true = 3},
    [ROUND] = {FIELD(round, FIELD_FLAG)},
    [INVERSE] = {FIELD(inverse, FIELD_FLAG)},
    [LOCAL_BOUND] = {FIELD(local_bound, FIELD_FLAG)},
    [SCALE32] = {FIELD(scale32, FIELD_FLAG)},
    [PER_CHANNEL] = {FIELD(per_channel, FIELD_FLAG)},
    [INPUT_UNSIGNED] = {FIELD(input_unsigned, FIELD_FLAG)},
    [OUTPUT_UNSIGNED] = {FIELD(output_unsigned, FIELD_FLAG)},
};

static const wick_tosa_signature signatures[WICK_TOSA_OPCODE_END] = {
#define OPERATOR(name, code, inputs, outputs, ...) [code] = {#name, inputs, outputs, {__VA_ARGS__}},
#include "formats/tosa/operators.def"
#undef OPERATOR
};

const wick_tosa_signature *wick_tosa_signature_of(wick_tosa_opcode opcode) {
  bool known = (size_t)opcode < WICK_COUNT(signatures) && signatures[opcode].name;
  return known ? &signatures[opcode] : NULL;
}

const wick_tosa_field *wick_tosa_field_at(wick_tosa_opcode opcode, int slot) {
  int field = slot < TOSA_MAX_FIELDS ? signatures[opcode].fields[slot] : NONE;
  return field == NONE ? NULL : &fields[field];
}

size_t wick_tosa_field_length(const wick_tosa_operator *op, const wick_tosa_field *field) {
  int spatial_axes = op->opcode == WICK_TOSA_CONV3D ? 3 : 2;
  return (size_t)(field->per_axis ? field->per_axis * spatial_axes : op->output->shape.rank);
}

size_t wick_tosa_packed_size(const wick_tosa_tensor *tensor) {
  size_t bits = tensor->dtype == WICK_TOSA_BOOL ? 8 : (size_t)wick_tosa_bits(tensor->dtype);
  return ((size_t)wick_elements(tensor->shape) * bits + 7) / 8;
}
