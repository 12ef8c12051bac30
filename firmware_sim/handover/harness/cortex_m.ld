/* Arm's MPS2 boards, as QEMU has them. The Makefile says where the large RAM lies. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    STACK (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}
ENTRY(run_program)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .data : { *(.data*) } > STACK
    .bss ram_start (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; }
    stack_top = ORIGIN(STACK) + LENGTH(STACK);
    ASSERT(SIZEOF(.data) == 0, "nothing copies initialised data")
    ASSERT(SIZEOF(.bss) <= ram_bytes, "the buffers do not fit the board's RAM")
}
