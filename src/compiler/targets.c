#include "compiler/targets.h"

#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/legalize/passes.h"

const wick_pass *const wick_all_passes[] = {
#define WICK_PASS(name) &wick_pass_##name,
#include "compiler/passes/passes.def"

#include "compiler/legalize/passes.def"
#undef WICK_PASS
    NULL};

static const wick_pass *const for_cpu[] = {
    &wick_pass_expand_transforms, &wick_pass_simplify,  &wick_pass_merge_duplicates,
    &wick_pass_fold_bn,           &wick_pass_fold_pads, &wick_pass_raise_spectra,
    &wick_pass_choose_kernels,    &wick_pass_simplify,  NULL,
};

static const wick_pass *const for_tosa[] = {
    /* Before constants are folded, while buffers still have their names. */
    &wick_pass_expand_transforms,
    &wick_pass_narrow_int64,
    &wick_pass_adopt_scales,

    /* Simplify, with each operator's meaning still whole. */
    &wick_pass_simplify,
    &wick_pass_merge_duplicates,
    &wick_pass_fold_bn,
    &wick_pass_raise_spectra,
    &wick_pass_raise_composites,
    &wick_pass_separate_masks,

    /* Decompose what the target lacks. */
    &wick_pass_choose_kernels,
    &wick_pass_decompose_cumsum,
    &wick_pass_expand_composites,
    &wick_pass_simplify,
    &wick_pass_convolve_averages,
    &wick_pass_fold_pads,
    &wick_pass_fold_affine,

    /* Choose the layout. */
    &wick_pass_rewrite_conv,
    &wick_pass_decompose_resize,
    &wick_pass_choose_layout,
    &wick_pass_simplify,
    &wick_pass_absorb_permutes,
    &wick_pass_simplify,
    &wick_pass_merge_duplicates,
    &wick_pass_remove_channels,

    /* Fit windows and movement to the target's limits. */
    &wick_pass_decompose_transposed,
    &wick_pass_pool_reductions,
    &wick_pass_legalize_pools,
    &wick_pass_legalize_convolutions,
    &wick_pass_legalize_movement,
    &wick_pass_simplify,

    /* Fit what remains to the target's arithmetic, and leave the rest to the CPU. */
    &wick_pass_share_embeddings,
    &wick_pass_fuse_tables,
    &wick_pass_keep_non_finite,
    &wick_pass_widen_elementwise,
    &wick_pass_affine_to_depthwise,
    &wick_pass_legalize_arithmetic,
    &wick_pass_fuse_tables,
    &wick_pass_merge_axes,
    &wick_pass_place,
    &wick_pass_check_overrides,
    NULL,
};

#define TOSA_PIPELINE .pipeline = for_tosa, .first_decomposition = &wick_pass_choose_kernels
#define ETHOS_U                                                                                    \
  .is_quantized = true, .has_binaries = true, .forms = &wick_vela_forms, TOSA_PIPELINE,            \
  .codegen = &wick_codegen_vela
#define TOSA .limits = &wick_tosa_limits, .forms = &wick_tosa_forms

/* Each is a target for every size of that NPU. The default systems are ExecuTorch's, so that
 * firmware that is set up for its programs suits ours. */
static const wick_target npu_families[] = {
    [WICK_ETHOS_U55] = {ETHOS_U, .limits = &wick_u55_limits, .own_codegen = &wick_codegen_ethosu,
                        .tosa_spec = "TOSA-1.0+INT+int16+int4+u55",
                        .system_config = "Ethos_U55_High_End_Embedded",
                        .memory_mode = "Shared_Sram"},
    [WICK_ETHOS_U65] = {ETHOS_U, .limits = &wick_u55_limits, .own_codegen = &wick_codegen_ethosu,
                        .tosa_spec = "TOSA-1.0+INT+int16+int4+u55",
                        .system_config = "Ethos_U65_High_End",
                        .memory_mode = "Dedicated_Sram_384KB"},
    [WICK_ETHOS_U85] = {ETHOS_U, .limits = &wick_u85_limits,
                        .tosa_spec = "TOSA-1.0+INT+int16+int4+cf",
                        .system_config = "Ethos_U85_SYS_DRAM_Mid", .memory_mode = "Sram_Only"},
};

/* GCC 12 does not know the M85 by name. */
static const wick_cpu_model cpus[] = {
    {"cortex-m55", "-mcpu=cortex-m55", .has_helium = true},
    {"cortex-m85", "-march=armv8.1-m.main+mve.fp+fp.dp", .has_helium = true},
    {"cortex-m7", "-mcpu=cortex-m7"},
    {"cortex-m4", "-mcpu=cortex-m4"},
    {"cortex-m33", "-mcpu=cortex-m33"},
};

#define CORTEX_M                                                                                   \
  .is_quantized = true, .has_binaries = true, .has_plain_scratch = true, .has_slow_matmul = true,  \
  .limits = &wick_tosa_limits, .forms = &wick_cortex_m_forms,                                      \
  .tosa_spec = "TOSA-1.0+INT+int16+int4", TOSA_PIPELINE, .codegen = &wick_codegen_cortex_m

