/* Between the public forms of data and the library's own. */
#ifndef WICK_API_DATA_H
#define WICK_API_DATA_H

#include "formats/json.h"
#include "wick/data.h"

wick_array wick_array_of(wick_type type, const void *data);
/* Fails unless it is a valid one. `what` is "input 'x'". The tensor borrows the data. */
wick_tensor wick_tensor_of(wick_context *ctx, const wick_array *array, const char *what);

/* A copy that belongs to `ctx`. */
const wick_datum *wick_datum_of(wick_context *ctx, json_t *value);
/* The same, from a report that Wick has written. */
const wick_datum *wick_datum_of_text(wick_context *ctx, const char *json);

#endif
