/* Jansson's values, owned by a context. */
#ifndef WICK_FORMATS_JSON_H
#define WICK_FORMATS_JSON_H

#include <jansson.h>

#include "base/list.h"
#include "base/tensor.h"

/* Takes the reference. Jansson gives NULL when memory runs out, and this then fails. */
json_t *wick_json_own(wick_context *ctx, json_t *value);
/* NULL if the text is not JSON; `error`, unless it is NULL, then says why. */
json_t *wick_json_parse(wick_context *ctx, wick_bytes text, json_error_t *error);
/* Each takes the reference to `value`, and fails likewise. */
void wick_json_set(wick_context *ctx, json_t *object, const char *key, json_t *value);
void wick_json_push(wick_context *ctx, json_t *array, json_t *value);
void wick_json_set_integer(wick_context *ctx, json_t *object, const char *key, int64_t value);
/* A new member of `parent`, or with a NULL key a new item of it, which `parent` owns. */
json_t *wick_json_add_object(wick_context *ctx, json_t *parent, const char *key);
json_t *wick_json_add_array(wick_context *ctx, json_t *parent, const char *key);

/* null for NULL. Bytes that are not UTF-8, which a file's names can hold, become '?'. */
json_t *wick_json_string(wick_context *ctx, const char *text);
void wick_json_set_shape(wick_context *ctx, json_t *object, const char *key, wick_shape shape);

/* `flags` are Jansson's. */
const char *wick_json_text(wick_context *ctx, const json_t *value, size_t flags);

#endif
