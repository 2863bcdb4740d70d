// Wordings that differ by one word lie close together, so the MLPs learn on whitened embeddings,
// where such differences are as large as any. The whitening is then folded into their first layer.
#include "text/classifier.h"

#include "nn/learner.h"
#include "nn/weights.h"
#include "text/vectors.h"

#include <string.h>

enum { MEMBERS = 5, HIDDEN = 64, BATCH = 64, FEWEST_UPDATES = 60, MOST_UPDATES = 1000 };

// A member is two layers, each a row for every output: its weights, then its bias.
static int64_t member_size(const Language *language) {
    return HIDDEN * (language->embedding_size + 1L) + language->task_count * (HIDDEN + 1L);
}

static float apply_row(const float **row, const float *inputs, int count) {
    float output = vector_dot(*row, inputs, count) + (*row)[count];
    *row += count + 1;
    return output;
}

void classifier_add_logits(const Language *language, const float *weights, const float *embedding,
                           float *logits) {
    for (int member = 0; member < MEMBERS; member++) {
        float hidden[HIDDEN];
        for (int i = 0; i < HIDDEN; i++)
            hidden[i] = fmaxf(apply_row(&weights, embedding, language->embedding_size), 0);
        for (int task = 0; task < language->task_count; task++)
            logits[task] += apply_row(&weights, hidden, HIDDEN) / MEMBERS;
    }
}

// whitened = factor⁻¹ (embedding - mean)
typedef struct {
    int size;
    float *mean, *factor; // (size), and lower triangular (size, size)
} Whitening;

static void cholesky(float *matrix, int64_t size) {
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = 0; j <= i; j++) {
            float *row = matrix + i * size, *pivot = matrix + j * size;
            float rest = row[j] - vector_dot(row, pivot, (int)j);
            row[j] = i == j ? sqrtf(rest) : rest / pivot[j];
        }
}

// Also whitens the rows, to a mean square of 1. The covariance is shrunk, since there are fewer
// wordings than dimensions.
static void fit_whitening(Whitening whitening, float *rows, int64_t count) {
    int size = whitening.size;
    float *factor = whitening.factor, trace = 0, squares = 0;
    vector_add_rows(whitening.mean, rows, count, size);
    vector_scale(whitening.mean, 1.f / count, size);
    for (float *row = rows; row < rows + count * size; row += size) {
        vector_add_scaled(row, -1, whitening.mean, size);
        trace += vector_dot(row, row, size) / count;
        for (int i = 0; i < size; i++)
            vector_add_scaled(factor + i * size, row[i] / count, row, i + 1);
    }
    for (int i = 0; i < size; i++)
        factor[i * size + i] += (3 * trace + 1e-4f) / size;
    cholesky(factor, size);
    for (float *row = rows; row < rows + count * size; row += size) {
        for (int i = 0; i < size; i++)
            row[i] = (row[i] - vector_dot(factor + i * size, row, i)) / factor[i * size + i];
        squares += vector_dot(row, row, size) / (count * size);
    }
    float deviation = sqrtf(squares + 1e-6f);
    vector_scale(rows, 1 / deviation, count * size);
    vector_scale(factor, deviation, size * size);
}

// Makes a row of the first layer take plain embeddings.
static void fold_whitening(Whitening whitening, float *row) {
    int size = whitening.size;
    for (int i = size - 1; i >= 0; i--) {
        row[i] /= whitening.factor[i * size + i];
        vector_add_scaled(row, -row[i], whitening.factor + i * size, i);
    }
    row[size] -= vector_dot(row, whitening.mean, size);
}

typedef struct {
    const Language *language;
    const Backend *backend;
    Graph graph;
    Matrix state, logit_gradients, settings; // the state is laid out as a Learner's
    const Program *forward, *backward;
    // On the host.
    float *inputs;     // (wordings, embedding size), whitened
    float *importance; // (tasks) of each of a task's wordings, so that tasks count alike
    float *batch, *logits, *host_state;
} Training;

static tops_status compile(Arena *arena, Training *training, Device device, tops_error *error) {
    const Language *language = training->language;
    Graph *graph = &training->graph;
    Node *x = nn_input(graph, BATCH, language->embedding_size);
    x = nn_activate(graph, nn_linear(graph, "hidden", x, HIDDEN, 1), ACTIVATION_RELU);
    x = nn_linear(graph, "output", x, language->task_count, 1);
    OpList forward = {.arena = arena, .backend = device.backend}, backward = forward;
    Matrix state = training->state = oplist_matrix(&forward, LEARNER_ROWS, graph->size);
    Matrix gradients = oplist_matrix(&forward, 1, graph->size);
    training->logit_gradients = oplist_matrix(&forward, BATCH, language->task_count);
    training->settings = oplist_matrix(&forward, 1, sizeof(AdamSettings) / sizeof(float));
    TRY(arena_check(arena, error));
    Matrix values = matrix_dense(matrix_row(state, LEARNER_WEIGHTS), 1, graph->size);
    Weights weights = weights_view(arena, graph, values.data, gradients.data);
    emit_forward(graph, &weights, &forward, &forward);
    emit_backward(graph, &weights, x, training->logit_gradients, &backward);
    oplist_add(&backward,
               (Op){OP_ADAMW, values, matrix_dense(state.data, ADAM_STATE_ROWS, graph->size),
                    .a = gradients, .b = training->settings});
    TRY(oplist_compile(&forward, device.threads, &training->forward, error));
    return oplist_compile(&backward, device.threads, &training->backward, error);
}

