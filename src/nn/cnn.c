// The small preset's camera encoder. It is told the task, so that it can look for different things
// in each, and it reports where they are as keypoints (Levine et al., 2016).
#include "nn/parts.h"

enum { PATCH = 4, PATCH_CHANNELS = 32, CHANNELS = 64, BLOCKS = 2, KEYPOINTS = 32 };

// Normalises each pixel, lets the task scale and shift each channel, and applies the ReLU.
static Pictures attend_to_task(Graph *g, Pictures x, Node **scale_and_shift) {
    x.node =
        nn_modulate(g, nn_norm(g, x.node, NORM_EPSILON), scale_and_shift[0], scale_and_shift[1]);
    return nn_relu(g, x);
}

Node *light_cnn(Graph *g, const char *name, Node *images, int side, Node *task) {
#define NAME(part) arena_format(g->arena, "%s.%s", name, part)
    static const float middle[] = {0.5f, 0.5f, 0.5f}, spread[] = {0.25f, 0.25f, 0.25f};
    Node *modulation[2 * (BLOCKS + 1)];
    nn_split(g, nn_linear(g, NAME("modulation"), task, (int64_t)LENGTH(modulation) * CHANNELS, 0),
             LENGTH(modulation), modulation);

    Pictures x = nn_pixels(g, images, side, middle, spread);
    x = nn_relu(g, nn_conv(g, NAME("patches"), x, PATCH_CHANNELS, PATCH, PATCH, 0, 1));
    x = nn_conv(g, NAME("down"), x, CHANNELS, 3, 2, 1, 1);
    for (int i = 0; i < BLOCKS; i++) {
        const char *block = arena_format(g->arena, "%s.blocks.%d", name, i);
        Pictures y =
            nn_conv(g, block, attend_to_task(g, x, modulation + 2 * i), CHANNELS, 3, 1, 1, 1);
        x.node = nn_add(g, y.node, x.node);
    }
    x = attend_to_task(g, x, modulation + 2 * BLOCKS);

    // Keypoints say where things are. The mean says what is there, such as whether a hand is full.
    Node *where = nn_keypoints(g, nn_conv(g, NAME("heat"), x, KEYPOINTS, 1, 1, 0, 1));
    where = nn_linear(g, NAME("where"), nn_reshape(g, where, task->rows), task->cols, 2);
    Node *what =
        nn_linear(g, NAME("what"), nn_reshape(g, nn_mean(g, x), task->rows), task->cols, 1);
    return nn_add(g, where, what);
#undef NAME
}
