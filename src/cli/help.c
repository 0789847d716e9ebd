/* Prints --help from the tables that the parser reads. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

enum { LINE_WIDTH = 80, HELP_COLUMN = 30 };

/* The cursor is at column `indent`, where further lines start too. */
static void print_wrapped(const char *text, int indent) {
  for (int column = indent; *text; text += *text == ' ') {
    int length = (int)strcspn(text, " ");
    if (column > indent && column + 1 + length > LINE_WIDTH)
      column = printf("\n%*s", indent, "") - 1;
    column += printf("%s%.*s", column > indent ? " " : "", length, text);
    text += length;
  }
  putchar('\n');
}

static void print_entry(const char *term, const char *help) {
  int column = printf("  %s", term);
  if (column + 2 > HELP_COLUMN) {
    putchar('\n');
    column = 0;
  }
  printf("%*s", HELP_COLUMN - column, "");
  print_wrapped(help, HELP_COLUMN);
}

const char *cli_spelling(wick_context *ctx, const cli_option *option) {
  if (!option->name)
    return option->value;
  const char *name = option->letter ? wick_format(ctx, "-%c", option->letter) : option->name;
  return option->value ? wick_format(ctx, "%s %s", name, option->value) : name;
}

static void print_option(wick_context *ctx, const cli_option *option) {
  wick_text term = {ctx};
  if (option->letter)
    wick_print(&term, "-%c, ", option->letter);
  if (option->name)
    wick_print(&term, option->value ? "%s " : "%s", option->name);
  if (option->value)
    wick_print(&term, "%s", option->value);
  print_entry(wick_text_string(&term), option->help);
}

static void print_usage(wick_context *ctx, const cli_command *command) {
  bool has_more = false;
  printf("Usage: wick %s", command->name);
  for (const cli_option *option = command->options; option->help; option++) {
    if (option->required)
      printf(" %s", cli_spelling(ctx, option));
    else if (!option->name && option->value)
      printf(" [%s]", option->value);
    else
      has_more = true;
  }
  puts(has_more ? " [options]\n" : "\n");
}

void cli_print_help(wick_context *ctx, const cli_command *command) {
  print_usage(ctx, command);
  print_wrapped(command->description ? command->description : command->summary, 0);
  putchar('\n');
  for (const cli_option *option = command->options; option->help; option++) {
    if (option->kind == CLI_HEADING)
      printf("\n%s:\n", option->help);
    else
      print_option(ctx, option);
  }
  print_entry("-v, --verbose", "Show each step's details.");
  print_entry("-h, --help", "Show this page.");

  puts("\nExamples:");
  for (const char *line = command->examples; *line; line += *line == '\n') {
    int length = (int)strcspn(line, "\n");
    printf("  %.*s\n", length, line);
    line += length;
  }
}

void cli_print_overview(const cli_command *const *commands, size_t count) {
  puts("Wick compiles trained models for Ethos-U and Cortex-M, and runs them on a PC.\n\n"
       "Usage: wick COMMAND [arguments]\n\n"
       "Commands:");
  for (size_t i = 0; i < count; i++)
    printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
  puts("\nExamples:\n"
       "  wick compile model.pt2 --target ethos-u55-128 --calibration data.npz -o m.pte\n"
       "  wick run m.pte --input input.npz -o output.npz\n\n"
       "'wick COMMAND --help' describes a command, and 'wick --version' shows the version.");
}
