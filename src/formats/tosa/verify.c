#include "formats/tosa/verify.h"

#include <string.h>

#include "base/text.h"
#include "formats/tosa/rules.h"

/* A letter for each wick_tosa_dtype: bool, int4 (nibble), int8 (char), int16 (short), int32, int48
 * (long), fp32 and shape. */
static const char letters[] = "?bncsilf??#";

typedef struct operator_rules {
  /* The types of the inputs and outputs, with a space between choices. The inputs after a '|' are
   * constants, and a '*' repeats. T and U each stand for one type out of `t` and `u`. */
  const char *types, *t, *u;
  wick_tosa_rules *check;
} operator_rules;

#define ELEMENTWISE(types, t)                                                                      \
  { types, t, NULL, wick_tosa_elementwise_rules }
#define REDUCTION(t)                                                                               \
  { "T>T", t, NULL, wick_tosa_reduce_rules }
#define CONVOLUTION                                                                                \
  { "cci|cc>i cni|cn>i scl|sc>l fff|ff>f", NULL, NULL, wick_tosa_conv_rules }

static const operator_rules rules[WICK_TOSA_OPCODE_END] = {
    [WICK_TOSA_ARGMAX] = {"T>i", "csf", NULL, wick_tosa_reduce_rules},
    [WICK_TOSA_AVG_POOL2D] = {"T|TT>T", "csf", NULL, wick_tosa_pool_rules},
    [WICK_TOSA_CONV2D] = CONVOLUTION,
    [WICK_TOSA_CONV3D] = CONVOLUTION,
    [WICK_TOSA_DEPTHWISE_CONV2D] = CONVOLUTION,
    [WICK_TOSA_FFT2D] = {"ff>ff", NULL, NULL, wick_tosa_fft_rules},
    [WICK_TOSA_MATMUL] = {"cc|cc>i ss|ss>l ff|ff>f", NULL, NULL, wick_tosa_matmul_rules},
    [WICK_TOSA_MAX_POOL2D] = {"T>T", "csf", NULL, wick_tosa_pool_rules},
    [WICK_TOSA_RFFT2D] = {"f>ff", NULL, NULL, wick_tosa_fft_rules},
    [WICK_TOSA_TRANSPOSE_CONV2D] = CONVOLUTION,
    [WICK_TOSA_CLAMP] = ELEMENTWISE("T>T", "csf"),
    [WICK_TOSA_ERF] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_SIGMOID] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_TANH] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_ADD] = ELEMENTWISE("TT>T", "if"),
    [WICK_TOSA_ARITHMETIC_RIGHT_SHIFT] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_BITWISE_AND] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_BITWISE_OR] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_BITWISE_XOR] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_INTDIV] = ELEMENTWISE("TT>T", "i"),
    [WICK_TOSA_LOGICAL_AND] = ELEMENTWISE("TT>T", "b"),
    [WICK_TOSA_LOGICAL_LEFT_SHIFT] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_LOGICAL_RIGHT_SHIFT] = ELEMENTWISE("TT>T", "csi"),
    [WICK_TOSA_LOGICAL_OR] = ELEMENTWISE("TT>T", "b"),
    [WICK_TOSA_LOGICAL_XOR] = ELEMENTWISE("TT>T", "b"),
    [WICK_TOSA_MAXIMUM] = ELEMENTWISE("TT>T", "if"),
    [WICK_TOSA_MINIMUM] = ELEMENTWISE("TT>T", "if"),
    [WICK_TOSA_MUL] = ELEMENTWISE("TT|c>i ff|c>f", "csi"),
    [WICK_TOSA_POW] = ELEMENTWISE("TT>T", "f"),
    [WICK_TOSA_SUB] = ELEMENTWISE("TT>T", "if"),
    [WICK_TOSA_TABLE] = ELEMENTWISE("c|c>c s|s>i", NULL),
    [WICK_TOSA_ABS] = ELEMENTWISE("T>T", "if"),
    [WICK_TOSA_BITWISE_NOT] = ELEMENTWISE("T>T", "csi"),
    [WICK_TOSA_CEIL] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_CLZ] = ELEMENTWISE("T>T", "i"),
    [WICK_TOSA_COS] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_EXP] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_FLOOR] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_LOG] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_LOGICAL_NOT] = ELEMENTWISE("T>T", "b"),
    [WICK_TOSA_NEGATE] = ELEMENTWISE("T|TT>T", "csif"),
    [WICK_TOSA_RECIPROCAL] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_RSQRT] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_SIN] = ELEMENTWISE("T>T", "f"),
    [WICK_TOSA_SELECT] = ELEMENTWISE("bTT>T", "bcsif"),
    [WICK_TOSA_EQUAL] = ELEMENTWISE("TT>b", "if"),
    [WICK_TOSA_GREATER] = ELEMENTWISE("TT>b", "if"),
    [WICK_TOSA_GREATER_EQUAL] = ELEMENTWISE("TT>b", "if"),
    [WICK_TOSA_REDUCE_ALL] = REDUCTION("b"),
    [WICK_TOSA_REDUCE_ANY] = REDUCTION("b"),
    [WICK_TOSA_REDUCE_MAX] = REDUCTION("csif"),
    [WICK_TOSA_REDUCE_MIN] = REDUCTION("csif"),
    [WICK_TOSA_REDUCE_PRODUCT] = REDUCTION("f"),
    [WICK_TOSA_REDUCE_SUM] = REDUCTION("if"),
    [WICK_TOSA_CONCAT] = {"T*>T", "bcsif", NULL, wick_tosa_concat_rules},
    [WICK_TOSA_PAD] = {"T|#T>T", "bcsif", NULL, wick_tosa_pad_rules},
    [WICK_TOSA_RESHAPE] = {"T|#>T", "bcsif", NULL, wick_tosa_reshape_rules},
    [WICK_TOSA_REVERSE] = {"T>T", "bcsif", NULL, wick_tosa_reverse_rules},
    [WICK_TOSA_SLICE] = {"T|##>T", "bcsif", NULL, wick_tosa_slice_rules},
    [WICK_TOSA_TILE] = {"T|#>T", "bcsif", NULL, wick_tosa_tile_rules},
    [WICK_TOSA_TRANSPOSE] = {"T>T", "bcsif", NULL, wick_tosa_transpose_rules},
    [WICK_TOSA_GATHER] = {"Ti>T", "csif", NULL, wick_tosa_gather_rules},
    [WICK_TOSA_SCATTER] = {"TiT>T", "csif", NULL, wick_tosa_gather_rules},
    [WICK_TOSA_RESIZE] = {"T|###>T c|###>i s|###>l", "csf", NULL, wick_tosa_resize_rules},
    [WICK_TOSA_CAST] = {"T>U U>T c>s c>i s>c s>i i>c i>s", "csi", "bf",
                        wick_tosa_elementwise_rules},
    [WICK_TOSA_RESCALE] = {"T|icTU>U T|scTU>U", "csil", "csi", wick_tosa_rescale_rules},
    [WICK_TOSA_CONST] = {">T", "bncsilf", NULL, wick_tosa_constant_rules},
    [WICK_TOSA_IDENTITY] = ELEMENTWISE("T>T", "bncsilf"),
    [WICK_TOSA_CONST_SHAPE] = {">#", NULL, NULL, wick_tosa_constant_rules},
};

