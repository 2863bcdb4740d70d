#include "train/checkpoint.h"

#include "base/json.h"

#include <string.h>

#define CHECKPOINT_FORMAT ((FileFormat){"tops-checkpoint", RUN_VERSION})

const char *stage_name(Stage stage) {
    static const char *const names[] = {"warm-up", "reversal", "fit", "continuation", "done"};
    return names[stage];
}

static json_t *position_to_json(const Position *p) {
    return json_fields(
        {"stage", json_string(stage_name(p->stage))}, {"updates", json_integer(p->updates)},
        {"stage_updates", json_integer(p->stage_updates)}, {"seconds", json_real(p->seconds)},
        {"stage_began", json_real(p->stage_began)}, {"loss", json_real(p->loss)},
        {"loss_sum", json_real(p->loss_sum)}, {"loss_count", json_integer(p->loss_count)},
        {"metrics_bytes", json_integer(p->metrics_bytes)});
}

static tops_status position_from_json(json_t *json, Position *p, tops_error *error) {
    const char *stage;
    json_int_t updates, stage_updates, loss_count, metrics_bytes;
    if (json_unpack(json, "{s:s, s:I, s:I, s:F, s:F, s:F, s:F, s:I, s:I}", "stage", &stage,
                    "updates", &updates, "stage_updates", &stage_updates, "seconds", &p->seconds,
                    "stage_began", &p->stage_began, "loss", &p->loss, "loss_sum", &p->loss_sum,
                    "loss_count", &loss_count, "metrics_bytes", &metrics_bytes) != 0 ||
        stage_updates < 0 || updates < stage_updates || loss_count < 0 || metrics_bytes < 0)
        return FAIL(error, TOPS_ERROR_DATA, "its position is invalid");
    p->updates = updates;
    p->stage_updates = stage_updates;
    p->loss_count = loss_count;
    p->metrics_bytes = metrics_bytes;
    for (p->stage = 0; p->stage <= STAGE_DONE; p->stage++)
        if (strcmp(stage, stage_name(p->stage)) == 0)
            return TOPS_OK;
    return FAIL(error, TOPS_ERROR_DATA, "its stage is unknown");
}

tops_status checkpoint_save(const Run *run, const Trainer *trainer, const Position *position,
                            tops_error *error) {
    SCOPED_ARENA(scratch);
    Matrix state = trainer->learner.state;
    float *values = NEW(&scratch, float, state.rows * state.cols);
    TRY(arena_check(&scratch, error));
    matrix_download(trainer->learner.backend, values, state);
    if (!all_finite(values, state.rows * state.cols))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the weights are no longer finite");

    TensorFile file = {&scratch, .config = arena_json(&scratch, position_to_json(position))};
    tensors_add(&file, "learner", TENSOR_F32, SHAPE(state.rows, state.cols), values);
    flow_save(trainer->flow, &file);
    TRY(run_sync_metrics(run, error)); // the checkpoint counts on what they hold
    return tensors_save(&file, CHECKPOINT_FORMAT, run->checkpoint, error);
}

tops_status checkpoint_restore_flow(const TensorFile *file, Trainer *trainer, tops_error *error) {
    const Flow *flow;
    TRY(flow_load(trainer->arena, file, chunk_size(&trainer->network), trainer->network.task_count,
                  &flow, error));
    return trainer_set_flow(trainer, flow, error);
}

static tops_status restore(const TensorFile *file, Trainer *trainer, tops_error *error) {
    Matrix state = trainer->learner.state;
    const float *values;
    TRY(tensors_floats(file, "learner", SHAPE(state.rows, state.cols), &values, error));
    matrix_upload(trainer->learner.backend, state, values);
    return checkpoint_restore_flow(file, trainer, error);
}

tops_status checkpoint_open(Arena *arena, const Run *run, TensorFile *file, Position *position,
                            tops_error *error) {
    TRY(tensors_open(arena, CHECKPOINT_FORMAT, run->checkpoint, file, error));
    return error_context(position_from_json(file->config, position, error), error, "cannot load %s",
                         run->checkpoint);
}

tops_status checkpoint_load(const Run *run, Trainer *trainer, Position *position,
                            tops_error *error) {
    SCOPED_ARENA(scratch);
    TensorFile file;
    TRY(checkpoint_open(&scratch, run, &file, position, error));
    if (!trainer)
        return TOPS_OK;
    return error_context(restore(&file, trainer, error), error, "cannot load %s", run->checkpoint);
}
