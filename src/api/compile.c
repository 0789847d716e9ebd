#include "wick/compile.h"

#include <math.h>

#include "api/data.h"
#include "api/session.h"
#include "base/text.h"
#include "tools/report/report.h"

typedef struct request {
  const char *model_path;
  wick_sized options;
  wick_compiled *result;
  size_t result_size;
} request;

static void compile(wick_context *results, wick_context *scratch, void *argument) {
  const request *r = argument;
  if (!r->model_path || !r->options.data || !r->result)
    wick_fail(scratch, WICK_BAD_OPTION, "wick_compile() needs a model, options and a result");
  const wick_compile_options *options = WICK_OPTIONS(scratch, wick_compile_options, r->options);
  wick_compile_result c = wick_run_compiler(scratch, r->model_path, options);
  wick_bytes program = c.emitted.program;
  wick_findings found = wick_gather_findings(scratch, &c);
  json_t *report = wick_report_document(scratch, &found);
  wick_compiled result = {
      .program = wick_duplicate(results, program.data, program.size),
      .program_size = program.size,
      .summary = wick_format(results, "%s", wick_summary_text(scratch, &found)),
      .report = wick_format(results, "%s", wick_report_text(scratch, report, true)),
      .report_html = options->report_html
                         ? wick_format(results, "%s", wick_report_page(scratch, &found, report))
                         : NULL,
      .timings = wick_timings_text(results, &c),
      .data = wick_datum_of(results, report),
      .cpu_operators = found.cpu_operators,
      .sram_bytes = found.sram_bytes,
      .sqnr = c.quantized.accuracy.samples ? c.quantized.accuracy.sqnr : NAN,
  };
  result.cycles = wick_datum_at(result.data, "cycles")->integer;
  result.npu_cycles = wick_datum_at(result.data, "npu.cycles")->integer;
  result.cpu_cycles = wick_datum_at(result.data, "cpu.cycles")->integer;
  wick_deliver(r->result, r->result_size, &result, sizeof result);
}

wick_status wick_compile_sized(wick_session *session, const char *model_path,
                               const wick_compile_options *options, size_t options_size,
                               wick_compiled *result, size_t result_size) {
  return wick_session_call(session, compile,
                           &(request){model_path, {options, options_size}, result, result_size});
}
