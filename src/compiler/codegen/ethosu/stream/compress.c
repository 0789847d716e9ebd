/* A stream is cut twice. A section has one alphabet, which turns weights into indices and perhaps
 * runs of zeros. Within it, a slice has one set of Golomb-Rice parameters. */
#include "compiler/codegen/ethosu/stream/compress.h"

enum { NO_ZERO_RUNS = 6, END_OF_STREAM = 7, UNCOMPRESSED_FIELD = 7, LONGEST_SLICE = 32767 };
enum { PALETTE = 32, MOST_OFFSET = 31, MOST_QUOTIENT = 31, MOST_TRUNCATED = 2 };
/* A slice's header, and the half-filled rounds at its end. */
enum { SLICE_BITS = 34, PALETTE_HEADER_BITS = 13 };
/* Neither cut pays for itself on less. */
enum { SHORTEST_SECTION = 128, GRANULE = 8 };

/* ---- Index codes ---- */

/* Six widths of remainder, each with a whole or a truncated quotient; and indices as they are. The
 * rest pad the list to a whole number of vectors. */
enum { DIVISORS = 6, UNCOMPRESSED = 2 * DIVISORS, MODES = 16, RUN_DIVISORS = 4, IMPOSSIBLE = 2000 };

typedef struct alphabet {
  bool has_runs;
  int palette_size, palette_bits, offset;
  uint16_t palette[PALETTE];
  int plain_bits; /* of an uncompressed index; 0 if that is not allowed */
  int index_end;
  uint16_t indices[WICK_EU_CODES];
  double bits; /* an estimate for its section */
} alphabet;

static int index_bits(const alphabet *a, int mode, int index) {
  int divisor = mode % DIVISORS, quotient = index >> divisor;
  if (mode >= UNCOMPRESSED)
    return mode == UNCOMPRESSED && a->plain_bits ? a->plain_bits : IMPOSSIBLE;
  if (mode < DIVISORS)
    return quotient <= MOST_QUOTIENT ? quotient + 1 + divisor : IMPOSSIBLE;
  return quotient <= MOST_TRUNCATED ? WICK_MIN(quotient + 1, 2) + divisor : IMPOSSIBLE;
}

/* ---- Alphabets ---- */

static int width_of(int value) {
  int bits = 0;
  while (value >> bits)
    bits++;
  return bits;
}

/* The codes that occur, the most frequent first as far as a palette reaches. */
typedef struct census {
  const uint32_t *counts;
  int count;
  uint16_t codes[WICK_EU_CODES];
} census;

static void take_census(census *c, const uint32_t *counts, bool has_runs) {
  c->counts = counts;
  c->count = 0;
  for (int code = has_runs; code < WICK_EU_CODES; code++) {
    if (!counts[code])
      continue;
    int at = c->count++;
    if (at >= PALETTE && counts[code] > counts[c->codes[PALETTE - 1]]) {
      c->codes[at] = c->codes[PALETTE - 1];
      at = PALETTE - 1;
    }
    for (; at > 0 && at < PALETTE && counts[c->codes[at - 1]] < counts[code]; at--)
      c->codes[at] = c->codes[at - 1];
    c->codes[at] = (uint16_t)code;
  }
}

/* Codes outside the palette follow it in their own order, from `offset` on. Returns false if some
 * index would be too large. */
static bool assign_indices(alphabet *a, const census *c, int palette_size) {
  int least = MOST_OFFSET, most = 0, widest = 0;
  for (int i = 0; i < c->count; i++) {
    least = i < palette_size ? least : WICK_MIN(least, c->codes[i]);
    most = i < palette_size ? most : WICK_MAX(most, c->codes[i]);
    widest = i < palette_size ? WICK_MAX(widest, c->codes[i]) : widest;
  }
  bool is_whole = palette_size >= c->count;
  a->palette_size = palette_size;
  a->offset = is_whole ? 0 : least;
  a->index_end = is_whole ? palette_size : palette_size + most - least + 1;
  a->palette_bits = WICK_MAX(width_of(palette_size ? widest : a->index_end - 1), 2);
  a->plain_bits = is_whole ? width_of(palette_size - 1) : palette_size ? 0 : a->palette_bits;
  for (int i = 0; i < palette_size; i++)
    a->palette[i] = i < c->count ? c->codes[i] : 0;
  for (int i = 0; i < c->count; i++)
    a->indices[c->codes[i]] =
        (uint16_t)(i < palette_size ? i : c->codes[i] - a->offset + palette_size);
  return a->index_end <= WICK_EU_CODES;
}

