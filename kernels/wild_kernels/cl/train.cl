// Backpropagation through the network of Table I, with one example in each of 16 lanes on every device, so that sums
// keep their order. Weights lie as in the model: filters are [out][in][row][column]. Maps are [row][column][channel].

#define MAP global real *restrict
#define WEIGHTS global const float *restrict
#define MOST_FILTERS 10  // in registers at once

INLINE float across_lanes(real v) {
    const float8 a = v.lo + v.hi;
    const float4 b = a.lo + a.hi;
    return (b.x + b.z) + (b.y + b.w);
}

INLINE real slope(real activation, real gradient) { return activation > 0.0f ? gradient : gradient * LEAK; }

// A convolution without padding. Forwards it adds biases and activates. Backwards, `in` is the gradient at a layer's
// output with zeros around it, and the same filters are read flipped, with inputs and outputs exchanged.
INLINE void convolve(MAP in, const int inputs, MAP out, const int side, const int out_side, const int outputs,
                     const int size, WEIGHTS filters, const bool forwards) {
    const int in_side = side + size - 1, run = side % 4 == 0 && outputs <= 6 ? 4 : 2;
    LOOP(y, side) LOOP(step, side / run) LOOP(part, (outputs + MOST_FILTERS - 1) / MOST_FILTERS) {
        const int left = step * run, first = outputs <= MOST_FILTERS ? 0 : min(part * MOST_FILTERS, outputs - MOST_FILTERS);
        real sums[4][MOST_FILTERS];
        EACH(x, 4) EACH(f, MOST_FILTERS) if (x < run && f < outputs)
            sums[x][f] = forwards ? filters[outputs * inputs * size * size + first + f] : 0.0f;
        LOOP(row, size) LOOP(column, size) _Pragma("unroll 3") for (int c = 0; c < inputs; c++) {
            const int tap = row * size + column;
            EACH(f, MOST_FILTERS) if (f < outputs) {
                const float weight = forwards ? filters[((first + f) * inputs + c) * size * size + tap]
                                              : filters[(c * outputs + first + f + 1) * size * size - 1 - tap];
                EACH(x, 4) if (x < run)
                    sums[x][f] = times_plus(in[((y + row) * in_side + left + x + column) * inputs + c], weight, sums[x][f]);
            }
        }
        EACH(x, 4) EACH(f, MOST_FILTERS) if (x < run && f < outputs)
            out[(y * out_side + left + x) * outputs + first + f] = forwards ? leaky(sums[x][f]) : sums[x][f];
    }
}

// The gradient of a convolution's filters and biases, from its input and the gradient at its output.
INLINE void filter_gradient(MAP in, const int inputs, MAP back, const int side, const int back_side, const int outputs,
                            const int size, global float *restrict gradient) {
    const int in_side = side + size - 1, most = size == 5 ? 3 : outputs <= 7 ? 7 : 5, block = outputs < most ? outputs : most;
    LOOP(part, (outputs + block - 1) / block) LOOP(c, inputs) LOOP(row, size) {
        const int first = min(part * block, outputs - block);
        real sums[5][7];
        EACH(tap, 5) EACH(f, 7) sums[tap][f] = 0.0f;
        LOOP(y, side) _Pragma("unroll 2") for (int x = 0; x < side; x++) EACH(f, 7) if (f < block) {
            const real g = back[(y * back_side + x) * outputs + first + f];
            EACH(tap, 5) if (tap < size) sums[tap][f] = fma(in[((y + row) * in_side + x + tap) * inputs + c], g, sums[tap][f]);
        }
        EACH(tap, 5) EACH(f, 7) if (tap < size && f < block)
            gradient[(((first + f) * inputs + c) * size + row) * size + tap] = across_lanes(sums[tap][f]);
    }
    LOOP(f, outputs) {
        real sum = 0.0f;
        LOOP(y, side) LOOP(x, side) sum += back[(y * back_side + x) * outputs + f];
        gradient[outputs * inputs * size * size + f] = across_lanes(sum);
    }
}

