// The event loop. It moves bytes and never waits for a client or for the policy.
//
// Nothing is read from a connection between the end of a message and its reply, so replies keep
// their order, and a client that reads none of them costs a bounded amount of memory.
#include "serve/access.h"
#include "serve/worker.h"

#include "base/memory.h"
#include "base/threads.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 256,
    MAX_SOCKETS = 3 * MAX_CONNECTIONS, // with those that have yet to send a request
    MAX_MESSAGE_BYTES = 64 * MIB,
    READ_BYTES = 512 * 1024,
    GOODBYE_SECONDS = 2,
};
_Static_assert(REPLY_HEADROOM >= LWS_PRE, "libwebsockets writes a header before the bytes");

typedef enum { THINKING, REPLYING, RECEIVING, CLOSING } Phase;

typedef struct {
    struct lws *socket; // NULL once it has closed, while the worker ends
    Phase phase;
    bool is_timed; // the client has a message to finish, or a reply to read
    Worker worker;
} Connection;

typedef struct {
    Service service;
    Listener listener;
    int bell;                                   // rung by workers
    struct lws *door, *bell_watch, *stop_watch; // of the listener, the bell and the caller
    Connection *connections[MAX_CONNECTIONS];
    int count;
    bool is_stopping;
} Server;

enum { KEEP_OPEN = 0, HANG_UP = -1 }; // what libwebsockets' callbacks return

static void report(const Server *server, struct lws *socket, const char *problem) {
    char client[64] = "";
    lws_get_peer_simple(socket, client, sizeof client);
    server->service.options->on_problem(client, problem);
}

static int admit(const Server *server, struct lws *socket, const char *upgrade) {
    Response refusal =
        access_check_upgrade(socket, upgrade, &server->listener, server->service.options->api_key);
    if (!refusal.status && server->is_stopping)
        refusal = (Response){"503 Service Unavailable", "the server is stopping"};
    if (!refusal.status && server->count == MAX_CONNECTIONS)
        refusal = (Response){"503 Service Unavailable", "the server has 256 connections already"};
    if (!refusal.status)
        return KEEP_OPEN;
    report(server, socket, refusal.text);
    access_respond(socket, refusal);
    return HANG_UP;
}

static int open_connection(Server *server, struct lws *socket) {
    const Protocol *protocol = access_protocol(socket);
    Connection *self = protocol ? calloc(1, sizeof *self) : NULL;
    if (!self || !worker_start(&self->worker, &server->service, protocol, server->bell)) {
        free(self);
        report(server, socket, "out of memory or threads");
        return HANG_UP;
    }
    self->socket = socket;
    server->connections[server->count++] = self;
    lws_set_opaque_user_data(socket, self);
    lws_rx_flow_control(socket, false);
    return KEEP_OPEN;
}

static void set_timer(const Server *server, Connection *self, bool is_timed) {
    if (is_timed != self->is_timed)
        lws_set_timeout(self->socket, is_timed ? PENDING_TIMEOUT_USER_OK : NO_PENDING_TIMEOUT,
                        is_timed ? server->service.options->timeout : 0);
    self->is_timed = is_timed;
}

static int say_goodbye(Connection *self, enum lws_close_status code, const char *reason) {
    self->phase = CLOSING;
    self->is_timed = false;
    lws_rx_flow_control(self->socket, true); // to hear the client's own goodbye
    lws_close_reason(self->socket, code, (unsigned char *)reason, strlen(reason));
    return HANG_UP;
}

static int refuse(const Server *server, Connection *self, enum lws_close_status code,
                  const char *reason) {
    report(server, self->socket, reason);
    return say_goodbye(self, code, reason);
}

