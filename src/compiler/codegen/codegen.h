/* A code generator turns TOSA partitions into what a delegate runs. */
#ifndef WICK_CODEGEN_CODEGEN_H
#define WICK_CODEGEN_CODEGEN_H

#include "compiler/policy/policy.h"
#include "compiler/target/target.h"
#include "formats/tosa/graph.h"
#include "simulator/timing/npu.h"
#include "wick/compile.h"

/* ---- What it is given ---- */

typedef struct wick_codegen_settings {
  wick_compile_spec spec; /* as `configure` returned it */
  const char *program;    /* the user's choice of an outside compiler, or NULL */
  int threads;
  bool no_cache;
  /* For one run of an outside compiler, in seconds; 0 to scale it to the graph. */
  double time_limit;
  const wick_cpu_model *cpu; /* the target's */
  bool is_conservative;      /* set no registers in a combination that Vela does not */
  bool draws_curve;          /* of cycles against SRAM */
} wick_codegen_settings;

typedef struct wick_codegen_input {
  const char *name; /* of the files that it leaves in the folder to keep; NULL for none */
  const wick_tosa_graph *tosa;
  wick_bytes file;
} wick_codegen_input;

typedef struct wick_goal {
  /* A trial is only to be priced: it gets the default schedule, and leaves no files. */
  bool is_trial;
  /* A refusal of one graph goes into its binary. A generator that takes none still fails. */
  bool may_fail;
  wick_effort effort;
  /* With a budget, the fastest schedule within `sram_bytes`, or else the smallest. Without, the
   * smallest that is nearly as fast as any. */
  bool has_budget;
  int64_t sram_bytes;
} wick_goal;

/* ---- What it gives ---- */

/* One NPU operation. A TOSA operator may give several, or be fused into another's. */
typedef struct wick_operation_cost {
  const void *tag; /* of its TOSA operator; NULL if that is not known */
  int64_t cycles, macs, sram_bytes;
  double busy[WICK_BOUND_LATENCY]; /* as in wick_timed_operation */
} wick_operation_cost;

/* Estimates. All are 0 for a binary that no board runs. */
typedef struct wick_cost {
  int64_t cycles;      /* by the timing model */
  int64_t vela_cycles; /* by Vela's own estimate */
  int64_t macs, clock_hz;
  int64_t sram_bytes, dram_bytes, flash_bytes;
  WICK_LIST(wick_operation_cost) operations; /* in the order that they run */
} wick_cost;

/* An input or output, as it lies in NPU scratch. */
typedef struct wick_executable_port {
  int32_t shape[WICK_TOSA_RANK]; /* padded on the left with ones */
  int32_t element_size, offset, region;
} wick_executable_port;

typedef WICK_LIST(wick_executable_port) wick_executable_ports;

/* The last command of some part of an operation. */
typedef struct wick_command_mark {
  uint32_t offset;
  size_t operation; /* in the cost's list */
} wick_command_mark;

typedef struct wick_curve_point {
  int64_t sram_bytes, cycles;
} wick_curve_point;

/* The schedules that there are to choose from, the smallest first. */
typedef WICK_LIST(wick_curve_point) wick_curve;

typedef enum wick_executable_format {
  WICK_EXECUTABLE_TOSA,
  WICK_EXECUTABLE_ETHOSU,
  WICK_EXECUTABLE_CORTEX_M
} wick_executable_format;

typedef struct wick_executable {
  const char *failure; /* NULL on success; else a clause, such as "Vela failed: ..." */
  wick_executable_format format;
  wick_bytes code;   /* a TOSA file, a command stream, or a whole Cortex-M program */
  const char *flags; /* Vela's that give this code, as ExecuTorch records them; or NULL */

  /* The rest is not for TOSA. */
  wick_bytes constants;
  wick_executable_ports inputs, outputs;
  int64_t scratch_bytes;
  int64_t fast_scratch_bytes; /* 0 unless the memory mode has a separate cache */
  bool scratch_in_sram;
  int64_t sram_limit;           /* the board's, which the cost may exceed; 0 for none */
  const char *sram_limit_place; /* "board.ini:12" */
  wick_cost cost;
  wick_curve curve; /* for all the binaries of a call, in its first; if the settings ask for it */

  /* For wick_time_executable(). */
  const wick_npu_system *system;      /* NULL if it is not known */
  bool records_system;                /* its name does not tell, so the program must hold it */
  WICK_LIST(wick_command_mark) marks; /* in the order of the stream */
  const size_t *owners;               /* found from the marks, for each of the NPU's operations */
} wick_executable;

/* Sets the cost's cycles, and each operation's, by the timing model. They stay as they are if the
 * stream cannot be decoded. Call it again after adding waits to the stream. */
void wick_time_executable(wick_context *ctx, wick_executable *binary);

/* ---- The interface ---- */

typedef struct wick_generator wick_generator;

typedef bool wick_copy_test(const wick_tosa_operator *op, const wick_tosa_tensor *operand);

typedef struct wick_codegen {
  const char *name;
  /* Checks the user's spec and fills in its defaults. NULL if it takes no settings. */
  wick_compile_spec (*configure)(wick_context *ctx, const wick_target *target,
                                 wick_compile_spec spec);
  /* Returns at once, and may go on starting up meanwhile. The generator ends with `ctx`. */
  wick_generator *(*open)(wick_context *ctx, const wick_codegen_settings *settings);
  /* Before `prepare`: copies the operands that the test picks, in a way that the generator will not
   * undo. May be NULL. */
  void (*isolate)(wick_tosa_graph *tosa, wick_copy_test *needs_copy);
  /* Rewrites what it would compile wrongly. Trials of accuracy run the result too. May be NULL. */
  void (*prepare)(wick_tosa_graph *tosa, const wick_target *target);
  /* A binary for each input. They come all at once, since partitions share their scratch. */
  wick_executable *(*compile)(wick_context *ctx, wick_generator *generator,
                              const wick_codegen_input *inputs, size_t count, wick_goal goal);
  /* Of an outside compiler. May be NULL. */
  const char *(*version)(wick_generator *generator);
} wick_codegen;

/* A generator's own state starts with this. */
struct wick_generator {
  const wick_codegen *codegen;
  wick_compile_spec spec;
  const char *flags; /* as in wick_executable, before any schedule is chosen */
};

/* The first leaves TOSA as it is, for a PC to run. */
extern const wick_codegen wick_codegen_tosa, wick_codegen_vela, wick_codegen_ethosu,
    wick_codegen_cortex_m;
extern const wick_forms wick_tosa_forms, wick_vela_forms, wick_cortex_m_forms;

/* What an .ini says of the memories around an NPU. */
typedef struct wick_npu_board {
  wick_npu_system system;
  bool is_arms; /* wick_arm_system() gives the same */
  /* The SRAM that the NPU may use, and where that is said; 0 for any amount. */
  int64_t sram_bytes;
  const char *sram_place;
} wick_npu_board;

/* From the spec's .ini, or Arm's, without running Vela. */
wick_npu_board wick_find_board(wick_context *ctx, const wick_compile_spec *spec);

/* Writes NAME.tosa in the folder. Returns its path. */
const char *wick_keep_tosa(wick_context *ctx, const char *folder, const char *name,
                           wick_bytes file);

#endif
