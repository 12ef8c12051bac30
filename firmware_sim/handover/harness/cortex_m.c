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

/* The board's first timer falls by one every 40 ns, and -icount shift=7 makes an instruction 128 ns, so rounding
 * gives the exact count. The board's count of hundredths of a second tells how often the timer has gone round. */
#define TIMER ((volatile uint32_t *)0x40000000)
#define HUNDREDTHS (*(volatile uint32_t *)0x40028014)
enum { CONTROL, VALUE, RELOAD, TICK_NS = 40, INSTRUCTION_NS = 128, TICKS_A_HUNDREDTH = 250000 };

void restart_count(void)
{
    HUNDREDTHS = 0;
    TIMER[RELOAD] = UINT32_MAX;
    TIMER[CONTROL] = 1;
    TIMER[VALUE] = UINT32_MAX;
}

uint64_t instructions(void)
{
    const uint32_t rest = ~TIMER[VALUE];
    const uint64_t rounds = ((uint64_t)HUNDREDTHS * TICKS_A_HUNDREDTH + (1u << 31) - rest) >> 32;
    return ((rounds << 32 | rest) * TICK_NS + INSTRUCTION_NS / 2) / INSTRUCTION_NS;
}
