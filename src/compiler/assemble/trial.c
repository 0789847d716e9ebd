#include "compiler/assemble/trial.h"

#include "compiler/ir/joint.h"
#include "simulator/program/methods.h"

struct wick_trial {
  const wick_graph *graph;
  const wick_callers *callers;
  wick_methods *methods;
};

wick_trial *wick_load_trial(wick_context *ctx, const wick_graph *graph, wick_bytes program,
                            const wick_engine_options *options) {
  const wick_contents *contents = wick_read_contents(ctx, "the quantized model", program, NULL);
  wick_trial trial = {graph, wick_find_callers(ctx, graph),
                      wick_open_methods(ctx, contents, options)};
  return wick_duplicate(ctx, &trial, sizeof trial);
}

/* The graph has the program's layout, and holds its preprocessing. */
static wick_port_form as_in_graph(const wick_port_form *port) {
  return (wick_port_form){port->name, port->type, port->exported_dtype, .scale = port->scale,
                          .zero_point = port->zero_point};
}

const wick_tensor *wick_run_trial(wick_context *ctx, wick_trial *t, const wick_sample *sample) {
  size_t method = wick_method_index(sample->method);
  const wick_pte_metadata *metadata = &t->methods->contents.items[method]->metadata;
  wick_port_forms ports = {0};
  wick_tensor *inputs = WICK_NEW(ctx, wick_tensor, metadata->inputs.count);
  for (size_t i = 0; i < t->graph->inputs.count; i++)
    if (t->graph->inputs.items[i]->attrs.method == sample->method) {
      inputs[ports.count] = sample->tensors[i];
      WICK_PUSH(ctx, &ports, as_in_graph(&metadata->inputs.items[ports.count]));
    }
  if (sample->starts_sequence)
    wick_reset_methods(t->methods);
  const wick_tensor *held =
      wick_engine_run(wick_method_engine(t->methods, method),
                      wick_convert_inputs(ctx, ports, inputs, &(bool){false}));
  wick_tensor *outputs = WICK_NEW(ctx, wick_tensor, t->graph->outputs.count);
  for (size_t i = 0, own = 0; i < t->graph->outputs.count; i++)
    if (wick_is_called(t->callers[t->graph->outputs.items[i]->id], sample->method)) {
      wick_port_form port = as_in_graph(&metadata->outputs.items[own]);
      outputs[i] = wick_port_to_exported(ctx, &port, held[own++]);
    }
  return outputs;
}
