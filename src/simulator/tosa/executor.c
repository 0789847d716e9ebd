#include <string.h>

#include "base/text.h"
#include "formats/tosa/verify.h"
#include "simulator/tosa/step.h"

void wick_tosa_undefined(const wick_tosa_executor *e, const wick_tosa_operator *op,
                         const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *reason = wick_vformat(e->ctx, format, arguments);
  va_end(arguments);
  const char *node = wick_substring(e->ctx, op->output->name, strcspn(op->output->name, "/"));
  wick_fail_at(e->ctx, wick_origin_named(e->ctx, node), WICK_BAD_INPUT,
               "%s, has no defined result for this input: %s; check the input, calibrate on data "
               "like it, or move the layer to the CPU with --quant-override MODULE=float",
               wick_tosa_operator_text(e->ctx, op), reason);
}

const wick_tosa_operator *wick_tosa_sole_reader(const wick_tosa_executor *e,
                                                const wick_tosa_tensor *tensor,
                                                wick_tosa_opcode opcode) {
  const wick_tosa_usage *usage = &e->usage[tensor->index];
  bool sole = usage->readers == 1 && !usage->is_output && usage->last_reader->opcode == opcode;
  return sole ? usage->last_reader : NULL;
}

static void find_usage(wick_tosa_executor *e) {
  WICK_EACH(op, e->graph->operators)
    WICK_EACH(input, (*op)->inputs) {
      e->usage[(*input)->index].readers++;
      e->usage[(*input)->index].last_reader = *op;
    }
  WICK_EACH(output, e->graph->outputs)
    e->usage[(*output)->index].is_output = true;
}

static wick_tosa_kernel *kernel_for(wick_tosa_opcode opcode) {
  switch (opcode) {
  case WICK_TOSA_CONST:
  case WICK_TOSA_CONST_SHAPE:
  case WICK_TOSA_IDENTITY:
  case WICK_TOSA_RESHAPE: return NULL;
  case WICK_TOSA_AVG_POOL2D:
  case WICK_TOSA_MAX_POOL2D: return wick_tosa_run_pool;
  case WICK_TOSA_FFT2D:
  case WICK_TOSA_RFFT2D: return wick_tosa_run_fft;
  case WICK_TOSA_ARGMAX:
  case WICK_TOSA_REDUCE_ALL:
  case WICK_TOSA_REDUCE_ANY:
  case WICK_TOSA_REDUCE_MAX:
  case WICK_TOSA_REDUCE_MIN:
  case WICK_TOSA_REDUCE_PRODUCT:
  case WICK_TOSA_REDUCE_SUM: return wick_tosa_run_reduce;
  case WICK_TOSA_REVERSE:
  case WICK_TOSA_SLICE:
  case WICK_TOSA_TILE:
  case WICK_TOSA_TRANSPOSE: return wick_tosa_run_rearrange;
  case WICK_TOSA_CONCAT: return wick_tosa_run_concat;
  case WICK_TOSA_PAD: return wick_tosa_run_pad;
  case WICK_TOSA_GATHER: return wick_tosa_run_gather;
  case WICK_TOSA_SCATTER: return wick_tosa_run_scatter;
  case WICK_TOSA_RESIZE: return wick_tosa_run_resize;
  default: return wick_tosa_run_elementwise;
  }
}

static void prepare_step(wick_tosa_executor *e, wick_tosa_step *step) {
  switch (step->op->opcode) {
  case WICK_TOSA_CONV2D:
  case WICK_TOSA_CONV3D:
  case WICK_TOSA_DEPTHWISE_CONV2D:
  case WICK_TOSA_TRANSPOSE_CONV2D:
  case WICK_TOSA_MATMUL: wick_tosa_prepare_conv(e, step); break;
  case WICK_TOSA_RESCALE: wick_tosa_prepare_rescale(e, step); break;
  default: step->run = kernel_for(step->op->opcode); break;
  }
}

static void prepare_steps(wick_tosa_executor *e) {
  size_t count = e->graph->operators.count;
  for (size_t i = 0; i < count; i++) {
    const wick_tosa_operator *op = e->graph->operators.items[i];
    e->steps[i] = (wick_tosa_step){op, op->inputs, op->output};
  }
  /* First, because an addition also absorbs operators that come before it. */
  for (size_t i = 0; i < count; i++)
    wick_tosa_fuse_add(e, &e->steps[i]);
  for (size_t i = 0; i < count; i++)
    if (!e->steps[i].run && !e->steps[i].absorbed)
      prepare_step(e, &e->steps[i]);
}

/* Memory that tensors take in turn. */
typedef struct buffer {
  size_t size;
  size_t claims; /* reads still to come of what it holds; an output has one that never does */
  void *data;
} buffer;

