/* The input is a graph as text. */
#include "compile.h"
#include "compiler/ir/text.h"
#include "fuzz.h"

static void print_and_compile(wick_context *ctx, wick_bytes input) {
  wick_graphs graphs = wick_parse_graphs(ctx, "input", input);
  WICK_EACH(graph, graphs) {
    wick_verify(*graph, "parsing");
    wick_graph_text(ctx, *graph, (wick_print_options){.origins = true});
  }
  fuzz_compile(ctx, fuzz_file(ctx, input), input.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_try(print_and_compile, data, size);
  return 0;
}
