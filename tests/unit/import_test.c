/* Reading and importing the example model, whole and damaged, and the formulas of dynamic shapes.
 * tests/conformance/test_import.py judges the meaning of models against PyTorch. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "compiler/import/torch/formula.h"
#include "compiler/import/torch/import.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pass.h"
#include "formats/zip.h"
#include "temporary.h"

static const char example[] = "examples/digits/model.pt2";

typedef struct attempt {
  wick_context *ctx;
  const char *path;
} attempt;

static void import(void *argument) {
  const attempt *a = argument;
  wick_graph *graph =
      wick_import_pt2(a->ctx, wick_read_pt2(a->ctx, a->path), (wick_strings){0}, NULL);
  wick_run_pass(graph, &wick_pass_functionalize);
  wick_verify(graph, "import");
}

typedef struct archive {
  WICK_LIST(wick_zip_entry) entries;
  wick_bytes *graph; /* model.json, among them */
  const char *folder;
} archive;

static archive unpack_example(wick_context *ctx) {
  archive a = {.folder = temporary_folder(ctx)};
  const wick_zip *zip = wick_zip_try_open(ctx, example);
  WICK_EACH(member, zip->members)
    WICK_PUSH(ctx, &a.entries, (wick_zip_entry){member->name, wick_zip_read(ctx, member)});
  WICK_EACH(entry, a.entries)
    if (wick_ends_with(entry->name, "models/model.json"))
      a.graph = &entry->bytes;
  return a;
}

static const char *repack(wick_context *ctx, const archive *a) {
  return put_file(ctx, a->folder, "m.pt2", wick_zip_pack(ctx, a->entries.items, a->entries.count));
}

