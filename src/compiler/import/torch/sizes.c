#include "compiler/import/torch/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/import/torch/formula.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/passes/pass.h"

/* Past this many elements, a bound is taken as a formality, and the user must choose. */
static const double LARGEST_BOUNDED_INPUT = 0x1p20;
/* Of each symbol's upper bound. The least size and the example's are taken too. */
static const double SHARES[] = {0, 0.25, 0.5, 1};
/* As a share of an output's peak: what another order of float sums can explain. */
static const double PADDING_TOLERANCE = 1e-4;

typedef WICK_LIST(const char *) texts;
typedef WICK_LIST(int64_t) size_list;

typedef struct variant {
  texts options;
  wick_graph *graph;
  size_list sizes; /* those of its inputs that vary, which order and name it */
} variant;

typedef struct sizer {
  wick_context *ctx;
  const wick_pt2 *model;
  const wick_map *state;
  wick_user_inputs inputs;
  size_t symbols;
  WICK_LIST(variant) variants;
} sizer;

static wick_graph *import_with(const sizer *s, texts options) {
  return wick_import_pt2(s->ctx, s->model, (wick_strings){options.items, options.count}, s->state);
}

/* ---- Sizes that the user lists ---- */

static size_t count_alternatives(const char *option) {
  size_t count = 1;
  for (; (option = strchr(option, '/')); option++)
    count++;
  return count;
}

/* A single shape serves for every index. */
static const char *alternative(wick_context *ctx, const char *option, size_t index) {
  const char *equals = strrchr(option, '='), *first = equals ? equals + 1 : option, *shape = first;
  for (; index > 0 && strchr(shape, '/'); index--)
    shape = strchr(shape, '/') + 1;
  return wick_format(ctx, "%.*s%.*s", (int)(first - option), option, (int)strcspn(shape, "/"),
                     shape);
}

static void list_given_sizes(sizer *s, wick_strings options) {
  size_t count = 1;
  WICK_EACH(option, options)
    count = WICK_MAX(count, count_alternatives(*option));
  WICK_EACH(option, options)
    if ((count_alternatives(*option) > 1 && count_alternatives(*option) < count) ||
        count > WICK_MOST_METHODS)
      wick_fail(s->ctx, WICK_BAD_OPTION,
                "--input-shape '%s': give each input one shape, or all the same number, up to %d",
                *option, WICK_MOST_METHODS);
  for (size_t i = 0; i < count; i++) {
    variant v = {0};
    WICK_EACH(option, options)
      WICK_PUSH(s->ctx, &v.options, alternative(s->ctx, *option, i));
    WICK_PUSH(s->ctx, &s->variants, v);
  }
}

/* ---- Sizes from the export's bounds ---- */

/* PyTorch records a least size of 2 where it allows 1. NaN if the symbol has no upper bound. */
static double value_within(const wick_pt2 *model, const char *symbol, double share, int less) {
  WICK_EACH(range, model->ranges)
    if (wick_same(range->name, symbol) && range->max < INT32_MAX)
      return fmax(ceil(share * (double)range->max) - less, range->min > 2 ? (double)range->min : 1);
  return NAN;
}

static double size_at(const sizer *s, wick_map *symbols, wick_pt2_number size, double share,
                      int less) {
  if (!size.formula)
    return (double)size.value;
  const char *unbound;
  double result = wick_evaluate_formula(symbols, size.formula, &unbound);
  while (unbound) {
    double value = value_within(s->model, unbound, share, less);
    if (isnan(value))
      return NAN;
    wick_map_put(symbols, unbound, wick_duplicate(s->ctx, &value, sizeof value));
    result = wick_evaluate_formula(symbols, size.formula, &unbound);
  }
  return result;
}

static const char *option_of(wick_context *ctx, const wick_user_input *input, wick_shape shape) {
  return wick_format(ctx, "%s=%s", input->name, wick_shape_text(ctx, shape));
}

/* With each symbol at that share of its bound, less `less`. Empty if there is no usable bound. */
static texts options_at(sizer *s, double share, int less) {
  wick_map symbols = {s->ctx};
  texts options = {0};
  WICK_EACH(input, s->inputs) {
    wick_shape shape = {input->meta->rank};
    double elements = 1;
    bool is_dynamic = false;
    for (int axis = 0; axis < shape.rank; axis++) {
      double size = size_at(s, &symbols, input->meta->sizes[axis], share, less);
      is_dynamic |= input->meta->sizes[axis].formula != NULL;
      elements *= size;
      shape.dims[axis] = size >= 0 && size < INT32_MAX ? (int64_t)size : 0;
    }
    if (is_dynamic && !(elements <= LARGEST_BOUNDED_INPUT))
      return (texts){0};
    if (is_dynamic)
      WICK_PUSH(s->ctx, &options, option_of(s->ctx, input, shape));
  }
  s->symbols = symbols.count;
  return options;
}