// Replaces the logits with the gradient of their cross-entropy, times `weight`.
static void cross_entropy_gradient(float *logits, int count, int32_t target, float weight) {
    float largest = logits[0], sum = 0;
    for (int i = 1; i < count; i++)
        largest = MAX(largest, logits[i]);
    for (int i = 0; i < count; i++)
        sum += logits[i] = expf(MAX(logits[i] - largest, -30)); // subnormals are slow
    vector_scale(logits, weight / sum, count);
    logits[target] -= weight;
}

static tops_status update(Training *training, Rng *rng, int number, tops_error *error) {
    const Language *language = training->language;
    int size = language->embedding_size, tasks = language->task_count;
    int32_t targets[BATCH];
    for (int i = 0; i < BATCH; i++) {
        int64_t wording = rng_below(rng, language->wording_count);
        targets[i] = language->wordings[wording].task;
        memcpy(training->batch + i * size, training->inputs + wording * size, size * sizeof(float));
    }
    matrix_upload(training->backend, training->graph.first->value, training->batch);
    TRY(program_run(training->forward, error));
    matrix_download(training->backend, training->logits, training->graph.last->value);
    for (int i = 0; i < BATCH; i++)
        cross_entropy_gradient(training->logits + i * tasks, tasks, targets[i],
                               training->importance[targets[i]] / BATCH);
    AdamSettings adam = {.rate = 1e-3f, .weight_decay = 0.01f, .beta1 = 0.9f, .beta2 = 0.999f};
    adam.correction1 = 1 - powf(adam.beta1, number);
    adam.correction2 = 1 - powf(adam.beta2, number);
    matrix_upload(training->backend, training->settings, (const float *)&adam);
    matrix_upload(training->backend, training->logit_gradients, training->logits);
    return program_run(training->backward, error);
}

static tops_status learn_member(Training *training, Rng rng, float *member, tops_error *error) {
    const Graph *graph = &training->graph;
    float *values = training->host_state + LEARNER_WEIGHTS * graph->size;
    memset(training->host_state, 0, LEARNER_ROWS * graph->size * sizeof(float));
    weights_initialise(graph, rng_child(rng, 0), values);
    matrix_upload(training->backend, training->state, training->host_state);
    int updates = MIN(MAX(training->language->wording_count, FEWEST_UPDATES), MOST_UPDATES);
    for (int number = 1; number <= updates; number++)
        TRY(update(training, &rng, number, error));
    matrix_download(training->backend, training->host_state, training->state);
    for (const Parameter *weight = graph->parameters; weight; weight = weight->next->next)
        for (int64_t row = 0; row < weight->rows; row++) {
            member = mempcpy(member, values + weight->offset + row * weight->cols,
                             weight->cols * sizeof(float));
            *member++ = values[weight->next->offset + row];
        }
    return TOPS_OK;
}

tops_status classifier_learn(Arena *arena, const Language *language, uint64_t seed, Device device,
                             const float **weights, tops_error *error) {
    SCOPED_ARENA(scratch);
    int size = language->embedding_size, tasks = language->task_count;
    int64_t count = language->wording_count;
    Training training = {language, device.backend, .graph.arena = &scratch};
    TRY(compile(&scratch, &training, device, error));
    training.inputs = arena_copy(&scratch, language->embeddings, count * size, sizeof(float));
    training.importance = NEW(&scratch, float, tasks);
    training.batch = NEW(&scratch, float, BATCH * size);
    training.logits = NEW(&scratch, float, BATCH * tasks);
    training.host_state = NEW(&scratch, float, LEARNER_ROWS * training.graph.size);
    Whitening whitening = {size, NEW(&scratch, float, size), NEW(&scratch, float, size * size)};
    float *member = NEW(arena, float, MEMBERS * member_size(language));
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    *weights = member;

    fit_whitening(whitening, training.inputs, count);
    for (int64_t i = 0; i < count; i++)
        training.importance[language->wordings[i].task]++;
    for (int task = 0; task < tasks; task++)
        training.importance[task] = count / (tasks * training.importance[task]);
    for (int number = 0; number < MEMBERS; number++, member += member_size(language)) {
        TRY(learn_member(&training, rng_child(rng_new(seed), number), member, error));
        for (int row = 0; row < HIDDEN; row++)
            fold_whitening(whitening, member + row * (size + 1));
    }
    return TOPS_OK;
}

void classifier_save(const Language *language, const float *weights, TensorFile *file) {
    tensors_add(file, "language.classifiers", TENSOR_F32, SHAPE(MEMBERS, member_size(language)),
                weights);
}

tops_status classifier_load(Arena *arena, const TensorFile *file, const Language *language,
                            const float **weights, tops_error *error) {
    Shape shape = SHAPE(MEMBERS, member_size(language));
    TRY(tensors_floats(file, "language.classifiers", shape, weights, error));
    *weights = arena_copy(arena, *weights, shape_count(shape), sizeof(float));
    return arena_check(arena, error);
}