// `out` has a border of one cell.
INLINE void pool(MAP in, MAP out, const int side, const int channels, const int size) {
    LOOP(y, side) LOOP(x, side) LOOP(c, channels) {
        global const real *corner = in + (y * side * size + x) * size * channels + c;
        real top = corner[0];
        EACH(i, 9) if (i < size * size) top = larger(top, corner[(i / size * side * size + i % size) * channels]);
        out[((y + 1) * (side + 2) + x + 1) * channels + c] = top;
    }
}

// Back through a pooling and the activation before it: the gradient goes to the first cell that held the maximum.
INLINE void unpool(global real *in, MAP pooled, MAP back, global real *out, const int out_side, const int side,
                   const int channels, const int size) {
    LOOP(y, side) LOOP(x, side) LOOP(c, channels) {
        const real top = pooled[((y + 1) * (side + 2) + x + 1) * channels + c];
        real unspent = slope(top, back[(y * side + x) * channels + c]);
        EACH(i, 9) if (i < size * size) {
            const int row = y * size + i / size, column = x * size + i % size;
            const real given = in[(row * side * size + column) * channels + c] == top ? unspent : 0.0f;
            out[(row * out_side + column) * channels + c] = given;
            unspent -= given;
        }
    }
}

INLINE real logistic(real odds) {
    // exp(-odds) as the 1,024th power of a short series.
    const real step = smaller(larger(odds, -30.0f), 30.0f) * (-1.0f / 1024);
    real less_one = step * fma(step, fma(step, fma(step, 1.0f / 24, 1.0f / 6), 0.5f), 1.0f);
    EACH(i, 4) less_one = fma(less_one, less_one, less_one + less_one);
    real power = less_one + 1.0f;
    EACH(i, 6) power *= power;
    return inverse(power + 1.0f);
}

