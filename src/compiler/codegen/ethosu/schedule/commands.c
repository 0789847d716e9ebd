/* From stages to operations. A layer's weights are ordered for one block depth and traversal, so
 * all its stripes share those. */
#include "compiler/codegen/ethosu/schedule/schedule.h"
#include "compiler/policy/policy.h"

/* How one layer runs. */
typedef struct form {
  wick_eu_piece piece; /* its usual stripe */
  wick_eu_block_limits limits;
  bool part_kernel_first;
  int slice; /* channels in each operation */
} form;

static int usual_rows(const wick_eu_stage *stage, int layer) {
  int rows = 0, seen = 0;
  WICK_EACH(step, stage->steps)
    if (step->layer == layer && seen++ < 2) /* the first has a border to make too */
      rows = step->rows.end - step->rows.start;
  return rows;
}

/* Small slices overlap best and fit anywhere, but each costs a command and a DMA's latency. */
static int channels_in_slice(const wick_eu_schedule *s, wick_eu_piece piece, int64_t room) {
  const wick_eu_machine *m = s->layout->machine;
  double bytes = (double)wick_eu_constant_bytes(m->model, piece);
  double wanted = WICK_MAX(bytes / WICK_SLICES, WICK_LEAST_SLICE_CYCLES / m->fetch_rate);
  double share =
      s->tactic.slice_size * WICK_MIN(wanted, (double)room / WICK_SLICES_IN_FLIGHT) / bytes;
  return share > WICK_LARGEST_SLICE ? piece.channels : (int)(share * piece.channels);
}

static form form_of(const wick_eu_schedule *s, const wick_eu_stage *stage, int index,
                    int64_t capacity) {
  wick_eu_machine *m = s->layout->machine;
  const wick_eu_group *group = stage->group;
  const wick_eu_layer *layer = &s->layout->net->layers.items[index];
  int depth = layer->views[WICK_EU_OFM].shape.depth, rows = usual_rows(stage, index);
  wick_eu_place places[WICK_EU_VIEWS];
  wick_eu_places_of(s->places, layer, places);
  form f = {{layer, 0, rows, 0, depth}, .slice = depth};
  if (!layer->filter || (stage->trails && !group->lead))
    return f;
  f.piece = wick_eu_stripe_of(m, layer, rows, places, stage->fetches, &(double){0});
  if (!wick_eu_has_weights(f.piece))
    return f;

  int64_t room = (int64_t)(s->tactic.optimism * (double)(capacity - wick_eu_stage_bytes(stage)));
  if (m->can_prefetch && stage->fetches && stage->steps.count == 1 && !f.piece.is_filtered)
    f.slice = channels_in_slice(s, f.piece, room);
  if (f.slice < depth) {
    double most =
        s->tactic.slice_size < 1
            ? f.slice
            : (double)room / 2 / (double)wick_eu_constant_bytes(m->model, f.piece) * depth;
    f.limits.most_depth = (int)WICK_MAX(WICK_MIN(most, depth), WICK_BRICK);
  }
  const wick_eu_block *block = wick_eu_price(m, f.piece, places, stage->fetches, f.limits);
  int unit = block->shape.depth;
  f.limits = (wick_eu_block_limits){unit, unit};
  f.part_kernel_first = block->part_kernel_first;
  if (f.slice < depth)
    f.slice = WICK_MAX(f.slice / unit, 1) * unit;
  return f;
}

static void find_parcels(wick_eu_network *net, wick_eu_command *command) {
  const wick_eu_layer *layer = command->piece.layer;
  for (int i = WICK_EU_IFM; i <= WICK_EU_IFM2; i++)
    command->parcels[i] = layer->views[i].buffer ? layer->views[i].buffer->parcel : NULL;
  command->parcels[WICK_EU_TABLE] = layer->table;
  if (!wick_eu_has_weights(command->piece))
    return;
  wick_eu_parcel scales = {.channel_scales = layer->channel_scales,
                           .first_channel = command->piece.first_channel,
                           .channels = command->piece.channels},
                 weights = scales;
  weights.filter = layer->filter;
  weights.order = (wick_eu_weight_order){
      command->limits.most_depth, wick_eu_size_of(layer->views[WICK_EU_IFM].type),
      layer->window.dilation_y, layer->window.dilation_x, command->part_kernel_first};
  if (layer->filter->has_other_scales && !command->piece.is_filtered) {
    weights.channel_scales = NULL;
    command->parcels[WICK_EU_SCALES] = wick_eu_coefficients(net, scales);
  }
  command->parcels[WICK_EU_WEIGHTS] = wick_eu_coefficients(net, weights);
}

/* An operation with two maps stops where a ring wraps, as Vela never gives IFM2 a second tile. */
static int rows_at_once(const wick_eu_schedule *s, wick_eu_piece piece, int row, int end) {
  const wick_eu_view *views = piece.layer->views;
  piece.first_row = row;
  piece.rows = piece.is_filtered ? 1 : end - row;
  if (piece.rows == 1 || !views[WICK_EU_IFM].buffer || !views[WICK_EU_IFM2].buffer)
    return piece.rows;
  wick_eu_place places[WICK_EU_VIEWS];
  wick_eu_places_of(s->places, piece.layer, places);
  wick_npu_operation op = wick_eu_operation_of(s->layout->machine->model, piece, places);
  int rows = op.ifm.tile_count > 1 ? op.ifm.tiles[0].height : piece.rows;
  return op.ifm2.tile_count > 1 ? WICK_MIN(rows, op.ifm2.tiles[0].height) : rows;
}

static void add_step(wick_eu_schedule *s, const form *f, wick_eu_rows rows) {
  int depth = f->piece.channels;
  for (int row = rows.start, step; row < rows.end; row += step) {
    step = rows_at_once(s, f->piece, row, rows.end);
    for (int channel = 0; channel < depth; channel += f->slice) {
      wick_eu_command command = {{f->piece.layer, row, step, channel,
                                  WICK_MIN(f->slice, depth - channel), f->piece.is_filtered},
                                 row > rows.start || channel > 0,
                                 f->limits,
                                 f->part_kernel_first};
      find_parcels(s->layout->net, &command);
      WICK_PUSH(s->ctx, &s->commands, command);
    }
  }
}

void wick_eu_list_commands(wick_eu_schedule *s, int64_t capacity) {
  s->commands.count = 0;
  WICK_EACH(stage, s->stages) {
    form forms[WICK_EU_LONGEST_GROUP];
    int first = stage->group->first;
    for (int layer = first; layer < stage->group->end; layer++)
      forms[layer - first] = form_of(s, stage, layer, capacity);
    stage->first_command = (int)s->commands.count;
    WICK_EACH(step, stage->steps)
      add_step(s, &forms[step->layer - first], step->rows);
    stage->end_command = (int)s->commands.count;
  }
}
