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
    // A parent's coding is kept, so one is measured only to check what the user asked for.
    const Description *asked = &lesson->description;
    if (!lesson->parent || asked->targets || asked->rotation_count)
        TRY(coding_measure(arena, demos, &trainer->envelope, asked, preset->relative_targets,
                           preset->network.horizon, &trainer->coding, error));
    if (!lesson->parent)
        return TOPS_OK;
    TRY(parent_check_coding(lesson->parent, asked, &trainer->coding, error));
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
    TRY(measure(trainer, error));
    NetworkConfig *network = &trainer->network;
    network->state_size = lesson->demos.state.size;
    network->camera_count = lesson->demos.camera_count;
    network->text_size = lesson->language->embedding_size;
    network->task_count = lesson->demos.task_count;
    network->action_size = trainer->coding.size;

    NetworkUse use = {recipe->pace.batch, (int64_t)recipe->pace.batch * recipe->pace.draws,
                      .dropout = recipe->pace.dropout};
    const Flow *flow;
    TRY(learner_create(arena, lesson->device, network, recipe->preset.optimiser, use,
                       &trainer->learner, error));
    TRY(batch_prepare(trainer, error));
    TRY(flow_standard(arena, chunk_size(network), network->task_count, &flow, error));
    return trainer_set_flow(trainer, flow, error);
}

tops_status trainer_set_flow(Trainer *trainer, const Flow *flow, tops_error *error) {
    trainer->flow = flow;
    trainer->drawn = -1;
    return flow_share(trainer->arena, flow, trainer->learner.backend->share, &trainer->shared_flow,
                      error);
}

tops_status trainer_update(Trainer *trainer, int64_t number, int64_t stage_updates, double progress,
                           double *loss, tops_error *error) {
    if (trainer->drawn != number)
        batch_draw(trainer, number);
    TRY(learner_begin_update(&trainer->learner, stage_updates, progress, error));
    batch_draw(trainer, number + 1); // while a GPU is at work
    return learner_finish_update(&trainer->learner, loss, error);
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
