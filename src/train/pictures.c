#include "train/pictures.h"

#include <string.h>

tops_status pictures_open(Arena *arena, const Backend *backend, const Demos *demos, int64_t slots,
                          PictureStore *store, tops_error *error) {
    *store = (PictureStore){demos, .slots = slots};
    int cameras = demos->camera_count;
    int64_t bytes = picture_bytes(demos);
    if ((size_t)(demos->frames * cameras * bytes) > backend->room()) {
        store->mailbox = (uint8_t *)backend->alloc(arena, MEMORY_MAILBOX,
                                                   2 * slots * bytes / (int64_t)sizeof(float));
        return arena_check(arena, error);
    }
    store->shared = NEW(arena, const uint8_t *, demos->count * cameras);
    for (int64_t i = 0; i < demos->count * cameras && !arena->failed; i++) {
        const Demo *demo = &demos->demos[i / cameras];
        store->shared[i] = backend->share(arena, demo->pixels[i % cameras], demo->frames * bytes);
    }
    return arena_check(arena, error);
}

const uint8_t *pictures_offer(const PictureStore *store, Sample sample, int camera, int64_t number,
                              int64_t slot) {
    const Demos *demos = store->demos;
    int64_t bytes = picture_bytes(demos);
    if (store->mailbox)
        return memcpy(store->mailbox + (number % 2 * store->slots + slot) * bytes,
                      sample_picture(demos, sample, camera), bytes);
    return store->shared[(sample.demo - demos->demos) * demos->camera_count + camera] +
           sample.frame * bytes;
}
