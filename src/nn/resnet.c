// The paper's camera encoder: ResNet-18 (He et al., 2016), with timm's names. Its batch statistics
// are frozen, so each batch norm is folded into the convolution before it.
#include "nn/resnet.h"

#include "nn/parts.h"

#include <math.h>
#include <string.h>

static Pictures block(Graph *g, const char *name, Pictures x, int channels, int stride) {
#define NAME(part) arena_format(g->arena, "%s.%s", name, part)
    Pictures y = nn_relu(g, nn_conv(g, NAME("conv1"), x, channels, 3, stride, 1, 1));
    y = nn_conv(g, NAME("conv2"), y, channels, 3, 1, 1,
                0.25f); // gently: there is no norm to tame it
    if (stride > 1)
        x = nn_conv(g, NAME("downsample.0"), x, channels, 1, stride, 0, 1);
    y.node = nn_add(g, y.node, x.node);
    return nn_relu(g, y);
#undef NAME
}

#define TRUNK ".resnet."

Node *resnet18(Graph *g, const char *name, Node *images, int side, Node *task) {
    static const float mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};
    Pictures x = nn_pixels(g, images, side, mean, deviation); // ImageNet's
    x = nn_conv(g, arena_format(g->arena, "%s" TRUNK "conv1", name), x, 64, 7, 2, 3, 1);
    x = nn_relu(g, nn_max_pool(g, x, 3, 2, 1)); // the same as the other way round, for less work
    for (int layer = 0; layer < 4; layer++)
        for (int i = 0; i < 2; i++)
            x = block(g, arena_format(g->arena, "%s" TRUNK "layer%d.%d", name, layer + 1, i), x,
                      64 << layer, layer > 0 && i == 0 ? 2 : 1);
    Node *features = nn_reshape(g, nn_mean(g, x), task->rows);
    return nn_linear(g, arena_format(g->arena, "%s.output", name), features, task->cols, 1);
}

// The norm after "layer1.0.conv2" is "layer1.0.bn2", and after "….downsample.0", "….downsample.1".
static const char *norm_name(Arena *arena, const char *conv, int length) {
    if (conv[length - 1] == '0')
        return arena_format(arena, "%.*s1", length - 1, conv);
    return arena_format(arena, "%.*sbn%c", length - (int)strlen("conv1"), conv, conv[length - 1]);
}

// `stored_name` is the weight's. The bias is the parameter after it.
static tops_status load_conv(const TensorFile *file, const char *stored_name,
                             const Parameter *weight, float *values, tops_error *error) {
    enum { SCALE, SHIFT, MEAN, VARIANCE, PARTS };
    static const char *const parts[PARTS] = {"weight", "bias", "running_mean", "running_var"};
    SCOPED_ARENA(scratch);
    const char *norm =
        norm_name(&scratch, stored_name, (int)(strlen(stored_name) - strlen(".weight")));
    const float *statistics[PARTS];
    for (int i = 0; i < PARTS; i++) {
        const char *name = arena_format(&scratch, "%s.%s", norm, parts[i]);
        TRY(arena_check(&scratch, error));
        TRY(tensors_floats(file, name, SHAPE(weight->rows), &statistics[i], error));
    }
    Shape shape = SHAPE(weight->rows, -1, -1, -1); // (outputs, inputs, size, size)
    const void *stored;
    TRY(tensors_find(file, stored_name, TENSOR_F32, &shape, &stored, error));
    if (shape_count(shape) != weight->rows * weight->cols)
        return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' has the wrong shape", stored_name);

    int64_t inputs = shape.sizes[1], places = weight->cols / inputs;
    for (int64_t row = 0; row < weight->rows; row++) {
        float scale = statistics[SCALE][row] / sqrtf(statistics[VARIANCE][row] + 1e-5f);
        values[weight->next->offset + row] = statistics[SHIFT][row] - statistics[MEAN][row] * scale;
        for (int64_t k = 0; k < weight->cols; k++)
            values[weight->offset + row * weight->cols + k] =
                scale * ((const float *)stored)[(row * inputs + k % inputs) * places + k / inputs];
    }
    return TOPS_OK;
}

tops_status resnet_load(const Graph *graph, const TensorFile *file, float *values,
                        tops_error *error) {
    for (const Parameter *p = graph->parameters; p; p = p->next) {
        const char *trunk = strstr(p->name, TRUNK);
        if (trunk && p->is_linear)
            TRY(load_conv(file, trunk + strlen(TRUNK), p, values, error));
    }
    return TOPS_OK;
}
