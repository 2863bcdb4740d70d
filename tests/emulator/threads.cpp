#include "threads.hpp"

#include <cstdio>
#include <cstdlib>
#include <jansson.h>
#include <math.h>
#include <ucontext.h>

extern "C" {
#include "emulator.h"
}

Index threadIdx, blockIdx;

namespace {

enum { STACK_BYTES = 64 << 10 };

struct Thread {
    void *resume[5]; // for __builtin_setjmp, which unlike swapcontext makes no system call
    bool has_ended;
    int waits_for; // the size of its group, or 0
};

Thread threads[BLOCK_THREADS];
void *scheduler[5];
const GraphNode *running;

[[gnu::noinline]] void jump(void **to) {
    __builtin_longjmp(to, 1);
}

[[gnu::noinline]] void hand_over(void **from, void **to) {
    if (!__builtin_setjmp(from))
        jump(to);
}

void live() {
    for (;;) {
        hand_over(threads[threadIdx.x].resume, scheduler);
        ((void (*)(Launch))kernel_function(running->kernel))(running->launch);
        threads[threadIdx.x].has_ended = true;
    }
}

[[gnu::noinline]] void start(ucontext_t *context) {
    if (!__builtin_setjmp(scheduler))
        setcontext(context);
}

[[gnu::constructor]] void create_threads() {
    static char stacks[BLOCK_THREADS][STACK_BYTES];
    for (threadIdx.x = 0; threadIdx.x < BLOCK_THREADS; threadIdx.x++) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = {stacks[threadIdx.x], 0, STACK_BYTES};
        makecontext(&context, live, 0);
        start(&context);
    }
}

// Lets the group go on if all of it that is left has come.
bool release(int first, int group) {
    int waiting = 0;
    for (int i = first; i < first + group; i++) {
        if (!threads[i].has_ended && threads[i].waits_for != group)
            return false;
        waiting += !threads[i].has_ended;
    }
    for (int i = first; i < first + group; i++)
        threads[i].waits_for = 0;
    return waiting > 0;
}

// Each warp runs as far as it can before the next begins, which shows up a missing barrier.
void run_block(bool backwards) {
    for (Thread &thread : threads)
        thread.has_ended = false;
    do {
        for (int i = 0; i < WARPS; i++) {
            unsigned first = (backwards ? WARPS - 1 - i : i) * WARP;
            do {
                for (threadIdx.x = first; threadIdx.x < first + WARP; threadIdx.x++)
                    if (!threads[threadIdx.x].has_ended)
                        hand_over(scheduler, threads[threadIdx.x].resume);
            } while (release(first, WARP));
        }
    } while (release(0, BLOCK_THREADS));

    for (const Thread &thread : threads)
        if (!thread.has_ended) {
            fprintf(stderr, "the threads of kernel %d wait at different barriers\n",
                    running->kernel);
            abort();
        }
}

} // namespace

void meet(int group) {
    threads[threadIdx.x].waits_for = group;
    hand_over(threads[threadIdx.x].resume, scheduler);
}

void emulate_launch(const GraphNode *node) {
    running = node;
    for (blockIdx.x = node->blocks; blockIdx.x-- > 0;)
        run_block(blockIdx.x % 2);
}
