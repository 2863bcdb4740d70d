#include "data/excerpt.h"

#include "data/cache.h"
#include "data/fields.h"
#include "data/keys.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

static tops_status choose_episodes(Arena *arena, const Dataset *dataset, ExcerptRequest request,
                                   Excerpt *excerpt, tops_error *error) {
    Range range = request.episodes;
    TRY(episodes_fit(dataset, &range, error));
    excerpt->takes = NEW(arena, Take, range.end - range.begin);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < dataset->episode_count; i++) {
        const Episode *episode = &dataset->episodes[i];
        const char *task;
        TRY(tasks_note(request.tasks, request.task ? request.task : episode_task(episode), &task,
                       error));
        if (!range_holds(range, i))
            continue;
        int64_t frames = episode->frames - request.options->action_shift;
        if (frames <= 0)
            return FAIL(error, TOPS_ERROR_DATA,
                        "episode %" PRId64 " (%s) is empty%s: leave it out with --episodes", i,
                        episode->name, episode->frames > 0 ? " after --action-shift" : "");
        bool has_wording = !request.task && episode->label;
        excerpt->takes[excerpt->count++] =
            (Take){.demo = {.start = excerpt->frames, .frames = frames, .episode = i},
                   .name = arena_format(arena, "%s", episode->name),
                   .task = task,
                   .wording = has_wording ? arena_format(arena, "%s", episode->task) : task};
        excerpt->frames += frames;
    }
    return arena_check(arena, error);
}

// Goes by all that is stored, so that no option moves an episode's place.
static tops_status place_among_peers(const Dataset *dataset, Excerpt *excerpt, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *counts = arena_json(&scratch, json_object());
    Take *take = excerpt->takes, *end = take + excerpt->count;
    for (int64_t i = 0; i < dataset->episode_count; i++) {
        int64_t before = count_one_more(&scratch, counts, episode_task(&dataset->episodes[i]));
        if (take < end && take->demo.episode == i)
            take++->place = before;
    }
    for (take = excerpt->takes; take < end; take++)
        take->peers = json_integer_value(
            json_object_get(counts, episode_task(&dataset->episodes[take->demo.episode])));
    return arena_check(&scratch, error);
}

// Copies the source's columns of these stored frames into rows that are `stride` apart.
static tops_status read_part(const Dataset *dataset, const Source *source, int64_t episode,
                             Range frames, float *rows, int stride, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t size = shape_count(source->field->shape);
    float *stored;
    TRY(read_whole_episode(&scratch, dataset, source->field, episode, &stored, error));
    for (int64_t frame = frames.begin; frame < frames.end; frame++, rows += stride) {
        float *out = rows;
        for (const Range *range = source->ranges; range < source->ranges + source->range_count;
             range++)
            for (int64_t column = range->begin; column < range->end; column++) {
                float value = *out++ = stored[frame * size + column];
                if (!isfinite(value))
                    return FAIL(error, TOPS_ERROR_DATA,
                                "frame %" PRId64 ", column %" PRId64 " is %s", frame, column,
                                isnan(value) ? "NaN" : "infinite, or too large for float32");
            }
    }
    return TOPS_OK;
}

static tops_status read_signal(Arena *arena, const Dataset *dataset, const Excerpt *excerpt,
                               const Selection *selection, int shift, Signal *signal,
                               tops_error *error) {
    *signal = selection->signal;
    float *rows;
    TRY(allocate_frames(arena, excerpt->frames, signal->size, &rows, error));
    signal->values = rows;
    for (int64_t i = 0; i < excerpt->count; i++) {
        const Demo *demo = &excerpt->takes[i].demo;
        Range frames = {shift, shift + demo->frames};
        float *start = rows + demo->start * signal->size;
        for (int part = 0; part < signal->part_count; part++) {
            const Source *source = &selection->sources[part];
            TRY(episode_context(
                read_part(dataset, source, demo->episode, frames, start, signal->size, error),
                dataset, source->field, demo->episode, error));
            start += shape_count(signal->parts[part].shape);
        }
    }
    return TOPS_OK;
}

