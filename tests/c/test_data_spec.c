// The syntax of key specs.
#include "base/random.h"
#include "data/spec.h"

#include <cmocka.h>

static void malformed_specs_are_refused(void **unused) {
    (void)unused;
    static const char *const texts[] = {"",
                                        " ",
                                        "a,",
                                        ",a",
                                        "a[",
                                        "a[]",
                                        "a[1",
                                        "a]",
                                        "[1]",
                                        "a[1]b",
                                        "a[1,]",
                                        "a[-1]",
                                        "a[1][2]",
                                        "a[2:2]",
                                        "a[:0]",
                                        "a[1:2:3]",
                                        "a[1 2]",
                                        "a[x]",
                                        "a[1.5]",
                                        "a[99999999999999999999]",
                                        "a[1:99999999999999999999]"};
    SCOPED_ARENA(arena);
    Spec spec;
    for (int i = 0; i < LENGTH(texts); i++)
        assert_int_equal(spec_parse(&arena, texts[i], &spec, NULL), TOPS_ERROR_ARGUMENT);
}

static void ranges_need_a_colon_and_may_be_open(void **unused) {
    (void)unused;
    Range range;
    assert_int_equal(spec_parse_range(" 3 :", &range, NULL), TOPS_OK);
    assert_true(range.begin == 3 && range.end == OPEN_END);
    assert_int_equal(spec_parse_range(":7", &range, NULL), TOPS_OK);
    assert_true(range.begin == 0 && range.end == 7);
    static const char *const texts[] = {"", "3", "3:3", "-1:", "1:2:", "1:x"};
    for (int i = 0; i < LENGTH(texts); i++)
        assert_int_equal(spec_parse_range(texts[i], &range, NULL), TOPS_ERROR_ARGUMENT);
}

enum { KEYS = 3, MOST_RANGES = 3, LONGEST_KEY = 6 };

static KeySpec random_key(Rng *rng, char *name, Range *ranges) {
    static const char alphabet[] = "a1 \t,[]:\\/\xc3";
    for (int64_t i = rng_below(rng, LONGEST_KEY); i >= 0; i--)
        name[i] = alphabet[rng_below(rng, LENGTH(alphabet) - 1)];
    for (int i = 0; i < MOST_RANGES; i++) {
        ranges[i].begin = rng_below(rng, INT32_MAX);
        ranges[i].end = ranges[i].begin + 1 + rng_below(rng, 3);
    }
    return (KeySpec){name, (int)rng_below(rng, MOST_RANGES + 1), ranges};
}

static void any_keys_survive_writing_and_parsing(void **unused) {
    (void)unused;
    Rng rng = rng_new(1);
    for (int trial = 0; trial < 2000; trial++) {
        SCOPED_ARENA(arena);
        char names[KEYS][LONGEST_KEY + 1] = {0};
        Range ranges[KEYS][MOST_RANGES];
        KeySpec keys[KEYS];
        for (int i = 0; i < KEYS; i++)
            keys[i] = random_key(&rng, names[i], ranges[i]);
        Spec parsed;
        assert_int_equal(spec_parse(&arena, spec_write(&arena, (Spec){KEYS, keys}), &parsed, NULL),
                         TOPS_OK);
        assert_int_equal(parsed.count, KEYS);
        for (int i = 0; i < KEYS; i++) {
            assert_string_equal(parsed.keys[i].key, keys[i].key);
            assert_int_equal(parsed.keys[i].range_count, keys[i].range_count);
            assert_memory_equal(parsed.keys[i].ranges, keys[i].ranges,
                                keys[i].range_count * sizeof(Range));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_specs_are_refused),
        cmocka_unit_test(ranges_need_a_colon_and_may_be_open),
        cmocka_unit_test(any_keys_survive_writing_and_parsing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
