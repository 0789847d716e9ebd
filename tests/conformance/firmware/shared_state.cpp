// Two methods of one ExecuTorch program: `add` accumulates its input, and `read` adds that to its
// own.
#include <cstdio>

#include "add.h"
#include "read.h"

alignas(WICK_RT_ALIGNMENT) static uint8_t state[ADD_ARENA_SIZE];
alignas(WICK_RT_ALIGNMENT) static uint8_t add_arena[ADD_ARENA_SIZE], read_arena[READ_ARENA_SIZE];

static int call(wick_rt_method *method, float value) {
  wick_rt_tensor tensor;
  wick_rt_input(method, 0, &tensor);
  *static_cast<float *>(tensor.data) = value;
  if (wick_rt_run(method) || wick_rt_output(method, 0, &tensor))
    return -1;
  return static_cast<int>(*static_cast<float *>(tensor.data));
}

int main() {
  wick_rt_config add_setup = add_config(), read_setup = read_config();
  add_setup.arena = {add_arena, sizeof add_arena};
  read_setup.arena = {read_arena, sizeof read_arena};
  add_setup.shared_state = read_setup.shared_state = {state, sizeof state};
  wick_rt_method add, read;
  if (wick_rt_load(&add, &add_setup) || wick_rt_load(&read, &read_setup))
    return 1;
  call(&add, 3);
  call(&add, 4);
  std::printf("%d\n", call(&read, 100));
  return 0;
}
