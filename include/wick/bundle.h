/* Writing a program, and the part of the runtime that it needs, as C files for a firmware. */
#ifndef WICK_BUNDLE_H
#define WICK_BUNDLE_H

#include "wick/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A zeroed field asks for the default. */
typedef struct wick_bundle_options {
  const char *folder; /* required */
  const char *name;   /* of the files and symbols; by default from the program's file name */
  const char *method; /* by default, all of a program that Wick compiled */
  bool io_in_scratch; /* as in wick_rt_config */
  bool qemu; /* add start-up code for QEMU, and the emulator in place of the NPU's driver */

  bool self_test;
  const char *input; /* data for the test; by default, pseudo-random numbers */
  wick_image_options images;
  int calls;               /* by default 1, or 4 if the program may have state */
  const char *expect_from; /* another .pte that gives the expected outputs */

  bool scratch_in_arena; /* lay NPU scratch over tensors that are dead while the NPU works */
  bool cmsis_pack;       /* add a .pack of the same files, and its .pdsc */
  bool prechecked;       /* check the program now, and write its steps as C data */
} wick_bundle_options;

/* Stores a few lines for a terminal, which last until the session is closed. */
static inline wick_status wick_bundle(wick_session *session, const char *program_path,
                                      const wick_bundle_options *options, const char **summary);

/* ---- The library's own functions, which take sizes too: see session.h ---- */

wick_status wick_bundle_sized(wick_session *session, const char *program_path,
                              const wick_bundle_options *options, size_t options_size,
                              const char **summary);
static inline wick_status wick_bundle(wick_session *session, const char *program_path,
                                      const wick_bundle_options *options, const char **summary) {
  return wick_bundle_sized(session, program_path, options, sizeof *options, summary);
}

#ifdef __cplusplus
}
#endif

#endif
