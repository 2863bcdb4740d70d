// A thread for each session, so that one client's costly message delays no other's.
//
// The worker and its owner take turns. The owner may touch `inbox` and `session` only between
// worker_collect returning true and worker_submit.
#pragma once

#include "serve/session.h"

#include <pthread.h>
#include <semaphore.h>

typedef struct {
    Session session;
    msgpack_sbuffer inbox;

    pthread_t thread;
    sem_t has_work;
    int bell; // an eventfd, rung when the worker has finished a turn or has ended
    _Atomic bool is_done, is_dismissed, has_ended;
} Worker;

// The first turn is the worker's, which opens the session. `worker` starts as zeros.
bool worker_start(Worker *worker, const Service *service, const Protocol *protocol, int bell);

void worker_submit(Worker *worker); // the message in `inbox`
bool worker_collect(Worker *worker);

void worker_dismiss(Worker *worker); // it ends after its turn
void worker_join(Worker *worker);    // does not wait once `has_ended`
