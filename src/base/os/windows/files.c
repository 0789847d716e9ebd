#include "base/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <string.h>
#include <wchar.h>

#include "base/os/windows/wide.h"
#include "base/text.h"

const char wick_os_separators[] = "/\\";

bool wick_os_is_absolute(const char *path) {
  return path[0] && (strchr(wick_os_separators, path[0]) || path[1] == ':');
}

/* A path in this form may be longer than MAX_PATH. The second is for a server's share. */
static const wchar_t long_prefix[] = L"\\\\?\\", long_share_prefix[] = L"\\\\?\\UNC\\";

typedef struct wide_path {
  wchar_t text[WICK_LONGEST_PATH + WICK_COUNT(long_share_prefix)];
} wide_path;

static bool starts_with(const wchar_t *text, const wchar_t *prefix) {
  return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

/* Empty, and so the name of no file, if the path is too long. */
static wide_path widen(const char *path) {
  enum { LONGEST_PLAIN = MAX_PATH - 13 }; /* a folder must leave room for a short name */
  wchar_t given[WICK_LONGEST_PATH], full[WICK_LONGEST_PATH];
  wide_path wide = {0};
  if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, given, WICK_COUNT(given)))
    return wide;
  DWORD length = GetFullPathNameW(given, WICK_COUNT(full), full, NULL);
  if (length >= WICK_COUNT(full))
    return wide;
  if (length <= LONGEST_PLAIN || starts_with(full, long_prefix))
    wcscpy(wide.text, given);
  else if (starts_with(full, L"\\\\"))
    wcscat(wcscpy(wide.text, long_share_prefix), full + 2);
  else
    wcscat(wcscpy(wide.text, long_prefix), full);
  return wide;
}

static int error_of(BOOL succeeded) {
  return succeeded ? 0 : wick_last_error();
}

/* As on POSIX, others may still write, rename or remove the file, and it may be a folder. */
static int open_handle(const char *path, DWORD access, DWORD disposition, HANDLE *handle) {
  DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  *handle = CreateFileW(widen(path).text, access, sharing, NULL, disposition,
                        FILE_FLAG_BACKUP_SEMANTICS, NULL);
  return error_of(*handle != INVALID_HANDLE_VALUE);
}

static uint64_t joined(DWORD high, DWORD low) {
  return (uint64_t)high << 32 | low;
}

int wick_os_stat(const char *path, wick_os_status *status) {
  HANDLE handle;
  int error = open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, &handle);
  if (error)
    return error;
  BY_HANDLE_FILE_INFORMATION found;
  if (GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &found))
    *status = (wick_os_status){
        found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? WICK_OS_FOLDER : WICK_OS_REGULAR,
        joined(found.nFileSizeHigh, found.nFileSizeLow),
        (int64_t)joined(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime),
        found.dwVolumeSerialNumber, joined(found.nFileIndexHigh, found.nFileIndexLow)};
  else
    *status = (wick_os_status){WICK_OS_DEVICE_OR_PIPE};
  CloseHandle(handle);
  return 0;
}

/* For a folder, the right to write data is the right to add a file. */
int wick_os_check_writable(const char *path) {
  HANDLE handle;
  int error = open_handle(path, FILE_WRITE_DATA, OPEN_EXISTING, &handle);
  if (!error)
    CloseHandle(handle);
  return error;
}

const char *wick_os_real_path(wick_context *ctx, const char *path) {
  HANDLE handle;
  if (open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, &handle) != 0)
    return NULL;
  wchar_t real[WICK_LONGEST_PATH];
  DWORD length = GetFinalPathNameByHandleW(handle, real, WICK_COUNT(real), 0);
  CloseHandle(handle);
  if (length == 0 || length >= WICK_COUNT(real))
    return NULL;
  bool is_shared = starts_with(real, long_share_prefix);
  char *narrow = wick_to_utf8(ctx, real + wcslen(is_shared ? long_share_prefix : long_prefix));
  for (char *slash = narrow; (slash = strchr(slash, '\\'));)
    *slash = '/';
  return is_shared ? wick_format(ctx, "//%s", narrow) : narrow;
}