static int receive(const Server *server, Connection *self, const char *bytes, size_t size) {
    if (self->phase != RECEIVING)
        return self->phase == CLOSING ? KEEP_OPEN : HANG_UP;
    msgpack_sbuffer *inbox = &self->worker.inbox;
    size_t to_come = lws_remaining_packet_payload(self->socket);
    if (to_come > MAX_MESSAGE_BYTES || inbox->size + size + to_come > MAX_MESSAGE_BYTES)
        return refuse(server, self, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE,
                      "the message is over 64 MiB");
    if (!lws_frame_is_binary(self->socket))
        return refuse(server, self, LWS_CLOSE_STATUS_UNACCEPTABLE_OPCODE,
                      "the message is text, not binary msgpack");
    if (size && msgpack_sbuffer_write(inbox, bytes, size) != 0)
        return refuse(server, self, LWS_CLOSE_STATUS_UNEXPECTED_CONDITION, "out of memory");
    bool is_whole = lws_is_final_fragment(self->socket);
    set_timer(server, self, !is_whole);
    if (is_whole) {
        self->phase = THINKING;
        lws_rx_flow_control(self->socket, false);
        worker_submit(&self->worker);
    }
    return KEEP_OPEN;
}

static int send_reply(const Server *server, Connection *self) {
    const Session *session = &self->worker.session;
    const Reply *reply = &session->reply;
    if (!reply->is_incomplete && reply->bytes.size > REPLY_HEADROOM &&
        lws_write(self->socket, (unsigned char *)reply->bytes.data + REPLY_HEADROOM,
                  reply->bytes.size - REPLY_HEADROOM,
                  reply->is_text ? LWS_WRITE_TEXT : LWS_WRITE_BINARY) < 0)
        return HANG_UP;
    set_timer(server, self, false);
    self->phase = RECEIVING;
    if (session->must_close || server->is_stopping)
        lws_callback_on_writable(self->socket);
    else
        lws_rx_flow_control(self->socket, true);
    return KEEP_OPEN;
}

// libwebsockets allows one write in each of these calls, so a goodbye follows in the next.
static int write_next(const Server *server, Connection *self) {
    if (self->phase == REPLYING)
        return send_reply(server, self);
    if (self->phase == RECEIVING && self->worker.session.must_close)
        return say_goodbye(self, LWS_CLOSE_STATUS_UNEXPECTED_CONDITION, "see the last message");
    if (self->phase == RECEIVING && server->is_stopping)
        return say_goodbye(self, LWS_CLOSE_STATUS_GOINGAWAY, "the server is stopping");
    return KEEP_OPEN;
}

static void close_connection(const Server *server, Connection *self) {
    if (self->is_timed)
        report(server, self->socket,
               self->phase == RECEIVING ? "a message was left half sent" : "a reply was not read");
    lws_set_opaque_user_data(self->socket, NULL);
    self->socket = NULL;
    worker_dismiss(&self->worker);
}

static void forget(Server *server, int index) {
    worker_join(&server->connections[index]->worker);
    free(server->connections[index]);
    server->connections[index] = server->connections[--server->count];
}

static void answer_bell(Server *server) {
    eventfd_read(server->bell, &(eventfd_t){0});
    for (int i = server->count - 1; i >= 0; i--) {
        Connection *self = server->connections[i];
        if (self->worker.has_ended) {
            forget(server, i);
        } else if (self->socket && worker_collect(&self->worker)) {
            if (self->worker.session.has_failed)
                report(server, self->socket, self->worker.session.error.message);
            self->phase = REPLYING;
            set_timer(server, self, true);
            lws_callback_on_writable(self->socket);
        }
    }
}

static int read_watched(Server *server, struct lws *watch) {
    if (watch == server->bell_watch) {
        answer_bell(server);
    } else if (watch == server->door) {
        int socket = listener_accept(&server->listener);
        if (socket >= 0)
            lws_adopt_socket_vhost(lws_get_vhost(watch), socket); // closes it if there is no room
    } else {
        server->is_stopping = true;
        return HANG_UP;
    }
    return KEEP_OPEN;
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *unused, void *data,
                    size_t size) {
    (void)unused;
    Server *server = lws_context_user(lws_get_context(socket));
    switch (reason) {
    case LWS_CALLBACK_RAW_RX_FILE:
        return read_watched(server, socket);
    case LWS_CALLBACK_HTTP:
        access_respond(socket, access_answer_plain(socket, &server->listener));
        return HANG_UP;
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return admit(server, socket, data);
    case LWS_CALLBACK_ESTABLISHED:
        return open_connection(server, socket);
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
    case LWS_CALLBACK_CLOSED:
        break;
    default:
        return KEEP_OPEN;
    }
    Connection *connection = lws_get_opaque_user_data(socket);
    if (!connection)
        return HANG_UP;
    if (reason == LWS_CALLBACK_RECEIVE)
        return receive(server, connection, data, size);
    if (reason == LWS_CALLBACK_SERVER_WRITEABLE)
        return write_next(server, connection);
    close_connection(server, connection);
    return KEEP_OPEN;
}

