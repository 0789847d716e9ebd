/* Finds the `vela` script, and through it the Python that Vela is installed in. */
#include <string.h>

#include "base/os/process.h"
#include "base/os/system.h"
#include "base/text.h"
#include "compiler/codegen/vela/worker.h"
#include "formats/file.h"
#include "wick_build.h"

enum { LARGEST_SCRIPT = 1 << 20 };

static bool is_python(const char *path) {
  return wick_starts_with(wick_base_name(path), "python");
}

/* With the system's extension for programs, if it has that. NULL if there is no such program. */
static const char *program_at(wick_context *ctx, const char *path) {
  const char *extended = wick_format(ctx, "%s%s", path, wick_os_programs.extension);
  return wick_is_program(extended) ? extended : wick_is_program(path) ? path : NULL;
}

static const char *beside(wick_context *ctx, const char *path, const char *name) {
  const char *real = path ? wick_os_real_path(ctx, path) : NULL;
  if (!real)
    return NULL;
  return program_at(ctx,
                    wick_format(ctx, "%.*s%s", (int)(wick_base_name(real) - real), real, name));
}

static const char *on_path(wick_context *ctx, const char *name) {
  const char *found = NULL, *separator = wick_os_programs.path_separator;
  for (const char *rest = wick_environment(ctx, "PATH"); rest && *rest && !found;) {
    int length = (int)strcspn(rest, separator);
    found = length ? program_at(ctx, wick_format(ctx, "%.*s/%s", length, rest, name)) : NULL;
    rest += length + (rest[length] != '\0');
  }
  return found;
}

static const char *find_script(wick_context *ctx, const char *chosen) {
  if (chosen) {
    const char *found =
        wick_base_name(chosen) != chosen ? program_at(ctx, chosen) : on_path(ctx, chosen);
    if (!found)
      wick_fail(ctx, WICK_VELA_FAILED,
                "Vela is not at '%s'; point --vela or WICK_VELA at the 'vela' program that "
                "\"pip install 'ethos-u-vela>=5.1'\" makes",
                chosen);
    return found;
  }
  const char *found = beside(ctx, wick_own_path(ctx), "vela");
  if (found)
    return found;
  const char *tools = wick_environment(ctx, "WICK_TOOLS");
  tools = tools ? tools : WICK_TOOLS; /* empty in a wheel */
  const char *installed =
      wick_format(ctx, "%s/vela/%s/vela", tools, wick_os_programs.python_scripts);
  if ((tools[0] && (found = program_at(ctx, installed))) || (found = on_path(ctx, "vela")))
    return found;
  wick_fail(ctx, WICK_VELA_FAILED,
            "cannot find Vela, which Ethos-U targets need; run \"pip install "
            "'ethos-u-vela>=5.1'\", or set WICK_VELA to the 'vela' program");
}

/* On Windows, pip writes a launcher program, then the line "#!PYTHON", then a zip archive. */
static const char *line_in_launcher(wick_bytes file) {
  static const char end[] = "\nPK\3\4";
  const char *first = (const char *)file.data, *at = first + file.size;
  while (at > first && !wick_starts_with(at, end))
    at--;
  while (at > first && !wick_starts_with(at, "#!"))
    at--;
  return at;
}

/* Installers start a script with "#!PYTHON". If that path is long or has spaces, they write
 * "#!/bin/sh" and then "'''exec' PYTHON ...", with or without quotes. */
static const char *interpreter_named_in(wick_context *ctx, const char *script) {
  static const char exec_line[] = "\n'''exec' ", env[] = "#!/usr/bin/env ";
  if (wick_file_size(ctx, script) > LARGEST_SCRIPT)
    return NULL;
  wick_bytes file = wick_read_file(ctx, script);
  const char *head = (const char *)file.data;
  head = wick_starts_with(head, "MZ") ? line_in_launcher(file) : head;
  if (!wick_starts_with(head, "#!"))
    return NULL;
  const char *start = head + (wick_starts_with(head, env) ? strlen(env) : strlen("#!"));
  if (strstr(head, exec_line))
    start = strstr(head, exec_line) + strlen(exec_line);
  const char *ends = *start == '"' ? "\"" : *start == '\'' ? "'" : " \r\n";
  start += *start == ends[0];
  return wick_substring(ctx, start, strcspn(start, ends));
}

wick_vela_install wick_find_vela(wick_context *ctx, const char *program) {
  const char *script = find_script(ctx, program ? program : wick_environment(ctx, "WICK_VELA"));
  if (is_python(script))
    return (wick_vela_install){script, script};
  const char *python = interpreter_named_in(ctx, script);
  if (python && is_python(python))
    return (wick_vela_install){script, python};
  /* A version manager's shim has a shim for Python next to it. */
  if (python && (python = beside(ctx, script, "python3")))
    return (wick_vela_install){script, python};
  /* Other launchers for Windows are in a virtual environment, or in Python's own Scripts. */
  if ((python = beside(ctx, script, "python.exe")) ||
      (python = beside(ctx, script, "../python.exe")))
    return (wick_vela_install){script, python};
  wick_fail(ctx, WICK_VELA_FAILED,
            "'%s' is not Vela as pip installs it; point --vela or WICK_VELA at that 'vela' "
            "script, or at the Python that has the package ethos-u-vela",
            script);
}