int wick_os_open(const char *path, FILE **file) {
  HANDLE handle;
  int error = open_handle(path, GENERIC_READ, OPEN_EXISTING, &handle);
  if (error)
    return error;
  int descriptor = _open_osfhandle((intptr_t)handle, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
  *file = descriptor < 0 ? NULL : _fdopen(descriptor, "rb");
  if (descriptor < 0)
    CloseHandle(handle);
  else if (!*file)
    _close(descriptor);
  return *file ? 0 : EMFILE;
}

static int write_with(const char *path, DWORD disposition, wick_bytes bytes) {
  enum { PIECE = 16 << 20 }; /* a share may refuse much more at once */
  HANDLE handle;
  int error = open_handle(path, GENERIC_WRITE, disposition, &handle);
  if (error)
    return error;
  DWORD written = 0;
  for (size_t done = 0; done < bytes.size && !error; done += written)
    error = error_of(WriteFile(handle, bytes.data + done, (DWORD)WICK_MIN(bytes.size - done, PIECE),
                               &written, NULL));
  CloseHandle(handle);
  return error;
}

int wick_os_write(const char *path, wick_bytes bytes) {
  return write_with(path, CREATE_ALWAYS, bytes);
}

/* The draft takes its permissions from the folder. */
int wick_os_write_draft(const char *folder, const char *draft, const char *target,
                        wick_bytes bytes) {
  (void)folder, (void)target;
  return write_with(draft, CREATE_NEW, bytes);
}

/* A file that is open cannot be replaced, and virus scanners open each new one for a moment. */
int wick_os_rename(const char *from, const char *to) {
  enum { ATTEMPTS = 20, PAUSE_MILLISECONDS = 25 };
  for (int attempt = 1;; attempt++) {
    int error = error_of(MoveFileExW(widen(from).text, widen(to).text, MOVEFILE_REPLACE_EXISTING));
    if (error != EACCES && error != EBUSY)
      return error;
    if (attempt == ATTEMPTS)
      return EBUSY;
    Sleep(PAUSE_MILLISECONDS);
  }
}

int wick_os_remove(const char *path) {
  wide_path wide = widen(path);
  return error_of(DeleteFileW(wide.text) || RemoveDirectoryW(wide.text));
}

int wick_os_touch(const char *path) {
  HANDLE handle;
  int error = open_handle(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, &handle);
  if (error)
    return error;
  FILETIME now;
  GetSystemTimeAsFileTime(&now);
  error = error_of(SetFileTime(handle, NULL, NULL, &now));
  CloseHandle(handle);
  return error;
}

/* Ctrl+C calls each handler on a new thread, and the last of them ends the process. */
static SRWLOCK busy = SRWLOCK_INIT;

static BOOL WINAPI wait_while_busy(DWORD event) {
  (void)event;
  AcquireSRWLockExclusive(&busy);
  ReleaseSRWLockExclusive(&busy);
  return FALSE;
}

int wick_os_undisturbed(int (*body)(void *argument), void *argument) {
  SetConsoleCtrlHandler(wait_while_busy, TRUE);
  AcquireSRWLockShared(&busy);
  int error = body(argument);
  ReleaseSRWLockShared(&busy);
  SetConsoleCtrlHandler(wait_while_busy, FALSE);
  return error;
}

long wick_os_process_id(void) {
  return (long)GetCurrentProcessId();
}

int wick_os_make_folder(const char *path) {
  return error_of(CreateDirectoryW(widen(path).text, NULL));
}

static void close_search(void *search) {
  FindClose(search);
}

int wick_os_list_folder(wick_context *ctx, const char *path, wick_paths *names) {
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(widen(wick_format(ctx, "%s/*", path)).text, &entry);
  if (search == INVALID_HANDLE_VALUE)
    return wick_last_error();
  wick_defer(ctx, close_search, search);
  do
    WICK_PUSH(ctx, names, wick_to_utf8(ctx, entry.cFileName));
  while (FindNextFileW(search, &entry));
  return 0;
}
