#include "base/os/process.h"

#include <string.h>

#include "base/os/files.h"
#include "base/os/system.h"
#include "base/os/windows/wide.h"
#include "base/text.h"

enum { PIPE_BYTES = 1 << 20 };

const wick_program_names wick_os_programs = {".exe", ";", "Scripts"};

bool wick_is_program(const char *path) {
  wick_os_status status;
  return wick_os_stat(path, &status) == 0 && status.kind == WICK_OS_REGULAR;
}

struct wick_process {
  HANDLE process, input, output;
  bool may_clean_up;
};

/* As CommandLineToArgvW() reads it: backslashes are doubled only before a quote. */
static void append_quoted(wick_text *line, const char *word) {
  wick_print(line, "%s\"", line->size ? " " : "");
  for (;; word++) {
    size_t slashes = strspn(word, "\\");
    wick_append(line, word, slashes);
    if (!word[slashes] || word[slashes] == '"')
      wick_append(line, word, slashes);
    word += slashes;
    if (!*word)
      break;
    wick_print(line, "%s%c", *word == '"' ? "\\" : "", *word);
  }
  wick_print(line, "\"");
}

/* The child inherits its ends of the pipes and no other handle, so that it holds no other child's
 * pipe open. */
static int spawn(wchar_t *line, HANDLE ends[2], LPPROC_THREAD_ATTRIBUTE_LIST attributes,
                 SIZE_T attributes_size, HANDLE *process) {
  if (!InitializeProcThreadAttributeList(attributes, 1, 0, &attributes_size))
    return wick_last_error();
  STARTUPINFOEXW start = {{.cb = sizeof start,
                           .dwFlags = STARTF_USESTDHANDLES,
                           .hStdInput = ends[0],
                           .hStdOutput = ends[1],
                           .hStdError = ends[1]},
                          attributes};
  PROCESS_INFORMATION child = {0};
  bool started =
      SetHandleInformation(ends[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
      SetHandleInformation(ends[1], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
      UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, ends,
                                2 * sizeof *ends, NULL, NULL) &&
      CreateProcessW(NULL, line, NULL, NULL, TRUE, EXTENDED_STARTUPINFO_PRESENT | CREATE_NO_WINDOW,
                     NULL, NULL, &start.StartupInfo, &child);
  int error = started ? 0 : wick_last_error();
  DeleteProcThreadAttributeList(attributes);
  if (started)
    CloseHandle(child.hThread);
  *process = child.hProcess;
  return error;
}

static void close_if_open(HANDLE handle) {
  if (handle)
    CloseHandle(handle);
}

static void end_process(void *resource) {
  const wick_process *process = resource;
  close_if_open(process->input);
  close_if_open(process->output);
  if (!process->process)
    return;
  if (!process->may_clean_up)
    TerminateProcess(process->process, 1);
  WaitForSingleObject(process->process, INFINITE);
  CloseHandle(process->process);
}

int wick_process_start(wick_context *ctx, const char *const *arguments, wick_process **process) {
  wick_text line = {ctx};
  while (*arguments)
    append_quoted(&line, *arguments++);
  wchar_t *wide_line = wick_to_utf16(ctx, line.data);
  SIZE_T attributes_size = 0;
  InitializeProcThreadAttributeList(NULL, 1, 0, &attributes_size);
  void *attributes = wick_alloc(ctx, attributes_size, 1);
  wick_process *started = *process = WICK_NEW(ctx, wick_process, 1);
  wick_defer(ctx, end_process, started);

  HANDLE ends[2] = {0};
  bool has_pipes = CreatePipe(&ends[0], &started->input, NULL, PIPE_BYTES) &&
                   CreatePipe(&started->output, &ends[1], NULL, PIPE_BYTES);
  int error = has_pipes ? spawn(wide_line, ends, attributes, attributes_size, &started->process)
                        : wick_last_error();
  close_if_open(ends[0]);
  close_if_open(ends[1]);
  return error;
}

bool wick_process_write(wick_process *process, const void *data, size_t size) {
  DWORD written;
  for (size_t done = 0; done < size; done += written)
    if (!WriteFile(process->input, (const char *)data + done,
                   (DWORD)WICK_MIN(size - done, PIPE_BYTES), &written, NULL))
      return false;
  return true;
}

/* An anonymous pipe cannot be waited for. */
bool wick_process_await(wick_process *process, int milliseconds) {
  for (double end = wick_seconds() + milliseconds / 1e3;; Sleep(1)) {
    DWORD waiting;
    if (!PeekNamedPipe(process->output, NULL, 0, NULL, &waiting, NULL) || waiting)
      return true;
    if (wick_seconds() >= end)
      return false;
  }
}

size_t wick_process_read(wick_process *process, void *data, size_t size) {
  DWORD received;
  do /* an empty write ends a read too */
    if (!ReadFile(process->output, data, (DWORD)WICK_MIN(size, PIPE_BYTES), &received, NULL))
      return 0;
  while (received == 0);
  return received;
}

void wick_process_allow_clean_up(wick_process *process, bool allowed) {
  process->may_clean_up = allowed;
}
