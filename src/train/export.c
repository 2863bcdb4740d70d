#include "train/export.h"

#include "base/json.h"
#include "nn/weights.h"

static json_t *describe_inputs(const Signal *state) {
    json_t *inputs = json_array();
    for (const Part *part = state->parts; part < state->parts + state->part_count; part++) {
        json_t *columns = json_null(); // TODO
        json_add(&inputs, json_fields({"key", json_string(part->key)},
                                      {"shape", json_integers(part->shape.sizes, part->shape.rank)},
                                      {"columns", columns}));
    }
    return inputs;
}

// The options that describe the dataset, so that the same data can be read the same way again.
static json_t *describe_data(const Demos *demos, const DataOptions *options) {
    return json_fields(
        {"state", json_string(demos->state.spec)}, {"action", json_string(demos->action.spec)},
        {"cameras", json_string("none")}, {"action_shift", json_integer(options->action_shift)},
        {"task", json_texts(options->tasks, options->task_count)},
        {"rename", json_texts(options->renames, options->rename_count)});
}

static json_t *describe_training(const Trainer *trainer, int64_t updates) {
    const Recipe *recipe = &trainer->recipe;
    return json_fields(
        {"preset", json_string(recipe->preset.name)}, {"method", json_string(recipe->method.name)},
        {"updates", json_integer(updates)}, {"batch", json_integer(recipe->preset.batch)},
        {"seed", json_integer(recipe->seed)},
        {"parameters", json_integer(network_parameter_count(trainer->learner.network))},
        {"episodes", json_integer(trainer->demos->count)},
        {"frames", json_integer(trainer->demos->frames)});
}

static json_t *describe_policy(const Trainer *trainer, const DataOptions *options,
                               int64_t updates) {
    const Demos *demos = trainer->demos;
    const Method *method = &trainer->recipe.method;
    return json_fields({"tasks", json_texts(demos->tasks, demos->task_count)},
                       {"inputs", describe_inputs(&demos->state)},
                       {"state_names", json_texts(demos->state.names, demos->state.size)},
                       {"action_names", json_texts(demos->action.names, demos->action.size)},
                       {"fps", json_real_or_null(demos->fps)},
                       {"executed", json_integer(MAX(trainer->network.horizon / 2, 1))},
                       {"solver", json_string(solver_name(method->solver))},
                       {"solver_steps", json_integer(method->solver_steps)},
                       {"network", network_config_to_json(&trainer->network)},
                       {"data", describe_data(demos, options)},
                       {"training", describe_training(trainer, updates)});
}

tops_status trainer_export(const Trainer *trainer, const DataOptions *options, int64_t updates,
                           Arena *arena, TensorFile *file, tops_error *error) {
    const float *weights;
    TRY(trainer_average(trainer, arena, &weights, error));
    *file = (TensorFile){arena,
                         .config = arena_json(arena, describe_policy(trainer, options, updates))};
    weights_save(&trainer->learner.network->graph, weights, file);
    envelope_save(&trainer->envelope, file);
    flow_save(trainer->flow, file);
    return arena_check(arena, error);
}
