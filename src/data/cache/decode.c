// Reading a source's fields into their files, on several threads.
#include "data/cache/layout.h"

#include "base/file.h"
#include "base/threads.h"
#include "data/fields.h"
#include "data/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MOST_THREADS = 16,    // each has decoders of its own, and the disk keeps up with no more
    RUNS_PER_THREAD = 16, // long enough to decode without seeking, short enough to end together
};

typedef struct {
    const char *path, *partial;
    int file;
} Output;

typedef struct {
    Cache *cache;
    const DataOptions *options;
    Range asked;
    const Output **outputs; // (fields) NULL for those that are not wanted
    int camera_count;
    int64_t run_length;
    _Atomic int64_t next_run, pictures_done;
    _Atomic tops_status status;

    pthread_mutex_t mutex; // guards what follows, and the cache's failures
    tops_error *error;     // the first one
    json_t *warnings;
} Job;

typedef struct {
    Job *job;
    bool reports; // it is the calling thread
    const Dataset *source;
    ResizeWorkspace *workspace;
    uint8_t *resized;

    int field; // being read now
    int64_t episode, frames_written;
    uint64_t hash;
    bool is_fatal; // the failure is not the episode's own
} Worker;

tops_status cache_report(const Cache *cache, const DataOptions *options, int64_t frames_done,
                         tops_error *error) {
    int64_t frames = cache->starts[cache->dataset->episode_count];
    if (options->report && !options->report(options->context, frames_done, frames))
        return FAIL(error, TOPS_ERROR_INTERRUPTED, "interrupted while decoding");
    return TOPS_OK;
}

bool warnings_merge(json_t *warnings, const json_t *more) {
    for (size_t i = 0; i < json_array_size(more); i++) {
        const json_t *warning = json_array_get(more, i);
        bool is_known = false;
        for (size_t j = 0; j < json_array_size(warnings); j++)
            is_known |= json_equal(warning, json_array_get(warnings, j));
        if (!is_known && json_array_append_new(warnings, json_deep_copy(warning)) != 0)
            return false;
    }
    return true;
}

static tops_status fail_to_write(const char *path, tops_error *error) {
    file_fail(error, "write", path);
    error_append(error, ". Make room, or choose another disk with --cache");
    return TOPS_ERROR_IO;
}

static tops_status write_at(Worker *worker, int64_t offset, const void *data, int64_t size,
                            tops_error *error) {
    const Output *output = worker->job->outputs[worker->field];
    for (int64_t done = 0, written; done < size; done += written) {
        written = pwrite(output->file, (const char *)data + done, size - done, offset + done);
        worker->is_fatal = written < 0;
        if (worker->is_fatal)
            return fail_to_write(output->partial, error);
    }
    return TOPS_OK;
}

static tops_status write_frames(Worker *worker, const void *frames, int64_t count,
                                tops_error *error) {
    const Cache *cache = worker->job->cache;
    int64_t bytes = cache_frame_bytes(cache, worker->field);
    int64_t offset =
        cache_frames_offset(cache, worker->field, worker->episode) + worker->frames_written * bytes;
    for (int64_t i = 0; i < count; i++)
        worker->hash = cache_hash_frame(worker->hash, (const char *)frames + i * bytes, bytes);
    worker->frames_written += count;
    return write_at(worker, offset, frames, count * bytes, error);
}

static tops_status write_picture(void *context, int64_t frame, Image image, tops_error *error) {
    Worker *worker = context;
    Job *job = worker->job;
    TRY(camera_check_frame(&worker->source->fields[worker->field], frame, image, error));
    image_resize(image, job->cache->side, worker->resized, worker->workspace);
    TRY(write_frames(worker, worker->resized, 1, error));
    int64_t done = ++job->pictures_done / job->camera_count;
    tops_status status = job->status;
    if (status == TOPS_OK && worker->reports)
        status = cache_report(job->cache, job->options, done, error);
    worker->is_fatal = status != TOPS_OK;
    return status;
}

static tops_status copy_episode(Worker *worker, tops_error *error) {
    const Dataset *source = worker->source;
    const Field *field = &source->fields[worker->field];
    const Cache *cache = worker->job->cache;
    if (field->role == FIELD_CAMERA) {
        TRY(source->read_frames(source, field, worker->episode, write_picture, worker, error));
        // The disk works while the next episode is decoded, and not all at the end.
        int64_t offset = cache_frames_offset(cache, worker->field, worker->episode);
        sync_file_range(worker->job->outputs[worker->field]->file, offset,
                        worker->frames_written * cache_frame_bytes(cache, worker->field),
                        SYNC_FILE_RANGE_WRITE);
    } else {
        SCOPED_ARENA(scratch);
        float *values;
        TRY(read_whole_episode(&scratch, source, field, worker->episode, &values, error));
        TRY(write_frames(worker, values, source->episodes[worker->episode].frames, error));
    }
    return write_at(worker, cache_hash_offset(cache, worker->field, worker->episode), &worker->hash,
                    sizeof worker->hash, error);
}

