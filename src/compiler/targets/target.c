#include "compiler/targets/target.h"

#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"

/* The defaults are ExecuTorch's, so that firmware set up for its programs suits ours. */
static const struct {
  const char *tosa_spec, *system_config, *memory_mode;
} families[] = {
    [WICK_FAMILY_U55] = {"TOSA-1.0+INT+int16+int4+u55", "Ethos_U55_High_End_Embedded",
                         "Shared_Sram"},
    [WICK_FAMILY_U65] = {"TOSA-1.0+INT+int16+int4+u55", "Ethos_U65_High_End",
                         "Dedicated_Sram_384KB"},
    [WICK_FAMILY_U85] = {"TOSA-1.0+INT+int16+int4+cf", "Ethos_U85_SYS_DRAM_Mid", "Sram_Only"},
};

#define NPU(model, macs) "ethos-u" #model "-" #macs, WICK_TARGET_ETHOS_U, WICK_FAMILY_U##model, macs
static const wick_target targets[] = {
    {NPU(55, 32)},
    {NPU(55, 64)},
    {NPU(55, 128)},
    {NPU(55, 256)},
    {NPU(65, 256)},
    {NPU(65, 512)},
    {NPU(85, 128)},
    {NPU(85, 256)},
    {NPU(85, 512)},
    {NPU(85, 1024)},
    {NPU(85, 2048)},
    {"tosa-int", WICK_TARGET_TOSA_INT, .tosa_spec = "TOSA-1.0+INT+int16+int4"},
    {"tosa-fp", WICK_TARGET_TOSA_FP, .tosa_spec = "TOSA-1.0+FP"},
    {"cpu", WICK_TARGET_CPU},
};

/* Vela flags that would change the target, or the result's form, behind our back. */
static const struct {
  const char *flag, *advice;
} reserved_flags[] = {
    {"--accelerator-config", "use --target"},
    {"--config", "use --vela-config"},
    {"--system-config", "use Wick's own --system-config"},
    {"--memory-mode", "use Wick's own --memory-mode"},
    {"--output-dir", "use --keep"},
    {"--output-format", "a .pte holds Vela's raw format"},
    {"--separate-io-regions", "the Ethos-U backend keeps inputs and outputs in scratch"},
};

bool wick_target_at(size_t index, wick_target *target) {
  if (index >= WICK_COUNT(targets))
    return false;
  *target = targets[index];
  target->spec.target = target->name;
  if (target->kind == WICK_TARGET_ETHOS_U) {
    target->tosa_spec = families[target->family].tosa_spec;
    target->spec.system_config = families[target->family].system_config;
    target->spec.memory_mode = families[target->family].memory_mode;
  }
  return true;
}

static wick_target find_target(wick_context *ctx, const char *name) {
  if (!name)
    wick_fail(ctx, WICK_BAD_OPTION, "no target was given; 'wick targets' lists them");
  wick_suggestion suggestion = {name};
  wick_text sizes = {ctx};
  wick_target target;
  for (size_t i = 0; wick_target_at(i, &target); i++) {
    if (strcasecmp(target.name, name) == 0)
      return target;
    wick_consider(&suggestion, target.name);
    /* With the right family and a wrong size, the nearest spelling may be another chip. */
    if (target.macs && strncasecmp(target.name, name, strlen("ethos-u55")) == 0)
      wick_print(&sizes, "%s%s", sizes.size ? ", " : "", target.name);
  }
  if (sizes.size)
    wick_fail(ctx, WICK_BAD_OPTION, "unknown target '%s'; did you mean one of %s?", name,
              wick_text_string(&sizes));
  wick_fail(ctx, WICK_BAD_OPTION, "unknown target '%s'; %s", name,
            wick_suggestion_text(ctx, &suggestion, "'wick targets' lists them"));
}

