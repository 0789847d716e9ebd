#include "wick/bundle.h"

#include "api/session.h"
#include "base/text.h"
#include "tools/bundle/bundle.h"

typedef struct bundle_call {
  const char *path;
  wick_sized options;
  const char **summary;
} bundle_call;

static void bundle(wick_context *results, wick_context *scratch, void *argument) {
  const bundle_call *call = argument;
  const wick_bundle_options *options = WICK_OPTIONS(scratch, wick_bundle_options, call->options);
  *call->summary = wick_format(results, "%s", wick_write_bundle(scratch, call->path, options));
}

wick_status wick_bundle_sized(wick_session *session, const char *program_path,
                              const wick_bundle_options *options, size_t options_size,
                              const char **summary) {
  return wick_session_call(session, bundle,
                           &(bundle_call){program_path, {options, options_size}, summary});
}
