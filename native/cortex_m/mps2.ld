/* Arm's MPS2 board with a Cortex-M4 (AN386), as QEMU has it. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    STACK (rw) : ORIGIN = 0x20000000, LENGTH = 16K
    RAM (rw) : ORIGIN = 0x21000000, LENGTH = 16M
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .data : { *(.data*) } > RAM
    .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > RAM
    stack_top = ORIGIN(STACK) + LENGTH(STACK);
    ASSERT(SIZEOF(.data) == 0, "nothing copies initialised data")
}
