/* What the runner and the counter need of a machine: the folder's files, a console, and a count of instructions. */
#ifndef ISP_PLATFORM_H
#define ISP_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef intptr_t file; /* 0 for none */

file file_open(const char *name);
size_t file_read(file from, void *data, size_t bytes); /* returns how many there were */
void file_seek(file in, size_t place);
void file_close(file done);

void print(const char *text);
void quit(bool failed);

/* Only under the emulator. */
void restart_count(void);
uint64_t instructions(void);

static inline void print_number(int64_t number)
{
    char text[21], *digit = text + sizeof text - 1;
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *digit = 0;
    do *--digit = (char)('0' + left % 10);
    while (left /= 10);
    if (number < 0) *--digit = '-';
    print(digit);
}

static inline void fail(const char *what, const char *why)
{
    print("error: "), print(what), print(why), print("\n");
    quit(true);
}

static inline file must_open(const char *name)
{
    const file opened = file_open(name);
    if (!opened) fail(name, ": cannot open it. Restore it, or export again.");
    return opened;
}

/* Goes on with an Adler-32, which starts at 1. */
static inline uint32_t checksum(uint32_t so_far, const uint8_t *data, size_t bytes)
{
    enum { PRIME = 65521, RUN = 5552 }; /* no sum overflows within a run */
    uint32_t low = so_far & 0xFFFF, high = so_far >> 16;
    for (size_t start = 0; start < bytes; start += RUN) {
        for (size_t i = start; i < bytes && i < start + RUN; i++) low += data[i], high += low;
        low %= PRIME, high %= PRIME;
    }
    return high << 16 | low;
}

#endif
