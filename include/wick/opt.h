/* Looking inside the compiler: its targets, its passes, and what those do to a model. */
#ifndef WICK_OPT_H
#define WICK_OPT_H

#include <stdbool.h>
#include <stdint.h>

#include "wick/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wick_target_info {
  const char *name;
  const char *description;                 /* NULL for an NPU */
  const char *system_config, *memory_mode; /* an NPU's defaults */
} wick_target_info;

typedef struct wick_board_info {
  const char *name, *description;
  const char *source; /* of its settings */
  const char *target, *memory_mode;
  uint64_t sram_budget; /* in bytes; 0 for none */
} wick_board_info;

typedef struct wick_pass_info {
  const char *name, *summary;
} wick_pass_info;

/* Each in turn. They return false past the last. The text lasts for ever. */
static inline bool wick_get_target(size_t index, wick_target_info *target);
static inline bool wick_get_board(size_t index, wick_board_info *board);
static inline bool wick_get_pass(size_t index, wick_pass_info *pass);

/* A zeroed field asks for the default. */
typedef struct wick_opt_options {
  const char *passes; /* parted by commas; by default none, or the target's own if one is given */
  const char *target; /* for the passes that depend on it; by default "ethos-u55-128" */
  wick_strings input_shapes;
  bool check_numerics; /* fail if the passes change the results for random inputs */
  bool brief;          /* leave out large constants */
  bool origins;        /* give each node's layer and source line */
} wick_opt_options;

/* Runs passes on a model, or on graphs as text. The result lasts until the session is closed. */
static inline wick_status wick_opt(wick_session *session, const char *path,
                                   const wick_opt_options *options, const char **text);

/* ---- The library's own functions, which take sizes too: see session.h ---- */

bool wick_get_target_sized(size_t index, wick_target_info *target, size_t target_size);
static inline bool wick_get_target(size_t index, wick_target_info *target) {
  return wick_get_target_sized(index, target, sizeof *target);
}

bool wick_get_board_sized(size_t index, wick_board_info *board, size_t board_size);
static inline bool wick_get_board(size_t index, wick_board_info *board) {
  return wick_get_board_sized(index, board, sizeof *board);
}

bool wick_get_pass_sized(size_t index, wick_pass_info *pass, size_t pass_size);
static inline bool wick_get_pass(size_t index, wick_pass_info *pass) {
  return wick_get_pass_sized(index, pass, sizeof *pass);
}

wick_status wick_opt_sized(wick_session *session, const char *path, const wick_opt_options *options,
                           size_t options_size, const char **text);
static inline wick_status wick_opt(wick_session *session, const char *path,
                                   const wick_opt_options *options, const char **text) {
  return wick_opt_sized(session, path, options, sizeof *options, text);
}

#ifdef __cplusplus
}
#endif

#endif
