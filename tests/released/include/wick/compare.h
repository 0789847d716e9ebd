/* Measuring a compiled program (.pte) against the float model (.pt2) that it came from. */
#ifndef WICK_COMPARE_H
#define WICK_COMPARE_H

#include "wick/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A zeroed field asks for the default. */
typedef struct wick_compare_options {
  const char *input;  /* an .npz, an .npy, an image, or a folder of them */
  const char *labels; /* an .npy with the class of each sample, for the first output */
  wick_image_options images;
  double min_sqnr; /* in dB, for every output */
  bool all_layers; /* in the summary; the report always has them all */
  int threads;
} wick_compare_options;

/* Lasts until the session is closed. */
typedef struct wick_compared {
  const char *summary; /* tables for a terminal */
  const char *report;  /* JSON */
  double sqnr;         /* of the worst output, in dB; infinite if all are exact */
  /* NULL, or how the program falls short of `min_sqnr`. The call still succeeds. */
  const char *shortfall;
} wick_compared;

wick_status wick_compare(wick_session *session, const char *model_path, const char *program_path,
                         const wick_compare_options *options, wick_compared *result);

#ifdef __cplusplus
}
#endif

#endif
