/* Checks every kernel's SIMD variant against the scalar code, or times both.
 * Usage: check [--time] [kernel] */
#include "trial.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    unsigned cpu;
} variant;

static const variant scalar = {"scalar", 0};

static variant fastest_variant(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) return (variant){"avx2", ISP_CPU_AVX2};
#elif defined(__aarch64__)
    return (variant){"neon", ISP_CPU_NEON};
#endif
    return scalar;
}

static void run(const check *kernel, variant chosen)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, chosen.cpu);
    kernel->run(&dsp, chosen.cpu);
}

/* A kernel that a variant left out would pass every check, as the scalar code against itself. */
static int replaces_every_kernel(variant simd)
{
    isp_dsp plain, fast;
    const size_t entry = sizeof plain.unpack;
    isp_dsp_init(&plain, 0);
    isp_dsp_init(&fast, simd.cpu);
    for (size_t at = 0; at < sizeof plain; at += entry)
        if (!memcmp((char *)&plain + at, (char *)&fast + at, entry)) {
            printf("FAILED: entry %zu of isp_dsp has no %s variant\n", at / entry, simd.name);
            return 0;
        }
    return 1;
}

static int agrees(const check *kernel, variant simd)
{
    for (unsigned seed = 0; seed < kernel->trials; seed++) {
        begin_trial(seed, 0);
        run(kernel, scalar);
        begin_variant();
        run(kernel, simd);
        if (report_difference()) {
            printf(": FAILED in trial %u\n", seed);
            return 0;
        }
    }
    printf("ok, %u trials\n", kernel->trials);
    return 1;
}

static double time_of(const check *kernel, variant chosen)
{
    begin_trial(0, 1);
    run(kernel, chosen);
    return fastest_microseconds();
}

static void print_times(const check *kernel, variant simd)
{
    const double slow = time_of(kernel, scalar), fast = time_of(kernel, simd);
    printf("%10.2f us, scalar %10.2f us, %5.1fx\n", fast, slow, slow / fast);
}

int main(int count, char **arguments)
{
    const int timed = count > 1 && !strcmp(arguments[1], "--time");
    const char *const only = arguments[1 + timed];
    const check *const groups[] = {front_checks, recognise_checks};
    const variant simd = fastest_variant();
    int ran = 0, passed = !simd.cpu || replaces_every_kernel(simd);

    if (!simd.cpu) puts("SKIPPED: this CPU runs no SIMD variant, so only the scalar code's memory use is checked");
    for (size_t group = 0; group < sizeof groups / sizeof *groups; group++)
        for (const check *kernel = groups[group]; kernel->name; kernel++) {
            if (only && strcmp(only, kernel->name)) continue;
            printf("%-13s %-6s ", kernel->name, simd.name);
            fflush(stdout); /* a crash then names its kernel */
            if (timed)
                print_times(kernel, simd);
            else
                passed &= agrees(kernel, simd);
            ran++;
        }
    if (!ran) fprintf(stderr, "no kernel is called %s. Run without a name to see them all.\n", only);
    return ran ? !passed : 2;
}
