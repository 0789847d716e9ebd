/* A prepared graph is a list of steps, each of which runs one operator or several fused ones. */
#ifndef WICK_SIMULATOR_TOSA_STEP_H
#define WICK_SIMULATOR_TOSA_STEP_H

#include <math.h>

#include "formats/tosa/rules.h"
#include "simulator/kernels/integer.h"
#include "simulator/tosa/executor.h"

typedef struct wick_tosa_step wick_tosa_step;
typedef void wick_tosa_kernel(const wick_tosa_executor *e, const wick_tosa_step *step);

struct wick_tosa_step {
  const wick_tosa_operator *op;
  /* Those of `op`, unless its neighbours were fused with it. */
  wick_tosa_tensors inputs;
  const wick_tosa_tensor *output;

  wick_tosa_kernel *run; /* NULL if the output is a constant or shares its input's memory */
  const void *plan;      /* whatever `run` had worked out in advance */
  bool absorbed;         /* another step does this one's work */
};

typedef struct wick_tosa_usage {
  size_t readers;
  const wick_tosa_operator *last_reader;
  bool is_output;
} wick_tosa_usage;

struct wick_tosa_executor {
  wick_context *ctx;
  const wick_tosa_graph *graph;
  wick_pool *pool;
  const wick_simd *simd;
  wick_tosa_step *steps;  /* by operator index */
  wick_tosa_usage *usage; /* by tensor index */
  wick_tensor *values;    /* by tensor index; their data is there once all steps are prepared */
  bool forbids_wrapping;
};

static inline const wick_tensor *input_of(const wick_tosa_executor *e, const wick_tosa_step *step,
                                          size_t index) {
  return &e->values[step->inputs.items[index]->index];
}

static inline const wick_tensor *output_of(const wick_tosa_executor *e,
                                           const wick_tosa_step *step) {
  return &e->values[step->output->index];
}

static inline void *element_at(const wick_tensor *tensor, int64_t index) {
  return (char *)tensor->data + index * (int64_t)wick_dtype_size(tensor->type.dtype);
}

/* The last three axes are height, width and channels. */
static inline wick_feature_map image_of(wick_shape shape, const void *data) {
  const int64_t *dims = shape.dims + shape.rank - 3;
  return wick_nhwc(data, (int)dims[0], (int)dims[1], (int)dims[2]);
}

/* Reports data that breaks one of the specification's REQUIRE rules. */
_Noreturn void wick_tosa_undefined(const wick_tosa_executor *e, const wick_tosa_operator *op,
                                   const char *format, ...) WICK_PRINTF(3, 4);

/* The operator that alone reads `tensor`, if it has that opcode and nothing else needs
 * the tensor. */
const wick_tosa_operator *wick_tosa_sole_reader(const wick_tosa_executor *e,
                                                const wick_tosa_tensor *tensor,
                                                wick_tosa_opcode opcode);

/* A RESCALE, and the CLAMP and TABLE that can be fused after it. */
typedef struct wick_tosa_tail {
  const wick_tosa_operator *first; /* the RESCALE */
  const wick_tosa_tensor *output;  /* of the last */
  wick_int_rescale kernel;
} wick_tosa_tail;

wick_tosa_tail wick_tosa_tail_from(const wick_tosa_executor *e, const wick_tosa_operator *rescale);
/* Whether the RESCALE is defined for a value, less its zero point. If it is for two, it is for all
 * between them. */
bool wick_tosa_tail_accepts(const wick_tosa_tail *tail, int channel, int64_t value);
/* Makes `step` responsible for the tail's operators and its output. */
void wick_tosa_absorb(wick_tosa_executor *e, wick_tosa_step *step, const wick_tosa_tail *tail);

/* These set a step's `run` and `plan`, and may absorb other steps. */
void wick_tosa_prepare_conv(wick_tosa_executor *e, wick_tosa_step *step);
void wick_tosa_prepare_rescale(wick_tosa_executor *e, wick_tosa_step *step);
/* Leaves the step alone unless it is the ADD or SUB of a quantized addition. */
void wick_tosa_fuse_add(wick_tosa_executor *e, wick_tosa_step *step);

wick_tosa_kernel wick_tosa_run_concat, wick_tosa_run_elementwise, wick_tosa_run_fft,
    wick_tosa_run_gather, wick_tosa_run_pad, wick_tosa_run_pool, wick_tosa_run_rearrange,
    wick_tosa_run_reduce, wick_tosa_run_resize, wick_tosa_run_scatter;

/* The larger of two numbers, or with a `sign` of -1 the smaller, under an operator's NaN mode. */
static inline double wick_tosa_extreme(double a, double b, int sign, bool ignore_nan) {
  if (isnan(a) || isnan(b))
    return (isnan(a) != 0) == ignore_nan ? b : a;
  return sign * a >= sign * b ? a : b;
}

#endif
