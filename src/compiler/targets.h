/* The tables of targets, containers and passes. */
#ifndef WICK_COMPILER_TARGETS_H
#define WICK_COMPILER_TARGETS_H

#include "compiler/emit/container.h"
#include "compiler/passes/pass.h"

/* Each in turn. Returns false past the last. */
bool wick_target_at(size_t index, wick_target *target);
/* In either case. Fails, with a suggestion, if there is none. */
const wick_target *wick_target_named(wick_context *ctx, const char *name);
/* The NPU with Wick's own code generator in Vela's place. Fails if there is none for it. */
const wick_target *wick_with_own_codegen(wick_context *ctx, const wick_target *target,
                                         bool is_conservative);

/* Likewise. */
const wick_cpu_model *wick_cpu_named(wick_context *ctx, const char *name);
const wick_container *wick_container_named(wick_context *ctx, const char *name);

/* Ends with NULL. */
extern const wick_pass *const wick_all_passes[];

#endif
