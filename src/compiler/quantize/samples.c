#include "compiler/quantize/samples.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/policy/policy.h"
#include "compiler/target/target.h"
#include "formats/data/script.h"

struct wick_sample_source {
  const wick_method *method;
  wick_script script;
  bool has_state, is_joint;
  const bool *is_held_out;            /* by position; NULL until some are */
  WICK_LIST(size_t) fitted, held_out; /* both empty until some are held out */
};

bool wick_has_state(const wick_graph *graph) {
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      return true;
  return false;
}

/* The port of an input that takes raw bytes, or one with no scale. */
static wick_port_form byte_port(const wick_method *method, size_t index) {
  const wick_node *input = method->graph->inputs.items[index];
  wick_port_form port = method->signature.inputs.items[index];
  if (port.channel_count && input->integer_io == 8) {
    wick_quant quant = wick_exposed_quant(input);
    port.type.dtype = quant.dtype;
    port.scale = quant.scale;
    port.zero_point = quant.zero_point;
  }
  return port;
}

const wick_tensor *wick_graph_inputs(wick_context *ctx, const wick_method *joint, int method,
                                     const wick_tensor *sample) {
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, joint->signature.inputs.count);
  for (size_t i = 0; i < joint->signature.inputs.count; i++) {
    const wick_port_form *real = &joint->signature.inputs.items[i];
    wick_port_form bytes = byte_port(joint, i);
    inputs[i].type = (wick_type){real->type.dtype, WICK_SHAPE(0)};
    if (joint->graph->inputs.items[i]->attrs.method != method)
      continue;
    inputs[i] = *sample++;
    if (!wick_type_equal(inputs[i].type, wick_port_exported_type(real)))
      inputs[i] = wick_port_to_exported(ctx, &bytes, inputs[i]);
    inputs[i] = wick_port_from_exported(ctx, real, inputs[i]);
  }
  return inputs;
}

size_t wick_count_samples(const wick_sample_source *source, wick_split split) {
  size_t all = source->script.calls.count, held = source->held_out.count;
  return split == WICK_ALL_SAMPLES ? all : split == WICK_HELD_OUT_SAMPLES ? held : all - held;
}

static size_t position_of(const wick_sample_source *source, wick_split split, size_t index) {
  if (split == WICK_ALL_SAMPLES || !source->held_out.count)
    return index;
  return split == WICK_HELD_OUT_SAMPLES ? source->held_out.items[index]
                                        : source->fitted.items[index];
}

static const wick_scripted_call *call_at(const wick_sample_source *source, wick_split split,
                                         size_t index) {
  return &source->script.calls.items[position_of(source, split, index)];
}

/* By the index of the method. */
typedef struct tally {
  size_t calls[WICK_MOST_METHODS];
} tally;

static tally count_calls(const wick_sample_source *source, wick_split split) {
  tally t = {0};
  for (size_t i = 0; i < wick_count_samples(source, split); i++)
    t.calls[call_at(source, split, i)->callee]++;
  return t;
}

size_t wick_fewest_calls(const wick_sample_source *source, wick_split split) {
  tally t = count_calls(source, split);
  size_t fewest = wick_count_samples(source, split);
  WICK_EACH(input, source->method->graph->inputs)
    fewest = WICK_MIN(fewest, t.calls[wick_method_index((*input)->attrs.method)]);
  return fewest;
}

/* Data is often sorted by class, so the held-out samples lie among the others, unless each call
 * depends on the one before. Among several methods, each that can spare a call does. */
void wick_hold_out(wick_context *ctx, wick_sample_source *source, size_t one_in,
                   const bool *is_kept) {
  tally all = count_calls(source, WICK_ALL_SAMPLES), seen = {0}, held = {0};
  bool *is_held_out = WICK_NEW(ctx, bool, source->script.calls.count);
  for (size_t position = 0; position < source->script.calls.count; position++) {
    size_t callee = source->script.calls.items[position].callee;
    size_t count = all.calls[callee], i = seen.calls[callee]++;
    size_t wanted =
        WICK_MAX(WICK_MIN(count / one_in, WICK_MOST_HELD_OUT), source->is_joint && count > 1);
    is_held_out[position] =
        source->has_state ? i >= count - wanted
                          : held.calls[callee] < (i + 1) * wanted / count && !is_kept[position];
    held.calls[callee] += is_held_out[position];
    if (is_held_out[position])
      WICK_PUSH(ctx, &source->held_out, position);
    else
      WICK_PUSH(ctx, &source->fitted, position);
  }
  source->is_held_out = is_held_out;
}

