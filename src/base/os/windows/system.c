#include "base/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/windows/wide.h"

#include <shellapi.h>

double wick_seconds(void) {
  LARGE_INTEGER ticks, frequency;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&frequency);
  return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

int wick_processor_count(void) {
  DWORD_PTR allowed = 0, all;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed ? __builtin_popcountll(allowed) : (int)GetActiveProcessorCount(0);
}

const char *wick_environment(wick_context *ctx, const char *name) {
  const wchar_t *wide_name = wick_to_utf16(ctx, name);
  DWORD size = GetEnvironmentVariableW(wide_name, NULL, 0);
  wchar_t *value = WICK_NEW(ctx, wchar_t, size + 1);
  GetEnvironmentVariableW(wide_name, value, size);
  return value[0] ? wick_to_utf8(ctx, value) : NULL;
}

const char *wick_own_path(wick_context *ctx) {
  wchar_t path[WICK_LONGEST_PATH];
  DWORD length = GetModuleFileNameW(NULL, path, WICK_COUNT(path));
  return length && length < WICK_COUNT(path) ? wick_to_utf8(ctx, path) : NULL;
}

void wick_in_plain_locale(void (*body)(void *argument), void *argument) {
  char callers[1024];
  snprintf(callers, sizeof callers, "%s", setlocale(LC_ALL, NULL));
  if (strcmp(callers, "C") == 0) {
    body(argument);
    return;
  }
  int sharing = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
  setlocale(LC_ALL, "C");
  body(argument);
  setlocale(LC_ALL, callers);
  _configthreadlocale(sharing);
}

int wick_decode(wick_context *ctx, wick_bytes text, wick_wide_encoding encoding, wick_bytes *utf8) {
  if (encoding.unit != sizeof(wchar_t) || text.size > INT_MAX / 2)
    return ENOTSUP;
  int count = (int)text.size / 2;
  wchar_t *units = wick_duplicate(ctx, text.data, text.size);
  for (int i = 0; encoding.big_endian && i < count; i++)
    units[i] = __builtin_bswap16(units[i]);
  char *start = WICK_NEW(ctx, char, 3 * count + 1);
  int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, units, count, start, 3 * count,
                                 NULL, NULL);
  *utf8 = (wick_bytes){(const uint8_t *)start, (size_t)size};
  return size == 0 || text.size % 2 ? EILSEQ : 0;
}

/* The console outlives the program. */
static void restore_code_page(void *code_page) {
  fflush(stdout);
  SetConsoleOutputCP(*(UINT *)code_page);
}

static void free_words(void *words) {
  LocalFree(words);
}

char **wick_start_program(wick_context *ctx, int *argc, char **argv) {
  _setmode(_fileno(stdout), _O_BINARY);
  _setmode(_fileno(stderr), _O_BINARY);
  UINT code_page = GetConsoleOutputCP();
  wick_defer(ctx, restore_code_page, wick_duplicate(ctx, &code_page, sizeof code_page));
  SetConsoleOutputCP(CP_UTF8);

  /* main()'s own arguments have lost the letters that are not in the system's code page. */
  wchar_t **words = CommandLineToArgvW(GetCommandLineW(), argc);
  if (!words)
    wick_fail(ctx, WICK_NO_MEMORY, "out of memory");
  wick_defer(ctx, free_words, words);
  argv = WICK_NEW(ctx, char *, *argc + 1);
  for (int i = 0; i < *argc; i++)
    argv[i] = wick_to_utf8(ctx, words[i]);
  return argv;
}

bool wick_is_terminal(FILE *stream) {
  HANDLE console = (HANDLE)_get_osfhandle(_fileno(stream));
  DWORD mode;
  return GetConsoleMode(console, &mode) &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}
