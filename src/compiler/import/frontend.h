/* A front end reads one kind of model file into the IR. */
#ifndef WICK_IMPORT_FRONTEND_H
#define WICK_IMPORT_FRONTEND_H

#include "compiler/ir/module.h"
#include "wick/session.h"

typedef struct wick_model_file {
  const char *path;
  const char *method; /* what to call its method, if it has only one */
} wick_model_file;

typedef WICK_LIST(wick_model_file) wick_model_files;

/* Each is "FILE" or "METHOD=FILE". A method is by default named after its file, or "forward" if
 * there is only one. */
wick_model_files wick_name_model_files(wick_context *ctx, wick_strings models);
/* A file's name without its folder and extension, in letters, digits and underscores. */
const char *wick_method_name_from(wick_context *ctx, const char *path);

/* As its front end gives it, before any pass. */
wick_module wick_read_module(wick_context *ctx, const char *path, wick_strings input_shapes);
/* The joint of all methods. It is functional, and takes and gives the model's own tensors. */
wick_method wick_import(wick_context *ctx, wick_model_files files, wick_strings input_shapes);

#endif
