#include "data_cache.h"

#include "wick/runtime.h"

#ifndef _WIN32 /* whose linker takes nothing weak from a library */
#pragma weak wick_rt_cache_is_on
#pragma weak wick_rt_clean_cache
#pragma weak wick_rt_invalidate_cache
#endif

/* In the system control block, as Armv7-M and Armv8-M define it. */
#define CCR ((volatile uint32_t *)0xe000ed14)
#define DCIMVAC ((volatile uint32_t *)0xe000ef5c)
#define DCCMVAC ((volatile uint32_t *)0xe000ef68)
enum { CCR_DC = 1 << 16, CONTROL_NPRIV = 1 };

#if defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
static bool may_use_registers(void) {
  uint32_t control;
  __asm__ volatile("mrs %0, control" : "=r"(control));
  return !(control & CONTROL_NPRIV);
}

static void synchronize(void) {
  __asm__ volatile("dsb\n\tisb" ::: "memory");
}
#else
static bool may_use_registers(void) {
  return false;
}

static void synchronize(void) {}
#endif

bool wick_rt_cache_is_on(void) {
  return may_use_registers() && (*CCR & CCR_DC);
}

static void maintain(volatile uint32_t *operation, const void *data, size_t size) {
  if (size == 0 || !may_use_registers() || !(*CCR & CCR_DC))
    return;
  uintptr_t start = (uintptr_t)data;
  synchronize();
  for (uintptr_t line = start - start % WICK_RT_ALIGNMENT; line < start + size;
       line += WICK_RT_ALIGNMENT)
    *operation = (uint32_t)line;
  synchronize();
}

void wick_rt_clean_cache(const void *data, size_t size) {
  maintain(DCCMVAC, data, size);
}

void wick_rt_invalidate_cache(const void *data, size_t size) {
  maintain(DCIMVAC, data, size);
}
