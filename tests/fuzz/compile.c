#include "compile.h"

#include "base/text.h"
#include "compiler/import/frontend.h"
#include "formats/data/npy.h"
#include "fuzz.h"
#include "wick/program.h"

const char *fuzz_calibration(wick_context *ctx, const char *path) {
  const wick_graph *graph = wick_read_module(ctx, path, (wick_strings){0}).methods.items[0].graph;
  wick_named_tensors arrays = {0};
  WICK_EACH(input, graph->inputs) {
    wick_tensor tensor = wick_tensor_new(ctx, (*input)->type.dtype, (*input)->type.shape);
    wick_fill_randomly(&tensor, arrays.count);
    WICK_PUSH(ctx, &arrays, (wick_named_tensor){(*input)->attrs.name, tensor});
  }
  return fuzz_file(ctx, wick_npz_bytes(ctx, arrays.items, arrays.count));
}

static void close_session(void *session) {
  wick_close(session);
}

void fuzz_compile(wick_context *ctx, const char *path, size_t choice) {
  /* Quantizing is the slowest by far. */
  static const char *const targets[] = {"cpu", "tosa-fp", "cpu", "tosa-fp", "tosa-int"};
  wick_compile_options options = {
      {targets[choice % WICK_COUNT(targets)]}, .effort = "fast", .threads = 1};
  if (wick_same(options.spec.target, "tosa-int"))
    options.calibration = fuzz_calibration(ctx, path);
  wick_session *session = wick_open(fuzz_listen, NULL);
  wick_defer(ctx, close_session, session);
  wick_compiled compiled;
  wick_status status = wick_compile(session, path, &options, &compiled);
  if (status != WICK_OK)
    wick_fail(ctx, status, "%s", wick_error(session));

  wick_program *program;
  status = wick_load_bytes(session, compiled.program, compiled.program_size,
                           &(wick_load_options){.threads = 1}, &program);
  if (status != WICK_OK && status != WICK_NO_MEMORY)
    fuzz_report(wick_error(session));
}