// The gradient of the weighted cross-entropy for each of a step's `stacks` stacks of examples, and their log-odds.
// `scratch` starts as zeros, and the borders of its maps stay so.
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void learn(const int step, const int stacks, global const int *bank, global const real *examples, WEIGHTS w,
           global real *scratch, global float *gradients, global real *scores) {
    global real *window = scratch + get_group_id(0) * SCRATCH_SIZE, *map_1 = window + 32 * 32 * 3;
    global real *pooled_1 = map_1 + 28 * 28 * C1, *map_2 = pooled_1 + 16 * 16 * C1, *map_3 = map_2 + 14 * 14 * C2;
    global real *pooled_2 = map_3 + 12 * 12 * C3, *map_4 = pooled_2 + 6 * 6 * C3, *back_4 = map_4 + 4 * 4 * C4;
    global real *back_3 = back_4 + 6 * 6 * C4, *back_2 = back_3 + 16 * 16 * C3, *back_pooled = back_2 + 16 * 16 * C2;

    for (int stack = get_group_id(0); stack < stacks; stack += get_num_groups(0)) {
        global const real *fields = examples + (size_t)(step * stacks + stack) * FIELDS;
        global float *gradient = gradients + stack * PARAMETERS;
        make_examples(bank, fields, window);
        convolve(window, 3, map_1, 28, 28, C1, 5, w + CONV1, true);
        pool(map_1, pooled_1, 14, C1, 2);
        convolve(pooled_1, C1, map_2, 14, 14, C2, 3, w + CONV2, true);
        convolve(map_2, C2, map_3, 12, 12, C3, 3, w + CONV3, true);
        pool(map_3, pooled_2, 4, C3, 3);
        convolve(pooled_2, C3, map_4, 4, 4, C4, 3, w + CONV4, true);

        global const float *other = w + DENSE, *animal = other + 16 * C4, *biases = animal + 16 * C4;
        real odds = biases[1] - biases[0];
        LOOP(i, 16 * C4) odds = times_plus(map_4[i % 16 * C4 + i / 16], animal[i] - other[i], odds);
        scores[step * stacks + stack] = odds;
        // An example that is already certain would only send denormal numbers through the layers.
        real error = logistic(odds) - fields[LABEL];
        error = fabs(error) < 1e-7f ? 0.0f : error * fields[WEIGHT];

        LOOP(i, 16 * C4) {
            const int cell = i % 16, f = i / 16;
            const float sum = across_lanes(map_4[cell * C4 + f] * error);
            gradient[DENSE + i] = -sum, gradient[DENSE + 16 * C4 + i] = sum;
            back_4[((cell / 4 + 1) * 6 + cell % 4 + 1) * C4 + f] = slope(map_4[cell * C4 + f], error * (animal[i] - other[i]));
        }
        gradient[DENSE + 32 * C4] = -across_lanes(error), gradient[DENSE + 32 * C4 + 1] = across_lanes(error);

        filter_gradient(pooled_2, C3, back_4 + 7 * C4, 4, 6, C4, 3, gradient + CONV4);
        convolve(back_4, C4, back_pooled, 4, 4, C3, 3, w + CONV4, false);
        unpool(map_3, pooled_2, back_pooled, back_3 + 34 * C3, 16, 4, C3, 3);
        filter_gradient(map_2, C2, back_3 + 34 * C3, 12, 16, C3, 3, gradient + CONV3);
        convolve(back_3, C3, back_2 + 17 * C2, 14, 16, C2, 3, w + CONV3, false);
        LOOP(y, 14) LOOP(i, 14 * C2) {
            global real *back = back_2 + (16 * y + 17) * C2 + i;
            *back = slope(map_2[14 * y * C2 + i], *back);
        }
        filter_gradient(pooled_1, C1, back_2 + 17 * C2, 14, 16, C2, 3, gradient + CONV2);
        convolve(back_2, C2, back_pooled, 14, 14, C1, 3, w + CONV2, false);
        unpool(map_1, pooled_1, back_pooled, map_1, 28, 14, C1, 2);
        filter_gradient(window, 3, map_1, 28, 28, C1, 5, gradient + CONV1);
    }
}

// The paper's initial weights give log-odds in the hundreds, and without this limit its first steps diverge.
#define LONGEST_GRADIENT 10.0f

// One step: Nesterov momentum with L2, or Adam with decoupled decay if `forgetting` is above zero.
// `state` is the velocities, then the mean squares, then 1 for each weight that decays and 0 for each bias.
kernel void update(const float rate, const int stacks, const float momentum, const float forgetting, const float decay,
                   global real *gradients, global real *weights, global real *state) {
    const int count = PARAMETERS / LANES;
    real squares = 1e-12f;
    LOOP(i, count) {
        for (int stack = 1; stack < stacks; stack++) gradients[i] += gradients[stack * count + i];
        squares = fma(gradients[i], gradients[i], squares);
    }
    const real brake = smaller(inverse_root((real)across_lanes(squares)) * LONGEST_GRADIENT, 1.0f);
    LOOP(i, count) {
        const real gradient = gradients[i] * brake;
        real move;
        const real pull = weights[i] * decay * state[2 * count + i];
        if (forgetting > 0) {
            state[i] = between(gradient, state[i], momentum);
            state[count + i] = between(state[count + i], fma(gradient, gradient, 1e-16f), forgetting);
            move = fma(state[i], inverse_root(state[count + i]), pull);
        } else {
            state[i] = times_plus(state[i], momentum, gradient + pull);
            move = times_plus(state[i], momentum, gradient + pull);
        }
        weights[i] = times_plus(move, -rate, weights[i]);
        // What has decayed to nothing is zero, not denormal.
        state[i] = fabs(state[i]) < 1e-20f ? 0.0f : state[i];
        weights[i] = fabs(weights[i]) < 1e-9f ? 0.0f : weights[i];
    }
}