static const struct lws_protocols handlers[] = {
    {.name = "tops", .callback = on_event, .rx_buffer_size = READ_BYTES}, {0}};

// libwebsockets closes what it watches, so it is given a copy.
static struct lws *watch(struct lws_vhost *vhost, int descriptor) {
    lws_sock_file_fd_type copy = {.filefd = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)};
    return copy.filefd < 0 ? NULL
                           : lws_adopt_descriptor_vhost(vhost, LWS_ADOPT_RAW_FILE_DESC, copy,
                                                        handlers[0].name, NULL);
}

static tops_status start(Server *server, struct lws_context **context, tops_error *error) {
    static const lws_retry_bo_t no_pings = {0}; // see listener.c
    struct lws_context_creation_info settings = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                                 .protocols = handlers,
                                                 .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                                 .gid = -1,
                                                 .uid = -1,
                                                 .user = server,
                                                 .pt_serv_buf_size = READ_BYTES,
                                                 .fd_limit_per_thread = MAX_SOCKETS,
                                                 .retry_and_idle_policy = &no_pings};
    lws_set_log_level(0, NULL);
    server->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    *context = lws_create_context(&settings);
    struct lws_vhost *vhost = *context ? lws_create_vhost(*context, &settings) : NULL;
    if (vhost) {
        server->door = watch(vhost, server->listener.socket);
        server->bell_watch = watch(vhost, server->bell);
        server->stop_watch = watch(vhost, server->service.options->stop);
    }
    if (!server->door || !server->bell_watch || !server->stop_watch)
        return FAIL(error, TOPS_ERROR_IO, "cannot start libwebsockets: %m");
    return TOPS_OK;
}

static void wake(lws_sorted_usec_list_t *timer) {
    (void)timer;
}

// Messages that have arrived are still answered, but no client can make the server wait.
static void see_clients_off(Server *server, struct lws_context *context) {
    for (int i = 0; i < server->count; i++)
        if (server->connections[i]->socket)
            lws_callback_on_writable(server->connections[i]->socket);
    lws_sorted_usec_list_t timer = {0};
    double deadline = clock_seconds() + GOODBYE_SECONDS;
    do
        lws_sul_schedule(context, 0, &timer, wake, LWS_US_PER_SEC / 10);
    while (server->count && clock_seconds() < deadline && lws_service(context, 0) >= 0);
    lws_sul_cancel(&timer);
}

static tops_status run(Arena *arena, Server *server, struct lws_context **context,
                       tops_error *error) {
    const ServeOptions *options = server->service.options;
    const char *url = arena_format(arena, "ws://%s", server->listener.authority);
    TRY(start(server, context, error));
    TRY(arena_check(arena, error));
    TRY(options->on_listening(options->context, url, server->listener.port, error));
    while (!server->is_stopping)
        if (lws_service(*context, 0) < 0)
            return FAIL(error, TOPS_ERROR_IO, "cannot wait for clients: %m");
    see_clients_off(server, *context);
    return TOPS_OK;
}

tops_status tops_serve(const ServeOptions *options, tops_error *error) {
    if (options->api_key && (!*options->api_key || strlen(options->api_key) > MAX_API_KEY_BYTES))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the API key must have from 1 to %d bytes",
                    MAX_API_KEY_BYTES);
    SCOPED_ARENA(arena);
    Server server = {0};
    TRY(service_open(&arena, options, &server.service, error));
    TRY(listener_open(&arena, options->host, options->port, options->api_key, &server.listener,
                      error));
    struct lws_context *context = NULL;
    tops_status status = run(&arena, &server, &context, error);
    close(server.listener.socket);
    if (context)
        lws_context_destroy(context); // closes every connection, which dismisses its worker
    while (server.count > 0)
        forget(&server, 0);
    close(server.bell);
    return status;
}
