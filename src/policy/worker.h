// A thread that does one job at a time for one owner, and sleeps in between.
#pragma once

#include "base/arena.h"

typedef struct Worker Worker;

// A job must be safe to do again from the start: a forked child does so with one that it inherits.
typedef void Job(void *context);

// Freeing the arena lets the job finish, and ends the thread.
tops_status worker_create(Arena *arena, Worker **worker, tops_error *error);

// The job before must have been waited for.
void worker_post(Worker *worker, Job *job, void *context);

// Returns when no job is under way: true if one still was.
bool worker_wait(Worker *worker);
