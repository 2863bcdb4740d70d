#include "serve/connection.h"

#include "base/threads.h"

#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

// Waking a core takes as long as all the rest of reading two pictures. So a thread stays awake this
// long once a message begins, and after a reply if its client came back as soon the last time.
static const double alert_seconds = 250e-6;

static void report(const Connection *self, const char *problem) {
    self->all->service->options->on_problem(self->client, problem);
}

// On loopback, bytes come in on their sender's core, and staying awake there would hold it up.
static bool has_core_to_spare(const Connection *self) {
    int core = -1;
    getsockopt(self->channel.stream.socket, SOL_SOCKET, SO_INCOMING_CPU, &core,
               &(socklen_t){sizeof core});
    return self->all->count <= self->all->spare_cores && core != sched_getcpu();
}

static const Ending *receive(Connection *self, Bytes *message) {
    Stream *stream = &self->channel.stream;
    double replied = clock_seconds();
    stream->alert_until = self->stays_alert ? replied + alert_seconds : 0;
    const Ending *ending = channel_await(&self->channel);
    if (ending)
        return ending;
    double begun = clock_seconds();
    bool has_core = has_core_to_spare(self);
    self->stays_alert = has_core && begun - replied < alert_seconds;
    stream->alert_until = has_core ? begun + alert_seconds : 0;
    return channel_receive(&self->channel, message);
}

static const Ending *reply(Connection *self) {
    static const Ending failed = {CLOSE_FAILURE, "see the last message", false};
    const Session *session = &self->session;
    Bytes bytes = {session->reply.bytes.data, (int64_t)session->reply.bytes.size};
    if (session->has_failed)
        report(self, session->error.message);
    const Ending *ending = NULL;
    if (bytes.size && !session->reply.is_incomplete)
        ending = channel_send(&self->channel, bytes, session->reply.is_text);
    return !ending && session->must_close ? &failed : ending;
}

static const Ending *take_turn(Connection *self) {
    Bytes message;
    const Ending *ending = receive(self, &message);
    if (ending || !message.data)
        return ending;
    session_answer(&self->session, message);
    return reply(self);
}

static void *converse(void *connection) {
    Connection *self = connection;
    session_open(&self->session);
    const Ending *ending = reply(self);
    while (!ending)
        ending = take_turn(self);
    if (ending->is_problem)
        report(self, ending->reason);
    channel_close(&self->channel, ending);
    session_close(&self->session);
    malloc_trim(0); // or the gaps that departed clients leave in the heap stay resident
    self->is_open = false;
    self->all->count--;
    return NULL;
}

static void join(Connection *self) {
    if (self->has_thread)
        pthread_join(self->thread, NULL);
}

static void end_all(void *connections) {
    Connections *self = connections;
    eventfd_write(self->stop, 1);
    for (int i = 0; i < MAX_CONNECTIONS; i++)
        join(&self->places[i]);
    close(self->stop);
}

tops_status connections_create(Arena *arena, const Service *service, Connections **connections,
                               tops_error *error) {
    Connections *self = NEW(arena, Connections, 1);
    TRY(arena_check(arena, error));
    self->service = service;
    self->spare_cores = (cores_available() - 1) / service->options->threads; // one is the client's
    self->stop = eventfd(0, EFD_CLOEXEC);
    if (self->stop < 0)
        return file_fail(error, "open", "an eventfd");
    *connections = arena_defer(arena, end_all, self);
    return arena_check(arena, error);
}

bool connections_add(Connections *connections, int socket, const Protocol *protocol,
                     const char *client) {
    Connection *self = connections->places;
    while (self->is_open)
        self++;
    join(self);
    const Service *service = connections->service;
    *self = (Connection){
        connections,
        .channel = {.stream = {socket, .stop = connections->stop}, service->options->timeout},
        .session = {.service = service, .protocol = protocol}, .is_open = true};
    snprintf(self->client, sizeof self->client, "%s", client);
    connections->count++;
    self->has_thread = pthread_create(&self->thread, NULL, converse, self) == 0;
    if (!self->has_thread) {
        self->is_open = false;
        connections->count--;
    }
    return self->has_thread;
}
