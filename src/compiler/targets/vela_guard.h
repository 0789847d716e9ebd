/* Keeping Vela from rewrites that change a graph's results. docs/emulator.md has an example of
 * each. */
#ifndef WICK_COMPILER_TARGETS_VELA_GUARD_H
#define WICK_COMPILER_TARGETS_VELA_GUARD_H

#include "formats/tosa/graph.h"

/* Puts a copy between any two operators that Vela would merge wrongly, and renumbers the operators.
 * The graph's meaning stays the same. A copy takes the tag of the operator that reads it. */
void wick_guard_for_vela(wick_tosa_graph *graph);

#endif
