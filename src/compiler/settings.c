#include "compiler/settings.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "base/warnings.h"
#include "compiler/legalize/passes.h"
#include "compiler/search/recipe.h"
#include "compiler/targets.h"

/* The position of `word` among `choices`, which are parted by ", ". -1 if it is none of them. */
static int choice_of(const char *word, const char *choices) {
  for (int index = 0; *choices; index++) {
    size_t length = strcspn(choices, ",");
    if (strlen(word) == length && strncmp(word, choices, length) == 0)
      return index;
    choices += length + strspn(choices + length, ", ");
  }
  return -1;
}

static int require_choice(wick_context *ctx, const char *option, const char *word,
                          const char *choices) {
  int index = choice_of(word, choices);
  if (index < 0)
    wick_fail(ctx, WICK_BAD_OPTION, "%s takes one of %s; not '%s'", option, choices, word);
  return index;
}

/* What "NAME=VALUE" sets. Empty for a bare VALUE. */
static const char *name_in(wick_context *ctx, const char *setting) {
  const char *equals = strrchr(setting, '=');
  return equals ? wick_substring(ctx, setting, (size_t)(equals - setting)) : "";
}

static void warn_of_repeats(wick_context *ctx, const char *option, wick_strings given) {
  wick_map latest = {ctx};
  for (size_t i = 0; i < given.count; i++) {
    const char *name = name_in(ctx, given.items[i]);
    const char **earlier = wick_map_get(&latest, name);
    if (earlier)
      wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
                "%s is given twice%s, as %s and %s; where they differ, the later wins", option,
                name[0] ? wick_format(ctx, " for '%s'", name) : "", *earlier, given.items[i]);
    wick_map_put(&latest, name, wick_duplicate(ctx, &given.items[i], sizeof *given.items));
  }
}

/* ---- Inputs and outputs ---- */

typedef void value_parser(wick_context *ctx, const char *option, const char *value,
                          wick_port_setting *setting);

static void parse_dtype(wick_context *ctx, const char *option, const char *value,
                        wick_port_setting *setting) {
  static const wick_dtype dtypes[] = {WICK_F32, WICK_I8, WICK_U8, WICK_I16};
  setting->dtype = dtypes[require_choice(ctx, option, value, "float, int8, uint8, int16")];
}

static void parse_layout(wick_context *ctx, const char *option, const char *value,
                         wick_port_setting *setting) {
  setting->is_nhwc = require_choice(ctx, option, value, "nchw, nhwc") == 1;
}

static void parse_numbers(wick_context *ctx, const char *option, const char *value,
                          wick_port_setting *setting) {
  char *end = NULL;
  for (const char *at = value; !end || *end; at = end + 1) {
    double number = strtod(at, &end);
    if (end == at || !isfinite(number) || (*end && *end != ','))
      wick_fail(ctx, WICK_BAD_OPTION, "%s takes one number, or several parted by commas, not '%s'",
                option, value);
    WICK_PUSH(ctx, &setting->numbers, number);
  }
}

static void parse_scale(wick_context *ctx, const char *option, const char *value,
                        wick_port_setting *setting) {
  parse_numbers(ctx, option, value, setting);
  if (setting->numbers.count == 1)
    WICK_PUSH(ctx, &setting->numbers, 0);
  double scale = setting->numbers.items[0], zero_point = setting->numbers.items[1];
  if (setting->numbers.count > 2 || scale < FLT_MIN || scale > WICK_HUGE ||
      zero_point != floor(zero_point))
    wick_fail(ctx, WICK_BAD_OPTION,
              "%s takes a positive scale and perhaps a whole zero point, as in x=0.02,-5; not '%s'",
              option, value);
}

static void parse_tie(wick_context *ctx, const char *option, const char *value,
                      wick_port_setting *setting) {
  if (!setting->port)
    wick_fail(ctx, WICK_BAD_OPTION, "%s takes OUTPUT=INPUT, as in output_1=h; not '%s'", option,
              value);
  setting->partner = value;
}

static wick_port_option parse_port_option(wick_context *ctx, const char *name, wick_strings given,
                                          value_parser *parse) {
  wick_port_option option = {name};
  for (size_t i = 0; i < given.count; i++) {
    const char *text = given.items[i], *equals = strrchr(text, '=');
    wick_port_setting setting = {text, equals ? wick_substring(ctx, text, (size_t)(equals - text))
                                              : NULL};
    parse(ctx, name, equals ? equals + 1 : text, &setting);
    WICK_PUSH(ctx, &option.settings, setting);
  }
  warn_of_repeats(ctx, name, given);
  return option;
}

