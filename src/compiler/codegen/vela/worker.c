#include "compiler/codegen/vela/worker.h"

#include <math.h>
#include <string.h>

#include "base/os/process.h"
#include "base/os/system.h"
#include "base/text.h"

enum { MOST_FIELDS = 4096, POLL_MILLISECONDS = 50 };
static const char mark[] = "\1wick\2"; /* as in worker.py */

struct wick_vela_worker {
  const char *python;
  wick_process *process;
  wick_text output; /* all but the messages */
};

wick_bytes wick_vela_worker_source(void) {
  static const uint8_t source[] = {
#include "vela_worker.inc"
  };
  return (wick_bytes){source, sizeof source};
}

const char *wick_last_line(wick_context *ctx, const char *output) {
  size_t end = strlen(output);
  while (end && strchr(" \t\r\n", output[end - 1]))
    end--;
  size_t start = end;
  while (start && output[start - 1] != '\n')
    start--;
  return wick_substring(ctx, output + start, end - start);
}

static _Noreturn void fail_as_lost(wick_context *ctx, wick_vela_worker *worker) {
  char rest[256];
  for (size_t size = 1; size && wick_process_await(worker->process, POLL_MILLISECONDS);) {
    size = wick_process_read(worker->process, rest, sizeof rest);
    wick_append(&worker->output, rest, size);
  }
  const char *output = wick_text_string(&worker->output);
  if (output[0])
    wick_tell(ctx, WICK_DETAIL, "%s", output);
  const char *cause = wick_last_line(ctx, output);
  wick_fail(ctx, WICK_VELA_FAILED,
            "Vela stopped%s%s; --verbose shows its output. To reinstall it, run\n"
            "    %s -m pip install --force-reinstall 'ethos-u-vela>=5.1'",
            cause[0] ? ": " : "", cause, worker->python);
}

static void send_all(wick_context *ctx, wick_vela_worker *worker, const void *data, size_t size) {
  if (!wick_process_write(worker->process, data, size))
    fail_as_lost(ctx, worker);
}

bool wick_vela_worker_await(wick_context *ctx, const wick_vela_worker *worker, double seconds) {
  for (double end = wick_seconds() + seconds; wick_seconds() < end;) {
    wick_fail_if_cancelled(ctx);
    if (wick_process_await(worker->process, POLL_MILLISECONDS))
      return true;
  }
  return false;
}

static void receive_all(wick_context *ctx, wick_vela_worker *worker, void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    wick_vela_worker_await(ctx, worker, INFINITY);
    size_t received = wick_process_read(worker->process, (char *)data + done, size - done);
    if (received == 0)
      fail_as_lost(ctx, worker);
    done += received;
  }
}

static void receive_mark(wick_context *ctx, wick_vela_worker *worker) {
  wick_text *output = &worker->output;
  size_t length = strlen(mark);
  while (output->size < length || memcmp(output->data + output->size - length, mark, length) != 0) {
    char next;
    receive_all(ctx, worker, &next, 1);
    wick_append(output, &next, 1);
  }
  output->size -= length;
  output->data[output->size] = '\0';
}

void wick_vela_worker_send(wick_context *ctx, wick_vela_worker *worker, wick_message message) {
  uint64_t *header = WICK_NEW(ctx, uint64_t, message.count + 1);
  header[0] = message.count;
  for (size_t i = 0; i < message.count; i++)
    header[i + 1] = message.items[i].size;
  send_all(ctx, worker, header, (message.count + 1) * sizeof *header);
  WICK_EACH(field, message)
    send_all(ctx, worker, field->data, field->size);
}

wick_message wick_vela_worker_receive(wick_context *ctx, wick_vela_worker *worker) {
  receive_mark(ctx, worker);
  uint64_t count;
  receive_all(ctx, worker, &count, sizeof count);
  if (count < 1 || count > MOST_FIELDS)
    fail_as_lost(ctx, worker);
  uint64_t *sizes = WICK_NEW(ctx, uint64_t, count);
  receive_all(ctx, worker, sizes, count * sizeof *sizes);
  wick_message message = {0};
  for (size_t i = 0; i < count; i++) {
    if (sizes[i] > UINT32_MAX)
      fail_as_lost(ctx, worker);
    uint8_t *data = WICK_NEW(ctx, uint8_t, sizes[i] + 1);
    receive_all(ctx, worker, data, sizes[i]);
    WICK_PUSH(ctx, &message, (wick_bytes){data, sizes[i]});
  }
  return message;
}

void wick_vela_worker_set_busy(wick_vela_worker *worker, bool busy) {
  wick_process_allow_clean_up(worker->process, busy);
}

wick_vela_worker *wick_vela_worker_start(wick_context *ctx, wick_vela_install install, bool lean) {
  const char *python = install.python;
  wick_vela_worker *worker = WICK_NEW(ctx, wick_vela_worker, 1);
  *worker = (wick_vela_worker){python, .output = {ctx}};

  wick_bytes source = wick_vela_worker_source();
  /* Without the empty entry of its path, Python imports nothing from the user's current folder. */
  const char *loader = wick_format(
      ctx, "import sys; sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read(%zu))",
      source.size);
  const char *arguments[] = {python, "-c", loader, lean ? "lean" : "whole", install.command, NULL};
  int error = wick_process_start(ctx, arguments, &worker->process);
  if (error)
    wick_fail(ctx, WICK_VELA_FAILED,
              "cannot start Vela's Python, '%s': %s; reinstall Vela with "
              "\"pip install 'ethos-u-vela>=5.1'\"",
              python, strerror(error));
  send_all(ctx, worker, source.data, source.size);
  return worker;
}
