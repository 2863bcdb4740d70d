#include "train/trainer.h"

#include "base/threads.h"
#include "nn/weights.h"
#include "train/measure.h"

Rng trainer_rng(const Trainer *trainer, RandomUse use) {
    return rng_child(rng_new(trainer->recipe.seed), use);
}

tops_status trainer_create(Arena *arena, const Demos *demos, const Recipe *recipe, Device device,
                           Trainer *trainer, tops_error *error) {
    const Preset *preset = &recipe->preset;
    NetworkConfig network = preset->network;
    network.state_size = demos->state.size;
    network.action_size = demos->action.size;
    network.task_count = demos->task_count;
    if ((int64_t)network.horizon * network.action_size > MAX_CHUNK_SIZE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "a chunk of %d actions of %d numbers is over the limit of %d: lower --horizon",
                    network.horizon, network.action_size, MAX_CHUNK_SIZE);

    *trainer = (Trainer){
        arena,   demos,
        *recipe, device,
        network, .sources = NEW(arena, float, (int64_t)preset->batch *chunk_size(&network))};
    TRY(envelope_measure(arena, demos, &trainer->envelope, error));
    TRY(windows_create(arena, demos, &trainer->envelope, network.horizon, &trainer->windows,
                       error));
    TRY(flow_standard(arena, chunk_size(&network), network.task_count, &trainer->flow, error));
    TRY(learner_create(arena, device, &network, preset->optimiser, preset->batch, false,
                       &trainer->learner, error));

    SCOPED_ARENA(scratch);
    const Graph *graph = &trainer->learner.network->graph;
    float *weights = NEW(&scratch, float, graph->size);
    TRY(arena_check(&scratch, error));
    weights_initialise(graph, trainer_rng(trainer, RANDOM_WEIGHTS), weights);
    return learner_start(&trainer->learner, weights, error);
}

// Both frames get the same noise, so the motion between them stays true. It is uniform because
// that is cheap, and its shape does not matter.
static void add_noise(Rng *rng, float deviation, int size, float *state) {
    for (int i = 0; i < size; i++) {
        float noise = deviation * 3.4641016f * ((float)rng_uniform(rng) - 0.5f); // sqrt(12)
        for (int frame = 0; frame < OBSERVED_FRAMES; frame++)
            state[frame * size + i] += noise;
    }
}

typedef struct {
    const Trainer *trainer;
    Rng rng;
} Draw;

static void draw_samples(const void *context, int64_t begin, int64_t end) {
    const Draw *draw = context;
    const Trainer *trainer = draw->trainer;
    const Preset *preset = &trainer->recipe.preset;
    const FlowSamples *chunks = &trainer->windows.chunks;
    const Batch *batch = &trainer->learner.batch;
    int size = chunk_size(&trainer->network), state_size = trainer->network.state_size;
    for (int64_t row = begin; row < end; row++) {
        Rng rng = rng_child(draw->rng, row);
        int64_t window = rng_below(&rng, chunks->count);
        int32_t task = chunks->tasks[window];
        float *state = batch->state + row * OBSERVED_FRAMES * state_size;
        windows_observe(&trainer->windows, window, rng_uniform(&rng) >= preset->history_dropout,
                        state);
        add_noise(&rng, preset->state_noise, state_size, state);
        batch->task[row] = (float)task;
        batch->t[row] = (float)rng_uniform(&rng);

        float *x0 = trainer->sources + row * size;
        flow_sample_source(trainer->flow, task, &rng, x0);
        flow_path(trainer->flow, task, x0, chunks->rows[window], batch->t[row],
                  batch->x + row * size, batch->target + row * size);
    }
}

tops_status trainer_update(Trainer *trainer, int64_t number, int64_t stage_updates, double progress,
                           double *loss, tops_error *error) {
    Draw draw = {trainer, rng_child(trainer_rng(trainer, RANDOM_BATCHES), number)};
    parallel_for(trainer->device.threads, trainer->recipe.preset.batch, draw_samples, &draw);
    return learner_update(&trainer->learner, stage_updates, progress, loss, error);
}

tops_status trainer_average(const Trainer *trainer, Arena *arena, const float **weights,
                            tops_error *error) {
    Matrix state = trainer->learner.state;
    float *average = NEW(arena, float, state.cols);
    TRY(arena_check(arena, error));
    trainer->device.backend->download(average, matrix_row(state, ADAM_AVERAGE), state.cols);
    *weights = average;
    return TOPS_OK;
}
