#include "support.h"

#include "formats/text_file.h"
#include "temporary.h"

#define BYTES(literal)                                                                             \
  { (const uint8_t *)(literal), sizeof(literal) - 1 }

typedef struct example {
  wick_bytes file;
  const char *expected;
} example;

/* The encoded forms are those of Python's str.encode(). */
static void every_way_of_saving_gives_the_same_text(wick_context *ctx) {
  static const example examples[] = {
      {BYTES(""), ""},
      {BYTES("x\r\ny\rz\n\r\n"), "x\ny\nz\n\n"},
      {BYTES("\xef\xbb\xbfx\xc2\xb5"), "x\xc2\xb5"},
      {BYTES("; 5 \xb5s\n"), "; 5 \xb5s\n"},
      {BYTES("\xff\xfe"), ""},
      {BYTES("\xff\xfex\0\xb5\0\r\0\n\0"), "x\xc2\xb5\n"},
      {BYTES("\xfe\xff\0x\0\xb5\0\r\0\n"), "x\xc2\xb5\n"},
      {BYTES("x\0\xb5\0"), "x\xc2\xb5"},
      {BYTES("\0x\0\xb5"), "x\xc2\xb5"},
      {BYTES("\xff\xfe\xac\x20\xac\x20\xac\x20"), "\xe2\x82\xac\xe2\x82\xac\xe2\x82\xac"},
      {BYTES("\xff\xfe\x3d\xd8\x00\xde"), "\xf0\x9f\x98\x80"},
#ifndef _WIN32 /* which has no UTF-32 */
      {BYTES("\xff\xfe\0\0x\0\0\0"), "x"},
#endif
  };
  const char *folder = temporary_folder(ctx);
  for (const example *e = examples; e < examples + WICK_COUNT(examples); e++)
    assert_string_equal(wick_read_text_file(ctx, put_file(ctx, folder, "a", e->file)), e->expected);
}

typedef struct request {
  wick_context *ctx;
  const char *path;
} request;

static void read_request(void *argument) {
  const request *r = argument;
  wick_read_text_file(r->ctx, r->path);
}

static void what_is_not_text_is_refused(wick_context *ctx) {
  static const example examples[] = {
      {BYTES("\xff\xfex\0y"), "starts as UTF-16 text, but is not that"},
      {BYTES("\xff\xfe\x3d\xd8x\0"), "starts as UTF-16 text, but is not that"},
      {BYTES("xy\0z"), "holds a zero byte"},
      {BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
  };
  const char *folder = temporary_folder(ctx);
  for (const example *e = examples; e < examples + WICK_COUNT(examples); e++)
    assert_fails(ctx, read_request, &(request){ctx, put_file(ctx, folder, "a", e->file)},
                 e->expected);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_way_of_saving_gives_the_same_text),
      TEST(what_is_not_text_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
