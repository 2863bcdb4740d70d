// Shows pytest what the data layer reads.
//
//     dump_demos OUT [--OPTION VALUE | --mix | DATASET]...   writes the Demos as safetensors
//     dump_demos --describe DATASET                          prints the open Dataset as JSON
//
// A failure prints its message, and exits with FAILURE_BASE plus its tops_status.
#include "data/demos.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAILURE_BASE = 10 }; // clear of the sanitizers' exit statuses

static json_t *texts_json(const char *const *texts, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

static json_t *shape_json(Shape shape) {
    json_t *list = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        json_array_append_new(list, json_integer(shape.sizes[axis]));
    return list;
}

static json_t *signal_json(const Signal *signal) {
    json_t *parts = json_object();
    for (int i = 0; i < signal->part_count; i++)
        json_object_set_new(parts, signal->parts[i].key, shape_json(signal->parts[i].shape));
    return json_pack("{s:s, s:o, s:o}", "spec", signal->spec, "parts", parts, "names",
                     texts_json(signal->names, signal->size));
}

static tops_status save_demos(Arena *arena, const Demos *demos, const char *path,
                              tops_error *error) {
    int32_t (*table)[4] = arena_alloc(arena, demos->count, sizeof *table);
    json_t *config =
        json_pack("{s:o, s:o, s:o, s:o, s:f, s:s}", "state", signal_json(&demos->state), "action",
                  signal_json(&demos->action), "tasks", texts_json(demos->tasks, demos->task_count),
                  "warnings", texts_json(demos->warnings, demos->warning_count), "fps", demos->fps,
                  "fingerprint", arena_format(arena, "%016" PRIx64, demos->fingerprint));
    TensorFile file = {.arena = arena, .config = arena_json(arena, config)};
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < demos->count; i++) {
        Demo demo = demos->demos[i];
        memcpy(table[i], (int32_t[]){demo.start, demo.frames, demo.task, demo.dataset},
               sizeof *table);
    }
    tensors_add(&file, "demos", TENSOR_I32, SHAPE(demos->count, 4), table);
    tensors_add(&file, "state", TENSOR_F32, SHAPE(demos->frames, demos->state.size),
                demos->state.values);
    tensors_add(&file, "action", TENSOR_F32, SHAPE(demos->frames, demos->action.size),
                demos->action.values);
    return tensors_save(&file, (FileFormat){"tops-demos", 1}, path, error);
}

static tops_status dump(Arena *arena, int count, char **arguments, tops_error *error) {
    static const struct option known[] = {
        {"state", required_argument, NULL, 's'},   {"action", required_argument, NULL, 'a'},
        {"cameras", required_argument, NULL, 'c'}, {"episodes", required_argument, NULL, 'e'},
        {"task", required_argument, NULL, 't'},    {"rename", required_argument, NULL, 'r'},
        {"fps", required_argument, NULL, 'f'},     {"action-shift", required_argument, NULL, 'h'},
        {"mix", no_argument, NULL, 'm'},           {0}};
    const char **tasks = NEW(arena, const char *, count),
               **renames = NEW(arena, const char *, count);
    TRY(arena_check(arena, error));
    DataOptions options = {.tasks = tasks, .renames = renames};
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
        case 'h': options.action_shift = (int)strtol(optarg, NULL, 10); break;
        case 'm': options.mix = true; break;
        default: return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown option");
            // clang-format on
        }
    Demos demos;
    TRY(demos_load(arena, (const char *const *)arguments + optind + 1, count - optind - 1, &options,
                   &demos, error));
    return save_demos(arena, &demos, arguments[optind], error);
}

static tops_status describe(Arena *arena, const char *path, tops_error *error) {
    static const char *const roles[] = {"action", "state", "object", "camera", "other"};
    const Dataset *dataset;
    TRY(dataset_open(arena, path, &dataset, error));
    json_t *fields = json_object(), *episodes = json_array();
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++)
        json_object_set_new(fields, field->key,
                            json_pack("{s:s, s:o, s:s?}", "role", roles[field->role], "shape",
                                      shape_json(field->shape), "problem", field->problem));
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
