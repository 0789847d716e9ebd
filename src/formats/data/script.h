/* The calls that data stands for, among a model's methods.
 *
 * Each piece of data is "DATA", for whichever method it fits, or "METHOD=DATA". The first files of
 * all pieces make one sequence, in which the methods are called in the order of the pieces; then
 * state is reset, and the second files make the next. */
#ifndef WICK_FORMATS_DATA_SCRIPT_H
#define WICK_FORMATS_DATA_SCRIPT_H

#include "formats/data/dataset.h"

/* Returns the path in "METHOD=PATH" or "PATH". The method is NULL for the second, as for anything
 * that is the path of a file. */
const char *wick_split_method(wick_context *ctx, const char *text, const char **method);

typedef struct wick_callee {
  const char *name;
  const char *size_of; /* the method that it is one size of, from the smallest up; or NULL */
  wick_data_spec spec;
  uint64_t lenders; /* a bit for each callee whose data would suit it, if cut to its shapes */
} wick_callee;

typedef WICK_LIST(wick_callee) wick_callees;

typedef enum wick_coverage {
  /* Each call once. That of a method with several sizes keeps the size of its data, and is said to
   * be of the largest. */
  WICK_CALLS_AS_GIVEN,
  /* For calibration: data is cut to each size, and for each method that has none of its own. */
  WICK_CALLS_OF_EVERY_METHOD
} wick_coverage;

typedef struct wick_scripted_call {
  size_t callee;
  size_t sequence; /* state is reset where this changes */
  /* Private. */
  const struct wick_script_feed *feed;
  size_t part, index;
} wick_scripted_call;

typedef struct wick_script {
  WICK_LIST(wick_scripted_call) calls;
  WICK_LIST(wick_dataset *) datasets; /* for each piece */
} wick_script;

/* `option` is how the user gives data: "--input". Borrows the callees. */
wick_script wick_open_script(wick_context *ctx, wick_callees callees, wick_strings data,
                             const char *option, wick_coverage coverage);

/* Whether the data of the call is a series, as wick_dataset_is_stacked() has it. */
bool wick_call_is_stacked(const wick_scripted_call *call);
/* The sample lasts until the next read, or until `ctx` ends if that is sooner. */
wick_sample wick_read_call(wick_context *ctx, const wick_script *script, size_t index);

#endif
