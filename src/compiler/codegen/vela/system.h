/* What a board's .ini says of its memories, for the timing model. */
#ifndef WICK_VELA_SYSTEM_H
#define WICK_VELA_SYSTEM_H

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/vela/config.h"

/* Fails unless `config` has the spec's sections. Warns, by line, of what Vela would pass over in
 * silence. */
wick_npu_board wick_read_board(wick_context *ctx, const wick_vela_config *config,
                               const wick_compile_spec *spec);
/* From the text of the installed Vela's own .ini, which may be empty. Fails unless that has the
 * spec's sections. The board has no clock if nothing is known of it. */
wick_npu_board wick_arms_board(wick_context *ctx, const char *text, const wick_compile_spec *spec);

#endif
