/* From reset to main. The linker script makes sure that there is no initialised data to copy. */
#include <stdint.h>

#include "semihosting.h"

extern uint32_t bss_start[], bss_end[], stack_top[];
int main(void);

void reset(void)
{
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) *word = 0;
    host_exit(main());
}

static void fault(void) { host_fail("the processor", " faulted\n"); }

/* Every other fault is off, and so becomes a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
