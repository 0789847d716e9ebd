/* A driver that does nothing, so that only the runtime is measured. */
#include "runtime/ethosu_core.h"

struct ethosu_driver *ethosu_reserve_driver(void) {
  return (struct ethosu_driver *)16;
}

void ethosu_release_driver(struct ethosu_driver *driver) {
  (void)driver;
}

void ethosu_get_hw_info(struct ethosu_driver *driver, struct ethosu_hw_info *info) {
  (void)driver;
  *info = wick_npu_identity(WICK_ETHOS_U55, 7);
}

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_size,
                     uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  (void)driver, (void)payload, (void)payload_size, (void)bases, (void)sizes, (void)region_count,
      (void)user;
  return 0;
}

int ethosu_invoke_async(struct ethosu_driver *driver, const void *payload, int payload_size,
                        uint64_t *bases, const size_t *sizes, int region_count, void *user) {
  return ethosu_invoke_v3(driver, payload, payload_size, bases, sizes, region_count, user);
}

int ethosu_wait(struct ethosu_driver *driver, bool block) {
  (void)driver, (void)block;
  return 0;
}
