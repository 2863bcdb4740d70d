#include "sim/camera.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <stdlib.h>
#include <string.h>

const char *const camera_keys[CAMERAS] = {"head_image", "wrist_image"};

static const struct {
    int height, width;
    int samples, shadow_side, slices;
} looks[LOOKS] = {
    [LOOK_CAMERA] = {CAMERA_SIDE, CAMERA_SIDE, 0, 0, 8},
    [LOOK_FILM] = {FILM_HEIGHT, FILM_WIDTH, 4, 1024, 20},
};

struct Canvas {
    const World *world;
    mjrRect area;
    mjvScene scene;
    mjrContext context;
    uint8_t *upside_down;
};

// Episodes already have a thread each, so Mesa needs none of its own.
__attribute__((constructor)) static void keep_mesa_on_its_caller(void) {
    setenv("LP_NUM_THREADS", "0", false);
}

static EGLDisplay headless_display(void) {
    return eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
}

static void stop_graphics(void *context) {
    eglDestroyContext(headless_display(), context);
    eglReleaseThread();
}

tops_status graphics_start(Arena *arena, tops_error *error) {
    EGLDisplay display = headless_display();
    EGLContext context = EGL_NO_CONTEXT;
    if (eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API))
        context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
    if (!context || !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        return FAIL(
            error, TOPS_ERROR_UNSUPPORTED,
            "cannot draw without a display (EGL error %#x): install Mesa's EGL and llvmpipe",
            eglGetError());
    arena_defer(arena, stop_graphics, context);
    return arena_check(arena, error);
}

static void close_canvas(void *handle) {
    Canvas *canvas = handle;
    mjr_freeContext(&canvas->context);
    mjv_freeScene(&canvas->scene);
}

tops_status canvas_open(Arena *arena, const World *world, Look look, Canvas **canvas,
                        tops_error *error) {
    mjrRect area = {0, 0, looks[look].width, looks[look].height};
    Canvas *self = NEW(arena, Canvas, 1);
    uint8_t *upside_down = NEW(arena, uint8_t, 3L * area.height * area.width);
    TRY(arena_check(arena, error));
    *self = (Canvas){world, area, .upside_down = upside_down};
    arena_defer(arena, close_canvas, self);
    TRY(arena_check(arena, error));

    mjVisual *visual = &world->model->vis; // read only while the context is made
    visual->global.offheight = area.height;
    visual->global.offwidth = area.width;
    visual->quality.offsamples = looks[look].samples;
    visual->quality.shadowsize = looks[look].shadow_side;
    visual->quality.numslices = looks[look].slices;
    visual->quality.numstacks = looks[look].slices / 2;
    mjv_makeScene(world->model, &self->scene, (int)world->model->ngeom);
    mjr_makeContext(world->model, &self->context, mjFONTSCALE_50);
    *canvas = self;
    return TOPS_OK;
}

void canvas_draw(Canvas *canvas, const char *camera, uint8_t *pixels) {
    const World *world = canvas->world;
    mjvCamera eye = {.type = mjCAMERA_FIXED,
                     .fixedcamid = mj_name2id(world->model, mjOBJ_CAMERA, camera)};
    mjvOption options;
    mjv_defaultOption(&options);
    mjv_updateScene(world->model, world->data, &options, NULL, &eye, mjCAT_ALL, &canvas->scene);
    mjr_setBuffer(mjFB_OFFSCREEN, &canvas->context);
    mjr_render(canvas->area, &canvas->scene, &canvas->context);
    mjr_readPixels(canvas->upside_down, NULL, canvas->area, &canvas->context);
    int64_t height = canvas->area.height, stride = 3L * canvas->area.width;
    for (int64_t row = 0; row < height; row++)
        memcpy(pixels + row * stride, canvas->upside_down + (height - 1 - row) * stride, stride);
}
