#include "compiler/codegen/ethosu/binary.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/codegen/ethosu/stream/shram.h"
#include "compiler/codegen/ethosu/stream/weights.h"
#include "compiler/codegen/ethosu/stream/writer.h"

typedef struct builder {
  wick_eu_schedule *s;
  wick_eu_network *net;
  wick_eu_machine *m;
  int64_t *offsets;       /* by parcel, among the constants */
  wick_npu_shape *blocks; /* by command */
} builder;

/* ---- Constants ---- */

/* In the order of their first use. */
static wick_bytes lay_out_constants(wick_context *ctx, builder *b) {
  int64_t size = 0;
  b->offsets = WICK_NEW(b->s->ctx, int64_t, b->net->parcels.count);
  WICK_LIST(const wick_eu_parcel *) used = {0};
  bool *is_used = WICK_NEW(b->s->ctx, bool, b->net->parcels.count);
  WICK_EACH(command, b->s->commands)
    for (int kind = 0; kind < WICK_EU_CONSTANTS; kind++) {
      const wick_eu_parcel *parcel = command->parcels[kind];
      if (!parcel || is_used[parcel->index])
        continue;
      wick_eu_encode_parcel(b->net, b->net->parcels.items[parcel->index]);
      is_used[parcel->index] = true;
      b->offsets[parcel->index] = size;
      size += wick_eu_aligned(parcel->size);
      WICK_PUSH(b->s->ctx, &used, parcel);
    }
  if (size > WICK_NPU_MAX_BYTES)
    wick_fail(ctx, WICK_UNSUPPORTED, "its constants take more than 1 GiB");
  uint8_t *constants = wick_alloc(ctx, (size_t)size, 1);
  WICK_EACH(parcel, used)
    memcpy(constants + b->offsets[(*parcel)->index], (*parcel)->data, (size_t)(*parcel)->size);
  return (wick_bytes){constants, (size_t)size};
}

/* Of the parcel, or of its copy at `address` unless that is -1. */
static wick_npu_span span_of(const builder *b, const wick_eu_parcel *parcel, int64_t address) {
  return (wick_npu_span){address < 0 ? WICK_NPU_CONSTANTS : b->m->fast_region,
                         (uint32_t)(address < 0 ? b->offsets[parcel->index] : address),
                         (uint32_t)wick_eu_aligned(parcel->size)};
}

static wick_npu_streams streams_of(const builder *b, const wick_eu_command *command, int kind,
                                   bool are_scales) {
  const wick_eu_parcel *parcel = command->parcels[kind];
  wick_npu_span whole = span_of(b, parcel, command->copies[kind]);
  wick_npu_streams streams = {WICK_MIN(b->m->model->weight_streams, parcel->channels)};
  for (int core = 0; core < streams.count; core++) {
    wick_npu_span own = are_scales ? parcel->scales[core] : parcel->weights[core];
    streams.spans[core] = (wick_npu_span){whole.region, whole.offset + own.offset, own.size};
  }
  return streams;
}

/* ---- Operations ---- */

/* Without its block. */
static wick_npu_operation operation_of(const builder *b, const wick_eu_command *command) {
  wick_eu_place places[WICK_EU_VIEWS];
  wick_eu_places_of(b->s->places, command->piece.layer, places);
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++)
    if (command->parcels[i]) {
      wick_npu_span span = span_of(b, command->parcels[i], command->copies[i]);
      places[i] = (wick_eu_place){span.region, span.offset};
    }
  wick_npu_operation op = wick_eu_operation_of(b->m->model, command->piece, places);
  if (command->parcels[WICK_EU_WEIGHTS]) {
    int kind = command->parcels[WICK_EU_SCALES] ? WICK_EU_SCALES : WICK_EU_WEIGHTS;
    op.weights = streams_of(b, command, WICK_EU_WEIGHTS, false);
    op.scales = streams_of(b, command, kind, true);
    op.part_kernel_first = command->part_kernel_first;
  }
  if (command->parcels[WICK_EU_TABLE])
    op.activation.table_span = (wick_npu_span){WICK_NPU_TABLES, command->table_offset,
                                               (uint32_t)command->parcels[WICK_EU_TABLE]->size};
  return op;
}

/* Empty for a constant or a scalar, which no operation writes. */
static wick_npu_span whole_of(const builder *b, const wick_eu_buffer *buffer) {
  if (!buffer || buffer->parcel)
    return (wick_npu_span){0};
  wick_eu_place place = b->s->places[buffer->index];
  return (wick_npu_span){place.region, (uint32_t)place.offset,
                         (uint32_t)wick_eu_placed_bytes(buffer, place)};
}

