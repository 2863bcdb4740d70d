#include "serve/stream.h"

#include "base/threads.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>

static bool await(Stream *self, short event) {
    struct pollfd watched[] = {{.fd = self->socket, .events = event},
                               {.fd = self->stop, .events = POLLIN}};
    for (double now; (now = clock_seconds()) < self->deadline;) {
        double milliseconds = now < self->alert_until ? 0 : ceil(1000 * (self->deadline - now));
        int ready = poll(watched, LENGTH(watched), (int)MIN(milliseconds, INT_MAX));
        self->is_stopped = watched[1].revents;
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0 && !self->is_stopped;
    }
    return false;
}

bool stream_await_bytes(Stream *stream) {
    return await(stream, POLLIN);
}

int64_t stream_read_some(Stream *stream, void *bytes, int64_t room) {
    do {
        ssize_t size = recv(stream->socket, bytes, room, 0);
        if (size >= 0 || errno != EAGAIN)
            return MAX(size, 0);
    } while (stream_await_bytes(stream));
    return 0;
}

bool stream_read(Stream *stream, void *bytes, int64_t size) {
    for (int64_t done = 0, more; done < size; done += more) {
        more = stream_read_some(stream, (char *)bytes + done, size - done);
        if (!more)
            return false;
    }
    return true;
}

static struct iovec after(Bytes bytes, int64_t skipped) {
    skipped = MAX(0, MIN(skipped, bytes.size));
    return (struct iovec){(char *)bytes.data + skipped, bytes.size - skipped};
}

bool stream_write(Stream *stream, Bytes head, Bytes body) {
    int64_t done = 0;
    do {
        struct iovec parts[] = {after(head, done), after(body, done - head.size)};
        struct msghdr both = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};
        ssize_t size = sendmsg(stream->socket, &both, MSG_NOSIGNAL);
        if (size < 0 && errno != EAGAIN)
            return false;
        done += MAX(size, 0);
    } while (done < head.size + body.size && await(stream, POLLOUT));
    return done == head.size + body.size;
}

void stream_finish(Stream *stream) {
    char discarded[16384];
    shutdown(stream->socket, SHUT_WR);
    while (stream_await_bytes(stream) && stream_read_some(stream, discarded, sizeof discarded))
        continue;
}
