/* Chooses the command, shows its messages, and turns its end into an exit code. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/os/system.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/cli.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };
enum { PROGRESS_WIDTH = 78 };     /* a line that wraps cannot be replaced */
enum { SECONDS_OF_SILENCE = 30 }; /* between lines of progress in a log or an IDE's console */

static const cli_command *const commands[] = {
#define CLI_COMMAND(name) &cli_##name##_command,
#include "cli/commands.def"
#undef CLI_COMMAND
};

typedef struct invocation {
  cli_state cli;
  int argc;
  char **argv;
} invocation;

static void clear_progress(cli_state *cli) {
  if (cli->progress_shown)
    fputs("\r\033[K", stderr);
  cli->progress_shown = false;
}

/* A message may quote a file, which must not get to command the terminal. */
static void show_lines(const char *prefix, const char *text) {
  fputs(prefix, stderr);
  while (*text) {
    size_t length = wick_printable_length(text);
    fwrite(text, 1, length, stderr);
    text += length;
    if (*text == '\n' || *text == '\t')
      fputc(*text++, stderr);
    else if (*text)
      fprintf(stderr, "\\x%02x", (unsigned char)*text++);
  }
  fputc('\n', stderr);
}

static void show_progress(cli_state *cli, const char *text) {
  if (cli->on_terminal) {
    fprintf(stderr, "%.*s", (int)WICK_MIN(wick_printable_length(text), PROGRESS_WIDTH), text);
    cli->progress_shown = true;
  } else if (wick_seconds() - cli->silent_since >= SECONDS_OF_SILENCE) {
    show_lines("wick: ", text);
    cli->silent_since = wick_seconds();
  }
}

static void show_message(void *user, wick_severity severity, const char *text) {
  cli_state *cli = user;
  if (severity == WICK_DETAIL && !cli->verbose)
    return;
  clear_progress(cli);
  if (severity != WICK_PROGRESS)
    show_lines(severity == WICK_WARNING ? "wick: warning: " : "", text);
  else if (text[0])
    show_progress(cli, text);
}

void cli_check(cli_state *cli, wick_status status) {
  clear_progress(cli);
  if (status != WICK_OK)
    wick_fail(cli->ctx, status, "%s", wick_error(cli->session));
}

static const cli_command *find_command(wick_context *ctx, const char *name) {
  wick_suggestion suggestion = {name};
  for (size_t i = 0; i < WICK_COUNT(commands); i++) {
    if (wick_same(commands[i]->name, name))
      return commands[i];
    wick_consider(&suggestion, commands[i]->name);
  }
  wick_consider(&suggestion, "--help");
  wick_consider(&suggestion, "--version");
  wick_fail(ctx, WICK_BAD_OPTION, "unknown command '%s'; %s", name,
            wick_suggestion_text(ctx, &suggestion, "'wick --help' lists the commands"));
}

static void dispatch(cli_state *cli, int count, char **words) {
  for (; count && (wick_same(*words, "--verbose") || wick_same(*words, "-v")); count--, words++)
    cli->verbose = true;
  if (!count) {
    cli_print_overview(commands, WICK_COUNT(commands));
    wick_fail(cli->ctx, WICK_BAD_OPTION, "no command was given");
  }
  if (wick_same(*words, "--version")) {
    printf("wick %s\n", wick_version());
  } else if (wick_same(*words, "--help") || wick_same(*words, "-h") || wick_same(*words, "help")) {
    if (count > 1)
      cli_print_help(cli->ctx, find_command(cli->ctx, words[1]));
    else
      cli_print_overview(commands, WICK_COUNT(commands));
  } else {
    const cli_command *command = find_command(cli->ctx, *words);
    const void *arguments = cli_parse(cli, command, count - 1, words + 1);
    if (arguments)
      command->run(cli, arguments);
    else
      cli_print_help(cli->ctx, command);
  }
}

static void run(void *argument) {
  invocation *call = argument;
  char **argv = wick_start_program(call->cli.ctx, &call->argc, call->argv);
  call->cli.on_terminal = wick_is_terminal(stderr);
  call->cli.silent_since = wick_seconds();
  dispatch(&call->cli, WICK_MAX(call->argc - 1, 0), argv + 1);
  if (fflush(stdout) != 0 || ferror(stdout))
    wick_fail(call->cli.ctx, WICK_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
  invocation call = {.argc = argc, .argv = argv};
  cli_state *cli = &call.cli;
  cli->ctx = wick_context_create(show_message, cli);
  cli->session = wick_open(show_message, cli);

  bool ready = cli->ctx && cli->session;
  wick_status status = ready ? wick_try(cli->ctx, run, &call) : WICK_NO_MEMORY;
  clear_progress(cli);
  if (status != WICK_OK) {
    fflush(stdout);
    show_lines("wick: error: ", ready ? wick_failure(cli->ctx) : "out of memory");
  }
  wick_close(cli->session);
  wick_context_destroy(cli->ctx);
  return status == WICK_OK ? EXIT_DONE : status == WICK_BAD_OPTION ? EXIT_USAGE : EXIT_FAILED;
}
