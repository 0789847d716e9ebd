#include "ethosu_job.h"

#include "block_copy.h"
#include "data_cache.h"
#include "ethosu_core.h"
#include "executor.h"

/* Older drivers lack the first, and a firmware's own stand-in may lack any. */
#ifdef __APPLE__ /* whose linker needs even a weak function to exist */
#define HAS(function) false
#else
#define HAS(function) (function)
#pragma weak ethosu_reserve_driver_ex
#pragma weak ethosu_soft_reset
#pragma weak ethosu_irq_handler
#endif

enum { DRIVER_RUNNING = 1 };

/* If there is no NPU of the right kind, any other lets a load say so. */
static bool reserve(wick_rt_method *method, const wick_rt_npu_binary *binary) {
  struct ethosu_driver *driver = method->config->npu;
  method->job.is_reserved = !driver;
  if (HAS(ethosu_reserve_driver_ex) && !driver)
    driver = ethosu_reserve_driver_ex(binary->product, binary->log2_macs);
  method->job.driver = driver ? driver : ethosu_reserve_driver();
  return method->job.driver || wick_rt_fail(method, WICK_RT_NO_NPU, "");
}

static void release(wick_rt_method *method) {
  if (method->job.is_reserved)
    ethosu_release_driver(method->job.driver);
  method->job.driver = NULL;
  method->job.owner = NULL;
}

/* A release stops a job too. But the NPU may be the application's to release, and drivers before
 * 23.02 then leave a semaphore given, so that the next wait returns while the NPU is at work. */
static void cancel(wick_rt_method *method) {
  struct ethosu_driver *driver = method->job.driver;
  if (HAS(ethosu_soft_reset) && HAS(ethosu_irq_handler)) {
    ethosu_soft_reset(driver);
    if (ethosu_wait(driver, false) == DRIVER_RUNNING) {
      ethosu_irq_handler(driver);
      ethosu_wait(driver, false);
    }
  }
  release(method);
}

/* To invalidate a line that scratch shares would lose what the CPU has written beside it. A line
 * that start-up left dirty could be written back over the NPU's work, and not every driver cleans
 * every region. */
static void claim_lines(wick_rt_method *method, const wick_rt_buffer *buffer, uint32_t used,
                        const char *name) {
  size_t whole_lines = buffer->size - buffer->size % WICK_RT_ALIGNMENT;
  if (used && ((uintptr_t)buffer->data % WICK_RT_ALIGNMENT != 0 || used > whole_lines))
    wick_rt_fail(method, WICK_RT_MISALIGNED, name);
  else
    wick_rt_clean_cache(buffer->data, used);
}

void wick_rt_check_npu(wick_rt_method *method, const wick_rt_npu_binary *binary) {
  if (!reserve(method, binary))
    return;
  /* The driver would refuse the wrong NPU too, but only in a run, and without saying why. */
  struct ethosu_hw_info npu;
  ethosu_get_hw_info(method->job.driver, &npu);
  if (wick_npu_product_of(&npu) != binary->product || npu.cfg.macs_per_cc != binary->log2_macs)
    wick_rt_fail(method, WICK_RT_WRONG_NPU, "");
  if (wick_rt_cache_is_on()) {
    const wick_rt_config *config = method->config;
    claim_lines(method, &config->scratch, binary->scratch_size, "scratch");
    claim_lines(method, &config->fast_scratch, binary->fast_scratch_size, "fast scratch");
    /* The CPU may have copied the program to RAM. */
    wick_rt_clean_cache(binary->payload, binary->payload_size);
    wick_rt_clean_cache(binary->weights, binary->weights_size);
  }
  release(method);
}

/* The driver's hooks are not enough here. From 24.11 Arm advises against the one that cleans, and
 * until 25.02 the other is called before the NPU has ended. */
void wick_rt_transfer(wick_rt_method *method, const wick_rt_npu_port *port, void *tensor,
                      bool is_output) {
  uint8_t *scratch = (uint8_t *)method->config->scratch.data + port->offset;
  size_t room = (size_t)port->rows * port->pitch;
  if (is_output) {
    wick_rt_invalidate_cache(scratch, room);
    for (size_t row = 0; tensor && row < port->rows; row++)
      wick_rt_block_copy((uint8_t *)tensor + row * port->row_bytes, scratch + row * port->pitch,
                         port->row_bytes);
  } else {
    if (tensor)
      wick_rt_block_copy(scratch, tensor, room);
    wick_rt_clean_cache(scratch, room);
  }
}

static void set_region(wick_rt_method *method, int region, const void *data, size_t size) {
  method->job.bases[region] = (uintptr_t)data;
  method->job.sizes[region] = size;
}

static int start(wick_rt_method *method, const wick_rt_npu_binary *binary, bool block) {
  const wick_rt_config *config = method->config;
  set_region(method, WICK_REGION_WEIGHTS, binary->weights, binary->weights_size);
  set_region(method, WICK_REGION_SCRATCH, config->scratch.data, binary->scratch_size);
  /* Never NULL, which up to 24.08 asks the hooks to drop the whole cache, dirty lines and all. */
  set_region(method, WICK_REGION_FAST_SCRATCH,
             binary->fast_scratch_size ? config->fast_scratch.data : config->scratch.data,
             binary->fast_scratch_size);
  /* Scratch that lies in the arena has dirty lines wherever a tensor has been. */
  if ((uintptr_t)config->scratch.data - (uintptr_t)config->arena.data < config->arena.size)
    wick_rt_clean_cache(config->scratch.data, binary->scratch_size);
  int result = (block ? ethosu_invoke_v3 : ethosu_invoke_async)(
      method->job.driver, binary->payload, (int)binary->payload_size, method->job.bases,
      method->job.sizes, WICK_REGION_COUNT, method);
  return result != 0 ? -1 : block ? 0 : DRIVER_RUNNING;
}

bool wick_rt_run_npu(wick_rt_method *method, const wick_rt_npu_binary *binary,
                     wick_rt_transfers *transfer, const void *user, bool block) {
  bool is_running = method->job.driver != NULL;
  if (!is_running && !reserve(method, binary))
    return false;
  if (!is_running)
    transfer(method, user, false);
  int result = is_running ? ethosu_wait(method->job.driver, block) : start(method, binary, block);
  if (result == DRIVER_RUNNING) {
    method->job.owner = method;
    method->job.cancel = cancel;
    return true;
  }
  /* Before the release, which lets another model that shares this scratch overwrite it. */
  if (result == 0)
    transfer(method, user, true);
  else
    wick_rt_fail(method, WICK_RT_BACKEND_FAILED, WICK_VELA_BACKEND);
  release(method);
  return false;
}
