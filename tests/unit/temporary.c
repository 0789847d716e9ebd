#include "temporary.h"

#include <errno.h>
#include <string.h>

#include "base/os/system.h"
#include "base/text.h"
#include "formats/file.h"
#include "support.h"

wick_paths all_entries(wick_context *ctx, const char *folder) {
  wick_paths names = {0}, paths = {0};
  assert_int_equal(wick_os_list_folder(ctx, folder, &names), 0);
  WICK_EACH(name, names)
    if (!wick_same(*name, ".") && !wick_same(*name, ".."))
      WICK_PUSH(ctx, &paths, wick_format(ctx, "%s/%s", folder, *name));
  return paths;
}

static void remove_tree(void *path) {
  wick_os_status status;
  if (wick_os_remove(path) == 0 || wick_os_stat(path, &status) != 0 ||
      status.kind != WICK_OS_FOLDER)
    return;
  wick_context *ctx = wick_context_create(NULL, NULL);
  wick_paths entries = all_entries(ctx, path);
  WICK_EACH(entry, entries)
    remove_tree((void *)*entry);
  wick_context_destroy(ctx);
  wick_os_remove(path);
}

/* No code page of Windows has all the letters of its name. */
const char *temporary_folder(wick_context *ctx) {
  const char *parent = wick_environment(ctx, "TMPDIR");
  parent = parent ? parent : wick_environment(ctx, "TEMP");
  for (int attempt = 0;; attempt++) {
    const char *path = wick_format(ctx, "%s/wick t\xc3\xa9st \xce\xa9\xe6\x97\xa5 %ld-%d",
                                   parent ? parent : "/tmp", wick_os_process_id(), attempt);
    int error = wick_os_make_folder(path);
    if (error == EEXIST)
      continue;
    assert_int_equal(error, 0);
    wick_defer(ctx, remove_tree, (void *)path);
    return path;
  }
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
