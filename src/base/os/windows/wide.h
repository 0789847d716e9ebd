/* Between Wick's UTF-8 and errno, and Windows' UTF-16 and error codes. */
#ifndef WICK_BASE_OS_WINDOWS_WIDE_H
#define WICK_BASE_OS_WINDOWS_WIDE_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/context.h"

enum { WICK_LONGEST_PATH = 4096 };

wchar_t *wick_to_utf16(wick_context *ctx, const char *text);
char *wick_to_utf8(wick_context *ctx, const wchar_t *text);

/* GetLastError(), as an errno value. */
int wick_last_error(void);

#endif
