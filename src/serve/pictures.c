#include "serve/pictures.h"

#include <string.h>

// A picture whose bytes lie in any regular order.
typedef struct {
    const uint8_t *first;
    int64_t height, width;
    int64_t row_step, column_step, channel_step;
} View;

static View view_of(const Array *sent) {
    const int64_t *size = sent->shape + sent->rank - 3;
    if (size[2] != 3) // channels first, as openpi's ALOHA client sends them
        return (View){sent->data, size[1], size[2], size[2], 1, size[1] * size[2]};
    return (View){sent->data, size[0], size[1], sent->row_bytes ? sent->row_bytes : 3 * size[1],
                  3,          1};
}

// Rounds as openpi's resize_with_pad does.
static void remove_padding(View *view, const tops_input *wanted) {
    int64_t height = MIN(view->height, view->width * wanted->shape[0] / wanted->shape[1]);
    int64_t width = MIN(view->width, view->height * wanted->shape[1] / wanted->shape[0]);
    view->first += (view->height - height) / 2 * view->row_step;
    view->first += (view->width - width) / 2 * view->column_step;
    view->height = height;
    view->width = width;
}

static void copy_row(View view, const uint8_t *pixel, uint8_t *out) {
    if (view.channel_step == 1) {
        memcpy(out, pixel, 3 * view.width);
        return;
    }
    for (int64_t x = 0; x < view.width; x++)
        for (int channel = 0; channel < 3; channel++)
            *out++ = pixel[x * view.column_step + channel * view.channel_step];
}

tops_status pictures_convert(Arena *arena, const Array *sent, bool is_padded,
                             const tops_input *wanted, tops_input *input, tops_error *error) {
    if (sent->kind != 'u' || sent->item_size != 1)
        return FAIL(error, TOPS_ERROR_OBSERVATION, "a picture must be uint8 RGB, from 0 to 255");
    *input = (tops_input){wanted->key, sent->data, TOPS_UINT8, sent->rank, {0}};
    memcpy(input->shape, sent->shape, sizeof input->shape);
    int64_t *size = input->shape + (sent->rank == 4);
    if (sent->rank < 3 || sent->rank > 4 || (size[0] != 3 && size[2] != 3))
        return TOPS_OK;

    View view = view_of(sent);
    if (is_padded)
        remove_padding(&view, wanted);
    size[0] = view.height;
    size[1] = view.width;
    size[2] = 3;
    if (view.height == 0 || view.width == 0)
        return TOPS_OK;
    int64_t frames = sent->rank == 4 ? sent->shape[0] : 1, row_bytes = 3 * view.width;
    int64_t bytes = frames * view.height * row_bytes;
    if (view.row_step == row_bytes && view.column_step == 3 && bytes == sent->count)
        return TOPS_OK;

    uint8_t *out = NEW(arena, uint8_t, bytes);
    TRY(arena_check(arena, error));
    input->data = out;
    for (int64_t frame = 0; frame < frames; frame++)
        for (int64_t y = 0; y < view.height; y++, out += row_bytes)
            copy_row(view, view.first + frame * (sent->count / frames) + y * view.row_step, out);
    return TOPS_OK;
}
