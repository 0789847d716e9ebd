/* Finding what a mistyped word was meant to be. */
#ifndef WICK_BASE_SUGGEST_H
#define WICK_BASE_SUGGEST_H

#include "base/context.h"

/* Start one as `wick_suggestion s = {typed};`, then let it consider each valid word. */
typedef struct wick_suggestion {
  const char *typed;
  const char *best; /* NULL while nothing is close */
  size_t distance;
} wick_suggestion;

void wick_consider(wick_suggestion *suggestion, const char *word);

/* "did you mean 'WORD'?", or `otherwise` if nothing was close. */
const char *wick_suggestion_text(wick_context *ctx, const wick_suggestion *suggestion,
                                 const char *otherwise);

#endif
