#include "base/memory.h"

#include "base/common.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

// More than a decoder, a Parquet page or one of oneDNN's compiled kernels usually takes, and the
// stacks of threads that may be yet to start. OpenMP is not asked, since it may not have loaded.
static int64_t held_back(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
    return 44 * MIB + count * LIMITED_STACK_BYTES;
}

static int64_t limit_of(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < NO_MEMORY_LIMIT
               ? (int64_t)limit.rlim_cur
               : NO_MEMORY_LIMIT;
}

int64_t memory_limit(void) {
    int64_t data = limit_of(RLIMIT_DATA), addresses = limit_of(RLIMIT_AS);
    return MIN(data, addresses);
}

int64_t memory_room(void) {
    if (memory_limit() == NO_MEMORY_LIMIT)
        return NO_MEMORY_LIMIT;
    // Without stdio, which would itself allocate.
    char text[160] = "", *next = text;
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NO_MEMORY_LIMIT;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    if (length <= 0)
        return NO_MEMORY_LIMIT;

    enum { ADDRESSES = 0, DATA = 5 }; // its columns, in pages
    int64_t used[DATA + 1];
    for (int i = 0; i < LENGTH(used); i++)
        used[i] = strtoll(next, &next, 10) * getpagesize();
    int64_t data = limit_of(RLIMIT_DATA) - used[DATA];
    int64_t addresses = limit_of(RLIMIT_AS) - used[ADDRESSES];
    return MIN(data, addresses) - held_back();
}
