// The folder meta/: info.json, the tasks and the episodes. v2 lists those as JSON lines and v3 in
// Parquet, under the same names, so each line or row is taken as a JSON object.
#include "data/lerobot/lerobot.h"

#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_EPISODE = 10000000 };

typedef struct {
    Lerobot *reader;
    List recordings;
    json_t *task_lists; // each distinct list, by its JSON: most episodes share theirs
} Listing;

typedef tops_status RecordSink(Listing *listing, json_t *record, tops_error *error);

static tops_status read_text(Arena *arena, Path path, Bytes *text, tops_error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    TRY(file_read(arena, path.full, text, error));
    if (starts_with(text->data, byte_order_mark))
        *text = (Bytes){(const char *)text->data + 3, text->size - 3};
    return TOPS_OK;
}

static tops_status take_line(Listing *listing, Bytes line, RecordSink *sink, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *record;
    TRY(parse_python_json(&scratch, line, &record, error));
    return sink(listing, record, error);
}

static tops_status each_line(Listing *listing, Path path, RecordSink *sink, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes text;
    TRY(read_text(&scratch, path, &text, error));
    const char *line = text.data, *end = line + text.size;
    for (int64_t number = 1, size; line < end; line += size + 1, number++) {
        size = strcspn(line, "\n");
        if ((int64_t)strspn(line, " \t\r") < size)
            TRY(error_context(take_line(listing, (Bytes){line, size}, sink, error), error,
                              "line %" PRId64, number));
    }
    return TOPS_OK;
}

// A number or a text, or an array if the cell has several or none. NULL if a text is not UTF-8.
static json_t *cell_json(const Column *column, const Cell *cell) {
    json_t *values = json_array();
    for (int64_t i = 0; i < cell->count; i++) {
        if (column->kind == VALUES_NUMBERS) {
            double number = cell_number(cell, i);
            json_add(&values, isfinite(number) ? json_real(number) : json_null());
        } else {
            Bytes text = cell_bytes(cell, i);
            json_add(&values, json_stringn(text.data, text.size));
        }
    }
    json_t *value = json_incref(cell->count == 1 ? json_array_get(values, 0) : values);
    json_decref(values);
    return value;
}

static tops_status take_row(Listing *listing, const Table *table, int64_t row, RecordSink *sink,
                            tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *record = arena_json(&scratch, json_object());
    TRY(arena_check(&scratch, error));
    for (int64_t i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];
        if (starts_with(column->name, "stats") || column->kind > VALUES_TEXT)
            continue;
        Cell cell;
        TRY(column_read(column, row, &cell, error));
        if (json_object_set_new(record, column->name, cell_json(column, &cell)) != 0)
            return FAIL(error, TOPS_ERROR_DATA, "it holds text that is not UTF-8");
    }
    return sink(listing, record, error);
}

static tops_status each_row(Listing *listing, Path path, RecordSink *sink, tops_error *error) {
    SCOPED_ARENA(scratch);
    Table table;
    TRY(table_open(&scratch, path.full, &table, error));
    for (int64_t row = 0; row < table.rows; row++)
        TRY(error_context(take_row(listing, &table, row, sink, error), error, "row %" PRId64, row));
    return TOPS_OK;
}

// Of all the files that match the pattern. `file_count` says how many did.
static tops_status each_record(Listing *listing, const char *pattern, RecordSink *sink,
                               int64_t *file_count, tops_error *error) {
    SCOPED_ARENA(scratch);
    Names names;
    TRY(paths_matching(&scratch, listing->reader, pattern, &names, error));
    *file_count = names.count;
    for (int64_t i = 0; i < names.count; i++) {
        Path path;
        TRY(path_inside(&scratch, listing->reader, names.items[i], &path, error));
        TRY(path_require(path, error));
        TRY(error_context(
            (strstr(pattern, ".jsonl") ? each_line : each_row)(listing, path, sink, error), error,
            "%s", path.name));
    }
    return TOPS_OK;
}

