/* Holding each NPU binary against its TOSA, on random inputs and on calibration samples. */
#ifndef WICK_ASSEMBLE_VERIFY_H
#define WICK_ASSEMBLE_VERIFY_H

#include "compiler/assemble/assemble.h"
#include "compiler/quantize/samples.h"

typedef struct wick_verify_settings {
  size_t random_inputs; /* for a large partition; 0 to run nothing */
  size_t samples;       /* at most */
  bool is_requested;    /* if not, what this computer cannot run is no reason to fail */
  int threads;
  const wick_sample_source *data; /* may be NULL */
} wick_verify_settings;

typedef struct wick_verdict {
  const char *failure;             /* NULL if no binary was found wrong */
  const wick_partition *partition; /* else the first that was */
  /* Without a failure: how many of each kind every binary was run on. */
  size_t random_inputs, samples;
  const char *gap; /* NULL, or why some binary was run on nothing */
} wick_verdict;

wick_verdict wick_verify_binaries(wick_context *ctx, const wick_assembly *assembly,
                                  const wick_backend *backend,
                                  const wick_verify_settings *settings);

#endif
