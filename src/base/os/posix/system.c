#define _GNU_SOURCE /* sched_getaffinity */
#include "base/os/system.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#include <xlocale.h>
#endif

#include "base/os/files.h"
#include "base/text.h"

double wick_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int wick_processor_count(void) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

const char *wick_environment(wick_context *ctx, const char *name) {
  (void)ctx;
  const char *value = getenv(name);
  return value && value[0] ? value : NULL;
}

const char *wick_own_path(wick_context *ctx) {
#ifdef __APPLE__
  char path[PATH_MAX];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) == 0 ? wick_os_real_path(ctx, path) : NULL;
#else
  return wick_os_real_path(ctx, "/proc/self/exe");
#endif
}

void wick_in_plain_locale(void (*body)(void *argument), void *argument) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
  body(argument);
  uselocale(callers);
  if (plain)
    freelocale(plain);
}

int wick_decode(wick_context *ctx, wick_bytes text, wick_wide_encoding encoding, wick_bytes *utf8) {
  size_t unread = text.size, room = text.size / 2 * 3; /* two bytes become at most three */
  char *from = (char *)text.data, *start = WICK_NEW(ctx, char, room + 1), *to = start;
  const char *name =
      wick_format(ctx, "UTF-%zu%s", 8 * encoding.unit, encoding.big_endian ? "BE" : "LE");
  iconv_t converter = iconv_open("UTF-8", name);
  if ((intptr_t)converter == -1)
    return ENOTSUP;
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  *utf8 = (wick_bytes){(const uint8_t *)start, (size_t)(to - start)};
  return unread ? EILSEQ : 0;
}

char **wick_start_program(wick_context *ctx, int *argc, char **argv) {
  (void)ctx, (void)argc;
  signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is reported like a full disk */
  return argv;
}

bool wick_is_terminal(FILE *stream) {
  return isatty(fileno(stream));
}
