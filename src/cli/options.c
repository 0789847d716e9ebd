/* Reads a command line against a command's table of options. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/cli.h"

typedef struct parser {
  wick_context *ctx;
  const cli_command *command;
  char *arguments;
  bool *given; /* for each option */
  size_t word_count;
} parser;

static const char *label(const cli_option *option) {
  return option->name ? option->name : option->value;
}

static _Noreturn void reject(const parser *p, const cli_option *option, const char *value,
                             const char *wanted) {
  wick_fail(p->ctx, WICK_BAD_OPTION, "%s takes %s, not '%s'", label(option), wanted, value);
}

static int read_count(const parser *p, const cli_option *option, const char *value) {
  char *end;
  long count = strtol(value, &end, 10);
  if (*end || count < 1 || count > INT_MAX)
    reject(p, option, value, "a whole number from 1 up");
  return (int)count;
}

static double read_number(const parser *p, const cli_option *option, const char *value) {
  char *end;
  double number = strtod(value, &end);
  if (*end || !isfinite(number))
    reject(p, option, value, "a number");
  return number;
}

/* As in a linker script, K, KB and KiB all mean 1024. */
static uint64_t read_size(const parser *p, const cli_option *option, const char *value) {
  static const char *const units[][3] = {
      {"", "B", "B"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
  char *unit;
  double number = strtod(value, &unit);
  unit += *unit == ' ';
  for (int power = 0; power < (int)WICK_COUNT(units); power++)
    for (size_t spelling = 0; spelling < WICK_COUNT(units[0]); spelling++) {
      double size = ldexp(number, 10 * power);
      if (strcasecmp(unit, units[power][spelling]) == 0 && size >= 1 && size < 0x1p53 &&
          (power || size == floor(size)))
        return (uint64_t)size;
    }
  reject(p, option, value, "a size such as 65536, 512K or 1.5M");
}

static void check_choice(const parser *p, const cli_option *option, const char *value) {
  if (!strchr(option->value, '|'))
    return;
  wick_suggestion suggestion = {value};
  for (const char *rest = option->value; *rest; rest += *rest == '|') {
    const char *choice = wick_substring(p->ctx, rest, strcspn(rest, "|"));
    if (wick_same(choice, value))
      return;
    wick_consider(&suggestion, choice);
    rest += strlen(choice);
  }
  wick_fail(p->ctx, WICK_BAD_OPTION, "%s takes %s, not '%s'%s%s", label(option), option->value,
            value, suggestion.best ? "; " : "", wick_suggestion_text(p->ctx, &suggestion, ""));
}

static void append(const parser *p, wick_strings *list, const char *value) {
  if (!list->items)
    list->items = WICK_NEW(p->ctx, const char *, p->word_count);
  ((const char **)list->items)[list->count++] = value;
}

static void store(const parser *p, const cli_option *option, const char *value) {
  bool *given = &p->given[option - p->command->options];
  if (*given && option->kind != CLI_LIST && option->kind != CLI_FLAG)
    wick_fail(p->ctx, WICK_BAD_OPTION, "%s was given twice", label(option));
  if (option->kind != CLI_FLAG && !value[0])
    wick_fail(p->ctx, WICK_BAD_OPTION, "%s is empty; give it a value", label(option));
  *given = true;

  void *field = p->arguments + option->offset;
  switch (option->kind) {
  case CLI_TEXT:
    check_choice(p, option, value);
    *(const char **)field = value;
    break;
  case CLI_FLAG: *(bool *)field = true; break;
  case CLI_LIST: append(p, field, value); break;
  case CLI_COUNT: *(int *)field = read_count(p, option, value); break;
  case CLI_NUMBER: *(double *)field = read_number(p, option, value); break;
  case CLI_SIZE: *(uint64_t *)field = read_size(p, option, value); break;
  case CLI_HEADING: break;
  }
}

static const char *see_help(const parser *p) {
  return wick_format(p->ctx, "see 'wick %s --help'", p->command->name);
}

static const cli_option *find_option(const parser *p, const char *name) {
  for (const cli_option *option = p->command->options; option->help; option++)
    if (option->name && (wick_same(option->name, name) ||
                         (name[0] == '-' && name[1] && name[1] == option->letter && !name[2])))
      return option;
  return NULL;
}

static _Noreturn void reject_unknown(const parser *p, const char *name) {
  wick_suggestion suggestion = {name};
  for (const cli_option *option = p->command->options; option->help; option++)
    if (option->name)
      wick_consider(&suggestion, option->name);
  wick_consider(&suggestion, "--help");
  wick_consider(&suggestion, "--verbose");
  wick_fail(p->ctx, WICK_BAD_OPTION, "unknown option '%s'; %s", name,
            wick_suggestion_text(p->ctx, &suggestion, see_help(p)));
}

/* Returns whether the option took `next`, which may be NULL, as its value. A value may start with
 * a dash, as a Vela flag or a negative number does, but not be one of our own options. */
static bool read_option(const parser *p, const char *word, const char *next) {
  const char *equals = strchr(word, '=');
  const char *name = equals ? wick_substring(p->ctx, word, (size_t)(equals - word)) : word;
  const cli_option *option = find_option(p, name);
  if (!option)
    reject_unknown(p, name);
  if (option->kind == CLI_FLAG && equals)
    wick_fail(p->ctx, WICK_BAD_OPTION, "%s takes no value", name);
  bool takes_next = option->kind != CLI_FLAG && !equals;
  if (takes_next && (!next || find_option(p, next)))
    wick_fail(p->ctx, WICK_BAD_OPTION, "%s needs a value: %s %s", name, name, option->value);
  store(p, option, equals ? equals + 1 : next);
  return takes_next;
}

static void read_positional(const parser *p, const char *word) {
  const cli_option *options = p->command->options;
  for (size_t i = 0; options[i].help; i++)
    if (!options[i].name && options[i].value && (!p->given[i] || options[i].kind == CLI_LIST)) {
      store(p, &options[i], word);
      return;
    }
  wick_fail(p->ctx, WICK_BAD_OPTION, "unexpected argument '%s'; %s", word, see_help(p));
}

static bool asks_for_help(int count, char **words) {
  for (int i = 0; i < count && !wick_same(words[i], "--"); i++)
    if (wick_same(words[i], "--help") || wick_same(words[i], "-h"))
      return true;
  return false;
}

void *cli_parse(cli_state *cli, const cli_command *command, int count, char **words) {
  if (asks_for_help(count, words))
    return NULL;
  size_t option_count = 0;
  while (command->options[option_count].help)
    option_count++;
  parser p = {cli->ctx, command, wick_alloc(cli->ctx, 1, command->arguments_size),
              WICK_NEW(cli->ctx, bool, option_count), (size_t)count};

  bool options_ended = false;
  for (int i = 0; i < count; i++) {
    if (options_ended || words[i][0] != '-' || !words[i][1])
      read_positional(&p, words[i]);
    else if (wick_same(words[i], "--"))
      options_ended = true;
    else if (wick_same(words[i], "--verbose") || wick_same(words[i], "-v"))
      cli->verbose = true;
    else
      i += read_option(&p, words[i], i + 1 < count ? words[i + 1] : NULL);
  }

  for (size_t i = 0; i < option_count; i++) {
    const cli_option *option = &command->options[i];
    if (option->required && !p.given[i])
      wick_fail(p.ctx, WICK_BAD_OPTION, "%s is missing; %s", cli_spelling(p.ctx, option),
                see_help(&p));
  }
  return p.arguments;
}

const char *cli_take_first(wick_strings all, wick_strings *rest) {
  *rest = all.count ? (wick_strings){all.items + 1, all.count - 1} : all;
  return all.count ? all.items[0] : NULL;
}
