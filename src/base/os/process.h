/* Finding programs, and running one as a child. We write its standard input, and read its standard
 * output and error as one stream. */
#ifndef WICK_BASE_OS_PROCESS_H
#define WICK_BASE_OS_PROCESS_H

#include "base/list.h"

/* How the system names programs. */
typedef struct wick_program_names {
  const char *extension;      /* "" or ".exe" */
  const char *path_separator; /* between the folders of PATH */
  const char *python_scripts; /* the folder with a Python environment's programs */
} wick_program_names;

extern const wick_program_names wick_os_programs;

bool wick_is_program(const char *path);

typedef struct wick_process wick_process;

/* `arguments` ends with NULL, and starts with a path or with a name to find in PATH. Returns 0 or
 * an errno value. The process is ended with `ctx`. */
int wick_process_start(wick_context *ctx, const char *const *arguments, wick_process **process);
/* False if it no longer reads. */
bool wick_process_write(wick_process *process, const void *data, size_t size);
/* Whether there is output to read, or its end, within that time. */
bool wick_process_await(wick_process *process, int milliseconds);
/* Waits for at least one byte. Returns 0 at the end. */
size_t wick_process_read(wick_process *process, void *data, size_t size);
/* By default, a process is killed when it is ended. One that has to clean up only has its input
 * closed, and is waited for. */
void wick_process_allow_clean_up(wick_process *process, bool allowed);

#endif
