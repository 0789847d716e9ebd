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
  const char *method;
  bool io_in_scratch; /* as in wick_rt_config */
  bool qemu; /* add start-up code for QEMU, and the emulator in place of the NPU's driver */

  bool self_test;
  const char *input; /* data for the test; by default, pseudo-random numbers */
  wick_image_options images;
  int calls;               /* by default 1, or 4 if the program may have state */
  const char *expect_from; /* another .pte that gives the expected outputs */
} wick_bundle_options;

/* Stores a few lines for a terminal, which last until the session is closed. */
wick_status wick_bundle(wick_session *session, const char *program_path,
                        const wick_bundle_options *options, const char **summary);

#ifdef __cplusplus
}
#endif

#endif
