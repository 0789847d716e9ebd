#include "compiler/codegen/vela/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/codegen/vela/jobs.h"

/* Longer chains of `inherit` are loops. */
enum { MOST_ANCESTORS = 16 };

/* A section's entries, followed by those that it inherits. */
typedef struct section {
  wick_context *ctx;
  const char *path;
  WICK_LIST(const wick_ini_entry *) entries;
} section;

static const char *place_of(const section *s, const wick_ini_entry *entry) {
  return wick_format(s->ctx, "%s:%d", s->path, entry->line);
}

static _Noreturn void refuse_value(const section *s, const wick_ini_entry *entry, const char *why) {
  wick_fail(s->ctx, WICK_BAD_INPUT, "%s: %s is '%s', %s", place_of(s, entry),
            wick_printable(s->ctx, entry->key), wick_printable(s->ctx, entry->value), why);
}

static section section_of(wick_context *ctx, const wick_vela_config *config, const char *prefix,
                          const char *own_name) {
  section s = {ctx, config->path};
  const char *name = wick_format(ctx, "%s%s", prefix, own_name);
  for (int depth = 0; name && depth < MOST_ANCESTORS; depth++) {
    const wick_ini_entry *link = NULL;
    wick_map keys = {ctx};
    WICK_EACH(entry, config->entries) {
      if (!wick_same(entry->section, name))
        continue;
      if (wick_map_get(&keys, entry->key))
        refuse_value(&s, entry, "but its section has set it before; remove one of the lines");
      wick_map_put(&keys, entry->key, entry);
      WICK_PUSH(ctx, &s.entries, entry);
      link = wick_same(entry->key, "inherit") ? entry : link;
    }
    name = link && !wick_same(link->value, name) ? link->value : NULL;
  }
  return s;
}

static const wick_ini_entry *find(const section *s, const char *key) {
  WICK_EACH(entry, s->entries)
    if (wick_same((*entry)->key, key))
      return *entry;
  return NULL;
}

/* The first of the names if the key is absent. */
static const char *choice_of(const section *s, const char *key, const char *const *names,
                             size_t count) {
  const wick_ini_entry *entry = find(s, key);
  if (!entry)
    return names[0];
  wick_suggestion suggestion = {entry->value};
  wick_text all = {s->ctx};
  for (size_t i = 0; i < count; i++) {
    if (wick_same(names[i], entry->value))
      return names[i];
    wick_consider(&suggestion, names[i]);
    wick_print(&all, "%s%s", i ? ", " : "", names[i]);
  }
  refuse_value(s, entry,
               wick_format(s->ctx, "which is none of %s; %s", all.data,
                           wick_suggestion_text(s->ctx, &suggestion, "correct it")));
}

static double number_of(const section *s, const char *memory, const char *key, double if_absent,
                        double least, double most) {
  const wick_ini_entry *entry = find(s, wick_format(s->ctx, "%s%s", memory, key));
  char *end = NULL;
  double number = entry ? strtod(entry->value, &end) : if_absent;
  if (entry && (end == entry->value || *end || isnan(number)))
    refuse_value(
        s, entry,
        "which is no number; write it with a decimal point, and without a unit or separators");
  return fmin(fmax(number, least), most);
}

/* ---- Keys ---- */

static const char *const memory_names[] = {"Sram", "Dram", "OnChipFlash", "OffChipFlash"};
static const char *const port_names[] = {"Axi0", "Axi1"};
static const char *const memory_keys[] = {"_clock_scale",  "_ports_used",    "_burst_length",
                                          "_read_latency", "_write_latency", "_max_reads",
                                          "_max_writes"};
static const char *const system_keys[] = {"inherit", "core_clock", "axi0_port", "axi1_port"};
static const char *const mode_keys[] = {"inherit", "const_mem_area", "arena_mem_area",
                                        "cache_mem_area", "arena_cache_size"};

static void check_keys(const section *s, const char *const *keys, size_t count, bool has_memories) {
  wick_context *ctx = s->ctx;
  WICK_LIST(const char *) known = {0};
  for (size_t i = 0; i < count; i++)
    WICK_PUSH(ctx, &known, keys[i]);
  for (size_t m = 0; has_memories && m < WICK_COUNT(memory_names); m++)
    for (size_t k = 0; k < WICK_COUNT(memory_keys); k++)
      WICK_PUSH(ctx, &known, wick_format(ctx, "%s%s", memory_names[m], memory_keys[k]));
  WICK_EACH(entry, s->entries) {
    wick_suggestion suggestion = {(*entry)->key};
    bool is_known = false;
    WICK_EACH(key, known) {
      is_known |= wick_same(*key, (*entry)->key);
      wick_consider(&suggestion, *key);
    }
    if (!is_known)
      wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
                "%s: '%s' is no key of Vela's, and has no effect; %s", place_of(s, *entry),
                wick_printable(ctx, (*entry)->key),
                wick_suggestion_text(ctx, &suggestion, "correct or remove it"));
  }
}

/* ---- Memories ---- */

static int figure_of(const section *s, const char *memory, const char *key, int least) {
  return (int)number_of(s, memory, key, least, least, WICK_MOST_FIGURE);
}

