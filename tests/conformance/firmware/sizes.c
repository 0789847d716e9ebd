/* The sizes of one method add their rows to a total that they share. */
#include <stdio.h>

#include "tally.h"

static _Alignas(WICK_RT_ALIGNMENT) uint8_t arena[TALLY_ARENA_SIZE];
static _Alignas(WICK_RT_ALIGNMENT) uint8_t state[TALLY_STATE_SIZE];
static wick_rt_config configs[TALLY_METHOD_COUNT];
static wick_rt_method methods[TALLY_METHOD_COUNT];

static wick_rt_status load(int index) {
  configs[index].arena = (wick_rt_buffer){arena, sizeof arena};
  return wick_rt_load(&methods[index], &configs[index]);
}

int main(void) {
  for (int i = 0; i < TALLY_METHOD_COUNT; i++) {
    configs[i] = tally_config(i);
    if (load(i) != WICK_RT_TOO_SMALL) /* without the buffer, each would have a state of its own */
      return 1;
    configs[i].shared_state = (wick_rt_buffer){state, sizeof state};
    if (load(i) != WICK_RT_OK)
      return 2;
  }
  wick_rt_tensor total, input, output;
  wick_rt_method *method = wick_rt_pick(methods, TALLY_METHOD_COUNT, 0, 0, 3);
  if (wick_rt_pick(methods, TALLY_METHOD_COUNT, 0, 0, 9) || wick_rt_input(method, 0, &input) ||
      TALLY_STATE(methods, "totals", &total) != WICK_RT_BAD_CALL ||
      TALLY_STATE(methods, TALLY_STATE_0_NAME, &total))
    return 3;
  float *totals = total.data;
  totals[0] = 104;
  for (int i = 0; i < 2 * input.sizes[0]; i++)
    ((float *)input.data)[i] = 1;
  if (wick_rt_run(method) || wick_rt_output(method, 0, &output))
    return 4;
  printf("rows %d, total %d %d, output %d\n", (int)input.sizes[0], (int)totals[0], (int)totals[1],
         (int)*(float *)output.data);
  return 0;
}
