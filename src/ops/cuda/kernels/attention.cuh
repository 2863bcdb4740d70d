// Attention over the few tokens of a chunk. A block takes one head of one sequence.
#pragma once

struct Head {
    int tokens, size, pitch;
    int first_row, first_col; // in operands that have the heads side by side
    float *q, *k, *v, *out;   // (tokens, pitch), with zeros after `size`
    float *weights, *scores;  // (tokens, tokens)
};

// Copies the head's columns of q, k and v, and of `out` if it has data.
DEVICE void load_head(const Head &h, const Operand &qkv, const Operand &out) {
    int across = divide_up(h.size, PIECE), pieces = h.tokens * across,
        count = (out.data ? 4 : 3) * pieces;
    constexpr int AT_ONCE = 2;
    for (int first = threadIdx.x; first < count; first += AT_ONCE * BLOCK_THREADS) {
        Fetched fetched[AT_ONCE];
        int lines[AT_ONCE], cols[AT_ONCE];
        UNROLLED (k, AT_ONCE) {
            int piece = first + k * BLOCK_THREADS, line = lines[k] = piece / across,
                part = line / h.tokens;
            Span span =
                span_at(cols[k] = (piece - line * across) * PIECE, piece < count ? h.size : 0);
            span.col += h.first_col + part % 3 * (qkv.cols / 3);
            fetched[k] = fetch(part < 3 ? qkv : out, h.first_row + line - part * h.tokens, span);
        }
        UNROLLED (k, AT_ONCE)
            if (first + k * BLOCK_THREADS < count) {
                Piece v = unpack(lines[k] < 3 * h.tokens ? qkv : out, fetched[k]);
                float4 *to = (float4 *)(h.q + lines[k] * h.pitch + cols[k]);
                to[0] = {v.at[0], v.at[1], v.at[2], v.at[3]};
                to[1] = {v.at[4], v.at[5], v.at[6], v.at[7]};
            }
    }
}

// scores = a bᵀ
DEVICE void compare_tokens(const Head &h, const float *a, const float *b) {
    for (int i = threadIdx.x; i < h.tokens * h.tokens; i += BLOCK_THREADS) {
        const float4 *left = (const float4 *)(a + i / h.tokens * h.pitch),
                     *right = (const float4 *)(b + i % h.tokens * h.pitch);
        float4 sums = {};
#pragma unroll 4
        for (int j = 0; j < (h.size + 3) / 4; j++) {
            float4 l = left[j], r = right[j];
            sums = {sums.x + l.x * r.x, sums.y + l.y * r.y, sums.z + l.z * r.z, sums.w + l.w * r.w};
        }
        h.scores[i] = (sums.x + sums.y) + (sums.z + sums.w);
    }
}

// The head's columns of y, from `first_col` on = shares × rows, or sharesᵀ × rows.
DEVICE void mix_tokens(const Head &h, const Operand &y, int first_col, const float *shares,
                       bool transposed, const float *rows) {
    int across = divide_up(h.size, PIECE), step = transposed ? h.tokens : 1;
    for (int piece = threadIdx.x; piece < h.tokens * across; piece += BLOCK_THREADS) {
        int token = piece / across;
        Span span = span_at((piece - token * across) * PIECE, h.size);
        const float *share = shares + (transposed ? token : token * h.tokens);
        Piece sum = {};
#pragma unroll 4
        for (int j = 0; j < h.tokens; j++) {
            const float4 *row = (const float4 *)(rows + j * h.pitch + span.col);
            float4 low = row[0], high = row[1];
            Piece v = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
            UNROLLED (i, PIECE)
                sum.at[i] += share[j * step] * v.at[i];
        }
        span.col += first_col + h.first_col;
        put(y, h.first_row + token, span, sum);
    }
}

// Half a warp takes a row of the scores. Backward, they hold the weights' gradient.
DEVICE void softmax(const Head &h, const Link &link, int block) {
    constexpr int LANES = WARP / 2;
    float scale = rsqrtf(h.size);
    for (int first = 0; first < h.tokens; first += BLOCK_THREADS / LANES) {
        int token = first + threadIdx.x / LANES, end = token < h.tokens ? h.tokens : 0,
            begin = threadIdx.x % LANES;
        float *scores = h.scores + token * h.tokens, *weights = h.weights + token * h.tokens,
              largest = -INFINITY, total = 0;
        if (link.kind == OP_ATTENTION) {
            for (int j = begin; j < end; j += LANES)
                largest = fmaxf(largest, scores[j]);
            largest = max_across(largest, LANES);
            for (int j = begin; j < end; j += LANES)
                total += weights[j] = __expf((scores[j] - largest) * scale);
            total = sum_across(total, LANES);
            for (int j = begin; j < end; j += LANES)
                put_one(link.z, block * h.tokens + token, j, weights[j] /= total);
        } else {
            for (int j = begin; j < end; j += LANES)
                total += scores[j] * weights[j];
            total = sum_across(total, LANES);
            for (int j = begin; j < end; j += LANES)
                scores[j] = (scores[j] - total) * weights[j] * scale;
        }
    }
}

DEVICE void run_attention(const Task &task, int block, float *shared) {
    const Link &link = task.links[0];
    bool is_forward = link.kind == OP_ATTENTION;
    const Operand &qkv = is_forward ? link.a : link.b;
    int tokens = (is_forward ? link.z : link.c).cols, width = qkv.cols / 3,
        size = width / task.heads;
    int pitch = attention_pitch(size), part = tokens * pitch;
    float *q = task.scratch ? task.scratch + block * attention_floats(tokens, size) : shared;
    Head h = {tokens,
              size,
              pitch,
              block / task.heads * tokens,
              block % task.heads * size,
              q,
              q + part,
              q + 2 * part,
              q + 3 * part,
              q + 4 * part,
              q + 4 * part + tokens * tokens};

    for (int i = threadIdx.x; !is_forward && i < tokens * tokens; i += BLOCK_THREADS)
        h.weights[i] = get_one(link.c, block * tokens + i / tokens, i % tokens);
    load_head(h, qkv, is_forward ? link.sum : link.a); // forward, there is no fourth
    __syncthreads();
    compare_tokens(h, is_forward ? h.q : h.out, is_forward ? h.k : h.v);
    __syncthreads();
    softmax(h, link, block);
    __syncthreads();
    // Forward, weights × v. Backward, scores × k, scoresᵀ × q and weightsᵀ × out.
    for (int i = 0; i < (is_forward ? 1 : 3); i++)
        mix_tokens(h, link.y, i * width, is_forward || i == 2 ? h.weights : h.scores, i > 0,
                   is_forward ? h.v
                   : i == 0   ? h.k
                   : i == 1   ? h.q
                              : h.out);
}
