/* Layers that run together take turns, and each makes just the rows that those after it need next.
 * A buffer that lives only among them then needs a ring of a few rows, and their result can
 * overwrite the rows of an input that they are through with.
 *
 * Rings and leads are sized by going through those very turns, so they hold for any graph. */
#include <limits.h>

#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/policy/policy.h"

enum { MOST_LAYERS = WICK_EU_LONGEST_GROUP, MOST_BUFFERS = MOST_LAYERS * WICK_EU_VIEWS };
enum { MOST_HEIGHTS = 4, NONE = -1 };

/* A buffer that the group uses. */
typedef struct member {
  const wick_eu_buffer *buffer;
  wick_eu_place place;
  bool is_read, is_inner;
  int needed, kept, written; /* rows: the end of those wanted; the first and end of those in use */
} member;

/* How often a layer has made stripes of some height. */
typedef struct tally {
  int rows, count;
} tally;

typedef struct runner {
  const wick_eu_layer *layer;
  int members[WICK_EU_VIEWS], first_rows[WICK_EU_VIEWS]; /* of each view, within its buffer */
  int height, done, goal;
  tally tallies[MOST_HEIGHTS];
} runner;

typedef struct cascade {
  const wick_eu_layout *layout;
  wick_eu_group *group;
  int layers, buffers, leader, follower;
  runner runners[MOST_LAYERS];
  member members[MOST_BUFFERS];
  wick_context *ctx; /* for the steps; NULL if they are not wanted */
  wick_eu_steps steps;
} cascade;

/* ---- Members ---- */

static int enlist(cascade *c, const wick_eu_buffer *buffer) {
  for (int i = 0; i < c->buffers; i++)
    if (c->members[i].buffer == buffer)
      return i;
  c->members[c->buffers] =
      (member){buffer, c->layout->places[buffer->index],
               .is_inner = buffer->first >= c->group->first && buffer->last < c->group->end};
  return c->buffers++;
}

static int64_t bytes_of(const cascade *c, int index) {
  return index == NONE
             ? 0
             : wick_eu_sram_bytes(c->layout, c->members[index].buffer, c->members[index].place);
}

/* The largest input that ends here, and the largest result that outlives the group. */
static void choose_pair(cascade *c) {
  c->leader = c->follower = NONE;
  for (int i = 0; i < c->buffers; i++) {
    const wick_eu_buffer *buffer = c->members[i].buffer;
    int *role = buffer->first >= c->group->first ? &c->follower
                : buffer->last < c->group->end   ? &c->leader
                                                 : NULL;
    if (role && !c->members[i].is_inner && bytes_of(c, i) > bytes_of(c, *role))
      *role = i;
  }
}

static void assemble(cascade *c, const wick_eu_layout *layout, wick_eu_group *group) {
  c->layout = layout;
  c->group = group;
  c->layers = group->end - group->first;
  c->buffers = 0;
  c->ctx = NULL;
  for (int i = 0; i < c->layers; i++) {
    const wick_eu_layer *layer = &layout->net->layers.items[group->first + i];
    runner *r = &c->runners[i];
    *r = (runner){layer, .height = layer->views[WICK_EU_OFM].shape.height};
    for (int v = 0; v < WICK_EU_VIEWS; v++) {
      const wick_eu_view *view = &layer->views[v];
      r->members[v] = wick_eu_is_variable(view) ? enlist(c, view->buffer) : NONE;
      if (r->members[v] == NONE)
        continue;
      r->first_rows[v] = (int)(view->offset / view->buffer->row_size);
      c->members[r->members[v]].is_read |= v != WICK_EU_OFM;
    }
  }
  choose_pair(c);
}

/* ---- Turns ---- */

/* Those of a view's buffer that some rows of the layer's result touch. */
static wick_eu_rows rows_touched(const cascade *c, const runner *r, int view, wick_eu_rows result) {
  if (!c->members[r->members[view]].buffer->has_rows)
    return (wick_eu_rows){0, 1};
  wick_eu_rows rows = wick_eu_rows_of_view(r->layer, view, result);
  return (wick_eu_rows){r->first_rows[view] + rows.start, r->first_rows[view] + rows.end};
}

/* From the last layer back. One that feeds no other keeps step with the last. */
static void set_goals(cascade *c, int turn, int turns) {
  for (int i = 0; i < c->buffers; i++)
    c->members[i].needed = 0;
  for (runner *r = c->runners + c->layers; r-- > c->runners;) {
    const member *result = &c->members[r->members[WICK_EU_OFM]];
    int64_t goal = r == c->runners + c->layers - 1 ? (int64_t)turn * c->group->stripe
                   : turn == turns || !result->is_read
                       ? wick_divide_up((int64_t)turn * r->height, turns)
                   : result->buffer->has_rows ? result->needed - r->first_rows[WICK_EU_OFM]
                                              : (int64_t)result->needed * r->height;
    r->goal = (int)wick_saturate(r->layer->upscales ? goal + goal % 2 : goal, r->done, r->height);
    for (int v = WICK_EU_IFM; v <= WICK_EU_IFM2 && r->goal > r->done; v++)
      if (r->members[v] != NONE) {
        int end = rows_touched(c, r, v, (wick_eu_rows){r->done, r->goal}).end;
        c->members[r->members[v]].needed = WICK_MAX(c->members[r->members[v]].needed, end);
      }
  }
}

