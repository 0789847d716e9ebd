/* What a .pte holds and what it needs, found without running it. */
#ifndef WICK_SIMULATOR_PROGRAM_CONTENTS_H
#define WICK_SIMULATOR_PROGRAM_CONTENTS_H

#include "formats/pte/metadata.h"
#include "formats/tflite/model.h"
#include "runtime/method.h"

#define WICK_TOSA_BACKEND "TOSABackend"

typedef struct wick_used_operator {
  const char *name, *overload;
  const wick_rt_kernel *kernel; /* NULL if Wick has none */
  size_t calls;
} wick_used_operator;

typedef WICK_LIST(wick_used_operator) wick_used_operators;

typedef struct wick_used_delegate {
  const char *backend;
  wick_bytes blob;
} wick_used_delegate;

typedef struct wick_contents {
  const char *file_name; /* for messages */
  wick_bytes bytes;
  const wick_tflite_model
      *tflite; /* if the file is one; `bytes` are then a .pte that does the same */
  WICK_LIST(const char *) methods;
  WICK_LIST(const char *) own_methods; /* those that Wick compiled, without the getters of scales */
  bool is_wicks, is_intact;            /* has Wick's metadata; has no checksum that fails */

  /* The rest describes one method. */
  const char *method;
  /* Its sizes are the runtime's. For another compiler's program, it has what the file implies: the
   * inputs that are tensors, and the outputs that are tensors or numbers. */
  wick_pte_metadata metadata;
  wick_used_operators operators; /* numbered as in the file, as are the delegates */
  WICK_LIST(wick_used_delegate) delegates;
  size_t instruction_count;
  wick_rt_method *surveyed; /* not loaded: good only for reading its instructions and values */
  bool has_other_ports;     /* an input or an output is not a tensor */
  bool allows_io_in_scratch;
  size_t arena_with_io_in_scratch;
  bool has_cortex_m; /* a delegate is of integer kernels */
} wick_contents;

/* `bytes` are a .pte, or a .tflite that is Wick's or all on the NPU; aligned as by wick_alloc(),
 * and borrowed. `method` may be NULL for "forward", or else the only one or Wick's first. Fails on
 * damage, but not for a missing kernel or backend or a bad checksum. */
const wick_contents *wick_read_contents(wick_context *ctx, const char *file_name, wick_bytes bytes,
                                        const char *method);

typedef WICK_LIST(const wick_contents *) wick_all_contents;

/* Of each of Wick's methods in the same file. Another compiler's program gives just `one`. */
wick_all_contents wick_read_all_contents(wick_context *ctx, const wick_contents *one);

/* Where the scratch lies, as in wick_bundle_options. */
typedef struct wick_scratch_use {
  bool holds_io, is_in_arena;
} wick_scratch_use;

/* Without an NPU, scratch is memory like any other. Unless the user has chosen, it then takes the
 * arena's place, or else lies over it. */
wick_scratch_use wick_choose_scratch_use(wick_all_contents all, wick_scratch_use asked);

/* Fails, naming every operator that Wick has no kernel for, if there is any. */
void wick_require_kernels(wick_context *ctx, const wick_contents *contents);
void wick_require_intact(wick_context *ctx, const wick_contents *contents);
void wick_require_io_in_scratch(wick_context *ctx, const wick_contents *contents);
/* Fails with the cause and the cure of a status of the runtime. `method` is where it arose. */
_Noreturn void wick_fail_in_runtime(wick_context *ctx, const wick_contents *contents,
                                    const wick_rt_method *method, wick_rt_status status);

/* "aten::add.out" */
const char *wick_operator_text(wick_context *ctx, const char *name, const char *overload);

#endif
