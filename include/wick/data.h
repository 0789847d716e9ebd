/* Data in memory: what calls read in place of files, and what they report. */
#ifndef WICK_DATA_H
#define WICK_DATA_H

#include <stdint.h>

#include "wick/session.h"
#include "wick/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Dense and row-major. */
typedef struct wick_array {
  wick_dtype dtype;
  int rank;
  int64_t shape[WICK_MAX_RANK];
  const void *data;
} wick_array;

typedef struct wick_named_array {
  const char *name;
  wick_array array;
} wick_named_array;

/* A path that starts so is in the session's memory, as in WICK_MEMORY "model.pt2". Every call that
 * reads a file or a folder takes one. Further slashes make folders. */
#define WICK_MEMORY "<memory>/"

/* Puts a file of any kind there, or replaces it. The bytes are copied. */
wick_status wick_add_file(wick_session *session, const char *path, const void *data, size_t size);
/* Likewise an .npz of these arrays: samples, by the names of the inputs, or labels. */
wick_status wick_add_arrays(wick_session *session, const char *path, const wick_named_array *arrays,
                            size_t count);

typedef enum wick_datum_kind {
  WICK_DATUM_NULL,
  WICK_DATUM_BOOL,
  WICK_DATUM_INTEGER,
  WICK_DATUM_REAL,
  WICK_DATUM_TEXT,
  WICK_DATUM_LIST,
  WICK_DATUM_RECORD
} wick_datum_kind;

/* A report, or a part of one, with the fields of its JSON. What does not apply is zero. */
typedef struct wick_datum {
  wick_datum_kind kind;
  const char *name; /* in its record */
  int64_t integer;  /* of a bool or an integer */
  double real;      /* of those too */
  const char *text;
  const struct wick_datum *items; /* of a list or a record */
  size_t count;
} wick_datum;

/* A part by its path, such as "npu.cycles" or "layers.0.module". NULL if there is none, or if
 * `datum` is NULL. */
const wick_datum *wick_datum_at(const wick_datum *datum, const char *path);

#ifdef __cplusplus
}
#endif

#endif