/* With one mode throughout, which may be left for a few indices that it cannot code. */
static double estimate_bits(const alphabet *a, const census *c) {
  double total = 0, best = 0, sums[DIVISORS] = {0}, beyond[DIVISORS] = {0}, twos[DIVISORS] = {0};
  for (int i = 0; i < c->count; i++) {
    double count = c->counts[c->codes[i]];
    total += count;
    for (int d = 0, quotient = a->indices[c->codes[i]]; d < DIVISORS; d++, quotient /= 2) {
      sums[d] += count * quotient;
      twos[d] += quotient == MOST_TRUNCATED ? count : 0;
      beyond[d] += quotient > MOST_TRUNCATED ? count : 0;
    }
  }
  best = total * (a->plain_bits ? a->plain_bits : IMPOSSIBLE);
  for (int d = 0; d < DIVISORS; d++) {
    double saved = WICK_MAX(twos[d] - 2 * SLICE_BITS * beyond[d], 0);
    best = WICK_MIN(best, total * (1 + d) + sums[d] - saved);
  }
  double runs = a->has_runs ? total + c->counts[0] : 0;
  for (int d = 1; a->has_runs && d < RUN_DIVISORS; d++)
    runs = WICK_MIN(runs, total * (1 + d) + (double)c->counts[0] / (1 << d));
  return best + runs + SLICE_BITS + PALETTE_HEADER_BITS + a->palette_size * a->palette_bits;
}

/* Its bits are 0 if it would have nothing but runs. */
static alphabet best_alphabet(const uint32_t *counts, bool has_runs) {
  census c;
  alphabet best = {0}, trial = {has_runs};
  take_census(&c, counts, has_runs);
  const int sizes[] = {0, 2, PALETTE / 4, PALETTE};
  for (size_t i = 0; i < WICK_COUNT(sizes) && c.count && (!i || sizes[i - 1] < c.count); i++) {
    if (!assign_indices(&trial, &c, WICK_MIN(sizes[i], WICK_MAX(c.count, 2))))
      continue;
    trial.bits = estimate_bits(&trial, &c);
    if (best.bits == 0 || trial.bits < best.bits)
      best = trial;
  }
  return best;
}

static alphabet choose_alphabet(const uint32_t *counts) {
  uint32_t total = 0;
  for (int code = 0; code < WICK_EU_CODES; code++)
    total += counts[code];
  alphabet plain = best_alphabet(counts, false);
  if (counts[0] < total / 16)
    return plain;
  /* A slice needs one index, so the first of nothing but zeros is coded as a weight. */
  alphabet runs = counts[0] < total ? best_alphabet(counts, true) : plain;
  if (counts[0] == total) {
    runs.has_runs = true;
    runs.bits += (double)(total >> (RUN_DIVISORS - 1)) - total;
  }
  return runs.bits < plain.bits ? runs : plain;
}

double wick_eu_compressed_bits(const uint32_t counts[WICK_EU_CODES]) {
  return choose_alphabet(counts).bits;
}

/* ---- Writing ---- */

typedef struct writer {
  uint8_t *next;
  uint64_t bits;
  int bit_count;
} writer;

static inline void put(writer *w, uint32_t value, int count) {
  w->bits |= (uint64_t)value << w->bit_count;
  w->bit_count += count;
  if (w->bit_count < 32)
    return;
  for (int i = 0; i < 4; i++)
    *w->next++ = (uint8_t)(w->bits >> 8 * i);
  w->bits >>= 32;
  w->bit_count -= 32;
}

/* The indices or the runs of a slice. Quotients go out a round before their remainders. */
typedef struct channel {
  const uint32_t *values;
  size_t count, begun, complete;
  int remainder_bits;
  uint32_t spent; /* the part of the next quotient that is written */
} channel;

/* Each place of `first` takes one from the quotient, and a bit of `second` another. */
typedef struct index_round {
  uint32_t first, second;
  int seconds;
} index_round;

static index_round take_indices(channel *c, int places, bool is_truncated) {
  index_round r = {0};
  for (int place = 0; place < places && c->begun < c->count; place++) {
    uint32_t left = (c->values[c->begun] >> c->remainder_bits) - c->spent;
    r.first |= (uint32_t)(left > 0) << place;
    r.second |= (uint32_t)(left > 1) << r.seconds;
    r.seconds += left > 0;
    bool ends = left < 2 || is_truncated;
    c->spent = ends ? 0 : c->spent + 2;
    c->begun += ends;
  }
  return r;
}

