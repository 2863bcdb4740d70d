// Shows pytest what the data layer reads.
//
//     dump_demos OUT [--OPTION [VALUE] | DATASET]...         writes the Demos as safetensors
//     dump_demos --describe DATASET                          prints the open Dataset as JSON
//
// With --side N, cameras are cached, and --pixels writes their frames to standard output.
// A failure prints its message, and exits with FAILURE_BASE plus its tops_status.
#include "base/json.h"
#include "data/demos.h"
#include "data/fields.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAILURE_BASE = 10 }; // clear of the sanitizers' exit statuses

static json_t *shape_json(Shape shape) {
    return json_integers(shape.sizes, shape.rank);
}

static json_t *signal_json(const Signal *signal) {
    json_t *parts = json_object(), *columns = json_object();
    for (const Part *part = signal->parts; part < signal->parts + signal->part_count; part++) {
        json_object_set_new(parts, part->key, shape_json(part->shape));
        if (part->columns)
            json_object_set_new(columns, part->key,
                                json_integers(part->columns, shape_count(part->shape)));
    }
    return json_fields({"spec", json_string(signal->spec)}, {"parts", parts}, {"columns", columns},
                       {"names", json_texts(signal->names, signal->size)});
}

static json_t *config_json(const Demos *demos) {
    json_t *cameras = json_object(), *wordings = json_array();
    for (const Camera *c = demos->cameras; c < demos->cameras + demos->camera_count; c++)
        json_object_set_new(cameras, c->key, json_pack("[i,i]", c->height, c->width));
    for (int i = 0; i < demos->wording_count; i++)
        json_add(&wordings, json_pack("[s,i]", demos->wordings[i].text, demos->wordings[i].task));
    return json_fields(
        {"state", signal_json(&demos->state)}, {"action", signal_json(&demos->action)},
        {"tasks", json_texts(demos->tasks, demos->task_count)},
        {"warnings", json_texts(demos->warnings, demos->warning_count)},
        {"fps", json_real(demos->fps)},
        {"fingerprint", json_sprintf("%016" PRIx64, demos->fingerprint)},
        {"camera_spec", json_string(demos->camera_spec)}, {"cameras", cameras},
        {"wordings", wordings}, {"caches", json_texts(demos->caches, demos->cache_count)});
}

static tops_status save_demos(Arena *arena, const Demos *demos, const char *path,
                              tops_error *error) {
    int32_t (*table)[7] = arena_alloc(arena, demos->count, sizeof *table);
    TensorFile file = {.arena = arena, .config = arena_json(arena, config_json(demos))};
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < demos->count; i++) {
        Demo d = demos->demos[i];
        memcpy(table[i],
               (int32_t[]){d.start, d.frames, d.task, d.dataset, d.wording, d.episode, d.skipped},
               sizeof *table);
    }
    tensors_add(&file, "demos", TENSOR_I32, SHAPE(demos->count, LENGTH(*table)), table);
    tensors_add(&file, "state", TENSOR_F32, SHAPE(demos->frames, demos->state.size),
                demos->state.values);
    tensors_add(&file, "action", TENSOR_F32, SHAPE(demos->frames, demos->action.size),
                demos->action.values);
    return tensors_save(&file, (FileFormat){"tops-demos", 1}, path, error);
}

// (cameras, frames, side, side, 3)
static void print_pixels(const Demos *demos) {
    for (int camera = 0; demos->image_side > 0 && camera < demos->camera_count; camera++)
        for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++) {
            demos_prefetch(demos, demo, 0, demo->frames);
            fwrite(demo->pixels[camera], 3L * demos->image_side * demos->image_side, demo->frames,
                   stdout);
        }
}

typedef struct {
    int64_t stop_at, pause_at; // frames decoded; -1 for never
    bool pause_loaded, prints_pixels;
} Script;

// Until the test closes standard input.
static void pause_for_test(void) {
    fputs("paused\n", stderr);
    getchar();
}

static bool report(void *context, int64_t frames_done, int64_t frames) {
    Script *script = context;
    if (frames_done > frames)
        abort();
    if (script->pause_at >= 0 && frames_done >= script->pause_at) {
        script->pause_at = -1;
        pause_for_test();
    }
    return script->stop_at < 0 || frames_done < script->stop_at;
}

