/* Replays the trials that write.py made on one variant of the kernels, and compares all but their scratch.
 * Usage: replay TRIALS [KERNEL]. */
#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "twinned.h"

enum { MOST_WORDS = 256, MOST_BLOCKS = 64, MOST_RESULTS = 8, TWINNED_COUNT = sizeof TWINNED / sizeof *TWINNED };

extern isp_entry *const ENTRIES[];
int64_t isp_calls[TWINNED_COUNT][2]; /* of each twinned kernel, and of its plain form */

typedef struct {
    const char *name, *expected; /* scratch expects nothing */
    char *data, *mapping;
    size_t size, element, mapped;
} Block;

static const char *cursor, *trial;

static const char *take(size_t bytes)
{
    const char *const start = cursor;
    cursor += (bytes + 7) / 8 * 8;
    return start;
}

static int64_t take_number(void) { return *(const int64_t *)(const void *)take(8); }
static const char *take_bytes(void) { return take((size_t)take_number()); }

#if defined(__SANITIZE_ADDRESS__)
void __asan_on_error(void) { fprintf(stderr, "In %s:\n", trial); }
static void allocate(Block *block, bool at_start) { (void)at_start, block->data = malloc(block->size); }
static void release(Block *block) { free(block->data); }
#else
/* Against an unreadable page, which stops a stray access under the emulator too. */
static void allocate(Block *block, bool at_start)
{
    const size_t page = (size_t)getpagesize(), inside = (block->size / page + 1) * page;
    block->mapping = mmap(NULL, block->mapped = inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block->mapping == MAP_FAILED || mprotect(block->mapping + page, inside, PROT_READ | PROT_WRITE))
        perror("mmap"), exit(2);
    block->data = block->mapping + page + (at_start ? 0 : inside - block->size);
}

static void release(Block *block) { munmap(block->mapping, block->mapped); }

static void on_stray_access(int number)
{
    fprintf(stderr, "%s: signal %d, an access outside its arrays\n", trial, number);
    _exit(1);
}

__attribute__((constructor)) static void catch_stray_accesses(void) { signal(SIGSEGV, on_stray_access); }
#endif

static bool is_as_expected(const Block *block)
{
    if (!block->expected || !memcmp(block->data, block->expected, block->size)) return true;
    size_t at = 0;
    while (block->data[at] == block->expected[at]) at++;
    fprintf(stderr, "%s: %s differs at element %zu\n", trial, block->name, at / block->element);
    return false;
}

/* Reads one trial, in the order in which write.py wrote it. */
static bool passes(bool at_start)
{
    int64_t words[MOST_WORDS], results[MOST_RESULTS];
    Block blocks[MOST_BLOCKS];
    const int64_t entry = take_number(), word_count = take_number(), block_count = take_number();
    if (word_count > MOST_WORDS || block_count > MOST_BLOCKS) fprintf(stderr, "%s is too large\n", trial), exit(2);
    for (int64_t i = 0; i < word_count; i++) words[i] = take_number();
    for (Block *block = blocks; block < blocks + block_count; block++) {
        block->name = take_bytes();
        const int64_t word = take_number();
        block->element = (size_t)take_number(), block->size = (size_t)take_number();
        const char *const before = take(block->size);
        const int64_t after = take_number();
        block->expected = after == 0 ? NULL : after == 1 ? before : take(block->size);
        allocate(block, at_start);
        words[word] = (intptr_t)memcpy(block->data, before, block->size);
    }
    ENTRIES[entry](words, results);
    bool is_right = true;
    for (int64_t i = 0, count = take_number(); i < count; i++) {
        const long long expected = take_number(), found = results[i];
        if (found != expected) fprintf(stderr, "%s: it returned %lld, not %lld\n", trial, found, expected);
        is_right &= found == expected;
    }
    for (Block *block = blocks; block < blocks + block_count; block++)
        is_right &= is_as_expected(block), release(block);
    return is_right;
}

static bool runs_here(void)
{
#if defined(ISP_AVX512)
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vnni")) return false;
#endif
#if defined(ISP_AVX2) || defined(ISP_AVX512)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return false;
#endif
    return true;
}

int main(int count, char **arguments)
{
    struct stat file;
    const int descriptor = count > 1 ? open(arguments[1], O_RDONLY) : -1;
    const char *const only = count > 2 ? arguments[2] : NULL;
    if (descriptor < 0 || fstat(descriptor, &file)) return fputs("Usage: replay TRIALS [KERNEL]\n", stderr), 2;
    if (!runs_here()) return puts("SKIPPED: this processor does not run the variant."), 0;
    if ((cursor = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)) == MAP_FAILED)
        return perror(arguments[1]), 2;

    int trials = 0, failures = 0;
    for (const char *const end = cursor + file.st_size; cursor < end;) {
        const char *const kernels = take_bytes();
        trial = take_bytes();
        const int64_t at_start = take_number(), size = take_number();
        if (only && !strstr(kernels, only))
            take((size_t)size);
        else
            trials++, failures += !passes(at_start);
    }
    bool is_known = !only;
    for (int i = 0; i < TWINNED_COUNT; i++) {
        if (only && strcmp(only, TWINNED[i])) continue;
        is_known = true;
        if (only)
            printf("%lld calls, and %lld of the plain form\n", (long long)isp_calls[i][0], (long long)isp_calls[i][1]);
        if (!isp_calls[i][0]) failures++, fprintf(stderr, "No trial reaches %s. Add one to trials.py.\n", TWINNED[i]);
    }
    if (!is_known) return fprintf(stderr, "No twinned kernel is called %s.\n", only), 2;
    printf("%d trials, %d failures\n", trials, failures);
    return failures > 0;
}
