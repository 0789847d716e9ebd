#include "compiler/import/signature.h"

#include <math.h>

#include "base/text.h"
#include "base/warnings.h"
#include "compiler/ir/joint.h"
#include "compiler/ir/ops/ops.h"
#include "compiler/target/target.h"

typedef struct shaper {
  wick_context *ctx;
  wick_graph *graph;
  const wick_signature_settings *settings;
  bool has_channels_last;
} shaper;

/* "x" is that port of every method, and "decode.x" of one. */
static bool is_named(const wick_node *port, const char *name) {
  return wick_same(name, port->attrs.name) || wick_same(name, wick_port_name(port));
}

/* NULL if there is none. */
static const wick_port_setting *setting_for(const wick_port_option *option, const wick_node *port) {
  const wick_port_setting *found = NULL;
  WICK_EACH(setting, option->settings)
    if (setting->port ? is_named(port, setting->port) : !found || !found->port)
      found = setting;
  return found;
}

/* Among the ports of that method, or of any if it is 0. */
static size_t position_of(wick_context *ctx, const wick_port_option *option,
                          const wick_port_setting *setting, const char *name, wick_nodes ports,
                          int method) {
  wick_text names = {ctx};
  for (size_t i = 0; i < ports.count; i++) {
    if (method && ports.items[i]->attrs.method != method)
      continue;
    if (is_named(ports.items[i], name))
      return i;
    wick_print(&names, "%s%s", names.size ? ", " : "", ports.items[i]->attrs.name);
  }
  wick_fail(ctx, WICK_BAD_OPTION, "%s %s names none of %s", option->name, setting->text,
            wick_text_string(&names));
}

static void require_known_ports(wick_context *ctx, const wick_port_option *option,
                                wick_nodes ports) {
  WICK_EACH(setting, option->settings)
    if (setting->port)
      position_of(ctx, option, setting, setting->port, ports, 0);
}

typedef bool port_test(const wick_node *port);

static bool has_four_axes(const wick_node *port) {
  return wick_rank(port) == 4;
}

static bool has_scale(const wick_node *port) {
  return port->integer_io || wick_is_quantized(port);
}

/* Of a setting for all ports. `needs` completes "no ...". */
static void warn_if_unused(const shaper *s, const wick_port_option *option, wick_nodes ports,
                           port_test *can_take, const char *needs) {
  const wick_port_setting *general = NULL;
  WICK_EACH(setting, option->settings)
    general = setting->port ? general : setting;
  bool is_overruled = false;
  WICK_EACH(port, ports) {
    if (can_take(*port) && setting_for(option, *port) == general)
      return;
    is_overruled |= can_take(*port);
  }
  if (general && !s->graph->recipe_version)
    wick_warn(s->ctx, (wick_concern){WICK_SPOILS_NOTHING},
              "%s %s does nothing, as the model has no %s%s", option->name, general->text, needs,
              is_overruled ? " without a setting of its own" : "");
}

/* A setting for a named port must apply to it. One for all applies only where it can. */
static bool applies(wick_context *ctx, const char *option, const wick_port_setting *setting,
                    const wick_node *port, bool can, const char *needs) {
  if (setting && setting->port && !can)
    wick_fail(ctx, WICK_BAD_OPTION, "%s needs %s, but '%s' is %s", option, needs, port->attrs.name,
              wick_type_text(ctx, port->type));
  return setting && can;
}

static bool is_written(const wick_node *input) {
  WICK_EACH(user, input->users)
    if (WICK_IS(*user, write_back) && (*user)->in[0] == input)
      return true;
  return false;
}

static wick_shape chosen_order(const shaper *s, const wick_node *port) {
  const wick_port_setting *setting = setting_for(&s->settings->layout, port);
  if (s->has_channels_last)
    return setting && !setting->is_nhwc && wick_rank(port) == 4 ? WICK_TO_NCHW : (wick_shape){0};
  /* Other runtimes expect a program with no delegate to take NCHW tensors. */
  bool is_nhwc = setting ? setting->is_nhwc && applies(s->ctx, "--layout nhwc", setting, port,
                                                       wick_rank(port) == 4, "four axes")
                         : port->attrs.nhwc && s->graph->target->codegen && !is_written(port);
  return is_nhwc ? WICK_TO_NHWC : (wick_shape){0};
}

