#include "train/recipe.h"

#include <math.h>
#include <string.h>

enum { USUAL_FRAMES = 30000 };

#define PAPER_PACE                                                                                 \
    {.batch = 32,                                                                                  \
     .draws = 1,                                                                                   \
     .time_power = 1,                                                                              \
     .steps = 150000,                                                                              \
     .rate = 1e-4f,                                                                                \
     .weight_decay = 1e-6f}

static const Preset presets[] = {
    {
        .name = "small",
        .network = {ARCHITECTURE_MLP, .width = 256, .hidden = 512, .depth = 3, .encoder_depth = 1,
                    .motion_gain = 10, .state_gates = 1, .image_side = 64, .image_frames = 1,
                    .horizon = 16},
        .optimiser = {.beta1 = 0.9f, .beta2 = 0.99f, .most_average_decay = 0.9999f},
        // Late on a path, x gives the chunk away, and the observation teaches nothing. Without
        // cameras a run makes hundreds of passes over a small dataset, and must not memorise it.
        .on_state = {.batch = 256,
                     .draws = 1,
                     .time_power = 3,
                     .steps = 40000,
                     .rate = 2e-3f,
                     .weight_decay = 0.3f,
                     .dropout = 0.3f,
                     .few_frames = USUAL_FRAMES,
                     .history_dropout = 0.1f},
        .with_cameras = {.batch = 32,
                         .draws = 4,
                         .time_power = 3,
                         .steps = 50000,
                         .rate = 2e-3f,
                         .weight_decay = 0.1f,
                         .dropout = 0.1f,
                         // The usual clients of a server send one frame for each chunk.
                         .history_dropout = 0.5f},
        .relative_targets = true,
        .most_minutes = 60,
        .state_noise = 0.01f,
    },
    {
        .name = "paper",
        .network = {ARCHITECTURE_DIT, .width = 512, .hidden = 2048, .depth = 4, .heads = 8,
                    .image_side = 128, .image_frames = OBSERVED_FRAMES, .horizon = 16},
        .optimiser = {.beta1 = 0.95f, .beta2 = 0.999f, .most_average_decay = 0.9999f},
        .on_state = PAPER_PACE,
        .with_cameras = PAPER_PACE,
        .reads_own_wording = true,
    },
};

static const Method methods[] = {
    {"tops", .fits_flow = true, TOPS_SOLVER_SCHEDULE, 1},
    {"fm", .fits_flow = false, TOPS_SOLVER_MIDPOINT, 10},
};

const char *preset_name(int index) {
    return index < LENGTH(presets) ? presets[index].name : NULL;
}

static const char *method_name(int index) {
    return index < LENGTH(methods) ? methods[index].name : NULL;
}

// The first is the default.
static tops_status find_name(const char *what, const char *wanted, const char *(*name_of)(int),
                             int *index, tops_error *error) {
    for (*index = 0; name_of(*index); ++*index)
        if (!wanted || strcmp(wanted, name_of(*index)) == 0)
            return TOPS_OK;
    error_set(error, "unknown %s '%s': choose from", what, wanted);
    for (int i = 0; name_of(i); i++)
        error_append(error, "%s %s", i ? "," : "", name_of(i));
    return TOPS_ERROR_ARGUMENT;
}

tops_status recipe_choose(const RecipeOptions *options, Recipe *recipe, tops_error *error) {
    int preset, method;
    TRY(find_name("preset", options->preset, preset_name, &preset, error));
    TRY(find_name("method", options->method, method_name, &method, error));
    if (options->steps && options->minutes)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "give --steps or --minutes, not both");
    *recipe = (Recipe){presets[preset], methods[method], .minutes = options->minutes,
                       .seed = options->seed};
    if (options->horizon)
        recipe->preset.network.horizon = (int)options->horizon;
    return TOPS_OK;
}

// More demonstrations mostly repeat the same skills, so they need fewer passes each.
static void choose_budget(Recipe *recipe, int64_t frames) {
    recipe->most_minutes = recipe->preset.most_minutes;
    double scale = recipe->most_minutes ? fmax(0.1, sqrt((double)frames / USUAL_FRAMES)) : 1;
    recipe->steps = 1000 * llround(scale * (double)recipe->pace.steps / 1000);
}

void recipe_set_pace(Recipe *recipe, const RecipeOptions *options, bool has_cameras,
                     int64_t frames) {
    Pace *pace = &recipe->pace;
    *pace = has_cameras ? recipe->preset.with_cameras : recipe->preset.on_state;
    if (has_cameras) // they show the objects, and the task steers their encoders instead
        recipe->preset.network.state_gates = 0;
    if (pace->few_frames && frames > pace->few_frames) {
        float share = (float)pace->few_frames / (float)frames;
        pace->dropout *= share;
        pace->weight_decay *= share;
    }
    recipe->preset.optimiser.rate = options->rate ? (float)options->rate : recipe->pace.rate;
    recipe->preset.optimiser.weight_decay = recipe->pace.weight_decay;
    if (options->batch)
        recipe->pace.batch = (int)options->batch;
    recipe->steps = options->steps;
    if (!options->steps && !options->minutes)
        choose_budget(recipe, frames);
}
