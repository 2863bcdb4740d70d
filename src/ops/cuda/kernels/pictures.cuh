// The operations on pictures, other than convolution.
#pragma once

// A pixel, or the corner of a window, which may hang over the edge.
struct Spot {
    int picture, y, x;
};

DEVICE Spot spot_of(unsigned row, unsigned height, unsigned width) {
    unsigned line = row / width, picture = line / height;
    return {(int)picture, (int)(line - picture * height), (int)(row - line * width)};
}

DEVICE Spot window_corner(const Window &w, int row) {
    Spot place = spot_of(row, window_places(w, w.height), window_places(w, w.width));
    return {place.picture, place.y * w.stride - w.padding, place.x * w.stride - w.padding};
}

DEVICE bool is_inside(const Window &w, int y, int x) {
    return (unsigned)y < (unsigned)w.height && (unsigned)x < (unsigned)w.width;
}

DEVICE int row_of(const Window &w, int picture, int y, int x) {
    return (picture * w.height + y) * w.width + x;
}

RARELY Piece unfolded(const Link &link, const Window &w, int row, Span span) {
    Spot corner = window_corner(w, row);
    Piece v = {};
    UNROLLED (i, PIECE) {
        int place = (span.col + i) / link.a.cols, y = corner.y + place / w.size,
            x = corner.x + place % w.size;
        if (i < span.count && is_inside(w, y, x))
            v.at[i] =
                get_one(link.a, row_of(w, corner.picture, y, x), (span.col + i) % link.a.cols);
    }
    return v;
}

// A line of a window is consecutive numbers of the input, which is bf16.
DEVICE Piece window_line(const Link &link, const Window &w, unsigned row, Span span) {
    unsigned across = window_places(w, w.width), line = row / across;
    int channels = link.a.cols,
        first = ((int)(row - line * across) * w.stride - w.padding) * channels + span.col;
    const uint16_t *numbers = (const uint16_t *)link.a.data + (int64_t)line * w.width * channels;
    Piece v;
    UNROLLED (i, PIECE) {
        bool exists = span.col + i < w.size * channels &&
                      (unsigned)(first + i) < (unsigned)(w.width * channels);
        v.at[i] = unpack_one(ELEMENT_BRAIN, exists ? numbers[first + i] : 0);
    }
    return v;
}

DEVICE Piece max_pool(const Link &link, const Window &w, int row, Span span) {
    constexpr int AT_ONCE = 3;
    Spot corner = window_corner(w, row);
    Piece largest, places = {};
    UNROLLED (i, PIECE)
        largest.at[i] = -INFINITY;
    int left = max(corner.x, 0), right = min(corner.x + w.size, w.width);
    for (int y = max(corner.y, 0); y < min(corner.y + w.size, w.height); y++)
        for (int x = left; x < right; x += AT_ONCE) {
            Fetched fetched[AT_ONCE]; // past the window's edge, its last pixel again
            UNROLLED (k, AT_ONCE)
                fetched[k] =
                    fetch(link.a, row_of(w, corner.picture, y, min(x + k, right - 1)), span);
            UNROLLED (k, AT_ONCE) {
                Piece v = unpack(link.a, fetched[k]);
                float place = (y - corner.y) * w.size + x + k - corner.x;
                UNROLLED (i, PIECE)
                    if (v.at[i] > largest.at[i])
                        largest.at[i] = v.at[i], places.at[i] = place;
            }
        }
    put(link.z, row, span, places);
    return largest;
}

// Each pixel collects from the windows that cover it, so no two threads write to one place.
DEVICE Piece max_pool_backward(const Link &link, const Window &w, int row, Span span) {
    Spot pixel = spot_of(row, w.height, w.width);
    int height = window_places(w, w.height), width = window_places(w, w.width);
    int y = pixel.y + w.padding, x = pixel.x + w.padding;
    int last_down = min((unsigned)y / w.stride, height - 1),
        last_across = min((unsigned)x / w.stride, width - 1);
    Piece sum = {};
    for (int down = last_down; down >= 0 && y - down * w.stride < w.size; down--)
        for (int across = last_across; across >= 0 && x - across * w.stride < w.size; across--) {
            int window = (pixel.picture * height + down) * width + across;
            float place = (y - down * w.stride) * w.size + x - across * w.stride;
            Fetched a = fetch(link.a, window, span), b = fetch(link.b, window, span);
            Piece gradient = unpack(link.a, a), chosen = unpack(link.b, b);
            UNROLLED (i, PIECE)
                sum.at[i] += chosen.at[i] == place ? gradient.at[i] : 0;
        }
    return sum;
}

RARELY Piece keypoints_backward(const Link &link, const Window &w, int row, Span span) {
    Spot pixel = spot_of(row, w.height, w.width);
    Piece pull = {};
    for (int axis = 0; axis < 2; axis++) {
        Span own = {span.col + axis * link.y.cols, span.count};
        float position =
            axis ? pixel_position(pixel.y, w.height) : pixel_position(pixel.x, w.width);
        Fetched a = fetch_singly(link.a, pixel.picture, own),
                b = fetch_singly(link.b, pixel.picture, own);
        UNROLLED (i, PIECE)
            pull.at[i] += __uint_as_float(a.words[i]) * (position - __uint_as_float(b.words[i]));
    }
    Piece shares = get(link.c, row, span);
    UNROLLED (i, PIECE)
        pull.at[i] *= shares.at[i];
    return pull;
}

