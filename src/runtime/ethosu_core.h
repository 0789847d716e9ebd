/* The part of Arm's Ethos-U core driver that Wick calls, with the driver's own names and types.
 *
 * On a board the vendor's SDK defines these functions; on a PC the emulator does. They are declared
 * here so that the runtime builds without the SDK's include path. */
#ifndef WICK_RUNTIME_ETHOSU_CORE_H
#define WICK_RUNTIME_ETHOSU_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ethosu_driver;

/* Fields of the NPU's ID and CONFIG registers. */
struct ethosu_hw_info {
  struct {
    uint32_t version_status, version_minor, version_major;
    uint32_t product_major; /* 6 for a U65, 7 for a U85 */
    uint32_t arch_patch_rev, arch_minor_rev;
    uint32_t arch_major_rev; /* 1 for a U55 or U65, 2 for a U85 */
  } version;
  struct {
    uint32_t macs_per_cc; /* as a power of two: 7 for 128 */
    uint32_t cmd_stream_version, custom_dma;
  } cfg;
};

/* Waits for a free NPU. NULL on failure. */
struct ethosu_driver *ethosu_reserve_driver(void);
void ethosu_release_driver(struct ethosu_driver *driver);
void ethosu_get_hw_info(struct ethosu_driver *driver, struct ethosu_hw_info *info);

/* Runs Vela's payload ("COP1", driver actions, commands) to its end. Region i starts at bases[i],
 * a multiple of 16, and has sizes[i] bytes. Returns 0, or -1 on any error, which includes a payload
 * made for another NPU. */
int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_size,
                     uint64_t *bases, const size_t *sizes, int region_count, void *user);

/* The same, but returns once the NPU has started. `bases` and `sizes` must last until it ends. */
int ethosu_invoke_async(struct ethosu_driver *driver, const void *payload, int payload_size,
                        uint64_t *bases, const size_t *sizes, int region_count, void *user);
/* 0 when done, 1 while running (only if not `block`), -1 on error, -2 if nothing was started. */
int ethosu_wait(struct ethosu_driver *driver, bool block);

#endif
