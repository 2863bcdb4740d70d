// Checking that the excerpts of several datasets belong together, and joining them.
#include "data/demos.h"

#include "data/excerpt.h"
#include "data/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

// Degrees are 57 times radians, and servo ticks some 40 times percent.
static const double OTHER_UNITS_RATIO = 8;
// 29.97 and 30 frames a second are one rate.
static const double OTHER_RATE_RATIO = 1.01;

typedef struct {
    int count;
    Excerpt *items;
} Excerpts;

typedef enum { STATE, ACTION } SignalName;

static const Signal *signal_of(const Excerpt *excerpt, SignalName name) {
    return name == STATE ? &excerpt->state : &excerpt->action;
}

static tops_status check_options(const DataOptions *options, int path_count, Range *episodes,
                                 tops_error *error) {
    if (path_count < 1)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "no dataset is given");
    if (!isfinite(options->fps) || options->fps < 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--fps must be above 0, not %g", options->fps);
    if (options->action_shift < 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--action-shift must be 0 or more, not %d",
                    options->action_shift);
    const char *text = options->episodes ? options->episodes : ":";
    return error_context(spec_parse_range(text, episodes, error), error, "--episodes '%s'", text);
}

// `seen` maps the identity of each file or folder to the path that first named it.
static tops_status check_unseen(Arena *arena, json_t *seen, const char *path, tops_error *error) {
    struct stat about;
    if (stat(path, &about) != 0)
        return file_fail(error, "open", path);
    const char *identity =
        arena_format(arena, "%ju:%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
    const char *earlier = json_string_value(json_object_get(seen, identity));
    if (earlier)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the same dataset is given twice, as %s and as %s",
                    earlier, path);
    arena->failed |= json_object_set_new(seen, identity, json_string_nocheck(path));
    return arena_check(arena, error);
}

// A folder of HDF5 files also names each of them.
static tops_status check_distinct(const char *const *paths, int count, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *seen = arena_json(&scratch, json_object());
    for (int i = 0; i < count; i++) {
        Names files = {0};
        TRY(check_unseen(&scratch, seen, paths[i], error));
        if (file_is_folder(paths[i]))
            TRY(list_hdf5_files(&scratch, paths[i], &files, error));
        for (int64_t j = 0; j < files.count; j++) {
            const char *file = arena_format(&scratch, "%s/%s", paths[i], files.items[j]);
            TRY(arena_check(&scratch, error));
            TRY(check_unseen(&scratch, seen, file, error));
        }
    }
    return TOPS_OK;
}

static tops_status check_same_keys(const Excerpt *a, const Excerpt *b, SignalName name,
                                   tops_error *error) {
    const Signal *in_a = signal_of(a, name), *in_b = signal_of(b, name);
    const char *option = name == STATE ? "state" : "action";
    if (strcmp(in_a->spec, in_b->spec) != 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the %s is '%s' in %s but '%s' in %s: choose what they share with --%s", option,
                    in_a->spec, a->path, in_b->spec, b->path, option);
    for (int i = 0; i < in_a->part_count; i++) {
        Shape shape_a = in_a->parts[i].shape, shape_b = in_b->parts[i].shape;
        if (!frame_shapes_equal(shape_a, shape_b))
            return FAIL(error, TOPS_ERROR_DATA, "key '%s' has the shape %s in %s but %s in %s",
                        in_a->parts[i].key, frame_shape_text(shape_a).text, a->path,
                        frame_shape_text(shape_b).text, b->path);
    }
    return TOPS_OK;
}

// The datasets with the least and the most of some measure. Zero says nothing, and is passed over.
typedef struct {
    double least, most;
    const char *least_path, *most_path;
} Spread;

static void spread_add(Spread *spread, double value, const char *path) {
    if (value > 0 && (spread->least == 0 || value < spread->least)) {
        spread->least = value;
        spread->least_path = path;
    }
    if (value > spread->most) {
        spread->most = value;
        spread->most_path = path;
    }
}

static tops_status check_rates(Excerpts excerpts, tops_error *error) {
    Spread rates = {0};
    for (int i = 0; i < excerpts.count; i++)
        spread_add(&rates, excerpts.items[i].fps, excerpts.items[i].path);
    if (rates.most > OTHER_RATE_RATIO * rates.least)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the rate is %g Hz in %s but %g Hz in %s: pass --mix to use them together",
                    rates.least, rates.least_path, rates.most, rates.most_path);
    return TOPS_OK;
}

static double root_mean_square(const Signal *signal, int64_t frames, Range columns) {
    double sum = 0;
    for (int64_t frame = 0; frame < frames; frame++)
        for (int64_t column = columns.begin; column < columns.end; column++) {
            double value = signal->values[frame * signal->size + column];
            sum += value * value;
        }
    return sqrt(sum / (frames * (columns.end - columns.begin)));
}

static tops_status check_units(Excerpts excerpts, SignalName name, tops_error *error) {
    const Signal *first = signal_of(&excerpts.items[0], name);
    Range columns = {0, 0};
    for (const Part *part = first->parts; part < first->parts + first->part_count; part++) {
        columns = (Range){columns.end, columns.end + shape_count(part->shape)};
        Spread sizes = {0};
        for (const Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count;
             excerpt++)
            spread_add(&sizes, root_mean_square(signal_of(excerpt, name), excerpt->frames, columns),
                       excerpt->path);
        if (sizes.most > OTHER_UNITS_RATIO * sizes.least)
            return FAIL(error, TOPS_ERROR_DATA,
                        "key '%s' is typically %.3g in %s but %.3g in %s, as if their units "
                        "differ: pass --mix to use them together",
                        part->key, sizes.least, sizes.least_path, sizes.most, sizes.most_path);
    }
    return TOPS_OK;
}