/* The first row of each buffer that is yet to be read or written. */
static void find_kept_rows(cascade *c) {
  for (int i = 0; i < c->buffers; i++)
    c->members[i].kept = INT_MAX;
  for (const runner *r = c->runners; r < c->runners + c->layers; r++)
    for (int v = 0; v < WICK_EU_VIEWS && r->done < r->height; v++)
      if (r->members[v] != NONE) {
        int start = rows_touched(c, r, v, (wick_eu_rows){r->done, r->height}).start;
        c->members[r->members[v]].kept = WICK_MIN(c->members[r->members[v]].kept, start);
      }
}

static int64_t row_bytes(const member *m) {
  return wick_eu_row_bytes(m->buffer, m->place.is_bricked);
}

static void keep_lead(cascade *c) {
  const member *leader = &c->members[c->leader], *follower = &c->members[c->follower];
  find_kept_rows(c);
  if (leader->kept < INT_MAX)
    c->group->lead = WICK_MAX(c->group->lead, follower->written * row_bytes(follower) -
                                                  leader->kept * row_bytes(leader));
}

static void count_stripe(runner *r, int rows) {
  tally *t = r->tallies;
  while (t->count && t->rows != rows && t < r->tallies + MOST_HEIGHTS - 1)
    t++;
  *t = (tally){WICK_MAX(t->rows, rows), t->count + 1};
}

static void take_turn(cascade *c, runner *r) {
  wick_eu_rows rows = {r->done, r->goal};
  member *result = &c->members[r->members[WICK_EU_OFM]];
  result->written = WICK_MAX(result->written, rows_touched(c, r, WICK_EU_OFM, rows).end);
  if (result->is_inner)
    result->place.ring_rows = WICK_MAX(result->place.ring_rows, result->written - result->kept);
  if (r->members[WICK_EU_OFM] == c->follower && c->leader != NONE)
    keep_lead(c);
  count_stripe(r, rows.end - rows.start);
  if (c->ctx)
    WICK_PUSH(c->ctx, &c->steps, (wick_eu_step){c->group->first + (int)(r - c->runners), rows});
  r->done = r->goal;
}

static void run(cascade *c) {
  int turns = (int)wick_divide_up(c->runners[c->layers - 1].height, c->group->stripe);
  for (int turn = 1; turn <= turns; turn++) {
    set_goals(c, turn, turns);
    find_kept_rows(c);
    for (runner *r = c->runners; r < c->runners + c->layers; r++)
      if (r->goal > r->done)
        take_turn(c, r);
  }
  for (member *m = c->members; m < c->members + c->buffers; m++)
    if (m->place.ring_rows >= m->buffer->rows)
      m->place.ring_rows = 0;
    else if (m->place.ring_rows)
      m->place.region = c->layout->machine->fast_region;
}

/* ---- Costs ---- */

static void places_of(const cascade *c, const runner *r, wick_eu_place *places) {
  for (int v = 0; v < WICK_EU_VIEWS; v++) {
    places[v] = r->members[v] == NONE ? (wick_eu_place){0} : c->members[r->members[v]].place;
    places[v].ring_rows = 0;
  }
}

static bool is_in_place(const wick_eu_group *group) {
  return group->follower && !group->lead && group->end - group->first == 1;
}

static double cycles_of(const cascade *c, bool fetched, int64_t *constant_bytes) {
  wick_eu_machine *m = c->layout->machine;
  double total = 0, cycles;
  *constant_bytes = 0;
  for (const runner *r = c->runners; r < c->runners + c->layers; r++) {
    wick_eu_place places[WICK_EU_VIEWS];
    places_of(c, r, places);
    wick_eu_layer layer = *r->layer;
    if (is_in_place(c->group))
      layer.filter = NULL;
    int64_t bytes = 0;
    for (const tally *t = r->tallies; t < r->tallies + MOST_HEIGHTS && t->count; t++) {
      wick_eu_piece piece = wick_eu_stripe_of(m, &layer, t->rows, places, fetched, &cycles);
      total += t->count * (cycles + WICK_COMMAND_CYCLES);
      bytes = WICK_MAX(bytes, wick_eu_constant_bytes(m->model, piece));
    }
    *constant_bytes += m->can_prefetch ? bytes : 0;
  }
  return total;
}

double wick_eu_slow_cycles(const wick_eu_layout *layout, wick_eu_group *group) {
  if (group->slow_cycles == 0) {
    cascade c;
    wick_eu_group copy = *group;
    assemble(&c, layout, &copy);
    run(&c);
    c.group = group;
    group->slow_cycles = cycles_of(&c, false, &(int64_t){0});
  }
  return group->slow_cycles;
}

