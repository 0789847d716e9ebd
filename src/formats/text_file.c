#include "formats/text_file.h"

#include <errno.h>
#include <string.h>

#include "base/os/system.h"
#include "formats/file.h"
#include "formats/file_kind.h"

static bool starts_with(wick_bytes file, const char *mark, size_t size) {
  return file.size >= size && memcmp(file.data, mark, size) == 0;
}

/* With a unit of 0 if its characters are not wider than a byte. */
static wick_wide_encoding wide_encoding(wick_bytes file) {
  if (starts_with(file, "\xff\xfe\0\0", 4) || starts_with(file, "\0\0\xfe\xff", 4))
    return (wick_wide_encoding){4, file.data[0] == 0};
  if (starts_with(file, "\xff\xfe", 2) || starts_with(file, "\xfe\xff", 2))
    return (wick_wide_encoding){2, file.data[0] == 0xfe};
  /* With no mark, a first character that is ASCII shows the byte order. */
  if (file.size >= 2 && !file.data[0] != !file.data[1])
    return (wick_wide_encoding){2, file.data[0] == 0};
  return (wick_wide_encoding){0};
}

static wick_bytes decode(wick_context *ctx, const char *path, wick_bytes file,
                         wick_wide_encoding encoding) {
  int error = wick_decode(ctx, file, encoding, &file), bits = 8 * (int)encoding.unit;
  if (error == EILSEQ)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' starts as UTF-%d text, but is not that; save it as UTF-8",
              path, bits);
  if (error)
    wick_fail(ctx, WICK_UNSUPPORTED, "this system cannot decode UTF-%d; save '%s' as UTF-8", bits,
              path);
  return file;
}

static void unify_line_ends(char *text) {
  char *to = text;
  for (const char *from = text; *from; from++)
    if (*from != '\r')
      *to++ = *from;
    else if (from[1] != '\n')
      *to++ = '\n';
  *to = '\0';
}

const char *wick_read_text_file(wick_context *ctx, const char *path) {
  wick_bytes file = wick_read_file(ctx, path);
  wick_wide_encoding encoding = wide_encoding(file);
  if (encoding.unit)
    file = decode(ctx, path, file, encoding);
  if (starts_with(file, "\xef\xbb\xbf", 3))
    file = (wick_bytes){file.data + 3, file.size - 3};
  wick_refuse_placeholder(ctx, path, file);
  char *text = (char *)file.data;
  if (strlen(text) != file.size)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is not text, as it holds a zero byte; save it as UTF-8",
              path);
  unify_line_ends(text);
  return text;
}
