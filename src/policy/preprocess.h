// From frames to the network's inputs. Training and policy calls both come through here.
#pragma once

#include "nn/network.h"
#include "policy/envelope.h"

// NULL, for one that was not declared, is taken as upright.
tops_status orientation_named(const char *name, Orientation *orientation, tops_error *error);

// Both are (OBSERVED_FRAMES, state size), oldest first; `frames` is in the dataset's units.
void preprocess_state(const NetworkConfig *network, const Extent *extent, const float *frames,
                      float *input);
