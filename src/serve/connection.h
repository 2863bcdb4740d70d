// A thread for each client, which reads, answers and replies in turn. A message therefore never
// changes threads, replies keep their order, and no client can delay another.
#pragma once

#include "serve/channel.h"
#include "serve/session.h"

#include <pthread.h>

enum { MAX_CONNECTIONS = 256 };

typedef struct Connections Connections;

typedef struct {
    Connections *all;
    char client[64]; // its address
    Channel channel;
    Session session;
    bool stays_alert; // after its next reply

    pthread_t thread;
    bool has_thread;      // that is yet to be joined, and till then owns all of the above
    _Atomic bool is_open; // false once that join would be quick
} Connection;

struct Connections {
    const Service *service;
    int stop;          // an eventfd, written once
    int spare_cores;   // with more connections than this, none keeps its core awake
    _Atomic int count; // of those that are open
    Connection places[MAX_CONNECTIONS];
};

// Freeing the arena ends every connection. Messages that have been read are still answered.
tops_status connections_create(Arena *arena, const Service *service, Connections **connections,
                               tops_error *error);

// Takes over a socket whose handshake is done, unless it returns false. There must be a place.
bool connections_add(Connections *connections, int socket, const Protocol *protocol,
                     const char *client);
