/* A table of operators names several things in one string, parted by spaces: "sub subtract". */
#ifndef WICK_IMPORT_WORDS_H
#define WICK_IMPORT_WORDS_H

#include "base/context.h"
#include "wick/session.h"

wick_strings wick_split_words(wick_context *ctx, const char *words);
/* From 0, or -1 if it is none of them. */
int wick_word_position(const char *word, const char *words);

static inline bool wick_is_among(const char *word, const char *words) {
  return wick_word_position(word, words) >= 0;
}

#endif
