// The demonstrations' pictures, where the device can read them. They stay in its memory if they
// fit, and otherwise each batch's are passed through a mailbox.
#pragma once

#include "nn/network.h"
#include "train/samples.h"

typedef struct {
    const Demos *demos;
    const uint8_t **shared; // (demonstrations, cameras); or:
    uint8_t *mailbox;       // (2, slots) pictures, since one batch is drawn while another is read
    int64_t slots;
} PictureStore;

// A batch shows `slots` pictures.
tops_status pictures_open(Arena *arena, const Backend *backend, const Demos *demos, int64_t slots,
                          PictureStore *store, tops_error *error);

// The address from which the update of that number can read the sample's picture.
const uint8_t *pictures_offer(const PictureStore *store, Sample sample, int camera, int64_t number,
                              int64_t slot);
