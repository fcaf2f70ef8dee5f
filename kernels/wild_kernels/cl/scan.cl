// The network of Table I on every window of a stack of pictures.
//
// A work-group takes a strip of window columns from top to bottom. The first layer is computed once for the strip, into
// a ring of rows that stays in cache; the other layers see zeros at a window's edge, so they run window by window.
// Each layer is a list of small tasks that the group's GROUP work-items share: one on a CPU, many on a GPU.
//
// Maps are [row][column][channel]. C1 to C4 count filters; the host lays out the weights and defines their offsets.

#define SHARE(task, count) _Pragma("unroll 1") for (int task = GROUP == 1 ? 0 : get_local_id(0); task < (count); task += GROUP)
#if GROUP == 1
#define WAIT_FOR_GROUP
#else
#define WAIT_FOR_GROUP barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#if LOCAL_MAPS
#define NEAR local
#else
#define NEAR global
#endif
#define WEIGHTS global const float *restrict

#define RING_ROWS 32
#define POOLED_ROWS 27  // of the ring, from a window's first to its last
#define FILTER_BLOCK (C1 < ACCUMULATORS / 4 ? C1 : ACCUMULATORS / 4)

INLINE void transform_row(global const level *pixels, real points[8][3]) {
    EACH(c, 3) {
        real d[8], t[8];
        EACH(x, 8) d[x] = to_real(to_whole(pixels[3 * x + c]));
        into_8_points(d, t);
        EACH(p, 8) points[p][c] = t[p];
    }
}

// Convolution 1 on a tile four columns wide, and the vertical half of its pooling: ring row y gets the larger of rows
// y and y + 1, for 4 * blocks - 1 rows from `top`. The bias, standardising and activation commute with the maximum, so
// they wait until the window is known. Unless the stride is `odd`, no window reads the odd rows.
INLINE void convolution_1(global const level *restrict rgb, int rgb_pitch, int last_row, int top, int blocks, bool odd,
                          WEIGHTS w, global real *restrict ring, int ring_pitch) {
    real points[8][8][3], products[4][C1][8], above[C1][4];
    LOOP(r, 4) transform_row(rgb + min(top + r, last_row) * rgb_pitch, points[r]);
    LOOP(block, blocks) {
        const int y = 4 * block;
        LOOP(r, 4) transform_row(rgb + min(top + y + 4 + r, last_row) * rgb_pitch, points[(y + 4 + r) & 7]);
        LOOP(p, 8) EACH(part, (C1 + FILTER_BLOCK - 1) / FILTER_BLOCK) {
            real sums[4][FILTER_BLOCK];
            EACH(r, 4) EACH(f, FILTER_BLOCK) sums[r][f] = 0.0f;
            LOOP(tap, 5) EACH(c, 3) EACH(f, FILTER_BLOCK) if (part * FILTER_BLOCK + f < C1) {
                const float weight = w[((p * 5 + tap) * 3 + c) * C1 + part * FILTER_BLOCK + f];
                EACH(r, 4) sums[r][f] = times_plus(points[(y + r + tap) & 7][p][c], weight, sums[r][f]);
            }
            EACH(r, 4) EACH(f, FILTER_BLOCK) if (part * FILTER_BLOCK + f < C1)
                products[r][part * FILTER_BLOCK + f][p] = sums[r][f];
        }
        LOOP(f, C1) {
            real rows[4][4];
            EACH(r, 4) {
                from_8_points(products[r][f], rows[r]);
                global real *out = ring + ((top + y + r - 1) & (RING_ROWS - 1)) * ring_pitch + f;
                if (r % 2 || (odd && (r || block))) EACH(x, 4) out[x * C1] = larger(rows[r][x], r ? rows[r - 1][x] : above[f][x]);
            }
            EACH(x, 4) above[f][x] = rows[3][x];
        }
    }
}