static void check_int64(wick_context *ctx, const wick_node *input, const wick_tensor *tensor,
                        const char *sample) {
  if (!input->attrs.narrowed)
    return;
  for (int64_t i = 0; i < wick_size(input); i++) {
    int64_t value = wick_tensor_get_int(tensor, i);
    if (value < INT32_MIN || value > INT32_MAX)
      wick_fail(ctx, WICK_BAD_INPUT,
                "input '%s' holds %" PRId64 " in %s, but this target computes it in int32; "
                "bring the values into that range, or use --target cpu",
                input->attrs.name, value, sample);
  }
}

void wick_read_sample(wick_context *ctx, const wick_sample_source *source, wick_split split,
                      size_t index, wick_samples *samples) {
  const wick_scripted_call *call = call_at(source, split, index);
  size_t position = position_of(source, split, index);
  wick_sample sample = wick_read_call(ctx, &source->script, position);
  sample.method = source->is_joint ? (int)call->callee + 1 : 0;
  const wick_tensor *inputs = wick_graph_inputs(ctx, source->method, sample.method, sample.tensors);
  wick_nodes nodes = source->method->graph->inputs;
  wick_tensor *copies = wick_duplicate(ctx, inputs, nodes.count * sizeof *inputs);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->attrs.method == sample.method) {
      check_int64(ctx, nodes.items[i], &inputs[i], sample.name);
      copies[i].data = wick_duplicate(ctx, inputs[i].data, wick_type_bytes(inputs[i].type));
    }
  sample.name = wick_format(ctx, "%s", sample.name);
  sample.tensors = copies;
  sample.starts_sequence =
      index == 0 || call_at(source, split, index - 1)->sequence != call->sequence;
  sample.is_held_out = source->is_held_out && source->is_held_out[position];
  WICK_PUSH(ctx, samples, sample);
}

static bool narrows_input(const wick_graph *graph) {
  WICK_EACH(input, graph->inputs)
    if ((*input)->attrs.narrowed)
      return true;
  return false;
}

/* NaN may then stand for a missing reading, which the model replaces. */
static bool cpu_tests_input(const wick_graph *graph) {
  WICK_EACH(input, graph->inputs) {
    bool is_tested = wick_is_float(*input) && (*input)->users.count > 0;
    WICK_EACH(user, (*input)->users)
      is_tested &= wick_falls_back(*user) && (*user)->placement.reason == WICK_BREAKS_LIMIT;
    if (is_tested)
      return true;
  }
  return false;
}

/* As the steps of one language model do, and an encoder and its decoder do not. */
static bool share_weights(const wick_graph *a, const wick_graph *b) {
  WICK_EACH_NODE(x, a)
    if (WICK_IS(x, constant) && x->attrs.name && wick_size(x) > 1)
      WICK_EACH_NODE(y, b)
        if (wick_same_constant(x, y))
          return true;
  return false;
}

static wick_callee callee_of(wick_context *ctx, const wick_method *joint, int method,
                             wick_image_options images) {
  WICK_LIST(wick_data_input) inputs = {0};
  for (size_t i = 0; i < joint->graph->inputs.count; i++) {
    wick_port_form port = byte_port(joint, i);
    port.name = wick_port_name(joint->graph->inputs.items[i]);
    if (joint->graph->inputs.items[i]->attrs.method == method)
      WICK_PUSH(ctx, &inputs, wick_port_data_input(ctx, &port));
  }
  const wick_method *own = method ? &joint->joined->methods.items[method - 1] : joint;
  wick_callee callee = {own->name,
                        own->size_of,
                        {inputs.items, inputs.count, images,
                         .allow_nan = cpu_tests_input(joint->graph),
                         .has_state = wick_has_state(joint->graph)}};
  for (size_t i = 0; method && i < joint->joined->methods.count; i++)
    callee.lenders |= (uint64_t)share_weights(own->graph, joint->joined->methods.items[i].graph)
                      << i;
  return callee;
}

wick_sample_source *wick_open_samples(wick_context *ctx, const wick_method *joint,
                                      const wick_data_settings *settings) {
  bool narrows = narrows_input(joint->graph);
  if (!settings->pieces.count || !(joint->graph->target->is_quantized || narrows))
    return NULL;
  wick_callees callees = {0};
  WICK_EACH_METHOD(method, joint->graph) {
    WICK_PUSH(ctx, &callees, callee_of(ctx, joint, method, settings->images));
  }
  wick_sample_source *source = WICK_NEW(ctx, wick_sample_source, 1);
  *source = (wick_sample_source){
      joint,
      wick_open_script(ctx, callees, settings->pieces, "--calibration", WICK_CALLS_OF_EVERY_METHOD),
      wick_has_state(joint->graph), callees.count > 1};
  /* Reading a sample checks it, and a graph that needs no scales would read none. */
  for (size_t i = 0; narrows && i < source->script.calls.count; i++) {
    wick_context *scratch = wick_context_child(ctx);
    wick_read_sample(scratch, source, WICK_ALL_SAMPLES, i, &(wick_samples){0});
    wick_context_destroy(scratch);
  }
  return source;
}

