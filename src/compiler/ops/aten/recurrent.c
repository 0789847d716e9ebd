/* Recurrent layers, unrolled. The input's share of the gates does not depend on the state, so one
 * linear layer computes it for all steps. */
#include <math.h>

#include "base/text.h"
#include "compiler/ops/aten/common.h"

/* Steps times layers times directions. */
enum { MAX_STEPS = 8192 };

typedef struct weights {
  wick_node *input, *hidden, *input_bias, *hidden_bias;
  wick_node *projection; /* of an LSTM's output, or NULL */
} weights;

typedef struct state {
  wick_node *hidden, *cell;
} state;

typedef struct kind {
  /* Both arguments have the gates side by side along their last axis. */
  state (*step)(wick_builder *b, state old, wick_node *from_input, wick_node *from_hidden);
  bool has_cell;
} kind;

static wick_node *gates(wick_builder *b, wick_node *x, int64_t size, int first, int count) {
  return wick_slice(b, x, wick_rank(x) - 1, first * size, count * size);
}

static state lstm_step(wick_builder *b, state old, wick_node *from_input, wick_node *from_hidden) {
  wick_node *sums = wick_add(b, from_input, from_hidden);
  int64_t size = wick_dim(sums, -1) / 4;
  wick_node *input = wick_unary(b, &wick_op_sigmoid, gates(b, sums, size, 0, 1));
  wick_node *candidate = wick_unary(b, &wick_op_tanh, gates(b, sums, size, 2, 1));
  wick_node *output = wick_unary(b, &wick_op_sigmoid, gates(b, sums, size, 3, 1));
  wick_node *forget = wick_unary(b, &wick_op_sigmoid, gates(b, sums, size, 1, 1));

  int bits = wick_widen(b); /* the cell accumulates its rounding errors from step to step */
  wick_node *kept = wick_mul(b, forget, old.cell);
  wick_node *cell = wick_add(b, kept, wick_mul(b, input, candidate));
  b->bits = bits;
  return (state){wick_mul(b, output, wick_unary(b, &wick_op_tanh, cell)), cell};
}

static state gru_step(wick_builder *b, state old, wick_node *from_input, wick_node *from_hidden) {
  int64_t size = wick_dim(from_input, -1) / 3;
  wick_node *both = gates(b, from_input, size, 0, 2);
  both = wick_unary(b, &wick_op_sigmoid, wick_add(b, both, gates(b, from_hidden, size, 0, 2)));
  wick_node *reset = gates(b, both, size, 0, 1), *update = gates(b, both, size, 1, 1);
  wick_node *candidate = wick_mul(b, reset, gates(b, from_hidden, size, 2, 1));
  candidate = wick_add(b, candidate, gates(b, from_input, size, 2, 1));
  candidate = wick_unary(b, &wick_op_tanh, candidate);

  int bits = wick_widen(b); /* 8 bits would round a slow change away at every step */
  wick_node *hidden =
      wick_add(b, candidate, wick_mul(b, update, wick_sub(b, old.hidden, candidate)));
  b->bits = bits;
  return (state){hidden};
}

static state tanh_step(wick_builder *b, state old, wick_node *from_input, wick_node *from_hidden) {
  (void)old;
  return (state){wick_unary(b, &wick_op_tanh, wick_add(b, from_input, from_hidden))};
}

static state relu_step(wick_builder *b, state old, wick_node *from_input, wick_node *from_hidden) {
  (void)old;
  return (state){wick_clamp(b, wick_add(b, from_input, from_hidden), 0, INFINITY)};
}

static const kind lstm = {lstm_step, true}, gru = {gru_step}, rnn_tanh = {tanh_step},
                  rnn_relu = {relu_step};

static state advance(wick_aten_call *call, const weights *w, state old, wick_node *from_input) {
  const kind *k = call->op->data;
  wick_builder *b = call->b;
  state next = k->step(b, old, from_input, wick_linear(b, old.hidden, w->hidden, w->hidden_bias));
  if (w->projection)
    next.hidden = wick_linear(b, next.hidden, w->projection, NULL);
  return next;
}