// A block takes a warp's width of one picture's channels, and its warps share the pixels.
DEVICE void run_keypoints(const Task &task, int block, float *shared) {
    const Link &link = task.links[0];
    const Window &w = task.window;
    int channels = link.a.cols, pixels = w.height * w.width, tiles = divide_up(channels, WARP);
    int picture = block / tiles, own = block % tiles * WARP + lane(),
        channel = min(own, channels - 1);

    // Each warp's softmax so far, and then all of them together.
    struct Softmax {
        float largest, total, x, y;
    } sums = {-INFINITY, 0, 0, 0}, *parts = (Softmax *)shared;
    auto include = [&sums](Softmax more) {
        float largest = fmaxf(sums.largest, more.largest);
        float kept = __expf(sums.largest - largest), added = __expf(more.largest - largest);
        sums = {largest, sums.total * kept + more.total * added, sums.x * kept + more.x * added,
                sums.y * kept + more.y * added};
    };
    for (int first = warp(); first < pixels; first += PIECE * WARPS) {
        uint32_t fetched[PIECE];
        UNROLLED (i, PIECE)
            fetched[i] = fetch_one(
                link.a,
                index_of(link.a, picture * pixels + min(first + i * WARPS, pixels - 1), channel));
        UNROLLED (i, PIECE)
            if (int pixel = first + i * WARPS; pixel < pixels)
                include({unpack_one(link.a.element, fetched[i]), 1,
                         pixel_position(pixel % w.width, w.width),
                         pixel_position(pixel / w.width, w.height)});
    }
    parts[threadIdx.x] = sums;
    __syncthreads();
    sums = parts[lane()];
    for (int other = 1; other < min((int)WARPS, pixels); other++)
        include(parts[other * WARP + lane()]);
    if (own >= channels)
        return;

    if (warp() == 0) {
        put_one(link.y, picture, channel, sums.x / sums.total);
        put_one(link.y, picture, channels + channel, sums.y / sums.total);
    }
    for (int row = picture * pixels + warp(); link.z.data && row < (picture + 1) * pixels;
         row += WARPS)
        put_one(link.z, row, channel,
                __expf(get_one(link.a, row, channel) - sums.largest) / sums.total);
}

// The bytes and the numbers are each taken as one long row.
DEVICE void run_pixels(const Task &task, int block) {
    const Link &link = task.links[0];
    int count = 3 * link.y.rows;
    Operand bytes = link.a, y = link.y;
    bytes.element = ELEMENT_BYTE;
    bytes.in_pieces = y.in_pieces = count % PIECE == 0;
    float scales[3], shifts[3];
    UNROLLED (i, 3)
        scales[i] = get_one(link.b, 0, i), shifts[i] = get_one(link.c, 0, i);
    for (int64_t first = (block * BLOCK_THREADS + threadIdx.x) * PIECE; first < count;
         first += task.blocks * BLOCK_THREADS * PIECE) {
        Span span = span_at(first, count);
        Piece v = get(bytes, 0, span);
        UNROLLED (i, PIECE) {
            int channel = (span.col + i) % 3;
            v.at[i] = channel == 0   ? v.at[i] * scales[0] + shifts[0]
                      : channel == 1 ? v.at[i] * scales[1] + shifts[1]
                                     : v.at[i] * scales[2] + shifts[2];
        }
        put(y, 0, span, v);
    }
}

template <typename Word> DEVICE void copy_across_warp(uint8_t *to, const uint8_t *from, int bytes) {
    for (int i = lane(); i < bytes / (int)sizeof(Word); i += WARP)
        ((Word *)to)[i] = ((const Word *)from)[i];
}

// A warp takes a line. It reads it whole and in order, since it may lie in the host's memory.
DEVICE void run_crop(const Task &task, int block, float *shared) {
    const Link &link = task.links[0];
    int side = task.window.width, bytes = 3 * side;
    uint8_t *staged = (uint8_t *)shared + warp() * 3 * MAX_RESIZED_SIDE;
    for (int line = block * WARPS + warp(); line < link.y.rows * side;
         line += task.blocks * WARPS) {
        Crop crop = ((const Crop *)link.a.data)[line / side];
        const uint8_t *source = crop_line(crop, side, line % side);
        if (((uintptr_t)source | bytes) % sizeof(uint4) == 0)
            copy_across_warp<uint4>(staged, source, bytes);
        else
            copy_across_warp<uint8_t>(staged, source, bytes);
        __syncwarp();
        uint16_t *out =
            (uint16_t *)((uint8_t *)link.y.data + (int64_t)line * bytes); // sides are even
        auto byte = [&](int i) { return staged[3 * crop_column(crop, side, i / 3) + i % 3]; };
        for (int i = lane(); i < bytes / 2; i += WARP)
            out[i] = byte(2 * i) | byte(2 * i + 1) << 8;
        __syncwarp();
    }
}
