// A block's threads, as coroutines that take turns on one core.
#pragma once

struct Index {
    unsigned x;
};

extern Index threadIdx, blockIdx;

// Waits for the others of this thread's group of that size.
void meet(int group);