static double number_in(const json_t *record, const char *key) {
    const json_t *value = json_object_get(record, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

// -1 if it is not a whole number from 0 up.
static int64_t as_count(double number) {
    return number >= 0 && number < 0x1p53 && number == floor(number) ? (int64_t)number : -1;
}

static tops_status read_count(const json_t *record, const char *key, int64_t *count,
                              tops_error *error) {
    *count = as_count(number_in(record, key));
    return *count >= 0 ? TOPS_OK
                       : FAIL(error, TOPS_ERROR_DATA, "'%s' is missing or not a whole number", key);
}

typedef struct {
    char text[32];
} TaskKey;

static TaskKey task_key(double task_index) {
    TaskKey key;
    snprintf(key.text, sizeof key.text, "%.17g", task_index);
    return key;
}

const char *task_text(const Lerobot *reader, double task_index) {
    return json_string_value(json_object_get(reader->task_texts, task_key(task_index).text));
}

static tops_status add_task(Listing *listing, json_t *record, tops_error *error) {
    Lerobot *reader = listing->reader;
    int64_t index;
    TRY(read_count(record, "task_index", &index, error));
    json_t *text = json_object_get(record, "task");
    if (!text) // where pandas puts an index that has no name
        text = json_object_get(record, "__index_level_0__");
    if (!json_is_string(text))
        return FAIL(error, TOPS_ERROR_DATA, "it has no text under 'task'");
    const char *before = task_text(reader, index);
    if (before && strcmp(before, json_string_value(text)) != 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "task_index %" PRId64 " is both '%s' and '%s': give each task its own", index,
                    before, json_string_value(text));
    reader->arena->failed |= json_object_set(reader->task_texts, task_key(index).text, text) != 0 ||
                             json_object_set(reader->task_set, json_string_value(text), text) != 0;
    return arena_check(reader->arena, error);
}

// An array of texts, which lives as long as the reader. NULL if memory is short.
static json_t *listed_tasks(Listing *listing, json_t *tasks) {
    SCOPED_ARENA(scratch);
    json_t *texts = arena_json(&scratch, json_array());
    for (size_t i = 0; i < MAX(json_array_size(tasks), 1); i++) {
        json_t *text = json_is_array(tasks) ? json_array_get(tasks, i) : tasks;
        if (json_is_string(text) && json_array_append(texts, text) != 0)
            return NULL;
    }
    const char *key = arena_json_text(&scratch, texts, 0);
    if (key && !json_object_get(listing->task_lists, key))
        json_object_set(listing->task_lists, key, texts);
    return json_object_get(listing->task_lists, key);
}

static double clip_number(const json_t *record, const char *camera, const char *name) {
    char key[PATH_MAX];
    snprintf(key, sizeof key, "videos/%s/%s", camera, name);
    return number_in(record, key);
}

static Clip joined_clip(const json_t *record, const char *camera) {
    return (Clip){{as_count(clip_number(record, camera, "chunk_index")),
                   as_count(clip_number(record, camera, "file_index"))},
                  clip_number(record, camera, "from_timestamp"),
                  clip_number(record, camera, "to_timestamp")};
}

static tops_status place_in_joined_file(const json_t *record, Recording *recording,
                                        tops_error *error) {
    int64_t end;
    TRY(read_count(record, "data/chunk_index", &recording->data.chunk, error));
    TRY(read_count(record, "data/file_index", &recording->data.file, error));
    TRY(read_count(record, "dataset_from_index", &recording->first_index, error));
    TRY(read_count(record, "dataset_to_index", &end, error));
    if (end - recording->first_index != recording->frames)
        return FAIL(error, TOPS_ERROR_DATA,
                    "its length is %" PRId64 ", but it runs from row %" PRId64 " to %" PRId64
                    ": correct the one that is wrong",
                    recording->frames, recording->first_index, end);
    return TOPS_OK;
}

static tops_status add_recording(Listing *listing, json_t *record, tops_error *error) {
    Lerobot *reader = listing->reader;
    Clip *clips = NEW(reader->arena, Clip, reader->video_keys.count);
    Recording recording = {.clips = clips,
                           .tasks = listed_tasks(listing, json_object_get(record, "tasks"))};
    reader->arena->failed |= !recording.tasks;
    TRY(arena_check(reader->arena, error));
    TRY(read_count(record, "episode_index", &recording.index, error));
    TRY(read_count(record, "length", &recording.frames, error));
    if (recording.frames > LONGEST_EPISODE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it claims %" PRId64 " frames, and the limit is %d", recording.frames,
                    LONGEST_EPISODE);
    if (reader->joins_episodes) {
        TRY(place_in_joined_file(record, &recording, error));
    } else {
        int64_t chunk_size = as_count(number_in(reader->info, "chunks_size"));
        recording.data =
            (FileId){chunk_size > 0 ? recording.index / chunk_size : 0, recording.index};
    }
    for (int64_t i = 0; i < reader->video_keys.count; i++)
        clips[i] = reader->joins_episodes ? joined_clip(record, reader->video_keys.items[i])
                                          : (Clip){.id = recording.data};
    return list_append(reader->arena, &listing->recordings, &recording, sizeof recording, error);
}

static int compare_indices(const void *a, const void *b) {
    int64_t first = ((const Recording *)a)->index, second = ((const Recording *)b)->index;
    return (first > second) - (first < second);
}

// In v2 the index names an episode's files.
static tops_status sort_by_index(Lerobot *reader, tops_error *error) {
    qsort(reader->recordings, reader->recording_count, sizeof(Recording), compare_indices);
    for (int64_t i = 1; i < reader->recording_count; i++)
        if (reader->recordings[i].index == reader->recordings[i - 1].index)
            return FAIL(error, TOPS_ERROR_DATA,
                        "meta/episodes.jsonl lists episode_index %" PRId64
                        " twice: number the episodes as their files are",
                        reader->recordings[i].index);
    return TOPS_OK;
}

static tops_status read_lists(Lerobot *reader, tops_error *error) {
    Listing listing = {.reader = reader, .task_lists = arena_json(reader->arena, json_object())};
    bool is_v3 = reader->joins_episodes;
    const char *episodes = is_v3 ? "meta/episodes/*/*.parquet" : "meta/episodes.jsonl";
    int64_t files = 0;
    if (is_v3)
        TRY(each_record(&listing, "meta/tasks.parquet", add_task, &files, error));
    if (files == 0)
        TRY(each_record(&listing, "meta/tasks.jsonl", add_task, &files, error));
    TRY(each_record(&listing, episodes, add_recording, &files, error));
    if (listing.recordings.count == 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s %s: download or copy the dataset again, or finish recording it", episodes,
                    files == 0 ? "is missing" : "lists no episodes");
    reader->recordings = listing.recordings.items;
    reader->recording_count = listing.recordings.count;
    return is_v3 ? TOPS_OK : sort_by_index(reader, error);
}

static tops_status list_video_keys(Lerobot *reader, tops_error *error) {
    Names *keys = &reader->video_keys;
    TRY(list_keys(reader->arena, reader->features, keys, error));
    int64_t count = 0;
    for (int64_t i = 0; i < keys->count; i++)
        if (is_declared_as(reader, keys->items[i], "video"))
            keys->items[count++] = keys->items[i];
    keys->count = count;
    return TOPS_OK;
}

static tops_status read_info(Lerobot *reader, Path path, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes text;
    TRY(read_text(&scratch, path, &text, error));
    TRY(parse_python_json(reader->arena, text, &reader->info, error));
    const char *version = text_in(reader->info, "codebase_version");
    reader->joins_episodes = starts_with(version, "v3.");
    if (!reader->joins_episodes && !starts_with(version, "v2."))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "its codebase_version is '%s', and tops reads v2.0, v2.1 and v3.0: convert it "
                    "with LeRobot",
                    version);
    const char *storage = text_in(reader->info, "storage_format");
    if (storage[0] && strcmp(storage, "lerobot") != 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "its storage_format is '%s': convert it to Parquet and MP4", storage);
    reader->features = json_object_get(reader->info, "features");
    size_t count = json_object_size(reader->features);
    if (count == 0 || count > MAX_FIELDS)
        return FAIL(error, TOPS_ERROR_DATA, "it should declare 1 to %d features", MAX_FIELDS);
    reader->dataset->fps = fmax(number_in(reader->info, "fps"), 0);
    return list_video_keys(reader, error);
}

static void check_total(Lerobot *reader, const char *key, int64_t listed) {
    int64_t declared = as_count(number_in(reader->info, key));
    if (declared >= 0 && declared != listed)
        warn(reader, "meta/info.json has %s %" PRId64 ", but the list of episodes has %" PRId64,
             key, declared, listed);
}

tops_status metadata_read(Lerobot *reader, tops_error *error) {
    Path info;
    TRY(path_inside(reader->arena, reader, "meta/info.json", &info, error));
    TRY(path_require(info, error));
    TRY(error_context(read_info(reader, info, error), error, "%s", info.name));
    TRY(read_lists(reader, error));
    int64_t frames = 0;
    for (int64_t i = 0; i < reader->recording_count; i++)
        frames += reader->recordings[i].frames;
    check_total(reader, "total_episodes", reader->recording_count);
    check_total(reader, "total_frames", frames);
    return TOPS_OK;
}
