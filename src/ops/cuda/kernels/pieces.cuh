// Reading and writing operands of any precision, and sums across threads.
//
// Reading is in two halves, `fetch` and `unpack`, so that a thread can have several reads on their
// way before it waits for any.
#pragma once

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

DEVICE int lane() {
    return threadIdx.x % WARP;
}

DEVICE int warp() {
    return threadIdx.x / WARP;
}

DEVICE int64_t index_of(const Operand &m, int row, int col) {
    return (int64_t)row * m.stride + col;
}

// The operand's row that serves this row of the output.
DEVICE int group_of(const Operand &m, int row) {
    return m.run > 1 ? (unsigned)row / m.run : row;
}

DEVICE uint32_t fetch_one(const Operand &m, int64_t index) {
    if (m.element == ELEMENT_FLOAT)
        return ((const uint32_t *)m.data)[index];
    if (m.element == ELEMENT_BYTE)
        return ((const uint8_t *)m.data)[index];
    return ((const uint16_t *)m.data)[index];
}

DEVICE float unpack_one(int element, uint32_t bits) {
    if (element == ELEMENT_HALF)
        return __half2float(__ushort_as_half((uint16_t)bits));
    return element == ELEMENT_BYTE ? (float)bits
                                   : __uint_as_float(element == ELEMENT_BRAIN ? bits << 16 : bits);
}

DEVICE float get_one(const Operand &m, int row, int col) {
    return unpack_one(m.element, fetch_one(m, index_of(m, row, col)));
}

// Two numbers in 16 bits each.
DEVICE uint32_t pack_pair(int element, float first, float second) {
    if (element == ELEMENT_BRAIN) {
        __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
        return __bfloat16_as_ushort(pair.x) | (uint32_t)__bfloat16_as_ushort(pair.y) << 16;
    }
    __half2 pair = __floats2half2_rn(first, second);
    return __half_as_ushort(pair.x) | (uint32_t)__half_as_ushort(pair.y) << 16;
}

DEVICE void put_one(const Operand &m, int row, int col, float value) {
    int64_t index = index_of(m, row, col);
    if (!m.data)
        return;
    if (m.element == ELEMENT_FLOAT)
        ((float *)m.data)[index] = value;
    else if (m.element == ELEMENT_BYTE)
        ((uint8_t *)m.data)[index] = (uint8_t)value;
    else
        ((uint16_t *)m.data)[index] = (uint16_t)pack_pair(m.element, value, 0);
}

struct Piece {
    float at[PIECE];
};

struct Fetched {
    uint32_t words[PIECE];
};

// The columns of a thread's piece. Past a row's end there are fewer, or none: those read as 0.
struct Span {
    int col, count;
};

DEVICE Span span_at(int col, int cols) {
    return {col, max(0, min((int)PIECE, cols - col))};
}

RARELY Fetched fetch_singly(const Operand &m, int row, Span span) {
    Fetched piece;
    UNROLLED (i, PIECE)
        piece.words[i] = i < span.count ? fetch_one(m, index_of(m, row, span.col + i)) : 0;
    UNROLLED (i, PIECE)
        piece.words[i] = __float_as_uint(unpack_one(m.element, piece.words[i]));
    return piece;
}

