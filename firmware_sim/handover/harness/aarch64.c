/* Start-up, semihosting and the count of instructions on QEMU's virt board, at EL1. */
#include "bare.h"

#define WRITE(name, value) __asm__ volatile("msr " #name ", %0; isb" : : "r"((uint64_t)(value)) : "memory")

/* The stack, the vector unit, and a table in which each exception is a fault. */
__asm__(".pushsection .text.reset, \"ax\"\n"
        ".global reset\n"
        "reset: ldr x0, =stack_top; mov sp, x0\n"
        "    mov x0, #3 << 20; msr cpacr_el1, x0\n"
        "    adr x0, 1f; msr vbar_el1, x0; isb\n"
        "    b start\n"
        "    .ltorg\n"
        "    .balign 2048\n"
        "1:  .rept 16; b on_fault; .balign 128; .endr\n"
        ".popsection");

/* With the MMU off, an unaligned load faults. So RAM is mapped to itself, in blocks of 1 GiB. */
enum { BLOCK = 0x701, MMU_AND_CACHES = 0x30D01805, COUNT_IN_64_BITS = 0x41 };
__attribute__((aligned(4096))) static const uint64_t blocks[4] = {0, 1u << 30 | BLOCK, 2u << 30 | BLOCK, 0};

void start(void)
{
    WRITE(mair_el1, 0xFF);
    WRITE(tcr_el1, 1 << 23 | 0x3500 | 32); /* one table, cached, for 32 bits of address */
    WRITE(ttbr0_el1, blocks);
    WRITE(sctlr_el1, MMU_AND_CACHES);
    WRITE(pmcntenset_el0, 1u << 31);
    WRITE(pmcr_el0, COUNT_IN_64_BITS);
    run_program();
}

intptr_t semihost(int operation, const void *argument)
{
    register intptr_t x0 __asm__("x0") = operation;
    register const void *x1 __asm__("x1") = argument;
    __asm__ volatile("hlt 0xf000" : "+r"(x0) : "r"(x1) : "memory");
    return x0;
}

/* QEMU's cycle is 1 ns, and so is an instruction under -icount shift=0. */
void restart_count(void) { WRITE(pmccntr_el0, 0); }

uint64_t instructions(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, pmccntr_el0" : "=r"(count) : : "memory");
    return count;
}
