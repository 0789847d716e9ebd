// Two bundles in one C++ firmware. They share scratch, and only `spotter` has an arena.
#include <cstdio>
#include <cstring>

#include "digits.h"
#include "spotter.h"

static_assert(DIGITS_ARENA_SIZE == 0, "its input and output are in scratch");

constexpr size_t scratch_size =
    DIGITS_SCRATCH_SIZE > SPOTTER_SCRATCH_SIZE ? DIGITS_SCRATCH_SIZE : SPOTTER_SCRATCH_SIZE;
alignas(WICK_RT_ALIGNMENT) static uint8_t scratch[scratch_size], arena[SPOTTER_ARENA_SIZE];

int main() {
  wick_rt_config digits_setup = digits_config(), spotter_setup = spotter_config();
  digits_setup.scratch = spotter_setup.scratch = {scratch, sizeof scratch};
  spotter_setup.arena = {arena, sizeof arena};
  wick_rt_method digits, spotter;
  if (wick_rt_load(&digits, &digits_setup) || wick_rt_load(&spotter, &spotter_setup))
    return 1;

  // The other model runs between any two calls of the stream.
  auto next = static_cast<const uint8_t *>(spotter_self_test.data);
  for (uint32_t call = 0; call < spotter_self_test.calls; call++) {
    wick_rt_tensor input, output;
    wick_rt_mismatch at;
    wick_rt_input(&spotter, 0, &input);
    std::memcpy(input.data, next, SPOTTER_INPUT_0_BYTES);
    next += SPOTTER_INPUT_0_BYTES;
    if (wick_rt_run(&spotter) || wick_rt_self_test(&digits, &digits_self_test, &at))
      return 2;
    wick_rt_output(&spotter, 0, &output);
    if (std::memcmp(output.data, next, SPOTTER_OUTPUT_0_BYTES) != 0)
      return 3;
    next += SPOTTER_OUTPUT_0_BYTES;
  }
  std::printf("%u calls agree\n", static_cast<unsigned>(spotter_self_test.calls));
  return 0;
}
