#include "compiler/emit/ports.h"

#include <assert.h>

#include "compiler/codegen/codegen.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"

wick_port_form wick_describe_port(const wick_node *node, const wick_port_form *known) {
  bool quantized = node->quant.scale != 0 && !wick_is_float(node);
  wick_port_form port = {.exported_dtype = quantized ? WICK_F32 : node->type.dtype};
  if (known)
    port = *known;
  port.name = wick_port_name(node);
  if (WICK_IS(node, state))
    port.order = node->attrs.order;
  port.type = node->type;
  port.is_narrowed = node->attrs.narrowed;
  port.scale = quantized ? node->quant.scale : 0;
  port.zero_point = quantized ? node->quant.zero_point : 0;
  return port;
}

static wick_port_forms describe_ports(wick_context *ctx, wick_nodes nodes, wick_port_forms known) {
  assert(!known.count || known.count == nodes.count);
  wick_port_forms ports = {0};
  for (size_t i = 0; i < nodes.count; i++)
    WICK_PUSH(ctx, &ports,
              wick_describe_port(nodes.items[i], known.count ? &known.items[i] : NULL));
  return ports;
}

wick_pte_metadata wick_describe_method(wick_context *ctx, const wick_method *host,
                                       const wick_compile_spec *spec, wick_bytes recipe) {
  const wick_graph *graph = host->graph;
  return (wick_pte_metadata){
      .inputs = describe_ports(ctx, graph->inputs, host->signature.inputs),
      .outputs = describe_ports(ctx, graph->outputs, host->signature.outputs),
      .spec = *spec,
      .tosa_spec = graph->target->tosa_spec,
      .layers = recipe,
      .cpu = graph->target->cpu ? graph->target->cpu->name : NULL,
      .size_of = host->size_of,
      .takes_padding = host->takes_padding,
  };
}
