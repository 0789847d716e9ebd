/* Moving a command stream's constants about, piece by piece. */
#ifndef WICK_SIMULATOR_ETHOSU_RELOCATE_H
#define WICK_SIMULATOR_ETHOSU_RELOCATE_H

#include "base/list.h"

/* A stretch of the constants that no operation reads across the ends of. */
typedef struct wick_constant_piece {
  size_t offset, size; /* the offset is a multiple of 16 */
  size_t new_offset;
} wick_constant_piece;

typedef WICK_LIST(wick_constant_piece) wick_constant_pieces;

/* All that the commands read, in order. Empty if they cannot be decoded. */
wick_constant_pieces wick_find_constant_pieces(wick_context *ctx, wick_bytes commands,
                                               wick_bytes constants);

/* Commands that read each piece at its new offset, plus `base`. */
wick_bytes wick_relocate_constants(wick_context *ctx, wick_bytes commands,
                                   wick_constant_pieces pieces, size_t base);

/* Whether each operation of the one stream reads the bytes that it does in the other. */
bool wick_reads_same_constants(wick_context *ctx, wick_bytes commands, wick_bytes constants,
                               wick_bytes other_commands, wick_bytes other_constants);

#endif