/* The example, with the first `old` in each file replaced. */
static const char *edited(wick_context *ctx, const char *old, const char *new) {
  archive a = unpack_example(ctx);
  WICK_EACH(entry, a.entries) {
    const char *text = (const char *)entry->bytes.data, *at = strstr(text, old);
    if (at)
      entry->bytes =
          text_bytes(wick_format(ctx, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
  }
  return repack(ctx, &a);
}

static void an_origin_is_the_users_own_line(wick_context *ctx) {
  const wick_origin *origin = &wick_read_pt2(ctx, example)->graph.nodes.items[0].origin;
  assert_string_equal(origin->op, "aten.conv2d.default");
  assert_string_equal(origin->module, "features.0");
  assert_string_equal(origin->module_type, "torch.nn.modules.conv.Conv2d");
  assert_string_equal(origin->file, "train.py");
  assert_string_equal(origin->code, "features = self.features(image)");
}

static void infinities_are_read_quoted_or_bare(wick_context *ctx) {
  static const char *const spellings[] = {"\"as_float\": -Infinity", "\"as_float\": \"-Infinity\""};
  for (size_t i = 0; i < WICK_COUNT(spellings); i++) {
    const wick_pt2 *model = wick_read_pt2(ctx, edited(ctx, "\"as_float\": 0.1", spellings[i]));
    assert_true(model->graph.nodes.items[1].inputs.items[6].real == -INFINITY);
  }
}

static const char *repeated(wick_context *ctx, const char *piece, int count, const char *end) {
  wick_text text = {ctx};
  while (count-- > 0)
    wick_append(&text, piece, strlen(piece));
  wick_append(&text, end, strlen(end));
  return text.data;
}

static void what_is_wrong_with_a_model_is_named(wick_context *ctx) {
  const char *const cases[][3] = {
      {"\"major\": 8", "\"major\": 9", "version 9"},
      {"\"use_pickle\": false", "\"use_pickle\": true", "never unpickles"},
      {"\"storage_offset\": {\"as_int\": 0}", "\"storage_offset\": {\"as_int\": 1}", "too short"},
      {"\"sizes\": [", "\"sizes\": [{\"as_int\": 99999999999}, ", "damaged"},
      {"\"sizes\": [", repeated(ctx, "\"sizes\": [", 1, repeated(ctx, "{\"as_int\": 1}, ", 5, "")),
       "9 axes, past the limit of 8"},
      {"\"dtype\": 7", "\"dtype\": 29", "float8"},
      {"\"weight_0\"", "\"weight_99\"", "weight_99' is missing"},
      {"\"nodes\"", repeated(ctx, "\"target\": 0, ", WICK_PT2_MAX_NODES, "\"nodes\""),
       "limit of 100000 nodes"},
      {"\"nodes\": ", repeated(ctx, "\"nodes\": {", 1000, ""), "levels of nesting"},
      {"aten.conv2d.", "aten.novel.", "aten.novel.default at train.py:"},
      {"\"name\": \"stride\"", "\"name\": \"novel\"", "the argument 'novel'"},
      {"\"name\": \"stride\"",
       "\"name\": \"groups\", \"arg\": {\"as_int\": 4611686018427387904}}, {\"name\": \"stride\"",
       "do not fit together"},
      {"\"as_ints\": [1, 1]", "\"as_ints\": [2, 2]", "layer 'features.0'"},
      {"\"flatten\": {\"dtype\": 7", "\"flatten\": {\"dtype\": 4", "in the file"},
      {"\"training\", \"arg\": {\"as_bool\": false", "\"training\", \"arg\": {\"as_bool\": true",
       "model.eval()"},
  };
  for (size_t i = 0; i < WICK_COUNT(cases); i++)
    assert_fails(ctx, import, &(attempt){ctx, edited(ctx, cases[i][0], cases[i][1])}, cases[i][2]);
}

static void changed_digits_never_crash_the_importer(wick_context *ctx) {
  archive a = unpack_example(ctx);
  uint64_t seed = 1;
  for (int round = 0; round < 150; round++) {
    char *text = (char *)a.graph->data, *digit = NULL;
    while (!digit)
      digit = strpbrk(text + next_random(&seed) % a.graph->size, "0123456789");
    char original = *digit;
    *digit = (char)('0' + next_random(&seed) % 10);
    wick_context *scratch = wick_context_child(ctx);
    assert_int_not_equal(wick_try(scratch, import, &(attempt){scratch, repack(scratch, &a)}),
                         WICK_INTERNAL);
    wick_context_destroy(scratch);
    *digit = original;
  }
}

static void an_allocation_may_fail_anywhere(wick_context *ctx) {
  (void)ctx;
  wick_status status = WICK_NO_MEMORY;
  for (size_t countdown = 1; status == WICK_NO_MEMORY; countdown += 1 + countdown / 40) {
    wick_context *fresh = wick_context_create(NULL, NULL);
    wick_fail_allocation(fresh, countdown);
    status = wick_try(fresh, import, &(attempt){fresh, example});
    wick_context_destroy(fresh);
  }
  assert_int_equal(status, WICK_OK);
}

static void formulas_evaluate_as_in_python(wick_context *ctx) {
  const struct {
    const char *formula;
    double value;
  } cases[] = {
      {"FloorDiv(Add(Symbol('s', positive=True, integer=True), Integer(-12)), Integer(2))", -3},
      {"PythonMod(Mul(Integer(-1), Symbol('s')), Integer(4))", 1},
      {"Max(Integer(1), Integer(9), Symbol('s'))", 9},
      {"FloatPow(ToFloat(Integer(16)), Float('0.5', precision=53))", 4},
      {"Piecewise(ExprCondPair(Integer(1), Equality(Symbol('s'), Integer(1))), "
       "ExprCondPair(Integer(2), true))",
       2},
      {"(1 + (((-3) + L['in']['X'].size()[2]) // 2)) != 3", 0},
      {"2 - 3 - -2**2 * torch.sym_max(1, 2) == 7 and not 1 > 2 or False", 1},
      {"Max(Symbol('u0'), Integer(1))", NAN},
      {"Unheard(Integer(1))", NAN},
      {"L['y'].size()[0] == 1", NAN},
      {repeated(ctx, "(", 100000, ""), NAN},
  };
  wick_map symbols = {ctx};
  wick_map_put(&symbols, "s", &(double){7});
  wick_map_put(&symbols, "l_in_x_size_2", &(double){7});
  for (size_t i = 0; i < WICK_COUNT(cases); i++) {
    double value = wick_evaluate_formula(&symbols, cases[i].formula, NULL);
    if (isnan(cases[i].value) ? !isnan(value) : value != cases[i].value)
      fail_msg("%.200s gives %g", cases[i].formula, value);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(an_origin_is_the_users_own_line),     TEST(infinities_are_read_quoted_or_bare),
      TEST(what_is_wrong_with_a_model_is_named), TEST(changed_digits_never_crash_the_importer),
      TEST(an_allocation_may_fail_anywhere),     TEST(formulas_evaluate_as_in_python),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