/* `marks` may be NULL. */
static wick_bytes write_stream(wick_context *ctx, const builder *b, wick_command_mark *marks) {
  wick_eu_writer *w = wick_eu_start_stream(wick_context_child(ctx), b->m->model);
  const wick_eu_transfer *transfer = b->s->transfers.items;
  for (size_t i = 0, sent = 0; i < b->s->commands.count; i++) {
    for (; sent < b->s->transfers.count && transfer->before == (int)i; sent++, transfer++)
      wick_eu_write_transfer(w, span_of(b, transfer->parcel, transfer->from),
                             transfer->loads_table ? WICK_NPU_TABLES : b->m->fast_region,
                             (uint32_t)transfer->to);
    const wick_eu_command *command = &b->s->commands.items[i];
    wick_eu_placed_operation placed = {operation_of(b, command)};
    wick_eu_set_block(b->m->model, &placed.op, b->blocks[i]);
    for (int view = 0; view < WICK_EU_VIEWS; view++)
      placed.buffers[view] = whole_of(b, command->piece.layer->views[view].buffer);
    uint32_t offset = wick_eu_write_operation(w, &placed);
    if (marks)
      marks[i] = (wick_command_mark){offset, (size_t)(command->piece.layer - b->net->layers.items)};
  }
  wick_bytes stream = wick_eu_finish_stream(ctx, w);
  wick_context_destroy(w->ctx);
  return stream;
}

/* ---- Costs ---- */

static int64_t macs_of(const wick_eu_layer *layer) {
  return layer->filter && !wick_eu_is_elementwise(layer)
             ? wick_eu_weight_count(layer->filter) / layer->filter->outputs *
                   wick_npu_volume(layer->views[WICK_EU_OFM].shape)
             : 0;
}

static void describe(wick_context *ctx, const builder *b, wick_executable *binary) {
  const wick_eu_schedule *s = b->s;
  wick_cost *cost = &binary->cost;
  binary->scratch_in_sram = b->m->system->places[WICK_NPU_SCRATCH] == WICK_SRAM;
  bool has_cache = b->m->fast_region == WICK_NPU_FAST_SCRATCH;
  binary->scratch_bytes = has_cache ? s->region_bytes[WICK_NPU_SCRATCH] : s->sram_bytes;
  binary->fast_scratch_bytes = has_cache ? s->sram_bytes : 0;
  cost->sram_bytes = binary->scratch_in_sram ? binary->scratch_bytes : binary->fast_scratch_bytes;
  cost->dram_bytes = binary->scratch_in_sram ? 0 : binary->scratch_bytes;
  cost->flash_bytes = (int64_t)(binary->code.size + binary->constants.size);
  cost->clock_hz = (int64_t)b->m->system->clock_hz;
  WICK_EACH(stage, s->stages)
    for (int i = stage->group->first; i < stage->group->end; i++) {
      const wick_eu_layer *layer = &b->net->layers.items[i];
      int64_t bytes = wick_eu_stage_bytes(stage);
      WICK_PUSH(ctx, &cost->operations,
                (wick_operation_cost){layer->tag, 0, macs_of(layer), bytes});
      cost->macs += macs_of(layer);
    }
}

/* ---- Blocks ---- */

/* Each layer's cycles by the timing model, and then their total. */
static const int64_t *time_layers(wick_context *ctx, const builder *b, wick_bytes constants) {
  size_t layers = b->net->layers.count;
  int64_t *cycles = WICK_NEW(ctx, int64_t, layers + 1);
  wick_context *scratch = wick_context_child(ctx);
  wick_bytes code = write_stream(scratch, b, NULL);
  wick_npu_timing timing = {0};
  wick_time_npu(scratch, &(wick_npu_binary){code.data, code.size, constants.data, constants.size},
                b->m->system, &timing);
  const wick_eu_command *command = b->s->commands.items;
  WICK_EACH(timed, timing.operations) {
    cycles[command->piece.layer - b->net->layers.items] += timed->cycles;
    command += timed->op->function != WICK_NPU_DMA;
  }
  cycles[layers] = timing.cycles;
  wick_context_destroy(scratch);
  return cycles;
}

