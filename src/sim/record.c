// Recording the demonstrator: a folder of files, each of which is written whole or not at all.
#include "base/json.h"
#include "data/reader.h"
#include "sim/demonstrator.h"
#include "sim/station.h"
#include "sim/take.h"

#include <inttypes.h>
#include <string.h>

// The version changes with the scenes and the demonstrator, so that no recording mixes two.
enum { RECORDING_VERSION = 1, EPISODES_A_FILE = 25, MOST_ATTEMPTS = 100 };

static tops_status perform(Station *station, World *world, const Task *task, Rng *rng, Take *take,
                           tops_error *error) {
    world_reset(world, rng);
    State state = world_state(world);
    Script script = script_plan(task, &state, rng);
    take->frames = MIN((int)ceil(script.seconds * FPS), MOST_TICKS);
    for (int64_t tick = 0; tick < take->frames; tick++) {
        state = world_state(world);
        memcpy(take->hand[tick], state.hand, sizeof state.hand);
        memcpy(take->things[tick], state.things, sizeof state.things);
        for (int i = 0; i < CAMERAS && take->pictures[i]; i++)
            TRY(station_draw(station, world, LOOK_CAMERA, camera_keys[i],
                             take->pictures[i] + tick * CAMERA_BYTES, error));
        Pose target = script_pose(&script, (double)(tick + 1) / FPS);
        mju_n2f(take->actions[tick], target.at, POSE_SIZE);
        TRY(world_step(world, take->actions[tick], error));
    }
    return TOPS_OK;
}

// As a person would, it throws a failed attempt away and sets the table again.
static tops_status demonstrate(Station *station, int task, int64_t number, int64_t seed, Take *take,
                               tops_error *error) {
    World *world;
    TRY(station_world(station, tasks[task].suite, &world, error));
    Rng rng = episode_rng(seed, FOR_RECORDING, task, number);
    take->task = tasks[task].wordings[0];
    take->wording = tasks[task].wordings[number % RECORDED_WORDINGS];
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        TRY(perform(station, world, &tasks[task], &rng, take, error));
        if (world_task_done(world) == task)
            return TOPS_OK;
    }
    return FAIL(error, TOPS_ERROR_NUMERIC, "the demonstrator cannot %s", take->task);
}

typedef struct {
    const RecordOptions *options;
    Progress progress;
} Recorder;

static tops_status record_file(void *context, Station *station, int64_t item, tops_error *error) {
    Recorder *recorder = context;
    const RecordOptions *options = recorder->options;
    Arena *scratch = &station->scratch;
    int task = (int)(item % TASKS);
    int64_t part = item / TASKS, end = MIN((part + 1) * EPISODES_A_FILE, options->episodes);
    const char *path =
        arena_format(scratch, "%s/part_%" PRId64 "_task_%d.hdf5", options->folder, part, task);
    Take *take = NEW(scratch, Take, 1);
    TRY(arena_check(scratch, error));
    if (file_exists(path)) {
        progress_add(&recorder->progress, end - part * EPISODES_A_FILE);
        return TOPS_OK;
    }
    for (int i = 0; i < CAMERAS && options->cameras; i++)
        take->pictures[i] = arena_alloc(scratch, MOST_TICKS, CAMERA_BYTES);
    TakeFile *file;
    TRY(take_file_begin(scratch, &file, error));
    for (int64_t number = part * EPISODES_A_FILE; number < end; number++) {
        TRY(demonstrate(station, task, number, options->seed, take, error));
        TRY(take_file_add(file, take, error));
        progress_add(&recorder->progress, 1);
    }
    return take_file_save(file, path, error);
}

static tops_status claim_folder(const RecordOptions *options, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *path = arena_format(&scratch, "%s/tabletop.json", options->folder);
    json_t *found,
        *settings = arena_json(&scratch, json_fields({"format", json_string("tops-tabletop")},
                                                     {"version", json_integer(RECORDING_VERSION)},
                                                     {"episodes", json_integer(options->episodes)},
                                                     {"cameras", json_boolean(options->cameras)},
                                                     {"seed", json_integer(options->seed)}));
    TRY(arena_check(&scratch, error));
    if (file_exists(path)) {
        TRY(file_read_json(&scratch, path, &found, error));
        if (json_equal(found, settings))
            return TOPS_OK;
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s holds a recording with other options, which %s lists: choose another --out",
                    options->folder, path);
    }
    Names names;
    TRY(file_make_folders(options->folder, error));
    TRY(list_folder(&scratch, options->folder, &names, error));
    if (names.count)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not empty: choose another --out",
                    options->folder);
    return file_write_json(path, settings, error);
}

tops_status tops_sim_record(const RecordOptions *options, tops_error *error) {
    TRY(claim_folder(options, error));
    Recorder recorder = {options, {options->report, .count = TASKS * options->episodes}};
    return stations_run(options->threads, TASKS * divide_up(options->episodes, EPISODES_A_FILE),
                        record_file, &recorder, error);
}
