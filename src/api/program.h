/* The inside of a loaded program, for the files that implement its calls. */
#ifndef WICK_API_PROGRAM_H
#define WICK_API_PROGRAM_H

#include "simulator/program/methods.h"
#include "wick/program.h"

struct wick_program {
  wick_context *ctx;
  wick_context *latest_call; /* owns what that call returned */
  const char *path;          /* NULL if it was loaded from bytes */
  wick_methods *methods;
  wick_program_info *infos; /* for each of them */
  size_t selected;
  const char *chosen; /* the name that the caller selected it by; or NULL */
};

/* Runs one call of the interface, whose body starts with wick_begin_call(). */
wick_status wick_call_program(wick_program *program, void (*body)(void *), void *argument);
wick_context *wick_begin_call(wick_program *program);

/* The outputs may be the engine's own. */
const wick_tensor *wick_call_method(wick_context *ctx, wick_program *program, wick_sized_call call,
                                    bool raw);

#endif
