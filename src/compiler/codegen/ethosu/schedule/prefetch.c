/* Fetches constants into the SRAM that the buffers leave, and tables into the NPU.
 *
 * Commands take effect in order, and a DMA that has to wait for an earlier one holds up all that
 * follow it. So this goes through the stream with a clock. Before each operation it starts as many
 * DMAs as there is room for and as can begin before that operation could. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/codegen/ethosu/stream/shram.h"
#include "compiler/policy/policy.h"

enum { TABLE_SLOTS = WICK_NPU_TABLES_SIZE / WICK_EU_TABLE_SLOT, NEVER = -1 };

/* A command's need of one of its parcels. */
typedef struct need {
  int command, kind;
  size_t next; /* the next for the same parcel; 0 if there is none */
  bool is_settled;
} need;

/* A table has to be loaded for `command`, into slots that are in use up to `after`. */
typedef struct load {
  int command, after;
  size_t need;
} load;

/* SRAM that is in use from one command to another. */
typedef struct claim {
  int64_t start, end;
  int first, last;
} claim;
typedef WICK_LIST(claim) claim_list;

typedef struct fetcher {
  wick_context *ctx;
  wick_eu_schedule *s;
  wick_eu_machine *m;
  int64_t capacity;
  WICK_LIST(need) needs;
  WICK_LIST(load) loads;
  size_t next_need, next_load;
  claim_list buffers;   /* by their first command */
  claim_list claims;    /* those that are current */
  claim_list obstacles; /* find_room()'s */
  size_t next_buffer;
  const wick_eu_block **blocks; /* two for each command, found as they are needed */

  /* In cycles. */
  double *arrivals, *ends; /* by command: of its constants, and of itself */
  double issued, transfers[2], source_free;
} fetcher;

static const wick_eu_parcel *parcel_of(const fetcher *f, const need *n) {
  return f->s->commands.items[n->command].parcels[n->kind];
}

static const wick_eu_block *price(const fetcher *f, const wick_eu_command *command, bool fetched) {
  wick_eu_place places[WICK_EU_VIEWS];
  wick_eu_places_of(f->s->places, command->piece.layer, places);
  return wick_eu_price(f->m, command->piece, places, fetched, command->limits);
}

static const wick_eu_block *block_of(const fetcher *f, int index, bool fetched) {
  const wick_eu_block **known = &f->blocks[2 * index + fetched];
  return *known = *known ? *known : price(f, &f->s->commands.items[index], fetched);
}

static double cycles_of(const fetcher *f, int index, bool fetched) {
  const wick_eu_block *block = block_of(f, index, fetched);
  return block->cycles + (f->s->commands.items[index].follows_like ? 0 : block->latency);
}

/* How often an operation reads its constants, where they lie. */
static double passes_of(const fetcher *f, int index) {
  wick_eu_piece piece = f->s->commands.items[index].piece;
  wick_npu_shape block = block_of(f, index, false)->shape;
  return (double)(wick_divide_up(piece.rows, block.height) *
                  wick_divide_up(piece.layer->views[WICK_EU_OFM].shape.width, block.width));
}

/* ---- Needs ---- */

typedef struct slot {
  const wick_eu_parcel *table;
  int used;
} slot;

/* Keeps a table where it is, or else puts it in the slots that have been idle for longest. Returns
 * whether it has to be loaded. */
static bool seat_table(fetcher *f, slot *slots, int index) {
  wick_eu_command *command = &f->s->commands.items[index];
  const wick_eu_parcel *table = command->parcels[WICK_EU_TABLE];
  int count = (int)table->size / WICK_EU_TABLE_SLOT, first = 0, after = NEVER;
  for (int i = count; i < TABLE_SLOTS && slots[first].table != table; i += count)
    first = slots[i].table == table || slots[i].used < slots[first].used ? i : first;
  bool is_there = true;
  for (slot *each = slots + first; each < slots + first + count; each++) {
    is_there &= each->table == table;
    after = WICK_MAX(after, each->used - 1);
    *each = (slot){table, index + 1};
  }
  command->table_offset = (uint32_t)first * WICK_EU_TABLE_SLOT;
  if (!is_there)
    WICK_PUSH(
        f->ctx, &f->loads,
        (load){index, wick_eu_blocks_take_tables(f->m->model) ? index - 1 : after, f->needs.count});
  return !is_there;
}

