/* Compiling a model (.pt2, .tflite or .onnx) to a program (.pte or .tflite). */
#ifndef WICK_COMPILE_H
#define WICK_COMPILE_H

#include <stdbool.h>
#include <stdint.h>

#include "wick/data.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What to compile for. All but `keep_folder` is stored in the program. */
typedef struct wick_compile_spec {
  const char *target;        /* "ethos-u55-128", "cortex-m55", "tosa-int", "tosa-fp", "cpu" */
  const char *vela_config;   /* a board's .ini; NULL for Arm's example systems */
  const char *system_config; /* NULL for the target's default */
  const char *memory_mode;   /* NULL for the target's default */
  wick_strings vela_flags;   /* further flags; none may be empty */
  const char *keep_folder;   /* where to leave TOSA and Vela's files, or NULL */
} wick_compile_spec;

/* How to read a folder of images. Pixels become (byte / 255 - mean) / std. */
typedef struct wick_image_options {
  const char *resize;     /* "stretch", or "crop" (the default) to keep proportions */
  const char *mean, *std; /* one number, or one per channel: "0.485,0.456,0.406" */
} wick_image_options;

/* A zeroed field asks for the default. Text is written as on the command line, where a setting for
 * inputs and outputs is "VALUE" for all of them or "NAME=VALUE" for one. */
typedef struct wick_compile_options {
  wick_compile_spec spec;
  const char *calibration; /* an .npz, an .npy, an image, a .wav, a .csv, or a folder of them */
  wick_image_options images;

  wick_strings input_shapes; /* "x=1x3x96x96", for a model exported with dynamic shapes */
  wick_strings io;           /* "float", "int8", "uint8", "int16" */
  wick_strings layout;       /* "nchw", "nhwc" */
  wick_strings input_mean, input_std;

  const char *quant;            /* "a8w8", "a16w8", "a8w4", "a16w4" */
  wick_strings quant_overrides; /* "MODULE=SETTING", by module path or type */
  const char *effort;           /* "fast", "normal", "high" */
  double min_sqnr;              /* in dB */
  uint64_t sram_budget;         /* in bytes */

  bool delegate_tosa; /* leave an Ethos-U target's partitions as TOSA */
  bool no_fallback;
  bool no_reinplace;
  bool report_html;
  bool layer_errors; /* measure each layer's error for the report, as `report_html` does */
  bool no_cache;     /* run Vela even if its result is cached */
  bool verify;       /* run the NPU binary against its TOSA on many inputs, not a few */
  int threads;
  const char *vela;    /* the `vela` program, or a Python that has it; NULL to search */
  double vela_timeout; /* in seconds, for each run of Vela; the default grows with the graph */

  wick_strings io_scales; /* "NAME=SCALE" or "NAME=SCALE,ZERO_POINT", for an integer port */
  wick_strings io_ties;   /* "OUTPUT=INPUT": the two get one scale and zero point */
  bool io_in_scratch;     /* count time and memory for a bundle that has this option */
  bool scratch_in_arena;  /* likewise */
  const char *cpu;        /* "cortex-m55": the one beside the NPU, which may use Wick's kernels */
  const char *format;     /* "pte", or "tflite" for TFLite Micro */
  const char *board;      /* "alif-e7-hp": gives the spec and the budget their defaults */
  const char *codegen;    /* "vela", or "wick" for Wick's own, on an Ethos-U55 or U65 */
  bool conservative;      /* with "wick": use only combinations of registers that Vela does */
  bool sram_curve;        /* with "wick": report the cycles for other amounts of SRAM */

  /* For several methods. These, the first model and `calibration` may each be "METHOD=PATH". */
  wick_strings more_models;
  wick_strings more_calibration; /* the methods are called in this order */
} wick_compile_options;

/* Lasts until the session is closed. */
typedef struct wick_compiled {
  const uint8_t *program; /* the .pte or .tflite */
  size_t program_size;
  const char *summary;     /* a few lines for a terminal */
  const char *report;      /* JSON */
  const char *report_html; /* one self-contained page, if options.report_html asked for it */
  const char *timings;     /* a line for each stage; the only part that differs from run to run */

  const wick_datum *data;                 /* all of the report; its main figures follow */
  int64_t cycles, npu_cycles, cpu_cycles; /* estimates for one inference; 0 for a TOSA target */
  int64_t sram_bytes;
  size_t cpu_operators;
  double sqnr; /* of the worst part of any output, in dB; NaN if it was not measured */
} wick_compiled;

static inline wick_status wick_compile(wick_session *session, const char *model_path,
                                       const wick_compile_options *options, wick_compiled *result);

/* ---- The library's own functions, which take sizes too: see session.h ---- */

wick_status wick_compile_sized(wick_session *session, const char *model_path,
                               const wick_compile_options *options, size_t options_size,
                               wick_compiled *result, size_t result_size);
static inline wick_status wick_compile(wick_session *session, const char *model_path,
                                       const wick_compile_options *options, wick_compiled *result) {
  return wick_compile_sized(session, model_path, options, sizeof *options, result, sizeof *result);
}

#ifdef __cplusplus
}
#endif

#endif
