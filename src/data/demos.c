// Loading the excerpts of several datasets, and joining them.
#include "data/demos.h"

#include "data/agreement.h"
#include "data/cache.h"
#include "data/fields.h"
#include "data/holdout.h"
#include "data/idle.h"
#include "data/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

static tops_status check_options(const DataOptions *options, int path_count, Range *episodes,
                                 tops_error *error) {
    if (path_count < 1)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "no dataset is given");
    if (!isfinite(options->fps) || options->fps < 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--fps must be above 0, not %g", options->fps);
    if (options->action_shift < 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--action-shift must be 0 or more, not %d",
                    options->action_shift);
    if (!(options->holdout >= 0 && options->holdout < 1))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--holdout must be at least 0 and below 1, not %g",
                    options->holdout);
    if (options->image_side < 0 || options->image_side > MAX_RESIZED_SIDE)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "images are resized to at most %d pixels, not %d",
                    MAX_RESIZED_SIDE, options->image_side);
    return episodes_parse(options->episodes, episodes, error);
}

static tops_status number_tasks(Excerpts excerpts, TaskTable *tasks, tops_error *error) {
    const char *unnamed_path = NULL, *unnamed_episode = NULL;
    tasks_forget_numbers(tasks);
    for (Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count; excerpt++)
        for (Take *take = excerpt->takes; take < excerpt->takes + excerpt->count; take++) {
            TRY(error_context(
                tasks_number(tasks, take->task, take->wording, &take->demo.task, error), error,
                "%s: episode %" PRId64 " (%s)", excerpt->path, take->demo.episode, take->name));
            if (!unnamed_path && take->demo.task == tasks_unnamed(tasks)) {
                unnamed_path = excerpt->path;
                unnamed_episode = take->name;
            }
        }
    if (unnamed_path && tasks_count(tasks) > 1)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s (%s) has no task text, and other episodes have: give --task once for each "
                    "dataset; an empty text keeps a dataset's own",
                    unnamed_path, unnamed_episode);
    return TOPS_OK;
}

// Leaves the takes that are not held out, with only their own tasks numbered.
static tops_status keep_share(Excerpts excerpts, const DataOptions *options, TaskTable *tasks,
                              tops_error *error) {
    TRY(number_tasks(excerpts, tasks, error));
    TRY(holdout_choose(excerpts, tasks_count(tasks), options->holdout, error));
    for (Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count; excerpt++) {
        int64_t kept = 0;
        for (int64_t i = 0; i < excerpt->count; i++)
            if (!excerpt->takes[i].is_held_out)
                excerpt->takes[kept++] = excerpt->takes[i];
        excerpt->count = kept;
    }
    return number_tasks(excerpts, tasks, error);
}

static tops_status join_episodes(Arena *arena, Excerpts excerpts, const TaskTable *tasks,
                                 Demos *demos, tops_error *error) {
    for (int i = 0; i < excerpts.count; i++)
        demos->count += excerpts.items[i].count;
    Demo *demo = NEW(arena, Demo, demos->count);
    TRY(arena_check(arena, error));
    demos->demos = demo;
    for (int dataset = 0; dataset < excerpts.count; dataset++) {
        const Excerpt *excerpt = &excerpts.items[dataset];
        for (const Take *take = excerpt->takes; take < excerpt->takes + excerpt->count; take++) {
            *demo = take->demo;
            demo->start = demos->frames;
            demo->dataset = dataset;
            demo->wording = tasks_wording(tasks, take->wording, demo->task);
            demos->frames += demo++->frames;
        }
    }
    return TOPS_OK;
}

static Part copy_part(Arena *arena, Part part) {
    part.key = arena_format(arena, "%s", part.key);
    if (part.columns)
        part.columns = arena_copy(arena, part.columns, shape_count(part.shape), sizeof(int64_t));
    return part;
}

static tops_status join_signal(Arena *arena, Excerpts excerpts, SignalName name, int64_t frames,
                               Signal *joined, tops_error *error) {
    const Signal *first = signal_of(&excerpts.items[0], name);
    Part *parts = NEW(arena, Part, first->part_count);
    const char **names = NEW(arena, const char *, first->size);
    float *values = NEW(arena, float, frames * first->size);
    TRY(arena_check(arena, error));
    *joined = (Signal){arena_format(arena, "%s", first->spec),
                       first->part_count,
                       parts,
                       first->size,
                       names,
                       values};
    for (int i = 0; i < first->part_count; i++)
        parts[i] = copy_part(arena, first->parts[i]);
    for (int i = 0; i < first->size; i++)
        names[i] = arena_format(arena, "%s", first->names[i]);
    for (Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count; excerpt++)
        for (const Take *take = excerpt->takes; take < excerpt->takes + excerpt->count; take++)
            values =
                mempcpy(values, signal_of(excerpt, name)->values + take->demo.start * first->size,
                        take->demo.frames * first->size * sizeof(float));
    return arena_check(arena, error);
}

static tops_status join_cameras(Arena *arena, Excerpts excerpts, int side, Demos *demos,
                                tops_error *error) {
    const Excerpt *first = &excerpts.items[0];
    Camera *cameras = arena_copy(arena, first->cameras, first->camera_count, sizeof(Camera));
    const char **caches = NEW(arena, const char *, excerpts.count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < first->camera_count; i++)
        cameras[i].key = arena_format(arena, "%s", cameras[i].key);
    for (int i = 0; i < excerpts.count; i++)
        if (excerpts.items[i].cache)
            caches[demos->cache_count++] = excerpts.items[i].cache;
    demos->camera_spec = arena_format(arena, "%s", first->camera_spec);
    demos->camera_count = first->camera_count;
    demos->image_side = first->camera_count > 0 ? side : 0;
    demos->cameras = cameras;
    demos->caches = caches;
    return arena_check(arena, error);
}

