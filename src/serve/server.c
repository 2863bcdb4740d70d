// The door. One event loop answers HTTP and WebSocket handshakes, and then hands each admitted
// client to a thread of its own, so one that is not admitted costs no thread.
#include "serve/access.h"
#include "serve/connection.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_WAITING = 2 * MAX_CONNECTIONS }; // sockets that have yet to send a request

typedef struct {
    Service service;
    Listener listener;
    Connections *connections;
    struct lws *door; // watches the listener
    bool is_stopping;
} Server;

enum { KEEP_OPEN = 0, HANG_UP = -1 }; // what libwebsockets' callbacks return

typedef struct {
    char text[64];
} Address;

static Address client_of(struct lws *socket) {
    Address address = {""};
    lws_get_peer_simple(socket, address.text, sizeof address.text);
    return address;
}

static int admit(const Server *server, struct lws *socket, const char *upgrade) {
    const ServeOptions *options = server->service.options;
    Response refusal = access_check_upgrade(socket, upgrade, &server->listener, options->api_key);
    if (!refusal.status && lws_hdr_total_length(socket, WSI_TOKEN_PROTOCOL) > 0)
        refusal = (Response){"400 Bad Request", "the server speaks no subprotocol: offer none"};
    if (!refusal.status && server->connections->count == MAX_CONNECTIONS)
        refusal = (Response){"503 Service Unavailable", "the server has 256 connections already"};
    if (!refusal.status)
        return KEEP_OPEN;
    options->on_problem(client_of(socket).text, refusal.text);
    access_respond(socket, refusal);
    return HANG_UP;
}

// libwebsockets shuts down whatever it lets go of, so it is left with /dev/null under that number.
static int take_socket(struct lws *socket) {
    int number = lws_get_socket_fd(socket), taken = fcntl(number, F_DUPFD_CLOEXEC, 0);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool is_swapped = taken >= 0 && nothing >= 0 && dup3(nothing, number, O_CLOEXEC) >= 0;
    close(nothing);
    if (!is_swapped)
        close(taken);
    return is_swapped ? taken : -1;
}

// Nothing is left in its buffers, since a client may send no frame until it has been answered.
static void hand_over(const Server *server, struct lws *socket) {
    Address client = client_of(socket);
    int taken = take_socket(socket);
    if (taken >= 0 &&
        connections_add(server->connections, taken, access_protocol(socket), client.text))
        return;
    close(taken);
    server->service.options->on_problem(client.text, "out of threads or file descriptors");
}

static int read_watched(Server *server, struct lws *watch) {
    if (watch != server->door) {
        server->is_stopping = true;
        return HANG_UP;
    }
    int socket = listener_accept(&server->listener);
    if (socket >= 0)
        lws_adopt_socket_vhost(lws_get_vhost(watch), socket); // closes it if there is no room
    return KEEP_OPEN;
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *unused, void *data,
                    size_t size) {
    (void)unused, (void)size;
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
        hand_over(server, socket);
        return HANG_UP;
    default:
        return KEEP_OPEN;
    }
}

static const struct lws_protocols handlers[] = {{.name = "tops", .callback = on_event}, {0}};

// libwebsockets closes what it watches, so it is given a copy.
static struct lws *watch(struct lws_vhost *vhost, int descriptor) {
    lws_sock_file_fd_type copy = {.filefd = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)};
    return copy.filefd < 0 ? NULL
                           : lws_adopt_descriptor_vhost(vhost, LWS_ADOPT_RAW_FILE_DESC, copy,
                                                        handlers[0].name, NULL);
}

static void destroy_context(void *context) {
    lws_context_destroy(context);
}

static tops_status start(Arena *arena, Server *server, struct lws_context **context,
                         tops_error *error) {
    struct lws_context_creation_info settings = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                                 .protocols = handlers,
                                                 .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                                 .gid = -1,
                                                 .uid = -1,
                                                 .user = server,
                                                 .fd_limit_per_thread = MAX_WAITING};
    lws_set_log_level(0, NULL);
    *context = lws_create_context(&settings);
    bool has_context = *context && arena_defer(arena, destroy_context, *context);
    struct lws_vhost *vhost = has_context ? lws_create_vhost(*context, &settings) : NULL;
    server->door = vhost ? watch(vhost, server->listener.socket) : NULL;
    if (!server->door || !watch(vhost, server->service.options->stop))
        return FAIL(error, TOPS_ERROR_IO, "cannot start libwebsockets: %m");
    return TOPS_OK;
}

tops_status tops_serve(const ServeOptions *options, tops_error *error) {
    TRY(access_check_key(options->api_key, error));
    Server server = {0};
    SCOPED_ARENA(arena); // it closes the door, then ends the connections, then frees the policy
    TRY(service_open(&arena, options, &server.service, error));
    TRY(connections_create(&arena, &server.service, &server.connections, error));
    TRY(listener_open(&arena, options->host, options->port, options->api_key, &server.listener,
                      error));
    struct lws_context *context;
    TRY(start(&arena, &server, &context, error));
    const char *url = arena_format(&arena, "ws://%s", server.listener.authority);
    TRY(arena_check(&arena, error));
    TRY(options->on_listening(options->context, url, server.listener.port, error));
    while (!server.is_stopping)
        if (lws_service(context, 0) < 0)
            return FAIL(error, TOPS_ERROR_IO, "cannot wait for clients: %m");
    return TOPS_OK;
}
