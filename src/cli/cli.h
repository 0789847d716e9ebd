/* What the commands of the `wick` program share.
 *
 * A command is one file with a struct for its arguments, a table that says how to fill it, and a
 * function to run. It is listed in commands.def. It ends by returning, or by wick_fail(cli->ctx):
 * WICK_BAD_OPTION is exit code 2, and any other failure is 1. */
#ifndef WICK_CLI_CLI_H
#define WICK_CLI_CLI_H

#include "base/list.h"
#include "wick/session.h"

/* How an option is read, and the type of the field that receives it. */
typedef enum cli_kind {
  CLI_TEXT,    /* const char * */
  CLI_FLAG,    /* bool; takes no value */
  CLI_LIST,    /* wick_strings; may be repeated */
  CLI_COUNT,   /* int, at least 1 */
  CLI_NUMBER,  /* double, finite */
  CLI_SIZE,    /* uint64_t, at least 1: 4096, 512K, 1.5MiB */
  CLI_HEADING, /* no option: `help` is a heading for those that follow */
} cli_kind;

typedef struct cli_option {
  const char *name;  /* "--target"; NULL for a positional argument */
  const char *value; /* "TARGET". With bars, as in "fast|normal", nothing else is accepted. */
  cli_kind kind;
  size_t offset; /* in the command's arguments */
  const char *help;
  bool required;
  char letter; /* 'o' for -o */
} cli_option;

/* The rows that fill a wick_image_options at `offset`. */
/* clang-format off */
#define CLI_IMAGE_OPTIONS(offset)                                                                  \
  {"--image-resize", "crop|stretch", CLI_TEXT, (offset) + offsetof(wick_image_options, resize),    \
   "Default: crop, which keeps proportions."},                                                     \
  {"--image-mean", "MEAN", CLI_TEXT, (offset) + offsetof(wick_image_options, mean),                \
   "As in 0.485,0.456,0.406. Default: 0."},                                                        \
  {"--image-std", "STD", CLI_TEXT, (offset) + offsetof(wick_image_options, std),                   \
   "As in 0.229,0.224,0.225. Default: 1."}
/* clang-format on */

typedef struct cli_state {
  wick_context *ctx;
  wick_session *session;
  bool verbose;
  bool on_terminal, progress_shown; /* of standard error */
  double silent_since;
} cli_state;

typedef struct cli_command {
  const char *name;
  const char *summary;       /* one line, for `wick --help` */
  const char *description;   /* a paragraph, or NULL */
  const char *examples;      /* command lines, each ending in a newline */
  const cli_option *options; /* up to an entry without help */
  size_t arguments_size;
  void (*run)(cli_state *cli, const void *arguments); /* fields that were not given are zero */
} cli_command;

#define CLI_COMMAND(name) extern const cli_command cli_##name##_command;
#include "cli/commands.def"
#undef CLI_COMMAND

/* Ends the command, with the session's message, unless a library call succeeded. */
void cli_check(cli_state *cli, wick_status status);

/* The library takes the first of several apart from the rest. Returns it, or NULL. */
const char *cli_take_first(wick_strings all, wick_strings *rest);

/* Fills in the command's arguments from the words after its name. NULL if they ask for help. */
void *cli_parse(cli_state *cli, const cli_command *command, int count, char **words);

/* "--target TARGET", "-o OUT.pte" or "MODEL" */
const char *cli_spelling(wick_context *ctx, const cli_option *option);
void cli_print_overview(const cli_command *const *commands, size_t count);
void cli_print_help(wick_context *ctx, const cli_command *command);

#endif
