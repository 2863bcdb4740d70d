// Pictures of a world, drawn with no display. A canvas belongs to the thread that opened it.
#pragma once

#include "sim/world.h"

enum { CAMERAS = 2, CAMERA_SIDE = 96, CAMERA_BYTES = CAMERA_SIDE * CAMERA_SIDE * 3 };
enum { FILM_HEIGHT = 288, FILM_WIDTH = 384, FILM_BYTES = FILM_HEIGHT * FILM_WIDTH * 3 };

extern const char *const camera_keys[CAMERAS];

// The robot's cameras are drawn plainly, for speed. A film has shadows and smooth edges.
typedef enum { LOOK_CAMERA, LOOK_FILM, LOOKS } Look;

#define FILM_CAMERA "onlooker"

typedef struct Canvas Canvas;

// Gives this thread OpenGL until the arena is freed. Call it once, before any canvas_open.
tops_status graphics_start(Arena *arena, tops_error *error);

tops_status canvas_open(Arena *arena, const World *world, Look look, Canvas **canvas,
                        tops_error *error);

// Writes upright RGB.
void canvas_draw(Canvas *canvas, const char *camera, uint8_t *pixels);
