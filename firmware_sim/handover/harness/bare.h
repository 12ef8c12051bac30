/* What a processor's start-up code and bare.c give each other. */
#include "platform.h"

intptr_t semihost(int operation, const void *argument);
void run_program(void);
void on_fault(void);