// The rest of layers 1 and 2 for one window: the horizontal half of pooling, standardising, bias and activation.
// `map` is 18x18: a border of zeros, and two more rows and columns of them to fill the next layer's tiles.
INLINE void finish_pooling_1(global const real *restrict ring, int ring_pitch, int top, global const whole *row_sums,
                             int sums_pitch, WEIGHTS w, NEAR real *restrict map) {
    whole sum = 0, squares = 0;
    LOOP(y, WINDOW) sum += row_sums[y * sums_pitch], squares += row_sums[y * sums_pitch + 1];
    // Moving the origin to a whole number near the mean is exact, and leaves nothing to cancel in floating point.
    const whole origin = (sum * 341 + (1 << 19)) >> 20;
    const real rest = to_real(sum - 3072 * origin) * (1.0f / 3072), mean = to_real(origin) + rest;
    const real spread = to_real(squares - origin * (2 * sum - 3072 * origin)) * (1.0f / 3072);
    const real gain = standardising_gain(fma(-rest, rest, spread));
    real offset[C1];
    EACH(f, C1) offset[f] = fma(mean * -w[FILTER_SUMS_1 + f], gain, (real)w[BIASES_1 + f]);
    SHARE(task, 14 * (GROUP == 1 ? 1 : 14)) {
        const int y = task % 14;
        global const real *in = ring + ((top + 2 * y) & (RING_ROWS - 1)) * ring_pitch;
        for (int x = task / 14; x < (GROUP == 1 ? 14 : task / 14 + 1); x++) EACH(f, C1) {
            const real pooled = larger(in[2 * x * C1 + f], in[(2 * x + 1) * C1 + f]);
            map[((y + 1) * 18 + x + 1) * C1 + f] = leaky(fma(pooled, gain, offset[f]));
        }
    }
    WAIT_FOR_GROUP;
}

// A 3x3 convolution with bias, from a map of side `in_side` to one of side `side`, TILES tiles of 4x4 at a time.
// In `points`, each tile's 36 points hold first its input channels and then, in their place, its output channels.
INLINE void convolution_3x3(NEAR const real *restrict in, const int in_side, const int inputs, NEAR real *restrict out,
                            const int side, const int outputs, const bool activate, WEIGHTS filters, WEIGHTS biases,
                            NEAR real *restrict points) {
    const int across = (side + 3) / 4, depth = inputs > outputs ? inputs : outputs;
    _Pragma("unroll 1") for (int first = 0; first < across * across; first += TILES) {
        const int tiles = TILES == 1 ? 1 : min(TILES, across * across - first);
        SHARE(task, tiles * inputs) {
            const int c = task % inputs, slot = TILES == 1 ? 0 : task / inputs, tile = first + slot;
            NEAR const real *corner = in + (tile / across * in_side + tile % across) * 4 * inputs + c;
            real v[36];
            EACH(y, 6) {
                EACH(x, 6) v[6 * y + x] = corner[(y * in_side + x) * inputs];
                into_6_points(v + 6 * y, 1);
            }
            EACH(x, 6) {
                into_6_points(v + x, 6);
                EACH(y, 6) points[(slot * 36 + 6 * y + x) * depth + c] = v[6 * y + x];
            }
        }
        WAIT_FOR_GROUP;
        SHARE(task, tiles * 36) {
            WEIGHTS w = filters + (TILES == 1 ? task : task % 36) * inputs * outputs;
            real sums[WIDEST];
            EACH(f, WIDEST) if (f < outputs) sums[f] = points[task * depth] * w[f];
            EACH(c, WIDEST) if (0 < c && c < inputs) EACH(f, WIDEST) if (f < outputs)
                sums[f] = times_plus(points[task * depth + c], w[c * outputs + f], sums[f]);
            EACH(f, WIDEST) if (f < outputs) points[task * depth + f] = sums[f];
        }
        WAIT_FOR_GROUP;
        SHARE(task, tiles * outputs) {
            const int f = task % outputs, slot = TILES == 1 ? 0 : task / outputs, tile = first + slot;
            const int top = tile / across * 4, left = tile % across * 4;
            real v[36];
            EACH(x, 6) {
                EACH(y, 6) v[6 * y + x] = points[(slot * 36 + 6 * y + x) * depth + f];
                if (x == 1) v[7] += biases[f];  // the point (1, 1) reaches every output with weight 1
                from_6_points(v + x, 6);
            }
            EACH(y, 4) if (side % 4 == 0 || y < 2 || top + y < side) {
                from_6_points(v + 6 * y, 1);
                EACH(x, 4) if (side % 4 == 0 || x < 2 || left + x < side)
                    out[((top + y) * side + left + x) * outputs + f] = activate ? leaky(v[6 * y + x]) : v[6 * y + x];
            }
        }
        WAIT_FOR_GROUP;
    }
}

// 3x3 pooling and then convolution 3's activation, from 12x12 to 4x4.
INLINE void pooling_2(NEAR const real *restrict in, NEAR real *restrict out) {
    SHARE(cell, 16) EACH(f, C3) {
        NEAR const real *corner = in + (cell / 4 * 12 + cell % 4) * 3 * C3 + f;
        real top = corner[0];
        EACH(i, 9) if (i) top = larger(top, corner[(i / 3 * 12 + i % 3) * C3]);
        out[cell * C3 + f] = leaky(top);
    }
    WAIT_FOR_GROUP;
}

