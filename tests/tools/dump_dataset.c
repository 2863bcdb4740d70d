// Shows pytest what a reader gives.
//
//     dump_dataset [--threads N] PATH OUT [KEY EPISODE]...
//
// Prints the dataset's description as JSON. Writes the float32 rows, or for a camera the uint8
// frames, of each KEY and EPISODE in turn to OUT. A failure prints its message and exits with 1.
// With --threads, N threads do that at once, each with a Dataset of its own, and write OUT.0, OUT.1
// and so on.
#include "base/file.h"
#include "base/json.h"
#include "data/dataset.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *text_or_null(const char *text) {
    return text ? json_string(text) : json_null();
}

static json_t *field_json(const Field *field) {
    static const char *const roles[] = {"action", "state", "object", "camera", "other"};
    json_t *names =
        field->names ? json_texts(field->names, (int)shape_count(field->shape)) : json_null();
    return json_fields({"role", json_string(roles[field->role])},
                       {"shape", json_integers(field->shape.sizes, field->shape.rank)},
                       {"names", names}, {"problem", text_or_null(field->problem)});
}

static json_t *dataset_json(const Dataset *dataset) {
    json_t *fields = json_object(), *episodes = json_array();
    for (int i = 0; i < dataset->field_count; i++)
        json_object_set_new(fields, dataset->fields[i].key, field_json(&dataset->fields[i]));
    for (int64_t i = 0; i < dataset->episode_count; i++) {
        Episode episode = dataset->episodes[i];
        json_add(&episodes, json_fields({"name", json_string(episode.name)},
                                        {"task", json_string(episode.task)},
                                        {"label", text_or_null(episode.label)},
                                        {"frames", json_integer(episode.frames)}));
    }
    return json_fields({"format", json_string(dataset->format)}, {"fps", json_real(dataset->fps)},
                       {"fields", fields}, {"episodes", episodes},
                       {"warnings", json_incref(dataset->warnings)});
}

typedef struct {
    FILE *out;
    int64_t frames;
} Film;

static tops_status write_frame(void *context, int64_t frame, Image image, tops_error *error) {
    Film *film = context;
    if (frame != film->frames++)
        return FAIL(error, TOPS_ERROR_DATA, "the reader gave frame %" PRId64 " out of turn", frame);
    for (int row = 0; row < image.height; row++)
        fwrite(image.pixels + row * image.stride, 3, image.width, film->out);
    return TOPS_OK;
}

static tops_status write_episode(const Dataset *dataset, const Field *field, int64_t episode,
                                 FILE *out, tops_error *error) {
    if (field->problem)
        return FAIL(error, TOPS_ERROR_DATA, "%s", field->problem);
    if (episode < 0 || episode >= dataset->episode_count)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no such episode");
    if (field->role == FIELD_CAMERA)
        return dataset->read_frames(dataset, field, episode, write_frame, &(Film){out, 0}, error);
    SCOPED_ARENA(scratch);
    int64_t count = dataset->episodes[episode].frames * shape_count(field->shape);
    float *values = NEW(&scratch, float, count);
    TRY(arena_check(&scratch, error));
    TRY(dataset->read(dataset, field, episode, values, error));
    fwrite(values, sizeof *values, count, out);
    return TOPS_OK;
}

static tops_status write_key(const Dataset *dataset, const char *key, int64_t episode, FILE *out,
                             tops_error *error) {
    for (int i = 0; i < dataset->field_count; i++)
        if (strcmp(dataset->fields[i].key, key) == 0)
            return write_episode(dataset, &dataset->fields[i], episode, out, error);
    return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no such key");
}

static void close_file(void *file) {
    fclose(file);
}

// `requests` is pairs of a key and an episode, up to a NULL.
static tops_status dump(const char *path, const char *out_path, char **requests, bool describes,
                        tops_error *error) {
    SCOPED_ARENA(arena);
    const Dataset *dataset;
    TRY(dataset_open(&arena, path, &dataset, error));
    FILE *out = fopen(out_path, "wbe");
    if (!out || !arena_defer(&arena, close_file, out))
        return file_fail(error, "write", out_path);
    for (; *requests; requests += 2)
        TRY(error_context(
            write_key(dataset, requests[0], strtoll(requests[1], NULL, 10), out, error), error,
            "key '%s', episode %s", requests[0], requests[1]));
    json_t *description = arena_json(&arena, dataset_json(dataset));
    if (describes)
        json_dumpf(description, stdout, 0);
    return arena_check(&arena, error);
}

int main(int count, char **arguments) {
    if (count < 3 || count % 2 == 0) {
        fputs("usage: dump_dataset [--threads N] PATH OUT [KEY EPISODE]...\n", stderr);
        return 2;
    }
    bool has_threads = count >= 5 && strcmp(arguments[1], "--threads") == 0;
    int threads = has_threads ? (int)strtol(arguments[2], NULL, 10) : 1, failed = 0;
    arguments += has_threads ? 3 : 1;
#pragma omp parallel for num_threads(threads) reduction(| : failed)
    for (int i = 0; i < threads; i++) {
        char out[PATH_MAX];
        snprintf(out, sizeof out, has_threads ? "%s.%d" : "%s", arguments[1], i);
        tops_error error;
        if (dump(arguments[0], out, arguments + 2, i == 0, &error) != TOPS_OK) {
            fprintf(stderr, "%s\n", error.message);
            failed = 1;
        }
    }
    return failed;
}
