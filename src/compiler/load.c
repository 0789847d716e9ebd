#include "compiler/compilation.h"
#include "compiler/import/import.h"
#include "formats/file.h"
#include "formats/file_kind.h"

wick_graphs wick_load_graphs(wick_context *ctx, const char *path, wick_strings input_shapes) {
  if (wick_has_extension(path, ".wir") ||
      (wick_file_kind_of(ctx, path) == WICK_FILE_TEXT && !wick_has_extension(path, ".pt2")))
    return wick_parse_graphs(ctx, path, wick_read_file(ctx, path));
  wick_graphs graphs = {0};
  WICK_PUSH(ctx, &graphs, wick_import(ctx, wick_read_pt2(ctx, path), input_shapes));
  return graphs;
}
