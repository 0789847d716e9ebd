#include "base/suggest.h"

#include <string.h>

#include "base/text.h"

enum { LONGEST_WORD = 63 };

static bool alike(char a, char b) {
  bool letter = (a | 0x20) >= 'a' && (a | 0x20) <= 'z';
  return a == b || (letter && (a ^ b) == 0x20) || (a == '_' && b == '-');
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
  uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
  for (size_t i = 0; i <= a_length; i++)
    for (size_t j = 0; j <= b_length; j++) {
      int least = (int)(i + j);
      if (i && j) {
        least = WICK_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
        least = WICK_MIN(least, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
      }
      if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
        least = WICK_MIN(least, cost[i - 2][j - 2] + 1);
      cost[i][j] = (uint8_t)least;
    }
  return cost[a_length][b_length];
}

void wick_consider(wick_suggestion *suggestion, const char *word) {
  const char *typed = suggestion->typed + strspn(suggestion->typed, "-");
  const char *bare = word + strspn(word, "-");
  size_t typed_length = strlen(typed), length = strlen(bare);
  if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
    return;
  size_t distance = edit_distance(typed, typed_length, bare, length);
  bool close = distance <= (WICK_MIN(typed_length, length) + 1) / 3;
  bool abbreviated = typed_length >= 3 && strstr(bare, typed);
  if ((close || abbreviated) && (!suggestion->best || distance < suggestion->distance)) {
    suggestion->best = word;
    suggestion->distance = distance;
  }
}

const char *wick_suggestion_text(wick_context *ctx, const wick_suggestion *suggestion,
                                 const char *otherwise) {
  return suggestion->best ? wick_format(ctx, "did you mean '%s'?", suggestion->best) : otherwise;
}
