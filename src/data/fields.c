#include "data/fields.h"

#include "base/text.h"

#include <inttypes.h>
#include <unistd.h>

const char *field_role_name(FieldRole role) {
    static const char *const names[] = {[FIELD_ACTION] = "action",
                                        [FIELD_STATE] = "state",
                                        [FIELD_OBJECT] = "object",
                                        [FIELD_CAMERA] = "camera",
                                        [FIELD_OTHER] = "other"};
    return names[role];
}

tops_status episodes_parse(const char *option, Range *range, tops_error *error) {
    const char *text = option ? option : ":";
    return error_context(spec_parse_range(text, range, error), error, "--episodes '%s'", text);
}

tops_status episodes_fit(const Dataset *dataset, Range *range, tops_error *error) {
    if (range->end == OPEN_END)
        range->end = dataset->episode_count;
    if (range->begin >= range->end || range->end > dataset->episode_count)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %" PRId64 " episodes, so --episodes must lie within 0:%" PRId64,
                    dataset->episode_count, dataset->episode_count);
    return TOPS_OK;
}

int64_t count_one_more(Arena *arena, json_t *counts, const char *text) {
    int64_t before = json_integer_value(json_object_get(counts, text));
    arena->failed |= json_object_set_new_nocheck(counts, text, json_integer(before + 1));
    return before;
}

json_t *json_any_text(const char *text) {
    if (!text)
        return json_null();
    if (text_is_utf8(text))
        return json_string(text);
    SCOPED_ARENA(scratch);
    char *ascii = arena_format(&scratch, "%s", text);
    for (char *c = ascii; c && *c; c++)
        if (*c & 0x80)
            *c = '?';
    return json_string(ascii);
}

// The sizes are a file's claim, and the kernel would grant them and then kill the process. Half
// of memory is the most, since excerpts are copied when they are joined.
tops_status allocate_frames(Arena *arena, int64_t frames, int64_t size, float **values,
                            tops_error *error) {
    double bytes = (double)frames * size * sizeof(float);
    if (bytes > (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2)
        return FAIL(error, TOPS_ERROR_MEMORY,
                    "%" PRId64 " frames of %" PRId64 " numbers (%.0f GB) do not fit in memory",
                    frames, size, bytes / 1e9);
    *values = NEW(arena, float, frames * size);
    return arena_check(arena, error);
}

tops_status read_whole_episode(Arena *arena, const Dataset *dataset, const Field *field,
                               int64_t episode, float **values, tops_error *error) {
    TRY(allocate_frames(arena, dataset->episodes[episode].frames, shape_count(field->shape), values,
                        error));
    return dataset->read(dataset, field, episode, *values, error);
}

tops_status episode_context(tops_status status, const Dataset *dataset, const Field *field,
                            int64_t episode, tops_error *error) {
    return error_context(status, error, "key '%s', episode %" PRId64 " (%s)", field->key, episode,
                         dataset->episodes[episode].name);
}

tops_status camera_check_frame(const Field *camera, int64_t frame, Image image, tops_error *error) {
    const int64_t *declared = camera->shape.sizes;
    if (MAX(image.height, image.width) > MAX_IMAGE_SIDE ||
        !same_aspect(image.height, image.width, declared[0], declared[1]))
        return FAIL(error, TOPS_ERROR_DATA,
                    "frame %" PRId64 " is %d by %d pixels, but the camera is %" PRId64
                    " by %" PRId64,
                    frame, image.height, image.width, declared[0], declared[1]);
    return TOPS_OK;
}
