// Choosing how the network will see actions, from the demonstrations.
#pragma once

#include "train/description.h"

// `relative` is the preset's choice, which the description may overrule.
tops_status coding_measure(Arena *arena, const Demos *demos, const Envelope *envelope,
                           const Description *description, bool relative, int horizon,
                           Coding *coding, tops_error *error);

// An earlier policy's coding, for new demonstrations.
tops_status coding_inherit(Arena *arena, const Demos *demos, const Envelope *envelope,
                           const Coding *earlier, int horizon, Coding *coding, tops_error *error);
