#include "data/calvin/annotations.h"

#include "data/calvin/pickle.h"

#include <inttypes.h>

// numpy.save wraps a dictionary in an array of one object.
static tops_status load_dictionary(Arena *arena, const char *path, const Value **dict,
                                   tops_error *error) {
    Bytes file;
    NdArray array;
    const Value *wrapper;
    TRY(read_bounded_file(arena, path, &file, error));
    TRY(npy_parse(file, &array, error));
    if (array.dtype.type.kind != 'O')
        return FAIL(error, TOPS_ERROR_DATA, "it holds a plain array, not a dictionary");
    TRY(pickle_parse(arena, array.data, &wrapper, error));
    *dict = value_item(wrapper, 0);
    return TOPS_OK;
}

// Thousands of annotations share a few hundred texts, which the set keeps once.
static tops_status keep_text(json_t *set, const Value *texts, int64_t index, const char **kept,
                             tops_error *error) {
    char text[MAX_INSTRUCTION_BYTES + 1];
    if (!value_text_at(texts, index, text) || !*text)
        return FAIL(error, TOPS_ERROR_DATA, "it is not text of 1 to %d bytes",
                    MAX_INSTRUCTION_BYTES);
    if (json_object_set_new(set, text, json_null()) != 0)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    *kept = json_object_iter_key(json_object_iter_at(set, text));
    return TOPS_OK;
}

static tops_status read_range(Arena *arena, const Value *ranges, int64_t index, Episode *episode,
                              int64_t *start, tops_error *error) {
    int64_t ends[2]; // both belong to the episode
    if (!value_pair_at(ranges, index, ends))
        return FAIL(error, TOPS_ERROR_DATA, "it is not a pair of whole numbers");
    if (ends[0] < 0 || ends[1] < ends[0] || ends[1] >= MAX_FRAMES)
        return FAIL(error, TOPS_ERROR_DATA, "it cannot run from step %" PRId64 " to %" PRId64,
                    ends[0], ends[1]);
    *start = ends[0];
    episode->frames = ends[1] - ends[0] + 1;
    episode->name = arena_format(arena, "steps %" PRId64 " to %" PRId64, ends[0], ends[1]);
    return arena_check(arena, error);
}

tops_status annotations_read(Arena *arena, const char *path, Dataset *dataset,
                             const int64_t **starts, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Value *dict;
    TRY(load_dictionary(&scratch, path, &dict, error));
    const Value *wordings = value_member(value_member(dict, "language"), "ann");
    const Value *labels = value_member(value_member(dict, "language"), "task");
    const Value *ranges = value_member(value_member(dict, "info"), "indx");
    int64_t count = value_length(ranges);
    if (count < 0 || value_length(wordings) != count || value_length(labels) != count)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it should hold the lists language.ann, language.task and info.indx, all of "
                    "one length");
    if (count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "its lists are empty, so there are no episodes");
    if (count > MAX_EPISODES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it has more than %d annotations", MAX_EPISODES);

    json_t *texts = arena_json(arena, json_object());
    Episode *episodes = NEW(arena, Episode, count);
    int64_t *firsts = NEW(arena, int64_t, count);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++) {
        TRY(error_context(keep_text(texts, wordings, i, &episodes[i].task, error), error,
                          "language.ann[%" PRId64 "]", i));
        TRY(error_context(keep_text(texts, labels, i, &episodes[i].label, error), error,
                          "language.task[%" PRId64 "]", i));
        TRY(error_context(read_range(arena, ranges, i, &episodes[i], &firsts[i], error), error,
                          "info.indx[%" PRId64 "]", i));
    }
    dataset->episodes = episodes;
    dataset->episode_count = count;
    *starts = firsts;
    return TOPS_OK;
}
