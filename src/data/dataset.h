// The episode interface: what every dataset format looks like once it is open.
#pragma once

#include "base/image.h"
#include "base/safetensors.h"

typedef enum {
    FIELD_ACTION, // a candidate for the action
    FIELD_STATE,  // what a robot senses of itself
    FIELD_OBJECT, // the state of objects, which stands in for cameras when there are none
    FIELD_CAMERA,
    FIELD_OTHER, // derived, privileged or unknown: used only when asked for
} FieldRole;

// A numeric array with a value at each frame.
typedef struct {
    const char *key;
    Shape shape; // of one frame; a scalar has (1), and a camera (height, width, 3)
    FieldRole role;
    const char *const *names; // one for each number, or NULL
    const char *location;     // its path in the format, as in "obs/KEY": a second spelling
    const char *problem;      // why it cannot be read, or NULL; the shape may then be (1)
    void *reader;
} Field;

typedef struct {
    const char *name; // as the format knows it, for messages
    const char *task; // UTF-8; "" if the dataset has no text for it
    int64_t frames;
    const char *label; // NULL, or the name of a task that has many wordings, `task` among them
} Episode;

// Takes each frame of an episode in turn. The pixels are valid only during the call.
typedef tops_status FrameSink(void *context, int64_t frame, Image image, tops_error *error);

typedef struct Dataset {
    const char *path, *format;
    double fps; // 0 if the dataset does not say
    int field_count;
    const Field *fields; // sorted by key; keys are distinct and UTF-8
    int64_t episode_count;
    const Episode *episodes;
    json_t *warnings; // an array of strings, which grows as reading finds things that look wrong

    // Writes one episode of a field that is no camera and has no `problem`, as (frames, numbers in
    // a frame). Not thread-safe.
    tops_status (*read)(const struct Dataset *dataset, const Field *field, int64_t episode,
                        float *values, tops_error *error);

    // Decodes one episode of a camera that has no `problem`: exactly its frames, in order, as RGB.
    // Not thread-safe, but each thread may open the dataset for itself.
    tops_status (*read_frames)(const struct Dataset *dataset, const Field *camera, int64_t episode,
                               FrameSink *sink, void *context, tops_error *error);
    void *reader;
} Dataset;

// Recognises the format from the content. The dataset lives as long as the arena.
tops_status dataset_open(Arena *arena, const char *path, const Dataset **dataset,
                         tops_error *error);

// Fails if the two lists name the same numbers in another order. Other names are no evidence.
tops_status check_same_order(const char *const *a, const char *const *b, int count,
                             tops_error *error);
