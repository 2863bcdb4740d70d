// Demonstrations as training and prediction use them: the chosen keys and episodes of one or more
// datasets, checked, with their tasks numbered.
#pragma once

#include "base/text.h"
#include "data/dataset.h"

// What the user says about the datasets. Zero values ask for the defaults.
typedef struct {
    const char *state, *action, *cameras; // as in "state[0:6,12:14],gripper"
    const char *episodes;                 // "A:B", of each dataset
    const char *const *tasks; // one text for all the datasets, or one for each; "" keeps its own
    int task_count;
    const char *const *renames; // "OLD=NEW"; tasks given one name merge
    int rename_count;
    bool renames_recorded; // they are an earlier run's, and some may find no task here
    double fps;
    int action_shift; // the action that follows frame t is in row t + action_shift
    bool mix;         // accept datasets whose units or rates disagree

    bool keep_idle; // do not trim motionless starts
    double holdout; // this share of each task's episodes is left out

    int image_side; // cameras are cached as squares of this size; 0 to choose them but not decode
    const char *cache; // the folder of caches; NULL for $TOPS_CACHE, or the user's cache folder
    int threads;       // that decode; 0 for every core
    // While frames are decoded, from the calling thread. Returning false interrupts. May be NULL.
    bool (*report)(void *context, int64_t frames_done, int64_t frames);
    void *context;
} DataOptions;

// One key's share of the state or the action.
typedef struct {
    const char *key;
    Shape shape;            // of one frame: the field's own, or (columns chosen)
    const int64_t *columns; // those chosen, or NULL for the whole field
    int64_t field_size;     // how many there were to choose from
} Part;

// The state or the action: its parts, side by side in each row.
typedef struct {
    const char *spec; // canonical text that selects exactly this, as an option would
    int part_count;
    const Part *parts;
    int size;
    const char *const *names; // (size) the dataset's own, or as in "action[1]"
    const float *values;      // (frames, size), all finite
} Signal;

typedef struct {
    int64_t start, frames; // rows of the signals; never empty
    int32_t task;
    int dataset;                        // index into the paths
    int32_t wording;                    // its own instruction: index into the wordings
    const uint8_t *pixels[MAX_CAMERAS]; // (frames, side, side, 3) each, mapped from the cache
    int64_t episode;                    // the dataset's own index
    int64_t skipped;                    // motionless frames that were trimmed from its start
} Demo;

typedef struct {
    const char *key;
    int height, width; // as recorded
} Camera;

typedef struct {
    Signal state, action; // with cameras, the state may be empty
    int64_t frames, count;
    const Demo *demos;
    int task_count;
    const char *const *tasks; // in order of first appearance; "" only if it is the one task
    double fps;               // 0 if unknown
    double declared_fps;      // the data's own, whatever the options say
    uint64_t fingerprint;     // of everything above that training depends on; not of the paths
    int warning_count;
    const char *const *warnings; // what looks wrong but may be right, for the user to see

    const char *camera_spec; // as Signal's; "none" without cameras
    int camera_count, image_side;
    const Camera *cameras;
    int wording_count;
    const Wording *wordings; // distinct; the first `task_count` are the tasks' own texts

    int cache_count;           // one for each dataset, or 0 if no pixels are loaded
    const char *const *caches; // their folders
} Demos;

static inline int64_t picture_bytes(const Demos *demos) {
    return 3L * demos->image_side * demos->image_side;
}

// The result lives as long as the arena and keeps no file open. A malformed option is
// TOPS_ERROR_ARGUMENT; one that does not fit the data is TOPS_ERROR_DATA.
tops_status demos_load(Arena *arena, const char *const *paths, int path_count,
                       const DataOptions *options, Demos *demos, tops_error *error);

// Starts reading these frames of every camera from the disk, and does not wait. Call it for a whole
// batch before touching its pixels: frames that are not in memory otherwise come a page at a time.
void demos_prefetch(const Demos *demos, const Demo *demo, int64_t frame, int64_t count);