static wick_dtype chosen_dtype(const shaper *s, const wick_node *port, wick_dtype otherwise) {
  const wick_port_setting *setting = setting_for(&s->settings->io, port);
  return applies(s->ctx, "--io", setting, port, wick_is_float(port), "a float tensor")
             ? setting->dtype
             : otherwise;
}

/* A model that is quantized already may have integer ports of its own. */
static wick_dtype own_dtype(const wick_node *port) {
  return port->integer_io ? wick_exposed_quant(port).dtype : WICK_F32;
}

/* Gives the scale that the port keeps as `dtype`, if any, and makes it an ordinary float one. */
static wick_quant take_own_quant(wick_node *port, wick_dtype dtype) {
  bool stays = 8 * (int)wick_dtype_size(dtype) == port->integer_io;
  wick_quant quant = stays ? port->quant : (wick_quant){0};
  if (port->integer_io)
    port->quant = (wick_quant){0};
  port->integer_io = 0;
  port->unsigned_io = false;
  return quant;
}

static void expose(const shaper *s, wick_node *port, wick_dtype dtype) {
  if (dtype == WICK_F32 || !wick_is_float(port))
    return;
  if (!s->graph->target->is_quantized)
    wick_fail(s->ctx, WICK_BAD_OPTION,
              "--target %s is not quantized, so '%s' has no scale; leave out --io, or for an input "
              "of raw bytes give --input-mean and --input-std",
              s->graph->target->name, port->attrs.name);
  port->integer_io = 8 * (int)wick_dtype_size(dtype);
  port->unsigned_io = dtype == WICK_U8;
}

/* What --io-scale gives a port of that dtype, in the graph's signed integers. Else no scale. */
static wick_quant chosen_quant(const shaper *s, const wick_node *port, wick_dtype dtype) {
  const wick_port_setting *setting = setting_for(&s->settings->scale, port);
  if (!applies(s->ctx, "--io-scale", setting, port, wick_is_float(port), "a float tensor"))
    return (wick_quant){0};
  const char *name = port->attrs.name;
  if (dtype == WICK_F32 && setting->port)
    wick_fail(s->ctx, WICK_BAD_OPTION,
              "--io-scale %s needs integers, but '%s' is float; add --io %s=int8, uint8 or int16",
              setting->text, name, name);
  if (dtype == WICK_F32)
    return (wick_quant){0};
  double zero_point = setting->numbers.items[1];
  int least = dtype == WICK_I16 ? 0 : (int)wick_dtype_min(dtype);
  int most = dtype == WICK_I16 ? 0 : (int)wick_dtype_max(dtype);
  if (zero_point < least || zero_point > most)
    wick_fail(s->ctx, WICK_BAD_OPTION, "--io-scale %s: '%s' is %s, so its zero point must be %s",
              setting->text, name, wick_dtype_name(dtype),
              most ? wick_format(s->ctx, "from %d to %d", least, most) : "0");
  return (wick_quant){dtype == WICK_I16 ? WICK_I16 : WICK_I8, (float)setting->numbers.items[0],
                      (int32_t)zero_point + (dtype == WICK_U8 ? INT8_MIN : 0)};
}

/* One number for each of `channels`. `setting` may be NULL. */
static double *by_channel(wick_context *ctx, const char *option, const wick_port_setting *setting,
                          int channels, double otherwise) {
  size_t count = setting ? setting->numbers.count : 0;
  if (count > 1 && count != (size_t)channels)
    wick_fail(ctx, WICK_BAD_OPTION, "%s takes one number%s, not '%s'", option,
              channels > 1 ? wick_format(ctx, ", or %d parted by commas", channels) : "",
              setting->text);
  double *values = WICK_NEW(ctx, double, (size_t)channels);
  for (int c = 0; c < channels; c++)
    values[c] = count ? setting->numbers.items[count > 1 ? c : 0] : otherwise;
  return values;
}

