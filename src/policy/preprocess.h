// From frames to the network's inputs. Training and policy calls both come through here.
#pragma once

#include "nn/network.h"
#include "policy/envelope.h"

// How a dataset's pictures lie. The network sees them upright.
typedef enum {
    ORIENTATION_UPRIGHT,
    ORIENTATION_UPSIDE_DOWN, // rows in reverse order
    ORIENTATION_ROTATED,     // by half a turn
} Orientation;

// NULL, for one that was not declared, is taken as upright.
tops_status orientation_named(const char *name, Orientation *orientation, tops_error *error);

// Both are (OBSERVED_FRAMES, state size), oldest first; `frames` is in the dataset's units.
void preprocess_state(const NetworkConfig *network, const Extent *extent, const float *frames,
                      float *input);

typedef struct {
    int x, y;
} Offset;

// Both are (side, side, 3). The crop is the picture's own size, moved by `offset`, with the edge
// repeated where it hangs over; a policy call moves it by nothing.
void preprocess_picture(const uint8_t *resized, int side, Orientation orientation, Offset offset,
                        uint8_t *input);