static uint32_t take_runs(channel *c, int places) {
  uint32_t unary = 0;
  for (int place = 0; place < places && c->begun < c->count; place++) {
    bool ends = c->values[c->begun] >> c->remainder_bits == c->spent;
    unary |= (uint32_t)!ends << place;
    c->spent = ends ? 0 : c->spent + 1;
    c->begun += ends;
  }
  return unary;
}

static inline void put_remainders(writer *w, channel *c, size_t until) {
  for (uint32_t mask = (1U << c->remainder_bits) - 1; c->complete < until; c->complete++)
    put(w, c->values[c->complete] & mask, c->remainder_bits);
}

static void put_rounds(writer *out, channel indices, channel runs, int mode) {
  writer w = *out;
  int places = indices.remainder_bits > 5 ? 8 : 12, run_places = runs.remainder_bits < 3 ? 12 : 8;
  while (indices.complete < indices.count || runs.complete < runs.count) {
    size_t earlier_indices = indices.begun, earlier_runs = runs.begun;
    bool more_indices =
        indices.begun < indices.count && (!runs.count || indices.begun < runs.begun + 8);
    bool more_runs = runs.begun < runs.count && runs.begun <= indices.begun;
    index_round r =
        more_indices ? take_indices(&indices, places, mode >= DIVISORS) : (index_round){0};
    if (more_indices && mode != UNCOMPRESSED)
      put(&w, r.first, 12);
    if (more_runs)
      put(&w, take_runs(&runs, run_places), run_places);
    put(&w, r.second, r.seconds);
    put_remainders(&w, &indices, earlier_indices);
    put_remainders(&w, &runs, earlier_runs);
  }
  *out = w;
}

/* ---- Sections ---- */

typedef struct compressor {
  writer w;
  const uint16_t *codes;
  /* Of the section at hand. Run i comes before index i, and one more after the last. */
  alphabet alphabet;
  uint32_t *indices, *runs;
  size_t count;
  /* For each granule: the states that it is best to switch to there, and the cheapest before it. */
  uint64_t *switches;
  uint8_t *states;
} compressor;

static void put_slice(compressor *c, size_t first, size_t end, int state) {
  const alphabet *a = &c->alphabet;
  int mode = state % MODES, run_bits = state / MODES;
  put(&c->w, a->has_runs ? (uint32_t)run_bits : NO_ZERO_RUNS, 3);
  put(&c->w, (uint32_t)(end - first - 1), 15);
  put(&c->w, mode == UNCOMPRESSED ? UNCOMPRESSED_FIELD : (uint32_t)mode % DIVISORS, 3);
  put(&c->w, mode / DIVISORS == 1, 1);
  put(&c->w, first == 0, 1);
  if (first == 0) {
    put(&c->w, (uint32_t)a->offset, 5);
    put(&c->w, (uint32_t)WICK_MAX(a->palette_size - 1, 0), 5);
    put(&c->w, (uint32_t)a->palette_bits - 2, 3);
    for (int i = 0; i < a->palette_size; i++)
      put(&c->w, a->palette[i], a->palette_bits);
  }
  size_t first_run = first ? first + 1 : 0;
  put_rounds(&c->w,
             (channel){c->indices + first, end - first,
                       .remainder_bits = mode == UNCOMPRESSED ? a->plain_bits : mode % DIVISORS},
             (channel){c->runs + first_run, a->has_runs ? end + 1 - first_run : 0,
                       .remainder_bits = run_bits},
             mode);
}

/* The cheapest path through the granules, where a state is a mode and a width for runs, and a
 * change of state costs a slice. Leaves each granule's in `states`. */