static void list_needs(fetcher *f) {
  slot slots[TABLE_SLOTS] = {0};
  size_t *latest = WICK_NEW(f->ctx, size_t, f->s->layout->net->parcels.count); /* plus 1 */
  WICK_EACH(command, f->s->commands) {
    int index = (int)(command - f->s->commands.items);
    if (!command->parcels[WICK_EU_TABLE] && wick_eu_blocks_take_tables(f->m->model))
      memset(slots, 0, sizeof slots);
    for (int kind = 0; kind < WICK_EU_CONSTANTS; kind++) {
      const wick_eu_parcel *parcel = command->parcels[kind];
      command->copies[kind] = -1;
      if (!parcel || (kind == WICK_EU_TABLE && !seat_table(f, slots, index)))
        continue;
      if (latest[parcel->index])
        f->needs.items[latest[parcel->index] - 1].next = f->needs.count;
      WICK_PUSH(f->ctx, &f->needs, (need){index, kind, .is_settled = !f->m->can_prefetch});
      latest[parcel->index] = f->needs.count;
    }
  }
}

/* ---- Room ---- */

static int by_start(const void *a, const void *b) {
  const claim *x = a, *y = b;
  if (x->start != y->start)
    return x->start < y->start ? -1 : 1;
  if (x->end != y->end)
    return x->end < y->end ? -1 : 1;
  return x->first != y->first ? x->first - y->first : x->last - y->last;
}

static int by_first(const void *a, const void *b) {
  const claim *x = a, *y = b;
  return x->first != y->first ? x->first - y->first : by_start(a, b);
}

static void list_buffers(fetcher *f) {
  const wick_eu_schedule *s = f->s;
  const wick_eu_network *net = s->layout->net;
  const wick_eu_stage **stages = WICK_NEW(f->ctx, const wick_eu_stage *, net->layers.count);
  WICK_EACH(stage, s->stages)
    for (int layer = stage->group->first; layer < stage->group->end; layer++)
      stages[layer] = stage;
  WICK_EACH(each, net->buffers) {
    const wick_eu_buffer *b = *each;
    wick_eu_place place = s->places[b->index];
    if (b->parcel || b->last < 0 || place.region != f->m->fast_region)
      continue;
    claim c = {place.offset, place.offset + wick_eu_placed_bytes(b, place),
               b->is_input ? 0 : stages[b->first]->first_command,
               b->is_output ? (int)s->commands.count : stages[b->last]->end_command - 1};
    WICK_PUSH(f->ctx, &f->buffers, c);
  }
  if (f->buffers.count)
    qsort(f->buffers.items, f->buffers.count, sizeof(claim), by_first);
}

/* Before a command, only the one before it can still be held up by a DMA. */
static void update_claims(fetcher *f, int command) {
  size_t kept = 0;
  WICK_EACH(c, f->claims)
    if (c->last >= command - 1)
      f->claims.items[kept++] = *c;
  f->claims.count = kept;
  for (; f->next_buffer < f->buffers.count && f->buffers.items[f->next_buffer].first <= command;
       f->next_buffer++)
    WICK_PUSH(f->ctx, &f->claims, f->buffers.items[f->next_buffer]);
}

/* The lowest address that is free for those commands, or -1. */
static int64_t find_room(fetcher *f, int64_t size, int first, int last) {
  f->obstacles.count = 0;
  WICK_EACH(c, f->claims)
    if (c->last >= first)
      WICK_PUSH(f->ctx, &f->obstacles, *c);
  for (size_t i = f->next_buffer; i < f->buffers.count && f->buffers.items[i].first <= last; i++)
    WICK_PUSH(f->ctx, &f->obstacles, f->buffers.items[i]);
  if (f->obstacles.count)
    qsort(f->obstacles.items, f->obstacles.count, sizeof(claim), by_start);
  int64_t address = 0;
  WICK_EACH(c, f->obstacles) {
    if (c->start >= address + size)
      break;
    address = WICK_MAX(address, c->end);
  }
  return address + size <= f->capacity ? address : -1;
}

/* A copy of a parcel, for some of its next needs. */
typedef struct copy {
  claim claim;
  int uses;
} copy;

static int command_of_use(const fetcher *f, const need *n, int use) {
  while (use--)
    n = &f->needs.items[n->next];
  return n->command;
}

/* For as many needs as there is room for; for none if `uses` is 0. */
static copy find_copy(fetcher *f, const need *n, int first) {
  int64_t size = wick_eu_aligned(parcel_of(f, n)->size);
  int uses = 1;
  for (const need *use = n; use->next && uses < WICK_MOST_USES_OF_A_COPY;
       use = &f->needs.items[use->next])
    uses++;
  if (find_room(f, size, first, n->command) < 0)
    return (copy){0};
  for (;; uses /= 2) {
    int last = command_of_use(f, n, uses - 1);
    int64_t address = find_room(f, size, first, last);
    if (address >= 0)
      return (copy){{address, address + size, first, last}, uses};
  }
}

