// The commands' way to the simulator, which is a module. Both functions show their progress.
#pragma once

#include "sim/sim.h"

#include <stdio.h>

enum { USUAL_DEMONSTRATIONS = 250, USUAL_ROLLOUTS = 20, MOST_EPISODES = 100000 }; // a task

tops_status tabletop_record(RecordOptions options, tops_error *error);

tops_status tabletop_evaluate(Arena *arena, EvalOptions options, Evaluation *evaluation,
                              tops_error *error);

// Writes it and its videos into a folder, under a name that only the same evaluation has.
tops_status evaluation_save(Arena *arena, const Evaluation *evaluation, const char *folder,
                            const char **path, tops_error *error);

void evaluation_print(FILE *stream, const Evaluation *evaluation); // as a table
