#include "train/batch.h"

#include "base/threads.h"

#include <math.h>
#include <string.h>

typedef struct {
    float *frames;  // (OBSERVED_FRAMES, S), in the dataset's units
    float *x0, *x1; // (D)
} Scratch;

static int64_t scratch_size(const NetworkConfig *network) {
    return (int64_t)OBSERVED_FRAMES * network->state_size + 2L * chunk_size(network);
}

static Scratch scratch_of(const Trainer *trainer, int64_t row) {
    float *x0 = trainer->scratch + row * scratch_size(&trainer->network);
    int64_t size = chunk_size(&trainer->network);
    return (Scratch){x0 + 2 * size, x0, x0 + size};
}

tops_status batch_prepare(Trainer *trainer, tops_error *error) {
    const Lesson *lesson = trainer->lesson;
    const Language *language = lesson->language;
    Arena *arena = trainer->arena;
    bool *is_used = NEW(arena, bool, language->wording_count);
    int32_t *first = trainer->first_spare = NEW(arena, int32_t, language->task_count + 1);
    trainer->spare_wordings = NEW(arena, int32_t, language->wording_count);
    trainer->scratch =
        NEW(arena, float, scratch_size(&trainer->network) * lesson->recipe.pace.batch);
    TRY(arena_check(arena, error));

    for (int64_t i = 0; i < lesson->demos.count; i++)
        is_used[lesson->wordings[lesson->demos.demos[i].wording]] = true;
    // A counting sort by task: `first` holds where each task ends, and then where it begins.
    for (int i = 0; i < language->wording_count; i++)
        first[language->wordings[i].task] += !is_used[i];
    for (int task = 1; task <= language->task_count; task++)
        first[task] += first[task - 1];
    for (int i = 0; i < language->wording_count; i++)
        if (!is_used[i])
            trainer->spare_wordings[--first[language->wordings[i].task]] = i;
    return TOPS_OK;
}

// A policy call may be given any wording of the task, so training must have met them all.
static int choose_wording(const Trainer *trainer, const Demo *demo, Rng *rng) {
    const int32_t *first = trainer->first_spare + demo->task;
    if (rng && first[1] > first[0] && rng_uniform(rng) < 0.5)
        return trainer->spare_wordings[first[0] + rng_below(rng, first[1] - first[0])];
    return trainer->lesson->wordings[demo->wording];
}

// Both frames get the same noise, so the motion between them stays true. It is uniform because
// that is cheap, and its shape does not matter.
static void add_noise(Rng *rng, float deviation, const Extent *extent, float *frames) {
    for (int i = 0; i < extent->size; i++) {
        float noise = deviation * 3.4641016f * ((float)rng_uniform(rng) - 0.5f); // sqrt(12)
        for (int frame = 0; frame < OBSERVED_FRAMES; frame++)
            frames[frame * extent->size + i] += noise * extent->scale[i];
    }
}

static Offset random_crop(Rng *rng, int side) {
    int reach = side / 20;
    return (Offset){(int)rng_below(rng, 2 * reach + 1) - reach,
                    (int)rng_below(rng, 2 * reach + 1) - reach};
}

// With `rng`, it is augmented. Returns the present state, as the network was told it.
static const float *observe(const Trainer *trainer, Sample sample, Rng *rng,
                            const Observations *seen, int64_t row) {
    const Demos *demos = &trainer->lesson->demos;
    const Preset *preset = &trainer->lesson->recipe.preset;
    const NetworkConfig *network = &trainer->network;
    int64_t size = network->state_size,
            spacing = rng && rng_uniform(rng) < preset->history_dropout ? 0 : 1;

    float *frames = scratch_of(trainer, row).frames;
    for (int64_t frame = 0; frame < OBSERVED_FRAMES && size; frame++)
        memcpy(frames + frame * size,
               sample_state(demos, sample_before(sample, spacing * (OBSERVED_FRAMES - 1 - frame))),
               size * sizeof(float));
    if (rng)
        add_noise(rng, preset->state_noise, &trainer->envelope.state, frames);
    preprocess_state(network, &trainer->envelope.state, frames,
                     seen->state + row * OBSERVED_FRAMES * size);

    for (int camera = 0; camera < network->camera_count; camera++) {
        Offset crop = rng ? random_crop(rng, network->image_side) : (Offset){0};
        uint8_t *input = seen->images[camera] + row * network->image_frames * image_bytes(network);
        for (int64_t back = network->image_frames - 1; back >= 0;
             back--, input += image_bytes(network))
            preprocess_picture(sample_picture(demos, sample_before(sample, spacing * back), camera),
                               network->image_side, trainer->orientation, crop, input);
    }

    int64_t wording = choose_wording(trainer, sample.demo, rng);
    seen->task[row] = (float)sample.demo->task;
    if (network->text_size)
        memcpy(seen->text + row * network->text_size,
               trainer->lesson->language->embeddings + wording * network->text_size,
               network->text_size * sizeof(float));
    return frames + (OBSERVED_FRAMES - 1) * size;
}

