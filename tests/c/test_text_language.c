// What only C can see of a language: allocations, threads, and files that it must not trust.
#include "allocations.h"
#include "ops/backends.h"
#include "text/language.h"

#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const Wording wordings[] = {
    {"open the door", 0}, {"close the door", 1}, {"Open the door!", 0}, {"let me in", 0}};
static Arena arena;
static Device device;
static const Language *language;

static int learn(void **unused) {
    (void)unused;
    device = (Device){cpu_backend(0), 1, NULL};
    tops_error error;
    tops_status status = language_learn(&arena, wordings, LENGTH(wordings), 2, DEFAULT_TEXT_MODEL,
                                        0, device, &language, &error);
    if (status != TOPS_OK)
        fprintf(stderr, "%s\n", error.message);
    return status;
}

static int forget(void **unused) {
    (void)unused;
    arena_free(&arena);
    return 0;
}

static Selector *new_selector(void) {
    Selector *selector;
    assert_int_equal(selector_create(&arena, language, device, &selector, NULL), TOPS_OK);
    return selector;
}

static void *choose_shut(void *selector) {
    Choice choice;
    bool chosen = selector_choose(selector, "shut the door", false, &choice, NULL) == TOPS_OK;
    return chosen && choice.task == 1 ? selector : NULL;
}

// The first test, so that the threads race to load the model.
static void threads_share_a_language(void **unused) {
    (void)unused;
    pthread_t threads[4];
    for (int i = 0; i < LENGTH(threads); i++)
        pthread_create(&threads[i], NULL, choose_shut, new_selector());
    for (int i = 0; i < LENGTH(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

static void a_choice_has_the_instructions_own_embedding(void **unused) {
    (void)unused;
    Selector *selector = new_selector();
    Choice choice;
    assert_int_equal(language->wording_count, 3);
    assert_int_equal(selector_choose(selector, "LET ME IN", false, &choice, NULL), TOPS_OK);
    assert_ptr_equal(choice.embedding, language->embeddings + 2 * language->embedding_size);

    assert_int_equal(selector_choose(selector, "close the window", false, &choice, NULL),
                     TOPS_ERROR_INSTRUCTION);
    assert_true(choice.confidence < 0.5f);
    assert_int_equal(selector_choose(selector, "close the window", true, &choice, NULL), TOPS_OK);
    assert_int_equal(choice.task, 1);
    const Language *other;
    assert_int_equal(language_learn(&arena, &(Wording){"close the window", 0}, 1, 1,
                                    DEFAULT_TEXT_MODEL, 0, device, &other, NULL),
                     TOPS_OK);
    assert_memory_equal(choice.embedding, other->embeddings, other->embedding_size * sizeof(float));
    assert_int_equal(selector_choose(selector, "\xff", true, &choice, NULL),
                     TOPS_ERROR_INSTRUCTION);
}

static void known_and_remembered_instructions_allocate_nothing(void **unused) {
    (void)unused;
    if (!start_counting_allocations()) {
        skip();
        return;
    }
    Selector *selector = new_selector();
    Choice choice;
    tops_error error;
    allocations = 0;
    selector_choose(selector, "shut the door", false, &choice, &error);
    selector_choose(selector, "sing", false, &choice, &error);
    assert_true(allocations > 0);
    allocations = 0;
    assert_int_equal(selector_choose(selector, "Close the door.", false, &choice, &error), TOPS_OK);
    assert_int_equal(selector_choose(selector, "shut the door", false, &choice, &error), TOPS_OK);
    assert_int_equal(selector_choose(selector, "sing", false, &choice, &error),
                     TOPS_ERROR_INSTRUCTION);
    assert_int_equal(allocations, 0);
}

static void a_full_memory_still_answers_rightly(void **unused) {
    (void)unused;
    const Language *plain;
    Selector *selector;
    Choice choice;
    assert_int_equal(language_learn(&arena, wordings, 2, 2, NULL, 0, device, &plain, NULL),
                     TOPS_OK);
    assert_int_equal(selector_create(&arena, plain, device, &selector, NULL), TOPS_OK);
    for (int i = 0; i < 2000; i++) {
        const char *text = arena_format(&arena, "%s %d", wordings[i % 2].text, i % 600);
        assert_int_equal(selector_choose(selector, text, true, &choice, NULL), TOPS_OK);
        assert_int_equal(choice.task, i % 2);
    }
}

static TensorFile saved(void) {
    TensorFile file = {.arena = &arena, .config = arena_json(&arena, json_object())};
    language_save(language, &file);
    return file;
}

static void a_damaged_language_is_refused(void **unused) {
    (void)unused;
    const Language *loaded;
    TensorFile file = saved();
    assert_int_equal(language_load(&arena, &file, 2, &loaded, NULL), TOPS_OK);
    for (int tasks = -1; tasks < 5; tasks++)
        assert_true(tasks == 2 || language_load(&arena, &file, tasks, &loaded, NULL) != TOPS_OK);
    for (Tensor *tensor = file.first; tensor; tensor = tensor->next) {
        tensor->shape.sizes[0]--;
        assert_int_equal(language_load(&arena, &file, 2, &loaded, NULL), TOPS_ERROR_DATA);
        tensor->shape.sizes[0]++;
    }
    const char *const changes[] = {"{\"version\": 99}",
                                   "{\"model\": 1}",
                                   "{\"wordings\": 1}",
                                   "{\"wordings\": [[0, \"a\"], [1, \"b\"], [2, \"c\"]]}",
                                   "{\"wordings\": [[0, \"a\"], [1, \"b\"], [1, 1]]}",
                                   "{\"wordings\": [[1, \"a\"], [0, \"b\"], [1, \"c\"]]}"};
    for (int i = 0; i < LENGTH(changes); i++) {
        file = saved();
        json_object_update_new(json_object_get(file.config, "language"),
                               json_loads(changes[i], 0, NULL));
        assert_int_not_equal(language_load(&arena, &file, 2, &loaded, NULL), TOPS_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_language),
        cmocka_unit_test(a_choice_has_the_instructions_own_embedding),
        cmocka_unit_test(known_and_remembered_instructions_allocate_nothing),
        cmocka_unit_test(a_full_memory_still_answers_rightly),
        cmocka_unit_test(a_damaged_language_is_refused),
    };
    return cmocka_run_group_tests(tests, learn, forget);
}
