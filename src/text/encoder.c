#include "text/encoder.h"

#include "base/file.h"
#include "base/safetensors.h"
#include "text/hub.h"
#include "text/vectors.h"

#include <string.h>
#include <xxhash.h>

// Parameters have their names in the model's file, but for this one, which joins three of them.
#define JOINED "attention.self.*"
static const char *const joined_parts[] = {"query", "key", "value"};

static Node *layer_norm(Graph *graph, const Encoder *encoder, const char *block, Node *x) {
    const char *gain = arena_format(graph->arena, "%s.LayerNorm.weight", block);
    const char *bias = arena_format(graph->arena, "%s.LayerNorm.bias", block);
    Node *gains = nn_parameter(graph, gain, 1, x->cols, 0);
    Node *biases = nn_parameter(graph, bias, 1, x->cols, 0);
    return nn_gated_add(graph, nn_norm(graph, x, encoder->epsilon), gains, biases);
}

static Node *add_and_norm(Graph *graph, const Encoder *encoder, const char *block, Node *x,
                          Node *branch) {
    Node *change =
        nn_linear(graph, arena_format(graph->arena, "%s.dense", block), branch, x->cols, 0);
    return layer_norm(graph, encoder, block, nn_add(graph, x, change));
}

static const char *in_layer(Graph *graph, int layer, const char *name) {
    return arena_format(graph->arena, "encoder.layer.%d.%s", layer, name);
}

// The graph's first node is its input, and its last is its output: (tokens, width) each.
static void build(Graph *graph, const Encoder *encoder, int tokens) {
    Node *x = layer_norm(graph, encoder, "embeddings", nn_input(graph, tokens, encoder->width));
    for (int layer = 0; layer < encoder->layers; layer++) {
        Node *qkv = nn_linear(graph, in_layer(graph, layer, JOINED), x, 3L * encoder->width, 0);
        x = add_and_norm(graph, encoder, in_layer(graph, layer, "attention.output"), x,
                         nn_attention(graph, qkv, tokens, encoder->heads));
        Node *inner = nn_linear(graph, in_layer(graph, layer, "intermediate.dense"), x,
                                encoder->inner_width, 0);
        x = add_and_norm(graph, encoder, in_layer(graph, layer, "output"), x,
                         nn_activate(graph, inner, ACTIVATION_GELU));
    }
}

static void add_to_fingerprint(Encoder *encoder, const void *data, size_t size) {
    encoder->fingerprint = XXH3_64bits_withSeed(data, size, encoder->fingerprint);
}

static tops_status read_sizes(const char *path, Encoder *encoder, tops_error *error) {
    enum { MAX_LAYERS = 48 };
    SCOPED_ARENA(scratch);
    json_t *config;
    TRY(file_read_json(&scratch, path, &config, error));
    const char *type, *activation, *positions = "absolute";
    double epsilon;
    if (json_unpack(config, "{s:s, s:s, s?s, s:i, s:i, s:i, s:i, s:F}", "model_type", &type,
                    "hidden_act", &activation, "position_embedding_type", &positions, "hidden_size",
                    &encoder->width, "intermediate_size", &encoder->inner_width,
                    "num_hidden_layers", &encoder->layers, "num_attention_heads", &encoder->heads,
                    "layer_norm_eps", &epsilon) != 0 ||
        strcmp(type, "bert") != 0 || strcmp(activation, "gelu") != 0 ||
        strcmp(positions, "absolute") != 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "%s does not describe a BERT such as MiniLM",
                    path);
    if (encoder->width < 1 || encoder->width > MAX_EMBEDDING_SIZE || encoder->inner_width < 1 ||
        encoder->layers < 1 || encoder->layers > MAX_LAYERS || encoder->heads < 1 ||
        encoder->width % encoder->heads != 0 || !(epsilon > 0 && epsilon < 1))
        return FAIL(error, TOPS_ERROR_DATA, "%s has impossible sizes", path);
    encoder->epsilon = (float)epsilon;
    add_to_fingerprint(encoder, &encoder->heads, sizeof encoder->heads);
    add_to_fingerprint(encoder, &encoder->epsilon, sizeof encoder->epsilon);
    return TOPS_OK;
}

static tops_status read_vocabulary(Arena *arena, const char *path, Encoder *encoder,
                                   tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes lines;
    TRY(file_read(&scratch, path, &lines, error));
    add_to_fingerprint(encoder, lines.data, lines.size);
    return error_context(vocabulary_parse(arena, lines.data, &encoder->vocabulary, error), error,
                         "%s is not a usable vocabulary", path);
}

static tops_status read_table(const TensorFile *file, const char *kind, int rows, Encoder *encoder,
                              const float **table, tops_error *error) {
    const char *name = arena_format(file->arena, "embeddings.%s_embeddings.weight", kind);
    TRY(arena_check(file->arena, error));
    Shape shape = SHAPE(-1, encoder->width);
    TRY(tensors_find(file, name, TENSOR_F32, &shape, (const void **)table, error));
    if (shape.sizes[0] < rows)
        return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' has fewer than %d rows", name, rows);
    add_to_fingerprint(encoder, *table, sizeof(float) * rows * encoder->width);
    return TOPS_OK;
}

