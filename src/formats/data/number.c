#include "formats/data/number.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { LONGEST_NUMBER = 400 };
static const char digits[] = "0123456789", minus[] = "\xe2\x88\x92";

/* With two kinds of no-break space, and a typographic apostrophe. */
static const char *const separators[] = {",",           ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf",
                                         "\xe2\x80\x99"};

/* Copies "1,234,567.8" without `separator`, and returns how many it had. 0 if it is not grouped so.
 */
static int ungroup(const char *text, const char *separator, char *plain) {
  size_t sign = strspn(text, "+-"), first = strspn(text + sign, digits), gap = strlen(separator);
  if (first < 1 || first > 3 || text[sign] == '0')
    return 0;
  size_t length = sign + first;
  memcpy(plain, text, length);
  int count = 0;
  for (text += length; wick_starts_with(text, separator) && strspn(text + gap, digits) == 3;
       count++) {
    memcpy(plain + length, text + gap, 3);
    length += 3;
    text += gap + 3;
  }
  memcpy(plain + length, text, strlen(text) + 1);
  return !*text || (strchr(".,", *text) && *text != *separator) ? count : 0;
}

/* Changes `text`. */
static bool parse_plain(char *text, wick_written_number *number) {
  char *mark = strpbrk(text, ".,"), *end;
  if (mark) {
    number->decimal_mark = *mark;
    *mark = '.';
  }
  number->value = strtod(text, &end);
  return end != text && !*end;
}

bool wick_parse_number(const char *text, wick_written_number *number) {
  *number = (wick_written_number){0};
  if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
    number->value = strlen(text) == strlen("true");
    return true;
  }
  char written[LONGEST_NUMBER], plain[LONGEST_NUMBER];
  bool is_typographic = wick_starts_with(text, minus);
  text += is_typographic ? strlen(minus) - 1 : 0;
  size_t length = strlen(text);
  if (length >= sizeof written)
    return false;
  memcpy(written, text, length + 1);
  if (is_typographic)
    written[0] = '-';

  for (size_t i = 0; i < WICK_COUNT(separators); i++) {
    int groups = ungroup(written, separators[i], plain);
    if (groups == 0)
      continue;
    char mark = strchr(".,", *separators[i]) ? *separators[i] : '\0';
    if (mark && groups == 1 && !strpbrk(plain, ".,")) {
      parse_plain(written, number);
      *number = (wick_written_number){number->value, .doubtful_mark = mark,
                                      .grouped_value = strtod(plain, NULL)};
      return true;
    }
    number->is_grouped = true;
    number->decimal_mark = mark == '.' ? ',' : mark == ',' ? '.' : '\0';
    return parse_plain(plain, number);
  }
  return parse_plain(written, number);
}

bool wick_is_missing_number(const char *text) {
  static const char *const words[] = {"NA", "n/a", "N/A", "#N/A", "null", "NULL", "None"};
  for (size_t i = 0; i < WICK_COUNT(words); i++)
    if (wick_same(text, words[i]))
      return true;
  return text[0] == '#' && (wick_ends_with(text, "!") || wick_ends_with(text, "?"));
}
