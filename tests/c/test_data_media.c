// Pictures through the media module. Videos and JPEG are compared with PyAV in the Python tests.
#include "base/random.h"
#include "data/media/media.h"

#include <cmocka.h>
#include <string.h>

enum { GAP = 5 }; // bytes between the rows of a source picture

static Image random_image(Arena *arena, Rng *rng) {
    int height = 1 + (int)rng_below(rng, 40), width = 1 + (int)rng_below(rng, 40);
    int64_t stride = 3 * width + GAP;
    uint8_t *pixels = NEW(arena, uint8_t, height * stride);
    for (int64_t i = 0; i < height * stride; i++)
        pixels[i] = (uint8_t)rng_bits(rng);
    return (Image){pixels, height, width, stride};
}

static Bytes png_of(Arena *arena, Image image) {
    Bytes png;
    assert_int_equal(media_encode_png(arena, image, &png, NULL), TOPS_OK);
    return png;
}

// The first `kept` bytes, then zeros.
static Bytes padded(Arena *arena, Bytes bytes, int64_t kept, int64_t size) {
    return (Bytes){memcpy(NEW(arena, char, size), bytes.data, kept), size};
}

static void assert_refused(Bytes encoded, const char *phrase) {
    SCOPED_ARENA(arena);
    Image image;
    tops_error error;
    assert_int_not_equal(media_decode_picture(&arena, encoded, &image, &error), TOPS_OK);
    assert_non_null(strstr(error.message, phrase));
}

static void a_png_keeps_every_pixel_with_or_without_padding(void **state) {
    (void)state;
    Rng rng = rng_new(1);
    for (int trial = 0; trial < 40; trial++) {
        SCOPED_ARENA(arena);
        Image source = random_image(&arena, &rng), image;
        Bytes png = png_of(&arena, source);
        png = padded(&arena, png, png.size, png.size + trial);
        assert_int_equal(media_decode_picture(&arena, png, &image, NULL), TOPS_OK);
        assert_int_equal(image.height, source.height);
        assert_int_equal(image.width, source.width);
        for (int row = 0; row < image.height; row++)
            assert_memory_equal(image.pixels + row * image.stride,
                                source.pixels + row * source.stride, 3 * image.width);
    }
}

static void a_cut_or_altered_png_is_refused(void **state) {
    (void)state;
    Rng rng = rng_new(2);
    for (int trial = 0; trial < 40; trial++) {
        SCOPED_ARENA(arena);
        Bytes png = png_of(&arena, random_image(&arena, &rng));
        assert_refused(padded(&arena, png, 8 + rng_below(&rng, png.size - 8), png.size),
                       "cut short");
        uint8_t *altered = arena_copy(&arena, png.data, png.size, 1);
        altered[png.size - 20] ^= 1 << trial % 8; // the last chunk of pixels ends here
        assert_refused((Bytes){altered, png.size}, "damaged");
    }
}

static void other_bytes_are_refused(void **state) {
    (void)state;
    assert_refused((Bytes){NULL, 0}, "not a PNG, a JPEG");
    assert_refused((Bytes){"GIF89a", 6}, "not a PNG, a JPEG");
    assert_refused((Bytes){"\xff\xd8\xff\xd9", 4}, "damaged");
}

static void a_picture_past_the_limit_is_refused(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    int width = MAX_IMAGE_SIDE + 1;
    assert_refused(
        png_of(&arena, image_dense(NEW(&arena, uint8_t, 3 * width), 1, width)),
        "1 × 8193");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_png_keeps_every_pixel_with_or_without_padding),
        cmocka_unit_test(a_cut_or_altered_png_is_refused),
        cmocka_unit_test(other_bytes_are_refused),
        cmocka_unit_test(a_picture_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
