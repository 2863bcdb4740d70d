// The listening socket. libwebsockets' own cannot say why it failed, and is often without IPv6.
#pragma once

#include "base/arena.h"

typedef struct {
    int socket, port;
    const char *authority; // as in "127.0.0.1:8000"
} Listener;

// Refuses any address but loopback unless `has_key`. The arena closes the socket.
tops_status listener_open(Arena *arena, const char *host, int port, bool has_key,
                          Listener *listener, tops_error *error);

int listener_accept(const Listener *listener); // -1 if nobody is waiting, or there is no room
