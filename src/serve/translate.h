// Applying a map: a client's observation to the policy's inputs, and its actions to the client's.
#pragma once

#include "serve/map.h"

typedef struct {
    tops_input *inputs; // the caller's, one for each of the map's feeds
    const char *instruction;
} Observation;

tops_status translate_observation(Arena *arena, const tops_policy *policy, const Map *map,
                                  const Value *sent, Observation *observation, tops_error *error);

void translate_actions(const Map *map, int rows, float *actions);
