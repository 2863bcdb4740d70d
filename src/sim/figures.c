#include "sim/figures.h"

#include "base/json.h"

// The lower end of Wilson's 95% interval.
static double least_rate(double hits, double trials) {
    const double z = 1.959963984540054;
    double spread = z * sqrt(hits * (trials - hits) / trials + z * z / 4);
    return hits > 0 ? (hits + z * z / 2 - spread) / (trials + z * z) : 0;
}

// Refused instructions stay in the denominator, so that refusing never raises the rate. The figures
// follow the field `first`.
static json_t *tally(JsonField first, const Rollout *rollouts, int64_t count) {
    int64_t ended[ENDINGS] = {0};
    for (int64_t i = 0; i < count; i++)
        ended[rollouts[i].ending]++;
    int64_t successes = ended[ENDED_IN_SUCCESS], refused = ended[ENDED_IN_REFUSED_INSTRUCTION];
    double hits = (double)successes, trials = (double)count;
    return json_fields(first, {"success", json_real(hits / trials)},
                       {"interval", json_pack("[f, f]", least_rate(hits, trials),
                                              1 - least_rate(trials - hits, trials))},
                       {"episodes", json_integer(count)}, {"successes", json_integer(successes)},
                       {"failures", json_integer(count - successes - refused)},
                       {"other_tasks", json_integer(ended[ENDED_IN_OTHER_TASK])},
                       {"refused_observations", json_integer(ended[ENDED_IN_REFUSED_OBSERVATION])},
                       {"refused_instructions", json_integer(refused)});
}

json_t *figures_of(const Rollout *rollouts, int64_t count, int64_t episodes) {
    json_t *each = json_array();
    for (const Rollout *own = rollouts; own < rollouts + count; own += episodes)
        json_add(&each, tally((JsonField){"task", json_string(tasks[own->task].wordings[0])}, own,
                              episodes));
    return tally((JsonField){"tasks", each}, rollouts, count);
}
