#include "sim/station.h"

#include <setjmp.h>
#include <threads.h>

tops_status station_world(Station *station, int suite, World **world, tops_error *error) {
    *world = &station->worlds[suite];
    return (*world)->model ? TOPS_OK : world_open(&station->arena, suite, *world, error);
}

tops_status station_draw(Station *station, const World *world, Look look, const char *camera,
                         uint8_t *pixels, tops_error *error) {
    if (!station->has_graphics)
        TRY(graphics_start(&station->arena, error));
    station->has_graphics = true;
    Canvas **canvas = &station->canvases[world->suite][look];
    if (!*canvas)
        TRY(canvas_open(&station->arena, world, look, canvas, error));
    canvas_draw(*canvas, camera, pixels);
    return TOPS_OK;
}

static thread_local jmp_buf escape;
static thread_local tops_error *escape_error;

// MuJoCo's own handler prints, writes a log file and exits. Its errors may not return.
static void on_mujoco_message(const mjLogMessage *message) {
    if (message->level != mjLOG_ERROR)
        return;
    error_set(escape_error, "MuJoCo failed: %s", message->subject);
    longjmp(escape, 1);
}

typedef struct {
    int64_t count;
    Work *work;
    void *context;
    tops_error *error;
    _Atomic tops_status status;
    _Atomic int64_t begun;
} Queue;

static tops_status attempt(const Queue *queue, Station *station, int64_t item, tops_error *error) {
    escape_error = error;
    if (setjmp(escape))
        return TOPS_ERROR_UNSUPPORTED;
    return queue->work(queue->context, station, item, error);
}

static void serve(Queue *queue) {
    Station station = {0};
    for (int64_t item; queue->status == TOPS_OK && (item = queue->begun++) < queue->count;) {
        tops_error error;
        tops_status status = attempt(queue, &station, item, &error);
        arena_free(&station.scratch);
#pragma omp critical(first_failure)
        if (status != TOPS_OK && queue->status == TOPS_OK) {
            queue->status = status;
            error_set(queue->error, "%s", error.message);
        }
    }
    arena_free(&station.arena);
}

tops_status stations_run(int threads, int64_t count, Work *work, void *context, tops_error *error) {
    Queue queue = {count, work, context, .error = error};
    mju_setLogHandler(on_mujoco_message);
#pragma omp parallel num_threads(threads)
    serve(&queue);
    return queue.status;
}

void progress_add(Progress *progress, int64_t episodes) {
#pragma omp critical(progress_add)
    progress->report(progress->done += episodes, progress->count);
}
