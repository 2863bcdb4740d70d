#include "train/bank.h"

#include "train/run.h"

#include <string.h>

enum { FEWEST_IMAGES = 128, MOST_IMAGES = 4096 }; // of a task

static int64_t images_for_each_task(const Trainer *trainer, int64_t warm_up_updates) {
    // An update costs about three evaluations a sample. Spend a twentieth of the warm-up's cost.
    int64_t evaluations = 3 * warm_up_updates * trainer->recipe.preset.batch / 20;
    int64_t images = evaluations / solver_evaluations(TOPS_SOLVER_MIDPOINT, FLOW_REVERSAL_STEPS);
    return MAX(FEWEST_IMAGES, MIN(images / trainer->network.task_count, MOST_IMAGES));
}

// Takes up to `wanted` of each task's windows, at equal distances.
static tops_status choose_windows(const Trainer *trainer, int64_t wanted, int64_t *chosen,
                                  int64_t *count, tops_error *error) {
    SCOPED_ARENA(scratch);
    const FlowSamples *chunks = &trainer->windows.chunks;
    int64_t *totals = NEW(&scratch, int64_t, trainer->network.task_count);
    int64_t *credits = NEW(&scratch, int64_t, trainer->network.task_count);
    TRY(arena_check(&scratch, error));
    for (int64_t window = 0; window < chunks->count; window++)
        totals[chunks->tasks[window]]++;
    *count = 0;
    for (int64_t window = 0; window < chunks->count; window++) {
        int32_t task = chunks->tasks[window];
        credits[task] += MIN(wanted, totals[task]);
        if (credits[task] >= totals[task]) {
            credits[task] -= totals[task];
            chosen[(*count)++] = window;
        }
    }
    return TOPS_OK;
}

tops_status bank_plan(Arena *arena, const Trainer *trainer, int64_t warm_up_updates, Bank *bank,
                      tops_error *error) {
    const FlowSamples *chunks = &trainer->windows.chunks;
    int64_t batch = trainer->recipe.preset.batch, size = chunk_size(&trainer->network), count;
    *bank = (Bank){
        .trainer = trainer,
        .windows = NEW(arena, int64_t, chunks->count + batch),
        .states = NEW(arena, float, batch * OBSERVED_FRAMES * trainer->network.state_size),
        .workspace = NEW(arena, float, 2 * batch * size),
    };
    TRY(arena_check(arena, error));
    TRY(choose_windows(trainer, images_for_each_task(trainer, warm_up_updates), bank->windows,
                       &count, error));

    // The last batch is filled up with window 0, whose extra images are not used.
    int64_t room = divide_up(count, batch) * batch;
    bank->values = NEW(arena, float, room *size);
    const float **rows = NEW(arena, const float *, room);
    int32_t *tasks = NEW(arena, int32_t, room);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < room; i++) {
        rows[i] =
            memcpy(bank->values + i * size, chunks->rows[bank->windows[i]], size * sizeof(float));
        tasks[i] = chunks->tasks[bank->windows[i]];
    }
    bank->images = (FlowSamples){count, rows, tasks};

    const Learner *learner = &trainer->learner;
    Weights average = weights_view(arena, &learner->network->graph,
                                   matrix_row(learner->state, ADAM_AVERAGE), NULL);
    return evaluator_create(arena, trainer->device, &trainer->network, batch, &average,
                            &bank->evaluator, error);
}

tops_status bank_advance(Bank *bank, tops_error *error) {
    const Trainer *trainer = bank->trainer;
    int64_t batch = trainer->recipe.preset.batch, first = bank->done;
    int size = chunk_size(&trainer->network);
    for (int64_t row = 0; row < batch; row++)
        windows_observe(&trainer->windows, bank->windows[first + row], true,
                        bank->states + row * OBSERVED_FRAMES * trainer->network.state_size);
    TRY(evaluator_observe(&bank->evaluator, bank->states, bank->images.tasks + first, error));
    FlowBatch chunks = {batch, bank->values + first * size, bank->workspace, evaluator_velocity,
                        &bank->evaluator};
    TRY(flow_reverse(size, FLOW_REVERSAL_STEPS, chunks, error));
    bank->done = MIN(first + batch, bank->images.count);
    return TOPS_OK;
}

tops_status bank_save(const Bank *bank, const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t count = bank->images.count, size = chunk_size(&bank->trainer->network);
    if (!all_finite(bank->values, count * size))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the reverse images are not finite");
    TensorFile file = {&scratch, .config = arena_json(&scratch, json_object())};
    tensors_add(&file, "images", TENSOR_F32, SHAPE(count, size), bank->values);
    tensors_add(&file, "tasks", TENSOR_I32, SHAPE(count), bank->images.tasks);
    return tensors_save(&file, (FileFormat){"tops-bank", RUN_VERSION}, path, error);
}
