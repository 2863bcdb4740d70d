// Held-out episodes come at even steps through each dataset's episodes of a task. So the share is
// exact, and neither later recordings nor other datasets move one that was trained on.
#include "data/holdout.h"

#include <math.h>

typedef struct {
    int64_t count, held;
    int64_t strays; // from datasets with too few of the task for a share of their own
    Take *first, *second;
} Tally;

static int64_t held_among_first(int64_t count, double share) {
    return count == 0 ? 0 : MIN(llround(share * (double)count), count - 1);
}

static void tally_take(Tally *tally, Take *take, double share) {
    int64_t place = share * (double)take->peers < 1 ? tally->strays++ : take->place;
    take->is_held_out = held_among_first(place + 1, share) > held_among_first(place, share);
    tally->held += take->is_held_out;
    if (++tally->count <= 2)
        *(tally->count == 1 ? &tally->first : &tally->second) = take;
}

tops_status holdout_choose(Excerpts excerpts, int task_count, double share, tops_error *error) {
    if (share == 0)
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    Tally *tallies = NEW(&scratch, Tally, task_count);
    TRY(arena_check(&scratch, error));
    for (Excerpt *excerpt = excerpts.items; excerpt < excerpts.items + excerpts.count; excerpt++)
        for (Take *take = excerpt->takes; take < excerpt->takes + excerpt->count; take++)
            tally_take(&tallies[take->demo.task], take, share);
    for (const Tally *tally = tallies; tally < tallies + task_count; tally++)
        if (tally->first && tally->held == tally->count)
            tally->first->is_held_out = false;
        else if (tally->second && tally->held == 0)
            tally->second->is_held_out = true;
    return TOPS_OK;
}