static void check_vela_flag(wick_context *ctx, const char *flag) {
  /* Vela accepts any unambiguous beginning of a flag. */
  size_t length = strcspn(flag, "=");
  for (size_t i = 0; length > strlen("--") && i < WICK_COUNT(reserved_flags); i++)
    if (strncmp(flag, reserved_flags[i].flag, length) == 0)
      wick_fail(ctx, WICK_BAD_OPTION, "the Vela flag %s cannot be set: %s", reserved_flags[i].flag,
                reserved_flags[i].advice);
}

/* "--optimise Size" is two words for Vela. None of its flags that remain to be set takes a path. */
static wick_strings split_vela_flags(wick_context *ctx, wick_strings flags) {
  static const char blanks[] = " \t\r\n";
  WICK_LIST(const char *) words = {0};
  for (size_t i = 0; i < flags.count; i++) {
    const char *rest = flags.items[i];
    if (!rest || !*(rest += strspn(rest, blanks)))
      wick_fail(ctx, WICK_BAD_OPTION, "a Vela flag is empty; leave it out");
    for (; *rest; rest += strspn(rest, blanks)) {
      const char *word = wick_substring(ctx, rest, strcspn(rest, blanks));
      check_vela_flag(ctx, word);
      WICK_PUSH(ctx, &words, word);
      rest += strlen(word);
    }
  }
  return (wick_strings){words.items, words.count};
}

wick_target wick_target_parse(wick_context *ctx, const wick_compile_spec *spec) {
  wick_target target = find_target(ctx, spec->target);
  if (target.kind != WICK_TARGET_ETHOS_U &&
      (spec->vela_config || spec->system_config || spec->memory_mode || spec->vela_flags.count))
    wick_fail(
        ctx, WICK_BAD_OPTION,
        "target '%s' does not use Vela; leave out Vela's settings, or choose an Ethos-U target",
        target.name);

  wick_compile_spec defaults = target.spec;
  target.spec = *spec;
  target.spec.target = target.name;
  target.spec.vela_flags = split_vela_flags(ctx, spec->vela_flags);
  target.spec.system_config = spec->system_config ? spec->system_config : defaults.system_config;
  target.spec.memory_mode = spec->memory_mode ? spec->memory_mode : defaults.memory_mode;
  return target;
}

/* A board's .ini is recorded by name alone, so that the program does not depend on its folder. */
static const char *recorded_flags(wick_context *ctx, const wick_compile_spec *spec) {
  const char *config = spec->vela_config ? spec->vela_config : WICK_ARM_VELA_CONFIG;
  if (!wick_same(config, WICK_ARM_VELA_CONFIG) && strchr(config, '/'))
    config = strrchr(config, '/') + 1;
  wick_text flags = {ctx};
  for (size_t i = 0; i < spec->vela_flags.count; i++)
    wick_print(&flags, "%s ", spec->vela_flags.items[i]);
  wick_print(&flags,
             "--accelerator-config=%s --config=%s --output-format=raw --system-config=%s "
             "--memory-mode=%s",
             spec->target, config, spec->system_config, spec->memory_mode);
  return wick_text_string(&flags);
}

wick_target_record wick_target_describe(wick_context *ctx, const wick_target *target,
                                        bool as_tosa) {
  typedef wick_target_entry entry;
  bool has_npu = target->kind == WICK_TARGET_ETHOS_U, compiled = has_npu && !as_tosa;
  wick_target_record record = {compiled ? "EthosUBackend" : "TOSABackend"};
  WICK_PUSH(ctx, &record.entries, (entry){"tosa_spec", target->tosa_spec});
  if (has_npu)
    WICK_PUSH(ctx, &record.entries, (entry){"compile_flags", recorded_flags(ctx, &target->spec)});
  WICK_PUSH(ctx, &record.entries, (entry){"output_format", compiled ? "vela" : "tosa"});
  if (has_npu)
    WICK_PUSH(ctx, &record.entries, (entry){"target", target->name});
  return record;
}
