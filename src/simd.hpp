// A vector of `real` at the full width of the instruction set being compiled for.
//
// Both implementations provide `vec`, its + - * /, and:
//   splat(x)  load(p)  store(p, v)
//   madd(a, b, c)            a * b + c, fused where the CPU can
//   larger(a, b)             a > b ? a : b
//   where_less(a, b, x, y)   a < b ? x : y
//   all_at_most(a, b)        a <= b in every lane; false for NaN
//   fold(a, b)               sums of neighbouring lanes: those of a, then those of b
//   add_squares(p, k, v)     p[i] += k * v[i]², in double precision
//   to_exponent(v)           the low bits of each lane, shifted into its exponent field
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define SIMD_X86 1
#if defined(__GNUC__) && !defined(__clang__)  // GCC 12 warns about its own AVX-512 header
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#define SIMD_NEON 1
#include <arm_neon.h>
#elif defined(_MSC_VER)
#error "With MSVC, deltarule needs a 64-bit Python for x86-64 or ARM64."
#endif

#if defined(SIMD_X86) && defined(__AVX512F__)
#define SIMD_AVX512 1
#elif defined(SIMD_X86) && defined(__AVX2__)
#define SIMD_AVX2 1
#endif

#ifndef SIMD_BYTES  // may be set by hand, to try a width that the CPU lacks
#if defined(SIMD_AVX512)
#define SIMD_BYTES 64
#elif defined(SIMD_AVX2)
#define SIMD_BYTES 32
#else
#define SIMD_BYTES 16
#endif
#endif

#if defined(__GNUC__) || defined(__clang__)
#define SIMD_INLINE static inline __attribute__((always_inline))
#else
#define SIMD_INLINE static __forceinline
#endif

// The token pasted onto an x86 intrinsic's name: X86(add) is _mm256_add_pd, and so on.
#if REAL_BITS == 64
#define X86_TYPED(prefix, name) prefix##name##_pd
#define AVX512_COMPARE _mm512_cmp_pd_mask
#else
#define X86_TYPED(prefix, name) prefix##name##_ps
#define AVX512_COMPARE _mm512_cmp_ps_mask
#endif
#if defined(SIMD_AVX512)
#define X86(name) X86_TYPED(_mm512_, name)
#elif defined(SIMD_AVX2)
#define X86(name) X86_TYPED(_mm256_, name)
#else
#define X86(name) X86_TYPED(_mm_, name)
#endif

namespace simd {

#if REAL_BITS == 64
typedef double real;
typedef std::int64_t lane_bits;
#else
typedef float real;
typedef std::int32_t lane_bits;
#endif

enum {
    LANES = SIMD_BYTES / sizeof(real),
    REGISTERS =
#if defined(SIMD_NEON) || SIMD_BYTES == 64
        32,
#else
        16,
#endif
    MANTISSA_BITS = std::numeric_limits<real>::digits - 1,
};

#if defined(_MSC_VER) || defined(SIMD_USE_INTRINSICS)
#include "simd_intrinsics.hpp"
#else
#include "simd_generic.hpp"
#endif

// The first n lanes, 0 <= n <= LANES, touching no memory past them. Other lanes load as zero.
#if defined(SIMD_AVX512)
SIMD_INLINE vec load_first(const real* p, std::ptrdiff_t n) { return X86(maskz_loadu)((1u << n) - 1, p); }
SIMD_INLINE void store_first(real* p, vec v, std::ptrdiff_t n) { X86(mask_storeu)(p, (1u << n) - 1, v); }
#else
SIMD_INLINE vec load_first(const real* p, std::ptrdiff_t n) {
#if defined(SIMD_AVX2)
    static const std::int32_t ramp[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return X86(maskload)(p, _mm256_loadu_si256((const __m256i*)(ramp + 8 - n * (REAL_BITS / 32))));
#else
    real lanes[LANES];
    for (int i = 0; i < LANES; i++) lanes[i] = i < n ? p[i] : 0;
    return load(lanes);
#endif
}
SIMD_INLINE void store_first(real* p, vec v, std::ptrdiff_t n) {
    if (n == LANES) return store(p, v);
    real lanes[LANES];
    store(lanes, v);
    for (int i = 0; i < LANES - 1; i++)
        if (i < n) p[i] = lanes[i];
}
#endif

}  // namespace simd
