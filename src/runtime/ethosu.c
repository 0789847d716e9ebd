/* The backend for `EthosUBackend` delegates.
 *
 * Inputs are in scratch before the driver is called, and outputs are read after it has finished, so
 * the driver's own cache hooks cover all that the CPU and the NPU exchange. */
#include <string.h>

#include "ethosu_core.h"
#include "method.h"
#include "vela_blob.h"

enum { DRIVER_RUNNING = 1 };

static bool read_blob(const wick_rt_delegate *call, wick_vela_blob *blob) {
  return wick_vela_read_blob(call->blob.data, call->blob.size, blob);
}

static const wick_vela_port *port_of(const wick_vela_blob *blob, uint32_t argument) {
  return argument < blob->input_count ? &blob->inputs[argument]
                                      : &blob->outputs[argument - blob->input_count];
}

/* Vela may pad the rows of an output. */
static uint32_t row_count(const wick_vela_port *port) {
  uint32_t rows = 1;
  for (int axis = 0; axis < WICK_VELA_RANK - 1; axis++)
    rows *= port->shape[axis];
  return rows;
}

static bool fits(const wick_rt_value *value, const wick_vela_port *port, bool is_output) {
  const wick_rt_tensor *tensor = &value->as.tensor;
  if (value->kind != WICK_RT_TENSOR || (is_output && tensor->read_only) ||
      (tensor->dtype > WICK_I32 && tensor->dtype != WICK_BOOL) ||
      wick_dtype_size((wick_dtype)tensor->dtype) != port->element_size)
    return false;
  size_t bytes = wick_rt_tensor_bytes(tensor), room = wick_vela_port_bytes(port);
  return bytes == room ||
         (is_output && bytes < room && bytes % (row_count(port) * port->element_size) == 0);
}

static bool arguments_fit(const wick_rt_delegate *call, const wick_vela_blob *blob) {
  if (call->args.count != blob->input_count + blob->output_count)
    return false;
  for (uint32_t i = 0; i < call->args.count; i++) {
    wick_rt_value value;
    call->args.get(&call->args, i, &value);
    if (!fits(&value, port_of(blob, i), i >= blob->input_count))
      return false;
  }
  return true;
}

/* False if the program does not say, as ExecuTorch's own do not. */
static bool read_fast_scratch_size(wick_rt_method *method, const wick_rt_delegate *call,
                                   uint32_t *size) {
  wick_fb_table spec =
      wick_rt_find(&method->file, call->table, PTE_DELEGATE_SPECS, WICK_VELA_FAST_SCRATCH_KEY);
  wick_rt_span value = wick_rt_bytes_field(&method->file, spec, PTE_SPEC_VALUE);
  if (value.size == sizeof *size)
    memcpy(size, value.data, sizeof *size);
  return value.size == sizeof *size;
}

static void measure(wick_rt_method *method, const wick_rt_delegate *call, wick_rt_sizes *sizes) {
  wick_vela_blob blob;
  uint32_t fast_scratch_size;
  if (!read_blob(call, &blob)) {
    wick_rt_fail(method, WICK_RT_DAMAGED, WICK_VELA_BACKEND);
    return;
  }
  if (!arguments_fit(call, &blob))
    wick_rt_fail(method, WICK_RT_BAD_ARGUMENTS, WICK_VELA_BACKEND);
  if (blob.scratch_size > sizes->scratch)
    sizes->scratch = blob.scratch_size;
  if (read_fast_scratch_size(method, call, &fast_scratch_size) &&
      fast_scratch_size > sizes->fast_scratch)
    sizes->fast_scratch = fast_scratch_size;
}

static bool reserve(wick_rt_method *method) {
  method->job.driver = method->config->npu ? method->config->npu : ethosu_reserve_driver();
  return method->job.driver || wick_rt_fail(method, WICK_RT_NO_NPU, "");
}

static void release(wick_rt_method *method) {
  if (!method->config->npu)
    ethosu_release_driver(method->job.driver);
  method->job.driver = NULL;
}

/* The driver would refuse the wrong NPU too, but only in a run, and without saying why. */
static void check(wick_rt_method *method, const wick_rt_delegate *call) {
  wick_vela_blob blob;
  if (!read_blob(call, &blob) || !reserve(method))
    return;
  struct ethosu_hw_info npu;
  ethosu_get_hw_info(method->job.driver, &npu);
  release(method);
  if (wick_npu_product_of(&npu) != wick_vela_product(&blob.stream) ||
      npu.cfg.macs_per_cc != wick_vela_log2_macs(&blob.stream))
    wick_rt_fail(method, WICK_RT_WRONG_NPU, "");
}