static tops_status read_parameter(Arena *scratch, const TensorFile *file, const Parameter *p,
                                  const float **values, tops_error *error) {
    Shape shape = p->is_linear ? SHAPE(p->rows, p->cols) : SHAPE(p->cols);
    const char *star = strchr(p->name, '*');
    if (!star)
        return tensors_find(file, p->name, TENSOR_F32, &shape, (const void **)values, error);
    shape.sizes[0] /= LENGTH(joined_parts);
    int64_t size = shape_count(shape);
    float *joined = NEW(scratch, float, p->rows * p->cols);
    for (int i = 0; i < LENGTH(joined_parts); i++) {
        const void *part;
        const char *name = arena_format(scratch, "%.*s%s%s", (int)(star - p->name), p->name,
                                        joined_parts[i], star + 1);
        TRY(arena_check(scratch, error));
        TRY(tensors_find(file, name, TENSOR_F32, &shape, &part, error));
        memcpy(joined + i * size, part, size * sizeof(float));
    }
    *values = joined;
    return TOPS_OK;
}

static tops_status read_weights(Arena *arena, const TensorFile *file, Encoder *encoder,
                                tops_error *error) {
    TRY(read_table(file, "word", encoder->vocabulary.count, encoder, &encoder->token_table, error));
    TRY(read_table(file, "position", MAX_TOKENS, encoder, &encoder->position_table, error));
    TRY(read_table(file, "token_type", 1, encoder, &encoder->segment, error));
    SCOPED_ARENA(nodes);
    Graph graph = {.arena = &nodes};
    build(&graph, encoder, 1);
    float **on_device = NEW(arena, float *, graph.parameter_count);
    TRY(arena_check(&nodes, error));
    TRY(arena_check(arena, error));
    encoder->weights = (Weights){.values = on_device, .packed = true};
    const Backend *backend = encoder->backend;
    for (const Parameter *p = graph.parameters; p; p = p->next, on_device++) {
        SCOPED_ARENA(scratch);
        const float *values;
        TRY(read_parameter(&scratch, file, p, &values, error));
        add_to_fingerprint(encoder, values, sizeof(float) * p->rows * p->cols);
        *on_device = p->is_linear ? backend->pack(backend, arena, values, p->rows, p->cols)
                                  : backend->alloc(arena, MEMORY_DEVICE, p->cols);
        TRY(arena_check(arena, error));
        if (!p->is_linear)
            backend->upload(*on_device, values, p->cols);
    }
    return TOPS_OK;
}

tops_status encoder_load(Arena *arena, const char *model, const Backend *backend, Encoder *encoder,
                         tops_error *error) {
    *encoder = (Encoder){.backend = backend};
    const char *path;
    TRY(hub_file(arena, model, "config.json", &path, error));
    TRY(read_sizes(path, encoder, error));
    TRY(hub_file(arena, model, "vocab.txt", &path, error));
    TRY(read_vocabulary(arena, path, encoder, error));
    TensorFile file;
    TRY(hub_file(arena, model, "model.safetensors", &path, error));
    TRY(tensors_open_foreign(arena, path, &file, error));
    tops_status status = read_weights(arena, &file, encoder, error);
    if (status == TOPS_ERROR_MEMORY) // no fault of the file's
        return status;
    return error_context(status, error, "%s does not hold this model's float32 weights", path);
}

tops_status encoder_run(Arena *arena, const Encoder *encoder, int threads, const char *text,
                        Encoding *encoding, tops_error *error) {
    TRY(tokenise(arena, &encoder->vocabulary, text, &encoding->tokens, error));
    int count = encoding->tokens.count, width = encoder->width;
    SCOPED_ARENA(scratch);
    float *vectors = NEW(&scratch, float, (int64_t)count * width);
    encoding->embedding = NEW(arena, float, width);
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++) {
        float *row = vectors + i * width;
        vector_add_rows(row, encoder->token_table + encoding->tokens.ids[i] * (int64_t)width, 1,
                        width);
        vector_add_rows(row, encoder->segment, 1, width);
        vector_add_rows(row, encoder->position_table + i * width, 1, width);
    }

    // A program for just this many tokens costs little beside running it, and needs no mask.
    Graph graph = {.arena = &scratch};
    OpList list = {.arena = &scratch, .backend = encoder->backend};
    const Program *program;
    build(&graph, encoder, count);
    emit_forward(&graph, &encoder->weights, &list, &list);
    TRY(oplist_compile(&list, threads, &program, error));
    matrix_upload(encoder->backend, graph.first->value, vectors);
    TRY(program_run(program, error));
    matrix_download(encoder->backend, vectors, graph.last->value);

    vector_add_rows(encoding->embedding, vectors, count, width);
    vector_normalise(encoding->embedding, width);
    if (!all_finite(encoding->embedding, width))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the text model's output is not finite");
    return TOPS_OK;
}
