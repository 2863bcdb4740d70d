#include "policy/worker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// Semaphores, because they have no owner that a fork could leave behind.
struct Worker {
    pthread_t thread;
    pid_t process; // that has the thread
    sem_t posted, done;
    Job *job; // NULL asks the thread to end
    void *context;
    bool is_busy; // as far as the owner knows
};

static void take(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void *serve(void *handle) {
    Worker *self = handle;
    for (take(&self->posted); self->job; take(&self->posted)) {
        self->job(self->context);
        sem_post(&self->done);
    }
    return NULL;
}

static bool has_thread(const Worker *self) {
    return self->process == getpid();
}

// Returns an errno. The thread blocks every signal, so that the program's own threads get them.
static int start_thread(Worker *self) {
    sem_init(&self->posted, 0, 0);
    sem_init(&self->done, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&self->thread, NULL, serve, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!problem)
        self->process = getpid();
    return problem;
}

static void end_thread(void *handle) {
    Worker *self = handle;
    if (!has_thread(self))
        return;
    worker_wait(self);
    worker_post(self, NULL, NULL);
    pthread_join(self->thread, NULL);
    sem_destroy(&self->posted);
    sem_destroy(&self->done);
}

tops_status worker_create(Arena *arena, Worker **worker, tops_error *error) {
    Worker *self = NEW(arena, Worker, 1);
    TRY(arena_check(arena, error));
    int problem = start_thread(self);
    if (problem)
        return FAIL(error, TOPS_ERROR_MEMORY, "cannot start a thread: %s", strerror(problem));
    *worker = arena_defer(arena, end_thread, self);
    return arena_check(arena, error);
}

void worker_post(Worker *worker, Job *job, void *context) {
    worker->job = job;
    worker->context = context;
    worker->is_busy = true;
    if (has_thread(worker) || start_thread(worker) == 0) // a forked child starts its own
        sem_post(&worker->posted);
}

bool worker_wait(Worker *worker) {
    if (!worker->is_busy)
        return false;
    worker->is_busy = false;
    if (!has_thread(worker))
        worker->job(worker->context);
    else if (sem_trywait(&worker->done) == 0)
        return false;
    else
        take(&worker->done);
    return true;
}
