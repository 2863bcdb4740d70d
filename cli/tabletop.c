#include "tabletop.h"

#include "output.h"

#include "base/json.h"
#include "base/module.h"
#include "base/threads.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static const Module module = {"libtops-sim.so", "the tabletop",
                              "MuJoCo, EGL and libhdf5 (TOPS_SIM)"};

static Meter meter;

static void show_progress(int64_t done, int64_t count) {
    meter_show(&meter, done, count);
}

tops_status tabletop_record(RecordOptions options, tops_error *error) {
    SimRecord *record;
    TRY(module_symbol(module, "tops_sim_record", (void **)&record, error));
    meter = (Meter){"recording", "episodes", clock_seconds()};
    options.report = show_progress;
    return record(&options, error);
}

tops_status tabletop_evaluate(Arena *arena, EvalOptions options, Evaluation *evaluation,
                              tops_error *error) {
    SimEvaluate *evaluate;
    TRY(module_symbol(module, "tops_sim_evaluate", (void **)&evaluate, error));
    meter = (Meter){"evaluating", "episodes", clock_seconds()};
    options.report = show_progress;
    return evaluate(arena, &options, evaluation, error);
}

static tops_status save_films(const Evaluation *evaluation, const char *folder, const char *name,
                              json_t *videos, tops_error *error) {
    for (int64_t i = 0; i < evaluation->film_count; i++) {
        SCOPED_ARENA(scratch);
        const Film *film = &evaluation->films[i];
        const char *file = arena_format(&scratch, "%s-%" PRId64 ".webm", name, i);
        const char *path = arena_format(&scratch, "%s/%s", folder, file);
        json_t *video = arena_json(&scratch, json_pack("{s:s, s:s, s:s, s:b}", "file", file, "task",
                                                       film->task, "instruction", film->instruction,
                                                       "success", film->success));
        scratch.failed |= json_array_append(videos, video) != 0;
        TRY(arena_check(&scratch, error));
        TRY(file_replace(path, &film->webm, 1, error));
    }
    return TOPS_OK;
}

tops_status evaluation_save(Arena *arena, const Evaluation *evaluation, const char *folder,
                            const char **path, tops_error *error) {
    json_t *videos = json_array();
    json_t *file = arena_json(arena, json_fields({"format", json_string("tops-evaluation")},
                                                 {"version", json_integer(1)},
                                                 {"policy", json_string(evaluation->checksum)},
                                                 {"title", json_string(evaluation->title)}));
    arena->failed |= json_object_update(file, evaluation->results) != 0;
    // Outcomes repeat exactly, so they can help to tell one evaluation from another.
    const char *text = arena_json_text(arena, file, 0);
    arena->failed |= json_object_set_new(file, "videos", videos) != 0;
    TRY(arena_check(arena, error));
    const char *name =
        arena_format(arena, "tabletop-%08" PRIx32, (uint32_t)XXH3_64bits(text, strlen(text)));
    *path = arena_format(arena, "%s/%s.json", folder, name);
    TRY(arena_check(arena, error));
    json_t *earlier; // a repeat with fewer videos has nothing to add
    if (file_read_json(arena, *path, &earlier, NULL) == TOPS_OK &&
        (int64_t)json_array_size(json_object_get(earlier, "videos")) > evaluation->film_count)
        return TOPS_OK;
    TRY(file_make_folders(folder, error));
    TRY(save_films(evaluation, folder, name, videos, error));
    return file_write_json(*path, file, error);
}

static void print_row(FILE *stream, const char *name, json_t *figures) {
    int episodes, successes, others, states, instructions;
    double success, low, high;
    json_unpack(figures, "{s:i, s:i, s:f, s:[f, f], s:i, s:i, s:i}", "episodes", &episodes,
                "successes", &successes, "success", &success, "interval", &low, &high,
                "other_tasks", &others, "refused_observations", &states, "refused_instructions",
                &instructions);
    say(stream, "%-31s %5d/%-5d %3.0f%% [%3.0f, %3.0f] %11d %8d", name, successes, episodes,
        100 * success, 100 * low, 100 * high, others, states + instructions);
}

void evaluation_print(FILE *stream, const Evaluation *evaluation) {
    say(stream, "%s", evaluation->title);
    say(stream, "%-31s %-11s %15s %11s %8s", "task", "", "success [95%]", "did another", "refused");
    json_t *tasks = json_object_get(evaluation->results, "tasks"), *task;
    size_t index;
    json_array_foreach (tasks, index, task)
        print_row(stream, json_string_value(json_object_get(task, "task")), task);
    if (json_array_size(tasks) > 1)
        print_row(stream, "all", evaluation->results);
}