/* A row without a name has its processor's. */
static const wick_target other_targets[] = {
    {NULL, "No NPU: Wick's integer kernels, with Helium", CORTEX_M, .cpu = &cpus[0]},
    {NULL, "No NPU: Wick's integer kernels, with Helium", CORTEX_M, .cpu = &cpus[1]},
    {NULL, "No NPU: Wick's integer kernels, with the DSP extension", CORTEX_M, .cpu = &cpus[2]},
    {NULL, "No NPU: Wick's integer kernels, with the DSP extension", CORTEX_M, .cpu = &cpus[3]},
    {NULL, "No NPU: Wick's integer kernels, with the DSP extension", CORTEX_M, .cpu = &cpus[4]},
    {"tosa-int", "Quantized TOSA 1.0, which Wick runs on a PC", TOSA, .is_quantized = true,
     .tosa_spec = "TOSA-1.0+INT+int16+int4", TOSA_PIPELINE, .codegen = &wick_codegen_tosa},
    {"tosa-fp", "Float TOSA 1.0, which Wick runs on a PC", TOSA, .tosa_spec = "TOSA-1.0+FP",
     TOSA_PIPELINE, .codegen = &wick_codegen_tosa},
    {"cpu", "No delegate and no quantization: only ExecuTorch's own kernels", TOSA,
     .pipeline = for_cpu},
};

static const wick_container *const containers[] = {&wick_container_pte, &wick_container_tflite};

bool wick_target_at(size_t index, wick_target *target) {
  size_t npus = 0;
  while (wick_npu_model_at(npus))
    npus++;
  if (index >= npus + WICK_COUNT(other_targets))
    return false;
  const wick_npu_model *npu = wick_npu_model_at(index);
  *target = npu ? npu_families[npu->product] : other_targets[index - npus];
  target->name = npu ? npu->name : target->cpu ? target->cpu->name : target->name;
  target->npu = npu;
  return true;
}

const wick_target *wick_target_named(wick_context *ctx, const char *name) {
  if (!name)
    wick_fail(ctx, WICK_BAD_OPTION, "no target or board was given; 'wick targets' lists them");
  wick_suggestion suggestion = {name};
  wick_text sizes = {ctx};
  wick_target target;
  for (size_t i = 0; wick_target_at(i, &target); i++) {
    if (strcasecmp(target.name, name) == 0)
      return wick_duplicate(ctx, &target, sizeof target);
    wick_consider(&suggestion, target.name);
    /* With the right family and a wrong size, the nearest spelling may be another chip. */
    if (target.npu && strncasecmp(target.name, name, strlen("ethos-u55")) == 0)
      wick_print(&sizes, "%s%s", sizes.size ? ", " : "", target.name);
  }
  if (sizes.size)
    wick_fail(ctx, WICK_BAD_OPTION, "unknown target '%s'; did you mean one of %s?", name,
              wick_text_string(&sizes));
  wick_fail(ctx, WICK_BAD_OPTION, "unknown target '%s'; %s", name,
            wick_suggestion_text(ctx, &suggestion, "'wick targets' lists them"));
}

const wick_target *wick_with_own_codegen(wick_context *ctx, const wick_target *target,
                                         bool is_conservative) {
  if (!target->own_codegen)
    wick_fail(ctx, WICK_BAD_OPTION,
              "--codegen wick is for the Ethos-U55 and U65, and only Vela compiles for %s; leave "
              "it out",
              target->name);
  wick_target *copy = wick_duplicate(ctx, target, sizeof *target);
  wick_forms *forms = wick_duplicate(ctx, target->forms, sizeof *forms);
  forms->sums_by_short_multipliers = !is_conservative;
  copy->forms = forms;
  copy->codegen = target->own_codegen;
  return copy;
}

const wick_cpu_model *wick_cpu_named(wick_context *ctx, const char *name) {
  wick_text names = {ctx};
  for (size_t i = 0; i < WICK_COUNT(cpus); i++) {
    if (strcasecmp(cpus[i].name, name) == 0)
      return &cpus[i];
    wick_print(&names, "%s%s", i ? ", " : "", cpus[i].name);
  }
  wick_fail(ctx, WICK_BAD_OPTION, "--cpu takes one of %s; not '%s'", wick_text_string(&names),
            name);
}

const wick_container *wick_container_named(wick_context *ctx, const char *name) {
  wick_text names = {ctx};
  for (size_t i = 0; i < WICK_COUNT(containers); i++) {
    if (strcasecmp(containers[i]->name, name) == 0)
      return containers[i];
    wick_print(&names, "%s%s", i ? ", " : "", containers[i]->name);
  }
  wick_fail(ctx, WICK_BAD_OPTION, "--format takes one of %s; not '%s'", wick_text_string(&names),
            name);
}
