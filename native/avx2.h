/* What the AVX2 kernels share. Functions are compiled for AVX2 one by one, so no file needs a flag. */
#ifndef ISP_AVX2_H
#define ISP_AVX2_H

/* Keeps <immintrin.h> from including <stdlib.h>, in GCC and in Clang. */
#define _MM_MALLOC_H_INCLUDED
#define __MM_MALLOC_H
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE __attribute__((target("avx2"), always_inline)) static inline

AVX2_INLINE __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
AVX2_INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
AVX2_INLINE void store(void *to, __m256i value) { _mm256_storeu_si256((__m256i *)to, value); }

AVX2_INLINE int32_t sum_lanes(__m256i words)
{
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1)));
}

#endif
