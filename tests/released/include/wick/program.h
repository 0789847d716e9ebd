/* Running and inspecting a compiled program (.pte) on a PC. On a board, use wick/runtime.h. */
#ifndef WICK_PROGRAM_H
#define WICK_PROGRAM_H

#include "wick/compile.h"
#include "wick/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Dense and row-major. */
typedef struct wick_array {
  wick_dtype dtype;
  int rank;
  int64_t shape[WICK_MAX_RANK];
  const void *data;
} wick_array;

/* An input or an output. Its arrays have no data. */
typedef struct wick_port {
  const char *name;
  wick_array exported; /* as the PyTorch model has it */
  wick_array raw;      /* as the program holds it: perhaps integer, or NHWC */
  double scale;        /* a raw q stands for scale * (q - zero_point); 0 if it is not quantized */
  int32_t zero_point;
} wick_port;

typedef struct wick_program_info {
  const wick_port *inputs, *outputs;
  size_t input_count, output_count;
  const char *target; /* NULL unless Wick compiled it */
  size_t arena_size, scratch_size, fast_scratch_size;
} wick_program_info;

/* A zeroed field asks for the default. */
typedef struct wick_load_options {
  const char *method; /* of a program that has several */
  int threads;
} wick_load_options;

/* Belongs to its session, and reports errors there. */
typedef struct wick_program wick_program;

/* Both check the whole program. `options` may be NULL. The bytes are copied. */
wick_status wick_load(wick_session *session, const char *path, const wick_load_options *options,
                      wick_program **program);
wick_status wick_load_bytes(wick_session *session, const void *data, size_t size,
                            const wick_load_options *options, wick_program **program);
/* Releases a program before its session is closed. */
void wick_unload(wick_program *program);

const wick_program_info *wick_info(const wick_program *program);

/* One call, with state carried from the one before. Each input is in its exported form, which is
 * converted, or its raw one; one that fits both is taken as exported. The outputs are raw if any
 * input was, and last until the next call on this program. */
wick_status wick_forward(wick_program *program, const wick_array *inputs, size_t input_count,
                         const wick_array **outputs);
/* The same, with every input and output raw: the very bytes that a board would see. */
wick_status wick_forward_raw(wick_program *program, const wick_array *inputs, size_t input_count,
                             const wick_array **outputs);
/* Gives the state its initial values. */
wick_status wick_reset(wick_program *program);

typedef struct wick_run_options {
  const char *input;  /* an .npz, an .npy, an image, or a folder of them */
  const char *output; /* the .npz to write */
  wick_image_options images;
  bool raw;
  int repeat; /* if not 0, also time this many calls with the first input */
} wick_run_options;

typedef struct wick_run_result {
  const char *summary; /* a line that says what was written */
  double best_seconds; /* of the timed calls, without conversion */
} wick_run_result;

/* What `wick run` does. State is reset before each file. The result
 * lasts until the next call on this program. */
wick_status wick_run(wick_program *program, const wick_run_options *options,
                     wick_run_result *result);

typedef struct wick_inspect_options {
  const char *method;
  bool json;
  bool commands; /* disassemble a .pte's delegates */
} wick_inspect_options;

/* Describes a .pt2, .pte or .tosa file. `options` may be NULL. */
wick_status wick_inspect(wick_session *session, const char *path,
                         const wick_inspect_options *options, const char **description);

#ifdef __cplusplus
}
#endif

#endif
