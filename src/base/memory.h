// Living within `ulimit -d` and `ulimit -v`, which count memory that is reserved and never touched.
#pragma once

#include <stdint.h>

#define MIB ((int64_t)1 << 20)
#define NO_MEMORY_LIMIT INT64_MAX

// OpenBLAS reserves one for each core as it loads, and one more for each thread that is inside it.
#define BLAS_BUFFER_BYTES (128 * MIB)

#define LIMITED_STACK_BYTES (2 * MIB) // of each of the command's OpenMP threads, under a limit

int64_t memory_limit(void); // the lower of the two, in bytes

// The bytes that tops may still take. Some are held back for the libraries, which do not all
// survive a failed allocation.
int64_t memory_room(void);
