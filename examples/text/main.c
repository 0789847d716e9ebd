/* Goes on with a prompt. Two methods share the model's weights and its cache of keys and values. */
#include <stdio.h>
#include <string.h>

#include "counter.h"

static const char alphabet[] = " ,abcdefghijklmnopqrstuvwxyz";

enum { CONTEXT = 96, CHUNK = COUNTER_PREFILL_INPUT_0_ELEMENTS };

static _Alignas(WICK_RT_ALIGNMENT) uint8_t arena[COUNTER_ARENA_SIZE];
static _Alignas(WICK_RT_ALIGNMENT) uint8_t state[COUNTER_STATE_SIZE];
static _Alignas(WICK_RT_ALIGNMENT) uint8_t scratch[COUNTER_SCRATCH_SIZE];
static wick_rt_config configs[COUNTER_METHOD_COUNT];
static wick_rt_method methods[COUNTER_METHOD_COUNT];

static wick_rt_status load(int index) {
  wick_rt_config *config = &configs[index];
  *config = counter_config(index);
  config->arena = (wick_rt_buffer){arena, sizeof arena};
  config->shared_state = (wick_rt_buffer){state, sizeof state};
  config->scratch = (wick_rt_buffer){scratch, sizeof scratch};
  return wick_rt_load(&methods[index], config);
}

/* Feeds `count` letters of the text from `position` on, and gives the likeliest after them. */
static wick_rt_status feed(const char *text, int position, int count, char *next) {
  wick_rt_method *method =
      &methods[count == CHUNK ? COUNTER_PREFILL_METHOD : COUNTER_DECODE_METHOD];
  wick_rt_tensor tokens, positions, output;
  wick_rt_input(method, 0, &tokens);
  wick_rt_input(method, 1, &positions);
  for (int i = 0; i < count; i++) {
    ((int32_t *)tokens.data)[i] = (int32_t)(strchr(alphabet, text[position + i]) - alphabet);
    ((int32_t *)positions.data)[i] = position + i;
  }
  wick_rt_status status = wick_rt_run(method);
  if (status != WICK_RT_OK)
    return status;

  wick_rt_output(method, 0, &output);
  const COUNTER_DECODE_OUTPUT_0_TYPE *scores = output.data;
  int best = 0;
  for (int token = 1; token < COUNTER_DECODE_OUTPUT_0_ELEMENTS; token++)
    best = scores[token] > scores[best] ? token : best;
  *next = alphabet[best];
  return WICK_RT_OK;
}

int main(void) {
  char text[CONTEXT + 1] = "forty seven, forty eight, ";
  wick_rt_status status = WICK_RT_OK;
  for (int i = 0; i < COUNTER_METHOD_COUNT && status == WICK_RT_OK; i++)
    status = load(i);
  for (int fed = 0, length = (int)strlen(text); length < CONTEXT && status == WICK_RT_OK;) {
    int count = length - fed >= CHUNK ? CHUNK : 1;
    char next = 0;
    status = feed(text, fed, count, &next);
    fed += count;
    if (fed == length)
      text[length++] = next;
  }
  puts(status == WICK_RT_OK ? text : wick_rt_status_text(status));
  return status != WICK_RT_OK;
}
