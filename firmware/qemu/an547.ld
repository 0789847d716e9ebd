/* QEMU's mps3-an547. QEMU loads each section where it runs, so start-up copies nothing. */
MEMORY {
  ITCM (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  DTCM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
  DDR  (rw) : ORIGIN = 0x60000000, LENGTH = 256M
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > ITCM
  .ARM.exidx : { *(.ARM.exidx*) } > ITCM
  .rodata : { *(.rodata*) } > DDR
  .data : { *(.data*) } > DDR
  .bss : { *(.bss*) *(COMMON) . = ALIGN(16); } > DDR
  end = .;
  heap_limit = ORIGIN(DDR) + LENGTH(DDR);
  stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
}
