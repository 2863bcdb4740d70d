// LeRobot v2.0, v2.1 and v3.0: a description under meta/, rows in Parquet files, and videos.
#include "data/lerobot/lerobot.h"

tops_status list_append(Arena *arena, List *list, const void *item, size_t size,
                        tops_error *error) {
    if (list->count == MAX_EPISODES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it has more than %d episodes", MAX_EPISODES);
    if (list->count == list->capacity) {
        list->capacity = MAX(64, 2 * list->capacity);
        void *items = arena_alloc(arena, list->capacity, size);
        TRY(arena_check(arena, error));
        list->items = list->count > 0 ? memcpy(items, list->items, list->count * size) : items;
    }
    memcpy((char *)list->items + list->count++ * size, item, size);
    return TOPS_OK;
}

bool is_first_warning(Lerobot *reader, const char *format) {
    if (json_object_get(reader->warned, format))
        return false;
    reader->arena->failed |= json_object_set_new(reader->warned, format, json_true()) != 0;
    return true;
}

tops_status open_rows(Lerobot *reader, const Recording *recording, tops_error *error) {
    if (recording->problem)
        return FAIL(error, recording->status, "%s", recording->problem);
    if (reader->table_name && same_file(reader->table_id, recording->data))
        return TOPS_OK;
    reader->table_name = NULL;
    arena_free(&reader->table_arena);
    Path path;
    TRY(path_of_file(&reader->table_arena, reader, recording->data, NULL, &path, error));
    TRY(path_require(path, error));
    TRY(error_context(table_open(&reader->table_arena, path.full, &reader->table, error), error,
                      "%s", path.name));
    reader->table_id = recording->data;
    reader->table_name = path.name;
    return TOPS_OK;
}

static void close_reader(void *reader) {
    arena_free(&((Lerobot *)reader)->table_arena);
}

tops_status tops_reader_open(Arena *arena, Dataset *dataset, tops_error *error) {
    Lerobot *reader = NEW(arena, Lerobot, 1);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_reader, reader);
    *reader = (Lerobot){.arena = arena,
                        .dataset = dataset,
                        .task_texts = arena_json(arena, json_object()),
                        .task_set = arena_json(arena, json_object()),
                        .warned = arena_json(arena, json_object())};
    TRY(arena_check(arena, error));
    dataset->reader = reader;
    dataset->read = fields_read;
    dataset->read_frames = cameras_read;
    TRY(metadata_read(reader, error));
    TRY(episodes_find(reader, error));
    return fields_find(reader, error);
}