wick_eu_steps wick_eu_unroll(wick_context *ctx, const wick_eu_layout *layout,
                             const wick_eu_group *group, wick_eu_place *places) {
  cascade c;
  wick_eu_group copy = *group;
  assemble(&c, layout, &copy);
  c.ctx = ctx;
  c.steps = (wick_eu_steps){0};
  run(&c);
  for (const member *m = c.members; m < c.members + c.buffers; m++)
    if (m->is_inner)
      places[m->buffer->index] = m->place;
  return c.steps;
}

/* ---- Candidates ---- */

static bool same_addresses(const wick_eu_view *a, const wick_eu_view *b) {
  return a->offset == b->offset && a->row == b->row && a->pixel == b->pixel &&
         wick_npu_same_shape(a->shape, b->shape) &&
         wick_dtype_size(a->type) == wick_dtype_size(b->type);
}

/* Whether a lone layer can replace each value of an operand by the one that it makes of it. */
static bool can_work_in_place(const cascade *c) {
  const wick_eu_layer *layer = c->runners->layer;
  const member *x = &c->members[c->leader], *y = &c->members[c->follower];
  bool can = layer->function < WICK_NPU_CONV && layer->function != WICK_NPU_REDUCE_SUM &&
             layer->window.height * layer->window.width == 1 && layer->window.stride_y == 1 &&
             layer->window.stride_x == 1 && !layer->upscales &&
             x->place.is_bricked == y->place.is_bricked &&
             (!x->place.is_bricked ||
              (x->buffer->width == y->buffer->width && x->buffer->depth == y->buffer->depth));
  for (int v = WICK_EU_IFM; v <= WICK_EU_IFM2; v++)
    can &= layer->views[v].buffer != x->buffer ||
           same_addresses(&layer->views[v], &layer->views[WICK_EU_OFM]);
  return can;
}

static void overlay(const cascade *c, int64_t lead) {
  wick_eu_group *group = c->group;
  int64_t leader = bytes_of(c, c->leader), follower = bytes_of(c, c->follower);
  group->lead = lead;
  group->saved_bytes = WICK_MAX(leader + follower - WICK_MAX(lead + leader, follower), 0);
  group->leader = group->saved_bytes ? c->members[c->leader].buffer : NULL;
  group->follower = group->saved_bytes ? c->members[c->follower].buffer : NULL;
}

/* Returns the bytes that its rings and its lead save. */
static int64_t measure(cascade *c) {
  wick_eu_group *group = c->group;
  int64_t whole = 0;
  run(c);
  group->bytes = c->layout->bytes_before[group->first];
  for (int i = 0; i < c->buffers; i++) {
    const member *m = &c->members[i];
    group->bytes += m->buffer->first >= group->first ? bytes_of(c, i) : 0;
    whole += m->place.ring_rows ? m->buffer->size - bytes_of(c, i) : 0;
  }
  if (c->leader != NONE && c->follower != NONE)
    overlay(c, wick_eu_aligned(WICK_MAX(group->lead, 1)));
  return whole + group->saved_bytes;
}

static void add_group(wick_eu_layout *layout, const cascade *c) {
  c->group->cycles = cycles_of(c, true, &c->group->constant_bytes);
  WICK_PUSH(layout->ctx, &layout->groups[c->group->end - 1], *c->group);
}

static void add_whole(wick_eu_layout *layout, int index, int height) {
  cascade c;
  wick_eu_group group = {index, index + 1, height};
  assemble(&c, layout, &group);
  measure(&c);
  add_group(layout, &c);
  if (c.leader != NONE && c.follower != NONE && can_work_in_place(&c)) {
    overlay(&c, 0);
    add_group(layout, &c);
  }
}

static bool rolls(const wick_eu_view *view, int first, int end) {
  const wick_eu_buffer *b = view->buffer;
  return wick_eu_is_variable(view) && b->rows > 1 && b->first >= first && b->last < end;
}

/* A group that starts or ends with a layer which rolls nothing would do as well without it. */
static bool is_tied(const wick_eu_network *net, int first, int end) {
  const wick_eu_view *head = net->layers.items[first].views,
                     *tail = net->layers.items[end - 1].views;
  return end - first == 1 ||
         (rolls(&head[WICK_EU_OFM], first, end) &&
          (rolls(&tail[WICK_EU_IFM], first, end) || rolls(&tail[WICK_EU_IFM2], first, end)));
}

void wick_eu_find_groups(wick_eu_layout *layout, int last, bool with_stripes) {
  int height = layout->net->layers.items[last].views[WICK_EU_OFM].shape.height;
  if (!layout->groups[last].count)
    add_whole(layout, last, height);
  int thinnest = (int)wick_divide_up(height, WICK_MOST_STRIPES);
  for (int first = last; with_stripes && first >= 0 && first > last - MOST_LAYERS; first--)
    for (int stripe = thinnest; stripe < height && is_tied(layout->net, first, last + 1);
         stripe *= 2) {
      cascade c;
      wick_eu_group group = {first, last + 1, stripe};
      assemble(&c, layout, &group);
      if (measure(&c) < layout->whole_bytes / WICK_LEAST_STRIPE_SAVING)
        break;
      add_group(layout, &c);
    }
}
