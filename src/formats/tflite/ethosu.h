/* A .tflite that Vela wrote: its `ethos-u` operator holds a command stream and its constants. */
#ifndef WICK_FORMATS_TFLITE_ETHOSU_H
#define WICK_FORMATS_TFLITE_ETHOSU_H

#include "formats/pte/writer.h"
#include "formats/tflite/model.h"

/* Its first two inputs are the commands and the constants. */
bool wick_tflite_is_npu_call(const wick_tflite_operator *op);
/* Whether it has any such operator. */
bool wick_tflite_is_compiled(const wick_tflite_model *model);

/* The same call, as a .pte makes it. */
wick_pte_delegate wick_tflite_npu_delegate(wick_context *ctx, const wick_tflite_model *model,
                                           const wick_tflite_operator *call);
/* The bytes of a .pte that makes the same NPU call, with the model's inputs and outputs. Fails,
 * naming the cause, unless the whole model is one such call. */
wick_bytes wick_tflite_as_pte(wick_context *ctx, const wick_tflite_model *model);

#endif