static state given_state(wick_aten_call *call) {
  if (!((const kind *)call->op->data)->has_cell)
    return (state){wick_aten_tensor(call, "hx")};
  wick_nodes pair = wick_aten_tensors(call, "hx");
  wick_aten_expect(call, pair.count == 2 && pair.items[0] && pair.items[1]);
  return (state){pair.items[0], pair.items[1]};
}

static wick_node *cell(wick_aten_call *call) {
  weights w = {wick_aten_tensor(call, "w_ih"), wick_aten_tensor(call, "w_hh"),
               wick_aten_optional_tensor(call, "b_ih"), wick_aten_optional_tensor(call, "b_hh")};
  wick_node *from_input = wick_linear(call->b, wick_aten_self(call), w.input, w.input_bias);
  state next = advance(call, &w, given_state(call), from_input);
  if (next.cell)
    wick_aten_give(call, 1, next.cell);
  return next.hidden;
}

/* Takes `s` through one layer in one direction, and returns the hidden state after each step. */
static wick_node *sweep(wick_aten_call *call, const weights *w, state *s, wick_node *x,
                        int time_axis, bool backwards) {
  wick_builder *b = call->b;
  int steps = (int)wick_dim(x, time_axis);
  wick_node *from_input = wick_linear(b, x, w->input, w->input_bias);
  wick_node **outputs = WICK_NEW(b->ctx, wick_node *, steps);
  for (int i = 0; i < steps; i++) {
    int t = backwards ? steps - 1 - i : i;
    *s = advance(call, w, *s, wick_slice(b, from_input, time_axis, t, 1));
    outputs[t] = s->hidden;
  }
  return wick_concat(b, outputs, steps, time_axis);
}

/* Every sweep has as many parameters: two weights, then any biases, then any projection. */
static weights weights_of_sweep(wick_aten_call *call, int index, int sweeps) {
  wick_nodes all = wick_aten_tensors(call, "params");
  size_t each = all.count / sweeps, least = wick_aten_bool(call, "has_biases", true) ? 4 : 2;
  wick_aten_expect(call, all.count % sweeps == 0 && (each == least || each == least + 1));
  wick_node **own = all.items + index * each;
  wick_aten_expect(call, own[0] && own[1]);
  return (weights){own[0], own[1], least == 4 ? own[2] : NULL, least == 4 ? own[3] : NULL,
                   each > least ? own[least] : NULL};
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
  if (depth > MAX_STEPS || wick_dim(x, time_axis) * depth * directions > MAX_STEPS)
    wick_aten_refuse(call, wick_format(b->ctx, "unrolling more than %d steps", MAX_STEPS),
                     "export a shorter sequence, and carry the state from call to call");

  int sweeps = (int)depth * directions;
  state given = given_state(call);
  wick_node **hidden = WICK_NEW(b->ctx, wick_node *, sweeps);
  wick_node **cells = WICK_NEW(b->ctx, wick_node *, sweeps), *outputs[2];
  for (int i = 0; i < sweeps; i++) {
    weights w = weights_of_sweep(call, i, sweeps);
    state s = {swap_batch(b, wick_slice(b, given.hidden, 0, i, 1), time_axis)};
    if (given.cell)
      s.cell = swap_batch(b, wick_slice(b, given.cell, 0, i, 1), time_axis);
    outputs[i % directions] = sweep(call, &w, &s, x, time_axis, i % directions);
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
    {"lstm.input", layers, &lstm},
    {"gru.input", layers, &gru},
    {"rnn_tanh.input", layers, &rnn_tanh},
    {"rnn_relu.input", layers, &rnn_relu},
    {"lstm_cell", cell, &lstm},
    {"gru_cell", cell, &gru},
    {"rnn_tanh_cell", cell, &rnn_tanh},
    {"rnn_relu_cell", cell, &rnn_relu},
    {0},
};