typedef struct attempt {
  const sizer *s;
  variant *v;
} attempt;

static void import_variant(void *argument) {
  const attempt *a = argument;
  a->v->graph = import_with(a->s, a->v->options);
}

/* A size below the example's may be too small for a layer, and is then left out. */
static void list_bounded_sizes(sizer *s) {
  variant example = {0};
  WICK_EACH(input, s->inputs)
    if (input->meta->rank > 0)
      WICK_PUSH(s->ctx, &example.options,
                option_of(s->ctx, input, wick_pt2_example_type(input->meta).shape));
  WICK_PUSH(s->ctx, &s->variants, example);
  for (size_t i = 0; i < WICK_COUNT(SHARES); i++) {
    variant v = {options_at(s, SHARES[i], 0)};
    if (SHARES[i] == 1 || wick_try(s->ctx, import_variant, &(attempt){s, &v}) == WICK_OK)
      WICK_PUSH(s->ctx, &s->variants, v);
  }
}

/* ---- Naming ---- */

/* Those in which the graph differs from any variant. */
static size_list varying_sizes(const sizer *s, const wick_graph *graph) {
  size_list sizes = {0};
  for (size_t i = 0; i < graph->inputs.count; i++)
    for (int axis = 0; axis < wick_rank(graph->inputs.items[i]); axis++) {
      int64_t size = wick_dim(graph->inputs.items[i], axis);
      bool varies = false;
      WICK_EACH(other, s->variants)
        varies |= wick_dim(other->graph->inputs.items[i], axis) != size;
      if (varies)
        WICK_PUSH(s->ctx, &sizes, size);
    }
  return sizes;
}

/* How many sizes two variants start with alike. */
static size_t shared_sizes(const variant *a, const variant *b) {
  size_t count = 0;
  while (count < a->sizes.count && a->sizes.items[count] == b->sizes.items[count])
    count++;
  return count;
}

static int smallest_first(const void *first, const void *second) {
  const variant *a = first, *b = second;
  size_t i = shared_sizes(a, b);
  return i == a->sizes.count ? 0 : a->sizes.items[i] < b->sizes.items[i] ? -1 : 1;
}

static bool same_inputs(const wick_graph *a, const wick_graph *b) {
  for (size_t i = 0; i < a->inputs.count; i++)
    if (!wick_type_equal(a->inputs.items[i]->type, b->inputs.items[i]->type))
      return false;
  return true;
}

static void sort_variants(sizer *s) {
  size_t kept = 0;
  WICK_EACH(v, s->variants) {
    bool is_new = true;
    for (size_t i = 0; i < kept; i++)
      is_new &= !same_inputs(s->variants.items[i].graph, v->graph);
    if (is_new)
      s->variants.items[kept++] = *v;
  }
  s->variants.count = kept;
  WICK_EACH(v, s->variants)
    v->sizes = varying_sizes(s, v->graph);
  qsort(s->variants.items, kept, sizeof(variant), smallest_first);
}

/* With as few of its sizes as tell all variants apart: "forward_16", or else "forward_2_16". */
static const char *name_of(const sizer *s, const char *family, const variant *v) {
  size_t count = 1;
  for (size_t i = 1; i < s->variants.count; i++)
    count = WICK_MAX(count, 1 + shared_sizes(&s->variants.items[i - 1], &s->variants.items[i]));
  wick_text name = {s->ctx};
  wick_print(&name, "%s", family);
  for (size_t i = 0; i < count; i++)
    wick_print(&name, "_%" PRId64, v->sizes.items[i]);
  return wick_text_string(&name);
}

/* ---- Padding ---- */

/* A run finds the sizes of its outputs by a straight line through those of the methods. */
static bool lies_on_line(const sizer *s, const wick_graph *graph) {
  const variant *first = s->variants.items, *last = first + s->variants.count - 1;
  int64_t least = first->sizes.items[0], span = last->sizes.items[0] - least;
  int64_t size = varying_sizes(s, graph).items[0];
  for (size_t i = 0; i < graph->outputs.count; i++)
    for (int axis = 0; axis < wick_rank(graph->outputs.items[i]); axis++) {
      int64_t low = wick_dim(first->graph->outputs.items[i], axis);
      int64_t high = wick_dim(last->graph->outputs.items[i], axis);
      if ((wick_dim(graph->outputs.items[i], axis) - low) * span != (high - low) * (size - least))
        return false;
    }
  return true;
}