static tops_status join_warnings(Arena *arena, Excerpts excerpts, const TaskTable *tasks,
                                 Demos *demos, tops_error *error) {
    int64_t room = 1;
    for (int i = 0; i < excerpts.count; i++)
        room += (int64_t)json_array_size(excerpts.items[i].warnings);
    const char **warnings = NEW(arena, const char *, room);
    TRY(arena_check(arena, error));
    demos->warnings = warnings;
    for (int i = 0; i < excerpts.count; i++) {
        size_t index;
        json_t *warning;
        json_array_foreach (excerpts.items[i].warnings, index, warning)
            warnings[demos->warning_count++] =
                arena_format(arena, "%s: %s", excerpts.items[i].path, json_string_value(warning));
    }
    const char *of_tasks = tasks_warning(arena, tasks);
    if (of_tasks)
        warnings[demos->warning_count++] = of_tasks;
    return arena_check(arena, error);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t hash_signal(uint64_t hash, const Signal *signal, int64_t frames) {
    hash = hash_text(hash, signal->spec);
    for (int i = 0; i < signal->part_count; i++)
        hash = hash_text(hash, frame_shape_text(signal->parts[i].shape).text);
    return XXH3_64bits_withSeed(signal->values, frames * signal->size * sizeof(float), hash);
}

static uint64_t fingerprint(const Demos *demos, Excerpts excerpts) {
    uint64_t hash = XXH3_64bits(&demos->fps, sizeof demos->fps);
    hash = hash_signal(hash, &demos->state, demos->frames);
    hash = hash_signal(hash, &demos->action, demos->frames);
    hash = hash_text(hash, demos->camera_spec);
    for (const Camera *camera = demos->cameras; camera < demos->cameras + demos->camera_count;
         camera++) {
        int sizes[] = {camera->height, camera->width, demos->image_side};
        hash = XXH3_64bits_withSeed(sizes, sizeof sizes, hash);
    }
    const Demo *demo = demos->demos;
    for (Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count; excerpt++)
        for (int64_t i = 0; i < excerpt->count; i++, demo++) {
            uint64_t facts[] = {demo->frames, demo->skipped, demo->task, demo->wording,
                                excerpt->takes[i].pixel_hash};
            hash = XXH3_64bits_withSeed(facts, sizeof facts, hash);
        }
    for (int i = 0; i < demos->wording_count; i++)
        hash = hash_text(hash + demos->wordings[i].task, demos->wordings[i].text);
    return hash;
}

static tops_status load(Arena *arena, const char *const *paths, int path_count,
                        const DataOptions *options, bool decode, Demos *demos, tops_error *error) {
    SCOPED_ARENA(scratch);
    Range episodes;
    TaskTable tasks;
    TRY(check_options(options, path_count, &episodes, error));
    TRY(tasks_begin(&scratch, options, path_count, &tasks, error));
    TRY(check_distinct(paths, path_count, error));

    Excerpts excerpts = {path_count, NEW(&scratch, Excerpt, path_count)};
    TRY(arena_check(&scratch, error));
    *demos = (Demos){0};
    for (int i = 0; i < path_count; i++) {
        ExcerptRequest request = {options, episodes, tasks_given(options, i),
                                  &tasks,  decode,   arena};
        TRY(excerpt_load(&scratch, paths[i], request, &excerpts.items[i], error));
        if (!options->keep_idle)
            TRY(idle_trim(&excerpts.items[i], options->image_side, error));
        if (demos->declared_fps == 0)
            demos->declared_fps = excerpts.items[i].fps;
    }
    demos->fps = options->fps ? options->fps : demos->declared_fps;
    TRY(check_agreement(excerpts, options->mix, error));
    TRY(tasks_rename(&tasks, options, error));
    TRY(keep_share(excerpts, options, &tasks, error));

    TRY(tasks_publish(arena, &tasks, demos, error));
    TRY(join_episodes(arena, excerpts, &tasks, demos, error));
    TRY(join_signal(arena, excerpts, STATE, demos->frames, &demos->state, error));
    TRY(join_signal(arena, excerpts, ACTION, demos->frames, &demos->action, error));
    TRY(join_cameras(arena, excerpts, options->image_side, demos, error));
    TRY(join_warnings(arena, excerpts, &tasks, demos, error));
    demos->fingerprint = fingerprint(demos, excerpts);
    return TOPS_OK;
}

static void free_inner_arena(void *inner) {
    arena_free(inner);
}

// Decoding takes long, so it waits until a load without it has found nothing else wrong.
tops_status demos_load(Arena *arena, const char *const *paths, int path_count,
                       const DataOptions *options, Demos *demos, tops_error *error) {
    Arena *inner = NEW(arena, Arena, 1);
    if (!inner || !arena_defer(arena, free_inner_arena, inner))
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    TRY(load(inner, paths, path_count, options, false, demos, error));
    if (demos->image_side == 0 || demos->cache_count == path_count)
        return TOPS_OK;
    arena_free(inner);
    return load(inner, paths, path_count, options, true, demos, error);
}

void demos_prefetch(const Demos *demos, const Demo *demo, int64_t frame, int64_t count) {
    int64_t bytes = picture_bytes(demos);
    for (int i = 0; i < demos->camera_count; i++)
        cache_prefetch(demo->pixels[i] + frame * bytes, count * bytes);
}
