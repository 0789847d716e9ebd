/* The symbols of version 0.1.0, whose calls gave no sizes, for bindings that load them by name. In
 * the headers these names are now inline functions. */
#include <stddef.h>

#define wick_bundle inline_bundle
#define wick_compare inline_compare
#define wick_compile inline_compile
#define wick_inspect inline_inspect
#define wick_load inline_load
#define wick_load_bytes inline_load_bytes
#define wick_run inline_run
#include "wick/bundle.h"
#include "wick/compare.h"
#include "wick/program.h"
#undef wick_bundle
#undef wick_compare
#undef wick_compile
#undef wick_inspect
#undef wick_load
#undef wick_load_bytes
#undef wick_run

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* The size of a struct that ended with this field. */
#define UP_TO(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

wick_status wick_bundle(wick_session *session, const char *program_path,
                        const wick_bundle_options *options, const char **summary) {
  return wick_bundle_sized(session, program_path, options, UP_TO(wick_bundle_options, expect_from),
                           summary);
}

wick_status wick_compare(wick_session *session, const char *model_path, const char *program_path,
                         const wick_compare_options *options, wick_compared *result) {
  return wick_compare_sized(session, model_path, program_path, options,
                            UP_TO(wick_compare_options, threads), result,
                            UP_TO(wick_compared, shortfall));
}

wick_status wick_compile(wick_session *session, const char *model_path,
                         const wick_compile_options *options, wick_compiled *result) {
  return wick_compile_sized(session, model_path, options, UP_TO(wick_compile_options, vela), result,
                            UP_TO(wick_compiled, timings));
}

wick_status wick_inspect(wick_session *session, const char *path,
                         const wick_inspect_options *options, const char **description) {
  return wick_inspect_sized(session, path, options, UP_TO(wick_inspect_options, commands),
                            description, NULL);
}

wick_status wick_load(wick_session *session, const char *path, const wick_load_options *options,
                      wick_program **program) {
  return wick_load_sized(session, path, options, UP_TO(wick_load_options, threads), program);
}

wick_status wick_load_bytes(wick_session *session, const void *data, size_t size,
                            const wick_load_options *options, wick_program **program) {
  return wick_load_bytes_sized(session, data, size, options, UP_TO(wick_load_options, threads),
                               program);
}

wick_status wick_run(wick_program *program, const wick_run_options *options,
                     wick_run_result *result) {
  return wick_run_sized(program, options, UP_TO(wick_run_options, repeat), result,
                        UP_TO(wick_run_result, best_seconds));
}
