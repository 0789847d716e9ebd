#include "temporary.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "support.h"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

static void remove_folder(void *path) {
  nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *temporary_folder(wick_context *ctx) {
  const char *parent = getenv("TMPDIR");
  char *path = (char *)wick_format(ctx, "%s/wick t\xc3\xa9st XXXXXX", parent ? parent : "/tmp");
  assert_non_null(mkdtemp(path));
  wick_defer(ctx, remove_folder, path);
  return path;
}

const char *put_file(wick_context *ctx, const char *folder, const char *name, wick_bytes bytes) {
  const char *path = wick_format(ctx, "%s/%s", folder, name);
  wick_write_file(ctx, path, bytes);
  return path;
}

wick_bytes text_bytes(const char *text) {
  return (wick_bytes){(const uint8_t *)text, strlen(text)};
}

void assert_fails(wick_context *ctx, void (*body)(void *argument), void *argument,
                  const char *part) {
  if (wick_try(ctx, body, argument) == WICK_OK)
    fail_msg("succeeded, but should have failed with: %s", part);
  if (!strstr(wick_failure(ctx), part))
    fail_msg("failed without '%s': %s", part, wick_failure(ctx));
}
