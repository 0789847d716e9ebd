/* A cache of Vela's replies on disk. It is only a help: whatever goes wrong with it is a miss. */
#ifndef WICK_VELA_CACHE_H
#define WICK_VELA_CACHE_H

#include "compiler/codegen/vela/worker.h"

const char *wick_cache_folder(wick_context *ctx); /* NULL if there is none */
bool wick_cache_load(wick_context *ctx, const char *folder, wick_message key, wick_message *value);
void wick_cache_store(wick_context *ctx, const char *folder, wick_message key, wick_message value);

#endif
