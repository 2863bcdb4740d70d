// What the parts of the LeRobot reader share.
#pragma once

#include "data/lerobot/table.h"

#include <inttypes.h>
#include <string.h>

// The two numbers in a file's path. In v2 they are the episode's chunk and its index.
typedef struct {
    int64_t chunk, file; // negative if the metadata does not give them
} FileId;

// Where one camera's frames of an episode are.
typedef struct {
    FileId id;
    double from, to; // seconds, in v3
} Clip;

// An episode as LeRobot stores it.
typedef struct {
    int64_t index, frames;
    FileId data;
    int64_t first_index; // its dataset_from_index, in v3
    int64_t first_row;   // in its file
    const Clip *clips;   // one for each of `video_keys`
    json_t *tasks;       // the texts that the metadata lists for it
    const char *problem; // why its rows cannot be read, or NULL
    tops_status status;  // that goes with `problem`
} Recording;

// The frames of a recording that have one task: an episode as tops sees it.
typedef struct {
    const Recording *recording;
    int64_t offset;
} Stretch;

typedef struct {
    int64_t count, capacity;
    void *items;
} List;

typedef struct {
    Arena *arena;
    Dataset *dataset;
    json_t *info, *features;
    bool joins_episodes; // v3: many in each file
    Names video_keys;
    json_t *task_texts; // by task_index, written as a key
    json_t *task_set;   // the same texts, as keys
    json_t *warned;     // the formats of the warnings that are given once
    int64_t recording_count;
    Recording *recordings;
    const Stretch *stretches; // one for each of the dataset's episodes

    // The data file that was read last.
    Arena table_arena;
    Table table;
    FileId table_id;
    const char *table_name; // NULL if none is open
} Lerobot;

static inline bool same_file(FileId a, FileId b) {
    return a.chunk == b.chunk && a.file == b.file;
}

static inline bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static inline const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool is_declared_as(const Lerobot *reader, const char *key, const char *type) {
    return strcmp(text_in(json_object_get(reader->features, key), "dtype"), type) == 0;
}

// lerobot.c

tops_status list_append(Arena *arena, List *list, const void *item, size_t size, tops_error *error);

// Failed allocations show in the reader's arena. `warn_once` is for what many episodes may share.
#define warn(reader, ...)                                                                          \
    (void)((reader)->arena->failed |= dataset_warn((reader)->dataset, NULL, __VA_ARGS__) != TOPS_OK)
#define warn_once(reader, format, ...)                                                             \
    (is_first_warning(reader, format) ? warn(reader, format, __VA_ARGS__) : (void)0)
bool is_first_warning(Lerobot *reader, const char *format);

// Makes the recording's file the reader's `table`, or fails with the recording's problem.
tops_status open_rows(Lerobot *reader, const Recording *recording, tops_error *error);

// paths.c

typedef struct {
    const char *name; // inside the dataset, for messages
    const char *full;
} Path;

// Each refuses a path that leads out of the dataset.
tops_status path_inside(Arena *arena, const Lerobot *reader, const char *name, Path *path,
                        tops_error *error);
// From info.json's template: of the video of `camera` or, if that is NULL, of the data.
tops_status path_of_file(Arena *arena, const Lerobot *reader, FileId id, const char *camera,
                         Path *path, tops_error *error);

// The paths that match a pattern of glob's, in order.
tops_status paths_matching(Arena *arena, const Lerobot *reader, const char *pattern, Names *names,
                           tops_error *error);

// Fails, with the file's name and the remedy, if it is missing, empty or a Git LFS pointer.
tops_status path_require(Path path, tops_error *error);

// metadata.c: fills in the reader from meta/.
tops_status metadata_read(Lerobot *reader, tops_error *error);

const char *task_text(const Lerobot *reader, double task_index); // or NULL

// episodes.c: finds each recording's rows and tasks, and gives the dataset its episodes.
tops_status episodes_find(Lerobot *reader, tops_error *error);

// fields.c: gives the dataset its fields, and reads those that are numbers.
tops_status fields_find(Lerobot *reader, tops_error *error);
tops_status fields_read(const Dataset *dataset, const Field *field, int64_t episode, float *values,
                        tops_error *error);

const Field *find_field(const FieldList *fields, const char *name); // or NULL
Shape declared_shape(const json_t *feature); // (1) if it has none that makes sense

// cameras.c: adds the cameras. `sample` is a recording that has rows which can be read.
tops_status cameras_find(Lerobot *reader, const Recording *sample, FieldList *fields,
                         tops_error *error);
tops_status cameras_read(const Dataset *dataset, const Field *field, int64_t episode,
                         FrameSink *sink, void *context, tops_error *error);

// actions.c: whether keys such as action.arm and action.gripper plainly make up one action.
bool are_parts_of_one_action(const Field *parts, int count);
