// The linear layers and convolutions of a policy call, on tensor cores.
//
// There are few rows, so the time goes in waiting for memory. A block therefore takes a small
// square of the result, and its warps share the depth. They read their weights straight into
// registers, the first of them before the inputs are even ready. A lane takes a piece of each row,
// which is not the order that the instruction expects, but is the same for inputs and weights.
#pragma once

// Where a row's inputs lie. A plain matrix is pictures of one pixel.
struct RowSource {
    int64_t index; // of the window's corner
    int y, x;
};

template <int TILE> struct Linear {
    static constexpr int DOWN = TILE / 16, ACROSS = TILE / PACKED_ROWS;
    static constexpr int STEPS = 64 / TILE; // that a warp has on their way at once
    static constexpr int ROUND = STEPS * WARPS * PACKED_DEPTH; // inputs that the block then has
    static constexpr int PITCH = ROUND + PACKED_DEPTH; // of staged rows, to spread the banks
    static constexpr int PAIRS = TILE * TILE / 2,
                         OWN_PAIRS = (PAIRS + BLOCK_THREADS - 1) / BLOCK_THREADS;
    static_assert(MAX_FUSED_NORM <= ROUND);

    struct Shared {
        union {
            uint16_t staged[TILE][PITCH];
            float2 sums[WARPS][PAIRS];
        };
        RowSource rows[TILE];
    };
    static_assert(sizeof(Shared) <= SHARED_FLOATS * sizeof(float));

    const Task &task;
    const Link &product;
    const Operand &input;
    Shared &shared;
    Window window;
    int first_row, first_col, rows, depth, steps;
    float sums[DOWN * ACROSS][4] = {};

    __device__ Linear(const Task &t, int block, float *memory)
        : task(t), product(t.links[t.head]), input(t.links[0].a), shared(*(Shared *)memory) {
        int across = (product.y.cols + TILE - 1) / TILE;
        window = t.links[0].kind == OP_UNFOLD ? t.window : Window{1, 1, 1, 1, 0};
        first_row = block / across * TILE;
        first_col = block % across * TILE;
        rows = min(TILE, product.y.rows - first_row);
        depth = product.b.cols;
        steps = (depth + PACKED_DEPTH - 1) / PACKED_DEPTH;
    }

    __device__ void locate_rows() {
        if (int row = threadIdx.x; row < TILE) {
            Spot corner = window_corner(window, first_row + row);
            shared.rows[row] = {
                index_of(input, row_of(window, corner.picture, corner.y, corner.x), 0),
                row < rows ? corner.y : window.height, corner.x};
        }
        __syncthreads();
    }

    __device__ const uint4 *weights_at(int step, int tile) {
        return (const uint4 *)product.b.data +
               ((int64_t)(first_col / PACKED_ROWS + tile) * steps + step) * WARP + lane();
    }

    __device__ void fetch_weights(int first_step, uint4 (&weights)[STEPS][ACROSS]) {
        UNROLLED (s, STEPS)
            if (int step = first_step + s * WARPS + warp(); step < steps)
                UNROLLED (tile, ACROSS)
                    weights[s][tile] = __ldg(weights_at(step, tile));
    }

    // The blocks that read the same weights share the asking.
    __device__ void prefetch_later_weights() {
        int down = (product.y.rows + TILE - 1) / TILE;
        for (int step = (STEPS + first_row / TILE) * WARPS + warp(); step < steps;
             step += down * WARPS)
            UNROLLED (tile, ACROSS)
                prefetch(weights_at(step, tile));
    }

    // Of number k of a row: its pixel in the window, and how far it lies from the corner.
    __device__ RowSource offset_of(int k) {
        auto quotient = [](int a, int b) { return (int)__fdividef(a + 0.5f, b); }; // both are small
        int place = quotient(k, input.cols), y = quotient(place, window.size),
            x = place - y * window.size;
        return {index_of(input, y * window.width + x, k - place * input.cols), y, x};
    }

    __device__ void fetch_inputs(int first_step, uint4 (&inputs)[STEPS][2 * DOWN]) {
        UNROLLED (s, STEPS)
            if (int step = first_step + s * WARPS + warp(); step < steps) {
                RowSource offset = offset_of(step * PACKED_DEPTH + lane() % 4 * PIECE);
                UNROLLED (half, 2 * DOWN) {
                    RowSource row = shared.rows[half * 8 + lane() / 4];
                    inputs[s][half] = {};
                    if (is_inside(window, row.y + offset.y, row.x + offset.x))
                        inputs[s][half] = *(const uint4 *)((const uint16_t *)input.data +
                                                           row.index + offset.index);
                }
            }
    }

    // Inputs of any precision and alignment, a number at a time.
    __device__ void stage_plainly(int first) {
        for (int k = first + threadIdx.x; k < min(first + ROUND, steps * PACKED_DEPTH);
             k += BLOCK_THREADS) {
            RowSource offset = offset_of(k);
            for (int top = 0; top < rows; top += 16) {
                uint32_t fetched[16];
                UNROLLED (i, 16) {
                    RowSource row = shared.rows[top + i];
                    bool exists =
                        k < depth && is_inside(window, row.y + offset.y, row.x + offset.x);
                    fetched[i] = exists ? fetch_one(input, row.index + offset.index) : 0;
                }
                UNROLLED (i, 16)
                    shared.staged[top + i][k - first] =
                        pack_pair(ELEMENT_HALF, unpack_one(input.element, fetched[i]), 0);
            }
        }
    }

    // A warp normalises a row, or scales and shifts it, or both.
    __device__ void stage_modulated() {
        constexpr int PIECES = MAX_FUSED_NORM / WARP / PIECE;
        const Link &norm = task.links[0], &scaling = task.links[task.head - 1];
        for (int row = warp(); row < rows; row += WARPS) {
            int own = first_row + row;
            Span spans[PIECES];
            Fetched a[PIECES], b[PIECES], c[PIECES];
            Piece v[PIECES];
            UNROLLED (p, PIECES) {
                spans[p] = span_at((p * WARP + lane()) * PIECE, depth);
                a[p] = fetch_aligned(input, own, spans[p]);
                b[p] = fetch_aligned(scaling.b, group_of(scaling.b, own), spans[p]);
                c[p] = fetch_aligned(scaling.c, group_of(scaling.c, own), spans[p]);
            }
            float sum = 0, squares = 0, scale = 1;
            UNROLLED (p, PIECES)
                sum += sum_of(v[p] = unpack(input, a[p]));
            if (norm.kind == OP_NORM) {
                float mean = sum_across(sum, WARP) / depth;
                UNROLLED (p, PIECES) {
                    subtract(v[p], spans[p], mean);
                    squares += dot(v[p], v[p]);
                }
                scale = rsqrtf(sum_across(squares, WARP) / depth + norm.offset);
            }
            UNROLLED (p, PIECES) {
                Piece factor = unpack(scaling.b, b[p]), term = unpack(scaling.c, c[p]);
                UNROLLED (i, PIECE)
                    v[p].at[i] = scale_add(scaling, v[p].at[i] * scale, factor.at[i], term.at[i]);
                *(uint4 *)&shared.staged[row][spans[p].col] = pack_piece(ELEMENT_HALF, v[p]);
            }
        }
    }

    // Rows past the last hold anything, which reaches only their own sums.
    __device__ void read_staged(uint4 (&inputs)[STEPS][2 * DOWN]) {
        __syncthreads();
        UNROLLED (s, STEPS)
            UNROLLED (half, 2 * DOWN)
                inputs[s][half] =
                    *(const uint4 *)&shared
                         .staged[half * 8 + lane() / 4]
                                [(s * WARPS + warp()) * PACKED_DEPTH + lane() % 4 * PIECE];
        __syncthreads();
    }

    // Two neighbouring numbers of the result, numbered as the instruction leaves them.
    struct Pair {
        int row, col, count;
        uint32_t bias[2], factor[2], term[2];
    };

    __device__ Pair fetch_pair(int index, const Link *scaling) {
        int half = index / WARP % 2, tile = index / (2 * WARP);
        Pair pair = {first_row + tile / ACROSS * 16 + half * 8 + lane() / 4,
                     first_col + tile % ACROSS * PACKED_ROWS + lane() % 4 * 2};
        pair.count = index < PAIRS && pair.row < product.y.rows ? product.y.cols - pair.col : 0;
        auto fetch_from = [&pair](const Operand &m, uint32_t (&bits)[2]) {
            int64_t first = index_of(m, group_of(m, pair.row), pair.col);
            UNROLLED (i, 2)
                bits[i] = m.data && i < pair.count ? fetch_one(m, first + i) : 0;
        };
        fetch_from(product.c, pair.bias);
        if (scaling) {
            fetch_from(scaling->b, pair.factor);
            fetch_from(scaling->c, pair.term);
        }
        return pair;
    }

    __device__ void finish_pair(int index, const Pair &pair, const Link *scaling) {
        const Link &last = task.links[task.link_count - 1];
        if (pair.count <= 0)
            return;
        float totals[2] = {};
        UNROLLED (other, WARPS)
            totals[0] += shared.sums[other][index].x, totals[1] += shared.sums[other][index].y;
        UNROLLED (i, 2) {
            float v = totals[i] + __uint_as_float(pair.bias[i]);
            if (scaling)
                v = scale_add(*scaling, v, unpack_one(scaling->b.element, pair.factor[i]),
                              unpack_one(scaling->c.element, pair.term[i]));
            if (i < pair.count)
                put_one(last.y, pair.row, pair.col + i,
                        last.kind == OP_ACTIVATE ? activate(last.activation, v) : v);
        }
    }

    __device__ void multiply(int first_step, const uint4 (&inputs)[STEPS][2 * DOWN],
                             const uint4 (&weights)[STEPS][ACROSS]) {
        UNROLLED (s, STEPS)
            if (first_step + s * WARPS + warp() < steps)
                UNROLLED (tile, DOWN * ACROSS) {
                    uint4 upper = inputs[s][tile / ACROSS * 2],
                          lower = inputs[s][tile / ACROSS * 2 + 1], w = weights[s][tile % ACROSS];
                    multiply_tile(sums[tile], {upper.x, lower.x, upper.y, lower.y}, {w.x, w.y});
                    multiply_tile(sums[tile], {upper.z, lower.z, upper.w, lower.w}, {w.z, w.w});
                }
    }

    __device__ void run() {
        uint4 weights[STEPS][ACROSS] = {};
        const Link *next = &product + 1;
        const Link *scaling =
            task.head + 1 < task.link_count && next->kind == OP_SCALE_ADD ? next : nullptr;
        bool is_modulated = task.head > 0 && task.links[0].kind != OP_UNFOLD;
        bool is_ready =
            input.element == ELEMENT_HALF && input.in_pieces && depth % PACKED_DEPTH == 0;
        fetch_weights(0, weights);
        prefetch_later_weights();
        locate_rows();
        wait_for_inputs();

        // A small tile leaves registers to hold what the last step needs, fetched early.
        Pair pairs[OWN_PAIRS];
        if (TILE == SMALL_TILE)
            pairs[0] = fetch_pair(threadIdx.x, scaling);
        if (is_modulated) {
            uint4 inputs[STEPS][2 * DOWN];
            stage_modulated();
            read_staged(inputs);
            multiply(0, inputs, weights);
        } else {
            for (int first = 0; first < steps; first += STEPS * WARPS) {
                uint4 inputs[STEPS][2 * DOWN] = {};
                if (is_ready) {
                    fetch_inputs(first, inputs);
                } else {
                    stage_plainly(first * PACKED_DEPTH);
                    read_staged(inputs);
                }
                multiply(first, inputs, weights);
                fetch_weights(first + STEPS * WARPS, weights);
            }
        }
        if (TILE == LARGE_TILE)
            UNROLLED (i, OWN_PAIRS)
                pairs[i] = fetch_pair(i * BLOCK_THREADS + threadIdx.x, scaling);

        UNROLLED (half, 2 * DOWN * ACROSS)
            shared.sums[warp()][half * WARP + lane()] = {sums[half / 2][half % 2 * 2],
                                                         sums[half / 2][half % 2 * 2 + 1]};
        __syncthreads();
        UNROLLED (i, OWN_PAIRS)
            finish_pair(i * BLOCK_THREADS + threadIdx.x, pairs[i], scaling);
    }
};