/* ---- As many samples as there is time for ---- */

static double work_of(const wick_node *node) {
  int64_t terms = node->op->terms ? node->op->terms(node) : 0;
  return WICK_IS(node, constant)
             ? 0
             : (double)wick_size(node) * (double)(terms + WICK_WORK_PER_ELEMENT);
}

double wick_work_per_sample(const wick_graph *graph) {
  double work = 1;
  WICK_EACH_NODE(node, graph)
    work += work_of(node);
  return work;
}

/* Of one call: evaluating it, and keeping its inputs and outputs. */
typedef struct expense {
  double work, bytes;
} expense;

static expense expense_of(const wick_graph *graph, const wick_callers *callers, int method) {
  expense e = {1, 1};
  WICK_EACH_NODE(node, graph) {
    if (!wick_is_called(callers[node->id], method))
      continue;
    e.work += work_of(node);
    if (WICK_IS(node, input) || WICK_IS(node, output))
      e.bytes += (double)wick_type_bytes(node->type);
  }
  return e;
}

static size_t affordable_calls(expense each, size_t all, double work) {
  double affordable = fmin(work / each.work, WICK_MOST_PICKED_BYTES / each.bytes);
  return WICK_MIN(all, (size_t)fmin(fmax(affordable, WICK_FEWEST_PICKED), WICK_MOST_PICKED));
}

size_t wick_affordable_samples(const wick_graph *graph, size_t all, double work) {
  wick_context *scratch = wick_context_child(graph->ctx);
  const wick_callers *callers = wick_find_callers(scratch, graph);
  WICK_EACH_METHOD(method, graph) {
    all = affordable_calls(expense_of(graph, callers, method), all, work);
  }
  wick_context_destroy(scratch);
  return all;
}

/* Each method keeps the part of its calls that it could afford if all calls were like its own, so
 * together they take about that `work`. Those with state must keep in step, and go by their mean.
 */
static tally share_out(wick_context *ctx, const wick_graph *graph, tally calls, size_t all,
                       double work) {
  const wick_callers *callers = wick_find_callers(ctx, graph);
  wick_callers with_state = 0;
  WICK_EACH_NODE(node, graph)
    if (WICK_IS(node, state))
      with_state |= callers[node->id];

  expense own[WICK_MOST_METHODS], total = {0};
  double calls_with_state = 0;
  WICK_EACH_METHOD(method, graph) {
    size_t i = wick_method_index(method);
    own[i] = expense_of(graph, callers, method);
    double count = wick_is_called(with_state, method) ? (double)calls.calls[i] : 0;
    total = (expense){total.work + count * own[i].work, total.bytes + count * own[i].bytes};
    calls_with_state += count;
  }

  tally shares = {0};
  WICK_EACH_METHOD(method, graph) {
    size_t i = wick_method_index(method);
    if (!calls.calls[i])
      continue;
    if (wick_is_called(with_state, method))
      own[i] = (expense){total.work / calls_with_state, total.bytes / calls_with_state};
    shares.calls[i] = (affordable_calls(own[i], all, work) * calls.calls[i] + all - 1) / all;
  }
  return shares;
}

wick_samples wick_pick_samples(wick_context *ctx, const wick_sample_source *source,
                               wick_split split, double work) {
  size_t all = wick_count_samples(source, split);
  tally calls = count_calls(source, split), seen = {0}, picked = {0};
  tally shares = share_out(ctx, source->method->graph, calls, all, work);
  wick_samples samples = {0};
  for (size_t i = 0, sequence = SIZE_MAX; i < all; i++) {
    const wick_scripted_call *call = call_at(source, split, i);
    size_t own = calls.calls[call->callee], share = shares.calls[call->callee];
    size_t number = seen.calls[call->callee]++, *next = &picked.calls[call->callee];
    if (*next == share || !(source->has_state || number == *next * own / share))
      continue;
    ++*next;
    wick_read_sample(ctx, source, split, i, &samples);
    samples.items[samples.count - 1].starts_sequence = call->sequence != sequence;
    sequence = call->sequence;
  }
  return samples;
}

size_t wick_samples_to_call_all(wick_samples samples) {
  size_t count = 0;
  wick_callers called = 0;
  for (size_t i = 0; i < samples.count; i++) {
    wick_callers own = (wick_callers)1 << samples.items[i].method;
    count = called & own ? count : i + 1;
    called |= own;
  }
  return count;
}

const wick_tensor *wick_evaluate_sample(wick_evaluator *evaluator, const wick_sample *sample,
                                        wick_observer *observer, void *user) {
  if (sample->starts_sequence)
    wick_evaluator_reset(evaluator);
  return wick_evaluate_method(evaluator, sample->method, sample->tensors, observer, user);
}
