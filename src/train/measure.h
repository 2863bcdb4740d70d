// Measuring the envelope of a set of demonstrations.
#pragma once

#include "data/demos.h"
#include "policy/envelope.h"

tops_status envelope_measure(Arena *arena, const Demos *demos, Envelope *envelope,
                             tops_error *error);
