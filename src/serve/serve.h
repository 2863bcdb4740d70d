// What libtops-serve.so exports: a WebSocket server for one policy. See docs/serving.md.
#pragma once

#include "base/error.h"

#include <tops/tops.h>

typedef struct {
    const char *policy, *device;
    int threads; // of each connection
    uint64_t seed;
    bool takes_nearest;
    const char *solver; // or NULL for the policy's
    int steps;          // of the solver, or 0 for the policy's
    tops_execution execution;
    const char *map;     // a ready-made map's name, a file, or NULL for the policy's own keys
    const char *gripper; // "OPEN,CLOSED" in the policy's actions, or NULL if as in the client's

    const char *host, *api_key;
    int port;    // 0 for any that is free
    int timeout; // seconds to finish sending a message, or reading a reply
    int stop;    // a file descriptor that becomes readable when the server should stop

    tops_status (*on_listening)(void *context, const char *url, int port, tops_error *error);
    void (*on_problem)(const char *client, const char *problem); // on any thread
    void *context;
} ServeOptions;

// Returns once it has been stopped.
typedef tops_status Serve(const ServeOptions *options, tops_error *error);
TOPS_API Serve tops_serve;
