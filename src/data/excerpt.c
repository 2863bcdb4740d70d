#include "data/excerpt.h"

#include "data/keys.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

static tops_status fit_episodes(const Dataset *dataset, Range *range, tops_error *error) {
    if (range->end == OPEN_END)
        range->end = dataset->episode_count;
    if (range->begin >= range->end || range->end > dataset->episode_count)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %" PRId64 " episodes, so --episodes must lie within 0:%" PRId64,
                    dataset->episode_count, dataset->episode_count);
    return TOPS_OK;
}

static tops_status choose_episodes(Arena *arena, const Dataset *dataset, ExcerptRequest request,
                                   Excerpt *excerpt, tops_error *error) {
    Range range = request.episodes;
    TRY(fit_episodes(dataset, &range, error));
    Episode *chosen = NEW(arena, Episode, range.end - range.begin);
    TRY(arena_check(arena, error));
    excerpt->first = range.begin;
    excerpt->episodes = chosen;
    for (int64_t i = 0; i < dataset->episode_count; i++) {
        Episode episode = dataset->episodes[i];
        TRY(tasks_note(request.tasks, request.task ? request.task : episode.task, &episode.task,
                       error));
        if (i < range.begin || i >= range.end)
            continue;
        if (episode.frames <= request.options->action_shift)
            return FAIL(error, TOPS_ERROR_DATA,
                        "episode %" PRId64 " (%s) is empty%s: leave it out with --episodes", i,
                        episode.name, episode.frames > 0 ? " after --action-shift" : "");
        episode.name = arena_format(arena, "%s", episode.name);
        episode.frames -= request.options->action_shift;
        excerpt->frames += episode.frames;
        chosen[excerpt->count++] = episode;
    }
    return arena_check(arena, error);
}

// The sizes are a file's claim, and the kernel would grant them and then kill the process. Half
// of memory is the most, since excerpts are copied when they are joined.
static tops_status allocate_frames(Arena *arena, int64_t frames, int64_t size, float **values,
                                   tops_error *error) {
    double bytes = (double)frames * size * sizeof(float);
    if (bytes > (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2)
        return FAIL(error, TOPS_ERROR_MEMORY,
                    "%" PRId64 " frames of %" PRId64 " numbers (%.0f GB) do not fit in memory",
                    frames, size, bytes / 1e9);
    *values = NEW(arena, float, frames *size);
    return arena_check(arena, error);
}

// Copies the source's columns of these stored frames into rows that are `stride` apart.
static tops_status read_part(const Dataset *dataset, const Source *source, int64_t episode,
                             Range frames, float *rows, int stride, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t size = shape_count(source->field->shape);
    float *stored;
    TRY(allocate_frames(&scratch, dataset->episodes[episode].frames, size, &stored, error));
    TRY(dataset->read(dataset, source->field, episode, stored, error));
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
        const Episode *episode = &excerpt->episodes[i];
        Range frames = {shift, shift + episode->frames};
        float *start = rows;
        for (int part = 0; part < signal->part_count; part++) {
            TRY(error_context(read_part(dataset, &selection->sources[part], excerpt->first + i,
                                        frames, start, signal->size, error),
                              error, "key '%s', episode %" PRId64 " (%s)", signal->parts[part].key,
                              excerpt->first + i, episode->name));
            start += shape_count(signal->parts[part].shape);
        }
        rows += episode->frames * signal->size;
    }
    return TOPS_OK;
}

static tops_status read_excerpt(Arena *arena, const Dataset *dataset, ExcerptRequest request,
                                Excerpt *excerpt, tops_error *error) {
    KeyChoice keys;
    TRY(choose_episodes(arena, dataset, request, excerpt, error));
    TRY(keys_choose(arena, dataset, request.options, &keys, error));
    TRY(read_signal(arena, dataset, excerpt, &keys.state, 0, &excerpt->state, error));
    return read_signal(arena, dataset, excerpt, &keys.action, request.options->action_shift,
                       &excerpt->action, error);
}

tops_status excerpt_load(Arena *arena, const char *path, ExcerptRequest request, Excerpt *excerpt,
                         tops_error *error) {
    SCOPED_ARENA(while_open);
    const Dataset *dataset;
    TRY(dataset_open(&while_open, path, &dataset, error));
    *excerpt = (Excerpt){.path = path,
                         .fps = dataset->fps,
                         .warnings = arena_json(arena, json_incref(dataset->warnings))};
    return error_context(read_excerpt(arena, dataset, request, excerpt, error), error, "%s", path);
}
