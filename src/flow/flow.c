#include "flow/entry.h"

tops_status flow_check_limits(int size, int task_count, tops_error *error) {
    if (size < 1 || size > MAX_CHUNK_SIZE)
        return FAIL(error, size < 1 ? TOPS_ERROR_ARGUMENT : TOPS_ERROR_UNSUPPORTED,
                    "a chunk must have 1 to %d numbers, not %d", MAX_CHUNK_SIZE, size);
    if (task_count < 1 || task_count > MAX_TASKS)
        return FAIL(error, task_count < 1 ? TOPS_ERROR_ARGUMENT : TOPS_ERROR_UNSUPPORTED,
                    "there must be 1 to %d tasks, not %d", MAX_TASKS, task_count);
    return TOPS_OK;
}

tops_status flow_samples(Arena *arena, tops_samples dense, int size, FlowSamples *samples,
                         tops_error *error) {
    const float **rows = NEW(arena, const float *, dense.count);
    TRY(arena_check(arena, error));
    for (int64_t n = 0; n < dense.count; n++)
        rows[n] = dense.values + n * size;
    *samples = (FlowSamples){dense.count, rows, dense.tasks};
    return TOPS_OK;
}

tops_status flow_new(Arena *arena, int size, int task_count, int entry_count, Flow **flow,
                     tops_error *error) {
    *flow = NEW(arena, Flow, 1);
    int32_t *entry_of_task = NEW(arena, int32_t, task_count);
    Entry *entries = NEW(arena, Entry, entry_count);
    TRY(arena_check(arena, error));
    **flow = (Flow){size, task_count, entry_count, entry_of_task, entries};
    return TOPS_OK;
}

tops_status flow_standard(Arena *arena, int size, int task_count, const Flow **flow,
                          tops_error *error) {
    TRY(flow_check_limits(size, task_count, error));
    Flow *standard;
    TRY(flow_new(arena, size, task_count, 1, &standard, error));
    standard->entries->source = source_gaussian();
    TRY(schedule_linear(arena, size, &standard->entries->schedule, error));
    *flow = standard;
    return TOPS_OK;
}

const Entry *flow_entry(const Flow *flow, int task) {
    return &flow->entries[flow->entry_of_task[task]];
}

static Entry entry_share(Arena *arena, Entry entry, int size, Sharer *share) {
    Source *source = &entry.source;
    Schedule *schedule = &entry.schedule;
    size_t components = source->components * sizeof(float);
    size_t expansions = schedule->expansions * sizeof(float);
    source->weights = share(arena, source->weights, components);
    source->deviations = share(arena, source->deviations, components);
    source->means = share(arena, source->means, components * size);
    source->factors = share(arena, source->factors, components * source->rank * size);
    schedule->directions = share(arena, schedule->directions, expansions * size);
    schedule->rho = share(arena, schedule->rho, expansions);
    return entry;
}

tops_status flow_share(Arena *arena, const Flow *flow, Sharer *share, const Flow **shared,
                       tops_error *error) {
    Flow *copy = arena_copy(arena, flow, 1, sizeof(Flow));
    Entry *entries = NEW(arena, Entry, flow->entry_count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < flow->entry_count; i++)
        entries[i] = entry_share(arena, flow->entries[i], flow->size, share);
    copy->entries = (Entry *)share(arena, entries, flow->entry_count * sizeof(Entry));
    *shared = copy;
    return arena_check(arena, error);
}

FlowTask flow_task(const Flow *flow, int task) {
    const Entry *entry = flow_entry(flow, task);
    return (FlowTask){.components = entry->source.components,
                      .rank = entry->source.rank,
                      .expansions = entry->schedule.expansions,
                      .pooled = entry->pooled,
                      .spectrum = entry->schedule.spectrum,
                      .directions = entry->schedule.directions,
                      .rho = entry->schedule.rho};
}

void flow_sample_source(const Flow *flow, int task, Rng *rng, float *x0) {
    source_sample(&flow_entry(flow, task)->source, flow->size, rng, x0);
}
