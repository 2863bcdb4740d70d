#include "train/batch.h"

#include "base/threads.h"

#include <math.h>
#include <string.h>

// Scratch for one row: (OBSERVED_FRAMES, S), in the dataset's units.
static float *frames_of(const Trainer *trainer, int64_t row) {
    return trainer->frames + row * OBSERVED_FRAMES * trainer->network.state_size;
}

tops_status batch_prepare(Trainer *trainer, tops_error *error) {
    const Lesson *lesson = trainer->lesson;
    const Language *language = lesson->language;
    Arena *arena = trainer->arena;
    bool *is_used = NEW(arena, bool, language->wording_count);
    int32_t *first = trainer->first_spare = NEW(arena, int32_t, language->task_count + 1);
    trainer->spare_wordings = NEW(arena, int32_t, language->wording_count);
    const NetworkConfig *network = &trainer->network;
    int64_t rows = trainer->learner.network->use.observations;
    trainer->frames = NEW(arena, float, rows * OBSERVED_FRAMES * network->state_size);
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
    return pictures_open(arena, lesson->device.backend, &lesson->demos,
                         rows * network->camera_count * network->image_frames, &trainer->pictures,
                         error);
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

// All but the pictures. With `rng`, it is augmented. The frames are `spacing` apart. Returns the
// present state, as the network was told it.
static const float *observe(const Trainer *trainer, Sample sample, int64_t spacing, Rng *rng,
                            const Observations *seen, int64_t row) {
    const Demos *demos = &trainer->lesson->demos;
    const NetworkConfig *network = &trainer->network;
    int64_t size = network->state_size;

    float *frames = frames_of(trainer, row);
    for (int64_t frame = 0; frame < OBSERVED_FRAMES && size; frame++)
        memcpy(frames + frame * size,
               sample_state(demos, sample_before(sample, spacing * (OBSERVED_FRAMES - 1 - frame))),
               size * sizeof(float));
    if (rng)
        add_noise(rng, trainer->lesson->recipe.preset.state_noise, &trainer->envelope.state,
                  frames);
    preprocess_state(network, &trainer->envelope.state, frames,
                     seen->state + row * OBSERVED_FRAMES * size);

    int64_t wording = choose_wording(trainer, sample.demo, rng);
    seen->task[row] = (float)sample.demo->task;
    if (network->text_size)
        memcpy(seen->text + row * network->text_size,
               trainer->lesson->language->embeddings + wording * network->text_size,
               network->text_size * sizeof(float));
    return frames + (OBSERVED_FRAMES - 1) * size;
}

void batch_observe(const Trainer *trainer, Sample sample, const Sampler *sampler, int64_t row) {
    const NetworkConfig *network = &trainer->network;
    int64_t frames = network->image_frames;
    observe(trainer, sample, 1, NULL, &sampler->observations, row);
    for (int camera = 0; camera < network->camera_count; camera++)
        for (int64_t frame = 0; frame < frames; frame++) {
            Sample shown = sample_before(sample, frames - 1 - frame);
            Crop whole = {sample_picture(&trainer->lesson->demos, shown, camera),
                          trainer->lesson->orientation, 0, 0};
            crop_write(whole, network->image_side,
                       sampler->images[camera] + (row * frames + frame) * image_bytes(network));
        }
}

typedef struct {
    const Trainer *trainer;
    int64_t number;
} Update;

static int16_t random_shift(Rng *rng, int side) {
    int reach = side / 20;
    return (int16_t)(rng_below(rng, 2 * reach + 1) - reach);
}

// A camera's frames are all moved alike.
static void choose_crops(const Update *update, Sample sample, int64_t spacing, Rng *rng,
                         int64_t row) {
    const Trainer *trainer = update->trainer;
    const NetworkConfig *network = &trainer->network;
    int64_t frames = network->image_frames;
    for (int camera = 0; camera < network->camera_count; camera++) {
        Crop crop = {.orientation = trainer->lesson->orientation,
                     .x = random_shift(rng, network->image_side)};
        crop.y = random_shift(rng, network->image_side);
        for (int64_t frame = 0, at = row * frames; frame < frames; frame++, at++) {
            crop.pixels = pictures_offer(
                &trainer->pictures, sample_before(sample, spacing * (frames - 1 - frame)), camera,
                update->number, at * network->camera_count + camera);
            trainer->learner.batch.crops[camera][at] = crop;
        }
    }
}

// A row is named by its place in the whole batch, so a team draws what one process would.
static Sample choose_sample(const Trainer *trainer, int64_t number, int64_t row, Rng *rng) {
    const Demos *demos = &trainer->lesson->demos;
    *rng = rng_child(rng_child(recipe_rng(&trainer->lesson->recipe, RANDOM_BATCHES), number),
                     trainer->learner.network->use.first_observation + row);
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
    const Update *update = context;
    const Trainer *trainer = update->trainer;
    const Recipe *recipe = &trainer->lesson->recipe;
    const Batch *batch = &trainer->learner.batch;
    int64_t size = chunk_size(&trainer->network), draws = recipe->pace.draws;
    for (int64_t row = begin; row < end; row++) {
        Rng rng;
        Sample sample = choose_sample(trainer, update->number, row, &rng);
        int64_t spacing = rng_uniform(&rng) < recipe->pace.history_dropout ? 0 : 1;
        choose_crops(update, sample, spacing, &rng, row);
        // Relative targets are taken from the noisy state, and so still lead to the right place.
        const float *state = observe(trainer, sample, spacing, &rng, &batch->observations, row);
        sample_chunk(&trainer->lesson->demos, &trainer->coding, trainer->network.horizon, sample,
                     state, batch->x1 + row * size);
        for (int64_t i = row * draws; i < (row + 1) * draws; i++) {
            double spread_evenly = ((double)(i % draws) + rng_uniform(&rng)) / (double)draws;
            batch->t[i] = (float)pow(spread_evenly, recipe->pace.time_power);
            batch->draws[i] = (Draw){flow_entry(trainer->shared_flow, sample.demo->task),
                                     rng_new(rng_bits(&rng))};
        }
        if (trainer->network.camera_count)
            prefetch(trainer, update->number + 1, row);
    }
}

void batch_draw(Trainer *trainer, int64_t number) {
    Rng rng = rng_child(recipe_rng(&trainer->lesson->recipe, RANDOM_DROPOUT), number);
    *trainer->learner.batch.dropout_seed = (float)rng_below(&rng, 1 << 24);
    parallel_for(trainer->lesson->device.threads, trainer->learner.network->use.observations,
                 draw_rows, &(Update){trainer, number});
    trainer->drawn = number;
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
