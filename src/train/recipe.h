// The presets and the methods: every choice that shapes a run.
#pragma once

#include "nn/learner.h"

#include <tops/flow.h>

// What depends on whether the data has cameras.
typedef struct {
    int batch;      // observations in an update
    int draws;      // points on a path for each, which share the cost of encoding it
    int time_power; // a point's time is a uniform number to this power
    int64_t steps;  // when no budget is given, for data of a usual size
    float rate, weight_decay, dropout;
    int64_t few_frames;    // if set, decay and dropout fall in proportion as the data outgrows this
    float history_dropout; // share of samples that see the present frame twice, as on a first tick
} Pace;

typedef struct {
    const char *name;
    NetworkConfig network;     // but for the sizes that the data sets
    OptimiserConfig optimiser; // but for what the pace sets
    Pace on_state, with_cameras;
    bool relative_targets;  // position targets are learned as moves from where the arm is
    bool reads_own_wording; // a call gives the network the instruction, not its nearest wording
    double most_minutes;    // if set, a run with no budget suits its steps to the data, within this
    float state_noise;      // deviation of what is added to the state, on its scale of -1 to 1
} Preset;

typedef struct {
    const char *name;
    bool fits_flow; // reverses, fits and continues after a warm-up of half the budget
    tops_solver solver;
    int solver_steps;
} Method;

// What the user asks for. Zero values leave the choice to the preset.
typedef struct {
    const char *preset, *method;
    int64_t steps;
    double minutes;
    int64_t batch, horizon;
    double rate;
    int64_t seed;
} RecipeOptions;

typedef struct {
    Preset preset; // with the user's changes
    Method method;
    Pace pace;
    int64_t steps; // or, if 0:
    double minutes;
    double most_minutes; // that its steps may take, or 0
    int64_t seed;
} Recipe;

tops_status recipe_choose(const RecipeOptions *options, Recipe *recipe, tops_error *error);

// Completes the recipe, once the data is known.
void recipe_set_pace(Recipe *recipe, const RecipeOptions *options, bool has_cameras,
                     int64_t frames);

// The name of a preset, or NULL after the last.
const char *preset_name(int index);
