/* Lets the compiler call glibc's vector maths, and build a loop once for each width of vector. */
#pragma once
#include <math.h>

#ifdef __GNUC__
#define BAYESKIT_PREFETCH __builtin_prefetch
#else
#define BAYESKIT_PREFETCH(address)
#endif

#if defined(BAYESKIT_LIBMVEC) && defined(__GNUC__) && !defined(__clang__)
#define BAYESKIT_SIMD __attribute__((simd("notinbranch")))
BAYESKIT_SIMD double exp(double);
BAYESKIT_SIMD double log(double);
BAYESKIT_SIMD double pow(double, double);
BAYESKIT_SIMD double sin(double);
BAYESKIT_SIMD double cos(double);
#if __GLIBC_PREREQ(2, 35)
BAYESKIT_SIMD double expm1(double);
BAYESKIT_SIMD double log1p(double);
BAYESKIT_SIMD double atan(double);
BAYESKIT_SIMD double tanh(double);
BAYESKIT_SIMD double erf(double);
BAYESKIT_SIMD double erfc(double);
#endif
#define BAYESKIT_CLONED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define BAYESKIT_CLONED
#endif