/* ---- The clock ---- */

static double end_of(const fetcher *f, int command) {
  return command < 0 ? 0 : f->ends[command];
}

/* When the stream could go on after starting a DMA that has to follow command `after`. */
static double issue_time(const fetcher *f, int after) {
  return fmax(fmax(f->issued, end_of(f, after)), f->transfers[f->m->model->dma_queue - 1]);
}

static double arrival_time(const fetcher *f, int64_t size, int after, bool is_from_sram) {
  const wick_bus *sram = &f->m->buses[WICK_SRAM];
  double cycles = is_from_sram
                      ? wick_bus_cycles(sram, wick_span_traffic(sram, 0, size), (wick_traffic){0})
                      : (double)size * f->m->fetch_rate;
  return fmax(issue_time(f, after), f->source_free) + cycles + f->m->fetch_latency;
}

static double start_transfer(fetcher *f, wick_eu_transfer transfer, int after) {
  double arrival = arrival_time(f, transfer.parcel->size, after, transfer.from >= 0);
  f->issued = issue_time(f, after);
  f->source_free = arrival - f->m->fetch_latency;
  f->transfers[1] = f->transfers[0];
  f->transfers[0] = arrival;
  WICK_PUSH(f->s->ctx, &f->s->transfers, transfer);
  return arrival;
}

/* Whether a DMA could start before a command without holding that up. */
static bool is_free(const fetcher *f, int command) {
  double start = fmax(end_of(f, command - 1) - WICK_ISSUE_AHEAD_CYCLES, f->arrivals[command]);
  start = fmax(start, fmax(f->issued, end_of(f, command - 2)));
  return fmax(issue_time(f, command - 2), f->source_free - f->m->fetch_latency) <= start;
}

/* ---- Decisions ---- */

static load *next_load(const fetcher *f) {
  return f->next_load < f->loads.count ? &f->loads.items[f->next_load] : NULL;
}

static bool load_table(fetcher *f, int command) {
  const load *l = next_load(f);
  if (!l || !f->needs.items[l->need].is_settled ||
      (l->command > command && (l->after >= command - 1 || !is_free(f, command))))
    return false;
  const wick_eu_command *user = &f->s->commands.items[l->command];
  wick_eu_transfer transfer = {command, user->parcels[WICK_EU_TABLE], user->copies[WICK_EU_TABLE],
                               user->table_offset, .loads_table = true};
  double arrival = start_transfer(f, transfer, WICK_MAX(l->after, command - 2));
  f->arrivals[l->command] = fmax(f->arrivals[l->command], arrival);
  f->next_load++;
  return true;
}

static void fetch(fetcher *f, need *n, copy c, int command) {
  wick_eu_transfer transfer = {command, parcel_of(f, n), -1, c.claim.start};
  double arrival = start_transfer(f, transfer, c.claim.first - 1);
  WICK_PUSH(f->ctx, &f->claims, c.claim);
  f->s->sram_bytes = WICK_MAX(f->s->sram_bytes, c.claim.end);
  for (; c.uses--; n = &f->needs.items[n->next]) {
    n->is_settled = true;
    f->s->commands.items[n->command].copies[n->kind] = c.claim.start;
    f->arrivals[n->command] = fmax(f->arrivals[n->command], arrival);
  }
}

/* What each use saves by a copy. */
static double gain_of(const fetcher *f, const need *n) {
  if (n->kind == WICK_EU_TABLE)
    return (double)parcel_of(f, n)->size * f->m->fetch_rate;
  return cycles_of(f, n->command, false) - cycles_of(f, n->command, true);
}

/* A copy may save no time itself, but leave the constants' memory free for others. */
static bool is_worth_a_copy(const fetcher *f, const need *n) {
  return n->next || gain_of(f, n) >= f->m->fetch_latency ||
         (n->kind == WICK_EU_WEIGHTS && passes_of(f, n->command) > 1);
}

/* A need that is due is fetched only if that is faster than to read it where it lies. */
static void settle_now(fetcher *f, need *n, int command) {
  copy c = find_copy(f, n, command - 1);
  c = c.uses ? c : find_copy(f, n, command);
  double start = fmax(end_of(f, command - 1), f->source_free);
  double arrival = arrival_time(f, parcel_of(f, n)->size, c.claim.first - 1, false);
  if (c.uses && arrival - start < c.uses * gain_of(f, n))
    fetch(f, n, c, command);
  n->is_settled = true;
}

