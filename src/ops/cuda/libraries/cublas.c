// Products of bf16 matrices, summed and stored in float32. cuBLASLt's matrices are column-major,
// so it is asked for yᵀ = bᵀ aᵀ.
#include "ops/cuda/libraries/libraries.h"

#include <cublasLt.h>

enum { MOST_WORKSPACE = 32 << 20 };

static tops_status cublas_status(cublasStatus_t status, tops_error *error) {
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return FAIL(error, TOPS_ERROR_MEMORY, GPU_IS_FULL);
    return status == CUBLAS_STATUS_SUCCESS
               ? TOPS_OK
               : FAIL(error, TOPS_ERROR_UNSUPPORTED, "cuBLASLt failed: %s",
                      cublasLtGetStatusString(status));
}

#define TRY_CUBLAS(call) TRY(cublas_status(call, error))

enum { FIRST, SECOND, ADDED, RESULT, MATRICES };

typedef struct {
    LibraryCall base;
    cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatrixLayoutOpaque_t layouts[MATRICES];
    void *data[MATRICES], *workspace;
    float share_added;
    cublasLtMatmulHeuristicResult_t choice;
} Product;

static tops_status enqueue(const LibraryCall *call, cudaStream_t stream, tops_error *error) {
    Product *p = (Product *)call;
    return cublas_status(cublasLtMatmul(p->handle, &p->product, &(float){1}, p->data[FIRST],
                                        &p->layouts[FIRST], p->data[SECOND], &p->layouts[SECOND],
                                        &p->share_added, p->data[ADDED], &p->layouts[ADDED],
                                        p->data[RESULT], &p->layouts[RESULT], &p->choice.algo,
                                        p->workspace, p->choice.workspaceSize, stream),
                         error);
}

static tops_status describe_product(Product *p, const Task *task, tops_error *error) {
    const void *bias = task->links[0].c.data;
    cublasOperation_t first = task->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t second = task->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasLtEpilogue_t epilogue = bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
#define SET(name, value)                                                                           \
    TRY_CUBLAS(cublasLtMatmulDescSetAttribute(&p->product, CUBLASLT_MATMUL_DESC_##name,            \
                                              (const void *)&(value), sizeof(value)))
    TRY_CUBLAS(cublasLtMatmulDescInit(&p->product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    SET(TRANSA, first);
    SET(TRANSB, second);
    SET(EPILOGUE, epilogue);
    SET(BIAS_POINTER, bias);
#undef SET
    return TOPS_OK;
}

static tops_status describe_matrices(Product *p, const Link *link,
                                     cublasLtMatmulPreference_t wishes, tops_error *error) {
    static const cublasLtMatmulPreferenceAttributes_t alignments[MATRICES] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    const Operand operands[MATRICES] = {link->b, link->a, link->sum.data ? link->sum : link->y,
                                        link->y};
    for (int i = 0; i < MATRICES; i++) {
        Operand m = operands[i];
        int64_t stride = MAX(m.stride, m.cols);
        uint32_t alignment =
            1U << __builtin_ctzl((uintptr_t)m.data | stride * element_bytes(m.element) | 256);
        p->data[i] = m.data;
        TRY_CUBLAS(cublasLtMatrixLayoutInit(&p->layouts[i], i < ADDED ? CUDA_R_16BF : CUDA_R_32F,
                                            m.cols, m.rows, stride));
        TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(wishes, alignments[i], &alignment,
                                                        sizeof alignment));
    }
    return TOPS_OK;
}

static void close_cublas(void *handle) {
    cublasLtDestroy(handle);
}

tops_status prepare_product(Libraries *libraries, const Task *task, const LibraryCall **call,
                            tops_error *error) {
    Arena *arena = libraries->arena;
    if (!libraries->cublas) {
        TRY_CUBLAS(cublasLtCreate(&libraries->cublas));
        arena_defer(arena, close_cublas, libraries->cublas);
    }
    Product *p = NEW(arena, Product, 1);
    TRY(arena_check(arena, error));
    *p = (Product){{enqueue}, libraries->cublas, .share_added = task->links[0].sum.data ? 1 : 0};

    cublasLtMatmulPreferenceOpaque_t wishes;
    int found;
    TRY_CUBLAS(cublasLtMatmulPreferenceInit(&wishes));
    TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(&wishes,
                                                    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                    &(uint64_t){MOST_WORKSPACE}, sizeof(uint64_t)));
    TRY(describe_product(p, task, error));
    TRY(describe_matrices(p, task->links, &wishes, error));
    TRY_CUBLAS(cublasLtMatmulAlgoGetHeuristic(p->handle, &p->product, &p->layouts[FIRST],
                                              &p->layouts[SECOND], &p->layouts[ADDED],
                                              &p->layouts[RESULT], &wishes, 1, &p->choice, &found));
    TRY_CUBLAS(found ? p->choice.state : CUBLAS_STATUS_NOT_SUPPORTED);
    p->workspace = libraries->alloc(arena, p->choice.workspaceSize, false);
    *call = &p->base;
    return arena_check(arena, error);
}