DEVICE Fetched fetch_aligned(const Operand &m, int row, Span span) {
    if (!m.data || span.count == 0)
        return {};
    int64_t index = index_of(m, row, span.col);
    uint4 low = {}, high = {};
    if (m.element == ELEMENT_FLOAT) {
        low = *(const uint4 *)((const float *)m.data + index);
        high = *(const uint4 *)((const float *)m.data + index + 4);
    } else if (m.element == ELEMENT_BYTE) {
        uint2 bytes = *(const uint2 *)((const uint8_t *)m.data + index);
        low.x = bytes.x, low.y = bytes.y;
    } else {
        low = *(const uint4 *)((const uint16_t *)m.data + index);
    }
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

DEVICE Fetched fetch(const Operand &m, int row, Span span) {
    return m.in_pieces || !m.data ? fetch_aligned(m, row, span) : fetch_singly(m, row, span);
}

DEVICE Piece unpack(const Operand &m, const Fetched &fetched) {
    Piece piece;
    const uint32_t *words = fetched.words;
    if (!m.in_pieces || m.element == ELEMENT_FLOAT) {
        UNROLLED (i, PIECE)
            piece.at[i] = __uint_as_float(words[i]);
    } else if (m.element == ELEMENT_BRAIN) {
        UNROLLED (i, PIECE)
            piece.at[i] = __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
    } else if (m.element == ELEMENT_HALF) {
        UNROLLED (i, PIECE)
            piece.at[i] = unpack_one(ELEMENT_HALF, words[i / 2] >> i % 2 * 16);
    } else {
        UNROLLED (i, PIECE)
            piece.at[i] = (float)(words[i / 4] >> i % 4 * 8 & 255);
    }
    return piece;
}

DEVICE Piece get(const Operand &m, int row, Span span) {
    return unpack(m, fetch(m, row, span));
}

DEVICE uint4 pack_piece(int element, const Piece &v) {
    return {pack_pair(element, v.at[0], v.at[1]), pack_pair(element, v.at[2], v.at[3]),
            pack_pair(element, v.at[4], v.at[5]), pack_pair(element, v.at[6], v.at[7])};
}

RARELY void put_singly(const Operand &m, int row, Span span, Piece v) {
    UNROLLED (i, PIECE)
        if (i < span.count)
            put_one(m, row, span.col + i, v.at[i]);
}

DEVICE void put(const Operand &m, int row, Span span, const Piece &v) {
    if (!m.data || span.count == 0)
        return;
    int64_t index = index_of(m, row, span.col);
    if (!m.in_pieces) {
        put_singly(m, row, span, v);
    } else if (m.element == ELEMENT_FLOAT) {
        *(float4 *)((float *)m.data + index) = {v.at[0], v.at[1], v.at[2], v.at[3]};
        *(float4 *)((float *)m.data + index + 4) = {v.at[4], v.at[5], v.at[6], v.at[7]};
    } else if (m.element == ELEMENT_BYTE) {
        uint32_t words[2] = {};
        UNROLLED (i, PIECE)
            words[i / 4] |= (uint32_t)v.at[i] << i % 4 * 8;
        *(uint2 *)((uint8_t *)m.data + index) = {words[0], words[1]};
    } else if (m.element == ELEMENT_BRAIN) {
        *(uint4 *)((uint16_t *)m.data + index) = pack_piece(ELEMENT_BRAIN, v);
    } else {
        *(uint4 *)((uint16_t *)m.data + index) = pack_piece(ELEMENT_HALF, v);
    }
}

DEVICE float sum_of(const Piece &v) {
    return ((v.at[0] + v.at[1]) + (v.at[2] + v.at[3])) +
           ((v.at[4] + v.at[5]) + (v.at[6] + v.at[7]));
}

DEVICE float dot(const Piece &a, const Piece &b) {
    float sum = 0;
    UNROLLED (i, PIECE)
        sum += a.at[i] * b.at[i];
    return sum;
}

// Over each run of `lanes` threads, a power of two up to a warp. The whole warp must call these.
DEVICE float sum_across(float value, int lanes) {
    for (int distance = lanes / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

DEVICE float max_across(float value, int lanes) {
    for (int distance = lanes / 2; distance; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

DEVICE float sigmoid(float x) {
    return __fdividef(1, 1 + __expf(fminf(-x, 80)));
}

DEVICE float normal_below(float x) {
    return 0.5f + 0.5f * erff(x * (float)M_SQRT1_2);
}

DEVICE float activate(Activation kind, float x) {
    if (kind == ACTIVATION_RELU)
        return x < 0 ? 0 : x; // and a NaN stays one, to be noticed
    return x * (kind == ACTIVATION_SILU ? sigmoid(x) : normal_below(x));
}

DEVICE float activation_slope(Activation kind, float x) {
    if (kind == ACTIVATION_RELU)
        return x > 0;
    if (kind == ACTIVATION_SILU)
        return sigmoid(x) * (1 + x * (1 - sigmoid(x)));
    return normal_below(x) + x * __expf(-x * x / 2) * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

// OP_SCALE_ADD's formula, for operands that may be left out.
DEVICE float scale_add(const Link &link, float a, float b, float c) {
    return (link.b.data ? a * (link.offset + b) : a) + c;
}