size_t wick_tosa_data_operands(const wick_tosa_operator *op) {
  const char *types = rules[op->opcode].types, *bar = strchr(types, '|');
  return bar ? (size_t)(bar - types) : op->inputs.count;
}

/* Whether `actual`, as in "cc>i", fits the choice that starts at `pattern`. */
static bool types_fit(const operator_rules *rule, const char *pattern, const char *actual) {
  char bound[2] = {0};
  for (; *pattern && *pattern != ' '; pattern++) {
    if (*pattern == '|')
      continue;
    if (*pattern == '*') {
      while (*actual == bound[0])
        actual++;
      continue;
    }
    char wanted = *pattern;
    if (*actual && (wanted == 'T' || wanted == 'U')) {
      char *variable = &bound[wanted == 'U'];
      if (!*variable && strchr(wanted == 'T' ? rule->t : rule->u, *actual))
        *variable = *actual;
      wanted = *variable;
    }
    if (*actual++ != wanted)
      return false;
  }
  return !*actual;
}

static const char *type_rules(wick_context *ctx, const wick_tosa_operator *op) {
  RULE(op->inputs.count <= LEVEL_MAX_LIST, "it has %zu inputs, and level 8K allows %d",
       op->inputs.count, LEVEL_MAX_LIST);
  char actual[LEVEL_MAX_LIST + 4] = {0}, *end = actual;
  WICK_EACH(input, op->inputs)
    *end++ = letters[(*input)->dtype];
  *end++ = '>';
  *end++ = letters[op->output->dtype];
  if (op->imaginary)
    *end = letters[op->imaginary->dtype];

  const operator_rules *rule = &rules[op->opcode];
  for (const char *choice = rule->types; choice; choice = strchr(choice, ' ')) {
    choice += *choice == ' ';
    if (types_fit(rule, choice, actual))
      return NULL;
  }
  wick_text names = {ctx};
  WICK_EACH(input, op->inputs)
    wick_print(&names, "%s%s", names.size ? ", " : "", wick_tosa_dtype_name((*input)->dtype));
  return wick_format(ctx, "TOSA has no form of it from (%s) to %s", wick_text_string(&names),
                     wick_tosa_dtype_name(op->output->dtype));
}

