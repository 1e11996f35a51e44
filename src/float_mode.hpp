// The calling thread's floating-point mode. Subnormal results cost x86 processors up to a hundred
// cycles each, so long loops flush them to zero and then put the mode back.
#pragma once
#include "simd.hpp"

namespace {

#if defined(SIMD_X86)
inline unsigned float_mode() { return _mm_getcsr(); }
inline void set_float_mode(unsigned mode) { _mm_setcsr(mode); }
const unsigned FLUSH_SUBNORMALS = _MM_FLUSH_ZERO_ON;
#else
inline unsigned float_mode() { return 0; }
inline void set_float_mode(unsigned) {}
const unsigned FLUSH_SUBNORMALS = 0;
#endif

}  // namespace