/* Copies the inputs to scratch, or the outputs from it. */
static void transfer(wick_rt_method *method, const wick_rt_delegate *call,
                     const wick_vela_blob *blob, bool outputs) {
  uint32_t end = outputs ? call->args.count : blob->input_count;
  for (uint32_t i = outputs ? blob->input_count : 0; i < end; i++) {
    wick_rt_value value;
    call->args.get(&call->args, i, &value);
    const wick_vela_port *port = port_of(blob, i);
    size_t bytes = wick_rt_tensor_bytes(&value.as.tensor), room = wick_vela_port_bytes(port);
    if (bytes == 0 || wick_rt_is_in_scratch(method, wick_rt_id_at(&call->args, i)))
      continue;
    uint8_t *tensor = value.as.tensor.data;
    uint8_t *scratch = (uint8_t *)method->config->scratch.data + port->offset;
    if (!outputs) {
      memcpy(scratch, tensor, bytes);
    } else if (value.as.tensor.read_only) { /* a move has made it a constant */
      wick_rt_fail(method, WICK_RT_BACKEND_FAILED, WICK_VELA_BACKEND);
    } else {
      size_t rows = bytes == room ? 1 : row_count(port);
      for (size_t row = 0; row < rows; row++)
        memcpy(tensor + row * (bytes / rows), scratch + row * (room / rows), bytes / rows);
    }
  }
}

static void set_region(wick_rt_method *method, int region, const void *data, size_t size) {
  method->job.bases[region] = (uintptr_t)data;
  method->job.sizes[region] = size;
}

static int start(wick_rt_method *method, const wick_rt_delegate *call, const wick_vela_blob *blob,
                 bool block) {
  const wick_rt_config *config = method->config;
  uint32_t fast_size;
  bool is_stated = read_fast_scratch_size(method, call, &fast_size);
  set_region(method, WICK_REGION_WEIGHTS, blob->weights, blob->weights_size);
  set_region(method, WICK_REGION_SCRATCH, config->scratch.data, blob->scratch_size);
  set_region(method, WICK_REGION_FAST_SCRATCH, config->fast_scratch.data,
             is_stated ? fast_size : config->fast_scratch.size);
  transfer(method, call, blob, false);
  int result = (block ? ethosu_invoke_v3 : ethosu_invoke_async)(
      method->job.driver, blob->payload, (int)blob->payload_size, method->job.bases,
      method->job.sizes, WICK_REGION_COUNT, method);
  return result != 0 ? -1 : block ? 0 : DRIVER_RUNNING;
}

static bool run(wick_rt_method *method, const wick_rt_delegate *call, bool block) {
  wick_vela_blob blob;
  bool is_running = method->job.driver != NULL;
  if (!read_blob(call, &blob))
    return wick_rt_fail(method, WICK_RT_DAMAGED, WICK_VELA_BACKEND);
  if (!is_running && !reserve(method))
    return false;
  int result =
      is_running ? ethosu_wait(method->job.driver, block) : start(method, call, &blob, block);
  if (result == DRIVER_RUNNING)
    return true;
  /* Before the release, which lets another model that shares this scratch overwrite it. */
  if (result == 0)
    transfer(method, call, &blob, true);
  else
    wick_rt_fail(method, WICK_RT_BACKEND_FAILED, WICK_VELA_BACKEND);
  release(method);
  return false;
}

static int32_t locate(const wick_rt_delegate *call, uint32_t argument, bool is_output) {
  wick_vela_blob blob;
  if (!read_blob(call, &blob) || is_output != (argument >= blob.input_count))
    return -1;
  wick_rt_value value;
  call->args.get(&call->args, argument, &value);
  const wick_vela_port *port = port_of(&blob, argument);
  bool is_dense = wick_rt_tensor_bytes(&value.as.tensor) == wick_vela_port_bytes(port);
  return is_dense && port->offset % port->element_size == 0 ? (int32_t)port->offset : -1;
}

const wick_rt_backend wick_rt_ethosu = {WICK_VELA_BACKEND, measure, check, run, locate};
