/* A number as a spreadsheet shows it, in any locale. */
#ifndef WICK_FORMATS_DATA_NUMBER_H
#define WICK_FORMATS_DATA_NUMBER_H

#include <stdbool.h>

typedef struct wick_written_number {
  double value;
  /* '.' or ',' if the text shows which of them is its decimal mark, and otherwise 0. */
  char decimal_mark;
  bool is_grouped; /* it surely has separators of thousands */
  /* The mark of "1,234" or "1.234", which `value` takes as a decimal one; otherwise 0. */
  char doubtful_mark;
  double grouped_value; /* if that mark separates thousands */
} wick_written_number;

/* Also takes a typographic minus, and the words that stand for bools. */
bool wick_parse_number(const char *text, wick_written_number *number);
/* Whether a spreadsheet or a program writes this in place of a number that it lacks. */
bool wick_is_missing_number(const char *text);

#endif
