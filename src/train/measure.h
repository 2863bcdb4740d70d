// Measuring the envelope of a set of demonstrations.
#pragma once

#include "data/demos.h"
#include "policy/envelope.h"

// The network sees (value - centre) / scale.
typedef struct {
    float centre, scale;
} Scaling;

Scaling scaling_of(float low, float high);

// The earlier one, widened only if the new range would swamp the network.
Scaling scaling_kept(Scaling earlier, float low, float high);

tops_status envelope_measure(Arena *arena, const Demos *demos, Envelope *envelope,
                             tops_error *error);

// Gives a measured envelope an earlier policy's scaling. Unless `mix` is set, it refuses one whose
// units look different.
tops_status envelope_inherit(Arena *arena, const Envelope *earlier, bool mix, Envelope *envelope,
                             tops_error *error);
