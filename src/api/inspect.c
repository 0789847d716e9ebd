#include "api/data.h"
#include "api/session.h"
#include "base/text.h"
#include "formats/file.h"
#include "formats/file_kind.h"
#include "formats/onnx/model.h"
#include "formats/pt2/pt2.h"
#include "formats/tflite/ethosu.h"
#include "formats/tflite/program.h"
#include "formats/tosa/file.h"
#include "simulator/program/describe.h"
#include "wick/program.h"

typedef struct inspect_call {
  const char *path;
  wick_sized given;
  const char **description;
  const wick_datum **data;
  wick_inspect_options options;
} inspect_call;

static const char *describe_program(wick_context *ctx, const inspect_call *call) {
  const wick_inspect_options *options = &call->options;
  const wick_contents *contents =
      wick_read_contents(ctx, call->path, wick_read_file(ctx, call->path), options->method);
  /* A listing is how one finds what has changed. */
  if (!contents->is_intact && options->commands)
    wick_tell(ctx, WICK_WARNING, "%s: %s", call->path, wick_rt_status_text(WICK_RT_BAD_CHECKSUM));
  else
    wick_require_intact(ctx, contents);
  if (options->json)
    return wick_describe_pte_json(ctx, contents, options->commands);
  return wick_describe_pte(ctx,
                           options->method ? (wick_all_contents){&contents, 1}
                                           : wick_read_all_contents(ctx, contents),
                           options->commands);
}

static const char *describe(wick_context *ctx, const inspect_call *call) {
  wick_file_kind kind = wick_file_kind_of(ctx, call->path);
  if (kind == WICK_FILE_TFLITE) {
    const wick_tflite_model *model =
        wick_tflite_read(ctx, call->path, wick_read_file(ctx, call->path));
    if (!wick_tflite_is_compiled(model) && !wick_tflite_is_wicks(model))
      return wick_describe_tflite(ctx, model, call->options.json);
  }
  if (kind == WICK_FILE_PTE || kind == WICK_FILE_TFLITE)
    return describe_program(ctx, call);
  if (kind == WICK_FILE_PT2)
    return wick_describe_pt2(ctx, call->path, call->options.method, call->options.json);
  if (kind == WICK_FILE_ONNX)
    return wick_describe_onnx(ctx, call->path, call->options.json);
  if (kind != WICK_FILE_TOSA)
    wick_refuse_file(ctx, call->path, WICK_FILE_UNKNOWN);
  const wick_tosa_graph *graph = wick_tosa_read(ctx, wick_read_file(ctx, call->path));
  return call->options.json ? wick_tosa_describe_json(ctx, graph) : wick_tosa_describe(ctx, graph);
}

static void inspect(wick_context *results, wick_context *scratch, void *argument) {
  inspect_call *call = argument;
  call->options = *WICK_OPTIONS(scratch, wick_inspect_options, call->given);
  call->options.json |= call->data != NULL;
  const char *text = describe(scratch, call);
  if (call->data)
    *call->data = wick_datum_of_text(results, text);
  if (call->description)
    *call->description = wick_format(results, "%s", text);
}

wick_status wick_inspect_sized(wick_session *session, const char *path,
                               const wick_inspect_options *options, size_t options_size,
                               const char **description, const wick_datum **data) {
  return wick_session_call(session, inspect,
                           &(inspect_call){path, {options, options_size}, description, data});
}