static bool read_preprocessing(const shaper *s, const wick_node *input, wick_port_form *port) {
  const wick_port_setting *mean = setting_for(&s->settings->mean, input);
  const wick_port_setting *std = setting_for(&s->settings->std, input);
  bool can = wick_is_float(input);
  bool has_mean = applies(s->ctx, "--input-mean", mean, input, can, "a float input");
  if (!applies(s->ctx, "--input-std", std, input, can, "a float input") && !has_mean)
    return false;
  port->channel_axis = wick_rank(input) > 1 ? 1 : 0;
  /* An image that was exported channels-last has its few channels at the end. */
  if (wick_rank(input) == 4 && wick_dim(input, 1) > 4 && wick_dim(input, 3) <= 4)
    port->channel_axis = 3;
  int64_t channels = wick_rank(input) ? wick_dim(input, port->channel_axis) : 1;
  bool varies = (mean && mean->numbers.count > 1) || (std && std->numbers.count > 1);
  port->channel_count = varies && channels > 0 ? (int)channels : 1;
  port->mean = by_channel(s->ctx, "--input-mean", mean, port->channel_count, 0);
  port->std = by_channel(s->ctx, "--input-std", std, port->channel_count, 1);
  for (int i = 0; i < port->channel_count; i++)
    if (!isnormal((float)port->std[i]))
      wick_fail(s->ctx, WICK_BAD_OPTION, "--input-std cannot be 0");
  return true;
}

/* What one step of a byte stands for. Statistics of pixels from 0 to 1, as torchvision's are, never
 * pass 1; those of bytes do, unless they change nothing. */
static double byte_scale(const wick_port_form *port) {
  bool is_identity = true;
  for (int i = 0; i < port->channel_count; i++) {
    if (fabs(port->mean[i]) > 1 || fabs(port->std[i]) > 1)
      return 1;
    is_identity &= port->mean[i] == 0 && port->std[i] == 1;
  }
  return is_identity ? 1 : 1.0 / 255;
}

/* As much of the mean as all channels share goes into the zero point, where it costs nothing. */
static wick_quant take_bytes(wick_context *ctx, wick_port_form *port) {
  double scale = byte_scale(port), average = 0;
  for (int i = 0; i < port->channel_count; i++)
    average += port->mean[i] / port->channel_count;
  double zero = fmin(fmax(nearbyint(average / scale), 0), UINT8_MAX);
  double *rest = WICK_NEW(ctx, double, (size_t)port->channel_count);
  for (int i = 0; i < port->channel_count; i++)
    rest[i] = port->mean[i] - zero * scale;
  port->mean = rest;
  return (wick_quant){WICK_I8, (float)scale, (int32_t)zero + INT8_MIN};
}

/* The integers of a raw input, or no scale if it is float. 16 bits count as bytes do, but from -1
 * to 1 where those would from 0 to 1. */
static wick_quant take_raw(const shaper *s, wick_port_form *port, wick_dtype dtype) {
  if (wick_dtype_size(dtype) == 1)
    return take_bytes(s->ctx, port);
  if (dtype != WICK_I16 || wick_predates(s->graph, 2))
    return (wick_quant){0};
  return (wick_quant){WICK_I16, byte_scale(port) == 1 ? 1 : 0x1p-15F};
}

static wick_node *per_channel(wick_builder *b, const wick_node *x, const wick_port_form *port,
                              const double *values) {
  wick_type type = wick_scalar_like(b, x, 0)->type;
  if (port->channel_count > 1)
    type.shape.dims[port->channel_axis] = port->channel_count;
  wick_tensor tensor = wick_zeroed(b, type.dtype, type.shape);
  for (int i = 0; i < port->channel_count; i++)
    wick_tensor_set(&tensor, i, values[i]);
  return wick_constant(b, tensor);
}

