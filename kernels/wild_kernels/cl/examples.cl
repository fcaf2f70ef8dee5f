// Cutting training examples out of a bank of RGBA pictures. A stack of LANES examples is described by one value for
// each field of `training/examples.py`, whose places arrive as macros.

INLINE whole fetch(global const int *bank, whole at) {
    int places[LANES], pixels[LANES];
    STORE_LANES(at, places);
    EACH(lane, LANES) pixels[lane] = bank[places[lane]];
    return LOAD_LANES(pixels);
}

INLINE real between(real from, real to, real share) { return fma(to - from, share, from); }

// The bilinear sample at (u, v) from the window's centre. `cut` is a picture's start, width and height, and an affine map.
INLINE void sample(global const int *bank, global const real *cut, float u, float v, real rgba[4]) {
    const real x = smaller(larger(times_plus(cut[5], u, times_plus(cut[6], v, cut[3])), 0.0f), cut[1] - 1.0f);
    const real y = smaller(larger(times_plus(cut[7], u, times_plus(cut[8], v, cut[4])), 0.0f), cut[2] - 1.0f);
    const whole width = to_whole(cut[1]), left = min(to_whole(x), width - 2), top = min(to_whole(y), to_whole(cut[2]) - 2);
    const whole at = WIDE(as_int)(cut[0]) + top * width + left;
    const whole corners[4] = {fetch(bank, at), fetch(bank, at + 1), fetch(bank, at + width), fetch(bank, at + width + 1)};
    EACH(c, 4) {
        real value[4];
        EACH(i, 4) value[i] = to_real(corners[i] >> (8 * c) & 255);
        const real across = x - to_real(left);
        rgba[c] = between(between(value[0], value[1], across), between(value[2], value[3], across), y - to_real(top));
    }
}

// Cut, paste the animal's layer over the ground, relight, and standardise into `window`, 32x32x3.
INLINE void make_examples(global const int *bank, global const real *restrict fields, global real *restrict window) {
    const bool pasting = any(fields[PASTE] > 0.0f);
    WIDE(uint) noise = WIDE(as_uint)(fields[SEED]);
    real sum = 0.0f, squares = 0.0f;
    LOOP(pixel, WINDOW * WINDOW) {
        const float u = pixel % WINDOW - 15.5f, v = pixel / WINDOW - 15.5f;
        real ground[4], animal[4];
        sample(bank, fields + GROUND, u, v, ground);
        if (pasting) {
            sample(bank, fields + ANIMAL, u, v, animal);
            const real cover = animal[3] * (1.0f / 255) * fields[PASTE];
            EACH(c, 3) ground[c] = between(ground[c], fma(animal[c], fields[TINT + c], fields[LIFT + c]), cover);
        }
        // The light has a soft edge across it, as from a shadow.
        const real edge = times_plus(fields[SHADE], u, times_plus(fields[SHADE + 1], v, fields[SHADE + 2]));
        const real light = fma(smaller(larger(edge, 0.0f), 1.0f), fields[SHADE + 3], (real)1.0f);
        noise = noise * 1664525u + 1013904223u;
        const real grain = to_real(WIDE(as_int)(noise) >> 16) * (1.0f / 32768) * fields[GRAIN];
        EACH(c, 3) {
            global const real *mix = fields + COLOUR + 4 * c;
            real value = fma(ground[0], mix[0], fma(ground[1], mix[1], ground[2] * mix[2]));
            value = smaller(larger(fma(value, light, mix[3] + grain), 0.0f), 255.0f);
            value = fma(value * (255.0f - value), fields[TONE] * (1.0f / 255), value);
            window[3 * pixel + c] = value;
            sum += value;
        }
    }
    const real mean = sum * (1.0f / 3072);
    LOOP(i, 3072) squares = fma(window[i] - mean, window[i] - mean, squares);
    const real gain = standardising_gain(squares * (1.0f / 3072));
    LOOP(i, 3072) window[i] = (window[i] - mean) * gain;
}
