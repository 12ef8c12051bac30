#include "semihosting.h"

#include <stdint.h>

enum { SYS_OPEN = 1, SYS_CLOSE = 2, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5 };
enum { RUN_TIME_ERROR = 0x20023, APPLICATION_EXIT = 0x20026 };

static intptr_t call(int operation, uintptr_t argument)
{
    register intptr_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void transfer(int operation, int mode, const char *path, uintptr_t data, size_t bytes)
{
    size_t length = 0;
    while (path[length]) length++;
    const uintptr_t opening[3] = {(uintptr_t)path, (uintptr_t)mode, length};
    const intptr_t handle = call(SYS_OPEN, (uintptr_t)opening);
    if (handle < 0) host_fail(path, ": cannot open it\n");
    const uintptr_t request[3] = {(uintptr_t)handle, data, bytes};
    if (call(operation, (uintptr_t)request)) host_fail(path, ": too short, or the disk is full\n");
    call(SYS_CLOSE, (uintptr_t)request);
}

void host_read(const char *path, void *data, size_t bytes)
{
    transfer(SYS_READ, READ_BINARY, path, (uintptr_t)data, bytes);
}

void host_write(const char *path, const void *data, size_t bytes)
{
    transfer(SYS_WRITE, WRITE_BINARY, path, (uintptr_t)data, bytes);
}

void host_fail(const char *what, const char *why)
{
    call(SYS_WRITE0, (uintptr_t)what);
    call(SYS_WRITE0, (uintptr_t)why);
    host_exit(1);
}

void host_exit(int failed)
{
    for (;;) call(SYS_EXIT, failed ? RUN_TIME_ERROR : APPLICATION_EXIT);
}
