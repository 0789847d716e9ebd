/* Parts of the Ethos-U code generator. tests/conformance sets the whole beside the oracles. */
#include "compiler/codegen/ethosu/stream/compress.h"
#include "compiler/memory/arena.h"
#include "ethosu/weights.h"
#include "support.h"

static int below(uint64_t *seed, int end) {
  return (int)(next_random(seed) % (uint32_t)end);
}

/* Stretches that differ in range, in their number of values and in their share of zeros. */
static int16_t *random_weights(wick_context *ctx, uint64_t *seed, size_t count) {
  int16_t *weights = WICK_NEW(ctx, int16_t, count);
  for (size_t i = 0; i < count;) {
    int range = 1 + below(seed, 1 << below(seed, 9)),
        step = 1 + below(seed, 2) * below(seed, range);
    int rarity = below(seed, 2) ? 1 : 1 << below(seed, 12), offset = below(seed, 4) ? 0 : range - 1;
    for (int left = 1 + below(seed, 1 << below(seed, 17)); left-- && i < count; i++)
      if (!below(seed, rarity)) {
        int size = WICK_MAX(below(seed, range) / step * step, offset);
        weights[i] = (int16_t)(below(seed, 2) ? size : -size);
      }
  }
  return weights;
}

static void the_emulator_reads_back_any_weights(wick_context *parent) {
  for (uint64_t round = 0; round < 400; round++) {
    wick_context *ctx = wick_context_child(parent);
    uint64_t seed = round;
    size_t count = 1 + (size_t)below(&seed, 1 << round % 18);
    const int16_t *weights = random_weights(ctx, &seed, count);
    uint16_t *codes = WICK_NEW(ctx, uint16_t, count);
    for (size_t i = 0; i < count; i++)
      codes[i] = wick_eu_code_of(weights[i]);
    wick_bytes stream = wick_eu_compress(ctx, codes, count);
    assert_int_equal(stream.size % 16, 0);
    assert_true(stream.size <= count * 9 / 8 + count / 16 + 32);
    int16_t *decoded = WICK_NEW(ctx, int16_t, count);
    assert_null(wick_npu_decompress(stream.data, stream.size, decoded, count));
    assert_memory_equal(decoded, weights, count * sizeof *weights);
    wick_context_destroy(ctx);
  }
}

static void companions_keep_their_distance_and_clear_of_others(wick_context *ctx) {
  enum { COUNT = 30, FAMILY = 3 };
  for (uint64_t round = 0; round < 100; round++) {
    uint64_t seed = round;
    wick_buffer given[COUNT], *placed;
    for (size_t i = 0; i < COUNT; i++) {
      size_t first = (size_t)below(&seed, 12);
      given[i] = (wick_buffer){.size = 16 + 16 * (uint64_t)below(&seed, 40),
                               .offset = i % FAMILY ? 16 * (uint64_t)below(&seed, 20) : 0,
                               .first = first,
                               .last = first + (size_t)below(&seed, 3),
                               .companions = i % FAMILY ? 0 : FAMILY - 1};
    }
    placed = wick_duplicate(ctx, given, sizeof given);
    uint64_t end = wick_allocate_buffers(ctx, placed, COUNT, 0);
    for (size_t i = 0; i < COUNT; i++) {
      const wick_buffer *a = &placed[i];
      assert_int_equal(a->offset, placed[i - i % FAMILY].offset + given[i].offset);
      assert_true(a->offset + a->size <= end);
      for (const wick_buffer *b = placed; b < a - i % FAMILY; b++)
        assert_true(a->last < b->first || b->last < a->first || a->offset >= b->offset + b->size ||
                    b->offset >= a->offset + a->size);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_emulator_reads_back_any_weights),
      TEST(companions_keep_their_distance_and_clear_of_others),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
