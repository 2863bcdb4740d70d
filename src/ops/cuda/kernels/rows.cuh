// A chain of operations on rows. Each thread carries a piece of a row through the whole chain, and
// stores only what something else will read.
#pragma once

// Over the threads of a row. The whole block must call it.
DEVICE float sum_over_row(float value, int lanes, float *shared) {
    value = sum_across(value, min(lanes, (int)WARP));
    if (lanes <= WARP)
        return value;
    __syncthreads();
    if (lane() == 0)
        shared[warp()] = value;
    __syncthreads();
    int warps = lanes / WARP, first = warp() & -warps;
    float sum = 0;
    for (int i = first; i < first + warps; i++)
        sum += shared[i];
    return sum;
}

DEVICE void subtract(Piece &v, Span span, float mean) {
    UNROLLED (i, PIECE)
        v.at[i] = i < span.count ? v.at[i] - mean : 0;
}

RARELY Piece scattered(const Link &link, int row, Span span) {
    Piece sum = get(link.sum, row, span);
    for (int source = 0; source < link.a.rows; source++)
        if ((int)get_one(link.b, source, 0) == row) {
            Piece v = get(link.a, source, span);
            UNROLLED (i, PIECE)
                sum.at[i] += v.at[i];
        }
    return sum;
}

RARELY Piece sinusoid(const Link &link, int row, Span span) {
    Piece v;
    UNROLLED (i, PIECE) {
        int col = span.col + min(i, span.count - 1), wave = col / link.a.cols;
        float half_turns =
            2 * get_one(link.b, 0, wave / 2) * get_one(link.a, row, col % link.a.cols);
        v.at[i] = wave % 2 ? cospif(half_turns) : sinpif(half_turns);
    }
    return v;
}

// The operations that read elsewhere than their own piece, and so can only begin a chain.
DEVICE Piece begin_chain(const Task &task, int row, Span span) {
    const Link &link = task.links[0];
    switch (link.kind) {
    case OP_MAX_POOL:
        return max_pool(link, task.window, row, span);
    case OP_MAX_POOL_BACKWARD:
        return max_pool_backward(link, task.window, row, span);
    case OP_KEYPOINTS_BACKWARD:
        return keypoints_backward(link, task.window, row, span);
    case OP_UNFOLD:
        return task.by_lines ? window_line(link, task.window, row, span)
                             : unfolded(link, task.window, row, span);
    case OP_GATHER:
        return get(link.a, (int)get_one(link.b, row, 0), span);
    case OP_SCATTER_ADD:
        return scattered(link, row, span);
    default:
        return sinusoid(link, row, span);
    }
}

template <Activation KIND>
DEVICE void activate_piece(bool is_backward, const Piece &input, Piece &v) {
    if (is_backward) {
        UNROLLED (i, PIECE)
            v.at[i] *= activation_slope(KIND, input.at[i]);
    } else {
        UNROLLED (i, PIECE)
            v.at[i] = activate(KIND, v.at[i]);
    }
}

DEVICE void normalise(const Link &link, int lanes, int row, Span span, float *shared, Piece &v) {
    float share = 1.f / link.y.cols;
    subtract(v, span, 0); // earlier links may have left anything past the row's end
    subtract(v, span, share * sum_over_row(sum_of(v), lanes, shared));
    float scale = rsqrtf(share * sum_over_row(dot(v, v), lanes, shared) + link.offset);
    UNROLLED (i, PIECE)
        v.at[i] *= scale;
    if (span.count && span.col == 0)
        put_one(link.z, row, 0, scale);
}

DEVICE void normalise_backward(const Link &link, int lanes, int row, Span span, const Piece &output,
                               float *shared, Piece &v) {
    float share = 1.f / link.y.cols, scale = span.count ? get_one(link.c, row, 0) : 0;
    subtract(v, span, 0);
    float mean = share * sum_over_row(sum_of(v), lanes, shared);
    float along = share * sum_over_row(dot(v, output), lanes, shared);
    UNROLLED (i, PIECE)
        v.at[i] = (v.at[i] - mean - output.at[i] * along) * scale;
}

DEVICE void drop(const Link &link, int row, Span span, Piece &v) {
    uint32_t seed = (uint32_t)get_one(link.b, 0, 0);
    uint32_t first = link.first_index + (uint32_t)row * link.y.cols + span.col;
    float gain = 1 / (1 - link.offset);
    UNROLLED (i, PIECE)
        v.at[i] = dropout_keeps(seed, first + i, link.offset) ? v.at[i] * gain : 0;
}

DEVICE void continue_chain(const Link &link, int lanes, int row, Span span, float *shared,
                           Piece &v) {
    const Operand &term = link.kind == OP_SCALE_ADD ? link.c : link.sum;
    bool reads_b = link.b.data && link.kind != OP_DROPOUT;
    Fetched a = fetch(link.a, row, span),
            b = reads_b ? fetch(link.b, group_of(link.b, row), span) : Fetched{};
    Fetched added = fetch(term, group_of(term, row), span);
    if (!link.a.is_carried)
        v = unpack(link.a, a);
    Piece other = {};
    if (reads_b)
        other = unpack(link.b, b);

    if (link.kind == OP_SCALE_ADD && reads_b) {
        UNROLLED (i, PIECE)
            v.at[i] *= link.offset + other.at[i];
    } else if (link.kind == OP_ACTIVATE || link.kind == OP_ACTIVATE_BACKWARD) {
        bool is_backward = link.kind == OP_ACTIVATE_BACKWARD;
        if (link.activation == ACTIVATION_RELU)
            activate_piece<ACTIVATION_RELU>(is_backward, other, v);
        else if (link.activation == ACTIVATION_SILU)
            activate_piece<ACTIVATION_SILU>(is_backward, other, v);
        else
            activate_piece<ACTIVATION_GELU>(is_backward, other, v);
    } else if (link.kind == OP_NORM) {
        normalise(link, lanes, row, span, shared, v);
    } else if (link.kind == OP_NORM_BACKWARD) {
        normalise_backward(link, lanes, row, span, other, shared, v);
    } else if (link.kind == OP_DROPOUT) {
        drop(link, row, span, v);
    }

    if (term.data) {
        other = unpack(term, added);
        UNROLLED (i, PIECE)
            v.at[i] += other.at[i];
    }
}

DEVICE void run_rows(const Task &task, int block, float *shared) {
    const Operand &shape = task.links[0].y;
    unsigned lanes = task.lanes, pieces = shape.rows * lanes;
    bool has_begun = !takes_own_piece(task.links[0].kind);
    for (unsigned first = block * BLOCK_THREADS; first < pieces;
         first += task.blocks * BLOCK_THREADS) {
        unsigned piece = first + threadIdx.x, row = piece / lanes;
        Span span = span_at((piece - row * lanes) * PIECE, piece < pieces ? shape.cols : 0);
        Piece v = has_begun && span.count ? begin_chain(task, row, span) : Piece{};
        for (int i = 0; i < task.link_count; i++) {
            if (i > 0 || !has_begun)
                continue_chain(task.links[i], lanes, row, span, shared, v);
            put(task.links[i].y, row, span, v);
        }
    }
}
