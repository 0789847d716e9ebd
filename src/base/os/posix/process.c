#include "base/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/files.h"

extern char **environ;

const wick_program_names wick_os_programs = {"", ":", "bin"};

bool wick_is_program(const char *path) {
  wick_os_status status;
  return access(path, X_OK) == 0 && wick_os_stat(path, &status) == 0 &&
         status.kind == WICK_OS_REGULAR;
}

/* Unlike a pipe, a socket can be written with no risk of SIGPIPE. */
struct wick_process {
  pid_t pid;
  int socket;
  bool may_clean_up;
};

static int open_sockets(int ends[2]) {
#ifdef __APPLE__
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
    return errno;
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  fcntl(ends[1], F_SETFD, FD_CLOEXEC);
  setsockopt(ends[0], SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
  return 0;
#else
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
#endif
}

static int spawn(const char *const *arguments, int socket, pid_t *pid) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error)
    return error;
  for (int standard = STDIN_FILENO; !error && standard <= STDERR_FILENO; standard++)
    error = posix_spawn_file_actions_adddup2(&actions, socket, standard);
  if (!error)
    error = posix_spawnp(pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static void end_process(void *resource) {
  const wick_process *process = resource;
  shutdown(process->socket, SHUT_RDWR);
  if (!process->may_clean_up)
    kill(process->pid, SIGKILL);
  while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR) {
  }
  close(process->socket);
}

int wick_process_start(wick_context *ctx, const char *const *arguments, wick_process **process) {
  wick_process *started = *process = WICK_NEW(ctx, wick_process, 1);
  int ends[2], error = open_sockets(ends);
  if (error)
    return error;
  started->socket = ends[0];
  error = spawn(arguments, ends[1], &started->pid);
  close(ends[1]);
  if (error)
    close(ends[0]);
  else
    wick_defer(ctx, end_process, started);
  return error;
}

bool wick_process_write(wick_process *process, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t sent = send(process->socket, (const char *)data + done, WICK_MIN(size - done, INT_MAX),
                        MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR)
      return false;
    done += (size_t)WICK_MAX(sent, 0);
  }
  return true;
}

bool wick_process_await(wick_process *process, int milliseconds) {
  int ready = poll(&(struct pollfd){process->socket, POLLIN}, 1, milliseconds);
  return ready > 0 || (ready < 0 && errno != EINTR);
}

size_t wick_process_read(wick_process *process, void *data, size_t size) {
  ssize_t received;
  do
    received = recv(process->socket, data, WICK_MIN(size, INT_MAX), 0);
  while (received < 0 && errno == EINTR);
  return (size_t)WICK_MAX(received, 0);
}

void wick_process_allow_clean_up(wick_process *process, bool allowed) {
  process->may_clean_up = allowed;
}
