/* The platform of an Arm with no system: the emulator's or the debugger's files, by semihosting. */
#include "bare.h"

enum { SYS_OPEN = 1, SYS_CLOSE = 2, SYS_WRITE0 = 4, SYS_READ = 6, SYS_SEEK = 0xA, SYS_EXIT_EXTENDED = 0x20 };
enum { READ_BINARY = 1, APPLICATION_EXIT = 0x20026 };

extern uint64_t bss_start[], bss_end[];
int main(void);

/* The linker scripts make sure that there is no initialised data to copy. */
void run_program(void)
{
    for (uint64_t *word = bss_start; word < bss_end; word++) *word = 0;
    quit(main());
}

void on_fault(void) { fail("the processor ", "faulted."); }

file file_open(const char *name)
{
    size_t length = 0;
    while (name[length]) length++;
    const intptr_t handle = semihost(SYS_OPEN, (uintptr_t[]){(uintptr_t)name, READ_BINARY, length});
    return handle < 0 ? 0 : handle;
}

size_t file_read(file from, void *data, size_t bytes)
{
    return bytes - (size_t)semihost(SYS_READ, (uintptr_t[]){(uintptr_t)from, (uintptr_t)data, bytes});
}

void file_seek(file in, size_t place) { semihost(SYS_SEEK, (uintptr_t[]){(uintptr_t)in, place}); }

void file_close(file done) { semihost(SYS_CLOSE, &done); }

void print(const char *text) { semihost(SYS_WRITE0, text); }

void quit(bool failed)
{
    for (;;) semihost(SYS_EXIT_EXTENDED, (uintptr_t[]){APPLICATION_EXIT, failed});
}

/* GCC calls these two for large structs, even in freestanding code. */
void *memcpy(void *restrict to, const void *restrict from, size_t bytes)
{
    typedef uint32_t __attribute__((may_alias)) word;
    size_t i = 0;
    if (((uintptr_t)to | (uintptr_t)from) % sizeof(word) == 0)
        for (; i + sizeof(word) <= bytes; i += sizeof(word)) *(word *)((char *)to + i) = *(const word *)((const char *)from + i);
    for (; i < bytes; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = (char)value;
    return to;
}
