#include "formats/data/script.h"

#include <string.h>

#include "base/os/files.h"
#include "base/text.h"
#include "formats/data/excerpt.h"
#include "formats/file.h"

/* One piece of data, as one method gets it. */
typedef struct wick_script_feed {
  size_t callee;
  const wick_data_spec *wanted; /* NULL if the calls are not cut */
  wick_dataset *data;
  const wick_data_spec *spec;
} feed;

typedef WICK_LIST(const feed *) feeds;

typedef struct writer {
  wick_context *ctx;
  wick_callees callees;
  const char *option;
  bool covers_all;
  WICK_LIST(feeds) pieces;
  wick_script script;
} writer;

const char *wick_split_method(wick_context *ctx, const char *text, const char **method) {
  const char *name = wick_substring(ctx, text, strcspn(text, "="));
  bool has_name = *name && text[strlen(name)] && wick_same(name, wick_identifier(ctx, name)) &&
                  !wick_exists(ctx, text);
  *method = has_name ? name : NULL;
  return has_name ? text + strlen(name) + 1 : text;
}

static const char *family_of(const wick_callee *callee) {
  return callee->size_of ? callee->size_of : callee->name;
}

/* ---- Which method takes which data ---- */

/* With the axes left open in which its sizes differ. */
static const wick_data_spec *open_spec(const writer *w, const wick_callee *callee) {
  wick_data_spec spec = callee->spec;
  wick_data_input *inputs = wick_duplicate(w->ctx, spec.inputs, spec.input_count * sizeof *inputs);
  WICK_EACH(other, w->callees)
    for (size_t i = 0; i < spec.input_count && wick_same(family_of(other), family_of(callee)); i++)
      for (int axis = 0; axis < inputs[i].type.shape.rank && i < other->spec.input_count; axis++)
        if (other->spec.inputs[i].type.shape.dims[axis] != inputs[i].type.shape.dims[axis])
          inputs[i].open_axes |= 1U << axis;
  spec.inputs = inputs;
  return wick_duplicate(w->ctx, &spec, sizeof spec);
}

typedef struct opening {
  wick_context *ctx;
  const char *path;
  feed feed;
} opening;

static void open_feed(void *argument) {
  opening *o = argument;
  o->feed.data = wick_dataset_open(o->ctx, o->path, o->feed.spec);
}

static void add_feed(writer *w, feeds *piece, feed f) {
  WICK_PUSH(w->ctx, piece, wick_duplicate(w->ctx, &f, sizeof f));
}

static const char *family_names(const writer *w) {
  wick_text names = {w->ctx};
  WICK_EACH(callee, w->callees)
    if (callee == w->callees.items || !wick_same(family_of(callee), family_of(callee - 1)))
      wick_print(&names, "%s%s", names.size ? ", " : "", family_of(callee));
  return wick_text_string(&names);
}

static bool is_largest(const writer *w, const wick_callee *callee) {
  return callee + 1 == w->callees.items + w->callees.count ||
         !wick_same(family_of(callee + 1), family_of(callee));
}

/* Bare data is for "forward" if that takes it, and is otherwise not to be guessed at. */
static feeds only_one(const writer *w, feeds piece, const char *path) {
  WICK_EACH(f, piece)
    if (piece.count == 1 || wick_same(family_of(&w->callees.items[(*f)->callee]), "forward"))
      return (feeds){f, 1};
  wick_fail(w->ctx, WICK_BAD_OPTION, "'%s' fits more than one method; choose with --method from %s",
            path, family_names(w));
}

static feeds open_piece(writer *w, const char *text) {
  const char *method, *path = wick_split_method(w->ctx, text, &method), *failure = NULL;
  wick_status status = WICK_OK;
  size_t candidates = 0;
  feeds piece = {0};
  WICK_EACH(callee, w->callees) {
    bool is_named = method && wick_same(method, callee->name);
    bool is_meant = method ? wick_same(method, family_of(callee))
                           : callee->spec.input_count || w->callees.count == 1;
    if (!is_named && !(is_meant && is_largest(w, callee)))
      continue;
    const wick_data_spec *spec = is_named ? &callee->spec : open_spec(w, callee);
    opening o = {w->ctx, path, {(size_t)(callee - w->callees.items), .spec = spec}};
    wick_status opened = wick_try(w->ctx, open_feed, &o);
    candidates++;
    if (opened == WICK_OK) {
      o.feed.wanted = w->covers_all && callee->size_of ? &callee->spec : NULL;
      add_feed(w, &piece, o.feed);
    } else if (!failure) {
      status = opened;
      failure = wick_format(w->ctx, "%s", wick_failure(w->ctx));
    }
  }
  if (!candidates)
    wick_fail(w->ctx, WICK_BAD_OPTION, "%s %s names no method; the methods are %s", w->option, text,
              family_names(w));
  if (!piece.count && candidates > 1 && status == WICK_BAD_INPUT)
    wick_fail(w->ctx, status, "the data fits none of the methods %s; for the first, %s",
              family_names(w), failure);
  if (!piece.count)
    wick_fail(w->ctx, status, "%s", failure);
  return w->covers_all ? piece : only_one(w, piece, path);
}

static bool is_fed(const writer *w, size_t callee) {
  WICK_EACH(piece, w->pieces)
    WICK_EACH(f, *piece)
      if ((*f)->callee == callee)
        return true;
  return false;
}

