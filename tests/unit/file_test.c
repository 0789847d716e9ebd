#include "support.h"

#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#endif

#include "base/text.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "formats/zip.h"
#include "temporary.h"

typedef struct request {
  wick_context *ctx;
  const char *path;
  wick_bytes bytes;
} request;

static void write_request(void *argument) {
  const request *r = argument;
  wick_write_file(r->ctx, r->path, r->bytes);
}

static void require_model(void *argument) {
  const request *r = argument;
  wick_require_file(r->ctx, r->path, WICK_FILE_PT2);
}

#ifdef _WIN32
static void a_file_in_use_is_named_and_stays_whole(wick_context *ctx) {
  const char *folder = temporary_folder(ctx);
  request r = {ctx, put_file(ctx, folder, "file", text_bytes("old")), text_bytes("new")};
  wick_open_file(ctx, r.path);
  assert_fails(ctx, write_request, &r, "another program has it open");
  assert_string_equal(wick_read_file(ctx, r.path).data, "old");
  assert_int_equal(all_entries(ctx, folder).count, 1);
}

static void backslashes_part_a_path(wick_context *ctx) {
  const char *folder = temporary_folder(ctx), *inner = wick_format(ctx, "%s\\a\\b\\", folder);
  wick_make_folder(ctx, inner);
  const char *path = wick_format(ctx, "%sFILE.txt", inner);
  wick_write_file(ctx, path, text_bytes("x"));
  assert_string_equal(wick_base_name(path), "FILE.txt");
  assert_string_equal(wick_list_folder(ctx, inner).items[0], path);
  assert_true(wick_is_same_file(path, wick_format(ctx, "%s/a/b/file.TXT", folder)));
  assert_true(wick_ends_with(wick_os_real_path(ctx, path), "/a/b/FILE.txt"));
}
#else
static void a_file_is_replaced_through_its_link_and_keeps_its_mode(wick_context *ctx) {
  const char *folder = temporary_folder(ctx), *link = wick_format(ctx, "%s/link", folder);
  const char *path = put_file(ctx, folder, "file", text_bytes("old"));
  assert_int_equal(chmod(path, 0640), 0);
  assert_int_equal(symlink("file", link), 0);
  wick_write_file(ctx, link, text_bytes("new"));
  assert_string_equal(wick_read_file(ctx, path).data, "new");
  struct stat status;
  assert_int_equal(stat(path, &status), 0);
  assert_int_equal(status.st_mode & 0777, 0640);
  assert_int_equal(all_entries(ctx, folder).count, 2);
}

static void a_failed_write_leaves_the_old_file_and_no_other(wick_context *ctx) {
  const char *folder = temporary_folder(ctx);
  request r = {
      ctx, put_file(ctx, folder, "file", text_bytes("old")), {wick_alloc(ctx, 9000, 1), 9000}};
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
  wick_status status = wick_try(ctx, write_request, &r);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_int_equal(status, WICK_IO_ERROR);
  assert_string_equal(wick_read_file(ctx, r.path).data, "old");
  assert_int_equal(all_entries(ctx, folder).count, 1);
}

static void an_interrupt_leaves_a_whole_file_and_no_other(wick_context *ctx) {
  enum { SIZE = 1 << 20 };
  const char *folder = temporary_folder(ctx);
  wick_bytes bytes = {wick_alloc(ctx, SIZE, 1), SIZE};
  const char *path = put_file(ctx, folder, "file", bytes);
  for (long round = 0; round < 8; round++) {
    pid_t child = fork();
    if (child == 0)
      for (;;)
        wick_write_file(ctx, path, bytes);
    assert_true(child > 0);
    nanosleep(&(struct timespec){0, 2000000 + 700000 * round}, NULL);
    kill(child, SIGTERM);
    waitpid(child, NULL, 0);
    assert_int_equal(wick_read_file(ctx, path).size, SIZE);
    assert_int_equal(all_entries(ctx, folder).count, 1);
  }
}

static void a_read_only_folder_is_named(wick_context *ctx) {
  enum { NOBODY = 65534 };
  const char *folder = temporary_folder(ctx);
  request r = {ctx, wick_format(ctx, "%s/file", folder), text_bytes("new")};
  assert_int_equal(chmod(folder, 0555), 0);
  pid_t child = fork();
  if (child == 0) { /* root may write anywhere */
    bool refused = (getuid() != 0 || setuid(NOBODY) == 0) && wick_try(ctx, write_request, &r) &&
                   strstr(wick_failure(ctx), "read-only");
    _exit(!refused);
  }
  int status;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}
