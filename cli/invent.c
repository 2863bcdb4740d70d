#include "invent.h"

enum { FRAMES = 512 };

const uint8_t *invent_pixels(Arena *arena, int64_t count) {
    Rng rng = rng_new(count);
    uint64_t *words = NEW(arena, uint64_t, divide_up(count, sizeof(uint64_t)));
    for (int64_t i = 0; words && i < divide_up(count, sizeof(uint64_t)); i++)
        words[i] = rng_bits(&rng);
    return (const uint8_t *)words;
}

// Smooth random motion.
static Signal invent_signal(Arena *arena, const char *key, int size, Rng rng) {
    int64_t count = (int64_t)FRAMES * size;
    float *values = NEW(arena, float, count);
    const char **names = NEW(arena, const char *, size);
    const Part *part =
        arena_copy(arena, &(Part){.key = key, .shape = SHAPE(size)}, 1, sizeof(Part));
    if (arena->failed)
        return (Signal){0};
    rng_normals(&rng, values, count);
    for (int64_t i = size; i < count; i++)
        values[i] = 0.95f * values[i - size] + 0.3f * values[i];
    for (int i = 0; i < size; i++)
        names[i] = key;
    return (Signal){key, size > 0, part, size, names, values};
}

static tops_status invent_demos(Arena *arena, const NetworkConfig *sizes, int side, Demos *demos,
                                tops_error *error) {
    static const char *const task = "";
    Demo *demo = arena_copy(arena, &(Demo){.frames = FRAMES}, 1, sizeof(Demo));
    Camera *cameras = NEW(arena, Camera, sizes->camera_count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < sizes->camera_count; i++) {
        cameras[i] = (Camera){arena_format(arena, "camera%d", i), side, side};
        demo->pixels[i] = invent_pixels(arena, 3L * FRAMES * side * side);
    }
    *demos = (Demos){invent_signal(arena, "state", sizes->state_size, rng_new(1)),
                     invent_signal(arena, "action", sizes->action_size, rng_new(2)),
                     FRAMES,
                     1,
                     demo,
                     .task_count = 1,
                     .tasks = &task,
                     .camera_spec = "",
                     .camera_count = sizes->camera_count,
                     .image_side = side,
                     .cameras = cameras};
    return arena_check(arena, error);
}

tops_status invent_lesson(Arena *arena, const RecipeOptions *recipe, const NetworkConfig *sizes,
                          Device device, Lesson **lesson, tops_error *error) {
    static const int32_t first_wording = 0;
    Lesson *self = *lesson = arena_copy(
        arena, &(Lesson){.wordings = &first_wording, .device = device}, 1, sizeof(Lesson));
    TRY(arena_check(arena, error));
    TRY(recipe_choose(recipe, &self->recipe, error));
    recipe_set_pace(&self->recipe, recipe, sizes->camera_count > 0, 0);
    TRY(invent_demos(arena, sizes, self->recipe.preset.network.image_side, &self->demos, error));
    TRY(language_learn(arena, &(Wording){"", 0}, 1, 1, NULL, 0, device, &self->language, error));
    if (!sizes->text_size)
        return TOPS_OK;

    // Training needs only an embedding, and no model to make it.
    Language *language = arena_copy(arena, self->language, 1, sizeof(Language));
    float *embedding = NEW(arena, float, sizes->text_size);
    TRY(arena_check(arena, error));
    rng_normals(&(Rng){3}, embedding, sizes->text_size);
    language->embedding_size = sizes->text_size;
    language->embeddings = embedding;
    self->language = language;
    return TOPS_OK;
}
