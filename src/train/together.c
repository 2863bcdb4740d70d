#include "train/together.h"

#include "train/settings.h"

#include <string.h>

static int count_members(const Team *team, bool counts) {
    double count = counts;
    if (team)
        team->tally(&count, 1);
    return (int)count;
}

tops_status together_meet(const Team *team, tops_status status, tops_error *error) {
    if (count_members(team, status != TOPS_OK) && status == TOPS_OK)
        return FAIL(error, TOPS_ERROR_INTERRUPTED, "another rank failed");
    return status;
}

static tops_status check_team_fits(const Lesson *lesson, tops_error *error) {
    const Team *team = lesson->device.team;
    int size = team_size(team);
    if (lesson->recipe.pace.batch < size)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "a batch of %d is too small for %d ranks to share: raise --batch, or start "
                    "fewer ranks",
                    lesson->recipe.pace.batch, size);
    return TOPS_OK;
}

tops_status together_prepare(Arena *arena, const LessonOptions *options, Lesson *lesson,
                             tops_error *error) {
    const Team *team = options->device.team;
    int own_turn = team && team->local_rank > 0;
    for (int turn = 0; turn < 2; turn++)
        TRY(together_meet(
            team, turn == own_turn ? lesson_prepare(arena, options, lesson, error) : TOPS_OK,
            error));
    return check_team_fits(lesson, error);
}

// Points `bytes` to a copy of the leader's, whatever its size. The leader keeps its own.
static tops_status share_bytes(const Team *team, Arena *arena, const void **bytes, int64_t size,
                               tops_error *error) {
    team->broadcast(&size, sizeof size);
    if (!team_leads(team))
        *bytes = NEW(arena, char, size);
    TRY(arena_check(arena, error));
    team->broadcast((void *)*bytes, size);
    return TOPS_OK;
}

tops_status together_check_settings(const Team *team, json_t *settings, tops_error *error) {
    if (!team)
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    const void *text = arena_json_text(&scratch, settings, JSON_COMPACT);
    TRY(arena_check(&scratch, error));
    TRY(share_bytes(team, &scratch, &text, (int64_t)strlen(text) + 1, error));
    json_t *leaders = arena_json(&scratch, json_loads(text, 0, NULL));
    TRY(arena_check(&scratch, error));
    tops_status status = settings_compare(leaders, settings, error);
    return together_meet(team, error_context(status, error, "rank 0 has a different run"), error);
}

tops_status together_share_flow(Trainer *trainer, tops_error *error) {
    const Team *team = trainer->lesson->device.team;
    if (!team)
        return TOPS_OK;
    // Any flow has the same list of tensors, so a member's own has a place for each.
    SCOPED_ARENA(scratch);
    TensorFile file = {.arena = &scratch};
    flow_save(trainer->flow, &file);
    TRY(arena_check(&scratch, error));
    for (Tensor *tensor = file.first; tensor; tensor = tensor->next) {
        team->broadcast(&tensor->shape, sizeof tensor->shape);
        TRY(share_bytes(team, &scratch, &tensor->data,
                        shape_count(tensor->shape) * (int64_t)sizeof(float), error));
    }
    return team_leads(team) ? TOPS_OK : checkpoint_restore_flow(&file, trainer, error);
}

tops_status together_share_state(Trainer *trainer, Position *position, tops_error *error) {
    const Team *team = trainer->lesson->device.team;
    if (!team)
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    Matrix state = trainer->learner.state;
    float *values = NEW(&scratch, float, state.rows * state.cols);
    TRY(arena_check(&scratch, error));
    matrix_download(trainer->learner.backend, values, state);
    team->broadcast(values, state.rows * state.cols * (int64_t)sizeof *values);
    matrix_upload(trainer->learner.backend, state, values);
    team->broadcast(position, sizeof *position);
    return together_share_flow(trainer, error);
}

View together_view(const Team *team, View own) {
    double values[] = {team_leads(team) ? own.seconds : 0, own.loss, own.stop};
    if (team)
        team->tally(values, LENGTH(values));
    return (View){values[0], values[1], values[2] > 0};
}
