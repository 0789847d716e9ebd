#define _GNU_SOURCE /* O_TMPFILE */
#include "base/os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "base/text.h"

const char wick_os_separators[] = "/";

bool wick_os_is_absolute(const char *path) {
  return path[0] == '/';
}

static int error_of(int result) {
  return result == 0 ? 0 : errno;
}

int wick_os_stat(const char *path, wick_os_status *status) {
  struct stat found;
  if (stat(path, &found) != 0)
    return errno;
  wick_os_kind kind = S_ISREG(found.st_mode)   ? WICK_OS_REGULAR
                      : S_ISDIR(found.st_mode) ? WICK_OS_FOLDER
                                               : WICK_OS_DEVICE_OR_PIPE;
  *status = (wick_os_status){kind, (uint64_t)found.st_size, found.st_mtime, (uint64_t)found.st_dev,
                             found.st_ino};
  return 0;
}

int wick_os_check_writable(const char *path) {
  struct stat status;
  bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
  return error_of(access(path, is_folder ? W_OK | X_OK : W_OK));
}

const char *wick_os_real_path(wick_context *ctx, const char *path) {
  char resolved[PATH_MAX];
  return realpath(path, resolved) ? wick_format(ctx, "%s", resolved) : NULL;
}

int wick_os_open(const char *path, FILE **file) {
  *file = fopen(path, "rbe");
  return *file ? 0 : errno;
}

static int write_all(int descriptor, wick_bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    /* macOS refuses more than INT_MAX at once. */
    ssize_t written = write(descriptor, bytes.data + done, WICK_MIN(bytes.size - done, INT_MAX));
    if (written < 0 && errno != EINTR)
      return errno;
    done += (size_t)WICK_MAX(written, 0);
  }
  return 0;
}

static int write_with(const char *path, int flags, wick_bytes bytes) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
  if (descriptor < 0)
    return errno;
  int error = write_all(descriptor, bytes);
  return close(descriptor) != 0 && !error ? errno : error;
}

int wick_os_write(const char *path, wick_bytes bytes) {
  return write_with(path, O_TRUNC, bytes);
}

/* Where the system allows it, the draft has no name until it is complete, so that not even a killed
 * process leaves part of one behind. */
static int write_new(const char *folder, const char *draft, wick_bytes bytes) {
#ifdef O_TMPFILE
  int nameless = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (nameless >= 0) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", nameless);
    int error = write_all(nameless, bytes);
    bool linked = !error && linkat(AT_FDCWD, link, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0;
    close(nameless);
    if (error || linked)
      return error;
  }
#else
  (void)folder;
#endif
  return write_with(draft, O_EXCL, bytes);
}

int wick_os_write_draft(const char *folder, const char *draft, const char *target,
                        wick_bytes bytes) {
  int error = write_new(folder, draft, bytes);
  struct stat old;
  if (!error && stat(target, &old) == 0)
    chmod(draft, old.st_mode & 0777);
  return error;
}

int wick_os_rename(const char *from, const char *to) {
  return error_of(rename(from, to));
}

int wick_os_remove(const char *path) {
  return error_of(remove(path));
}

int wick_os_touch(const char *path) {
  return error_of(utime(path, NULL));
}

int wick_os_undisturbed(int (*body)(void *argument), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  int error = body(argument);
  if (error == EFBIG && sigpending(&all) == 0 && sigismember(&all, SIGXFSZ)) {
    int taken; /* it would end the process before the failure is reported */
    sigemptyset(&all);
    sigaddset(&all, SIGXFSZ);
    sigwait(&all, &taken);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

long wick_os_process_id(void) {
  return getpid();
}

int wick_os_make_folder(const char *path) {
  return error_of(mkdir(path, 0777));
}

static void close_folder(void *folder) {
  closedir(folder);
}

int wick_os_list_folder(wick_context *ctx, const char *path, wick_paths *names) {
  DIR *folder = opendir(path);
  if (!folder)
    return errno;
  wick_defer(ctx, close_folder, folder);
  for (const struct dirent *entry; (entry = readdir(folder));)
    WICK_PUSH(ctx, names, wick_format(ctx, "%s", entry->d_name));
  return 0;
}
