// The parts of `tops inspect`.
#pragma once

#include "data/keys.h"
#include "policy/preprocess.h"

typedef struct {
    DataOptions data;
    Orientation orientation;
    const char *sheet; // the PNG to write, or NULL
    bool check_frames, json;
} InspectOptions;

// A dataset that cannot train is a failure, but is described first: that helps to put it right.
tops_status inspect_dataset(Arena *arena, const char *path, const InspectOptions *options,
                            tops_error *error);
void print_checkup(json_t *result); // for people

json_t *describe_actions(const Envelope *envelope, const char *const *names,
                         const char *const *state_names);

// Adds notes on numbers that never change, or that jump.
void note_odd_numbers(json_t **notes, const Demos *demos, const Envelope *envelope);

// The cameras and episodes that training would use.
typedef struct {
    const Dataset *dataset;
    CameraChoice cameras;
    Range episodes; // closed, and within the dataset
} Footage;

// Decodes every frame, or only the first of each episode, and adds a text for each failure.
// Returns how many episodes it looked at: of very many, the quick check takes a sample.
int64_t check_footage(const Footage *footage, bool every_frame, json_t **problems);

tops_status write_sheet(const Footage *footage, Orientation orientation, const char *path,
                        tops_error *error);
