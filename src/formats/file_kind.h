/* Telling what a file is from its contents, and what to do when it is the wrong kind. */
#ifndef WICK_FORMATS_FILE_KIND_H
#define WICK_FORMATS_FILE_KIND_H

#include "base/list.h"

typedef enum wick_file_kind {
  WICK_FILE_UNKNOWN,
  /* What Wick reads. */
  WICK_FILE_PT2,
  WICK_FILE_ONNX,
  WICK_FILE_PTE,
  WICK_FILE_TFLITE,
  WICK_FILE_TOSA,
  WICK_FILE_NPY,
  WICK_FILE_NPZ,
  WICK_FILE_IMAGE,
  WICK_FILE_AUDIO,
  WICK_FILE_TEXT,
  /* What it is given by mistake. */
  WICK_FILE_OLD_PT2,
  WICK_FILE_CHECKPOINT,
  WICK_FILE_TORCHSCRIPT,
  WICK_FILE_SAFETENSORS,
  WICK_FILE_KERAS,
  WICK_FILE_WORKBOOK,
  WICK_FILE_LFS_POINTER,
  WICK_FILE_WEB_PAGE,
  WICK_FILE_ARCHIVE,
  WICK_FILE_BROKEN_ZIP,
  WICK_FILE_EMPTY,
  WICK_FILE_FOLDER
} wick_file_kind;

/* Fails if the file cannot be read. */
wick_file_kind wick_file_kind_of(wick_context *ctx, const char *path);

/* Fails, saying what the file is and how to get what was `wanted`: WICK_FILE_PT2, _PTE, _TOSA, _NPY
 * or _NPZ, or WICK_FILE_UNKNOWN for any model or program. */
_Noreturn void wick_refuse_file(wick_context *ctx, const char *path, wick_file_kind wanted);
/* Refuses the file unless it is of that kind. */
void wick_require_file(wick_context *ctx, const char *path, wick_file_kind wanted);
/* A .pte or a .tflite. */
void wick_require_program(wick_context *ctx, const char *path);
/* For text that has been read: fails if it is a Git LFS pointer or a web page in the
 * file's place. */
void wick_refuse_placeholder(wick_context *ctx, const char *path, wick_bytes text);

#endif