static const wick_tensor *run_once(wick_context *ctx, const wick_graph *graph,
                                   const wick_tensor *inputs) {
  wick_graph *functional = wick_clone(ctx, graph, NULL);
  wick_run_pass(functional, &wick_pass_functionalize);
  return wick_evaluate(wick_evaluator_new(ctx, functional), inputs, NULL, NULL);
}

static bool starts_with(wick_context *ctx, wick_tensor whole, const wick_tensor *part) {
  wick_tensor start = wick_tensor_resized(ctx, whole, part->type.shape);
  double peak = 0, error = 0;
  for (int64_t i = 0; i < wick_elements(part->type.shape); i++) {
    double wanted = wick_tensor_get(part, i),
           difference = fabs(wick_tensor_get(&start, i) - wanted);
    peak = fmax(peak, fabs(wanted));
    error = isnan(difference) ? INFINITY : fmax(error, difference);
  }
  return error <= PADDING_TOLERANCE * peak;
}

/* Zeros are what a run pads with. Floats far larger than the data show what zeros could hide, as
 * from a maximum. */
static bool ignores_padding(wick_context *ctx, const wick_graph *small, const wick_graph *large,
                            double filling) {
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, small->inputs.count);
  wick_tensor *padded = WICK_NEW(ctx, wick_tensor, small->inputs.count);
  for (size_t i = 0; i < small->inputs.count; i++) {
    wick_type type = small->inputs.items[i]->type;
    inputs[i] = wick_tensor_new(ctx, type.dtype, type.shape);
    wick_fill_randomly(&inputs[i], i);
    padded[i] = wick_tensor_resized(ctx, inputs[i], large->inputs.items[i]->type.shape);
    for (int64_t k = 0; type.dtype == WICK_F32 && k < wick_elements(padded[i].type.shape); k++)
      if (wick_tensor_get(&padded[i], k) == 0)
        wick_tensor_set(&padded[i], k, k % 3 ? filling : -filling);
  }
  const wick_tensor *parts = run_once(ctx, small, inputs), *wholes = run_once(ctx, large, padded);
  for (size_t i = 0; i < small->outputs.count; i++)
    if (!starts_with(ctx, wholes[i], &parts[i]))
      return false;
  return true;
}

typedef struct padding_test {
  sizer *s;
  wick_context *scratch;
  bool passes;
} padding_test;

/* The size just below the largest is tried too, as the others are often all even. */
static void test_padding(void *argument) {
  padding_test *t = argument;
  sizer *s = t->s;
  texts options = options_at(s, 1, 1);
  if (!options.count || s->symbols != 1)
    return;
  const wick_graph *largest = import_with(s, options_at(s, 1, 0));
  WICK_EACH_NODE(node, largest)
    if (WICK_IS(node, state))
      return;
  for (size_t i = 0; i <= s->variants.count; i++) {
    const wick_graph *graph =
        i < s->variants.count ? s->variants.items[i].graph : import_with(s, options);
    if (!lies_on_line(s, graph) || !ignores_padding(t->scratch, graph, largest, 0) ||
        !ignores_padding(t->scratch, graph, largest, 8))
      return;
  }
  t->passes = true;
}

static bool takes_padding(sizer *s) {
  padding_test test = {s, wick_context_child(s->ctx)};
  wick_try(s->ctx, test_padding, &test);
  wick_context_destroy(test.scratch);
  return test.passes;
}

void wick_import_sizes(wick_context *ctx, const char *name, const wick_pt2 *model,
                       wick_strings input_shapes, const wick_map *state, wick_module *module) {
  sizer s = {ctx, model, state, wick_list_user_inputs(ctx, model)};
  if (!input_shapes.count && options_at(&s, 1, 0).count)
    list_bounded_sizes(&s);
  else
    list_given_sizes(&s, input_shapes);
  WICK_EACH(v, s.variants)
    if (!v->graph)
      v->graph = import_with(&s, v->options);
  sort_variants(&s);
  if (s.variants.count == 1) {
    WICK_PUSH(ctx, &module->methods, (wick_method){name, s.variants.items[0].graph});
    return;
  }
  bool pads = takes_padding(&s);
  WICK_EACH(v, s.variants)
    WICK_PUSH(
        ctx, &module->methods,
        (wick_method){name_of(&s, name, v), v->graph, .size_of = name, .takes_padding = pads});
}