typedef struct planner {
  wick_tosa_executor *e;
  buffer **homes; /* by tensor index; NULL for a constant */
  size_t *reads;  /* by tensor index, after fusion */
  WICK_LIST(buffer *) vacant;
} planner;

static void move_in(planner *p, const wick_tosa_tensor *tensor, buffer *home) {
  p->homes[tensor->index] = home;
  if (home)
    home->claims += p->reads[tensor->index] + p->e->usage[tensor->index].is_output;
}

/* Takes the smallest vacant buffer that is large enough, or else grows the largest. */
static void place(planner *p, const wick_tosa_tensor *tensor) {
  size_t size = wick_type_bytes(p->e->values[tensor->index].type);
  buffer **best = NULL;
  WICK_EACH(other, p->vacant)
    if (!best || ((*best)->size < size ? (*other)->size > (*best)->size
                                       : (*other)->size >= size && (*other)->size < (*best)->size))
      best = other;
  buffer *home = best ? *best : WICK_NEW(p->e->ctx, buffer, 1);
  if (best)
    *best = p->vacant.items[--p->vacant.count];
  home->size = WICK_MAX(home->size, size);
  move_in(p, tensor, home);
}

static void plan_step(planner *p, const wick_tosa_step *step) {
  if (step->run) {
    place(p, step->output);
    if (step->op->imaginary)
      place(p, step->op->imaginary);
  } else if (step->inputs.count) {
    const wick_tosa_tensor *source = step->inputs.items[0];
    p->e->values[step->output->index].data = p->e->values[source->index].data;
    move_in(p, step->output, p->homes[source->index]);
  }
  WICK_EACH(input, step->inputs) {
    buffer *home = p->homes[(*input)->index];
    if (home && !--home->claims)
      WICK_PUSH(p->e->ctx, &p->vacant, home);
  }
}

static void plan_memory(wick_tosa_executor *e) {
  size_t tensors = e->graph->tensors.count, steps = e->graph->operators.count;
  planner p = {e, WICK_NEW(e->ctx, buffer *, tensors), WICK_NEW(e->ctx, size_t, tensors)};
  for (size_t i = 0; i < steps; i++)
    WICK_EACH(input, e->steps[i].inputs)
      p.reads[(*input)->index] += !e->steps[i].absorbed;

  WICK_EACH(input, e->graph->inputs)
    place(&p, *input);
  for (size_t i = 0; i < steps; i++)
    if (!e->steps[i].absorbed)
      plan_step(&p, &e->steps[i]);

  for (size_t i = 0; i < tensors; i++) {
    buffer *home = p.homes[i];
    if (home && !home->data)
      home->data = wick_alloc(e->ctx, home->size, 1);
    if (home)
      e->values[i].data = home->data;
  }
}

wick_tosa_executor *wick_tosa_prepare(wick_context *ctx, const wick_tosa_graph *graph,
                                      const wick_tosa_options *options) {
  wick_tosa_verify(ctx, graph);
  wick_pool *pool = options && options->pool ? options->pool : wick_pool_create(ctx, 1);
  wick_tosa_executor *e = WICK_NEW(ctx, wick_tosa_executor, 1);
  *e = (wick_tosa_executor){ctx, graph, pool, wick_best_simd()};
  e->steps = WICK_NEW(ctx, wick_tosa_step, graph->operators.count);
  e->usage = WICK_NEW(ctx, wick_tosa_usage, graph->tensors.count);
  e->values = WICK_NEW(ctx, wick_tensor, graph->tensors.count);
  WICK_EACH(tensor, graph->tensors)
    e->values[(*tensor)->index] = wick_tosa_view(*tensor);
  find_usage(e);
  prepare_steps(e);
  plan_memory(e);
  return e;
}

static void take_input(const wick_tensor *value, const void *data) {
  size_t size = wick_type_bytes(value->type);
  uint8_t *bytes = memcpy(value->data, data, size);
  if (value->type.dtype == WICK_BOOL)
    for (size_t i = 0; i < size; i++)
      bytes[i] = bytes[i] != 0;
}

void wick_tosa_run(wick_tosa_executor *executor, const void *const *inputs, void *const *outputs) {
  const wick_tosa_graph *graph = executor->graph;
  for (size_t i = 0; i < graph->inputs.count; i++)
    take_input(&executor->values[graph->inputs.items[i]->index], inputs[i]);
  for (size_t i = 0; i < graph->operators.count; i++)
    if (executor->steps[i].run)
      executor->steps[i].run(executor, &executor->steps[i]);
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const wick_tensor *value = &executor->values[graph->outputs.items[i]->index];
    memcpy(outputs[i], value->data, wick_type_bytes(value->type));
  }
}

void wick_tosa_forbid_wrapping(wick_tosa_executor *executor, bool forbids) {
  executor->forbids_wrapping = forbids;
}
