/* Runs an ExecuTorch program (.pte) in place. Freestanding: no heap and no global state.
 *
 *   static wick_rt_method method;
 *   wick_rt_load(&method, &config);
 *   wick_rt_input(&method, 0, &tensor);   then write tensor.data
 *   wick_rt_run(&method);
 *   wick_rt_output(&method, 0, &tensor);  then read tensor.data
 *
 * `wick bundle` writes the configuration for a model. */
#ifndef WICK_RUNTIME_H
#define WICK_RUNTIME_H

#include "wick/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of the program and of every buffer. */
#define WICK_RT_ALIGNMENT 16

typedef enum wick_rt_status {
  WICK_RT_OK,
  WICK_RT_BUSY, /* the NPU is at work */

  /* At load. */
  WICK_RT_NOT_A_PROGRAM,
  WICK_RT_DAMAGED,
  WICK_RT_BAD_CHECKSUM,
  WICK_RT_UNSUPPORTED, /* `detail` names the feature */
  WICK_RT_NO_METHOD,
  WICK_RT_NO_KERNEL,     /* `detail` and `overload` name the operator */
  WICK_RT_NO_BACKEND,    /* `detail` names it */
  WICK_RT_BAD_ARGUMENTS, /* a kernel or a backend cannot take them; `detail` names it */
  WICK_RT_MISALIGNED,    /* `detail` names the buffer */
  WICK_RT_TOO_SMALL,     /* likewise */
  WICK_RT_NO_NPU,
  WICK_RT_WRONG_NPU,

  /* Later. */
  WICK_RT_BAD_CALL,      /* not loaded, no such input or output, or nothing to wait for */
  WICK_RT_KERNEL_FAILED, /* on its data, such as an index out of range */
  WICK_RT_BACKEND_FAILED,
  WICK_RT_LOOP_LIMIT,
  WICK_RT_WRONG_RESULT /* in a self-test */
} wick_rt_status;

const char *wick_rt_status_text(wick_rt_status status);

typedef struct wick_rt_buffer {
  void *data;
  size_t size;
} wick_rt_buffer;

typedef struct wick_rt_backend wick_rt_backend;
struct ethosu_driver;

/* Runs `EthosUBackend` delegates through Arm's core driver, which must be up before a load. */
extern const wick_rt_backend wick_rt_ethosu;

/* ExecuTorch's operators on views and scalars (et_view, sym_size, ...), up to a NULL. Only its own
 * exports use them. */
extern const wick_rt_kernel *const wick_rt_primitives[];

/* Must last as long as the method; it can live in flash. */
typedef struct wick_rt_config {
  const void *program;
  size_t program_size;
  const char *method;                     /* NULL for "forward" */
  const wick_rt_kernel *const *kernels;   /* up to a NULL; the first match wins; may be NULL */
  const wick_rt_backend *const *backends; /* likewise */

  wick_rt_buffer arena; /* tensors and state: the method's own for as long as it is loaded */
  /* The NPU's working memory. Methods that never run at the same time may share it. */
  wick_rt_buffer scratch, fast_scratch;
  /* For methods that ExecuTorch exported with `share_mutable_buffers`: give each the same one. */
  wick_rt_buffer shared_state;

  /* An NPU that the application has reserved. If NULL, each NPU call reserves and releases one. */
  struct ethosu_driver *npu;
  /* Inputs and outputs live in scratch and are never copied. For a program that is one NPU call. */
  bool io_in_scratch;
  bool skip_checksum;  /* which reads the whole program once, at load */
  uint32_t loop_limit; /* the most backward jumps in one run, or 0 for any number */
} wick_rt_config;

/* Private, and here only so that a method can be allocated statically. */
typedef struct wick_fb {
  const uint8_t *data;
  uint32_t size;
  bool damaged;
} wick_fb;
typedef uint32_t wick_fb_table;
typedef struct wick_fb_vector {
  uint32_t first, count;
} wick_fb_vector;
typedef struct wick_rt_file {
  wick_fb fb;
  wick_fb_table root;
  uint32_t segments_start, size;
} wick_rt_file;

typedef struct wick_rt_method {
  /* Where the latest failure was. */
  uint32_t instruction;
  const char *detail, *overload; /* never NULL */

  /* The rest is private. */
  const wick_rt_config *config;
  wick_rt_file file;
  wick_fb_table plan;
  wick_fb_vector values, instructions;
  struct wick_rt_slot *slots;
  uint32_t loops;
  uint8_t phase, status;
  bool has_arena;
  struct {
    uint64_t bases[3];
    size_t sizes[3];
    struct ethosu_driver *driver;
  } job;
} wick_rt_method;

/* Checks the whole method, its kernels, its buffers and the NPU, then resets the state. If this
 * succeeds, no later call touches memory outside the configuration's. */
wick_rt_status wick_rt_load(wick_rt_method *method, const wick_rt_config *config);

typedef struct wick_rt_sizes {
  size_t arena, scratch, fast_scratch;
} wick_rt_sizes;

/* The least that wick_rt_load() accepts. Touches no buffer and no NPU; leaves `method` unloaded. */
wick_rt_status wick_rt_measure(wick_rt_method *method, const wick_rt_config *config,
                               wick_rt_sizes *sizes);

uint32_t wick_rt_input_count(wick_rt_method *method);
uint32_t wick_rt_output_count(wick_rt_method *method);
/* A run may overwrite the inputs, so write them before each one. An output lasts until an input is
 * next written; ask for it after each run, as a branch may move it. */
wick_rt_status wick_rt_input(wick_rt_method *method, uint32_t index, wick_rt_tensor *tensor);
wick_rt_status wick_rt_output(wick_rt_method *method, uint32_t index, wick_rt_tensor *tensor);
size_t wick_rt_tensor_bytes(const wick_rt_tensor *tensor);

/* A stored q stands for scale * (q - zero_point). The scale is 0 if the tensor is not quantized. */
typedef struct wick_rt_quantization {
  double scale;
  int32_t zero_point;
} wick_rt_quantization;

wick_rt_quantization wick_rt_input_quantization(wick_rt_method *method, uint32_t index);
wick_rt_quantization wick_rt_output_quantization(wick_rt_method *method, uint32_t index);

wick_rt_status wick_rt_run(wick_rt_method *method);

/* wick_rt_run() in steps, which leave the CPU free while the NPU works. Each does all the CPU work
 * that it can, and returns WICK_RT_BUSY if the NPU has more to do: then call wick_rt_poll() again,
 * after the NPU's interrupt or at any time. With `block`, it returns only when the run
 * has ended. */
wick_rt_status wick_rt_start(wick_rt_method *method);
wick_rt_status wick_rt_poll(wick_rt_method *method, bool block);

/* Gives the state its initial values. */
wick_rt_status wick_rt_reset(wick_rt_method *method);

/* What `wick bundle --self-test` embeds. */
typedef struct wick_rt_test {
  const void *data; /* for each call, the bytes of each input and then of each output */
  uint32_t calls;
  float tolerance; /* of float32 outputs, as a share of the largest; 0 asks for equal bytes */
} wick_rt_test;

typedef struct wick_rt_mismatch {
  uint32_t call, output, element;
} wick_rt_mismatch;

/* Makes the test's calls, with a reset before and after them, and says where one first differs. */
wick_rt_status wick_rt_self_test(wick_rt_method *method, const wick_rt_test *test,
                                 wick_rt_mismatch *at);

#ifdef __cplusplus
}
#endif

#endif
