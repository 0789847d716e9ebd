/* The operating system's files. Each function that returns an int gives 0 or an errno value, and
 * only those with a context can unwind. formats/file.h adds the messages. */
#ifndef WICK_BASE_OS_FILES_H
#define WICK_BASE_OS_FILES_H

#include <stdio.h>

#include "base/list.h"

/* Any of these parts a path. Wick itself joins with the slash. */
extern const char wick_os_separators[];
/* Whether the path names the same file in every current folder. */
bool wick_os_is_absolute(const char *path);

typedef enum wick_os_kind { WICK_OS_REGULAR, WICK_OS_FOLDER, WICK_OS_DEVICE_OR_PIPE } wick_os_kind;

typedef struct wick_os_status {
  wick_os_kind kind;
  uint64_t size;
  int64_t modified;      /* later is greater */
  uint64_t volume, file; /* together they identify it */
} wick_os_status;

/* Follows links. */
int wick_os_stat(const char *path, wick_os_status *status);
int wick_os_check_writable(const char *path);
/* Absolute, without links, and with slashes. NULL if it leads nowhere. */
const char *wick_os_real_path(wick_context *ctx, const char *path);

/* For reading bytes. Child processes do not inherit it. */
int wick_os_open(const char *path, FILE **file);
/* Writes over a file, a device or a pipe, in place. */
int wick_os_write(const char *path, wick_bytes bytes);
/* Writes the new file `draft` in `folder`, with the permissions of `target` if that exists. */
int wick_os_write_draft(const char *folder, const char *draft, const char *target,
                        wick_bytes bytes);
/* Replaces `to` in one step. */
int wick_os_rename(const char *from, const char *to);
/* Removes a file, or an empty folder. */
int wick_os_remove(const char *path);
/* Makes the present its time of modification. */
int wick_os_touch(const char *path);
/* Returns body(argument), which must not unwind. An interrupt waits until that has returned. */
int wick_os_undisturbed(int (*body)(void *argument), void *argument);
/* For the names of drafts. */
long wick_os_process_id(void);

typedef WICK_LIST(const char *) wick_paths;

int wick_os_make_folder(const char *path);
/* Appends the name of every entry, "." and ".." included. */
int wick_os_list_folder(wick_context *ctx, const char *path, wick_paths *names);

#endif