static int whole(const char *text) {
    return (int)strtol(text, NULL, 10);
}

static tops_status dump(Arena *arena, int count, char **arguments, tops_error *error) {
    static const struct option known[] = {{"state", required_argument, NULL, 's'},
                                          {"action", required_argument, NULL, 'a'},
                                          {"cameras", required_argument, NULL, 'c'},
                                          {"episodes", required_argument, NULL, 'e'},
                                          {"task", required_argument, NULL, 't'},
                                          {"rename", required_argument, NULL, 'r'},
                                          {"fps", required_argument, NULL, 'f'},
                                          {"action-shift", required_argument, NULL, 'h'},
                                          {"mix", no_argument, NULL, 'm'},
                                          {"holdout", required_argument, NULL, 'o'},
                                          {"side", required_argument, NULL, 'i'},
                                          {"cache", required_argument, NULL, 'C'},
                                          {"threads", required_argument, NULL, 'T'},
                                          {"stop-at", required_argument, NULL, 'S'},
                                          {"pause-at", required_argument, NULL, 'P'},
                                          {"pause-loaded", no_argument, NULL, 'L'},
                                          {"pixels", no_argument, NULL, 'p'},
                                          {0}};
    const char **tasks = NEW(arena, const char *, count),
               **renames = NEW(arena, const char *, count);
    TRY(arena_check(arena, error));
    Script script = {.stop_at = -1, .pause_at = -1};
    DataOptions options = {
        .tasks = tasks, .renames = renames, .report = report, .context = &script};
    for (int letter; (letter = getopt_long(count, arguments, "", known, NULL)) != -1;)
        switch (letter) {
            // clang-format off
        case 's': options.state = optarg; break;
        case 'a': options.action = optarg; break;
        case 'c': options.cameras = optarg; break;
        case 'e': options.episodes = optarg; break;
        case 't': tasks[options.task_count++] = optarg; break;
        case 'r': renames[options.rename_count++] = optarg; break;
        case 'f': options.fps = strtod(optarg, NULL); break;
        case 'h': options.action_shift = whole(optarg); break;
        case 'm': options.mix = true; break;
        case 'o': options.holdout = strtod(optarg, NULL); break;
        case 'i': options.image_side = whole(optarg); break;
        case 'C': options.cache = optarg; break;
        case 'T': options.threads = whole(optarg); break;
        case 'S': script.stop_at = whole(optarg); break;
        case 'P': script.pause_at = whole(optarg); break;
        case 'L': script.pause_loaded = true; break;
        case 'p': script.prints_pixels = true; break;
        default: return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown option");
            // clang-format on
        }
    Demos demos;
    TRY(demos_load(arena, (const char *const *)arguments + optind + 1, count - optind - 1, &options,
                   &demos, error));
    if (script.pause_loaded)
        pause_for_test();
    if (script.prints_pixels)
        print_pixels(&demos);
    return save_demos(arena, &demos, arguments[optind], error);
}

static tops_status describe(Arena *arena, const char *path, tops_error *error) {
    const Dataset *dataset;
    TRY(dataset_open(arena, path, &dataset, error));
    json_t *fields = json_object(), *episodes = json_array();
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++)
        json_object_set_new(fields, field->key,
                            json_pack("{s:s, s:o, s:s?}", "role", field_role_name(field->role),
                                      "shape", shape_json(field->shape), "problem",
                                      field->problem));
    for (int64_t i = 0; i < dataset->episode_count; i++)
        json_array_append_new(episodes, json_string(dataset->episodes[i].name));
    json_t *all = arena_json(arena, json_pack("{s:s, s:o, s:o}", "format", dataset->format,
                                              "fields", fields, "episodes", episodes));
    json_dumpf(all, stdout, 0);
    return arena_check(arena, error);
}

int main(int count, char **arguments) {
    SCOPED_ARENA(arena);
    tops_error error;
    tops_status status = count == 3 && strcmp(arguments[1], "--describe") == 0
                             ? describe(&arena, arguments[2], &error)
                             : dump(&arena, count, arguments, &error);
    if (status == TOPS_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return FAILURE_BASE + (int)status;
}
