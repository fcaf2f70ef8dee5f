// Every kernel is written as if for one picture. A value holds that picture's number in each of LANES lanes, one for
// each of several pictures, so vector code needs no shuffles or gathers and every lane count gives the same bits.
//
// Only operations that OpenCL defines exactly are used: +, -, *, fma, comparisons and conversions.
#pragma OPENCL FP_CONTRACT OFF

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#if LANES == 1
#define WIDE(name) name
#define STORE_LANES(value, to) (*(to) = (value))
#define LOAD_LANES(from) (*(from))
#else
#define WIDE(name) JOIN(name, LANES)
#define STORE_LANES(value, to) WIDE(vstore)(value, 0, to)
#define LOAD_LANES(from) WIDE(vload)(0, from)
#endif

typedef WIDE(float) real;
typedef WIDE(int) whole;
typedef WIDE(uchar) byte;
typedef WIDE(char) level;  // a colour value less 128
#define to_real WIDE(convert_float)
#define to_whole WIDE(convert_int)

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define LOOP(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)

#define WINDOW 32

INLINE real times_plus(real a, float b, real c) { return fma(a, (real)b, c); }
// Unlike fmax, these have no rule for NaN to obey and compile to one instruction.
INLINE real larger(real a, real b) { return a > b ? a : b; }
INLINE real smaller(real a, real b) { return a < b ? a : b; }
INLINE real leaky(real a) { return larger(a, a * LEAK); }

// sqrt and division may differ between devices, so both come from Newton's method on a first guess.
INLINE real inverse_root(real a) {
    real y = WIDE(as_float)(0x5f375a86 - (WIDE(as_int)(a) >> 1));
    EACH(i, 3) y = fma(y, fma(a * y, y * -0.5f, (real)0.5f), y);
    return y;
}

INLINE real inverse(real a) {
    real y = WIDE(as_float)(0x7ef311c7 - WIDE(as_int)(a));
    EACH(i, 3) y = fma(y, fma(-a, y, (real)1.0f), y);
    return y;
}

// What a window is multiplied by, once its mean is taken off.
INLINE real standardising_gain(real variance) {
    variance = larger(variance, (real)1e-12f);
    return inverse(fma(variance, inverse_root(variance), (real)DEVIATION_FLOOR));
}