/* For a graph that runs in float. */
static wick_node *dequantize_bytes(wick_builder *b, wick_node *input, wick_dtype dtype) {
  input->unsigned_io = dtype == WICK_U8;
  input->quant = wick_exposed_quant(input);
  input->type.dtype = input->attrs.dtype = dtype;
  return wick_dequantize(b, input, input->quant);
}

static void quantize_output(wick_graph *graph, wick_node *output, wick_dtype dtype) {
  output->unsigned_io = dtype == WICK_U8;
  output->quant = wick_exposed_quant(output);
  wick_builder b = wick_builder_before(graph, output);
  wick_set_operand(graph, output, 0, wick_quantize(&b, output->in[0], output->quant));
  output->type.dtype = dtype;
}

static wick_port_form shape_input(const shaper *s, size_t index) {
  wick_node *old = s->graph->inputs.items[index];
  wick_port_form port = {old->attrs.name, old->type, old->type.dtype, chosen_order(s, old)};
  bool is_raw = read_preprocessing(s, old, &port);
  wick_dtype dtype = chosen_dtype(s, old, is_raw ? WICK_U8 : own_dtype(old));
  wick_quant own = take_own_quant(old, dtype), quant = chosen_quant(s, old, dtype);
  quant = quant.scale != 0 || is_raw ? quant : own;
  bool is_dequantized = (is_raw || own.scale != 0) && !s->graph->target->is_quantized;
  if (!is_raw && !port.order.rank && !is_dequantized) {
    expose(s, old, dtype);
    old->quant = quant.scale != 0 ? quant : old->quant;
    return port;
  }
  if (is_written(old))
    wick_fail(s->ctx, WICK_UNSUPPORTED,
              "the model writes to its input '%s', so that keeps the "
              "exported layout and takes no mean; name the other inputs instead",
              port.name);
  if (port.order.rank)
    port.type.shape = wick_permuted(port.type.shape, port.order);

  wick_builder b = wick_builder_before(s->graph, old);
  wick_node *input = wick_input(&b, port.name, port.type), *x = input;
  input->attrs.method = old->attrs.method;
  s->graph->inputs.items[index] = s->graph->inputs.items[--s->graph->inputs.count];
  input->quant = is_raw && quant.scale == 0 ? take_raw(s, &port, dtype) : quant;
  if (is_dequantized && input->quant.scale != 0)
    x = dequantize_bytes(&b, input, dtype);
  else
    expose(s, input, dtype);
  if (port.order.rank)
    x = wick_permute(&b, x, wick_inverse_order(port.order));
  if (is_raw) {
    x = wick_sub(&b, x, per_channel(&b, x, &port, port.mean));
    x = wick_div(&b, x, per_channel(&b, x, &port, port.std));
  }
  wick_replace(s->graph, old, x);
  wick_erase(s->graph, old);
  return port;
}

static wick_port_form shape_output(const shaper *s, wick_node *output) {
  wick_port_form port = {output->attrs.name, output->type, output->type.dtype,
                         chosen_order(s, output)};
  if (port.order.rank) {
    wick_builder b = wick_builder_before(s->graph, output);
    b.origin = output->in[0]->origin;
    wick_set_operand(s->graph, output, 0, wick_permute(&b, output->in[0], port.order));
    port.type = output->type = output->in[0]->type;
  }
  wick_dtype dtype = chosen_dtype(s, output, own_dtype(output));
  wick_quant own = take_own_quant(output, dtype), quant = chosen_quant(s, output, dtype);
  quant = quant.scale != 0 ? quant : own;
  output->quant = quant.scale != 0 ? quant : output->quant;
  if (own.scale != 0 && !s->graph->target->is_quantized)
    quantize_output(s->graph, output, dtype);
  else
    expose(s, output, dtype);
  return port;
}

/* ---- Ties ---- */

static const char *exposed_dtype_name(const wick_node *port) {
  return port->unsigned_io ? "uint8" : port->integer_io == 8 ? "int8" : "int16";
}

