#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for memfd_create() */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/file.h"

typedef struct attempt {
  wick_context *ctx;
  fuzz_step *step;
  wick_bytes input;
} attempt;

void fuzz_report(const char *finding) {
  fprintf(stderr, "FINDING: %s\n", finding);
  abort();
}

void fuzz_listen(void *user, wick_severity severity, const char *text) {
  (void)user, (void)severity, (void)text;
}

static void enter(void *argument) {
  const attempt *a = argument;
  uint8_t *copy = wick_alloc(a->ctx, a->input.size + 1, 1);
  memcpy(copy, a->input.data, a->input.size);
  a->step(a->ctx, (wick_bytes){copy, a->input.size});
}

void fuzz_try(fuzz_step *step, const uint8_t *data, size_t size) {
  wick_context *ctx = wick_context_create(fuzz_listen, NULL);
  wick_status status = wick_try(ctx, enter, &(attempt){ctx, step, {data, size}});
  if (status == WICK_INTERNAL)
    fuzz_report(wick_failure(ctx));
  if (getenv("WICK_FUZZ_EXPLAIN"))
    fprintf(stderr, "%s\n", status == WICK_OK ? "accepted" : wick_failure(ctx));
  wick_context_destroy(ctx);
}

static void close_file(void *descriptor) {
  close(*(int *)descriptor);
}

const char *fuzz_file(wick_context *ctx, wick_bytes bytes) {
  int *descriptor = WICK_NEW(ctx, int, 1);
  *descriptor = memfd_create("input", 0);
  wick_defer(ctx, close_file, descriptor);
  if (write(*descriptor, bytes.data, bytes.size) != (ssize_t)bytes.size)
    fuzz_report("cannot write the input to a file");
  return wick_format(ctx, "/proc/self/fd/%d", *descriptor);
}

wick_bytes fuzz_mend_checksum(wick_context *ctx, wick_bytes input) {
  uint8_t *copy = wick_duplicate(ctx, input.data, input.size);
  wick_rt_file file;
  if (wick_rt_open(&file, copy, input.size) == WICK_RT_OK && !wick_rt_checksum_holds(&file)) {
    size_t place = file.size - sizeof(wick_pte_trailer);
    ((wick_pte_trailer *)(copy + place))->checksum = wick_rt_checksum(copy, place / 4);
  }
  return (wick_bytes){copy, input.size};
}
