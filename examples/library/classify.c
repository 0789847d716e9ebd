/* Compiles the digits model for an Ethos-U55, and runs the NPU binary on a drawing of a seven.
 *
 *     classify ../digits/model.pt2 ../digits/calibration.npz */
#include <stdio.h>

#include <wick/compile.h>
#include <wick/program.h>

enum { SIDE = 8 };

static const char *const drawing[SIDE] = {
    "..#####.", //
    ".....##.", //
    ".....#..", //
    "....##..", //
    "..#####.", //
    "...##...", //
    "...#....", //
    "..##....", //
};

static void show_warning(void *user, wick_severity severity, const char *text) {
  (void)user;
  if (severity == WICK_WARNING)
    fprintf(stderr, "warning: %s\n", text);
}

static int64_t best_class(const wick_array *scores) {
  const float *values = scores->data;
  int64_t best = 0;
  for (int64_t i = 1; i < scores->shape[scores->rank - 1]; i++)
    best = values[i] > values[best] ? i : best;
  return best;
}

static wick_status classify(wick_session *session, const char *model, const char *calibration) {
  wick_compile_options options = {.spec.target = "ethos-u55-128", .calibration = calibration};
  wick_compiled compiled;
  wick_status status = wick_compile(session, model, &options, &compiled);
  if (status != WICK_OK)
    return status;
  fputs(compiled.summary, stdout);

  wick_program *program;
  status = wick_load_bytes(session, compiled.program, compiled.program_size, NULL, &program);
  if (status != WICK_OK)
    return status;

  float pixels[SIDE][SIDE];
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++)
      pixels[y][x] = drawing[y][x] == '#' ? 1.0F : 0.0F;
  wick_array image = {WICK_F32, 4, {1, 1, SIDE, SIDE}, pixels};
  const wick_array *outputs;
  status = wick_forward(program, &image, 1, &outputs);
  if (status == WICK_OK)
    printf("the drawing is a %d\n", (int)best_class(&outputs[0]));
  return status;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: classify MODEL.pt2 CALIBRATION.npz\n", stderr);
    return 2;
  }
  wick_session *session = wick_open(show_warning, NULL);
  wick_status status = classify(session, argv[1], argv[2]);
  if (status != WICK_OK)
    fprintf(stderr, "error: %s\n", wick_error(session));
  wick_close(session); /* and with it, all that the calls returned */
  return status != WICK_OK;
}
