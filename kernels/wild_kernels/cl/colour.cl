// From frames as they were decoded to RGB in lanes, with the sums that standardise each window.

// 16 neighbouring bytes from each lane's row, turned so that each value holds one column of all lanes.
INLINE void read_columns(global const uchar *planes, const int *rows, int x, byte *columns) {
#if LANES == 1
    EACH(i, 16) columns[i] = planes[rows[0] + x + i];
#else
    uchar16 a[LANES], b[LANES];
    EACH(lane, LANES) a[lane] = vload16(0, planes + rows[lane] + x);
    _Pragma("unroll") for (int done = 1; done < LANES; done *= 2) {
        EACH(i, LANES / 2) {
            uchar16 p = a[i], q = a[i + LANES / 2];
            b[2 * i] = (uchar16)(p.s0, q.s0, p.s1, q.s1, p.s2, q.s2, p.s3, q.s3, p.s4, q.s4, p.s5, q.s5, p.s6, q.s6, p.s7, q.s7);
            b[2 * i + 1] = (uchar16)(p.s8, q.s8, p.s9, q.s9, p.sa, q.sa, p.sb, q.sb, p.sc, q.sc, p.sd, q.sd, p.se, q.se, p.sf, q.sf);
        }
        EACH(i, LANES) a[i] = b[i];
    }
    EACH(i, LANES) {
#if LANES == 16
        columns[i] = a[i];
#elif LANES == 8
        columns[2 * i] = a[i].lo, columns[2 * i + 1] = a[i].hi;
#else
        columns[4 * i] = a[i].s0123, columns[4 * i + 1] = a[i].s4567;
        columns[4 * i + 2] = a[i].s89ab, columns[4 * i + 3] = a[i].scdef;
#endif
    }
#endif
}

// One work-item converts one row of one stack of lanes. A lane is a band of rows from one frame.
// `row_sums` gets, for each column of windows, the sum and the sum of squares of the row's 96 values in that window.
kernel void to_rgb(global const uchar *restrict planes, global level *restrict rgb, global whole *restrict row_sums,
                   const int16 colour, const int frames, const int width, const int height, const int pitch,
                   const int halved, const int bands, const int band_step, const int band_height, const int stride,
                   const int columns) {
    const int y = get_global_id(0), stack = get_global_id(1);
    if (y >= band_height) return;
    const int chroma_pitch = pitch >> halved, chroma_size = chroma_pitch * ((height + halved) >> halved);
    int luma_rows[LANES], chroma_rows[LANES];
    EACH(lane, LANES) {
        const int slot = stack * LANES + lane, row = min(slot % bands * band_step + y, height - 1);
        const int frame = min(slot / bands, frames - 1) * (pitch * height + 2 * chroma_size);
        luma_rows[lane] = frame + row * pitch;
        chroma_rows[lane] = frame + pitch * height + (row >> halved) * chroma_pitch;
    }
    rgb += (size_t)(stack * band_height + y) * (pitch + 8) * 3;
    row_sums += (size_t)(stack * band_height + y) * columns * 2;

    whole sum = 0, squares = 0, tints[3];
    int opened = 0, closed = 0;
    for (int left = 0; left < width; left += 32) {
        byte luma[32], first[32], second[32];
        LOOP(part, 2) read_columns(planes, luma_rows, left + 16 * part, luma + 16 * part);
        LOOP(part, 2 - halved) {
            read_columns(planes, chroma_rows, (left >> halved) + 16 * part, first + 16 * part);
            read_columns(planes + chroma_size, chroma_rows, (left >> halved) + 16 * part, second + 16 * part);
        }
        for (int x = left; x < min(left + 32, width); x++) {
            if (x == opened * stride && opened < columns) {
                row_sums[2 * opened] = sum, row_sums[2 * opened + 1] = squares;
                opened++;
            }
            if (!(x & halved)) {
                const whole u = to_whole(first[(x - left) >> halved]), v = to_whole(second[(x - left) >> halved]);
                tints[0] = u * colour.s1 + v * colour.s2 + (colour.s3 - (128 << 12));
                tints[1] = u * colour.s5 + v * colour.s6 + (colour.s7 - (128 << 12));
                tints[2] = u * colour.s9 + v * colour.sa + (colour.sb - (128 << 12));
            }
            const whole l = to_whole(luma[x - left]);
            const int gains[3] = {colour.s0, colour.s4, colour.s8};
            EACH(c, 3) {
                const whole value = clamp((l * gains[c] + tints[c]) >> 12, -128, 127);
                rgb[3 * x + c] = WIDE(convert_char)(value);
                // 16,384 pixels of squares stay below 2^31.
                sum += value, squares += value * value;
            }
            if (x == closed * stride + WINDOW - 1) {
                row_sums[2 * closed] = sum - row_sums[2 * closed];
                row_sums[2 * closed + 1] = squares - row_sums[2 * closed + 1];
                closed++;
            }
        }
    }
    // The last tile of the first layer reads past the picture, and what it finds there affects rounding.
    EACH(i, 8 * 3) rgb[3 * width + i] = (level)0;
}
