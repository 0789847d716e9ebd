/* Running and inspecting a compiled program on a PC: a .pte, or a .tflite that Wick wrote or that
 * Vela put all on the NPU. On a board, use wick/runtime.h. */
#ifndef WICK_PROGRAM_H
#define WICK_PROGRAM_H

#include "wick/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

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

  const char *method;     /* that the fields above describe */
  const char *size_of;    /* the method with a dynamic size that it is one size of; or NULL */
  wick_strings methods;   /* all that wick_select_method() can turn to */
  const wick_port *state; /* of all of them */
  size_t state_count;
  size_t shared_state_size; /* 0 for a single method, whose state is in its arena */
} wick_program_info;

/* A zeroed field asks for the default. */
typedef struct wick_load_options {
  const char *method; /* of a program that has several */
  int threads;
} wick_load_options;

/* Belongs to its session, and reports errors there. */
typedef struct wick_program wick_program;

/* Both check the whole program. `options` may be NULL. The bytes are copied. */
static inline wick_status wick_load(wick_session *session, const char *path,
                                    const wick_load_options *options, wick_program **program);
static inline wick_status wick_load_bytes(wick_session *session, const void *data, size_t size,
                                          const wick_load_options *options, wick_program **program);
/* Releases a program before its session is closed. */
void wick_unload(wick_program *program);

/* Of the selected method. It lasts as long as the program. */
const wick_program_info *wick_info(const wick_program *program);

/* Makes later calls go to another method, with the state as it is. For a method with a dynamic
 * size, each call then goes to the size that holds its inputs. */
wick_status wick_select_method(wick_program *program, const char *name);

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
/* A buffer of the model, by its name. The copy is in the exported form, and lasts until the next
 * call on this program. A new value may be in either form. */
wick_status wick_get_state(wick_program *program, const char *name, wick_array *value);
wick_status wick_set_state(wick_program *program, const char *name, const wick_array *value);

typedef struct wick_run_options {
  const char *input;  /* an .npz, an .npy, an image, a .wav, a .csv, or a folder of them */
  const char *output; /* the .npz to write, or NULL */
  wick_image_options images;
  bool raw;
  int repeat; /* if not 0, also time this many calls with the first input */
  /* For calls of several methods, in this order. These and `input` may each be "METHOD=PATH". */
  wick_strings more_inputs;
} wick_run_options;

typedef struct wick_run_result {
  const char *summary;             /* a line that names the outputs */
  double best_seconds;             /* of the timed calls, without conversion */
  const wick_named_array *outputs; /* as in the .npz */
  size_t output_count;
} wick_run_result;

/* What `wick run` does. State is reset before each file. The result lasts until the next call on
 * this program. */
static inline wick_status wick_run(wick_program *program, const wick_run_options *options,
                                   wick_run_result *result);

typedef struct wick_inspect_options {
  const char *method;
  bool json;
  bool commands; /* disassemble a .pte's delegates */
} wick_inspect_options;

/* Describes a .pt2, .onnx, .pte, .tosa or .tflite. `options` may be NULL. */
static inline wick_status wick_inspect(wick_session *session, const char *path,
                                       const wick_inspect_options *options,
                                       const char **description);
/* The same as data, with the fields of the JSON. */
static inline wick_status wick_inspect_data(wick_session *session, const char *path,
                                            const wick_inspect_options *options,
                                            const wick_datum **data);

/* A zeroed field asks for the default. */
typedef struct wick_profile_options {
  const char *method;
  bool json;
  bool io_in_scratch;   /* as in wick_rt_config */
  const char *measured; /* a log of what wick_rt_run_timed() printed on a board */
  /* As in wick_compile_spec. By default, the system that the file was compiled for. */
  const char *vela_config, *system_config, *memory_mode;
} wick_profile_options;

/* Estimates the time of a .pte, or of a compiled .tflite. `options` may be NULL. */
static inline wick_status wick_profile(wick_session *session, const char *path,
                                       const wick_profile_options *options,
                                       const char **description);
/* The same as data, with the fields of the JSON. */
static inline wick_status wick_profile_data(wick_session *session, const char *path,
                                            const wick_profile_options *options,
                                            const wick_datum **data);

/* ---- The library's own functions, which take sizes too: see session.h ---- */

wick_status wick_load_sized(wick_session *session, const char *path,
                            const wick_load_options *options, size_t options_size,
                            wick_program **program);
static inline wick_status wick_load(wick_session *session, const char *path,
                                    const wick_load_options *options, wick_program **program) {
  return wick_load_sized(session, path, options, sizeof *options, program);
}

wick_status wick_load_bytes_sized(wick_session *session, const void *data, size_t size,
                                  const wick_load_options *options, size_t options_size,
                                  wick_program **program);
static inline wick_status wick_load_bytes(wick_session *session, const void *data, size_t size,
                                          const wick_load_options *options,
                                          wick_program **program) {
  return wick_load_bytes_sized(session, data, size, options, sizeof *options, program);
}

wick_status wick_run_sized(wick_program *program, const wick_run_options *options,
                           size_t options_size, wick_run_result *result, size_t result_size);
static inline wick_status wick_run(wick_program *program, const wick_run_options *options,
                                   wick_run_result *result) {
  return wick_run_sized(program, options, sizeof *options, result, sizeof *result);
}

wick_status wick_inspect_sized(wick_session *session, const char *path,
                               const wick_inspect_options *options, size_t options_size,
                               const char **description, const wick_datum **data);
static inline wick_status wick_inspect(wick_session *session, const char *path,
                                       const wick_inspect_options *options,
                                       const char **description) {
  return wick_inspect_sized(session, path, options, sizeof *options, description, NULL);
}

static inline wick_status wick_inspect_data(wick_session *session, const char *path,
                                            const wick_inspect_options *options,
                                            const wick_datum **data) {
  return wick_inspect_sized(session, path, options, sizeof *options, NULL, data);
}

wick_status wick_profile_sized(wick_session *session, const char *path,
                               const wick_profile_options *options, size_t options_size,
                               const char **description, const wick_datum **data);
static inline wick_status wick_profile(wick_session *session, const char *path,
                                       const wick_profile_options *options,
                                       const char **description) {
  return wick_profile_sized(session, path, options, sizeof *options, description, NULL);
}

static inline wick_status wick_profile_data(wick_session *session, const char *path,
                                            const wick_profile_options *options,
                                            const wick_datum **data) {
  return wick_profile_sized(session, path, options, sizeof *options, NULL, data);
}

#ifdef __cplusplus
}
#endif

#endif
