/* The executor that works from a plan, which `wick bundle` has made of a program and checked. */
#include <string.h>

#include "block_copy.h"
#include "conversion.h"
#include "ethosu_job.h"
#include "executor.h"

static const wick_rt_plan *plan_of(const wick_rt_method *method) {
  return method->config->program;
}

static uint8_t *place_of(const wick_rt_method *method, uint32_t offset) {
  return (uint8_t *)method->config->arena.data + offset;
}

/* ---- Steps ---- */

bool wick_rt_plan_quantize(wick_rt_method *method, const wick_rt_plan_step *step, bool block) {
  (void)block;
  wick_rt_quantize(&step->conversion, (float *)place_of(method, step->from),
                   place_of(method, step->to));
  return false;
}

bool wick_rt_plan_dequantize(wick_rt_method *method, const wick_rt_plan_step *step, bool block) {
  (void)block;
  wick_rt_dequantize(&step->conversion, (float *)place_of(method, step->to),
                     place_of(method, step->from));
  return false;
}

bool wick_rt_plan_copy(wick_rt_method *method, const wick_rt_plan_step *step, bool block) {
  (void)block;
  wick_rt_block_copy(place_of(method, step->to), place_of(method, step->from),
                     (size_t)step->conversion.count);
  return false;
}

static void transfer(wick_rt_method *method, const void *user, bool outputs) {
  const wick_rt_plan_call *call = user;
  uint32_t end = outputs ? call->port_count : call->input_count;
  for (uint32_t i = outputs ? call->input_count : 0; i < end; i++) {
    uint32_t offset = call->ports[i].offset;
    wick_rt_transfer(method, &call->ports[i].layout,
                     offset == WICK_RT_IN_SCRATCH ? NULL : place_of(method, offset), outputs);
  }
}

bool wick_rt_plan_npu(wick_rt_method *method, const wick_rt_plan_step *step, bool block) {
  return wick_rt_run_npu(method, &step->call->binary, transfer, step->call, block);
}

/* ---- The executor ---- */

static wick_rt_status begin(wick_rt_method *method) {
  (void)method;
  return WICK_RT_OK;
}

static wick_rt_status step(wick_rt_method *method, wick_rt_pace pace) {
  const wick_rt_plan_step *next = &plan_of(method)->steps[method->instruction];
  if (next->run(method, next, pace == WICK_RT_BLOCK))
    return WICK_RT_BUSY;
  method->instruction += method->status == WICK_RT_OK;
  return (wick_rt_status)method->status;
}

static void reset(wick_rt_method *method) {
  const wick_rt_plan *plan = plan_of(method);
  if (plan->sizes.arena)
    memset(place_of(method, 0), 0, plan->sizes.arena);
  for (const wick_rt_plan_state *state = plan->state; state->size; state++)
    wick_rt_block_copy(place_of(method, state->offset), state->initial, state->size);
}

static uint32_t port_count(wick_rt_method *method, bool outputs) {
  return plan_of(method)->port_counts[outputs];
}

static bool find_port(wick_rt_method *method, bool is_output, uint32_t index,
                      wick_rt_tensor *tensor) {
  const wick_rt_config *config = method->config;
  const wick_rt_plan_port *port = &plan_of(method)->ports[is_output][index];
  *tensor = port->tensor;
  tensor->data =
      (uint8_t *)(config->io_in_scratch ? config->scratch.data : config->arena.data) + port->offset;
  return true;
}

static wick_rt_quantization quantization(wick_rt_method *method, bool is_output, uint32_t index) {
  static const wick_rt_quantization none;
  return index < port_count(method, is_output)
             ? plan_of(method)->ports[is_output][index].quantization
             : none;
}

static uint32_t fingerprint(const wick_rt_method *method) {
  return plan_of(method)->fingerprint;
}

static const wick_rt_executor executor = {begin,     step,         reset,      port_count,
                                          find_port, quantization, fingerprint};

wick_rt_status wick_rt_load_prechecked(wick_rt_method *method, const wick_rt_config *config) {
  const wick_rt_plan *plan = config->program;
  if (!plan || config->program_size || config->io_in_scratch != plan->io_in_scratch)
    return WICK_RT_BAD_CALL;
  wick_rt_open_method(method, config, &executor);
  method->instructions.count = plan->step_count;
  wick_rt_check_buffers(method, &plan->sizes);
  for (uint32_t i = 0; i < plan->step_count && method->status == WICK_RT_OK; i++)
    if (plan->steps[i].call)
      wick_rt_check_npu(method, &plan->steps[i].call->binary);
  if (method->status != WICK_RT_OK)
    return (wick_rt_status)method->status;
  method->phase = WICK_RT_READY;
  return wick_rt_reset(method);
}

wick_rt_status wick_rt_state_prechecked(wick_rt_method *method, const char *name,
                                        wick_rt_tensor *tensor) {
  if (method->phase != WICK_RT_READY || method->executor != &executor)
    return WICK_RT_BAD_CALL;
  for (const wick_rt_plan_state *state = plan_of(method)->state; state->size; state++)
    if (strlen(state->name) == strlen(name) && memcmp(state->name, name, strlen(name)) == 0) {
      *tensor = state->tensor;
      tensor->data = place_of(method, state->offset);
      return WICK_RT_OK;
    }
  return WICK_RT_BAD_CALL;
}
