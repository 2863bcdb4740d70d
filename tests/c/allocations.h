// Counting allocations, through AddressSanitizer's hooks.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static atomic_int allocations;

static void count_allocation(const volatile void *block, size_t size) {
    (void)block, (void)size;
    allocations++;
}

static void ignore_free(const volatile void *block) {
    (void)block;
}

__attribute__((weak)) int
install_hooks(void (*)(const volatile void *, size_t),
              void (*)(const volatile void *)) __asm__("__sanitizer_install_malloc_and_free_hooks");

// False in a build without the sanitizer.
static bool start_counting_allocations(void) {
    return install_hooks && install_hooks(count_allocation, ignore_free);
}