static tops_status check_agreement(Excerpts excerpts, bool mix, tops_error *error) {
    for (int i = 1; i < excerpts.count; i++) {
        TRY(check_same_keys(&excerpts.items[0], &excerpts.items[i], STATE, error));
        TRY(check_same_keys(&excerpts.items[0], &excerpts.items[i], ACTION, error));
    }
    if (mix)
        return TOPS_OK;
    TRY(check_rates(excerpts, error));
    TRY(check_units(excerpts, STATE, error));
    return check_units(excerpts, ACTION, error);
}

static tops_status join_episodes(Arena *arena, Excerpts excerpts, TaskTable *tasks, Demos *demos,
                                 tops_error *error) {
    for (int i = 0; i < excerpts.count; i++)
        demos->count += excerpts.items[i].count;
    Demo *demo = NEW(arena, Demo, demos->count);
    TRY(arena_check(arena, error));
    demos->demos = demo;
    const Excerpt *unnamed = NULL;
    const char *unnamed_episode = NULL;
    for (int dataset = 0; dataset < excerpts.count; dataset++) {
        const Excerpt *excerpt = &excerpts.items[dataset];
        for (int64_t i = 0; i < excerpt->count; i++, demo++) {
            const Episode *episode = &excerpt->episodes[i];
            *demo = (Demo){.start = demos->frames, .frames = episode->frames, .dataset = dataset};
            demos->frames += episode->frames;
            TRY(error_context(tasks_number(tasks, episode->task, &demo->task, error), error,
                              "%s: episode %" PRId64 " (%s)", excerpt->path, excerpt->first + i,
                              episode->name));
            if (!unnamed && demo->task == tasks_unnamed(tasks)) {
                unnamed = excerpt;
                unnamed_episode = episode->name;
            }
        }
    }
    TRY(tasks_publish(arena, tasks, demos, error));
    if (unnamed && demos->task_count > 1)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s (%s) has no task text, and other episodes have: give --task once for each "
                    "dataset; an empty text keeps a dataset's own",
                    unnamed->path, unnamed_episode);
    return TOPS_OK;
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
        parts[i] = (Part){arena_format(arena, "%s", first->parts[i].key), first->parts[i].shape};
    for (int i = 0; i < first->size; i++)
        names[i] = arena_format(arena, "%s", first->names[i]);
    for (int i = 0; i < excerpts.count; i++)
        values = mempcpy(values, signal_of(&excerpts.items[i], name)->values,
                         excerpts.items[i].frames * first->size * sizeof(float));
    return arena_check(arena, error);
}

static tops_status join_warnings(Arena *arena, Excerpts excerpts, Demos *demos, tops_error *error) {
    for (int i = 0; i < excerpts.count; i++)
        demos->warning_count += (int)json_array_size(excerpts.items[i].warnings);
    const char **warnings = NEW(arena, const char *, demos->warning_count);
    TRY(arena_check(arena, error));
    demos->warnings = warnings;
    for (int i = 0; i < excerpts.count; i++) {
        size_t index;
        json_t *warning;
        json_array_foreach (excerpts.items[i].warnings, index, warning)
            *warnings++ =
                arena_format(arena, "%s: %s", excerpts.items[i].path, json_string_value(warning));
    }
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

static uint64_t fingerprint(const Demos *demos) {
    uint64_t hash = XXH3_64bits(&demos->fps, sizeof demos->fps);
    hash = hash_signal(hash, &demos->state, demos->frames);
    hash = hash_signal(hash, &demos->action, demos->frames);
    for (int64_t i = 0; i < demos->count; i++) {
        int64_t demo[] = {demos->demos[i].frames, demos->demos[i].task};
        hash = XXH3_64bits_withSeed(demo, sizeof demo, hash);
    }
    for (int i = 0; i < demos->task_count; i++)
        hash = hash_text(hash, demos->tasks[i]);
    return hash;
}

tops_status demos_load(Arena *arena, const char *const *paths, int path_count,
                       const DataOptions *options, Demos *demos, tops_error *error) {
    SCOPED_ARENA(scratch);
    Range episodes;
    TaskTable tasks;
    TRY(check_options(options, path_count, &episodes, error));
    TRY(tasks_begin(&scratch, options, path_count, &tasks, error));
    TRY(check_distinct(paths, path_count, error));

    Excerpts excerpts = {path_count, NEW(&scratch, Excerpt, path_count)};
    TRY(arena_check(&scratch, error));
    *demos = (Demos){.fps = options->fps};
    for (int i = 0; i < path_count; i++) {
        ExcerptRequest request = {options, episodes, tasks_given(options, i), &tasks};
        TRY(excerpt_load(&scratch, paths[i], request, &excerpts.items[i], error));
        if (demos->fps == 0)
            demos->fps = excerpts.items[i].fps;
    }
    TRY(check_agreement(excerpts, options->mix, error));
    TRY(tasks_rename(&tasks, options, error));

    TRY(join_episodes(arena, excerpts, &tasks, demos, error));
    TRY(join_signal(arena, excerpts, STATE, demos->frames, &demos->state, error));
    TRY(join_signal(arena, excerpts, ACTION, demos->frames, &demos->action, error));
    TRY(join_warnings(arena, excerpts, demos, error));
    demos->fingerprint = fingerprint(demos);
    return TOPS_OK;
}
