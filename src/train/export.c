#include "train/export.h"

#include "base/json.h"
#include "nn/weights.h"

static json_t *describe_input(Part part, bool is_camera) {
    return json_fields(
        {"key", json_string(part.key)}, {"shape", json_integers(part.shape.sizes, part.shape.rank)},
        {"columns",
         part.columns ? json_integers(part.columns, shape_count(part.shape)) : json_null()},
        {"dataset_columns", part.columns ? json_integer(part.field_size) : json_null()},
        {"camera", json_boolean(is_camera)});
}

static json_t *describe_inputs(const Demos *demos) {
    json_t *inputs = json_array();
    for (int i = 0; i < demos->state.part_count; i++)
        json_add(&inputs, describe_input(demos->state.parts[i], false));
    for (int i = 0; i < demos->camera_count; i++) {
        const Camera *camera = &demos->cameras[i];
        json_add(&inputs,
                 describe_input(
                     (Part){camera->key, .shape = SHAPE(camera->height, camera->width, 3)}, true));
    }
    return inputs;
}

static json_t *describe_training(const Trainer *trainer, int64_t updates) {
    const Lesson *lesson = trainer->lesson;
    const Recipe *recipe = &lesson->recipe;
    return json_fields(
        {"preset", json_string(recipe->preset.name)}, {"method", json_string(recipe->method.name)},
        {"updates", json_integer(updates)}, {"batch", json_integer(recipe->pace.batch)},
        {"seed", json_integer(recipe->seed)},
        {"parameters", json_integer(network_parameter_count(trainer->learner.network))},
        {"episodes", json_integer(lesson->demos.count)},
        {"frames", json_integer(lesson->demos.frames)},
        {"init", json_text_or_null(lesson->parent ? lesson->parent->file.checksum : NULL)});
}

static json_t *describe_policy(const Trainer *trainer, int64_t updates) {
    const Lesson *lesson = trainer->lesson;
    const Demos *demos = &lesson->demos;
    const Method *method = &lesson->recipe.method;
    return json_fields({"tasks", json_texts(demos->tasks, demos->task_count)},
                       {"inputs", describe_inputs(demos)},
                       {"state_names", json_texts(demos->state.names, demos->state.size)},
                       {"action_names", json_texts(demos->action.names, demos->action.size)},
                       {"fps", json_real_or_null(demos->fps)},
                       {"executed", json_integer(MAX(trainer->network.horizon / 2, 1))},
                       {"solver", json_string(solver_name(method->solver))},
                       {"solver_steps", json_integer(method->solver_steps)},
                       {"reads_own_wording", json_boolean(lesson->recipe.preset.reads_own_wording)},
                       {"network", network_config_to_json(&trainer->network)},
                       {"data", description_to_json(&lesson->description, demos)},
                       {"training", describe_training(trainer, updates)});
}

tops_status trainer_export(const Trainer *trainer, int64_t updates, Arena *arena, TensorFile *file,
                           tops_error *error) {
    const float *weights;
    TRY(trainer_average(trainer, arena, &weights, error));
    *file = (TensorFile){arena, .config = arena_json(arena, describe_policy(trainer, updates))};
    weights_save(&trainer->learner.network->graph, weights, file);
    envelope_save(&trainer->envelope, file);
    coding_save(&trainer->coding, file);
    language_save(trainer->lesson->language, file);
    const Parent *parent = trainer->lesson->parent;
    seen_save(&trainer->lesson->demos, parent ? parent->seen : (SeenEpisodes){0}, file);
    flow_save(trainer->flow, file);
    return arena_check(arena, error);
}
