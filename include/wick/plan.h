/* Private: a program's steps as C data, for `wick bundle --prechecked`. Offsets are in the
 * arena. */
#ifndef WICK_PLAN_H
#define WICK_PLAN_H

#include "wick/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_rt_npu_binary {
  const void *payload, *weights;
  uint32_t payload_size, weights_size, scratch_size, fast_scratch_size;
  uint8_t product, log2_macs; /* as in the NPU's CONFIG register */
} wick_rt_npu_binary;

/* An input or output in scratch. Only an output's rows may be padded. */
typedef struct wick_rt_npu_port {
  uint32_t offset, rows, row_bytes, pitch;
} wick_rt_npu_port;

typedef struct wick_rt_conversion {
  float scale;
  int32_t zero_point, low, high, count;
  uint8_t dtype; /* of the integers */
} wick_rt_conversion;

#define WICK_RT_IN_SCRATCH UINT32_MAX

typedef struct wick_rt_plan_transfer {
  wick_rt_npu_port layout;
  uint32_t offset; /* or WICK_RT_IN_SCRATCH */
} wick_rt_plan_transfer;

typedef struct wick_rt_plan_call {
  wick_rt_npu_binary binary;
  const wick_rt_plan_transfer *ports; /* the inputs first */
  uint32_t input_count, port_count;
} wick_rt_plan_call;

typedef struct wick_rt_plan_step wick_rt_plan_step;
/* Returns true if it must be called again. */
typedef bool wick_rt_plan_action(wick_rt_method *method, const wick_rt_plan_step *step, bool block);

wick_rt_plan_action wick_rt_plan_npu, wick_rt_plan_quantize, wick_rt_plan_dequantize,
    wick_rt_plan_copy;

struct wick_rt_plan_step {
  wick_rt_plan_action *run;
  const wick_rt_plan_call *call; /* NULL for any but the NPU's */
  uint32_t to, from;
  wick_rt_conversion conversion; /* a copy has only a count, of bytes */
};

typedef struct wick_rt_plan_port {
  wick_rt_tensor tensor; /* without its data */
  uint32_t offset;       /* in scratch, with `io_in_scratch` */
  wick_rt_quantization quantization;
} wick_rt_plan_port;

typedef struct wick_rt_plan_state {
  const void *initial;
  uint32_t offset, size;
  const char *name;
  wick_rt_tensor tensor; /* without its data */
} wick_rt_plan_state;

typedef struct wick_rt_plan {
  const wick_rt_plan_step *steps;
  uint32_t step_count;
  const wick_rt_plan_port *ports[2]; /* inputs, and outputs */
  uint32_t port_counts[2];
  const wick_rt_plan_state *state; /* up to one of size 0 */
  wick_rt_sizes sizes;
  uint32_t fingerprint; /* of the .pte */
  bool io_in_scratch;
} wick_rt_plan;

#ifdef __cplusplus
}
#endif

#endif