#endif

static void a_path_may_be_long(wick_context *ctx) {
  const char *folder = wick_format(ctx, "%s/%0200d/%0200d", temporary_folder(ctx), 1, 2);
  wick_make_folder(ctx, folder);
  put_file(ctx, folder, "file", text_bytes("old"));
  const char *path = put_file(ctx, folder, "file", text_bytes("new"));
  assert_string_equal(wick_read_file(ctx, path).data, "new");
  assert_int_equal(all_entries(ctx, folder).count, 1);
}

static void other_failures_to_write_are_named(wick_context *ctx) {
  const char *folder = temporary_folder(ctx), *file = put_file(ctx, folder, "file", text_bytes(""));
  const char *const cases[][2] = {
      {folder, "it is a folder"},
      {wick_format(ctx, "%s/no/file", folder), "does not exist"},
#ifdef _WIN32
      {wick_format(ctx, "%s/file", file), "cannot write"}, /* Windows does not say why */
      {wick_format(ctx, "%s/what?", folder), "does not allow that name"},
#else
      {wick_format(ctx, "%s/file", file), "not a folder"},
#endif
#ifdef __linux__
      {"/dev/full", "the disk is full"},
#endif
  };
  for (size_t i = 0; i < WICK_COUNT(cases); i++)
    assert_fails(ctx, write_request, &(request){ctx, cases[i][0], text_bytes("x")}, cases[i][1]);
}

static void folders_are_made_and_listed_in_order(wick_context *ctx) {
  const char *folder = wick_format(ctx, "%s/a/b/", temporary_folder(ctx));
  wick_make_folder(ctx, folder);
  wick_make_folder(ctx, folder);
  const char *const names[] = {"b", ".hidden", "C", "a"};
  for (size_t i = 0; i < WICK_COUNT(names); i++)
    put_file(ctx, folder, names[i], text_bytes(""));
  wick_paths paths = wick_list_folder(ctx, folder);
  assert_int_equal(paths.count, 3);
  assert_string_equal(wick_base_name(paths.items[0]), "C");
  assert_string_equal(wick_base_name(paths.items[2]), "b");
}

static wick_bytes zip_with(wick_context *ctx, const char *name) {
  return wick_zip_pack(ctx, &(wick_zip_entry){name, text_bytes("x")}, 1);
}

static void a_wrong_file_is_known_by_its_contents(wick_context *ctx) {
  const struct {
    wick_bytes bytes;
    const char *message;
  } cases[] = {
      {text_bytes("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
      {text_bytes("\n<!DOCTYPE html>"), "a web page"},
      {text_bytes("\x1c\1\1\1TFL3"), "TensorFlow Lite"},
      {text_bytes("\x08\x09\x12\x07pytorch"), "ONNX"},
      {text_bytes("\x80\2\x8a"), "torch.save()"},
      {text_bytes("PK\3\4 and no more"), "truncated"},
      {text_bytes(""), "empty"},
      {zip_with(ctx, "model/data.pkl"), "torch.save()"},
      {zip_with(ctx, "model/constants.pkl"), "TorchScript"},
      {zip_with(ctx, "serialized_exported_program.json"), "2.8 or older"},
      {zip_with(ctx, "model/data/weights/model.pt"), "2.8 or older"},
      {zip_with(ctx, "model.pt2"), "unpack it"},
  };
  const char *folder = temporary_folder(ctx);
  for (size_t i = 0; i < WICK_COUNT(cases); i++)
    assert_fails(ctx, require_model,
                 &(request){ctx, put_file(ctx, folder, "model.pt2", cases[i].bytes)},
                 cases[i].message);
}

int main(void) {
  const struct CMUnitTest tests[] = {
#ifdef _WIN32
      TEST(a_file_in_use_is_named_and_stays_whole),
      TEST(backslashes_part_a_path),
#else
      TEST(a_file_is_replaced_through_its_link_and_keeps_its_mode),
      TEST(a_failed_write_leaves_the_old_file_and_no_other),
      TEST(an_interrupt_leaves_a_whole_file_and_no_other),
      TEST(a_read_only_folder_is_named),
#endif
      TEST(a_path_may_be_long),
      TEST(other_failures_to_write_are_named),
      TEST(folders_are_made_and_listed_in_order),
      TEST(a_wrong_file_is_known_by_its_contents),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
