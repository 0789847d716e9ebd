#include "simulator/program/npu.h"

#include "simulator/ethosu/emulator.h"

typedef struct binary {
  const void *payload;
  wick_npu *npu;
} binary;

struct ethosu_driver {
  wick_context *ctx;
  wick_pool *pool;
  wick_vela_stream model;
  WICK_LIST(binary) binaries;
  bool has_finished_job;
};

const char *wick_npu_name(wick_context *ctx, const wick_vela_stream *stream) {
  static const char *const products[] = {"u55", "u65", "u85"};
  wick_npu_product product = wick_vela_product(stream);
  return wick_format(ctx, "ethos-%s-%u", product <= WICK_ETHOS_U85 ? products[product] : "unknown",
                     1U << wick_vela_log2_macs(stream));
}

struct ethosu_driver *wick_emulated_driver(wick_context *ctx, wick_pool *pool) {
  struct ethosu_driver *driver = WICK_NEW(ctx, struct ethosu_driver, 1);
  *driver = (struct ethosu_driver){ctx, pool};
  return driver;
}

static const wick_npu_range *ranges_of(wick_context *ctx, const wick_vela_port *ports,
                                       uint32_t count) {
  wick_npu_range *ranges = WICK_NEW(ctx, wick_npu_range, count);
  for (uint32_t i = 0; i < count; i++)
    ranges[i] = (wick_npu_range){ports[i].offset, wick_vela_port_bytes(&ports[i])};
  return ranges;
}

static wick_npu *find_binary(const struct ethosu_driver *driver, const void *payload) {
  WICK_EACH(item, driver->binaries)
    if (item->payload == payload)
      return item->npu;
  return NULL;
}

size_t wick_driver_prepare(struct ethosu_driver *driver, const wick_vela_blob *blob,
                           size_t fast_scratch_size) {
  if (driver->binaries.count == 0)
    driver->model = blob->stream;
  wick_npu *npu = find_binary(driver, blob->payload);
  if (!npu) {
    wick_npu_binary description = {
        .commands = blob->payload,
        .commands_size = blob->payload_size,
        .constants = blob->weights,
        .constants_size = blob->weights_size,
        .scratch_size = blob->scratch_size,
        .fast_scratch_size = fast_scratch_size,
        .inputs = ranges_of(driver->ctx, blob->inputs, blob->input_count),
        .outputs = ranges_of(driver->ctx, blob->outputs, blob->output_count),
        .input_count = blob->input_count,
        .output_count = blob->output_count,
        .accelerator = wick_npu_name(driver->ctx, &driver->model),
    };
    npu = wick_emulator_load(driver->ctx, &description, driver->pool);
    WICK_PUSH(driver->ctx, &driver->binaries, (binary){blob->payload, npu});
  }
  return wick_npu_extent(npu, WICK_NPU_FAST_SCRATCH);
}

struct ethosu_driver *ethosu_reserve_driver(void) {
  return NULL;
}

void ethosu_release_driver(struct ethosu_driver *driver) {
  (void)driver;
}

void ethosu_get_hw_info(struct ethosu_driver *driver, struct ethosu_hw_info *info) {
  *info = wick_npu_identity(wick_vela_product(&driver->model), wick_vela_log2_macs(&driver->model));
}

int ethosu_invoke_async(struct ethosu_driver *driver, const void *payload, int payload_size,
                        uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  (void)payload_size, (void)user;
  wick_npu *npu = find_binary(driver, payload);
  if (!npu || driver->has_finished_job || region_count != WICK_NPU_REGIONS)
    return -1;
  for (int region = 0; region < region_count; region++)
    if (bases[region] % WICK_VELA_ALIGNMENT != 0 || sizes[region] < wick_npu_extent(npu, region))
      return -1;
  wick_npu_run(npu, (uint8_t *)(uintptr_t)bases[WICK_NPU_SCRATCH],
               (uint8_t *)(uintptr_t)bases[WICK_NPU_FAST_SCRATCH]);
  driver->has_finished_job = true;
  return 0;
}

int ethosu_wait(struct ethosu_driver *driver, bool block) {
  (void)block;
  int result = driver->has_finished_job ? 0 : -2;
  driver->has_finished_job = false;
  return result;
}

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_size,
                     uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  if (ethosu_invoke_async(driver, payload, payload_size, bases, sizes, region_count, user) != 0)
    return -1;
  return ethosu_wait(driver, true);
}
