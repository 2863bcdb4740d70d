#include "serve/worker.h"

#include "base/memory.h"

#include <malloc.h>
#include <sys/eventfd.h>

static void empty_inbox(msgpack_sbuffer *inbox) {
    enum { WORTH_KEEPING = 4 * MIB };
    if (inbox->alloc > WORTH_KEEPING)
        free(msgpack_sbuffer_release(inbox));
    msgpack_sbuffer_clear(inbox);
}

// Returns whether there is another turn.
static bool hand_over(Worker *self) {
    self->is_done = true;
    eventfd_write(self->bell, 1);
    while (sem_wait(&self->has_work) != 0) // a signal came
        continue;
    return !self->is_dismissed;
}

static void *work(void *worker) {
    Worker *self = worker;
    session_open(&self->session);
    while (hand_over(self)) {
        session_answer(&self->session, (Bytes){self->inbox.data, (int64_t)self->inbox.size});
        empty_inbox(&self->inbox);
    }
    session_close(&self->session);
    msgpack_sbuffer_destroy(&self->inbox);
    malloc_trim(0); // or the gaps that departed clients leave in the heap stay resident
    self->has_ended = true;
    eventfd_write(self->bell, 1);
    return NULL;
}

bool worker_start(Worker *worker, const Service *service, const Protocol *protocol, int bell) {
    worker->session = (Session){.service = service, .protocol = protocol};
    worker->bell = bell;
    sem_init(&worker->has_work, 0, 0);
    return pthread_create(&worker->thread, NULL, work, worker) == 0;
}

void worker_submit(Worker *worker) {
    sem_post(&worker->has_work);
}

bool worker_collect(Worker *worker) {
    if (!worker->is_done)
        return false;
    worker->is_done = false;
    return true;
}

void worker_dismiss(Worker *worker) {
    worker->is_dismissed = true;
    sem_post(&worker->has_work);
}

void worker_join(Worker *worker) {
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->has_work);
}
