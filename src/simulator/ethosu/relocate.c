#include "simulator/ethosu/relocate.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "simulator/ethosu/decode.h"
#include "simulator/ethosu/emulator.h"

enum { ALIGNMENT = 16 };

typedef WICK_LIST(wick_npu_span) spans;

static void add_span(wick_context *ctx, spans *list, wick_npu_span span) {
  if (span.region == WICK_NPU_CONSTANTS && span.size)
    WICK_PUSH(ctx, list, span);
}

/* In the order of the operations. */
static spans list_reads(wick_context *ctx, wick_bytes commands, wick_bytes constants) {
  wick_npu_program program;
  spans reads = {0};
  if (wick_decode_ethosu(ctx, commands, constants, &program))
    return reads;
  for (const wick_npu_operation *op = program.first; op; op = op->next) {
    add_span(ctx, &reads, op->ifm.extent);
    add_span(ctx, &reads, op->ifm2.extent);
    for (int i = 0; i < op->weights.count; i++)
      add_span(ctx, &reads, op->weights.spans[i]);
    for (int i = 0; i < op->scales.count; i++)
      add_span(ctx, &reads, op->scales.spans[i]);
  }
  return reads;
}

static int lowest_first(const void *a, const void *b) {
  const wick_npu_span *x = a, *y = b;
  if (x->offset != y->offset)
    return x->offset < y->offset ? -1 : 1;
  return (x->size > y->size) - (x->size < y->size);
}

wick_constant_pieces wick_find_constant_pieces(wick_context *ctx, wick_bytes commands,
                                               wick_bytes constants) {
  wick_context *scratch = wick_context_child(ctx);
  spans reads = list_reads(scratch, commands, constants);
  if (reads.count)
    qsort(reads.items, reads.count, sizeof *reads.items, lowest_first);
  wick_constant_pieces pieces = {0};
  WICK_EACH(read, reads) {
    size_t start = read->offset - read->offset % ALIGNMENT, end = (size_t)read->offset + read->size;
    wick_constant_piece *last = pieces.count ? &pieces.items[pieces.count - 1] : NULL;
    if (last && start < last->offset + last->size)
      last->size = WICK_MAX(last->size, end - last->offset);
    else
      WICK_PUSH(ctx, &pieces, (wick_constant_piece){start, end - start});
  }
  wick_context_destroy(scratch);
  return pieces;
}

/* ---- Rewriting ---- */

/* Each register that may hold an address in the constants, and the one that says so. */
static const struct {
  wick_npu_code address, region;
} addresses[] = {
    {NPU_IFM_BASE0, NPU_IFM_REGION},       {NPU_IFM_BASE1, NPU_IFM_REGION},
    {NPU_IFM_BASE2, NPU_IFM_REGION},       {NPU_IFM_BASE3, NPU_IFM_REGION},
    {NPU_IFM2_BASE0, NPU_IFM2_REGION},     {NPU_IFM2_BASE1, NPU_IFM2_REGION},
    {NPU_IFM2_BASE2, NPU_IFM2_REGION},     {NPU_IFM2_BASE3, NPU_IFM2_REGION},
    {NPU_WEIGHT_BASE, NPU_WEIGHT_REGION},  {NPU_WEIGHT1_BASE, NPU_WEIGHT_REGION},
    {NPU_WEIGHT2_BASE, NPU_WEIGHT_REGION}, {NPU_WEIGHT3_BASE, NPU_WEIGHT_REGION},
    {NPU_SCALE_BASE, NPU_SCALE_REGION},    {NPU_SCALE1_BASE, NPU_SCALE_REGION},
    {NPU_DMA0_SRC, NPU_DMA0_SRC_REGION},   {NPU_DMA0_IDX, NPU_DMA0_IDX_REGION},
};

typedef struct rewriter {
  wick_text out;
  wick_constant_pieces pieces;
  size_t base;
  wick_npu_command given[NPU_CODE_COUNT], written[NPU_CODE_COUNT]; /* the latest of each code */
} rewriter;

static int holding(const void *address, const void *piece) {
  size_t at = *(const uint32_t *)address;
  const wick_constant_piece *p = piece;
  return at < p->offset ? -1 : at >= p->offset + p->size;
}

static void put_command(rewriter *r, wick_npu_command command) {
  uint32_t words[] = {wick_npu_encode(command.code, command.parameter), command.payload};
  wick_append(&r->out, words, command.code >= NPU_FIRST_WITH_PAYLOAD ? 8 : 4);
  r->written[command.code] = command;
}

/* A stream may keep an address and change its region, so addresses are set just before use. */
static void put_addresses(rewriter *r) {
  enum { REGION_BITS = 7 };
  for (size_t i = 0; i < WICK_COUNT(addresses); i++) {
    wick_npu_code code = addresses[i].address;
    wick_npu_command wanted = r->given[code], *written = &r->written[code];
    const wick_constant_piece *piece =
        (r->given[addresses[i].region].parameter & REGION_BITS) == WICK_NPU_CONSTANTS
            ? bsearch(&wanted.payload, r->pieces.items, r->pieces.count, sizeof *piece, holding)
            : NULL;
    if (piece)
      wanted.payload += (uint32_t)(r->base + piece->new_offset - piece->offset);
    if (wanted.code == code && (written->code != code || written->payload != wanted.payload ||
                                written->parameter != wanted.parameter))
      put_command(r, wanted);
  }
}

static bool is_address(wick_npu_code code) {
  for (size_t i = 0; i < WICK_COUNT(addresses); i++)
    if (addresses[i].address == code)
      return true;
  return false;
}

wick_bytes wick_relocate_constants(wick_context *ctx, wick_bytes commands,
                                   wick_constant_pieces pieces, size_t base) {
  wick_npu_stream stream;
  wick_npu_open_stream(commands.data, commands.size, &stream);
  size_t header = commands.size - stream.size;
  rewriter *r = WICK_NEW(ctx, rewriter, 1);
  *r = (rewriter){{ctx}, pieces, base};
  wick_append(&r->out, commands.data, header);
  for (uint32_t next = 0; next < stream.size;) {
    wick_npu_command command;
    wick_npu_read_command(&stream, &next, &command);
    r->given[command.code] = command;
    if (command.code >= NPU_CONV && command.code <= NPU_DMA_START)
      put_addresses(r);
    if (!is_address(command.code))
      put_command(r, command);
  }
  wick_set_stream_size((uint8_t *)r->out.data + header, r->out.size - header);
  return (wick_bytes){(const uint8_t *)r->out.data, r->out.size};
}

bool wick_reads_same_constants(wick_context *ctx, wick_bytes commands, wick_bytes constants,
                               wick_bytes other_commands, wick_bytes other_constants) {
  wick_context *scratch = wick_context_child(ctx);
  spans ours = list_reads(scratch, commands, constants);
  spans theirs = list_reads(scratch, other_commands, other_constants);
  bool same = ours.count == theirs.count;
  for (size_t i = 0; same && i < ours.count; i++)
    same = ours.items[i].size == theirs.items[i].size &&
           memcmp(constants.data + ours.items[i].offset,
                  other_constants.data + theirs.items[i].offset, ours.items[i].size) == 0;
  wick_context_destroy(scratch);
  return same;
}
