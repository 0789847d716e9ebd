/* All the methods of a program on a PC, with the state that they share. */
#ifndef WICK_SIMULATOR_PROGRAM_METHODS_H
#define WICK_SIMULATOR_PROGRAM_METHODS_H

#include "simulator/program/engine.h"

typedef struct wick_methods {
  wick_all_contents contents;
  /* Private. */
  wick_context *ctx;
  wick_engine_options options;
  wick_engine **engines;
} wick_methods;

/* Of another compiler's program, there is only the method of `contents`. */
wick_methods *wick_open_methods(wick_context *ctx, const wick_contents *contents,
                                const wick_engine_options *options);
/* Loads the method at its first use, and leaves the state as it is. */
wick_engine *wick_method_engine(wick_methods *methods, size_t index);
void wick_reset_methods(wick_methods *methods);

/* A name may also be that of a method with several sizes, and then gives the largest. */
size_t wick_find_method(const wick_methods *methods, const char *name);
/* The method that one is a size of, or else its own name. */
const char *wick_family_of(const wick_contents *contents);

/* A call that may be smaller than its method. */
typedef struct wick_sized_call {
  size_t method;
  const wick_tensor *inputs; /* padded to the method's shapes */
  /* Of the outputs as exported, without what the padding adds. NULL if there is no padding. */
  const wick_shape *output_shapes;
} wick_sized_call;

/* Picks the smallest size of that method that holds the inputs. If that is not their own, and
 * padding could change the results or the inputs are to stay raw, fails. */
wick_sized_call wick_pick_size(wick_context *ctx, const wick_methods *methods, size_t method,
                               const wick_tensor *inputs, bool raw);

#endif
