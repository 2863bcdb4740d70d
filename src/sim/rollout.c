#include "sim/rollout.h"

#include "data/media/media.h"

#include <string.h>

enum { INPUTS = 2 + CAMERAS, FILMED_AFTER_END = FPS / 2 };

typedef struct {
    State state;
    uint8_t pictures[CAMERAS][CAMERA_BYTES];
    tops_input inputs[INPUTS];
} Senses;

static void senses_connect(Senses *senses) {
    tops_input *inputs = senses->inputs;
    inputs[0] = (tops_input){HAND_KEY, senses->state.hand, TOPS_FLOAT32, 1, {POSE_SIZE}};
    inputs[1] =
        (tops_input){THINGS_KEY, senses->state.things, TOPS_FLOAT32, 2, {MOST_THINGS, THING_SIZE}};
    for (int i = 0; i < CAMERAS; i++)
        inputs[2 + i] = (tops_input){
            camera_keys[i], senses->pictures[i], TOPS_UINT8, 3, {CAMERA_SIDE, CAMERA_SIDE, 3}};
}

static bool is_among(const tops_input *input, const tops_input *inputs, int count) {
    for (const tops_input *other = inputs; other < inputs + count; other++)
        if (strcmp(input->key, other->key) == 0 && input->rank == other->rank &&
            memcmp(input->shape, other->shape, input->rank * sizeof(int64_t)) == 0)
            return true;
    return false;
}

tops_status rollout_check_fit(const tops_policy *policy, tops_error *error) {
    SCOPED_ARENA(scratch);
    Senses *senses = NEW(&scratch, Senses, 1);
    TRY(arena_check(&scratch, error));
    senses_connect(senses);
    for (int i = 0; i < policy->input_count; i++)
        if (!is_among(&policy->inputs[i], senses->inputs, INPUTS))
            return FAIL(error, TOPS_ERROR_DATA,
                        "the tabletop has no '%s' of the shape that it reads",
                        policy->inputs[i].key);
    if (policy->coding.action_size != POSE_SIZE)
        return FAIL(error, TOPS_ERROR_DATA, "its actions have %d numbers, and the tabletop's %d",
                    policy->coding.action_size, POSE_SIZE);
    return TOPS_OK;
}

// Drawing is most of the work, so it is done only for the frames that a plan will read.
static tops_status sense(Station *station, const World *world, const tops_policy *policy, int tick,
                         Senses *senses, tops_error *error) {
    senses->state = world_state(world);
    int ticks_to_plan = (policy->executed - tick % policy->executed) % policy->executed;
    for (int i = 0; i < CAMERAS && ticks_to_plan < policy->network.image_frames; i++)
        if (is_among(&senses->inputs[2 + i], policy->inputs, policy->input_count))
            TRY(station_draw(station, world, LOOK_CAMERA, camera_keys[i], senses->pictures[i],
                             error));
    return TOPS_OK;
}

typedef struct {
    Image frames[MOST_TICKS + FILMED_AFTER_END];
    int count;
} Reel;

static tops_status film(Station *station, const World *world, Reel *reel, tops_error *error) {
    uint8_t *pixels = NEW(&station->scratch, uint8_t, FILM_BYTES);
    TRY(arena_check(&station->scratch, error));
    reel->frames[reel->count++] = image_dense(pixels, FILM_HEIGHT, FILM_WIDTH);
    return station_draw(station, world, LOOK_FILM, FILM_CAMERA, pixels, error);
}

// The policy plays on for a moment, since an episode ends before the hand is clear.
static tops_status play_ticks(Station *station, World *world, const tops_policy *policy,
                              tops_runner *runner, Rollout *rollout, Reel *reel,
                              tops_error *error) {
    Senses *senses = NEW(&station->scratch, Senses, 1);
    TRY(arena_check(&station->scratch, error));
    senses_connect(senses);
    int done = NO_TASK;
    rollout->ending = ENDED_OUT_OF_TIME;
    for (int tick = 0, end = MOST_TICKS; tick < end; tick++) {
        if (rollout->is_filmed)
            TRY(film(station, world, reel, error));
        TRY(sense(station, world, policy, tick, senses, error));
        float action[POSE_SIZE];
        tops_status status =
            tops_runner_step(runner, senses->inputs, INPUTS, rollout->instruction, action, error);
        if (status == TOPS_ERROR_OBSERVATION) {
            rollout->ending = ENDED_IN_REFUSED_OBSERVATION;
            break;
        }
        TRY(status);
        TRY(world_step(world, action, error));
        if (done != NO_TASK)
            continue;
        done = world_task_done(world);
        if (done != NO_TASK)
            end = rollout->is_filmed ? tick + 1 + FILMED_AFTER_END : 0;
    }
    if (done != NO_TASK)
        rollout->ending = done == rollout->task ? ENDED_IN_SUCCESS : ENDED_IN_OTHER_TASK;
    return TOPS_OK;
}

tops_status rollout_play(Station *station, const tops_policy *policy, tops_runner *runner,
                         Rollout *rollout, tops_error *error) {
    int selected;
    float confidence;
    tops_status status =
        tops_runner_select(runner, rollout->instruction, &selected, &confidence, error);
    rollout->ending = ENDED_IN_REFUSED_INSTRUCTION;
    if (status != TOPS_OK)
        return status == TOPS_ERROR_INSTRUCTION ? TOPS_OK : status;

    World *world;
    TRY(station_world(station, tasks[rollout->task].suite, &world, error));
    Rng rng = rollout->rng;
    world_reset(world, &rng);
    tops_runner_set_seed(runner, rng_bits(&rng));
    tops_runner_reset(runner);
    Reel reel = {0};
    TRY(play_ticks(station, world, policy, runner, rollout, &reel, error));
    if (!rollout->is_filmed)
        return TOPS_OK;
    return media_encode_webm(&station->scratch, reel.frames, reel.count, FPS, &rollout->film,
                             error);
}
