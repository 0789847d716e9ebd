/* Calls all that the library of 0.1.0 had, as its headers say: client FOLDER, from the root. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wick/bundle.h"
#include "wick/compare.h"
#include "wick/program.h"

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "line %d: %s\n", __LINE__, wick_error(session));                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

/* What follows a struct must be neither read as an option nor written as a result. */
#define FENCED(type, name)                                                                         \
  struct {                                                                                         \
    type it;                                                                                       \
    unsigned char fence[256];                                                                      \
  } name; /* NOLINT(bugprone-macro-parentheses) */                                                 \
  memset(&(name), 0xa5, sizeof(name))

static bool is_intact(const unsigned char *fence) {
  return fence[0] == 0xa5 && memcmp(fence, fence + 1, 255) == 0;
}

static const char model[] = "examples/digits/model.pt2", data[] = "tests/released/digits.npz";
static char program_path[1024], output_path[1024], bundle_path[1024];

static void compile(wick_session *session) {
  FENCED(wick_compile_options, options);
  FENCED(wick_compiled, compiled);
  options.it = (wick_compile_options){{"ethos-u55-128"},
                                      "examples/digits/calibration.npz",
                                      .io = {(const char *[]){"int8"}, 1},
                                      .threads = 1};
  /* Its address has the same type, too. */
  wick_status (*call)(wick_session *, const char *, const wick_compile_options *, wick_compiled *) =
      wick_compile;
  REQUIRE(call(session, model, &options.it, &compiled.it) == WICK_OK && is_intact(compiled.fence));
  REQUIRE(compiled.it.timings && !compiled.it.report_html);
  printf("%s%s", compiled.it.summary, compiled.it.report);
  FILE *file = fopen(program_path, "wb");
  REQUIRE(file && fwrite(compiled.it.program, compiled.it.program_size, 1, file) && !fclose(file));

  wick_program *program;
  REQUIRE(!wick_load_bytes(session, compiled.it.program, compiled.it.program_size, NULL, &program));
  wick_unload(program);
}

static void run(wick_session *session) {
  FENCED(wick_load_options, load);
  load.it = (wick_load_options){"forward", 1};
  wick_program *program;
  REQUIRE(wick_load(session, program_path, &load.it, &program) == WICK_OK);
  const wick_program_info *info = wick_info(program);
  static const float blank[64];
  wick_array input = info->inputs[0].exported;
  input.data = blank;
  const wick_array *outputs;
  REQUIRE(wick_forward(program, &input, 1, &outputs) == WICK_OK);
  printf("%s %zu %s %g\n", info->target, info->scratch_size, info->outputs[0].name,
         ((const float *)outputs[0].data)[0]);
  input = info->inputs[0].raw;
  input.data = blank;
  REQUIRE(!wick_reset(program) && !wick_forward_raw(program, &input, 1, &outputs));

  FENCED(wick_run_options, options);
  FENCED(wick_run_result, result);
  options.it = (wick_run_options){data, output_path, {0}, false, 1};
  REQUIRE(wick_run(program, &options.it, &result.it) == WICK_OK && is_intact(result.fence));
  REQUIRE(result.it.best_seconds > 0);
  puts(result.it.summary);
}

static void examine(wick_session *session) {
  FENCED(wick_compare_options, compare);
  FENCED(wick_compared, compared);
  compare.it = (wick_compare_options){data, .min_sqnr = 90, .threads = 1};
  REQUIRE(wick_compare(session, model, program_path, &compare.it, &compared.it) == WICK_OK);
  REQUIRE(is_intact(compared.fence) && compared.it.sqnr > 30 && compared.it.shortfall);
  puts(compared.it.report);

  const char *text;
  FENCED(wick_inspect_options, inspect);
  inspect.it = (wick_inspect_options){NULL, true, false};
  REQUIRE(wick_inspect(session, program_path, &inspect.it, &text) == WICK_OK);
  puts(text);
  FENCED(wick_bundle_options, bundle);
  bundle.it = (wick_bundle_options){bundle_path, "digits", .self_test = true, .input = data};
  REQUIRE(wick_bundle(session, program_path, &bundle.it, &text) == WICK_OK);
  puts(text);
  wick_cancel(session);
  REQUIRE(wick_inspect(session, program_path, NULL, &text) == WICK_CANCELLED);
}

int main(int argc, char **argv) {
  wick_session *session = wick_open(NULL, NULL);
  REQUIRE(argc == 2 && wick_version());
  snprintf(program_path, sizeof program_path, "%s/m.pte", argv[1]);
  snprintf(output_path, sizeof output_path, "%s/out.npz", argv[1]);
  snprintf(bundle_path, sizeof bundle_path, "%s/bundle", argv[1]);
  compile(session);
  run(session);
  examine(session);
  wick_close(session);
  return 0;
}
