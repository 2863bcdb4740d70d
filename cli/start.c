// What must happen under a memory limit before any library has started.
//
// OpenBLAS reserves a buffer for each core as it loads, and crashes if it cannot. Only
// OMP_NUM_THREADS holds it back, and the C library cannot set a variable this early, so the command
// starts itself again with it. tops and oneDNN are told their threads, and do not go by it.
#include "base/common.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define THREADS_VARIABLE "OMP_NUM_THREADS="

static void restart_with_one_blas_buffer(char **words, char **environment) {
    static char setting[] = THREADS_VARIABLE "1";
    int count = 0;
    while (environment[count])
        count++;
    if (count > 0 && strcmp(environment[0], setting) == 0) // this is the second start
        return;
    char **changed = calloc(count + 2, sizeof *changed);
    if (!changed)
        return;
    changed[0] = setting;
    for (int from = 0, to = 1; from < count; from++)
        if (strncmp(environment[from], THREADS_VARIABLE, strlen(THREADS_VARIABLE)) != 0)
            changed[to++] = environment[from];
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the path as a number
    execve((const char *)getauxval(AT_EXECFN), words, changed);
    free(changed);
}

static void start(int count, char **words, char **environment) {
    (void)count;
    if (memory_limit() == NO_MEMORY_LIMIT)
        return;
    int64_t lacking = BLAS_BUFFER_BYTES - memory_room();
    if (lacking > 0) {
        dprintf(STDERR_FILENO,
                "tops: out of memory: the limit is %" PRId64
                " MiB (ulimit -d or -v), and starting takes %" PRId64 " MiB more\n",
                memory_limit() / MIB, divide_up(lacking, MIB));
        _exit(1);
    }
    restart_with_one_blas_buffer(words, environment);
}

__attribute__((section(".preinit_array"), used)) static __typeof__(start) *const before_libraries =
    start;
