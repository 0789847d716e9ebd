#include "tools/profile/profile.h"

#include "api/data.h"
#include "api/session.h"
#include "base/text.h"

typedef struct profile_call {
  const char *path;
  wick_sized options;
  const char **description;
  const wick_datum **data;
} profile_call;

static void profile(wick_context *results, wick_context *scratch, void *argument) {
  const profile_call *call = argument;
  const wick_profile_options *options = WICK_OPTIONS(scratch, wick_profile_options, call->options);
  wick_profile_result found = wick_profile_file(scratch, call->path, options);
  const char *text = options->json || call->data ? wick_profile_json(scratch, &found)
                                                 : wick_profile_text(scratch, &found);
  if (call->data)
    *call->data = wick_datum_of_text(results, text);
  if (call->description)
    *call->description = wick_format(results, "%s", text);
}

wick_status wick_profile_sized(wick_session *session, const char *path,
                               const wick_profile_options *options, size_t options_size,
                               const char **description, const wick_datum **data) {
  return wick_session_call(session, profile,
                           &(profile_call){path, {options, options_size}, description, data});
}
