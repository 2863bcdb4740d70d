// Bytes to and from one client, on that client's own thread. No wait outlasts the deadline.
#pragma once

#include "base/file.h"

typedef struct {
    int socket; // which does not block
    int stop;   // a descriptor that ends any wait by becoming readable, or -1
    // Both on clock_seconds. Until the second, a wait keeps its core awake.
    double deadline, alert_until;
    bool is_stopped; // that is why the last wait ended
} Stream;

// These give false, or 0, if the client has gone, the deadline has passed or the stream is stopped.
// Reads and writes notice the last two only if they have to wait.
bool stream_await_bytes(Stream *stream);
int64_t stream_read_some(Stream *stream, void *bytes, int64_t room);
bool stream_read(Stream *stream, void *bytes, int64_t size);
bool stream_write(Stream *stream, Bytes head, Bytes body);

// Ends our side, and discards what comes until the client ends its own. Closing a socket with
// unread bytes would reset it, and the client might lose what it was last sent.
void stream_finish(Stream *stream);
