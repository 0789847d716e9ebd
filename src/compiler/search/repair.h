/* Assembling until every binary is right. */
#ifndef WICK_SEARCH_REPAIR_H
#define WICK_SEARCH_REPAIR_H

#include "base/stopwatch.h"
#include "compiler/assemble/verify.h"

typedef struct wick_repair {
  const wick_node *node;
  size_t count;        /* of nodes: it, and any like it that were repaired with it */
  const char *failure; /* what was wrong */
  const char *remedy;  /* "copy_operands", "copy_steps", "new_partition" or "cpu" */
  const char *action;  /* the same as a clause */
} wick_repair;

typedef WICK_LIST(wick_repair) wick_repairs;

typedef struct wick_verified {
  wick_assembly assembly;
  wick_verdict verdict; /* with no failure */
  wick_repairs repairs;
} wick_verified;

/* Assembles and verifies. Where a binary is wrong, finds the node, changes its placement in the
 * graph, warns, and starts again. `clock` may be NULL. */
wick_verified wick_assemble_and_repair(wick_context *ctx, const wick_method *joint,
                                       const wick_backend *backend, wick_assembly_settings assembly,
                                       wick_verify_settings verify, wick_stopwatch *clock);

#endif
