// How a client's observations and actions differ from one policy's. docs/serving.md has the format.
#pragma once

#include "base/image.h"
#include "serve/pictures.h"

// Where one of the policy's inputs comes from.
typedef struct {
    const tops_input *wanted;
    const json_t *keys; // the client's; the first that an observation has is used
    const int *numbers; // the client's number for each of the input's, or NULL if they are the same
    int client_size;    // with `numbers`: how many the client sends in a frame
} Feed;

typedef struct {
    Feed *feeds;
    int feed_count;
    Flips flips;                  // from the client's pictures to the dataset's
    bool is_padded, is_stretched; // how the client brought them to another aspect ratio
    const json_t *instruction_keys;
    int action_size;
    double *scale, *offset;           // the client's action is the policy's × scale + offset
    const json_t *observation_params; // what vla-eval is asked to send, or NULL
} Map;

// `name` and `gripper` are as in ServeOptions.
tops_status map_open(Arena *arena, const char *name, const char *gripper, const tops_policy *policy,
                     Map *map, tops_error *error);

// "; the policy expects 'state' (8), ...", with the client's keys if `map` is not NULL.
void map_append_expected(const tops_policy *policy, const Map *map, tops_error *error);

const char *ready_map(const char *name); // its JSON, or NULL