static const char *tensor_rules(wick_context *ctx, const wick_tosa_tensor *tensor) {
  RULE(tensor->shape.rank <= LEVEL_MAX_RANK, "'%s' has rank %d, and level 8K allows %d",
       tensor->name, tensor->shape.rank, LEVEL_MAX_RANK);
  RULE(wick_shape_is_valid(tensor->shape) &&
           wick_elements(tensor->shape) * WICK_MAX(wick_tosa_bits(tensor->dtype) / 8, 1) <=
               UINT32_MAX,
       "'%s' is too large for level 8K", tensor->name);
  RULE(wick_elements(tensor->shape) || tensor->dtype == WICK_TOSA_SHAPE,
       "'%s' is empty, and no TOSA tensor may be", tensor->name);
  return NULL;
}

/* NULL if there is none. */
static const char *broken_rule(wick_context *ctx, const wick_tosa_operator *op) {
  RULES(type_rules(ctx, op));
  for (size_t i = 0; i < op->inputs.count; i++) {
    const wick_tosa_tensor *input = op->inputs.items[i];
    RULES(tensor_rules(ctx, input));
    RULE(input->data || i < wick_tosa_data_operands(op), "its operand '%s' must be a constant",
         input->name);
  }
  RULES(tensor_rules(ctx, op->output));
  return rules[op->opcode].check(ctx, op);
}

const char *wick_tosa_operator_text(wick_context *ctx, const wick_tosa_operator *op) {
  return wick_format(ctx, "TOSA operator %zu, %s '%s'", op->index,
                     wick_tosa_opcode_name(op->opcode), op->output->name);
}

static void verify_ports(wick_context *ctx, const wick_tosa_tensors *ports) {
  WICK_EACH(port, *ports) {
    const char *rule = tensor_rules(ctx, *port);
    if (!rule && (*port)->dtype == WICK_TOSA_SHAPE)
      rule = wick_format(ctx, "'%s' is a shape, which cannot pass in or out", (*port)->name);
    if (rule)
      wick_fail(ctx, WICK_BAD_INPUT, "the TOSA graph is invalid: %s", rule);
  }
}

void wick_tosa_verify(wick_context *ctx, const wick_tosa_graph *graph) {
  WICK_EACH(op, graph->operators) {
    const char *rule = broken_rule(ctx, *op);
    if (rule)
      wick_fail(ctx, WICK_BAD_INPUT, "%s, is invalid: %s", wick_tosa_operator_text(ctx, *op), rule);
  }
  verify_ports(ctx, &graph->inputs);
  verify_ports(ctx, &graph->outputs);
}
