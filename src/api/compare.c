#include "wick/compare.h"

#include <math.h>

#include "api/data.h"
#include "api/session.h"
#include "base/text.h"
#include "tools/compare/compare.h"

typedef struct request {
  const char *model_path, *program_path;
  wick_sized options;
  wick_compared *result;
  size_t result_size;
} request;

static void compare(wick_context *results, wick_context *scratch, void *argument) {
  const request *r = argument;
  const wick_compare_options *options = WICK_OPTIONS(scratch, wick_compare_options, r->options);
  if (!r->model_path || !r->program_path || !options->input || !r->result)
    wick_fail(scratch, WICK_BAD_OPTION,
              "wick_compare() needs a model, a program, options with an input, and a result");
  wick_comparison c = wick_compare_files(scratch, r->model_path, r->program_path, options);

  wick_compared result = {
      .summary = wick_format(results, "%s", wick_comparison_text(scratch, &c)),
      .report = wick_format(results, "%s", wick_comparison_json(scratch, &c)),
      .sqnr = c.worst ? c.worst->sqnr : INFINITY,
      .shortfall = wick_shortfall_text(results, &c),
  };
  result.data = wick_datum_of_text(results, result.report);
  wick_deliver(r->result, r->result_size, &result, sizeof result);
}

wick_status wick_compare_sized(wick_session *session, const char *model_path,
                               const char *program_path, const wick_compare_options *options,
                               size_t options_size, wick_compared *result, size_t result_size) {
  request r = {model_path, program_path, {options, options_size}, result, result_size};
  return wick_session_call(session, compare, &r);
}
