#include "compiler/codegen/vela/config.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/codegen/vela/jobs.h"
#include "compiler/target/boards.h"
#include "formats/file.h"
#include "formats/text_file.h"

enum { LARGEST_CONFIG = 1 << 20 };

typedef struct parser {
  wick_context *ctx;
  const char *rest;
  int line;
  wick_vela_config *config;
} parser;

/* Without its indent, which inih would take for the continuation of a value. Only a comment can be
 * longer than inih's buffer, so cutting a line short loses nothing. */
static char *next_line(char *buffer, int size, void *stream) {
  parser *p = stream;
  if (!*p->rest)
    return NULL;
  p->rest += strspn(p->rest, " \t");
  size_t length = strcspn(p->rest, "\n");
  snprintf(buffer, (size_t)size, "%.*s\n", WICK_MIN((int)length, size - 2), p->rest);
  p->rest += length + (p->rest[length] == '\n');
  p->line++;
  return buffer;
}

/* Without quotes, or a comment after a '#'. inih knows only the one after a ';'. */
static const char *plain_value(wick_context *ctx, const char *value) {
  size_t length = strcspn(value, "#");
  while (length && strchr(" \t", value[length - 1]))
    length--;
  bool is_quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
  return is_quoted ? wick_substring(ctx, value + 1, length - 2)
                   : wick_substring(ctx, value, length);
}

static int add_entry(void *user, const char *section, const char *key, const char *value) {
  parser *p = user;
  wick_ini_entry entry = {wick_format(p->ctx, "%s", section), wick_format(p->ctx, "%s", key),
                          plain_value(p->ctx, value), p->line};
  WICK_PUSH(p->ctx, &p->config->entries, entry);
  return true;
}

const wick_vela_config *wick_parse_vela_config(wick_context *ctx, const char *path,
                                               const char *text) {
  parser p = {ctx, text, .config = WICK_NEW(ctx, wick_vela_config, 1)};
  p.config->path = path;
  int bad_line = ini_parse_stream(next_line, &p, add_entry, &p);
  if (bad_line)
    wick_fail(ctx, WICK_BAD_INPUT,
              "%s:%d: this is neither [SECTION] nor KEY=VALUE; --vela-config takes a board's .ini",
              path, bad_line);
  return p.config;
}

const wick_vela_config *wick_read_vela_config(wick_context *ctx, const wick_compile_spec *spec) {
  const char *path = spec->vela_config;
  if (!path || (wick_same(path, WICK_ARM_VELA_CONFIG) && !wick_exists(ctx, path)))
    return NULL;
  const char *text = wick_board_config_text(ctx, path);
  text = text ? text : wick_read_text_file(ctx, path);
  if (strlen(text) > LARGEST_CONFIG)
    wick_fail(ctx, WICK_BAD_INPUT, "'%s' is over 1 MiB; --vela-config takes a board's .ini", path);
  return wick_parse_vela_config(ctx, path, text);
}

static bool starts_section(const wick_vela_config *config, const wick_ini_entry *entry) {
  return entry == config->entries.items || !wick_same(entry[-1].section, entry->section);
}

static void require_section(wick_context *ctx, const wick_vela_config *config, const char *option,
                            const char *prefix, const char *name) {
  wick_suggestion suggestion = {name};
  wick_text known = {ctx};
  WICK_EACH(entry, config->entries) {
    if (!starts_section(config, entry) || !wick_starts_with(entry->section, prefix))
      continue;
    const char *section = entry->section + strlen(prefix);
    if (wick_same(section, name))
      return;
    wick_consider(&suggestion, section);
    wick_print(&known, "%s%s", known.size ? ", " : "", section);
  }
  if (!known.size)
    wick_fail(ctx, WICK_BAD_INPUT,
              "'%s' has no [%sNAME] section; --vela-config takes a board's .ini", config->path,
              prefix);
  wick_fail(ctx, WICK_BAD_OPTION, "'%s' has no [%s%s]; %s %s takes %s", config->path, prefix, name,
            wick_suggestion_text(ctx, &suggestion, "with that file,"), option,
            wick_text_string(&known));
}

void wick_check_vela_config(wick_context *ctx, const wick_vela_config *config,
                            const wick_compile_spec *spec) {
  require_section(ctx, config, "--system-config", "System_Config.", spec->system_config);
  require_section(ctx, config, "--memory-mode", "Memory_Mode.", spec->memory_mode);
}

const char *wick_vela_config_text(wick_context *ctx, const wick_vela_config *config) {
  wick_text text = {ctx};
  WICK_EACH(entry, config->entries) {
    if (starts_section(config, entry))
      wick_print(&text, "[%s]\n", entry->section);
    wick_print(&text, "%s=%s\n", entry->key, entry->value);
  }
  return wick_text_string(&text);
}
