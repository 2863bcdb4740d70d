// A network learning from demonstrations, one update at a time. It knows nothing of stages,
// budgets or folders.
#pragma once

#include "train/description.h"
#include "train/pictures.h"
#include "train/recipe.h"
#include "train/seen.h"

// Each use of randomness has its own branch of the seed.
typedef enum {
    RANDOM_WEIGHTS,
    RANDOM_BATCHES,
    RANDOM_FIT,
    RANDOM_LANGUAGE,
    RANDOM_DROPOUT,
    RANDOM_BANK
} RandomUse;

static inline Rng recipe_rng(const Recipe *recipe, RandomUse use) {
    return rng_child(rng_new(recipe->seed), use);
}

// The policy that `--init` names.
typedef struct {
    TensorFile file;
    tops_policy *policy;
    SeenEpisodes seen;
    const int32_t *tasks; // for each task of the demonstrations, its number in the policy, or -1
} Parent;

// What a trainer is given, and borrows.
typedef struct {
    Recipe recipe;
    Description description;
    Orientation orientation;
    Demos demos;
    const Language *language;
    const int32_t *wordings; // the language's number for each wording of the demonstrations
    const Parent *parent;    // or NULL
    Device device;
} Lesson;

typedef struct {
    Arena *arena;
    const Lesson *lesson;
    NetworkConfig network;
    Envelope envelope;
    Coding coding;
    Learner learner;
    const Flow *flow, *shared_flow; // standard at first
    PictureStore pictures;
    int64_t drawn; // the update whose batch the learner holds, or -1

    // Each task's wordings that no episode has: spare_wordings[first_spare[task]] onwards.
    int32_t *spare_wordings, *first_spare;
    float *frames; // scratch for each row of a batch
} Trainer;

// Its weights come next, from trainer_start or a checkpoint.
tops_status trainer_create(Arena *arena, const Lesson *lesson, Trainer *trainer, tops_error *error);

// Borrows the flow.
tops_status trainer_set_flow(Trainer *trainer, const Flow *flow, tops_error *error);

// `number` counts through the whole run, and alone decides the batch. The rest is the learner's.
tops_status trainer_update(Trainer *trainer, int64_t number, int64_t stage_updates, double progress,
                           double *loss, tops_error *error);

// The moving average of the weights, on the host.
tops_status trainer_average(const Trainer *trainer, Arena *arena, const float **weights,
                            tops_error *error);