static void choose_states(compressor *c, size_t granules) {
  const alphabet *a = &c->alphabet;
  uint16_t costs[WICK_EU_CODES][MODES];
  for (int index = 0; index < a->index_end; index++)
    for (int mode = 0; mode < MODES; mode++)
      costs[index][mode] = (uint16_t)index_bits(a, mode, index);
  int widths = a->has_runs ? RUN_DIVISORS : 1, best = 0;
  uint32_t totals[RUN_DIVISORS * MODES] = {0}; /* above the cheapest */
  for (size_t g = 0; g < granules; g++) {
    size_t first = g * GRANULE, end = WICK_MIN(first + GRANULE, c->count);
    uint16_t own[MODES] = {0};
    for (size_t i = first; i < end; i++)
      for (int mode = 0; mode < MODES; mode++)
        own[mode] = (uint16_t)(own[mode] + costs[c->indices[i]][mode]);
    c->states[g] = (uint8_t)best;
    uint32_t floor = totals[best], least = UINT32_MAX;
    uint64_t switches = 0;
    for (int width = 0; width < widths; width++) {
      uint32_t runs = 0;
      for (size_t i = g ? first + 1 : 0; a->has_runs && i <= end; i++)
        runs += (c->runs[i] >> width) + 1 + (uint32_t)width;
      for (int mode = 0, state = width * MODES; mode <= UNCOMPRESSED; mode++, state++) {
        uint32_t behind = totals[state] - floor;
        switches |= (uint64_t)(behind > SLICE_BITS) << state;
        totals[state] = WICK_MIN(behind, SLICE_BITS) + own[mode] + runs;
        best = totals[state] < least ? state : best;
        least = WICK_MIN(least, totals[state]);
      }
    }
    c->switches[g] = switches;
  }
  for (size_t g = granules; g--;) {
    int before = c->switches[g] >> best & 1 ? c->states[g] : best;
    c->states[g] = (uint8_t)best;
    best = before;
  }
}

static void put_section(compressor *c, size_t first, size_t end) {
  const alphabet *a = &c->alphabet;
  c->count = c->runs[0] = 0;
  for (size_t i = first; i < end; i++)
    if (a->has_runs && !c->codes[i]) {
      c->runs[c->count]++;
    } else {
      c->indices[c->count++] = a->indices[c->codes[i]];
      c->runs[c->count] = 0;
    }
  if (!c->count) {
    c->indices[c->count++] = a->indices[0];
    c->runs[1] = 0;
    c->runs[0]--;
  }
  size_t granules = (c->count + GRANULE - 1) / GRANULE;
  choose_states(c, granules);
  for (size_t start = 0, g = 1; g <= granules; g++)
    if (g == granules || c->states[g] != c->states[start] ||
        (g + 1 - start) * GRANULE > LONGEST_SLICE) {
      put_slice(c, start * GRANULE, WICK_MIN(g * GRANULE, c->count), c->states[start]);
      start = g;
    }
}

static void count_codes(const uint16_t *codes, size_t count, uint32_t *counts) {
  for (size_t i = 0; i < count; i++)
    counts[codes[i]]++;
}

/* Halves a stretch for as long as two alphabets do better than one. */
static void put_sections(compressor *c, size_t first, size_t end, const uint32_t *counts,
                         const alphabet *whole) {
  size_t middle = first + (end - first) / 2;
  if (middle - first >= SHORTEST_SECTION) {
    uint32_t halves[2][WICK_EU_CODES] = {0};
    count_codes(c->codes + first, middle - first, halves[0]);
    for (int code = 0; code < WICK_EU_CODES; code++)
      halves[1][code] = counts[code] - halves[0][code];
    alphabet own[2] = {choose_alphabet(halves[0]), choose_alphabet(halves[1])};
    if (own[0].bits + own[1].bits < whole->bits) {
      put_sections(c, first, middle, halves[0], &own[0]);
      put_sections(c, middle, end, halves[1], &own[1]);
      return;
    }
  }
  c->alphabet = *whole;
  put_section(c, first, end);
}

wick_bytes wick_eu_compress(wick_context *ctx, const uint16_t *codes, size_t count) {
  /* The cheapest path costs no more than the widest remainder would throughout. */
  uint8_t *start = wick_alloc(ctx, 4 * count + 256, 1);
  compressor c = {{start},
                  codes,
                  .indices = WICK_NEW(ctx, uint32_t, count),
                  .runs = WICK_NEW(ctx, uint32_t, count + 1),
                  .switches = WICK_NEW(ctx, uint64_t, count / GRANULE + 1),
                  .states = WICK_NEW(ctx, uint8_t, count / GRANULE + 1)};
  uint32_t counts[WICK_EU_CODES] = {0};
  count_codes(codes, count, counts);
  alphabet whole = choose_alphabet(counts);
  put_sections(&c, 0, count, counts, &whole);
  put(&c.w, END_OF_STREAM, 3);
  while (c.w.bit_count || (c.w.next - start) % 16)
    put(&c.w, 1, 1);
  return (wick_bytes){start, (size_t)(c.w.next - start)};
}