static wick_memory_timing timing_of(const section *s, const char *name) {
  return (wick_memory_timing){
      number_of(s, name, "_clock_scale", 1, 1.0 / WICK_MOST_FIGURE, WICK_MOST_FIGURE),
      figure_of(s, name, "_ports_used", 1),
      figure_of(s, name, "_burst_length", 1),
      {figure_of(s, name, "_read_latency", 0), figure_of(s, name, "_write_latency", 0)},
      {figure_of(s, name, "_max_reads", 0), figure_of(s, name, "_max_writes", 0)},
  };
}

/* The flag goes before the file. Vela accepts any unambiguous beginning of it. */
static bool sets_size(const wick_compile_spec *spec) {
  for (size_t i = 0; i < spec->vela_flags.count; i++)
    if (wick_starts_with(spec->vela_flags.items[i], "--ar"))
      return true;
  return false;
}

static void check_mode(const section *mode, const wick_compile_spec *spec,
                       const wick_npu_board *board) {
  wick_context *ctx = mode->ctx;
  const wick_ini_entry *arena = find(mode, "arena_mem_area");
  if (board->system.places[WICK_NPU_SCRATCH] == WICK_SRAM || !arena)
    return;
  if (wick_npu_model_named(spec->target)->product == WICK_ETHOS_U55 &&
      wick_same(arena->value, "Axi1"))
    wick_tell(ctx, WICK_WARNING,
              "%s: %s puts scratch on the second port, to which a U55 cannot write; use "
              "--memory-mode Shared_Sram or Sram_Only",
              place_of(mode, arena), wick_printable(ctx, spec->memory_mode));
  if (!board->sram_bytes && !sets_size(spec))
    wick_tell(ctx, WICK_WARNING,
              "%s: %s has no arena_cache_size, so only --sram-budget limits fast scratch; use a "
              "mode with a size, such as Dedicated_Sram_384KB",
              place_of(mode, arena), wick_printable(ctx, spec->memory_mode));
}

wick_npu_board wick_read_board(wick_context *ctx, const wick_vela_config *config,
                               const wick_compile_spec *spec) {
  static const char *const areas[WICK_NPU_REGIONS] = {"const_mem_area", "arena_mem_area",
                                                      "cache_mem_area"};
  wick_check_vela_config(ctx, config, spec);
  section system = section_of(ctx, config, "System_Config.", spec->system_config);
  section mode = section_of(ctx, config, "Memory_Mode.", spec->memory_mode);
  check_keys(&system, system_keys, WICK_COUNT(system_keys), true);
  check_keys(&mode, mode_keys, WICK_COUNT(mode_keys), false);
  if (!find(&system, "core_clock"))
    wick_tell(ctx, WICK_WARNING, "%s: %s has no core_clock, so times are given for 1 Hz",
              place_of(&system, system.entries.items[0]), wick_printable(ctx, spec->system_config));

  const char *ports[] = {choice_of(&system, "axi0_port", memory_names, WICK_COUNT(memory_names)),
                         choice_of(&system, "axi1_port", memory_names, WICK_COUNT(memory_names))};
  wick_npu_board board = {
      {number_of(&system, "", "core_clock", 1, 1, WICK_MOST_HERTZ),
       {timing_of(&system, "Sram"), timing_of(&system, ports[wick_same(ports[0], "Sram")])}}};
  for (int region = 0; region < WICK_NPU_REGIONS; region++) {
    const char *port = choice_of(&mode, areas[region], port_names, WICK_COUNT(port_names));
    const char *memory = ports[wick_same(port, "Axi1")];
    board.system.places[region] = wick_same(memory, "Sram") ? WICK_SRAM : WICK_EXTERNAL;
  }
  const wick_ini_entry *size = find(&mode, "arena_cache_size");
  board.sram_bytes =
      sets_size(spec) ? 0 : (int64_t)number_of(&mode, "", "arena_cache_size", 0, 0, 1e15);
  board.sram_place = size ? place_of(&mode, size) : NULL;
  check_mode(&mode, spec, &board);

  wick_npu_system arms;
  board.is_arms = wick_arm_system(spec->system_config, spec->memory_mode, &arms) &&
                  wick_same(wick_system_text(ctx, &arms), wick_system_text(ctx, &board.system));
  return board;
}

wick_npu_board wick_arms_board(wick_context *ctx, const char *text, const wick_compile_spec *spec) {
  if (!*text) {
    wick_npu_board board = {.is_arms = true};
    wick_arm_system(spec->system_config, spec->memory_mode, &board.system);
    return board;
  }
  const wick_vela_config *config = wick_parse_vela_config(ctx, WICK_ARM_VELA_CONFIG, text);
  return wick_read_board(ctx, config, spec);
}

wick_npu_board wick_find_board(wick_context *ctx, const wick_compile_spec *spec) {
  const wick_vela_config *config = wick_read_vela_config(ctx, spec);
  if (config)
    return wick_read_board(ctx, config, spec);
  wick_npu_board board = {.is_arms = true, .sram_place = WICK_ARM_VELA_CONFIG};
  if (!wick_arm_system(spec->system_config, spec->memory_mode, &board.system))
    wick_fail(ctx, WICK_BAD_OPTION,
              "Arm's .ini has no system '%s' with a memory mode '%s'; check both names, or give a "
              "board's own with --vela-config",
              wick_printable(ctx, spec->system_config), wick_printable(ctx, spec->memory_mode));
  /* Those of Arm's modes that have a size end with it, as in Dedicated_Sram_384KB. */
  board.sram_bytes = 1024 * (int64_t)strtol(strrchr(spec->memory_mode, '_') + 1, NULL, 10);
  return board;
}
