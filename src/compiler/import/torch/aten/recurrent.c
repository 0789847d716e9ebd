/* PyTorch's recurrent layers and cells. */
#include "compiler/ir/recurrent.h"
#include "base/text.h"
#include "compiler/import/torch/aten/common.h"

static wick_recurrent_state given_state(wick_aten_call *call) {
  if (!((const wick_recurrence *)call->op->data)->has_cell)
    return (wick_recurrent_state){wick_aten_tensor(call, "hx")};
  wick_nodes pair = wick_aten_tensors(call, "hx");
  wick_aten_expect(call, pair.count == 2 && pair.items[0] && pair.items[1]);
  return (wick_recurrent_state){pair.items[0], pair.items[1]};
}

static wick_node *cell(wick_aten_call *call) {
  wick_recurrent_weights w = {wick_aten_tensor(call, "w_ih")};
  w.hidden = wick_aten_tensor(call, "w_hh");
  w.input_bias = wick_aten_optional_tensor(call, "b_ih");
  w.hidden_bias = wick_aten_optional_tensor(call, "b_hh");
  wick_node *from_input = wick_linear(call->b, wick_aten_self(call), w.input, w.input_bias);
  wick_recurrent_state next =
      wick_recurrent_step(call->b, call->op->data, &w, given_state(call), from_input);
  if (next.cell)
    wick_aten_give(call, 1, next.cell);
  return next.hidden;
}

/* Every sweep has as many parameters: two weights, then any biases, then any projection. */
static wick_recurrent_weights weights_of_sweep(wick_aten_call *call, wick_nodes all, int index,
                                               int sweeps) {
  size_t each = all.count / sweeps, least = wick_aten_bool(call, "has_biases", true) ? 4 : 2;
  wick_aten_expect(call, all.count % sweeps == 0 && (each == least || each == least + 1));
  wick_node **own = all.items + index * each;
  wick_aten_expect(call, own[0] && own[1]);
  return (wick_recurrent_weights){own[0], own[1], least == 4 ? own[2] : NULL,
                                  least == 4 ? own[3] : NULL, each > least ? own[least] : NULL};
}

/* Between [1, batch, size], as a state is given, and the layout of one step of the input. */
static wick_node *swap_batch(wick_builder *b, wick_node *x, int time_axis) {
  return time_axis ? wick_regroup(b, x, 0, 2, WICK_SHAPE(wick_dim(x, 1), wick_dim(x, 0))) : x;
}

static wick_node *layers(wick_aten_call *call) {
  wick_builder *b = call->b;
  wick_node *x = wick_aten_self(call);
  int time_axis = wick_aten_bool(call, "batch_first", false);
  int directions = 1 + wick_aten_bool(call, "bidirectional", false);
  int64_t depth = wick_aten_count(call, "num_layers", 1);
  wick_aten_ignore(call, "dropout train");
  wick_aten_expect(call, wick_rank(x) == 3 && wick_dim(x, time_axis) > 0);
  if (depth > WICK_MAX_RECURRENT_STEPS ||
      wick_dim(x, time_axis) * depth * directions > WICK_MAX_RECURRENT_STEPS)
    wick_aten_refuse(call,
                     wick_format(b->ctx, "unrolling more than %d steps", WICK_MAX_RECURRENT_STEPS),
                     "export a shorter sequence, and carry the state from call to call");

  int sweeps = (int)depth * directions;
  wick_recurrent_state given = given_state(call);
  wick_nodes parameters = wick_aten_tensors(call, "params");
  wick_node **hidden = WICK_NEW(b->ctx, wick_node *, sweeps);
  wick_node **cells = WICK_NEW(b->ctx, wick_node *, sweeps), *outputs[2];
  for (int i = 0; i < sweeps; i++) {
    wick_recurrent_weights w = weights_of_sweep(call, parameters, i, sweeps);
    wick_recurrent_state s = {swap_batch(b, wick_slice(b, given.hidden, 0, i, 1), time_axis)};
    if (given.cell)
      s.cell = swap_batch(b, wick_slice(b, given.cell, 0, i, 1), time_axis);
    outputs[i % directions] =
        wick_recurrent_sweep(b, call->op->data, &w, &s, x, time_axis, i % directions);
    hidden[i] = swap_batch(b, s.hidden, time_axis);
    cells[i] = s.cell ? swap_batch(b, s.cell, time_axis) : NULL;
    if (i % directions == directions - 1)
      x = wick_concat(b, outputs, directions, 2);
  }
  wick_aten_give(call, 1, wick_concat(b, hidden, sweeps, 0));
  if (given.cell)
    wick_aten_give(call, 2, wick_concat(b, cells, sweeps, 0));
  return x;
}

const wick_aten_op wick_aten_recurrent_ops[] = {
    {"lstm.input", layers, &wick_lstm},
    {"gru.input", layers, &wick_gru},
    {"rnn_tanh.input", layers, &wick_rnn_tanh},
    {"rnn_relu.input", layers, &wick_rnn_relu},
    {"lstm_cell", cell, &wick_lstm},
    {"gru_cell", cell, &wick_gru},
    {"rnn_tanh_cell", cell, &wick_rnn_tanh},
    {"rnn_relu_cell", cell, &wick_rnn_relu},
    {0},
};
