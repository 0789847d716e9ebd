/* Functions of floats that TOSA lacks, built from those that it has. */
#ifndef WICK_LEGALIZE_FUNCTIONS_H
#define WICK_LEGALIZE_FUNCTIONS_H

#include "compiler/ir/builder.h"

/* NULL unless `node` is such a function of one value. The result keeps float's precision. */
wick_node *wick_expand_function(wick_builder *b, const wick_node *node);

/* For an exponent that is a small whole number; else NULL. `x` may be an integer. */
wick_node *wick_expand_whole_power(wick_builder *b, wick_node *x, const wick_node *exponent);
wick_node *wick_expand_power(wick_builder *b, wick_node *x, wick_node *y);
wick_node *wick_expand_atan2(wick_builder *b, wick_node *y, wick_node *x);

#endif
