// Points on paths, and a solver's moves. A block takes a chunk.
#pragma once

// along[j] = direction j · v. They are orthonormal, so each can be found apart from the others.
DEVICE void project(const Schedule &schedule, int size, const float *v, float *along) {
    constexpr int LANES = 8, AT_ONCE = 5, GROUPS = BLOCK_THREADS / LANES;
    for (int first = 0; first < schedule.expansions; first += AT_ONCE * GROUPS) {
        int own = first + threadIdx.x / LANES;
        float sums[AT_ONCE] = {};
#pragma unroll 5
        for (int i = threadIdx.x % LANES; i < size; i += LANES)
            UNROLLED (k, AT_ONCE)
                sums[k] +=
                    schedule.directions[min(own + k * GROUPS, schedule.expansions - 1) * size + i] *
                    v[i];
        UNROLLED (k, AT_ONCE) {
            float sum = sum_across(sums[k], LANES);
            if (threadIdx.x % LANES == 0 && own + k * GROUPS < schedule.expansions)
                along[own + k * GROUPS] = sum;
        }
    }
    __syncthreads();
}

// Number i of the sum of amounts[j] × row j.
DEVICE float combine(const float *rows, int count, int size, const float *amounts, int i) {
    float sum = 0;
#pragma unroll 16
    for (int j = 0; j < count; j++)
        sum += amounts[j] * rows[j * size + i];
    return sum;
}

DEVICE void advance(const Link &link, const Move &move, int row, float *v, float *along) {
    int size = link.y.cols;
    Schedule schedule = {};
    if (move.follows_schedule)
        schedule = ((const Entry *const *)link.b.data)[row]->schedule;
    for (int i = threadIdx.x; i < size; i += BLOCK_THREADS)
        v[i] = get_one(link.a, row, i);
    __syncthreads();
    project(schedule, size, v, along);
    for (int j = threadIdx.x; j < schedule.expansions; j += BLOCK_THREADS)
        along[j] *= (float)schedule_extra_time(schedule.rho[j], move.from, move.to);
    __syncthreads();
    for (int i = threadIdx.x; i < size; i += BLOCK_THREADS) {
        float start = get_one(link.c, row, i);
        put_one(link.y, row, i,
                start + (float)(move.to - move.from) * v[i] +
                    combine(schedule.directions, schedule.expansions, size, along, i));
    }
}

// The same draws as source_sample makes, each thread skipping to its own.
DEVICE void sample_source(const Source &source, int size, Rng rng, float *x0, float *latent) {
    int m = source_component(&source, &rng), pairs = divide_up(size, 2);
    for (int pair = threadIdx.x; pair < pairs + divide_up(source.rank, 2); pair += BLOCK_THREADS) {
        Rng own = rng_after(rng, pair);
        rng_normals(&own, pair < pairs ? x0 + 2 * pair : latent + 2 * (pair - pairs), 2);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < size; i += BLOCK_THREADS)
        x0[i] = source.means[m * size + i] + source.deviations[m] * x0[i] +
                combine(source.factors + m * source.rank * size, source.rank, size, latent, i);
}

DEVICE void point_on_path(const Link &link, int row, float *u, float *along) {
    int size = link.y.cols, chunk = group_of(link.a, row);
    Draw draw = ((const Draw *)link.b.data)[row];
    Schedule schedule = draw.entry->schedule;
    float t = get_one(link.c, row, 0);
    sample_source(draw.entry->source, size, draw.rng, u, along);
    for (int i = threadIdx.x; i < size; i += BLOCK_THREADS)
        u[i] = get_one(link.a, chunk, i) - u[i];
    __syncthreads();

    // The linear path is x1 - (1 - t) u. Each direction corrects the point, and then the velocity.
    for (bool is_velocity : {false, true}) {
        project(schedule, size, u, along);
        for (int j = threadIdx.x; j < schedule.expansions; j += BLOCK_THREADS)
            along[j] *= (float)(is_velocity ? schedule_speed(schedule.rho[j], t) - 1
                                            : 1.0 - t - schedule_weight(schedule.rho[j], t));
        __syncthreads();
        for (int i = threadIdx.x; i < size; i += BLOCK_THREADS) {
            float linear = is_velocity ? u[i] : get_one(link.a, chunk, i) - (1 - t) * u[i];
            put_one(is_velocity ? link.z : link.y, row, i,
                    linear + combine(schedule.directions, schedule.expansions, size, along, i));
        }
        __syncthreads();
    }
}

DEVICE void run_flow(const Task &task, int block, float *shared) {
    static_assert(2 * MAX_CHUNK_SIZE <= (int)SHARED_FLOATS);
    if (task.links[0].kind == OP_PATH)
        point_on_path(task.links[0], block, shared, shared + MAX_CHUNK_SIZE);
    else
        advance(task.links[0], task.move, block, shared, shared + MAX_CHUNK_SIZE);
}
