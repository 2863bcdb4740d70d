#include "train/bank.h"

#include "base/json.h"
#include "train/batch.h"
#include "train/run.h"

#include <string.h>

enum { FEWEST_IMAGES = 128, MOST_IMAGES = 4096 }; // of a task

static int64_t images_for_each_task(const Trainer *trainer, int64_t warm_up_updates) {
    // An update costs about three evaluations a sample. Spend a twentieth of the warm-up's cost.
    int64_t evaluations = 3 * warm_up_updates * trainer->lesson->recipe.pace.batch / 20;
    int64_t images = evaluations / solver_evaluations(TOPS_SOLVER_MIDPOINT, FLOW_REVERSAL_STEPS);
    return MAX(FEWEST_IMAGES, MIN(images / trainer->network.task_count, MOST_IMAGES));
}

tops_status bank_plan(Arena *arena, const Trainer *trainer, int64_t warm_up_updates, Bank *bank,
                      tops_error *error) {
    const Lesson *lesson = trainer->lesson;
    int64_t count;
    Sample *samples;
    TRY(samples_spread(arena, &lesson->demos, images_for_each_task(trainer, warm_up_updates),
                       &samples, &count, error));
    // In random order, so that a bank that is cut short is still an even sample.
    Rng rng = recipe_rng(&lesson->recipe, RANDOM_BANK);
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t other = rng_below(&rng, i + 1);
        Sample kept = samples[i];
        samples[i] = samples[other];
        samples[other] = kept;
    }
    *bank = (Bank){.samples = samples, .trainer = trainer};
    TRY(batch_chunks(trainer, arena, samples, count, &bank->values, &bank->images, error));

    const Learner *learner = &trainer->learner;
    Weights average = weights_view(arena, &learner->network->graph,
                                   matrix_row(learner->state, ADAM_AVERAGE), NULL);
    return sampler_create(arena, lesson->device, &trainer->network,
                          learner->network->use.observations, &average,
                          route_back(FLOW_REVERSAL_STEPS), &bank->sampler, error);
}

// In a last batch that is short, the rest is left over from before, and is not used.
tops_status bank_advance(Bank *bank, tops_error *error) {
    const Trainer *trainer = bank->trainer;
    const Team *team = trainer->lesson->device.team;
    int64_t batch = trainer->lesson->recipe.pace.batch, size = chunk_size(&trainer->network);
    int64_t rows = MIN(batch, bank->images.count - bank->done);
    Portion own = team_portion(team, batch);
    int64_t first = MIN(own.first, rows), own_rows = MIN(own.count, rows - first);
    float *values = bank->values + bank->done * size;
    for (int64_t row = 0; row < own_rows; row++)
        batch_observe(trainer, bank->samples[bank->done + first + row], &bank->sampler, row);
    memcpy(bank->sampler.start, values + first * size, own_rows * size * sizeof(float));
    TRY(sampler_run(&bank->sampler, error));
    memset(values, 0, rows * size * sizeof(float)); // so that the sum gathers the members' rows
    memcpy(values + first * size, bank->sampler.end, own_rows * size * sizeof(float));
    if (team)
        team->sum(values, rows * size);
    bank->done += rows;
    return TOPS_OK;
}

// With the names that a policy has, under the same keys, since the run may never get one.
static tops_status save_chunks(const Trainer *trainer, const Sample *samples, tops_samples chunks,
                               const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Demos *demos = &trainer->lesson->demos;
    int32_t *episodes = NEW(&scratch, int32_t, chunks.count);
    for (int64_t i = 0; episodes && i < chunks.count; i++)
        episodes[i] = (int32_t)(samples[i].demo - demos->demos);
    json_t *names =
        json_fields({"tasks", json_texts(demos->tasks, demos->task_count)},
                    {"action_names", json_texts(demos->action.names, demos->action.size)});
    TensorFile file = {&scratch, .config = arena_json(&scratch, names)};
    tensors_add(&file, "chunks", TENSOR_F32, SHAPE(chunks.count, chunk_size(&trainer->network)),
                chunks.values);
    tensors_add(&file, "tasks", TENSOR_I32, SHAPE(chunks.count), chunks.tasks);
    tensors_add(&file, "episodes", TENSOR_I32, SHAPE(chunks.count), episodes);
    coding_save(&trainer->coding, &file);
    return tensors_save(&file, CHUNKS_FORMAT, path, error);
}

tops_status bank_fit(const Bank *bank, Trainer *trainer, const char *chunks_path,
                     tops_error *error) {
    // Every chunk counts towards the covariance, unless they would take more memory than this.
    enum { MOST_NUMBERS = 1 << 23 };
    SCOPED_ARENA(scratch);
    const Lesson *lesson = trainer->lesson;
    int size = chunk_size(&trainer->network), tasks = trainer->network.task_count;
    Sample *samples;
    int64_t count, wanted = MAX(FEWEST_IMAGES, MOST_NUMBERS / size / tasks);
    float *values;
    FlowSamples chunks;
    Rng rng = recipe_rng(&lesson->recipe, RANDOM_FIT);
    TRY(samples_spread(&scratch, &lesson->demos, wanted, &samples, &count, error));
    TRY(batch_chunks(trainer, &scratch, samples, count, &values, &chunks, error));
    TRY(save_chunks(trainer, samples, (tops_samples){count, values, chunks.tasks}, chunks_path,
                    error));
    const Flow *flow;
    TRY(flow_fit(trainer->arena, size, tasks, chunks, bank->images, rng_bits(&rng),
                 lesson->device.threads, &flow, error));
    return trainer_set_flow(trainer, flow, error);
}

tops_status bank_save(const Bank *bank, const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t count = bank->images.count, size = chunk_size(&bank->trainer->network);
    if (!all_finite(bank->values, count * size))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the reverse images are not finite");
    TensorFile file = {&scratch, .config = arena_json(&scratch, json_object())};
    tensors_add(&file, "images", TENSOR_F32, SHAPE(count, size), bank->values);
    tensors_add(&file, "tasks", TENSOR_I32, SHAPE(count), bank->images.tasks);
    return tensors_save(&file, BANK_FORMAT, path, error);
}
