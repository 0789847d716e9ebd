/* Top-1: the classes that an output picks, against the float model's and the labels. */
#include <math.h>

#include "formats/data/labels.h"
#include "tools/compare/comparer.h"

/* Scores as [outer, classes, inner]. Classes are an image's channels, and else the last axis. */
typedef struct scores {
  int64_t outer, classes, inner;
} scores;

static scores scores_of(const wick_comparer *it, wick_type type) {
  int rank = type.shape.rank, axis = rank == 4 && !it->model.has_channels_last ? 1 : rank - 1;
  if (rank == 0 || !wick_dtype_is_float(type.dtype))
    return (scores){wick_elements(type.shape), 1, 1};
  return (scores){wick_elements_between(type.shape, 0, axis), type.shape.dims[axis],
                  wick_elements_between(type.shape, axis + 1, rank)};
}

/* An integer output is a class already. The first of equal scores wins, as in PyTorch. */
static int64_t class_at(const wick_comparer *it, const wick_tensor *output, int64_t position) {
  if (!wick_dtype_is_float(output->type.dtype))
    return wick_tensor_get_int(output, position);
  scores s = scores_of(it, output->type);
  int64_t first = position / s.inner * s.classes * s.inner + position % s.inner, best = 0;
  for (int64_t c = 1; c < s.classes; c++)
    if (wick_tensor_get(output, first + c * s.inner) >
        wick_tensor_get(output, first + best * s.inner))
      best = c;
  return best;
}

static size_t count_decisions(const wick_comparer *it, wick_type type) {
  scores s = scores_of(it, type);
  return s.classes > 1 || !wick_dtype_is_float(type.dtype) ? (size_t)(s.outer * s.inner) : 0;
}

void wick_load_labels(wick_comparer *it, const char *path, const wick_dataset *data) {
  wick_context *ctx = it->ctx;
  wick_type type = it->outputs.count ? it->model.graph->outputs.items[it->outputs.items[0]]->type
                                     : (wick_type){WICK_F32, WICK_SCALAR_SHAPE};
  if (count_decisions(it, type) == 0)
    wick_fail(ctx, WICK_BAD_INPUT,
              "the first output is %s, which has no classes to choose from; leave out --labels",
              wick_type_text(ctx, type));
  size_t wanted = it->result.samples * count_decisions(it, type);
  it->labels = wick_read_labels(ctx, path, data, wanted);
  size_t count = (size_t)wick_elements(it->labels.type.shape);
  if (count != wanted)
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' holds %zu labels, but the data calls for %zu; give one class number for each "
              "sample",
              path, count, wanted);
  double classes = wick_dtype_is_float(type.dtype) ? (double)scores_of(it, type).classes : INFINITY;
  for (size_t i = 0; i < count; i++) {
    double label = wick_tensor_get(&it->labels, (int64_t)i);
    if (!(label >= 0 && label < classes && label == floor(label)))
      wick_fail(ctx, WICK_BAD_INPUT,
                "label %zu of '%s' is %g, which is not one of the output's classes; number them "
                "from 0",
                i, path, label);
  }
}

void wick_tally_classes(wick_comparer *it, size_t index, const wick_tensor *expected,
                        const wick_tensor *actual) {
  wick_comparison *r = &it->result;
  wick_output_tally *output = &r->outputs.items[index];
  for (size_t i = 0, count = count_decisions(it, expected->type); i < count; i++) {
    int64_t theirs = class_at(it, expected, (int64_t)i), ours = class_at(it, actual, (int64_t)i);
    output->decisions++;
    output->agreed += theirs == ours;
    if (index == 0 && it->labels.data) {
      int64_t label = wick_tensor_get_int(&it->labels, (int64_t)r->labelled++);
      r->float_correct += theirs == label;
      r->program_correct += ours == label;
    }
  }
}
