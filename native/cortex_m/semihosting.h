/* Files on the host of the emulator or the debugger, by Arm semihosting. Any failure ends the run. */
#ifndef SEMIHOSTING_H
#define SEMIHOSTING_H

#include <stddef.h>

void host_read(const char *path, void *data, size_t bytes);
void host_write(const char *path, const void *data, size_t bytes);
void host_fail(const char *what, const char *why);
void host_exit(int failed);

#endif