static wick_signature_settings parse_signature(wick_context *ctx, const wick_compile_options *o) {
  wick_signature_settings s;
  s.mean = parse_port_option(ctx, "--input-mean", o->input_mean, parse_numbers);
  s.std = parse_port_option(ctx, "--input-std", o->input_std, parse_numbers);
  s.io = parse_port_option(ctx, "--io", o->io, parse_dtype);
  s.scale = parse_port_option(ctx, "--io-scale", o->io_scales, parse_scale);
  s.tie = parse_port_option(ctx, "--io-tie", o->io_ties, parse_tie);
  s.layout = parse_port_option(ctx, "--layout", o->layout, parse_layout);
  return s;
}

/* ---- Quantization ---- */

#define SCHEMES "a8w8, a16w8, a8w4, a16w4"
#define PRECISIONS SCHEMES ", 16-bit, per-tensor, float"
static const wick_precision precisions[] = {
    {8, 8}, {16, 8}, {8, 4}, {16, 4}, {16}, {.per_tensor = true}, {.is_float = true},
};

static wick_override parse_override(wick_context *ctx, const char *text) {
  const char *equals = strrchr(text, '=');
  int index = equals && equals != text ? choice_of(equals + 1, PRECISIONS) : -1;
  if (index < 0)
    wick_fail(ctx, WICK_BAD_OPTION,
              "--quant-override takes MODULE=SETTING, where the setting is 16-bit, per-tensor, "
              "float, a8w8, a16w8, a8w4 or a16w4; not '%s'",
              text);
  return (wick_override){wick_substring(ctx, text, (size_t)(equals - text)), precisions[index],
                         text};
}

static wick_quant_settings parse_quant(wick_context *ctx, const wick_target *target,
                                       const wick_compile_options *o) {
  int scheme = o->quant ? choice_of(o->quant, SCHEMES) : 0;
  if (scheme < 0)
    wick_fail(ctx, WICK_BAD_OPTION, "--quant takes a8w8, a16w8, a8w4 or a16w4, not '%s'", o->quant);
  if (!(o->min_sqnr >= 0))
    wick_fail(ctx, WICK_BAD_OPTION, "--min-sqnr takes a positive number of dB, such as 25");
  wick_quant_settings s = {precisions[scheme], .has_scheme = o->quant, .min_sqnr = o->min_sqnr};
  for (size_t i = 0; i < o->quant_overrides.count && target->is_quantized; i++)
    WICK_PUSH(ctx, &s.overrides, parse_override(ctx, o->quant_overrides.items[i]));
  warn_of_repeats(ctx, "--quant-override", o->quant_overrides);
  if (!target->is_quantized && (o->quant || o->quant_overrides.count || o->min_sqnr > 0))
    wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "%s computes in float, so --quant, --quant-override and --min-sqnr do nothing",
              target->name);
  return s;
}

const wick_pass wick_pass_check_overrides = {
    .name = "check-overrides",
    .summary = "warns of each --quant-override that has nothing left to apply to",
    .run = wick_warn_of_idle_overrides,
    .requires_before = {&wick_pass_place},
};

static wick_effort parse_effort(wick_context *ctx, const char *name) {
  int effort = name ? choice_of(name, "fast, normal, high") : WICK_EFFORT_NORMAL;
  if (effort < 0)
    wick_fail(ctx, WICK_BAD_OPTION, "--effort takes fast, normal or high, not '%s'", name);
  return (wick_effort)effort;
}

/* ---- The back end ---- */

/* The options, with the board's settings where the user gave none. */
static const wick_compile_options *with_board(wick_context *ctx, const wick_board *board,
                                              const wick_compile_options *given) {
  if (given->spec.target &&
      !wick_same(wick_target_named(ctx, given->spec.target)->name, board->target))
    wick_fail(ctx, WICK_BAD_OPTION, "%s has an %s; leave out --target or --board", board->name,
              board->target);
  if (given->spec.vela_config)
    wick_fail(ctx, WICK_BAD_OPTION,
              "--board and --vela-config both describe the memories; give your own .ini with "
              "--target %s",
              board->target);
  wick_compile_options *o = wick_duplicate(ctx, given, sizeof *given);
  wick_compile_spec *spec = &o->spec;
  spec->target = board->target;
  spec->vela_config = wick_board_config_path(ctx, board);
  spec->system_config = spec->system_config ? spec->system_config : board->system_config;
  spec->memory_mode = spec->memory_mode ? spec->memory_mode : board->memory_mode;
  o->sram_budget = o->sram_budget ? o->sram_budget : board->sram_bytes;
  return o;
}

