#include "train/start.h"

#include "nn/resnet.h"
#include "nn/weights.h"
#include "text/hub.h"

#include <string.h>

static tops_status load_pretrained(const Graph *graph, const char *model, float *values,
                                   tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *path;
    TensorFile file;
    TRY(hub_file(&scratch, model, "model.safetensors", &path, error));
    TRY(tensors_open_foreign(&scratch, path, &file, error));
    return error_context(resnet_load(graph, &file, values, error), error,
                         "%s is not a ResNet-18 from timm", path);
}

// A known task keeps its vector. A new one keeps its random start, which sets it apart from the
// others from the first update, but around their mean.
static void copy_task_vectors(const Parent *parent, const Parameter *table, const float *stored,
                              float *values) {
    int64_t width = table->cols, known = parent->policy->network.task_count;
    for (int64_t task = 0; task < table->rows; task++, values += width) {
        if (parent->tasks[task] >= 0)
            memcpy(values, stored + parent->tasks[task] * width, width * sizeof(float));
        for (int64_t i = 0; parent->tasks[task] < 0 && i < known * width; i++)
            values[i % width] += stored[i] / (float)known;
    }
}

static tops_status copy_parent(const Graph *graph, const Parent *parent, float *values,
                               tops_error *error) {
    for (const Parameter *p = graph->parameters; p; p = p->next) {
        bool is_tasks = strcmp(p->name, TASK_VECTORS) == 0;
        // A policy that gains a text model starts deaf to it, and so acts as it did.
        if (strncmp(p->name, TEXT_LAYER ".", strlen(TEXT_LAYER ".")) == 0 &&
            !parent->policy->network.text_size) {
            memset(values + p->offset, 0, p->rows * p->cols * sizeof(float));
            continue;
        }
        const float *stored;
        TRY(weights_find(&parent->file, p, is_tasks ? parent->policy->network.task_count : p->rows,
                         &stored, error));
        if (is_tasks)
            copy_task_vectors(parent, p, stored, values + p->offset);
        else
            memcpy(values + p->offset, stored, p->rows * p->cols * sizeof(float));
    }
    return TOPS_OK;
}

tops_status trainer_start(Trainer *trainer, const char *vision_model, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Lesson *lesson = trainer->lesson;
    const Graph *graph = &trainer->learner.network->graph;
    float *values = NEW(&scratch, float, graph->size);
    TRY(arena_check(&scratch, error));
    weights_initialise(graph, recipe_rng(&lesson->recipe, RANDOM_WEIGHTS), values);
    if (lesson->parent) {
        TRY(error_context(copy_parent(graph, lesson->parent, values, error), error, "--init"));
        return learner_start(&trainer->learner, values, error);
    }
    bool has_resnet =
        trainer->network.architecture == ARCHITECTURE_DIT && trainer->network.camera_count;
    if (has_resnet && (!vision_model || strcmp(vision_model, "none") != 0))
        TRY(error_context(load_pretrained(graph, vision_model ? vision_model : DEFAULT_VISION_MODEL,
                                          values, error),
                          error, "--vision-model (a name on the hub, a folder, or none)"));
    return learner_start(&trainer->learner, values, error);
}
