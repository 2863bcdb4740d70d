#include "train/run.h"

#include "base/file.h"
#include "base/json.h"
#include "train/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define RUN_FORMAT "tops-run"

tops_status run_name(Arena *arena, const char *folder, Run *run, tops_error *error) {
    *run = (Run){
        .folder = folder,
        .config = arena_format(arena, "%s/config.json", folder),
        .checkpoint = arena_format(arena, "%s/checkpoint.safetensors", folder),
        .bank = arena_format(arena, "%s/bank.safetensors", folder),
        .chunks = arena_format(arena, "%s/chunks.safetensors", folder),
        .metrics = arena_format(arena, "%s/metrics.jsonl", folder),
        .policy = arena_format(arena, "%s/policy.safetensors", folder),
        .evaluations = arena_format(arena, "%s/evaluations", folder),
    };
    return arena_check(arena, error);
}

tops_status run_read_config(Arena *arena, const Run *run, json_t **config, tops_error *error) {
    TRY(file_read_json(arena, run->config, config, error));
    const char *format;
    int version;
    if (json_unpack(*config, "{s:s, s:i, s:{}}", "format", &format, "version", &version,
                    "settings") != 0 ||
        strcmp(format, RUN_FORMAT) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not the configuration of a tops run",
                    run->config);
    if (version != RUN_VERSION)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "the run in %s has version %d, and this tops reads version %d: upgrade tops",
                    run->folder, version, RUN_VERSION);
    return TOPS_OK;
}

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

static tops_status open_in(Arena *arena, const char *path, int flags, int *descriptor,
                           tops_error *error) {
    int *kept = NEW(arena, int, 1);
    TRY(arena_check(arena, error));
    *descriptor = *kept = open(path, flags | O_CLOEXEC, 0666);
    if (*kept < 0)
        return FAIL(error, TOPS_ERROR_IO, "cannot open %s: %m", path);
    arena_defer(arena, close_descriptor, kept);
    return arena_check(arena, error);
}

// The folder's path as it would be, with links resolved, whether or not it exists yet.
static const char *nearest_real_path(Arena *arena, const char *path) {
    char *rest = arena_format(arena, "%s%s", *path == '/' ? "" : "./", path), *real = NULL;
    while (rest && !(real = realpath(rest, NULL)) && strrchr(rest, '/'))
        *strrchr(rest, '/') = '\0';
    return real ? arena_format(arena, "%s/", (char *)arena_defer(arena, free, real)) : "/";
}

static tops_status check_apart(const Run *run, const char *dataset, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *inner = nearest_real_path(&scratch, run->folder);
    const char *outer = nearest_real_path(&scratch, dataset);
    TRY(arena_check(&scratch, error));
    if (strncmp(inner, outer, strlen(outer)) == 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s is inside the dataset %s, which is never written to: choose another --out",
                    run->folder, dataset);
    return TOPS_OK;
}

static tops_status check_same_settings(const Run *run, json_t *settings, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *config;
    TRY(run_read_config(&scratch, run, &config, error));
    tops_status status = settings_compare(json_object_get(config, "settings"), settings, error);
    if (status == TOPS_ERROR_DATA) {
        error_context(status, error, "%s holds a different run", run->folder);
        error_append(error, ". Repeat its command to resume it, or choose another --out");
    }
    return status;
}

static tops_status begin(const Run *run, json_t *settings, const char *const *datasets,
                         int dataset_count, tops_error *error) {
    const char *ours[] = {run->checkpoint, run->bank, run->chunks, run->metrics, run->policy};
    for (int i = 0; i < LENGTH(ours); i++)
        if (file_exists(ours[i]))
            return FAIL(error, TOPS_ERROR_DATA,
                        "%s exists and is not from this run: choose another --out", ours[i]);
    SCOPED_ARENA(scratch);
    json_t *config =
        arena_json(&scratch, json_fields({"format", json_string(RUN_FORMAT)},
                                         {"version", json_integer(RUN_VERSION)},
                                         {"datasets", json_texts(datasets, dataset_count)},
                                         {"settings", json_incref(settings)}));
    TRY(arena_check(&scratch, error));
    return file_write_json(run->config, config, error);
}

tops_status run_claim(Arena *arena, Run *run, json_t *settings, const char *const *datasets,
                      int dataset_count, tops_error *error) {
    for (int i = 0; i < dataset_count; i++)
        TRY(check_apart(run, datasets[i], error));
    TRY(file_make_folders(run->folder, error));
    int folder;
    TRY(open_in(arena, run->folder, O_RDONLY | O_DIRECTORY, &folder, error));
    // Some network file systems have no locks. Training there is still better than refusing.
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(error, TOPS_ERROR_IO, "another process is training in %s", run->folder);
    return file_exists(run->config) ? check_same_settings(run, settings, error)
                                    : begin(run, settings, datasets, dataset_count, error);
}

tops_status run_open_metrics(Arena *arena, Run *run, int64_t bytes, tops_error *error) {
    TRY(open_in(arena, run->metrics, O_WRONLY | O_CREAT | O_APPEND, &run->metrics_file, error));
    off_t size = lseek(run->metrics_file, 0, SEEK_END);
    run->metrics_bytes = MIN(bytes, size);
    if (size < 0 || ftruncate(run->metrics_file, run->metrics_bytes) != 0)
        return file_fail(error, "write", run->metrics);
    return TOPS_OK;
}

tops_status run_log(Run *run, json_t *line, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *text =
        arena_json_text(&scratch, arena_json(&scratch, line), JSON_REAL_PRECISION(6));
    TRY(arena_check(&scratch, error));
    int written = dprintf(run->metrics_file, "%s\n", text);
    if (written < 0)
        return file_fail(error, "write", run->metrics);
    run->metrics_bytes += written;
    return TOPS_OK;
}

tops_status run_sync_metrics(const Run *run, tops_error *error) {
    return fsync(run->metrics_file) == 0 ? TOPS_OK : file_fail(error, "write", run->metrics);
}
