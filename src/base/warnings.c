#include "base/warnings.h"

#include "base/list.h"
#include "base/map.h"
#include "base/text.h"

enum { MOST_NAMES = 3 };

typedef struct kind {
  wick_harm harm;
  const char *text, *code; /* of the first */
  wick_map subjects;
  WICK_LIST(const char *) others;
} kind;

typedef struct ledger {
  wick_context *ctx;
  wick_map by_key;
  WICK_LIST(kind *) kinds;
  wick_sink outer;
  void (*body)(void *argument);
  void *argument;
} ledger;

static void note(ledger *l, wick_harm harm, const char *key, const char *subject, const char *text,
                 const char *code) {
  kind *k = wick_map_get(&l->by_key, key);
  if (!k) {
    k = WICK_NEW(l->ctx, kind, 1);
    *k = (kind){harm, wick_format(l->ctx, "%s", text), wick_format(l->ctx, "%s", code), {l->ctx}};
    wick_map_put(&l->by_key, wick_format(l->ctx, "%s", key), k);
    WICK_PUSH(l->ctx, &l->kinds, k);
  }
  if (!subject || wick_map_get(&k->subjects, subject))
    return;
  subject = wick_format(l->ctx, "%s", subject);
  if (k->subjects.count)
    WICK_PUSH(l->ctx, &k->others, subject);
  wick_map_put(&k->subjects, subject, k);
}

static void hold_back(void *user, wick_severity severity, const char *text) {
  ledger *l = user;
  if (severity == WICK_WARNING)
    note(l, WICK_MAY_SPOIL_RESULTS, text, NULL, text, "");
  else
    l->outer.listener(l->outer.user, severity, text);
}

void wick_warn(wick_context *ctx, wick_concern concern, const char *format, ...) {
  wick_context *scratch = wick_context_child(ctx);
  va_list arguments;
  va_start(arguments, format);
  const char *text = wick_vformat(scratch, format, arguments);
  va_end(arguments);

  const wick_origin *origin = concern.origin;
  const char *subject = concern.subject, *code = wick_origin_quote(scratch, origin);
  if (origin) {
    text = wick_format(scratch, "%s: %s", wick_origin_text(scratch, origin), text);
    if (!subject)
      subject = origin->module && origin->module[0] ? origin->module : origin->node;
  }
  const wick_sink *sink = wick_sink_of(ctx);
  if (sink->listener == hold_back)
    note(sink->user, concern.harm, subject ? format : text, subject, text, code);
  else
    wick_tell(ctx, WICK_WARNING, "%s%s", text, code);
  wick_context_destroy(scratch);
}

static void tell_kind(const ledger *l, const kind *k) {
  wick_text others = {l->ctx};
  if (k->others.count)
    wick_print(&others, "; likewise %zu more:", k->others.count);
  for (size_t i = 0; i < WICK_MIN(k->others.count, MOST_NAMES); i++)
    wick_print(&others, "%s '%s'", i ? "," : "", wick_printable(l->ctx, k->others.items[i]));
  wick_tell(l->ctx, WICK_WARNING, "%s%s%s%s", k->text, wick_text_string(&others),
            k->others.count > MOST_NAMES ? ", ..." : "", k->code);
}

static void gather(void *argument) {
  ledger *l = argument;
  wick_context *ctx = l->ctx;
  l->by_key.ctx = l->ctx = wick_context_child(ctx);
  wick_sink *sink = wick_sink_of(ctx);
  l->outer = *sink;
  if (sink->listener)
    *sink = (wick_sink){hold_back, l};
  wick_status status = wick_try(ctx, l->body, l->argument);
  *sink = l->outer;
  for (wick_harm harm = WICK_SPOILS_RESULTS; harm <= WICK_SPOILS_NOTHING; harm++)
    WICK_EACH(k, l->kinds)
      if ((*k)->harm == harm)
        tell_kind(l, *k);
  if (status != WICK_OK)
    wick_fail(ctx, status, "%s", wick_failure(ctx));
}

wick_status wick_try_gathering(wick_context *ctx, void (*body)(void *argument), void *argument) {
  ledger l = {ctx, .body = body, .argument = argument};
  wick_status status = wick_try(ctx, gather, &l);
  if (l.ctx != ctx)
    wick_context_destroy(l.ctx);
  return status;
}
