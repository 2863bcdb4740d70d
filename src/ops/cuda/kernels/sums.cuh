// Sums over rows, the loss, and the optimiser. Each sums in a fixed order.
#pragma once

// A block takes some columns of one group. Its threads lie `lanes` across, and share the rows.
DEVICE void run_group_sum(const Task &task, int block, float *shared) {
    constexpr int AT_ONCE = 4;
    const Link &link = task.links[0];
    int width = task.lanes * PIECE, tiles = (link.y.cols + width - 1) / width,
        slices = BLOCK_THREADS / task.lanes;
    int group = block / tiles, first_col = block % tiles * width, run = link.a.rows / link.y.rows;
    Span span = span_at(first_col + threadIdx.x % task.lanes * PIECE, link.y.cols);

    Piece sum = {};
    int row = group * run + threadIdx.x / task.lanes, end = (group + 1) * run;
    for (; link.b.data && row < end; row += slices) {
        Fetched a = fetch(link.a, row, span), b = fetch(link.b, row, span);
        Piece v = unpack(link.a, a), factor = unpack(link.b, b);
        UNROLLED (i, PIECE)
            sum.at[i] += v.at[i] * factor.at[i];
    }
    for (; row < end; row += AT_ONCE * slices) {
        Fetched fetched[AT_ONCE];
        UNROLLED (k, AT_ONCE)
            fetched[k] = fetch(link.a, row + k * slices, row + k * slices < end ? span : Span{});
        UNROLLED (k, AT_ONCE) {
            Piece v = unpack(link.a, fetched[k]);
            UNROLLED (i, PIECE)
                sum.at[i] += v.at[i];
        }
    }
    ((Piece *)shared)[threadIdx.x] = sum;
    __syncthreads();

    int col = first_col + threadIdx.x;
    if ((int)threadIdx.x >= width || col >= link.y.cols)
        return;
    float total = link.sum.data ? get_one(link.sum, group, col) : 0;
    for (int slice = 0; slice < slices; slice++)
        total += shared[slice * width + threadIdx.x];
    put_one(link.y, group, col, total);
}

// A warp takes a row.
DEVICE void run_loss(const Task &task, int block) {
    const Link &link = task.links[0];
    int row = block * WARPS + warp(), cols = row < link.y.rows ? link.y.cols : 0;
    float share = link.offset / ((float)link.y.rows * link.y.cols), squares = 0;
    for (int col = lane() * PIECE; col < cols; col += WARP * PIECE) {
        Span span = span_at(col, cols);
        Fetched a = fetch(link.a, row, span), b = fetch(link.b, row, span);
        Piece miss = unpack(link.a, a), target = unpack(link.b, b);
        UNROLLED (i, PIECE) {
            miss.at[i] -= target.at[i];
            squares += miss.at[i] * miss.at[i];
            miss.at[i] *= 2 * share;
        }
        put(link.y, row, span, miss);
    }
    squares = sum_across(squares, WARP);
    if (cols && lane() == 0)
        put_one(link.z, row, 0, squares * share);
}

DEVICE void run_adamw(const Task &task, int block) {
    const Link &link = task.links[0];
    AdamSettings s = *(const AdamSettings *)link.b.data;
    float kept = 1 - s.rate * s.weight_decay, step = s.rate / s.correction1,
          unbias = 1 / s.correction2;
    for (int64_t col = (block * BLOCK_THREADS + threadIdx.x) * PIECE; col < link.y.cols;
         col += task.blocks * BLOCK_THREADS * PIECE) {
        Span span = span_at(col, link.y.cols);
        Fetched a = fetch(link.a, 0, span), y = fetch(link.y, 0, span), z[ADAM_STATE_ROWS];
        UNROLLED (row, ADAM_STATE_ROWS)
            z[row] = fetch(link.z, row, span);
        Piece gradient = unpack(link.a, a), weight, mean, square, average;
        UNROLLED (i, PIECE) { // the weights and the state are always float32
            float g = gradient.at[i];
            mean.at[i] = s.beta1 * __uint_as_float(z[ADAM_MEAN].words[i]) + (1 - s.beta1) * g;
            square.at[i] =
                s.beta2 * __uint_as_float(z[ADAM_SQUARE].words[i]) + (1 - s.beta2) * g * g;
            weight.at[i] =
                kept * __uint_as_float(y.words[i]) -
                step * __fdividef(mean.at[i], sqrtf(square.at[i] * unbias) + ADAM_EPSILON);
            average.at[i] =
                weight.at[i] +
                s.average_decay * (__uint_as_float(z[ADAM_AVERAGE].words[i]) - weight.at[i]);
        }
        put(link.y, 0, span, weight);
        put(link.c, 0, span, weight);
        put(link.z, ADAM_MEAN, span, mean);
        put(link.z, ADAM_SQUARE, span, square);
        put(link.z, ADAM_AVERAGE, span, average);
    }
}
