/* The compiler, from a model's file to a program. */
#ifndef WICK_COMPILER_COMPILE_H
#define WICK_COMPILER_COMPILE_H

#include "compiler/search/repair.h"
#include "compiler/settings.h"

/* What each stage gave. Only reports see all of this together. */
typedef struct wick_compile_result {
  const char *model_path;
  const wick_settings *settings;
  wick_backend backend;
  wick_quantized quantized;
  wick_assembly assembly;
  wick_emitted emitted;
  wick_verdict verdict;
  wick_repairs repairs;
  const wick_stopwatch *timings;
} wick_compile_result;

wick_compile_result wick_run_compiler(wick_context *ctx, const char *model_path,
                                      const wick_compile_options *options);

/* The stages between import and quantization, in place. `wick compare` runs them again, so they
 * depend on the model and the settings alone. */
void wick_legalize(wick_context *ctx, wick_method *joint, const wick_settings *settings);

#endif