/* Whether the parcel, if it were sent for now, would arrive only after the command has ended. */
static bool outlasts(const fetcher *f, const need *n, int command) {
  return arrival_time(f, parcel_of(f, n)->size, command - 2, false) >
         end_of(f, command - 1) + cycles_of(f, command, true);
}

/* Whether a table that is soon due would have to wait behind the parcel. */
static bool delays_table(const fetcher *f, const need *n, int command) {
  const load *l = next_load(f);
  return l && l->command <= command + 1 && n->command > l->command && outlasts(f, n, command);
}

/* Returns false if the next need has to wait for a later command. */
static bool settle_next(fetcher *f, int command) {
  while (f->next_need < f->needs.count && f->needs.items[f->next_need].is_settled)
    f->next_need++;
  if (f->next_need == f->needs.count)
    return false;
  need *n = &f->needs.items[f->next_need];
  const load *l = next_load(f);
  bool goes_straight = l && l->need == f->next_need && l->after < command - 1;
  if ((goes_straight && !n->next) || !is_worth_a_copy(f, n)) {
    n->is_settled = true;
  } else if (n->command == command) {
    settle_now(f, n, command);
  } else {
    if (n->command > command + WICK_FARTHEST_PREFETCH || !is_free(f, command) ||
        delays_table(f, n, command))
      return false;
    copy c = find_copy(f, n, command - 1);
    if (!c.uses)
      return false;
    fetch(f, n, c, command);
  }
  return true;
}

/* An operation that reads constants where they lie keeps their memory busy, unlike any DMA. */
static bool reads_in_place(fetcher *f, int index) {
  const wick_eu_command *command = &f->s->commands.items[index];
  int64_t bytes = 0;
  for (int kind = 0; kind < WICK_EU_TABLE; kind++)
    bytes += command->parcels[kind] && command->copies[kind] < 0 ? command->parcels[kind]->size : 0;
  if (bytes && f->m->can_prefetch) {
    f->arrivals[index] = fmax(f->arrivals[index], f->source_free - f->m->fetch_latency);
    f->source_free =
        fmax(f->source_free, end_of(f, index - 1)) +
        fmin((double)bytes * passes_of(f, index) * f->m->fetch_rate, cycles_of(f, index, false));
  }
  return bytes;
}

static bool has_unsettled_need(const fetcher *f, int command) {
  for (size_t i = f->next_need; i < f->needs.count && f->needs.items[i].command <= command; i++)
    if (!f->needs.items[i].is_settled)
      return true;
  return false;
}

/* While the next need waits for room, a later table that needs none can go straight in. */
static void load_table_early(fetcher *f, int command) {
  const load *l = next_load(f);
  need *n = l ? &f->needs.items[l->need] : NULL;
  if (!n || n->next || l->after >= command - 1 || !is_free(f, command) || outlasts(f, n, command))
    return;
  n->is_settled = true;
  load_table(f, command);
}

static void run_command(fetcher *f, int command) {
  update_claims(f, command);
  while (has_unsettled_need(f, command))
    settle_next(f, command);
  while (load_table(f, command))
    continue;
  bool is_slow = reads_in_place(f, command);
  while (load_table(f, command) || settle_next(f, command))
    continue;
  load_table_early(f, command);
  f->issued = fmax(fmax(f->issued, f->arrivals[command]), end_of(f, command - 2));
  f->ends[command] = fmax(f->issued, end_of(f, command - 1)) + cycles_of(f, command, !is_slow);
}

void wick_eu_prefetch(wick_eu_schedule *s, int64_t capacity) {
  wick_context *scratch = wick_context_child(s->ctx);
  size_t count = s->commands.count;
  fetcher f = {scratch,
               s,
               s->layout->machine,
               capacity,
               .blocks = WICK_NEW(scratch, const wick_eu_block *, 2 * count),
               .arrivals = WICK_NEW(scratch, double, count),
               .ends = WICK_NEW(scratch, double, count)};
  s->transfers.count = 0;
  s->sram_bytes = s->region_bytes[f.m->fast_region];
  list_needs(&f);
  list_buffers(&f);
  for (size_t i = 0; i < count; i++)
    run_command(&f, (int)i);
  s->cycles = end_of(&f, (int)count - 1);
  wick_context_destroy(scratch);
}
