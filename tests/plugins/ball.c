/* A soft ball with a known picture. The environment picks a mistake for it to make (BALL_FAULT) and what it declares
 * (BALL_FLAGS, BALL_SIZE, BALL_MARGIN). ball.cu builds the same for GPUs. */
#include <plait/renderer.h>

#include <stdio.h>
#include <stdlib.h>

#ifndef BALL_BLUE
#define BALL_BLUE 0.25f
#endif
#ifndef BALL_VERSION
#define BALL_VERSION PLAIT_RENDERER_VERSION
#endif

// clang-format off
#define FAULTS(each)                                                                                                   \
    each(none) each(alpha_never) each(alpha_twice) each(depth_times_alpha) each(ray_depth) each(depth_scale)           \
    each(flip_x) each(flip_y) each(flip_z) each(focal) each(centered) each(rectangle) each(seams) each(outside)        \
    each(unwritten) each(not_a_number) each(small_bounds) each(one_eye) each(stream) each(opaque) each(failure)       \
    each(alpha_255)
// clang-format on
#define AS_MEMBER(name) FAULT_##name,
#define AS_TEXT(name) #name,

typedef enum ball_fault {
    FAULTS(AS_MEMBER) FAULT_COUNT
} ball_fault;

typedef struct ball_view {
    plait_camera camera;
    plait_image image;
    ball_fault fault;
} ball_view;

static ball_fault chosen_fault(void)
{
    static const char *const names[] = {FAULTS(AS_TEXT)};
    const char *name = getenv("BALL_FAULT");
    for (int fault = 0; name && fault < FAULT_COUNT; fault++)
        if (strcmp(name, names[fault]) == 0)
            return (ball_fault)fault;
    if (name)
        abort();
    return FAULT_none;
}

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* Of radius 0.5 at the origin. Its depth is that of the ray's point nearest the centre. */
PLAIT_INLINE plait_pixel trace(const ball_view *view, int x, int y)
{
    ball_fault fault = view->fault;
    const plait_view *whole = &view->camera.view;
    float ray[3];
    plait_camera_ray(&view->camera, (float)(fault == FAULT_flip_x ? whole->width - 1 - x : x) + 0.5f,
                     (float)(fault == FAULT_flip_y ? whole->height - 1 - y : y) + 0.5f, ray);
    const float *eye = whole->position;
    float speed = sqrtf(ray[0] * ray[0] + ray[1] * ray[1] + ray[2] * ray[2]);
    float depth = -(ray[0] * eye[0] + ray[1] * eye[1] + ray[2] * eye[2]) / (speed * speed);
    float point[3] = {eye[0] + depth * ray[0], eye[1] + depth * ray[1], eye[2] + depth * ray[2]};
    float room = 1.0f - 4.0f * (point[0] * point[0] + point[1] * point[1] + point[2] * point[2]);
    depth = fault == FAULT_flip_z ? -depth : depth;
    float alpha = depth > 0.0f ? plait_clamp(2.0f * room, 0.0f, 1.0f) : 0.0f;
    alpha = fault == FAULT_opaque ? 1.0f : alpha;
    float weight = fault == FAULT_alpha_never ? ceilf(alpha) : fault == FAULT_alpha_twice ? alpha * alpha : alpha;
    weight = fault == FAULT_not_a_number ? weight * sqrtf(room) : weight;
    depth *= fault == FAULT_depth_times_alpha ? alpha : fault == FAULT_ray_depth ? speed : 1.0f;
    depth *= fault == FAULT_depth_scale ? 2.0f : 1.0f;
    alpha *= fault == FAULT_alpha_255 ? 255.0f : 1.0f;
    plait_pixel pixel = {weight * (0.75f + 0.2f * sinf(8.0f * point[0])),
                         weight * (0.5f + 0.2f * sinf(8.0f * point[1])), weight * BALL_BLUE, alpha, depth};
    return pixel;
}

