// Each operation as its formula reads, in double precision: what other back ends are held to.
#include "ops/reference/reference.h"
#include "ops/backends.h"
#include "ops/heads.h"
#include "ops/host.h"

#include <math.h>

static double grouped(Matrix matrix, int64_t row, int64_t rows, int64_t col) {
    return AT(matrix, row / (rows / matrix.rows), col);
}

static void matmul(const Op *op) {
    bool transpose_b = op->transpose_b || op->kind == OP_PACKED_LINEAR;
    int64_t depth = op->transpose_a ? op->a.rows : op->a.cols;
    EACH (op->y, i, j) {
        double sum = op->c.data ? op->c.data[j] : 0;
        for (int64_t k = 0; k < depth; k++)
            sum += (double)(op->transpose_a ? AT(op->a, k, i) : AT(op->a, i, k)) *
                   (transpose_b ? AT(op->b, j, k) : AT(op->b, k, j));
        store(op, i, j, sum);
    }
}

static void scale_add(const Op *op) {
    EACH (op->y, i, j) {
        double scale = op->b.data ? op->offset + grouped(op->b, i, op->y.rows, j) : 1;
        double shift = op->c.data ? grouped(op->c, i, op->y.rows, j) : 0;
        AT(op->y, i, j) = (float)(AT(op->a, i, j) * scale + shift);
    }
}

static void group_sum(const Op *op) {
    int64_t run = op->a.rows / op->y.rows;
    EACH (op->y, g, j) {
        double sum = 0;
        for (int64_t i = g * run; i < (g + 1) * run; i++)
            sum += (double)AT(op->a, i, j) * (op->b.data ? AT(op->b, i, j) : 1);
        store(op, g, j, sum);
    }
}

// The mean over a row of a, or of a ⊙ b.
static double row_mean(Matrix a, const Matrix *b, int64_t row) {
    double sum = 0;
    for (int64_t j = 0; j < a.cols; j++)
        sum += (double)AT(a, row, j) * (b ? AT(*b, row, j) : 1);
    return sum / (double)a.cols;
}

static void norm(const Op *op) {
    for (int64_t i = 0; i < op->y.rows; i++) {
        double mean = row_mean(op->a, NULL, i);
        double scale = 1 / sqrt(row_mean(op->a, &op->a, i) - mean * mean + op->offset);
        AT(op->z, i, 0) = (float)scale;
        for (int64_t j = 0; j < op->y.cols; j++)
            store(op, i, j, (AT(op->a, i, j) - mean) * scale);
    }
}

static void norm_backward(const Op *op) {
    for (int64_t i = 0; i < op->y.rows; i++) {
        double mean = row_mean(op->a, NULL, i), along = row_mean(op->a, &op->b, i);
        for (int64_t j = 0; j < op->y.cols; j++)
            store(op, i, j, (AT(op->a, i, j) - mean - AT(op->b, i, j) * along) * AT(op->c, i, 0));
    }
}

static double activation(Activation kind, double x) {
    if (kind == ACTIVATION_SILU)
        return x / (1 + exp(-x));
    return kind == ACTIVATION_GELU ? x / 2 * (1 + erf(x / M_SQRT2)) : fmax(x, 0);
}

static void activate(const Op *op) {
    EACH (op->y, i, j) {
        store(op, i, j, activation(op->activation, AT(op->a, i, j)));
    }
}

static void activate_backward(const Op *op) {
    const double h = 1e-7; // in double precision, a central difference is exact to float32
    EACH (op->y, i, j) {
        double x = AT(op->b, i, j);
        double rise = activation(op->activation, x + h) - activation(op->activation, x - h);
        double slope = op->activation == ACTIVATION_RELU ? x > 0 : rise / (2 * h);
        store(op, i, j, AT(op->a, i, j) * slope);
    }
}

static void dropout(const Op *op) {
    EACH (op->y, i, j) {
        bool kept = dropout_keeps((uint32_t)*op->b.data,
                                  op->first_index + (uint32_t)(i * op->y.cols + j), op->offset);
        store(op, i, j, kept ? AT(op->a, i, j) / (1.0 - op->offset) : 0);
    }
}

static void attention(const Op *op) {
    for (int64_t index = 0; index < op->z.rows / op->z.cols; index++) {
        Head in = attention_head(op, op->a, index);
        Matrix weights = attention_weights(op->z, index);
        matmul(&(Op){.y = weights, .a = in.q, .b = in.k, .transpose_b = true});
        for (int64_t i = 0; i < weights.rows; i++) {
            float *row = matrix_row(weights, i);
            double largest = -INFINITY, sum = 0, scale = 1 / sqrt((double)in.q.cols);
            for (int64_t j = 0; j < weights.cols; j++)
                largest = fmax(largest, row[j]);
            for (int64_t j = 0; j < weights.cols; j++)
                sum += exp((row[j] - largest) * scale);
            for (int64_t j = 0; j < weights.cols; j++)
                row[j] = (float)(exp((row[j] - largest) * scale) / sum);
        }
        matmul(&(Op){.y = attention_columns(op, op->y, index), .a = weights, .b = in.v});
    }
}

static void attention_backward(const Op *op) {
    for (int64_t index = 0; index < op->z.rows / op->z.cols; index++) {
        Head in = attention_head(op, op->b, index), gradient = attention_head(op, op->y, index);
        Matrix out = attention_columns(op, op->a, index);
        Matrix weights = attention_weights(op->c, index), scores = attention_weights(op->z, index);
        matmul(&(Op){.y = scores, .a = out, .b = in.v, .transpose_b = true});
        for (int64_t i = 0; i < scores.rows; i++) {
            double along = row_mean(scores, &weights, i) * (double)scores.cols;
            for (int64_t j = 0; j < scores.cols; j++)
                AT(scores, i, j) = (float)((AT(scores, i, j) - along) * AT(weights, i, j) /
                                           sqrt((double)in.q.cols));
        }
        matmul(&(Op){.y = gradient.q, .a = scores, .b = in.k});
        matmul(&(Op){.y = gradient.k, .a = scores, .b = in.q, .transpose_a = true});
        matmul(&(Op){.y = gradient.v, .a = weights, .b = out, .transpose_a = true});
    }
}