void batch_observe(const Trainer *trainer, Sample sample, const Observations *seen, int64_t row) {
    observe(trainer, sample, NULL, seen, row);
}

typedef struct {
    const Trainer *trainer;
    int64_t number;
} Draw;

static Sample choose_sample(const Trainer *trainer, int64_t number, int64_t row, Rng *rng) {
    const Demos *demos = &trainer->lesson->demos;
    *rng = rng_child(rng_child(recipe_rng(&trainer->lesson->recipe, RANDOM_BATCHES), number), row);
    return sample_at(demos, rng_below(rng, demos->frames));
}

// The next batch is already known, so the disk can read its pictures while this one is learned.
static void prefetch(const Trainer *trainer, int64_t number, int64_t row) {
    Rng rng;
    Sample last = choose_sample(trainer, number, row, &rng);
    Sample first = sample_before(last, trainer->network.image_frames - 1);
    demos_prefetch(&trainer->lesson->demos, first.demo, first.frame, last.frame - first.frame + 1);
}

static void draw_rows(const void *context, int64_t begin, int64_t end) {
    const Draw *draw = context;
    const Trainer *trainer = draw->trainer;
    const Batch *batch = &trainer->learner.batch;
    int64_t size = chunk_size(&trainer->network), draws = trainer->lesson->recipe.pace.draws;
    for (int64_t row = begin; row < end; row++) {
        Rng rng;
        Sample sample = choose_sample(trainer, draw->number, row, &rng);
        Scratch scratch = scratch_of(trainer, row);
        // Relative targets are taken from the noisy state, and so still lead to the right place.
        const float *state = observe(trainer, sample, &rng, &batch->observations, row);
        sample_chunk(&trainer->lesson->demos, &trainer->coding, trainer->network.horizon, sample,
                     state, scratch.x1);
        for (int64_t i = row * draws; i < (row + 1) * draws; i++) {
            double spread_evenly = ((double)(i % draws) + rng_uniform(&rng)) / (double)draws;
            batch->t[i] = (float)pow(spread_evenly, trainer->lesson->recipe.pace.time_power);
            flow_sample_source(trainer->flow, sample.demo->task, &rng, scratch.x0);
            flow_path(trainer->flow, sample.demo->task, scratch.x0, scratch.x1, batch->t[i],
                      batch->x + i * size, batch->target + i * size);
        }
        if (trainer->network.camera_count)
            prefetch(trainer, draw->number + 1, row);
    }
}

void batch_draw(const Trainer *trainer, int64_t number) {
    parallel_for(trainer->lesson->device.threads, trainer->lesson->recipe.pace.batch, draw_rows,
                 &(Draw){trainer, number});
}

tops_status batch_chunks(const Trainer *trainer, Arena *arena, const Sample *samples, int64_t count,
                         float **values, FlowSamples *chunks, tops_error *error) {
    const Demos *demos = &trainer->lesson->demos;
    int64_t size = chunk_size(&trainer->network);
    const float **rows = NEW(arena, const float *, count);
    int32_t *tasks = NEW(arena, int32_t, count);
    *values = NEW(arena, float, count * size);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++) {
        sample_chunk(demos, &trainer->coding, trainer->network.horizon, samples[i],
                     sample_state(demos, samples[i]), *values + i * size);
        rows[i] = *values + i * size;
        tasks[i] = samples[i].demo->task;
    }
    *chunks = (FlowSamples){count, rows, tasks};
    return TOPS_OK;
}
