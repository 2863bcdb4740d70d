#include "flow/diagnostics.h"

#include "base/threads.h"
#include "flow/constants.h"
#include "flow/entry.h"
#include "flow/overlap.h"

#define SPECTRUM_TOLERANCE 1e-4 // of the largest s: far above what rounding does to a refit

// ∫ s² g² / (a² + s² (1 - a)²) dt over one step. It equals s ∫ g dθ with tan θ = s (1 - a) / a,
// in which form it is exact for the straight path, and misses no narrow peak when s is large.
static double risk_in_step(double s, double rho, int step) {
    double from = schedule_weight(rho, (double)step / RISK_STEPS),
           to = schedule_weight(rho, (double)(step + 1) / RISK_STEPS);
    double first = atan2(s * (1 - from), from), last = atan2(s * (1 - to), to);
    double middle = s / (s + tan((first + last) / 2)); // a, where θ is halfway
    double t = (step + (from - middle) / (from - to)) / RISK_STEPS;
    return s * schedule_speed(rho, t) * (last - first);
}

// (∫ s / sqrt(a² + s² (1 - a)²) da)², which tends to 0 with s.
static double least_risk(double s) {
    return s > 0 ? pow(s * (asinh(s) + asinh(1 / s)), 2) / (1 + s * s) : 0;
}

static void add_risk(tops_risk *sum, tops_risk risk) {
    sum->linear += risk.linear;
    sum->scheduled += risk.scheduled;
    sum->optimal += risk.optimal;
}

static double direction_variance(const Source *source, int size, const float *direction) {
    return source_variance_along(source, size, direction) + COVARIANCE_RIDGE;
}

// All that the flow alone can tell. Returns the cost of the expansion directions.
static double diagnose_expansions(const Entry *entry, int size, Diagnosis *diagnosis) {
    const Schedule *schedule = &entry->schedule;
    double total = 0;
    for (int j = 0; j < schedule->expansions; j++) {
        const float *direction = schedule->directions + j * size;
        double s = schedule->spectrum[j];
        double variance = direction_variance(&entry->source, size, direction);
        total += diagnosis->costs[j] = (s - 1) * (s - 1) * variance;
        for (int i = 0; i < size; i++)
            diagnosis->loadings[i] += diagnosis->costs[j] * direction[i] * direction[i];

        tops_risk risk = {.optimal = variance * least_risk(s)};
        for (int step = 0; step < RISK_STEPS; step++) {
            double linear = variance * risk_in_step(s, 0, step),
                   scheduled = variance * risk_in_step(s, schedule->rho[j], step);
            diagnosis->linear_risk[step] += linear * RISK_STEPS;
            diagnosis->scheduled_risk[step] += scheduled * RISK_STEPS;
            risk.linear += linear;
            risk.scheduled += scheduled;
        }
        add_risk(&diagnosis->figures.expansion_risk, risk);
    }
    for (int i = 0; total > 0 && i < size; i++)
        diagnosis->loadings[i] /= total;
    diagnosis->cost_count = schedule->expansions;
    return total;
}

// A flow does not keep the other directions, so they are found again.
static tops_status diagnose_the_rest(const Entry *entry, Rows chunks, double expansion_cost,
                                     Diagnosis *diagnosis, tops_error *error) {
    SCOPED_ARENA(scratch);
    int size = chunks.size;
    const float *spectrum = entry->schedule.spectrum;
    Schedule whole;
    TRY(schedule_fit_whole(&scratch, &entry->source, chunks, &whole, error));
    for (int j = 0; j < size; j++)
        if (!(fabsf(whole.spectrum[j] - spectrum[j]) <= SPECTRUM_TOLERANCE * spectrum[0]))
            return FAIL(error, TOPS_ERROR_DATA, "the chunks are not those that were fitted");

    tops_flow_diagnostics *figures = &diagnosis->figures;
    double total = expansion_cost;
    figures->risk = figures->expansion_risk;
    for (int j = entry->schedule.expansions; j < size; j++) {
        double s = spectrum[j];
        double variance = direction_variance(&entry->source, size, whole.directions + j * size);
        double straight = variance * s * M_PI_2; // the whole of θ's range, at a speed of 1
        total += diagnosis->costs[j] = (s - 1) * (s - 1) * variance;
        add_risk(&figures->risk, (tops_risk){straight, straight, variance * least_risk(s)});
    }
    diagnosis->cost_count = size;
    figures->cost_share = total > 0 ? expansion_cost / total : 0;
    return TOPS_OK;
}

static tops_status compare_with_gaussian(const Entry *entry, Rows chunks, double *overlap,
                                         tops_error *error) {
    SCOPED_ARENA(scratch);
    Source gaussian = source_gaussian();
    Schedule schedule;
    TRY(schedule_fit(&scratch, &gaussian, chunks, &schedule, error));
    *overlap = schedule_overlap(chunks.size, &entry->schedule, &schedule);
    return TOPS_OK;
}

// The task's own chunks and their episodes. A pooled task was fitted to those of all the tasks.
static tops_status choose_chunks(Arena *arena, const Flow *flow, int task, Evidence evidence,
                                 Rows *chunks, const int32_t **episodes, tops_error *error) {
    FlowSamples all = evidence.chunks;
    const float **rows = NEW(arena, const float *, all.count);
    int32_t *numbers = NEW(arena, int32_t, all.count);
    TRY(arena_check(arena, error));
    *chunks = (Rows){flow->size, 0, rows};
    *episodes = numbers;
    bool pooled = flow_entry(flow, task)->pooled;
    for (int64_t n = 0; n < all.count; n++)
        if (pooled || all.tasks[n] == task) {
            numbers[chunks->count] = evidence.episodes ? evidence.episodes[n] : 0;
            rows[chunks->count++] = all.rows[n];
        }
    return chunks->count ? TOPS_OK : FAIL(error, TOPS_ERROR_DATA, "no chunk has task %d", task);
}

tops_status flow_diagnose(Arena *arena, const Flow *flow, int task, Evidence evidence,
                          uint64_t seed, int threads, Diagnosis *diagnosis, tops_error *error) {
    const Entry *entry = flow_entry(flow, task);
    *diagnosis = (Diagnosis){{.cost_share = NAN, .isotropic_overlap = NAN, .risk = {NAN, NAN, NAN}},
                             .costs = NEW(arena, double, flow->size),
                             .loadings = NEW(arena, double, flow->size)};
    TRY(arena_check(arena, error));
    tops_flow_diagnostics *figures = &diagnosis->figures;
    for (int split = 0; split < TOPS_FLOW_SPLITS; split++)
        figures->split_overlaps[split] = NAN;
    double expansion_cost = diagnose_expansions(entry, flow->size, diagnosis);
    if (evidence.chunks.count == 0)
        return TOPS_OK;

    SCOPED_ARENA(scratch);
    Rows chunks;
    const int32_t *episodes;
    TRY(choose_chunks(&scratch, flow, task, evidence, &chunks, &episodes, error));
    int side_by_side = linalg_reserve(MIN(threads, TOPS_FLOW_SPLITS));
    if (side_by_side == 0)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory for the diagnostics");
    SCOPED_LIBRARY_THREADS(1);
    TRY(diagnose_the_rest(entry, chunks, expansion_cost, diagnosis, error));
    TRY(compare_with_gaussian(entry, chunks, &figures->isotropic_overlap, error));
    return split_overlaps(&entry->source, chunks, episodes, rng_child(rng_new(seed), task),
                          side_by_side, figures->split_overlaps, error);
}
