/* What Python calls: the choice of instruction set, and the loop over a program's steps. Only this needs a libc. */
#include <string.h>
#include <time.h>

#include "described.h"
#include "kernel.h"

extern isp_entry *const isp_scalar[], *const isp_avx2[], *const isp_avx512[], *const isp_neon[];

/* Returns NULL unless this processor runs the variant. */
static isp_entry *const *isp_entries(const char *instruction_set)
{
#if defined(__x86_64__)
    const int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    const int has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    if (has_avx2 && !strcmp(instruction_set, "avx2")) return isp_avx2;
    if (has_avx2 && has_avx512 && !strcmp(instruction_set, "avx512")) return isp_avx512;
#elif defined(__aarch64__)
    if (!strcmp(instruction_set, "neon")) return isp_neon;
#endif
    return strcmp(instruction_set, "scalar") ? NULL : isp_scalar;
}

/* The clock of Python's time.perf_counter_ns. */
static int64_t nanoseconds(void)
{
    struct timespec now;
#if defined(__APPLE__)
    clock_gettime(CLOCK_UPTIME_RAW, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* A step is its length, its group, the count of its gates and their addresses, and then a call's words as
 * isp/fixed/native.py makes them. A length of 0 ends the program. See isp/fixed/program.py for the results. */
static void isp_run(isp_entry *const *entries, int64_t *steps, const uint8_t *pixels, int64_t rows, int64_t row_bytes,
                    int64_t *counts, int64_t *ends, int is_timed)
{
    for (int64_t *step = steps; step[0]; step += step[0]) {
        const int64_t group = step[1], gates = step[2];
        int64_t *const call = step + 3 + gates, *const words = call + 2, results[8];
        bool is_open = true;
        for (int64_t i = 0; i < gates; i++) is_open &= *(const bool *)(intptr_t)step[3 + i];
        if (!is_open) continue;
        if (call[1] >= 0) words[call[1]] = (intptr_t)pixels, words[call[1] + 1] = rows, words[call[1] + 2] = row_bytes;
        entries[call[0]](words, results);
        if (results[0] >= 0) counts[group] = max_int64(counts[group], 0) + results[0];
        if (is_timed) ends[group] = nanoseconds();
    }
}

int isp_chi2_floats(int is_wide, const float *x, size_t n, const float *y, size_t m, size_t bins, float *out);
