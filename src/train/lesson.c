#include "train/lesson.h"

#include "train/parent.h"

#include <string.h>

typedef struct {
    Wording *items;
    int count;
} Wordings;

// The demonstrations' own come first, then the file's, then those that the parent knew.
static tops_status gather_wordings(Arena *scratch, const Lesson *lesson, const char *file,
                                   Wordings *all, tops_error *error) {
    const Demos *demos = &lesson->demos;
    Wordings added = {0};
    if (file)
        TRY(wordings_read(scratch, file, demos->tasks, demos->task_count, &added.items,
                          &added.count, error));
    int inherited = lesson->parent ? lesson->parent->policy->language->wording_count : 0;
    *all = (Wordings){
        NEW(scratch, Wording, (int64_t)demos->wording_count + added.count + inherited),
                      0};
    TRY(arena_check(scratch, error));
    for (int i = 0; i < demos->wording_count; i++)
        all->items[all->count++] = demos->wordings[i];
    for (int i = 0; i < added.count; i++)
        all->items[all->count++] = added.items[i];
    return lesson->parent ? parent_add_wordings(lesson->parent, demos->task_count, all->items,
                                                &all->count, error)
                          : TOPS_OK;
}

// The language drops repeats, so its numbers are not the demonstrations'.
static tops_status number_wordings(Arena *arena, Lesson *lesson, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Demos *demos = &lesson->demos;
    int32_t *numbers = NEW(arena, int32_t, demos->wording_count);
    Selector *selector;
    TRY(arena_check(arena, error));
    TRY(selector_create(&scratch, lesson->language, lesson->device, &selector, error));
    for (int i = 0; i < demos->wording_count; i++) {
        Choice choice;
        TRY(selector_choose(selector, demos->wordings[i].text, false, &choice, error));
        numbers[i] = choice.wording;
    }
    lesson->wordings = numbers;
    return TOPS_OK;
}

static tops_status learn_language(Arena *arena, const LessonOptions *options, Lesson *lesson,
                                  tops_error *error) {
    const Language *earlier = lesson->parent ? lesson->parent->policy->language : NULL;
    bool had_text = earlier && *earlier->wordings[0].text;
    const char *model = options->text_model ? options->text_model
                        : had_text          ? earlier->model
                                            : DEFAULT_TEXT_MODEL;
    if (model && strcmp(model, "none") == 0)
        model = NULL;
    Wordings wordings;
    Rng rng = recipe_rng(&lesson->recipe, RANDOM_LANGUAGE);
    TRY(gather_wordings(arena, lesson, options->wordings, &wordings, error));
    TRY(language_learn(arena, wordings.items, wordings.count, lesson->demos.task_count, model,
                       rng_bits(&rng), lesson->device, &lesson->language, error));
    TRY(number_wordings(arena, lesson, error));
    return earlier ? parent_check_embeddings(lesson->parent, lesson->language, error) : TOPS_OK;
}

tops_status lesson_prepare(Arena *arena, const LessonOptions *options, Lesson *lesson,
                           tops_error *error) {
    *lesson = (Lesson){.description = options->description, .device = options->device};
    Parent *parent = NULL;
    if (options->init) {
        TRY(parent_open(arena, options->init, &parent, error));
        TRY(parent_guide(arena, parent, &options->recipe, lesson, error));
    } else {
        TRY(recipe_choose(&options->recipe, &lesson->recipe, error));
    }
    if (options->forget && !parent)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--forget goes with --init");
    TRY(orientation_named(lesson->description.orientation, &lesson->orientation, error));

    DataOptions *data = &lesson->description.data;
    data->image_side = lesson->recipe.preset.network.image_side;
    data->threads = MAX(options->decoding_threads, lesson->device.threads);
    TRY(demos_load(arena, options->datasets, options->dataset_count, data, &lesson->demos, error));
    recipe_set_pace(&lesson->recipe, &options->recipe, lesson->demos.camera_count > 0,
                    lesson->demos.frames);
    if (parent)
        TRY(parent_match(arena, parent, lesson, options->forget, error));
    lesson->parent = parent;
    return learn_language(arena, options, lesson, error);
}
