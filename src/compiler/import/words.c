#include "compiler/import/words.h"

#include <string.h>

#include "base/list.h"
#include "base/text.h"

static const char *next_word(const char *word) {
  word += strcspn(word, " ");
  return word + strspn(word, " ");
}

wick_strings wick_split_words(wick_context *ctx, const char *words) {
  WICK_LIST(const char *) list = {0};
  for (; *words; words = next_word(words))
    WICK_PUSH(ctx, &list, wick_substring(ctx, words, strcspn(words, " ")));
  return (wick_strings){list.items, list.count};
}

int wick_word_position(const char *word, const char *words) {
  for (int position = 0; *words; words = next_word(words), position++) {
    size_t length = strcspn(words, " ");
    if (strncmp(word, words, length) == 0 && !word[length])
      return position;
  }
  return -1;
}