static const wick_target *with_cpu(wick_context *ctx, const wick_target *target, const char *name) {
  const wick_cpu_model *cpu = name ? wick_cpu_named(ctx, name) : target->cpu;
  if (cpu == target->cpu)
    return target;
  if (target->codegen && !target->npu)
    wick_fail(ctx, WICK_BAD_OPTION, "--cpu names the processor beside an NPU, and %s has none",
              target->name);
  wick_target *copy = wick_duplicate(ctx, target, sizeof *target);
  copy->cpu = cpu;
  copy->beside = target->npu ? wick_target_named(ctx, cpu->name) : NULL;
  return copy;
}

static bool wants_own_codegen(wick_context *ctx, const wick_compile_options *o) {
  return o->codegen && require_choice(ctx, "--codegen", o->codegen, "vela, wick") == 1;
}

static const wick_target *with_codegen(wick_context *ctx, const wick_target *target,
                                       const wick_compile_options *o) {
  bool is_own = wants_own_codegen(ctx, o) && target->npu;
  if (o->sram_curve && !is_own)
    wick_fail(ctx, WICK_BAD_OPTION, "--sram-curve needs --codegen wick, and an Ethos-U55 or U65");
  return is_own ? wick_with_own_codegen(ctx, target, o->conservative) : target;
}

static const wick_container *parse_container(wick_context *ctx, const wick_target *target,
                                             const wick_compile_options *o) {
  const wick_container *container = wick_container_named(ctx, o->format ? o->format : "pte");
  bool only_npu = container->has_only_npu_binaries, one_arena = container->has_scratch_in_arena;
  const struct {
    bool applies;
    const char *reason;
  } obstacles[] = {
      {only_npu && !target->npu,
       wick_format(ctx, "holds an NPU's binaries, and %s has no NPU; choose an Ethos-U target",
                   target->name)},
      {only_npu && target->cpu, "runs on TFLite Micro's kernels, not Wick's; leave out --cpu"},
      {only_npu && o->delegate_tosa, "cannot hold TOSA; leave out --delegate tosa"},
      {one_arena && o->io_in_scratch, "always has its ports in scratch; leave out --io-in-scratch"},
      {one_arena && o->scratch_in_arena,
       "always has scratch in its arena; leave out --scratch-in-arena"},
  };
  for (size_t i = 0; i < WICK_COUNT(obstacles); i++)
    if (obstacles[i].applies)
      wick_fail(ctx, WICK_BAD_OPTION, "a .%s %s, or write a .pte", container->name,
                obstacles[i].reason);
  return container;
}

static wick_compile_spec parse_spec(wick_context *ctx, const wick_target *target,
                                    wick_compile_spec spec) {
  spec.target = target->name;
  if (target->codegen && target->codegen->configure)
    return target->codegen->configure(ctx, target, spec);
  if (spec.vela_config || spec.system_config || spec.memory_mode || spec.vela_flags.count)
    wick_fail(
        ctx, WICK_BAD_OPTION,
        "target '%s' does not use Vela; leave out Vela's settings, or choose an Ethos-U target",
        target->name);
  return spec;
}

static void check_bundle_options(wick_context *ctx, const wick_target *target,
                                 const wick_compile_options *o) {
  if (o->io_in_scratch && o->scratch_in_arena)
    wick_fail(ctx, WICK_BAD_OPTION, "choose one of --io-in-scratch and --scratch-in-arena");
  if ((o->io_in_scratch || o->scratch_in_arena) && !wick_has_binaries(target))
    wick_fail(ctx, WICK_BAD_OPTION, "%s needs an Ethos-U or Cortex-M target",
              o->io_in_scratch ? "--io-in-scratch" : "--scratch-in-arena");
}

static wick_verify_settings parse_verify(wick_context *ctx, const wick_target *target,
                                         wick_effort effort, const wick_compile_options *o) {
  bool has_binary = wick_has_binaries(target) && !o->delegate_tosa;
  if (o->verify && !has_binary)
    wick_fail(
        ctx, WICK_BAD_OPTION,
        "--verify runs a binary, so it needs an Ethos-U or Cortex-M target and no --delegate tosa");
  if (!wick_has_binaries(target))
    return (wick_verify_settings){0};
  return (wick_verify_settings){
      o->verify ? WICK_VERIFIED_RANDOM_INPUTS : WICK_RANDOM_INPUTS(effort),
      o->verify ? WICK_VERIFIED_SAMPLES : WICK_CHECKED_SAMPLES(effort), o->verify, o->threads};
}