static void tie(const shaper *s, const wick_method *method, wick_node *output,
                const wick_port_setting *setting) {
  wick_context *ctx = s->ctx;
  size_t index = position_of(ctx, &s->settings->tie, setting, setting->partner, s->graph->inputs,
                             output->attrs.method);
  wick_node *input = s->graph->inputs.items[index];
  const char *from = output->attrs.name, *to = input->attrs.name, *fault = NULL;
  if (!s->graph->target->is_quantized)
    fault = "the target computes in float, so they have no scales";
  else if (!wick_is_float(input) || !wick_is_float(output))
    fault = "only tensors that are float in the model have scales";
  else if (!input->integer_io || !output->integer_io)
    fault = wick_format(ctx, "a float port has no scale; add --io %s=int8 --io %s=int8, or int16",
                        from, to);
  else if (input->integer_io != output->integer_io || input->unsigned_io != output->unsigned_io)
    fault = wick_format(ctx, "'%s' is %s and '%s' is %s; give them one type with --io", from,
                        exposed_dtype_name(output), to, exposed_dtype_name(input));
  else if (method->signature.inputs.items[index].channel_count)
    fault = "the input has a mean and a std, which the output lacks; name other inputs for those";
  else if (wick_is_quantized(input) && wick_is_quantized(output) &&
           !wick_quant_equal(input->quant, output->quant))
    fault = "--io-scale gives them different scales; set only one";
  if (fault)
    wick_fail(ctx, WICK_BAD_OPTION, "--io-tie %s: %s", setting->text, fault);
  output->attrs.tie = (int64_t)index + 1;
  if (wick_is_quantized(output))
    input->quant = output->quant;
}

static void tie_ports(const shaper *s, const wick_method *method) {
  WICK_EACH(output, s->graph->outputs) {
    const wick_port_setting *setting = setting_for(&s->settings->tie, *output);
    if (setting)
      tie(s, method, *output, setting);
  }
  WICK_EACH(output, s->graph->outputs)
    if ((*output)->attrs.tie)
      (*output)->quant = wick_tied_input(s->graph, *output)->quant;
}

/* ---- All ports ---- */

static wick_nodes all_ports(const shaper *s) {
  wick_nodes ports = {0};
  WICK_EACH(input, s->graph->inputs)
    WICK_PUSH(s->ctx, &ports, *input);
  WICK_EACH(output, s->graph->outputs)
    WICK_PUSH(s->ctx, &ports, *output);
  return ports;
}

void wick_shape_signature(wick_context *ctx, wick_method *method,
                          const wick_signature_settings *settings) {
  shaper s = {ctx, method->graph, settings, method->has_channels_last};
  wick_nodes inputs = s.graph->inputs, ports = all_ports(&s);
  require_known_ports(ctx, &settings->mean, inputs);
  require_known_ports(ctx, &settings->std, inputs);
  require_known_ports(ctx, &settings->io, ports);
  require_known_ports(ctx, &settings->layout, ports);
  require_known_ports(ctx, &settings->scale, ports);
  require_known_ports(ctx, &settings->tie, s.graph->outputs);
  warn_if_unused(&s, &settings->mean, inputs, wick_is_float, "float input");
  warn_if_unused(&s, &settings->std, inputs, wick_is_float, "float input");
  warn_if_unused(&s, &settings->io, ports, wick_is_float, "float input or output");
  warn_if_unused(&s, &settings->layout, ports, has_four_axes, "input or output of four axes");

  for (size_t i = 0; i < s.graph->inputs.count; i++)
    WICK_PUSH(ctx, &method->signature.inputs, shape_input(&s, i));
  WICK_EACH(output, s.graph->outputs)
    WICK_PUSH(ctx, &method->signature.outputs, shape_output(&s, *output));
  warn_if_unused(&s, &settings->scale, all_ports(&s), has_scale, "port that --io makes integer");
  tie_ports(&s, method);
}
