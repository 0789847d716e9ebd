/* The passes for each kind of target. */
#include "compiler/compilation.h"

static const wick_pass *const for_cpu[] = {
    &wick_pass_simplify,  &wick_pass_merge_duplicates, &wick_pass_fold_bn,
    &wick_pass_fold_pads, &wick_pass_simplify,         NULL,
};

static const wick_pass *const for_tosa[] = {
    /* Before constants are folded, while buffers still have their names. */
    &wick_pass_narrow_int64,
    &wick_pass_adopt_scales,

    /* Simplify, with each operator's meaning still whole. */
    &wick_pass_simplify,
    &wick_pass_merge_duplicates,
    &wick_pass_fold_bn,
    &wick_pass_raise_composites,
    &wick_pass_separate_masks,

    /* Decompose what the target lacks. */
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

    /* Fit windows and movement to the target's limits. */
    &wick_pass_decompose_transposed,
    &wick_pass_pool_reductions,
    &wick_pass_legalize_pools,
    &wick_pass_legalize_convolutions,
    &wick_pass_legalize_movement,
    &wick_pass_simplify,

    /* Fit what remains to the target's arithmetic, and leave the rest to the CPU. */
    &wick_pass_fuse_tables,
    &wick_pass_widen_elementwise,
    &wick_pass_affine_to_depthwise,
    &wick_pass_legalize_arithmetic,
    &wick_pass_fuse_tables,
    &wick_pass_merge_axes,
    &wick_pass_place,
    NULL,
};

const wick_pass *const *wick_pipeline_for(const wick_target *target) {
  return target->kind == WICK_TARGET_CPU ? for_cpu : for_tosa;
}