/* Takes every piece that another size has, or else those of the first lender that has any. */
static const wick_callee *borrow(writer *w, const wick_callee *callee, bool from_own_sizes) {
  const wick_callee *lender = NULL;
  WICK_EACH(piece, w->pieces) {
    feed f = *piece->items[0];
    const wick_callee *other = &w->callees.items[f.callee];
    for (size_t i = 0; from_own_sizes && i < piece->count; i++)
      if (wick_same(family_of(&w->callees.items[piece->items[i]->callee]), family_of(callee)))
        other = &w->callees.items[(f = *piece->items[i]).callee];
    bool suits = from_own_sizes
                     ? wick_same(family_of(other), family_of(callee))
                     : (callee->lenders >> f.callee & 1) && (!lender || lender == other) &&
                           wick_can_excerpt(&other->spec, &callee->spec);
    if (!suits)
      continue;
    lender = other;
    add_feed(w, piece, (feed){(size_t)(callee - w->callees.items), &callee->spec, f.data, f.spec});
  }
  return lender;
}

static void feed_the_rest(writer *w) {
  WICK_EACH(callee, w->callees) {
    if (!callee->spec.input_count || is_fed(w, (size_t)(callee - w->callees.items)) ||
        borrow(w, callee, true))
      continue;
    const wick_callee *lender = borrow(w, callee, false);
    const char *name = family_of(callee);
    if (!lender)
      wick_fail(w->ctx, WICK_BAD_INPUT, "the method '%s' has no data; add %s %s=DATA", name,
                w->option, name);
    wick_tell(w->ctx, WICK_WARNING,
              "the method '%s' has no data, so it gets that of '%s', cut to its shapes; if its "
              "inputs are of another kind, add %s %s=DATA",
              name, family_of(lender), w->option, name);
  }
}

/* ---- The order of the calls ---- */

/* A call whose batch spans two files belongs to the first. */
static wick_call_range range_of(const feed *f, size_t part) {
  const wick_data_outline *outline = wick_dataset_outline(f->data);
  if (part >= outline->parts.count)
    return (wick_call_range){0};
  const wick_data_part *file = &outline->parts.items[part];
  size_t first = (file->first + outline->batch - 1) / outline->batch;
  size_t end = (file->first + file->count + outline->batch - 1) / outline->batch;
  return (wick_call_range){f->data, f->spec, first, end - first};
}

static void add_calls(writer *w, const feed *f, size_t part, size_t sequence) {
  wick_call_range range = range_of(f, part);
  size_t count = f->wanted && range.count ? wick_count_excerpts(range, f->wanted) : range.count;
  for (size_t i = 0; i < count; i++)
    WICK_PUSH(w->ctx, &w->script.calls, (wick_scripted_call){f->callee, sequence, f, part, i});
}

/* Methods that take the same data must not meet in one sequence, where each would find the state
 * that the other has left. So a sequence is repeated, with the next of them. */
static void order_calls(writer *w) {
  size_t parts = 0, takes = 0, sequence = 0;
  bool has_state = false;
  WICK_EACH(callee, w->callees)
    has_state |= callee->spec.has_state;
  WICK_EACH(piece, w->pieces) {
    parts = WICK_MAX(parts, wick_dataset_outline(piece->items[0]->data)->parts.count);
    takes = WICK_MAX(takes, piece->count);
  }
  for (size_t part = 0; part < parts; part++)
    for (size_t take = 0; take < takes; take++, sequence++) {
      WICK_EACH(piece, w->pieces)
        if (take < piece->count || has_state)
          add_calls(w, piece->items[take % piece->count], part, sequence);
      for (size_t i = 0; w->covers_all && i < w->callees.count; i++)
        if (!w->callees.items[i].spec.input_count && !is_fed(w, i))
          WICK_PUSH(w->ctx, &w->script.calls, (wick_scripted_call){i, sequence});
    }
}

wick_script wick_open_script(wick_context *ctx, wick_callees callees, wick_strings data,
                             const char *option, wick_coverage coverage) {
  writer w = {ctx, callees, option, coverage == WICK_CALLS_OF_EVERY_METHOD};
  WICK_EACH(text, data) {
    if (callees.count == 1 && w.pieces.count)
      wick_fail(ctx, WICK_BAD_OPTION,
                "%s was given twice, for a model with one method; put the files in one folder",
                option);
    feeds piece = open_piece(&w, *text);
    WICK_PUSH(ctx, &w.pieces, piece);
    WICK_PUSH(ctx, &w.script.datasets, piece.items[0]->data);
  }
  if (w.covers_all)
    feed_the_rest(&w);
  order_calls(&w);
  return w.script;
}

bool wick_call_is_stacked(const wick_scripted_call *call) {
  return call->feed && wick_dataset_is_stacked(call->feed->data);
}

wick_sample wick_read_call(wick_context *ctx, const wick_script *script, size_t index) {
  const wick_scripted_call *call = &script->calls.items[index];
  const feed *f = call->feed;
  wick_sample sample = {"a call without inputs"};
  if (f) {
    wick_call_range range = range_of(f, call->part);
    sample = f->wanted ? wick_read_excerpt(ctx, range, f->wanted, call->index)
                       : wick_dataset_read(f->data, range.first + call->index);
  }
  sample.starts_sequence = index == 0 || call[-1].sequence != call->sequence;
  return sample;
}
