/* QEMU's virt board, which loads all into RAM. The Makefile says where. */
ENTRY(reset)
PHDRS { code PT_LOAD; variables PT_LOAD; }

SECTIONS {
    .text ram_start : { *(.text.reset) *(.text*) *(.rodata*) *(.got*) } :code
    .data ALIGN(4096) : { *(.data*) } :variables
    .bss (NOLOAD) : ALIGN(64) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(16); bss_end = .; . += 64K; stack_top = .; }
    /DISCARD/ : { *(.eh_frame*) }
    ASSERT(stack_top <= ram_start + ram_bytes, "the buffers do not fit the board's RAM")
}
