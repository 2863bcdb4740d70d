#include "train/trainer.h"

#include "train/batch.h"
#include "train/codes.h"
#include "train/measure.h"
#include "train/parent.h"

static tops_status measure(Trainer *trainer, tops_error *error) {
    const Lesson *lesson = trainer->lesson;
    const Demos *demos = &lesson->demos;
    const Preset *preset = &lesson->recipe.preset;
    Arena *arena = trainer->arena;
    TRY(envelope_measure(arena, demos, &trainer->envelope, error));
    TRY(coding_measure(arena, demos, &trainer->envelope, &lesson->description,
                       preset->relative_targets, preset->network.horizon, &trainer->coding, error));
    if (!lesson->parent)
        return TOPS_OK;
    TRY(parent_check_coding(lesson->parent, &lesson->description, &trainer->coding, error));
    const tops_policy *parent = lesson->parent->policy;
    TRY(envelope_inherit(arena, &parent->envelope, lesson->description.data.mix, &trainer->envelope,
                         error));
    return coding_inherit(arena, demos, &trainer->envelope, &parent->coding,
                          preset->network.horizon, &trainer->coding, error);
}

tops_status trainer_create(Arena *arena, const Lesson *lesson, Trainer *trainer,
                           tops_error *error) {
    const Recipe *recipe = &lesson->recipe;
    *trainer = (Trainer){arena, lesson, .network = recipe->preset.network};
    TRY(orientation_named(lesson->description.orientation, &trainer->orientation, error));
    TRY(measure(trainer, error));
    NetworkConfig *network = &trainer->network;
    network->state_size = lesson->demos.state.size;
    network->camera_count = lesson->demos.camera_count;
    network->text_size = lesson->language->embedding_size;
    network->task_count = lesson->demos.task_count;
    network->action_size = trainer->coding.size;

    TRY(batch_prepare(trainer, error));
    TRY(flow_standard(arena, chunk_size(network), network->task_count, &trainer->flow, error));
    NetworkUse use = {recipe->pace.batch, (int64_t)recipe->pace.batch * recipe->pace.draws,
                      .dropout = recipe->pace.dropout};
    return learner_create(arena, lesson->device, network, recipe->preset.optimiser, use,
                          &trainer->learner, error);
}

tops_status trainer_update(Trainer *trainer, int64_t number, int64_t stage_updates, double progress,
                           double *loss, tops_error *error) {
    Rng rng = rng_child(recipe_rng(&trainer->lesson->recipe, RANDOM_DROPOUT), number);
    trainer->learner.batch.dropout_seed = (float)rng_below(&rng, 1 << 24);
    batch_draw(trainer, number);
    return learner_update(&trainer->learner, stage_updates, progress, loss, error);
}

tops_status trainer_average(const Trainer *trainer, Arena *arena, const float **weights,
                            tops_error *error) {
    Matrix state = trainer->learner.state;
    float *average = NEW(arena, float, state.cols);
    TRY(arena_check(arena, error));
    trainer->learner.backend->download(average, matrix_row(state, ADAM_AVERAGE), state.cols);
    *weights = average;
    return TOPS_OK;
}
