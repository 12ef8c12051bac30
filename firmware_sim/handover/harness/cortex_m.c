/* Start-up, semihosting and the count of instructions on QEMU's MPS2 boards. */
#include "bare.h"

extern uint32_t stack_top[];

/* Every other fault is off, and so becomes a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, run_program, on_fault, on_fault};

intptr_t semihost(int operation, const void *argument)
{
    register intptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

/* The board's first timer falls by one every 40 ns, and -icount shift=7 makes an instruction 128 ns.
 * So rounding gives the exact count, up to 1.3 billion. */
#define TIMER ((volatile uint32_t *)0x40000000)
enum { CONTROL, VALUE, RELOAD, TICK_NS = 40, INSTRUCTION_NS = 128 };

void restart_count(void)
{
    TIMER[RELOAD] = UINT32_MAX;
    TIMER[CONTROL] = 1;
    TIMER[VALUE] = UINT32_MAX;
}

uint64_t instructions(void) { return ((uint64_t)~TIMER[VALUE] * TICK_NS + INSTRUCTION_NS / 2) / INSTRUCTION_NS; }
