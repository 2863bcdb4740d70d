// An HDF5 file, or a folder of them, as a dataset. An episode is a group of arrays, and a Layout
// says where such groups lie and what their arrays are for.
#pragma once

#include "data/arrays/camera.h"
#include "data/hdf5/objects.h"

typedef struct Recording Recording;

typedef struct {
    const char *name;
    const char *action; // the array whose length is the episode's

    // Calls recording_add_episode for each episode of the open file. `label` is the file's name
    // within a folder, or empty.
    tops_status (*add_episodes)(Recording *recording, const char *label, tops_error *error);

    // Sets the key and the role from the location and the shape. False leaves the array out.
    bool (*name_field)(Field *field);

    // Whether records of bytes at this location are compressed pictures. May be NULL.
    bool (*holds_pictures)(const char *location);

    tops_status (*finish)(Recording *recording, tops_error *error); // once every field is known
} Layout;

extern const Layout robomimic_layout, aloha_layout;

typedef struct {
    const char *file, *group;
} Place;

// What Field.reader points to.
typedef struct {
    int64_t first_episode; // that holds the array
    bool is_compressed;    // a camera of pictures, which needs no more
    Camera camera;         // `stored` is set for every field
} FieldReader;

// The array of frames that is being read, and those of them that are in memory.
typedef struct {
    const FieldReader *reader;
    int64_t episode;
    hid_t array;
    Arena arena;
    void *values;
    int64_t capacity, first, frames;
} Reel;

struct Recording {
    Arena *arena;
    Dataset *dataset;
    const Layout *layout;
    FieldList fields;
    json_t *locations; // the set of the fields' locations
    int64_t capacity;
    Episode *episodes;
    Place *places; // of each episode

    // One file is open at a time, however many the folder holds.
    const char *open_path;
    hid_t file;
    Reel reel;
};

// These need SCOPED_HDF5.

// Adds a group of the open file, and its arrays as fields. The texts must last as the dataset does.
tops_status recording_add_episode(Recording *recording, const char *group, Episode episode,
                                  tops_error *error);

// Opens one episode of a field, and checks that it is like the others.
tops_status recording_open_array(Recording *recording, const Field *field, int64_t episode,
                                 hid_t *array, tops_error *error);

void reel_close(Reel *reel);

// These take libhdf5 for themselves, and let go of it while they decode.

tops_status frames_describe(Recording *recording, Field *camera,
                            tops_error *error); // sets its shape
tops_status frames_read(const Dataset *dataset, const Field *camera, int64_t episode,
                        FrameSink *sink, void *context, tops_error *error);
