// Winograd's minimal filtering: transform the inputs, multiply by transformed filters, transform back.
// The filters are transformed once, in scanning/weights.py, at the same points.

// Four outputs of a 5-tap filter from 8 products instead of 20, at 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
INLINE void into_8_points(const real *d, real *t) {
    real even = times_plus(d[4], -4.25f, d[2] + d[6]), odd = times_plus(d[3], -4.25f, d[1] + d[5]);
    t[0] = times_plus(d[4] - d[2], 5.25f, d[0] - d[6]);
    t[1] = even + odd;
    t[2] = even - odd;
    even = times_plus(d[4], -1.25f, times_plus(d[2], 0.25f, d[6]));
    odd = times_plus(d[3], -1.25f, times_plus(d[1], 0.25f, d[5]));
    t[3] = times_plus(odd, 2.0f, even);
    t[4] = times_plus(odd, -2.0f, even);
    even = times_plus(d[4], -5.0f, times_plus(d[2], 4.0f, d[6]));
    odd = times_plus(d[3], -5.0f, times_plus(d[1], 4.0f, d[5]));
    t[5] = times_plus(odd, 0.5f, even);
    t[6] = times_plus(odd, -0.5f, even);
    t[7] = times_plus(d[3] - d[5], 5.25f, d[7] - d[1]);
}

INLINE void from_8_points(const real *m, real *y) {
    real sum1 = m[1] + m[2], sum2 = m[3] + m[4], sum3 = m[5] + m[6];
    real gap1 = m[1] - m[2], gap2 = m[3] - m[4], gap3 = m[5] - m[6];
    y[0] = (sum2 + sum3) + m[0] + sum1;
    y[1] = times_plus(gap3, 0.5f, times_plus(gap2, 2.0f, gap1));
    y[2] = times_plus(sum3, 0.25f, times_plus(sum2, 4.0f, sum1));
    y[3] = times_plus(gap3, 0.125f, times_plus(gap2, 8.0f, gap1)) + m[7];
}

// Four outputs of a 3-tap filter from 6 products instead of 12, at 0, 1, -1, 2, -2 and infinity. Both work in place on
// values `step` apart. Applied to rows and then columns, they give 4x4 outputs from 36 products instead of 144.
INLINE void into_6_points(real *v, const int step) {
    real d0 = v[0], d1 = v[step], d2 = v[2 * step], d3 = v[3 * step], d4 = v[4 * step], d5 = v[5 * step];
    real even1 = times_plus(d2, -4.0f, d4), odd1 = times_plus(d1, -4.0f, d3), even2 = d4 - d2, odd2 = d3 - d1;
    v[0] = times_plus(d0 - d2, 4.0f, even2);
    v[step] = even1 + odd1;
    v[2 * step] = even1 - odd1;
    v[3 * step] = times_plus(odd2, 2.0f, even2);
    v[4 * step] = times_plus(odd2, -2.0f, even2);
    v[5 * step] = times_plus(odd2, -4.0f, d5 - d3);
}

INLINE void from_6_points(real *v, const int step) {
    real sum1 = v[step] + v[2 * step], gap1 = v[step] - v[2 * step];
    real sum2 = v[3 * step] + v[4 * step], gap2 = v[3 * step] - v[4 * step];
    v[0] = v[0] + sum1 + sum2;
    v[step] = times_plus(gap2, 2.0f, gap1);
    v[2 * step] = times_plus(sum2, 4.0f, sum1);
    v[3 * step] = times_plus(gap2, 8.0f, gap1) + v[5 * step];
}
