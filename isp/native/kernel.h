/* What the generated kernels are written on: arrays, and the intrinsics of isp/fixed/arithmetic.py.
 * Freestanding C99. Right shifts of negative numbers are taken to be arithmetic, and casts to wrap. */
#ifndef ISP_KERNEL_H
#define ISP_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Define ISP_AVX2, ISP_AVX512 or ISP_NEON for that instruction set and its twins. */
#if defined(ISP_AVX512)
#define ISP_TARGET __attribute__((target("avx2,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#elif defined(ISP_AVX2)
#define ISP_TARGET __attribute__((target("avx2,bmi2")))
#else
#define ISP_TARGET
#endif
#define KERNEL ISP_TARGET static inline
#if defined(__GNUC__)
#define ISP_INLINE ISP_TARGET __attribute__((always_inline)) static inline
#else
#define ISP_INLINE static inline
#endif

typedef ptrdiff_t isp_index;
typedef void isp_entry(const int64_t *words, int64_t *results);

/* Arrays are contiguous, by rows. As in Python, a slice ends where its array does. */
#define AT2(a, i, j) (a).data[(i) * (a).shape[1] + (j)]
#define AT3(a, i, j, k) (a).data[((i) * (a).shape[1] + (j)) * (a).shape[2] + (k)]

#define ISP_ARRAY(T, rank, row_size)                                                        \
    typedef struct {                                                                        \
        T##_t *data;                                                                        \
        isp_index shape[rank];                                                              \
    } T##_##rank##d;                                                                        \
    ISP_INLINE T##_##rank##d T##_##rank##d_until(T##_##rank##d a, isp_index stop)           \
    {                                                                                       \
        if (stop < a.shape[0]) a.shape[0] = stop;                                           \
        return a;                                                                           \
    }                                                                                       \
    ISP_INLINE T##_##rank##d T##_##rank##d_from(T##_##rank##d a, isp_index start)           \
    {                                                                                       \
        if (start > a.shape[0]) start = a.shape[0];                                         \
        a.data += start * (row_size), a.shape[0] -= start;                                  \
        return a;                                                                           \
    }