static void gather(const Op *op) {
    EACH (op->y, i, j) {
        store(op, i, j, AT(op->a, (int64_t)AT(op->b, i, 0), j));
    }
}

static void scatter_add(const Op *op) {
    EACH (op->y, row, j) {
        double sum = 0;
        for (int64_t i = 0; i < op->a.rows; i++)
            sum += (int64_t)AT(op->b, i, 0) == row ? AT(op->a, i, j) : 0;
        store(op, row, j, sum);
    }
}

static void sinusoid(const Op *op) {
    EACH (op->y, i, j) {
        int64_t block = j / op->a.cols;
        double angle = 2 * M_PI * op->b.data[block / 2] * AT(op->a, i, j % op->a.cols);
        store(op, i, j, block % 2 ? cos(angle) : sin(angle));
    }
}

static void squared_error(const Op *op) {
    double count = (double)(op->y.rows * op->y.cols) / op->offset;
    for (int64_t i = 0; i < op->y.rows; i++) {
        double sum = 0;
        for (int64_t j = 0; j < op->y.cols; j++) {
            double miss = (double)AT(op->a, i, j) - AT(op->b, i, j);
            store(op, i, j, 2 * miss / count);
            sum += miss * miss;
        }
        AT(op->z, i, 0) = (float)(sum / count);
    }
}

static void adamw(const Op *op) {
    AdamSettings s = *(const AdamSettings *)op->b.data;
    for (int64_t j = 0; j < op->y.cols; j++) {
        double gradient = op->a.data[j];
        double mean = s.beta1 * AT(op->z, ADAM_MEAN, j) + (1 - s.beta1) * gradient;
        double square = s.beta2 * AT(op->z, ADAM_SQUARE, j) + (1 - s.beta2) * gradient * gradient;
        double step = mean / s.correction1 / (sqrt(square / s.correction2) + ADAM_EPSILON);
        double weight = op->y.data[j] - s.rate * (step + s.weight_decay * op->y.data[j]);
        double average = weight + s.average_decay * (AT(op->z, ADAM_AVERAGE, j) - weight);
        op->y.data[j] = (float)weight;
        AT(op->z, ADAM_MEAN, j) = (float)mean;
        AT(op->z, ADAM_SQUARE, j) = (float)square;
        AT(op->z, ADAM_AVERAGE, j) = (float)average;
    }
}

static Formula *const functions[OP_KINDS] = {
    [OP_MATMUL] = matmul,
    [OP_PACKED_LINEAR] = matmul,
    [OP_SCALE_ADD] = scale_add,
    [OP_GROUP_SUM] = group_sum,
    [OP_NORM] = norm,
    [OP_NORM_BACKWARD] = norm_backward,
    [OP_ACTIVATE] = activate,
    [OP_ACTIVATE_BACKWARD] = activate_backward,
    [OP_DROPOUT] = dropout,
    [OP_ATTENTION] = attention,
    [OP_ATTENTION_BACKWARD] = attention_backward,
    [OP_GATHER] = gather,
    [OP_SCATTER_ADD] = scatter_add,
    [OP_SINUSOID] = sinusoid,
    [OP_PIXELS] = reference_pixels,
    [OP_UNFOLD] = reference_unfold,
    [OP_CONV] = reference_conv,
    [OP_CONV_BACKWARD] = reference_conv_backward,
    [OP_CONV_WEIGHTS_BACKWARD] = reference_conv_weights_backward,
    [OP_MAX_POOL] = reference_max_pool,
    [OP_MAX_POOL_BACKWARD] = reference_max_pool_backward,
    [OP_KEYPOINTS] = reference_keypoints,
    [OP_KEYPOINTS_BACKWARD] = reference_keypoints_backward,
    [OP_SQUARED_ERROR] = squared_error,
    [OP_ADAMW] = adamw,
};

typedef struct {
    Program base;
    const Op *ops;
    int count;
} ReferenceProgram;

static tops_status run(const Program *program, tops_error *error) {
    (void)error;
    const ReferenceProgram *self = (const ReferenceProgram *)program;
    for (const Op *op = self->ops; op < self->ops + self->count; op++) {
        if (host_operation(op->kind))
            host_operation(op->kind)(op, 0, op->y.rows);
        else
            functions[op->kind](op);
    }
    return TOPS_OK;
}

static tops_status compile(const Backend *backend, Arena *arena, const Op *ops, int count,
                           int threads, const Program **program, tops_error *error) {
    (void)backend, (void)threads;
    ReferenceProgram *self = NEW(arena, ReferenceProgram, 1);
    TRY(arena_check(arena, error));
    *self = (ReferenceProgram){{run, NULL}, ops, count};
    *program = &self->base;
    return TOPS_OK;
}

static float *pack(const Backend *backend, Arena *arena, const float *weights, int64_t rows,
                   int64_t cols) {
    (void)backend;
    float *copy = host_alloc(arena, MEMORY_DEVICE, rows * cols);
    if (copy)
        host_copy(copy, weights, rows * cols);
    return copy;
}

const Backend *reference_backend(void) {
    static const Backend backend = {"reference", HOST_MEMORY, .pack = pack, .compile = compile};
    return &backend;
}
