// What must happen under a memory limit before any library has started.
//
// OpenBLAS reserves a buffer for each core as it loads, and OpenMP a large stack for each thread.
// Both crash if they cannot. Only the environment holds them back, and the C library cannot set a
// variable this early, so the command starts itself again. tops and oneDNN are told their threads,
// and do not go by OMP_NUM_THREADS.
#include "base/common.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char *const settings[] = {"OMP_NUM_THREADS=1", "OMP_STACKSIZE=2M"};
_Static_assert(LIMITED_STACK_BYTES == 2 * MIB, "OMP_STACKSIZE must say the same");

static bool is_replaced(const char *variable) {
    for (int i = 0; i < LENGTH(settings); i++)
        if (strncmp(variable, settings[i], strcspn(settings[i], "=") + 1) == 0)
            return true;
    return false;
}

static void restart_with_settings(char **words, char **environment) {
    int count = 0, already_set = 0;
    for (; environment[count]; count++)
        for (int i = 0; i < LENGTH(settings); i++)
            already_set += strcmp(environment[count], settings[i]) == 0;
    if (already_set == LENGTH(settings))
        return;
    char **changed = calloc(LENGTH(settings) + count + 1, sizeof *changed);
    if (!changed)
        return;
    char **next = mempcpy(changed, settings, sizeof settings);
    for (int i = 0; i < count; i++)
        if (!is_replaced(environment[i]))
            *next++ = environment[i];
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
    restart_with_settings(words, environment);
}

typedef void Initialiser(int count, char **words, char **environment);
__attribute__((section(".preinit_array"), used)) static Initialiser *const before_libraries = start;
