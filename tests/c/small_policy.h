// A policy with a camera, trained for one update, as a cmocka fixture.
#pragma once

#include "train/export.h"
#include "train/start.h"

enum { FRAMES = 24, STATE = 3, ACTION = 2, SIDE = 64, HEIGHT = 30, WIDTH = 40, HORIZON = 16 };

typedef struct {
    tops_policy *policy;
    uint8_t picture[HEIGHT * WIDTH * 3];
    float state[STATE];
    tops_input inputs[2];
} Fixture;

static Signal random_signal(Arena *arena, const char *key, int size) {
    static const char *const names[] = {"a", "b", "c"};
    float *values = NEW(arena, float, FRAMES * size);
    rng_normals(&(Rng){size}, values, (int64_t)FRAMES * size);
    const Part *part =
        arena_copy(arena, &(Part){.key = key, .shape = SHAPE(size)}, 1, sizeof(Part));
    return (Signal){key, 1, part, size, names, values};
}

static tops_status train_policy(Arena *arena, tops_policy **policy, tops_error *error) {
    static const char *const task = "wave";
    static const int32_t wording = 0;
    static const Camera camera = {"front", HEIGHT, WIDTH};
    Demo demo = {.frames = FRAMES,
                 .pixels = {NEW(arena, uint8_t, FRAMES * SIDE * SIDE * 3)}};
    Lesson lesson = {
        .demos = {random_signal(arena, "state", STATE), random_signal(arena, "action", ACTION),
                  FRAMES, 1, &demo, .task_count = 1, .tasks = &task, .fps = 20,
                  .camera_spec = "front", .camera_count = 1, .image_side = SIDE,
                  .cameras = &camera},
        .wordings = &wording,
        .device.threads = 1,
    };
    RecipeOptions options = {.batch = 2};
    Trainer trainer;
    TensorFile file;
    double loss;
    TRY(backend_named("cpu", &lesson.device.backend, error));
    TRY(recipe_choose(&options, &lesson.recipe, error));
    recipe_set_pace(&lesson.recipe, &options, true, 0);
    TRY(language_learn(arena, &(Wording){task, 0}, 1, 1, NULL, 0, lesson.device, &lesson.language,
                       error));
    TRY(trainer_create(arena, &lesson, &trainer, error));
    TRY(trainer_start(&trainer, NULL, error));
    TRY(trainer_update(&trainer, 0, 0, 0.5, &loss, error));
    TRY(trainer_export(&trainer, 1, arena, &file, error));
    return policy_from_tensors(&file, lesson.device.backend, policy, error);
}

static int set_up(void **state) {
    static Fixture f = {.state = {0.1f, -0.2f, 0.3f}};
    SCOPED_ARENA(training); // gone before the policy is used
    f.inputs[0] = (tops_input){"front", f.picture, TOPS_UINT8, 3, {HEIGHT, WIDTH, 3}};
    f.inputs[1] = (tops_input){"state", f.state, TOPS_FLOAT32, 1, {STATE}};
    *state = &f;
    return train_policy(&training, &f.policy, NULL);
}

static int tear_down(void **state) {
    tops_policy_close(((Fixture *)*state)->policy);
    return 0;
}
