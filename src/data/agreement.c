#include "data/agreement.h"

#include "data/fields.h"
#include "data/reader.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

static bool differ_by_more_than(double ratio, double a, double b) {
    return fmin(a, b) > 0 && fmax(a, b) > ratio * fmin(a, b);
}

// 29.97 and 30 frames a second are one rate.
bool rates_differ(double a, double b) {
    return differ_by_more_than(1.01, a, b);
}

// Degrees are 57 times radians, and servo ticks some 40 times percent.
bool units_differ(double size_a, double size_b) {
    return differ_by_more_than(8, size_a, size_b);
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
tops_status check_distinct(const char *const *paths, int count, tops_error *error) {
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

static tops_status check_same_cameras(const Excerpt *a, const Excerpt *b, tops_error *error) {
    if (strcmp(a->camera_spec, b->camera_spec) != 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the cameras are '%s' in %s but '%s' in %s: choose what they share with "
                    "--cameras",
                    a->camera_spec, a->path, b->camera_spec, b->path);
    for (int i = 0; i < a->camera_count; i++) {
        Camera in_a = a->cameras[i], in_b = b->cameras[i];
        if (!same_aspect(in_b.height, in_b.width, in_a.height, in_a.width))
            return FAIL(error, TOPS_ERROR_DATA,
                        "camera '%s' is %d by %d pixels in %s but %d by %d in %s, and one policy "
                        "takes one aspect ratio: leave it out with --cameras",
                        in_a.key, in_a.height, in_a.width, a->path, in_b.height, in_b.width,
                        b->path);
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
    return error_context(check_same_order(in_a->names, in_b->names, in_a->size, error), error,
                         "%s and %s", a->path, b->path);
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
    if (rates_differ(rates.least, rates.most))
        return FAIL(error, TOPS_ERROR_DATA,
                    "the rate is %g Hz in %s but %g Hz in %s: pass --mix to use them together",
                    rates.least, rates.least_path, rates.most, rates.most_path);
    return TOPS_OK;
}

static double root_mean_square(const Signal *signal, Range frames, Range columns) {
    double sum = 0;
    for (int64_t frame = frames.begin; frame < frames.end; frame++)
        for (int64_t column = columns.begin; column < columns.end; column++) {
            double value = signal->values[frame * signal->size + column];
            sum += value * value;
        }
    return sqrt(sum / ((frames.end - frames.begin) * (columns.end - columns.begin)));
}

// In a folder of robomimic files, an episode is named FILE:demo_N.
static int file_name_length(const Take *take) {
    const char *end = strstr(take->name, ":demo_");
    return end ? (int)(end - take->name) : 0;
}

// Each such file was recorded apart, and so counts as a dataset does.
static void add_sizes(Arena *arena, const Excerpt *excerpt, SignalName name, Range columns,
                      Spread *sizes) {
    const Take *first = excerpt->takes, *end = first + excerpt->count;
    for (const Take *take = first; take < end; take++) {
        int length = file_name_length(first);
        if (take + 1 < end && (length == 0 || strncmp(take[1].name, first->name, length + 1) == 0))
            continue;
        Range frames = {first->demo.start, take->demo.start + take->demo.frames};
        spread_add(
            sizes, root_mean_square(signal_of(excerpt, name), frames, columns),
            arena_format(arena, "%s%s%.*s", excerpt->path, length ? "/" : "", length, first->name));
        first = take + 1;
    }
}

static tops_status check_units(Excerpts excerpts, SignalName name, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Signal *first = signal_of(&excerpts.items[0], name);
    Range columns = {0, 0};
    for (const Part *part = first->parts; part < first->parts + first->part_count; part++) {
        columns = (Range){columns.end, columns.end + shape_count(part->shape)};
        Spread sizes = {0};
        for (const Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count;
             excerpt++)
            add_sizes(&scratch, excerpt, name, columns, &sizes);
        TRY(arena_check(&scratch, error));
        if (units_differ(sizes.least, sizes.most))
            return FAIL(error, TOPS_ERROR_DATA,
                        "key '%s' is typically %.3g in %s but %.3g in %s, as if their units "
                        "differ: pass --mix to use them together",
                        part->key, sizes.least, sizes.least_path, sizes.most, sizes.most_path);
    }
    return TOPS_OK;
}

tops_status check_agreement(Excerpts excerpts, bool mix, tops_error *error) {
    for (int i = 1; i < excerpts.count; i++) {
        TRY(check_same_cameras(&excerpts.items[0], &excerpts.items[i], error));
        TRY(check_same_keys(&excerpts.items[0], &excerpts.items[i], STATE, error));
        TRY(check_same_keys(&excerpts.items[0], &excerpts.items[i], ACTION, error));
    }
    if (mix)
        return TOPS_OK;
    TRY(check_rates(excerpts, error));
    TRY(check_units(excerpts, STATE, error));
    return check_units(excerpts, ACTION, error);
}
