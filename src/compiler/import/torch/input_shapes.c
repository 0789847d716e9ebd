/* Fixes the sizes of a model that was exported with dynamic shapes. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/import/shape_option.h"
#include "compiler/import/torch/formula.h"
#include "compiler/import/torch/importer.h"

wick_user_inputs wick_list_user_inputs(wick_context *ctx, const wick_pt2 *model) {
  wick_user_inputs inputs = {0};
  for (size_t i = 0; i < model->graph.inputs.count; i++)
    if (model->inputs[i].role == WICK_PT2_USER &&
        model->graph.inputs.items[i].kind == WICK_PT2_TENSOR) {
      const char *name = model->inputs[i].name;
      WICK_PUSH(ctx, &inputs, (wick_user_input){name, wick_pt2_meta_of(ctx, &model->graph, name)});
    }
  return inputs;
}

static void assign(wick_context *ctx, wick_user_inputs inputs, wick_strings options) {
  const char **names = WICK_NEW(ctx, const char *, inputs.count);
  for (size_t i = 0; i < inputs.count; i++)
    names[i] = inputs.items[i].name;
  const wick_shape_option *matched =
      wick_match_shape_options(ctx, options, (wick_strings){names, inputs.count});
  for (size_t i = 0; i < inputs.count; i++) {
    inputs.items[i].option = matched[i].text;
    inputs.items[i].shape = matched[i].shape;
  }
}

static double *define(wick_map *symbols, const char *name, double value) {
  double *slot = wick_duplicate(symbols->ctx, &value, sizeof value);
  wick_map_put(symbols, name, slot);
  return slot;
}

/* An input's size is a symbol, or a linear function of one. Returns what the size comes to. */
static double solve(wick_map *symbols, wick_pt2_number size, int64_t wanted) {
  if (!size.formula)
    return (double)size.value;
  const char *unbound;
  wick_evaluate_formula(symbols, size.formula, &unbound);
  if (unbound) {
    double *symbol = define(symbols, unbound, 0);
    double intercept = wick_evaluate_formula(symbols, size.formula, NULL);
    *symbol = 1;
    double slope = wick_evaluate_formula(symbols, size.formula, NULL) - intercept;
    *symbol = floor(((double)wanted - intercept) / slope);
  }
  return wick_evaluate_formula(symbols, size.formula, NULL);
}

/* PyTorch records a least size of 2 where it allows 1. */
static void check_ranges(wick_importer *importer, const wick_user_input *input, int axis) {
  WICK_EACH(range, importer->model->ranges) {
    const double *value = wick_map_get(&importer->symbols, range->name);
    bool too_small = value && range->min > 2 && *value < (double)range->min;
    if (too_small || (value && *value > (double)range->max))
      wick_fail(importer->ctx, WICK_BAD_OPTION,
                "--input-shape '%s': axis %d is outside the range that the model was exported for, "
                "where its dynamic size is %s %" PRId64 "; export it again for this shape",
                input->option, axis, too_small ? "at least" : "at most",
                too_small ? range->min : range->max);
  }
}

static void fix_input(wick_importer *importer, const wick_user_input *input) {
  wick_context *ctx = importer->scratch;
  if (input->shape.rank != input->meta->rank)
    wick_fail(ctx, WICK_BAD_OPTION, "--input-shape '%s': input '%s' has %d axes, as in %s",
              input->option, input->name, input->meta->rank,
              wick_shape_text(ctx, wick_pt2_example_type(input->meta).shape));
  for (int axis = 0; axis < input->shape.rank; axis++) {
    wick_pt2_number size = input->meta->sizes[axis];
    double solved = solve(&importer->symbols, size, input->shape.dims[axis]);
    if (solved != (double)input->shape.dims[axis])
      wick_fail(ctx, WICK_BAD_OPTION,
                "--input-shape '%s': axis %d was exported as %s %.0f; export the model again for "
                "this shape",
                input->option, axis, size.formula ? "tied to other sizes, which allow" : "fixed at",
                solved);
    check_ranges(importer, input, axis);
  }
}

static void require_all_fixed(wick_importer *importer, wick_user_inputs inputs) {
  wick_context *ctx = importer->scratch;
  wick_text options = {ctx};
  WICK_EACH(input, inputs) {
    bool fixed = true;
    for (int axis = 0; axis < input->meta->rank; axis++) {
      const char *formula = input->meta->sizes[axis].formula;
      double size = formula ? wick_evaluate_formula(&importer->symbols, formula, NULL)
                            : (double)input->meta->sizes[axis].value;
      define(&importer->symbols, wick_format(ctx, "l_%s_size_%d", input->name, axis), size);
      fixed &= !isnan(size);
    }
    if (!fixed)
      wick_print(&options, " --input-shape %s=%s", input->name,
                 wick_shape_text(ctx, wick_pt2_example_type(input->meta).shape));
  }
  if (options.size)
    wick_fail(ctx, WICK_UNSUPPORTED,
              "'%s' was exported with dynamic shapes, and memory is planned at compile time; "
              "export it without dynamic_shapes, or choose the sizes, as in:%s",
              importer->model->path, options.data);
}

/* Most of these concern only strides and sizes of 1, so a broken one is not an error. */
static void check_guards(wick_importer *importer) {
  WICK_EACH(guard, importer->model->guards)
    if (wick_evaluate_formula(&importer->symbols, *guard, NULL) == 0) {
      wick_tell(importer->ctx, WICK_WARNING,
                "the export assumed %s, which --input-shape breaks; if forward() branches on that, "
                "the program is wrong: export the model again for this shape",
                *guard);
      return;
    }
}

void wick_fix_input_shapes(wick_importer *importer, wick_strings input_shapes) {
  wick_user_inputs inputs = wick_list_user_inputs(importer->scratch, importer->model);
  assign(importer->scratch, inputs, input_shapes);
  WICK_EACH(input, inputs)
    if (input->option && !input->meta->unsupported)
      fix_input(importer, input);
  require_all_fixed(importer, inputs);
  if (input_shapes.count)
    check_guards(importer);
}
