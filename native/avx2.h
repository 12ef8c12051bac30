/* What the AVX2 kernels share. Functions are compiled for AVX2 one by one, so no file needs a flag. */
#ifndef ISP_AVX2_H
#define ISP_AVX2_H

#include "dsp.h"

/* Keeps <immintrin.h> from including <stdlib.h>, in GCC and in Clang. */
#define _MM_MALLOC_H_INCLUDED
#define __MM_MALLOC_H
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE __attribute__((target("avx2"), always_inline)) static inline

AVX2_INLINE __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
AVX2_INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
AVX2_INLINE void store(void *to, __m256i value) { _mm256_storeu_si256((__m256i *)to, value); }

/* A hint: the address may lie past the end of the array. */
AVX2_INLINE void prefetch_ahead(const void *from, size_t bytes) { __builtin_prefetch((const void *)((uintptr_t)from + bytes)); }

AVX2_INLINE int32_t sum_lanes(__m256i words)
{
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1)));
}

isp_reduce_fn isp_reduce_avx2; /* AVX-512 leaves it the totals that need 64 bits */

/* Row weights for a multiply-add over a Bayer pair: 0 for one column picks the other. */
typedef struct {
    int32_t of_row[ISP_MAX_ROWS][3];
    uint32_t unbias[3]; /* what the ring's bias takes from each sum */
} isp_pair_weights;

static inline void pair_weights(const isp_rows *rows, isp_pair_weights *weights)
{
    for (int k = 0; k < 3; k++) {
        weights->unbias[k] = 0;
        for (size_t i = 0; i < rows->count; i++) {
            weights->of_row[i][k] = rows->weights[i][k] << 16 * (k ? !rows->site : rows->site);
            weights->unbias[k] += (uint32_t)rows->weights[i][k] * ISP_RING_BIAS;
        }
    }
}

#endif