// Convolution 4 and the fully connected layer, a row of cells at a time, into four parts of the log-odds.
// Softmax over two classes depends only on their difference, so the host subtracts one row of weights from the other.
INLINE void convolution_4_and_dense(NEAR const real *restrict in, WEIGHTS w, NEAR real *restrict parts) {
    SHARE(y, 4) {
        real sums[4][C4], part = 0.0f;
        EACH(x, 4) EACH(f, C4) sums[x][f] = w[BIASES_4 + f];
        for (int row = max(y - 1, 0); row <= min(y + 1, 3); row++) LOOP(c, C3) EACH(tap, 3) EACH(f, C4) {
            const float weight = w[FILTERS_4 + (((row - y + 1) * C3 + c) * 3 + tap) * C4 + f];
            EACH(x, 4) if (0 < x + tap && x + tap < 5)
                sums[x][f] = times_plus(in[(4 * row + x + tap - 1) * C3 + c], weight, sums[x][f]);
        }
        EACH(x, 4) EACH(f, C4) part = times_plus(leaky(sums[x][f]), w[DENSE + (4 * y + x) * C4 + f], part);
        parts[y] = part;
    }
    WAIT_FOR_GROUP;
}

// `scores` gets each window's log-odds in 65,536ths, as [stack][row][column][lane].
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void scan(global const level *restrict rgb, global const whole *restrict row_sums, WEIGHTS w, global real *scratch,
          global int *restrict scores, const int pitch, const int band_height, const int stride, const int rows,
          const int columns, const int strip, const int ring_pitch, const int stacks) {
    global real *ring = scratch + (size_t)get_group_id(0) * (RING_ROWS * ring_pitch + MAPS_SIZE);
#if LOCAL_MAPS
    local real maps[MAPS_SIZE];
#else
    global real *maps = ring + RING_ROWS * ring_pitch;
#endif
    NEAR real *pooled_1 = maps, *map_2 = pooled_1 + 18 * 18 * C1, *map_3 = map_2 + 14 * 14 * C2;
    NEAR real *pooled_2 = map_3 + 12 * 12 * C3, *parts = pooled_2 + 16 * C3, *points = parts + 4;
    SHARE(i, 18 * 18 * C1) pooled_1[i] = 0.0f;
    WAIT_FOR_GROUP;

    const int strips = (columns + strip - 1) / strip, rgb_pitch = (pitch + 8) * 3;
    for (int job = get_group_id(0); job < stacks * strips; job += get_num_groups(0)) {
        const int stack = job / strips, first = job % strips * strip, stop = min(first + strip, columns);
        // Tiles lie on the picture's own grid, so that rounding does not depend on how strips are cut.
        const int first_tile = first * stride / 4;
        global const level *picture = rgb + (size_t)stack * band_height * rgb_pitch;
        int ready = 0;
        LOOP(row, rows) {
            const int top = row * stride, from = max(ready, top), missing = top + POOLED_ROWS - from;
            const int blocks = missing > 0 ? missing / 4 + 1 : 0;
            int next_tile = first_tile;
            for (int column = first; column < stop; column++) {
                // A CPU computes only the tiles that this window adds, while they are in its nearest cache.
                const int left = column * stride, stop_tile = ((GROUP == 1 ? column : stop - 1) * stride + 31) / 4;
                next_tile = max(next_tile, left / 4);
                SHARE(task, blocks ? stop_tile - next_tile : 0) {
                    const int tile = next_tile + task;
                    convolution_1(picture + tile * 4 * 3, rgb_pitch, band_height - 1, from, blocks, stride % 2,
                                  w + FILTERS_1, ring + (tile - first_tile) * 4 * C1, ring_pitch);
                }
                next_tile = stop_tile;
                WAIT_FOR_GROUP;

                global const whole *sums = row_sums + ((size_t)(stack * band_height + top) * columns + column) * 2;
                finish_pooling_1(ring + (left - first_tile * 4) * C1, ring_pitch, top, sums, 2 * columns, w, pooled_1);
                convolution_3x3(pooled_1, 18, C1, map_2, 14, C2, true, w + FILTERS_2, w + BIASES_2, points);
                convolution_3x3(map_2, 14, C2, map_3, 12, C3, false, w + FILTERS_3, w + BIASES_3, points);
                pooling_2(map_3, pooled_2);
                convolution_4_and_dense(pooled_2, w, parts);
                SHARE(only, 1) {
                    const real odds = (parts[0] + parts[1]) + (parts[2] + parts[3]) + w[DENSE_BIAS];
                    const real bounded = smaller(larger(odds, (real)-127.0f), (real)127.0f);
                    STORE_LANES(to_whole(bounded * 65536.0f), scores + ((size_t)(stack * rows + row) * columns + column) * LANES);
                }
            }
            if (blocks) ready = from + 4 * blocks - stride % 2;
        }
    }
}
