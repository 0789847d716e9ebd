/* Measuring a compiled program against the float model that it came from. */
#ifndef WICK_COMPARE_H
#define WICK_COMPARE_H

#include "wick/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A zeroed field asks for the default. */
typedef struct wick_compare_options {
  const char *input;  /* as in wick_run_options */
  const char *labels; /* an .npy or .csv with the class of each sample, for the first output */
  wick_image_options images;
  double min_sqnr; /* in dB, for every output */
  bool all_layers; /* in the summary; the report always has them all */
  int threads;

  /* For a program with several methods. */
  const char *method;       /* by default, the one that the data fits */
  wick_strings more_models; /* as in wick_compile_options */
  wick_strings more_inputs; /* as in wick_run_options */
} wick_compare_options;

/* Lasts until the session is closed. */
typedef struct wick_compared {
  const char *summary; /* tables for a terminal */
  const char *report;  /* JSON */
  double sqnr;         /* of the worst output, in dB; infinite if all are exact */
  /* NULL, or how the program falls short of `min_sqnr`. The call still succeeds. */
  const char *shortfall;
  const wick_datum *data; /* all of the report */
} wick_compared;

static inline wick_status wick_compare(wick_session *session, const char *model_path,
                                       const char *program_path,
                                       const wick_compare_options *options, wick_compared *result);

/* ---- The library's own functions, which take sizes too: see session.h ---- */

wick_status wick_compare_sized(wick_session *session, const char *model_path,
                               const char *program_path, const wick_compare_options *options,
                               size_t options_size, wick_compared *result, size_t result_size);
static inline wick_status wick_compare(wick_session *session, const char *model_path,
                                       const char *program_path,
                                       const wick_compare_options *options, wick_compared *result) {
  return wick_compare_sized(session, model_path, program_path, options, sizeof *options, result,
                            sizeof *result);
}

#ifdef __cplusplus
}
#endif

#endif
