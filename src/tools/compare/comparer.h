/* A comparison under way, for the files of this folder. */
#ifndef WICK_TOOLS_COMPARE_COMPARER_H
#define WICK_TOOLS_COMPARE_COMPARER_H

#include "compiler/import/frontend.h"
#include "simulator/program/feed.h"
#include "tools/compare/compare.h"

typedef struct wick_comparer {
  wick_context *ctx;
  const char *model_path;
  wick_model_files files;
  const wick_contents *contents; /* of one method, for what all have in common */
  wick_methods *methods;
  wick_strings input_shapes;
  wick_method model;
  int *numbers; /* by the program's method: the model's, or -1 if the files lack it */
  wick_script script;
  WICK_LIST(size_t) outputs; /* the model's that the data calls for, in the order of the result's */
  wick_tensor labels;
  const wick_method *rebuilt;
  wick_layer_meter *meter;
  wick_comparison result;
} wick_comparer;

/* model.c: imports the model with the program's shapes, and pairs their methods. */
void wick_match_model(wick_comparer *it);

/* classes.c */

void wick_load_labels(wick_comparer *it, const char *path, const wick_dataset *data);
/* Counts the classes on which one sample of output `index` agrees with the model's, and the labels.
 */
void wick_tally_classes(wick_comparer *it, size_t index, const wick_tensor *expected,
                        const wick_tensor *actual);

#endif
