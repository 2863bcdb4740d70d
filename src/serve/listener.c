#include "serve/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

// A name with both kinds of address gets its IPv4 one, which every client can reach.
static tops_status resolve(const char *host, int port, Address *address, tops_error *error) {
    struct addrinfo *found;
    int result = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "cannot find the host '%s': %s", host,
                    gai_strerror(result));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    address->v4.sin_port = htons(port); // it lies in the same place in both
    return TOPS_OK;
}

static bool is_loopback(const Address *address) {
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

static void close_listener(void *listener) {
    close(((Listener *)listener)->socket);
}

tops_status listener_open(Arena *arena, const char *host, int port, bool has_key,
                          Listener *listener, tops_error *error) {
    Address address = {0};
    socklen_t size = sizeof address;
    TRY(resolve(host, port, &address, error));
    if (!has_key && !is_loopback(&address))
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "other machines can reach %s, so it needs a key: set TOPS_API_KEY", host);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return FAIL(error, TOPS_ERROR_IO, "cannot open a socket for %s: %m", host);
    listener->socket = fd;
    arena_defer(arena, close_listener, listener);
    TRY(arena_check(arena, error));
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    // Connections inherit these. The kernel's probes find a robot that lost power, and unlike
    // pings they are answered while a client is busy loading its simulator.
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    if (bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &size) != 0)
        return FAIL(error, TOPS_ERROR_IO, "cannot listen on %s, port %d: %m", host, port);
    port = ntohs(address.v4.sin_port);
    *listener = (Listener){
        fd, port, arena_format(arena, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port)};
    return arena_check(arena, error);
}

int listener_accept(const Listener *listener) {
    int socket = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        usleep(10000); // the client is still waiting, so the caller would be back at once
    return socket;
}