#define ISP_ROWS(T, rank, lower, row_size, ...)                                             \
    ISP_ARRAY(T, rank, row_size)                                                            \
    ISP_INLINE T##_##lower##d T##_##rank##d_row(T##_##rank##d a, isp_index i)               \
    {                                                                                       \
        return (T##_##lower##d){a.data + i * (row_size), {__VA_ARGS__}};                    \
    }                                                                                       \
    ISP_INLINE T##_1d T##_##rank##d_flat(T##_##rank##d a) { return (T##_1d){a.data, {a.shape[0] * (row_size)}}; }

#define ISP_INTEGER(T)                                                                      \
    ISP_ARRAY(T, 1, 1)                                                                      \
    ISP_ROWS(T, 2, 1, a.shape[1], a.shape[1])                                               \
    ISP_ROWS(T, 3, 2, a.shape[1] * a.shape[2], a.shape[1], a.shape[2])                      \
    ISP_ROWS(T, 4, 3, a.shape[1] * a.shape[2] * a.shape[3], a.shape[1], a.shape[2], a.shape[3]) \
    ISP_INLINE void T##_1d_fill(T##_1d a, T##_t value)                                      \
    {                                                                                       \
        for (isp_index i = 0; i < a.shape[0]; i++) a.data[i] = value;                       \
    }                                                                                       \
    ISP_INLINE T##_1d T##_1d_of_bytes(uint8_1d a)                                           \
    {                                                                                       \
        return (T##_1d){(T##_t *)(void *)a.data, {a.shape[0] / (isp_index)sizeof(T##_t)}};  \
    }                                                                                       \
    ISP_INLINE T##_t min_##T(T##_t a, T##_t b) { return a < b ? a : b; }                    \
    ISP_INLINE T##_t max_##T(T##_t a, T##_t b) { return a > b ? a : b; }

ISP_INTEGER(uint8)
ISP_INTEGER(int8)
ISP_INTEGER(int16)
ISP_INTEGER(uint16)
ISP_INTEGER(int32)
ISP_INTEGER(uint32)
ISP_INTEGER(int64)

ISP_INLINE int32_t abs_int32(int32_t x) { return x < 0 ? -x : x; }
ISP_INLINE int64_t abs_int64(int64_t x) { return x < 0 ? -x : x; }
ISP_INLINE int64_t isp_shift_left(int64_t x, int64_t bits) { return (int64_t)((uint64_t)x << bits); }

/* Python's // and %. As in Numba, a divisor of 0 gives 0. Small operands spare a 32-bit processor a long division. */
ISP_INLINE int64_t isp_floor_divide(int64_t a, int64_t b)
{
    if (b == 0) return 0;
    if (sizeof(isp_index) < 8 && !(((uint64_t)a | (uint64_t)b) >> 32)) return (uint32_t)a / (uint32_t)b;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

ISP_INLINE int64_t isp_modulo(int64_t a, int64_t b) { return b ? a - isp_floor_divide(a, b) * b : 0; }

ISP_INLINE int32_t isp_multiply_add(int32_t total, int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)total + (uint32_t)a * (uint32_t)b);
}

/* narrow, drop. Shifts count modulo the width, as the instructions do. */
#define ISP_RULE(rule) (rule).left, (rule).bias, (rule).right, (rule).lowest, (rule).highest, (rule).mask
#define ISP_NARROWING(T, bits)                                                                              \
    typedef struct {                                                                                        \
        T##_t value;                                                                                        \
        int32_t overflowed;                                                                                 \
    } narrowed_##T;                                                                                         \
    ISP_INLINE T##_t isp_drop_##T(T##_t x, T##_t dropped) { return x >> (dropped & (bits - 1)); }           \
    ISP_INLINE narrowed_##T isp_narrow_##T(T##_t x, T##_t left, T##_t bias, T##_t right, T##_t lowest,      \
                                           T##_t highest, T##_t mask)                                       \
    {                                                                                                       \
        const T##_t scaled = isp_drop_##T((T##_t)(((u##T##_t)x << (left & (bits - 1))) + (u##T##_t)bias), right); \
        const T##_t wrapped = (T##_t)((((u##T##_t)scaled - (u##T##_t)lowest) & (u##T##_t)mask) + (u##T##_t)lowest); \
        const T##_t kept = min_##T(max_##T(wrapped, lowest), highest);                                      \
        return (narrowed_##T){kept, kept != scaled};                                                        \
    }

ISP_NARROWING(int32, 32)
ISP_NARROWING(int64, 64)

ISP_INLINE int64_t isp_quotient_int64(int64_t a, int64_t b)
{
    return a >= 0 ? isp_floor_divide(a, b) : -isp_floor_divide(-a, b);
}

#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(ISP_INTEGERS_ONLY)
/* These processors divide and take roots of floats in vectors. The results are those of the integer forms. */
ISP_INLINE int32_t isp_quotient_int32(int32_t a, int32_t b)
{
    return __builtin_constant_p(b) ? a / b : (int32_t)((double)a / (double)b);
}

ISP_INLINE int32_t isp_root_int32(int32_t x)
{
    const int32_t near = (int32_t)__builtin_sqrtf((float)x); /* right, or one too high */
    return near - ((int32_t)((uint32_t)near * (uint32_t)near - (uint32_t)x) > 0);
}

ISP_INLINE int64_t isp_root_int64(int64_t x)
{
    const int64_t near = (int64_t)__builtin_sqrt((double)x);
    return near - ((int64_t)((uint64_t)near * (uint64_t)near - (uint64_t)x) > 0);
}
#else
ISP_INLINE int32_t isp_quotient_int32(int32_t a, int32_t b) { return a / b; }

/* Newton's steps fall to the root from a power of two above it. */
#define ISP_ROOT(T, bits, leading_zeros)                                                    \
    KERNEL T##_t isp_root_##T(T##_t x)                                                      \
    {                                                                                       \
        if (x <= 0) return 0;                                                               \
        const int half = (bits + 1 - leading_zeros((u##T##_t)x)) / 2;                       \
        u##T##_t root = (u##T##_t)1 << half, next = (root + ((u##T##_t)x >> half)) / 2;     \
        while (next < root) root = next, next = (root + (u##T##_t)isp_floor_divide(x, (T##_t)root)) / 2; \
        return (T##_t)root;                                                                 \
    }

ISP_ROOT(int32, 32, __builtin_clz)
ISP_ROOT(int64, 64, __builtin_clzll)
#endif

#endif
