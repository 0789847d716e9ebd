/* ExecuTorch wants each delegate's weights inside its own blob. But it never looks into them, and
 * segments of a file may overlap. So delegates that share weights are nested: the weights of one
 * are the whole blob of the next, and those of the last are a pool that all of them read. */
#include "compiler/emit/pte/shared_weights.h"

#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "compiler/policy/policy.h"
#include "formats/pte/vela_writer.h"
#include "simulator/ethosu/relocate.h"
#include "wick/runtime.h"

typedef struct member {
  wick_pte_delegate *delegate;
  double least_shared;
  wick_vela_blob blob;
  wick_constant_pieces pieces;
} member;

typedef struct pool {
  WICK_LIST(member) members;
  wick_text bytes;
  wick_map offsets; /* by a piece's hash */
} pool;

typedef WICK_LIST(pool) pools;

static wick_bytes commands_of(const wick_vela_blob *blob) {
  return (wick_bytes){blob->payload, blob->payload_size};
}

static wick_bytes weights_of(const wick_vela_blob *blob) {
  return (wick_bytes){blob->weights, blob->weights_size};
}

static const char **keys_of(wick_context *ctx, const member *m) {
  const char **keys = WICK_NEW(ctx, const char *, m->pieces.count);
  for (size_t i = 0; i < m->pieces.count; i++) {
    const wick_constant_piece *piece = &m->pieces.items[i];
    XXH128_hash_t hash = XXH3_128bits(m->blob.weights + piece->offset, piece->size);
    keys[i] = wick_format(ctx, "%llx %llx", (unsigned long long)hash.low64,
                          (unsigned long long)hash.high64);
  }
  return keys;
}

/* A new one, if none has enough. */
static pool *best_pool(wick_context *ctx, pools *all, const member *m, const char **keys) {
  pool *best = NULL;
  double most = WICK_MAX(WICK_LEAST_SHARED_CONSTANTS * m->blob.weights_size, m->least_shared);
  WICK_EACH(p, *all) {
    double shared = 0;
    for (size_t i = 0; i < m->pieces.count; i++)
      shared += wick_map_get(&p->offsets, keys[i]) ? (double)m->pieces.items[i].size : 0;
    best = shared > most ? p : best;
    most = WICK_MAX(most, shared);
  }
  if (!best)
    WICK_PUSH(ctx, all, (pool){.bytes = {ctx}, .offsets = {ctx}});
  return best ? best : &all->items[all->count - 1];
}

static void pad(wick_text *bytes, size_t alignment, size_t coming) {
  static const uint8_t zeros[WICK_RT_ALIGNMENT];
  wick_append(bytes, zeros, -(bytes->size + coming) % alignment);
}

static void add_to_pools(wick_context *ctx, pools *all, member m) {
  const char **keys = keys_of(ctx, &m);
  pool *p = best_pool(ctx, all, &m, keys);
  for (size_t i = 0; i < m.pieces.count; i++) {
    wick_constant_piece *piece = &m.pieces.items[i];
    const size_t *known = wick_map_get(&p->offsets, keys[i]);
    piece->new_offset = known ? *known : p->bytes.size;
    if (known)
      continue;
    wick_map_put(&p->offsets, keys[i], &piece->new_offset);
    wick_append(&p->bytes, m.blob.weights + piece->offset, piece->size);
    pad(&p->bytes, WICK_VELA_ALIGNMENT, 0);
  }
  WICK_PUSH(ctx, &p->members, m);
}

/* From the innermost out. All the members' weights start at one place within a line of the cache.
 */
static void nest(wick_context *ctx, wick_context *scratch, const pool *p) {
  size_t count = p->members.count, *starts = WICK_NEW(scratch, size_t, count), pool_start = 0;
  wick_text inner = p->bytes;
  for (size_t i = count; i-- > 0;) {
    const member *m = &p->members.items[i];
    wick_bytes commands =
        wick_relocate_constants(scratch, commands_of(&m->blob), m->pieces, pool_start);
    wick_vela_blob blob = m->blob;
    blob.payload = commands.data;
    blob.payload_size = (uint32_t)commands.size;
    blob.weights = (const uint8_t *)inner.data;
    blob.weights_size = (uint32_t)inner.size;
    wick_bytes whole = m->delegate->blob = wick_vela_write_blob(i ? scratch : ctx, &blob);
    if (!wick_vela_read_blob(whole.data, (uint32_t)whole.size, &blob) ||
        !wick_reads_same_constants(scratch, commands_of(&m->blob), weights_of(&m->blob),
                                   commands_of(&blob), weights_of(&blob)))
      wick_fail(ctx, WICK_INTERNAL, "sharing weights among methods has changed an NPU binary");
    if (i == 0)
      starts[0] = (size_t)(blob.weights - whole.data);
    else {
      size_t head = (size_t)(blob.weights - whole.data);
      inner = (wick_text){scratch};
      pad(&inner, WICK_RT_ALIGNMENT, head);
      starts[i] = inner.size + head;
      pool_start += starts[i];
      wick_append(&inner, whole.data, whole.size);
    }
  }
  /* Each blob is now to be found in the one before. */
  const uint8_t *weights = p->members.items[0].delegate->blob.data + starts[0];
  for (size_t i = 1; i < count; weights += starts[i++]) {
    wick_bytes *own = &p->members.items[i].delegate->blob;
    wick_vela_blob blob;
    wick_vela_read_blob(own->data, (uint32_t)own->size, &blob);
    own->data = weights + starts[i] - (blob.weights - own->data);
  }
}

void wick_share_weights(wick_context *ctx, wick_pte *methods, size_t count) {
  wick_context *scratch = wick_context_child(ctx);
  pools all = {0};
  for (wick_pte *method = methods; method < methods + count; method++)
    WICK_EACH(delegate, method->delegates) {
      member m = {delegate, count > 1 ? 0 : WICK_LEAST_SHARED_IN_ONE_METHOD};
      if (wick_same(delegate->backend, WICK_VELA_BACKEND) &&
          wick_vela_read_blob(delegate->blob.data, (uint32_t)delegate->blob.size, &m.blob))
        m.pieces = wick_find_constant_pieces(scratch, commands_of(&m.blob), weights_of(&m.blob));
      if (m.pieces.count)
        add_to_pools(scratch, &all, m);
    }
  WICK_EACH(p, all)
    if (p->members.count > 1)
      nest(ctx, scratch, p);
  wick_context_destroy(scratch);
}
