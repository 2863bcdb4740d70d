// Crops and rotations, on seeded random cases.
#include "base/random.h"
#include "policy/preprocess.h"
#include "policy/rotation.h"

#include <cmocka.h>
#include <math.h>

static void a_crop_is_the_upright_picture_moved_with_its_edge_repeated(void **state) {
    (void)state;
    enum { SIDE = 10 };
    uint8_t picture[SIDE][SIDE][3], crop[SIDE][SIDE][3];
    Rng rng = rng_new(0);
    for (int i = 0; i < SIDE * SIDE * 3; i++)
        ((uint8_t *)picture)[i] = (uint8_t)rng_bits(&rng);
    for (int trial = 0; trial < 300; trial++) {
        Orientation way = trial % 3;
        Crop offset = {(uint8_t *)picture, way, (int16_t)(rng_below(&rng, 9) - 4),
                       (int16_t)(rng_below(&rng, 9) - 4)};
        crop_write(offset, SIDE, (uint8_t *)crop);
        for (int i = 0; i < SIDE * SIDE; i++) {
            int y = MAX(0, MIN(i / SIDE + offset.y, SIDE - 1)),
                x = MAX(0, MIN(i % SIDE + offset.x, SIDE - 1));
            y = way == ORIENTATION_UPSIDE_DOWN ? SIDE - 1 - y : y;
            x = way == ORIENTATION_ROTATED ? SIDE - 1 - x : x;
            assert_memory_equal(crop[i / SIDE][i % SIDE], picture[y][x], 3);
        }
    }
}

// Angles beyond half a turn, and quaternions of either sign, included.
static void a_rotation_comes_back_written_as_it_was(void **state) {
    (void)state;
    const float low[] = {-7, -7, -7, -7}, high[] = {7, 7, 7, 7};
    Rng rng = rng_new(1);
    for (int trial = 0; trial < 4000; trial++) {
        RotationKind kind = trial % ROTATION_KINDS;
        int size = rotation_size(kind);
        float values[4], near[4], six[SIX_D], back[4], length = 0;
        for (int i = 0; i < size; i++) {
            values[i] = 6.8f * ((float)rng_uniform(&rng) - 0.5f);
            length = hypotf(length, values[i]);
        }
        if (kind == ROTATION_EULER && trial % 40 == ROTATION_EULER)
            values[1] = (float)M_PI_2; // where roll and yaw are one axis
        for (int i = 0; i < size; i++) {
            values[i] /= size == 4 ? length : 1;
            near[i] = values[i];
        }
        rotation_to_six(kind, values, six);
        for (int i = 0; i < SIX_D; i++) // as a network might give it
            six[i] = i < 3 ? 2 * six[i] : six[i] + 0.125f * six[i - 3];
        rotation_from_six(kind, six, low, high, near, back);
        for (int i = 0; i < size; i++)
            assert_float_equal(back[i], values[i], 2e-3);
    }
}

static void the_demonstrated_range_outweighs_nearness(void **state) {
    (void)state;
    const float turn[] = {0.6f, 0, 0, 0.8f}, flipped[] = {-0.6f, 0, 0, -0.8f};
    const float low[] = {-1, -1, -1, 0}, high[] = {1, 1, 1, 1};
    float six[SIX_D], back[4];
    rotation_to_six(ROTATION_XYZW, flipped, six);
    rotation_from_six(ROTATION_XYZW, six, low, high, flipped, back);
    for (int i = 0; i < 4; i++)
        assert_float_equal(back[i], turn[i], 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crop_is_the_upright_picture_moved_with_its_edge_repeated),
        cmocka_unit_test(a_rotation_comes_back_written_as_it_was),
        cmocka_unit_test(the_demonstrated_range_outweighs_nearness),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