// A picture that was asked for and cannot be had ends the job. Other failures are kept for later.
static tops_status store_episode(Worker *worker, int field, int64_t episode, tops_error *error) {
    Job *job = worker->job;
    worker->field = field;
    worker->episode = episode;
    worker->frames_written = 0;
    worker->hash = 0;
    tops_status status = copy_episode(worker, error);
    if (status == TOPS_OK || worker->is_fatal)
        return status;
    const Field *about = &worker->source->fields[field];
    bool is_asked = about->role == FIELD_CAMERA && range_holds(job->asked, episode);
    if (is_asked || status == TOPS_ERROR_MEMORY)
        return episode_context(status, worker->source, about, episode, error);
    pthread_mutex_lock(&job->mutex);
    bool noted = failure_note(job->cache->stored[field].failures, episode, status, error->message);
    pthread_mutex_unlock(&job->mutex);
    return noted ? TOPS_OK : FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
}

static bool are_alike(const Dataset *a, const Dataset *b) {
    bool alike = a->field_count == b->field_count && a->episode_count == b->episode_count;
    for (int i = 0; alike && i < a->field_count; i++)
        alike = frame_shapes_equal(a->fields[i].shape, b->fields[i].shape) &&
                !a->fields[i].problem == !b->fields[i].problem;
    for (int64_t i = 0; alike && i < a->episode_count; i++)
        alike = a->episodes[i].frames == b->episodes[i].frames;
    return alike;
}

static tops_status work(Arena *arena, Worker *worker, tops_error *error) {
    Job *job = worker->job;
    const Dataset *first = worker->source = job->cache->dataset;
    if (!worker->reports)
        TRY(dataset_open(arena, first->path, &worker->source, error));
    if (!are_alike(first, worker->source))
        return FAIL(error, TOPS_ERROR_DATA, "it is changing: try again when it is complete");
    worker->workspace = NEW(arena, ResizeWorkspace, 1);
    worker->resized = NEW(arena, uint8_t, 3L * job->cache->side * job->cache->side);
    TRY(arena_check(arena, error));
    for (int64_t run; (run = job->next_run++) * job->run_length < first->episode_count;)
        for (int64_t i = run * job->run_length;
             i < MIN((run + 1) * job->run_length, first->episode_count); i++)
            for (int field = 0; field < first->field_count; field++)
                if (job->outputs[field])
                    TRY(store_episode(worker, field, i, error));
    return TOPS_OK;
}

static void run_worker(const void *context, int64_t index, int64_t end) {
    if (index == end)
        return;
    SCOPED_ARENA(arena);
    Job *job = (Job *)context;
    Worker worker = {.job = job, .reports = index == 0};
    tops_error error;
    tops_status status = work(&arena, &worker, &error);
    pthread_mutex_lock(&job->mutex);
    if (status == TOPS_OK && !warnings_merge(job->warnings, worker.source->warnings))
        status = FAIL(&error, TOPS_ERROR_MEMORY, "out of memory");
    if (status != TOPS_OK && job->status == TOPS_OK)
        job->status = FAIL(job->error, status, "%s", error.message);
    pthread_mutex_unlock(&job->mutex);
}

static void discard_output(void *handle) {
    const Output *output = handle;
    close(output->file);
    unlink(output->partial);
}

static tops_status open_output(Arena *arena, Job *job, int field, tops_error *error) {
    Cache *cache = job->cache;
    Output *output = NEW(arena, Output, 1);
    const char *path = cache_file_name(arena, cache, field);
    TRY(arena_check(arena, error));
    *output = (Output){.path = path, .partial = arena_format(arena, "%s.partial", path)};
    cache->stored[field].failures = arena_json(arena, json_object());
    TRY(arena_check(arena, error));
    output->file = open(output->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->file < 0)
        return fail_to_write(output->partial, error);
    job->outputs[field] = arena_defer(arena, discard_output, output);
    job->camera_count += cache->dataset->fields[field].role == FIELD_CAMERA;
    TRY(arena_check(arena, error));
    return ftruncate(output->file, cache_file_bytes(cache, field)) == 0
               ? TOPS_OK
               : fail_to_write(output->partial, error);
}

tops_status cache_decode(Arena *arena, Cache *cache, const bool *wanted, Range episodes,
                         const DataOptions *options, tops_error *error) {
    const Dataset *source = cache->dataset;
    int64_t threads = options->threads > 0 ? options->threads : cores_available();
    threads = MIN(threads, MIN(MOST_THREADS, source->episode_count));
    Job job = {.cache = cache,
               .options = options,
               .asked = episodes,
               .outputs = NEW(arena, const Output *, source->field_count),
               .run_length = divide_up(source->episode_count, threads * RUNS_PER_THREAD),
               .mutex = PTHREAD_MUTEX_INITIALIZER,
               .error = error,
               .warnings = arena_json(arena, json_array())};
    TRY(arena_check(arena, error));
    for (int i = 0; i < source->field_count; i++)
        if (wanted[i])
            TRY(open_output(arena, &job, i, error));

    parallel_for((int)threads, threads, run_worker, &job);
    TRY(job.status);
    TRY(cache_report(cache, options, cache->starts[source->episode_count], error));

    for (int i = 0; i < source->field_count; i++) {
        const Output *output = job.outputs[i];
        if (output && (fsync(output->file) != 0 || rename(output->partial, output->path) != 0))
            return fail_to_write(output->partial, error);
    }
    arena->failed |= !warnings_merge(source->warnings, job.warnings);
    return arena_check(arena, error);
}
