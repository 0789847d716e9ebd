#include <stdio.h>

#include "cli/cli.h"
#include "compiler/targets/target.h"

static const char *const meanings[] = {
    [WICK_TARGET_CPU] = "No delegate and no quantization: only ExecuTorch's own kernels",
    [WICK_TARGET_TOSA_INT] = "Quantized TOSA 1.0, which Wick runs on a PC",
    [WICK_TARGET_TOSA_FP] = "Float TOSA 1.0, which Wick runs on a PC",
};

static void run(cli_state *cli, const void *arguments) {
  (void)cli, (void)arguments;
  wick_target target;
  printf("%-16s%-30s%s\n", "NPU target", "Default --system-config", "Default --memory-mode");
  for (size_t i = 0; wick_target_at(i, &target); i++)
    if (target.kind == WICK_TARGET_ETHOS_U)
      printf("%-16s%-30s%s\n", target.name, target.spec.system_config, target.spec.memory_mode);
  puts("\nOther targets");
  for (size_t i = 0; wick_target_at(i, &target); i++)
    if (target.kind != WICK_TARGET_ETHOS_U)
      printf("%-16s%s\n", target.name, meanings[target.kind]);
}

static const cli_option options[] = {{0}};

const cli_command cli_targets_command = {
    .name = "targets",
    .summary = "List what 'compile --target' accepts.",
    .examples = "wick targets\n",
    .options = options,
    .run = run,
};
