/* Start-up for QEMU. Output and the exit code go to the host, by semihosting. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CPACR (*(volatile uint32_t *)0xe000ed88)
#define FULL_ACCESS_TO_FPU (0xfU << 20)

extern char end[], heap_limit[], stack_top[];
void initialise_monitor_handles(void);
int main(void);
void reset(void);
void *_sbrk(ptrdiff_t increment);

void reset(void) {
  CPACR |= FULL_ACCESS_TO_FPU;
  __asm__ volatile("dsb\nisb");
  initialise_monitor_handles();
  int status = main();
  fflush(stdout);
  _Exit(status);
}

static void fault(void) {
  fputs("FAIL: a processor fault\n", stderr);
  _Exit(3);
}

/* For printf() and the NPU's emulator. The runtime uses no heap. */
void *_sbrk(ptrdiff_t increment) {
  static char *top = end;
  if (increment > heap_limit - top)
    return (void *)-1;
  top += increment;
  return top - increment;
}

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[6])(void);
} vectors = {stack_top, {reset, fault, fault, fault, fault, fault}};