static tops_status note_cameras(Arena *arena, const CameraChoice *choice, Excerpt *excerpt,
                                tops_error *error) {
    excerpt->camera_spec = choice->spec;
    excerpt->camera_count = choice->count;
    for (int i = 0; i < choice->count; i++) {
        const Field *field = choice->fields[i];
        excerpt->cameras[i] = (Camera){arena_format(arena, "%s", field->key),
                                       (int)field->shape.sizes[0], (int)field->shape.sizes[1]};
    }
    return arena_check(arena, error);
}

static tops_status find_pixels(const Dataset *cached, const CameraChoice *cameras, int side,
                               Excerpt *excerpt, tops_error *error) {
    // A second resize would give other pixels than the policy gets from a camera.
    if (cache_side(cached) != side)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is a cache of %d pixels a side, and this network needs %d: use its source",
                    cache_side(cached), side);
    excerpt->cache = cached->path;
    for (Take *take = excerpt->takes; take < excerpt->takes + excerpt->count; take++)
        for (int i = 0; i < cameras->count; i++) {
            CachedEpisode found;
            TRY(episode_context(
                cache_episode(cached, cameras->fields[i], take->demo.episode, &found, error),
                cached, cameras->fields[i], take->demo.episode, error));
            take->demo.pixels[i] = found.data;
            take->pixel_hash =
                XXH3_64bits_withSeed(&found.hash, sizeof found.hash, take->pixel_hash);
        }
    return TOPS_OK;
}

static tops_status read_excerpt(Arena *arena, const Dataset *dataset, bool is_cache,
                                ExcerptRequest request, Excerpt *excerpt, tops_error *error) {
    const DataOptions *options = request.options;
    KeyChoice keys;
    TRY(choose_episodes(arena, dataset, request, excerpt, error));
    TRY(place_among_peers(dataset, excerpt, error));
    TRY(keys_choose(arena, dataset, options, &keys, error));
    TRY(read_signal(arena, dataset, excerpt, &keys.state, 0, &excerpt->state, error));
    TRY(read_signal(arena, dataset, excerpt, &keys.action, options->action_shift, &excerpt->action,
                    error));
    excerpt->fps = dataset->fps;
    excerpt->warnings = arena_json(arena, json_deep_copy(dataset->warnings));
    TRY(note_cameras(arena, &keys.cameras, excerpt, error));
    if (is_cache && keys.cameras.count > 0 && options->image_side > 0)
        TRY(find_pixels(dataset, &keys.cameras, options->image_side, excerpt, error));
    return TOPS_OK;
}

// Leaves `cached` NULL if the source itself has to be read.
static tops_status open_cache(const char *path, ExcerptRequest request, const Dataset **cached,
                              tops_error *error) {
    const DataOptions *options = request.options;
    if (cache_recognise(path))
        return dataset_open(request.lasting, path, cached, error);
    if (request.decode)
        return cache_make(request.lasting, path, options, request.episodes, cached, error);
    if (options->image_side > 0 && !(options->cameras && spec_is_none(options->cameras)))
        *cached = cache_find(request.lasting, path, options);
    return TOPS_OK;
}

tops_status excerpt_load(Arena *arena, const char *path, ExcerptRequest request, Excerpt *excerpt,
                         tops_error *error) {
    SCOPED_ARENA(while_open);
    const Dataset *dataset = NULL;
    TRY(open_cache(path, request, &dataset, error));
    bool is_cache = dataset;
    if (!is_cache)
        TRY(dataset_open(&while_open, path, &dataset, error));
    *excerpt = (Excerpt){.path = path};
    return error_context(read_excerpt(arena, dataset, is_cache, request, excerpt, error), error,
                         "%s", path);
}