/* Estimates do not see how an operation's last blocks meet the first of the next. So the timing
 * model tries those of one rank for every other layer at once, and judges each with the layer after
 * it. */
static void try_rank(builder *b, const wick_eu_blocks **ranked, int rank, size_t parity,
                     const int64_t **cycles, wick_bytes constants) {
  const wick_eu_command *commands = b->s->commands.items;
  size_t count = b->s->commands.count, layers = b->net->layers.count;
  wick_npu_shape *before = wick_duplicate(b->s->ctx, b->blocks, count * sizeof *before);
  for (size_t i = 0; i < count; i++)
    if ((size_t)(commands[i].piece.layer - b->net->layers.items) % 2 == parity &&
        rank < ranked[i]->count)
      b->blocks[i] = ranked[i]->items[rank].shape;
  const int64_t *trial = time_layers(b->s->ctx, b, constants);
  for (size_t i = 0; i < count; i++) {
    size_t own = (size_t)(commands[i].piece.layer - b->net->layers.items);
    size_t next = WICK_MIN(own + 1, layers - 1);
    if (trial[own] + trial[next] >= (*cycles)[own] + (*cycles)[next])
      b->blocks[i] = before[i];
  }
  if (!memcmp(before, b->blocks, count * sizeof *before))
    return;
  trial = time_layers(b->s->ctx, b, constants);
  if (trial[layers] < (*cycles)[layers])
    *cycles = trial;
  else
    b->blocks = before;
}

static void choose_blocks(builder *b, int rounds, wick_bytes constants) {
  size_t count = b->s->commands.count;
  const wick_eu_blocks **ranked = WICK_NEW(b->s->ctx, const wick_eu_blocks *, count);
  b->blocks = WICK_NEW(b->s->ctx, wick_npu_shape, count);
  for (size_t i = 0; i < count; i++) {
    wick_npu_operation op = operation_of(b, &b->s->commands.items[i]);
    ranked[i] = wick_eu_rank_blocks(b->m, &op, b->s->commands.items[i].limits, 1 + rounds);
    b->blocks[i] = ranked[i]->items->shape;
  }
  const int64_t *cycles = rounds ? time_layers(b->s->ctx, b, constants) : NULL;
  for (int i = 0; i < 2 * rounds; i++)
    try_rank(b, ranked, 1 + i / 2, (size_t)i % 2, &cycles, constants);
}

/* ---- The binary ---- */

static void tell_stage(const builder *b, const wick_eu_stage *stage, const wick_cost *cost) {
  const wick_eu_group *group = stage->group;
  const wick_eu_command *last = &b->s->commands.items[stage->end_command - 1];
  wick_npu_shape shape = last->piece.layer->views[WICK_EU_OFM].shape;
  wick_npu_shape block = b->blocks[stage->end_command - 1];
  int64_t cycles = 0;
  for (int layer = group->first; layer < group->end; layer++)
    cycles += cost->operations.items[layer].cycles;
  wick_tell(b->s->ctx, WICK_DETAIL,
            "layers %d to %d make %dx%dx%d%s, %d rows at a time in blocks of %dx%dx%d: %d "
            "operations, %" PRId64 " bytes, %" PRId64 " of constants, %" PRId64
            " cycles (%.0f planned)",
            group->first, group->end - 1, shape.height, shape.width, shape.depth,
            stage->trails ? " over their input" : "", group->stripe, block.height, block.width,
            block.depth, stage->end_command - stage->first_command, wick_eu_stage_bytes(stage),
            group->constant_bytes, cycles, group->cycles);
}

wick_executable wick_eu_write_binary(wick_context *ctx, wick_eu_schedule *s, int64_t capacity,
                                     int rounds) {
  builder b = {s, s->layout->net, s->layout->machine};
  wick_executable binary = {.format = WICK_EXECUTABLE_ETHOSU, .system = b.m->system};
  binary.constants = lay_out_constants(ctx, &b);
  wick_eu_prefetch(s, capacity);
  choose_blocks(&b, rounds, binary.constants);
  binary.marks.count = binary.marks.capacity = s->commands.count;
  binary.marks.items = WICK_NEW(ctx, wick_command_mark, binary.marks.count);
  binary.code = write_stream(ctx, &b, binary.marks.items);
  describe(ctx, &b, &binary);
  wick_time_executable(ctx, &binary);
  for (size_t i = 0; i < s->stages.count && rounds; i++)
    tell_stage(&b, &s->stages.items[i], &binary.cost);
  return binary;
}