PLAIT_INLINE void draw_pixel(const ball_view *view, int column, int row)
{
    plait_rect rect = view->image.rect;
    int x = rect.x + column;
    int y = rect.y + row;
    plait_pixel pixel = view->fault == FAULT_rectangle ? trace(view, column, row) : trace(view, x, y);
    /* As a screen-space pass would, which finds nothing beyond the rectangle. */
    if (view->fault == FAULT_seams && (row == 0 || row == rect.height - 1))
        pixel.red *= 0.5f;
    if (view->fault != FAULT_unwritten || pixel.alpha > 0.0f)
        plait_store(&view->image, x, y, pixel);
    if (view->fault == FAULT_outside && row == 0 && y > 0)
        plait_store(&view->image, x, y - 1, pixel);
}

#ifdef __CUDACC__
static __global__ void draw_kernel(const ball_view view)
{
    for (int column = threadIdx.x; column < view.image.rect.width; column += blockDim.x)
        draw_pixel(&view, column, blockIdx.x);
}

static void draw(const plait_device *device, ball_view *view)
{
    cudaStream_t stream = view->fault == FAULT_stream ? NULL : (cudaStream_t)device->stream;
    draw_kernel<<<view->image.rect.height, 128, 0, stream>>>(*view);
}
#define BALL_RUNS_ON PLAIT_RUNS_ON_CUDA
#else
static void draw(const plait_device *device, ball_view *view)
{
    (void)device;
    for (int row = 0; row < view->image.rect.height; row++)
        for (int column = 0; column < view->image.rect.width; column++)
            draw_pixel(view, column, row);
}
#define BALL_RUNS_ON PLAIT_RUNS_ON_CPU
#endif

static bool render(const plait_job *job, plait_error *error)
{
    for (int index = 0; index < job->view_count; index++) {
        ball_view view = {job->cameras[index], job->targets[index].image, chosen_fault()};
        int size = setting("BALL_SIZE");
        if (view.fault == FAULT_failure ||
            (size && (view.camera.view.width != size || view.camera.view.height != size)))
            return snprintf(error->message, sizeof error->message, "the ball is flat") < 0;
        if (view.fault == FAULT_one_eye)
            view.camera = job->cameras[0];
        for (int axis = 0; axis < 2; axis++) {
            view.camera.focal[axis] *= view.fault == FAULT_focal ? 0.5f : 1.0f;
            if (view.fault == FAULT_centered || setting("BALL_FLAGS") & PLAIT_CENTERED)
                view.camera.center[axis] = 0.5f * (float)(axis ? view.camera.view.height : view.camera.view.width);
        }
        if (view.image.rect.width > 0)
            draw(job->device, &view);
    }
    return true;
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)user, (void)request, (void)error;
    for (int axis = 0; axis < 3; axis++) {
        asset->bounds.max[axis] = chosen_fault() == FAULT_small_bounds && axis == 2 ? 0.3f : 0.5f;
        asset->bounds.min[axis] = -0.5f;
    }
    asset->state_bytes = 4;
    return true;
}

/* The environment outlives each copy of this library, so a test can watch it. */
static void close_workspace(const plait_device *device, void *workspace)
{
    (void)device, (void)workspace;
    if (getenv("BALL_CLOSED"))
        setenv("BALL_CLOSED", "yes", 1);
}

const plait_renderer *plait_plugin(void)
{
    static plait_renderer renderer = {.version = BALL_VERSION, .size = sizeof renderer, .name = "ball"};
    renderer.flags = BALL_RUNS_ON | (unsigned)setting("BALL_FLAGS");
    renderer.margin = setting("BALL_MARGIN");
    renderer.fixed_size[0] = renderer.fixed_size[1] = setting("BALL_SIZE");
    renderer.load = load;
    renderer.close = close_workspace;
    renderer.render = render;
    return &renderer;
}