/* Vela takes the later of two flags. */
static void warn_of_repeated_flags(wick_context *ctx, wick_strings words) {
  wick_map seen = {ctx};
  for (size_t i = 0; i < words.count; i++) {
    const char *flag = wick_substring(ctx, words.items[i], strcspn(words.items[i], "="));
    if (wick_starts_with(flag, "--") && wick_map_get(&seen, flag))
      wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING},
                "the Vela flag %s is given twice; the later wins", flag);
    wick_map_put(&seen, flag, &seen);
  }
}

static void warn_of_idle_options(wick_context *ctx, const wick_target *target,
                                 const wick_compile_options *o) {
  bool has_data = o->calibration || o->more_calibration.count;
  bool has_image_options = o->images.resize || o->images.mean || o->images.std;
  const struct {
    bool is_idle;
    const char *option, *reason;
  } options[] = {
      {has_data && !target->is_quantized, "--calibration sets no scale",
       "the target computes in float"},
      {has_image_options && !has_data, "the image options do nothing",
       "there is no --calibration; --input-mean and --input-std change the program itself"},
      {o->delegate_tosa && !target->codegen, "--delegate tosa does nothing",
       "the target has no partitions"},
      {o->spec.keep_folder && !target->codegen, "--keep does nothing",
       "the target has no partitions"},
      {o->no_fallback && !target->codegen, "--no-fallback does nothing",
       "the target runs every operator on the CPU"},
      {o->vela_timeout > 0 && !target->npu, "--vela-timeout does nothing",
       "the target does not use Vela"},
      {o->vela_timeout > 0 && wick_has_own_codegen(target), "--vela-timeout does nothing",
       "--codegen wick does not run Vela"},
      {o->codegen && !target->npu, "--codegen does nothing", "the target has no NPU"},
      {o->conservative && !wick_has_own_codegen(target), "--conservative does nothing",
       "it is for --codegen wick"},
  };
  for (size_t i = 0; i < WICK_COUNT(options); i++)
    if (options[i].is_idle)
      wick_warn(ctx, (wick_concern){WICK_SPOILS_NOTHING}, "%s, as %s", options[i].option,
                options[i].reason);
}

const wick_settings *wick_parse_settings(wick_context *ctx, const wick_compile_options *o) {
  wick_settings *s = WICK_NEW(ctx, wick_settings, 1);
  s->board = o->board ? wick_board_named(ctx, o->board) : NULL;
  o = s->board ? with_board(ctx, s->board, o) : o;
  s->target = with_cpu(ctx, wick_target_named(ctx, o->spec.target), o->cpu);
  s->target = with_codegen(ctx, s->target, o);
  s->container = parse_container(ctx, s->target, o);
  if (s->board && s->board->needs_tflite && s->container != &wick_container_tflite)
    wick_tell(ctx, WICK_WARNING,
              "the software of %s takes only a .tflite; give the output that extension",
              s->board->name);
  s->codegen = (wick_codegen_settings){parse_spec(ctx, s->target, o->spec),
                                       o->vela,
                                       o->threads,
                                       o->no_cache,
                                       o->vela_timeout,
                                       s->target->cpu,
                                       o->conservative,
                                       o->sram_curve};
  if (!(o->vela_timeout >= 0))
    wick_fail(ctx, WICK_BAD_OPTION, "--vela-timeout takes a positive number of seconds");
  warn_of_repeated_flags(ctx, s->codegen.spec.vela_flags);
  warn_of_idle_options(ctx, s->target, o);
  warn_of_repeats(ctx, "--input-shape", o->input_shapes);
  s->input_shapes = o->input_shapes;
  s->signature = parse_signature(ctx, o);
  s->no_fallback = o->no_fallback;
  s->data =
      (wick_data_settings){wick_strings_after(ctx, o->calibration, o->more_calibration), o->images};

  wick_effort effort = parse_effort(ctx, o->effort);
  s->search = (wick_search_settings){
      .quant = parse_quant(ctx, s->target, o),
      .effort = effort,
      .has_sram_budget = o->sram_budget,
      .no_fallback = o->no_fallback,
      .measures_layers = o->report_html || o->layer_errors,
      .threads = o->threads,
      .recorded_options = wick_record_options(ctx, o),
  };
  check_bundle_options(ctx, s->target, o);
  s->assembly = (wick_assembly_settings){.ships_tosa = o->delegate_tosa,
                                         .no_reinplace = o->no_reinplace,
                                         .effort = effort,
                                         .sram_budget = o->sram_budget,
                                         .io_in_scratch = o->io_in_scratch,
                                         .scratch_in_arena = o->scratch_in_arena};
  s->verify = parse_verify(ctx, s->target, effort, o);
  return s;
}
