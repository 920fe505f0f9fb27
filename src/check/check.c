/* Finds the contracts that a renderer breaks, with no knowledge of what it should draw: the same thing seen through
 * different cameras and rectangles must agree with itself. A mistake that would confuse later steps ends the check. */
#include "check/check.h"

#include "base/geometry.h"
#include "check/measures.h"
#include "scene/camera.h"

#include <cglm/cglm.h>
#include <stdlib.h>

/* Mismatches of colour. A wrong camera is far above the first, even after what resampling adds. */
#define POOR_MATCH 0.2f
#define CLEARLY_BETTER 0.5f
/* Lamps may be brighter, but not most of a picture. */
#define MOST_BRIGHTNESS 8.0f

enum {
    /* Rounding may flip a hard edge in a few pixels. */
    TOLERATED_PIXELS = 8
};

typedef struct checking {
    probe probe;
    const plait_notes *findings;
    int count;
    bool stopped;
    bool trusts_depth;
    plait_camera_desc camera;
    bool framed; /* the camera was chosen to show the element's box */
    plait_view view;
    picture front;
    picture others[2];
} checking;

#define report(self, ...) ((self)->count++, note((self)->findings, __VA_ARGS__))
#define report_and_stop(self, ...) (report(self, __VA_ARGS__), (self)->stopped = true)

static bool draw(checking *self, plait_view view, picture *result, plait_error *error)
{
    return probe_draw(&self->probe, &view, 1, PROBE_WHOLE, result, error);
}

/* About an axis of the camera's own. */
static plait_view turned(plait_view view, float degrees, float x, float y)
{
    versor before = {view.rotation[0], view.rotation[1], view.rotation[2], view.rotation[3]};
    versor turn;
    versor after;
    glm_quat(turn, glm_rad(degrees), x, y, 0.0f);
    glm_quat_mul(before, turn, after);
    memcpy(view.rotation, after, sizeof view.rotation);
    return view;
}

static plait_view view_of(plait_camera_desc camera, float widening)
{
    plait_view view;
    camera_views(camera, PROBE_WIDTH, PROBE_HEIGHT, 1, &view);
    for (int side = 0; side < 4; side++)
        view.tangents[side] *= widening;
    return view;
}

static void check_writes(checking *self, const picture *drawn)
{
    if (drawn->outside)
        report_and_stop(self,
                        "it writes outside the rectangle (%d pixels), over what other devices draw. Loop over "
                        "target.image.rect and use plait_store, or declare PLAIT_WHOLE_VIEWS",
                        drawn->outside);
    else if (drawn->unwritten)
        report_and_stop(self,
                        "it leaves %d pixels of the rectangle unwritten, so earlier frames would show there. Store "
                        "empty pixels too",
                        drawn->unwritten);
    else if (drawn->not_finite)
        report_and_stop(self,
                        "%d pixels have NaN or infinity. The usual causes are dividing by an alpha of 0 and the root "
                        "of a negative number; an empty pixel is all 0",
                        drawn->not_finite);
}

static bool check_stream(checking *self, plait_error *error)
{
    if (device_is_cpu(self->probe.device))
        return true;
    /* The first calls load kernels, which waits for the GPU. They also leave another view in any buffers. */
    plait_view aside = turned(self->view, 12.0f, 0.0f, 1.0f);
    for (int round = 0; round < 2; round++)
        if (!draw(self, aside, &self->others[0], error))
            return false;
    self->probe.crowds_gpu = true;
    bool done = draw(self, self->view, &self->others[0], error);
    self->probe.crowds_gpu = false;
    if (!done || !draw(self, self->view, &self->others[1], error) || !draw(self, self->view, &self->front, error))
        return false;
    int noise = count_different(&self->front, &self->others[1], PROBE_WHOLE);
    int different = count_different(&self->front, &self->others[0], PROBE_WHOLE);
    if (different > TOLERATED_PIXELS && different > 2 * noise)
        report_and_stop(self, "it works on a stream other than the one given, so its picture is read before it is "
                              "done. Launch on device->stream (Python: view.stream), or, for the default stream, "
                              "declare PLAIT_DEFAULT_STREAM (Python: default_stream=True)");
    return true;
}

static bool check_picture(checking *self, plait_error *error)
{
    if (!draw(self, self->view, &self->front, error))
        return false;
    check_writes(self, &self->front);
    if (self->stopped)
        return true;
    bool empty = self->front.covered <= TOLERATED_PIXELS;
    if (!draw(self, empty ? turned(self->view, 180.0f, 0.0f, 1.0f) : self->view, &self->others[0], error))
        return false;
    if (empty && self->others[0].covered > TOLERATED_PIXELS)
        report_and_stop(self, "the z axis is flipped: it draws what is behind the camera. An OpenCV camera looks along "
                              "+z and an OpenGL one along -z; take the other matrix");
    else if (empty)
        report_and_stop(self, "it draws nothing. Give it bounds, or check a scene whose camera sees it");
    else if (count_different(&self->front, &self->others[0], PROBE_WHOLE) > TOLERATED_PIXELS)
        report_and_stop(self, "the same view comes out differently twice, so eyes and bands will differ. Seed random "
                              "numbers from the pixel and the frame number");
    return true;
}

static bool check_alpha(checking *self, plait_error *error)
{
    (void)error;
    if (2 * self->front.overfull > self->front.covered) {
        report_and_stop(self, "its alpha is far above 1, so soft edges will be opaque. Divide it by 255, with any "
                              "colours that are as large, or return bytes. If that is its depth, the order is colour, "
                              "alpha, depth (Python: return color, None, depth)");
        return true;
    }
    float brightness = median_brightness(&self->front);
    if (brightness > MOST_BRIGHTNESS) {
        report_and_stop(self, "its colours are around %.0f, and white is 1. Divide them by 255, or return bytes",
                        brightness);
        return true;
    }
    float power = color_power_of_alpha(&self->front);
    float too_bright = share_brighter_than_alpha(&self->front);
    bool only_adds_light = true;
    for (int y = 0; y < PROBE_HEIGHT; y++)
        for (int x = 0; x < PROBE_WIDTH; x++)
            only_adds_light &= self->front.pixels[y][x].alpha == 0.0f;
    if (!only_adds_light && (isnan(power) ? too_bright > 0.5f : power < 0.35f && too_bright > 0.01f))
        report(self, "alpha is never applied, or a background is baked in: colour does not fade with alpha, so edges "
                     "will glow. Draw over black, and multiply colour by alpha or declare PLAIT_STRAIGHT_ALPHA "
                     "(Python: straight_alpha=True)");
    if (power > 1.65f)
        report(self, "alpha is applied twice: colour fades with its square, so edges will be dark. What volume "
                     "rendering and splatting accumulate is already multiplied; don't multiply again, nor declare "
                     "straight alpha");
    self->trusts_depth = !(depth_power_of_alpha(&self->front) > 0.5f);
    if (!self->trusts_depth)
        report(self, "depth is multiplied by alpha, so thin parts come too near. Divide the accumulated depth by alpha "
                     "(gsplat: \"RGB+ED\")");
    if (isnan(median_depth(&self->front)))
        report_and_stop(self, "its depth is 0 or negative. Depth is the distance in front of the camera, above 0; if "
                              "there is none, declare PLAIT_NO_DEPTH (Python: return None for it)");
    /* That is where plait puts a renderer that has neither depth nor bounds. */
    self->trusts_depth &= !(median_depth(&self->front) >= PLAIT_HALF_MAX);
    return true;
}

/* Turning a camera on the spot keeps its rays, so the pictures are warps of each other whatever the depths. */
static bool check_axes(checking *self, plait_error *error)
{
    float degrees = 0.4f * glm_deg(atanf(0.5f * (self->view.tangents[3] - self->view.tangents[2])));
    if (!draw(self, turned(self->view, 1.5f * degrees, 0.0f, 1.0f), &self->others[0], error) ||
        !draw(self, turned(self->view, degrees, 1.0f, 0.0f), &self->others[1], error))
        return false;
    float errors[4] = {0.0f};
    int best = 0;
    for (int flips = 0; flips < 4; flips++) {
        for (int turn = 0; turn < 2; turn++)
            errors[flips] += compare_views(&self->front, &self->others[turn], (warp){{flips & 1, flips & 2}}).color / 2;
        best = errors[flips] < errors[best] ? flips : best;
    }
    static const char *const flipped[] = {NULL, "the x axis is", "the y axis is", "the x and y axes are"};
    mismatch sideways = compare_views(&self->front, &self->others[0], (warp){{false, false}});
    bool bends = sideways.axis_depth > 0.005f && median_depth(&self->front) < PLAIT_HALF_MAX;
    bool keeps_depth = bends && sideways.ray_depth < 0.25f * sideways.axis_depth;
    if (best > 0 && errors[best] < CLEARLY_BETTER * errors[0])
        report_and_stop(self,
                        "%s flipped in the picture. Row 0 is the top; OpenCV's camera has x right and y down, and "
                        "OpenGL's has y up",
                        flipped[best]);
    else if (errors[0] > POOR_MATCH + resampling_mismatch(&self->front))
        report_and_stop(self, "the picture does not turn with the camera. Look for a matrix that is transposed or "
                              "inverted, or a focal length of its own");
    else if (keeps_depth && median_depth(&self->front) == median_depth(&self->others[0]))
        report_and_stop(self, "its depth is one fixed number, so it will follow the head like a mask. Give each pixel "
                              "its own, or declare PLAIT_NO_DEPTH (Python: return None for it) and give bounds");
    else if (keeps_depth)
        report(self, "depth is the distance along the ray, not along the view axis, so flat things will bend. Leave "
                     "ray directions unnormalised, or declare PLAIT_RAY_DISTANCE (Python: ray_distance=True)");
    else if (bends && sideways.shortened_depth < 0.25f * sideways.axis_depth)
        report(self,
               "depth is converted from the ray to the view axis once too often, so flat things will bend. If it is "
               "along the axis already, don't declare PLAIT_RAY_DISTANCE (Python: ray_distance=True)");
    return true;
}

static bool check_frustum(checking *self, plait_error *error)
{
    /* By whole pixels, as a headset's eyes are off centre. */
    const float shifts[2] = {24.0f, 12.0f};
    plait_view view = self->view;
    for (int side = 0; side < 4; side++)
        view.tangents[side] += shifts[side / 2] / self->front.camera.focal[side / 2];
    if (!draw(self, view, &self->others[0], error))
        return false;
    if (compare_views(&self->front, &self->others[0], (warp){{false, false}}).color > 0.4f * POOR_MATCH)
        report(self, "it ignores an off-centre frustum, which every headset has. Use the camera's centre (cx, cy), or "
                     "declare PLAIT_CENTERED (Python: centered=True)");
    return true;
}

static bool check_rectangles(checking *self, plait_error *error)
{
    const int edge = 6;
    const plait_rect rects[] = {{0, 0, PROBE_WIDTH, PROBE_HEIGHT / 2}, {64, 56, 96, 48}};
    for (int index = 0; index < COUNT_OF(rects) && !(self->probe.renderer->flags & PLAIT_WHOLE_VIEWS); index++) {
        plait_rect rect = rects[index];
        if (!probe_draw(&self->probe, &self->view, 1, rect, &self->others[0], error))
            return false;
        check_writes(self, &self->others[0]);
        if (self->stopped)
            break;
        if (count_different(&self->front, &self->others[0], rect) <= TOLERATED_PIXELS)
            continue;
        plait_rect inside = {rect.x + edge, rect.y + edge, rect.width - 2 * edge, rect.height - 2 * edge};
        if (count_different(&self->front, &self->others[0], inside) <= TOLERATED_PIXELS)
            report(self, "there will be seams between bands: pixels at a rectangle's edge differ from the whole "
                         "view's. Declare the `margin` that its screen-space passes need");
        else
            report(self, "it ignores the rectangle, or derives something from it: a part differs from the whole view. "
                         "Count pixels from the view's corner, and take seeds, exposure and detail from the whole "
                         "view; or declare PLAIT_WHOLE_VIEWS (Python: parts=False)");
        break;
    }
    return true;
}

static bool check_bounds(checking *self, plait_error *error)
{
    const probe *source = &self->probe;
    plait_camera_desc camera = camera_framing(affine_box(source->element.to_world, &source->bounds), 1.0f);
    float distance = glm_vec3_distance(camera.position, camera.look_at);
    int beside = 0;
    for (int axis = 0; axis < 3 && box_is_finite(&source->bounds); axis++) {
        glm_vec3_copy(camera.look_at, camera.position);
        camera.position[axis] += 3.0f * distance;
        if (!draw(self, view_of(camera, 0.5f), &self->others[0], error))
            return false;
        beside += count_beside_box(&self->others[0], source->element.to_object, &source->bounds);
    }
    if (beside > TOLERATED_PIXELS)
        report(self, "its bounds are too small: it draws beside them, and plait would cut that off. Widen them; they "
                     "are in the element's own axes, before `up` and its placement");
    return true;
}

/* Looks for the scale of the depths that explains best how the picture shifts between two eyes. */
static bool check_eyes(checking *self, plait_error *error)
{
    const float shift_pixels = 12.0f;
    const float tolerated_ratio = 1.25f;
    /* From afar, so that a depth taken from the box is nearly right. */
    plait_camera_desc camera = self->camera;
    if (self->framed)
        glm_vec3_lerp(camera.look_at, camera.position, 3.0f, camera.position);
    plait_view eyes[2] = {view_of(camera, self->framed ? 0.4f : 1.0f)};
    plait_camera left;
    if (!camera_from_view(eyes, &left, error))
        return false;
    float distance = self->framed ? glm_vec3_distance(camera.position, camera.look_at) : median_depth(&self->front);
    eyes[1] = eyes[0];
    for (int axis = 0; axis < 3; axis++)
        eyes[1].position[axis] += left.to_world[axis][0] * shift_pixels * distance / left.focal[0];
    if (!probe_draw(&self->probe, eyes, 2, PROBE_WHOLE, self->others, error))
        return false;
    float depth_ratio = median_depth(&self->others[0]) / distance;
    float own_error = compare_views(&self->others[0], &self->others[1], (warp){.parallax = 1.0f}).color;
    float best_error = own_error;
    float best = 1.0f;
    for (int step = -24; step <= 48 && !isnan(depth_ratio); step++) {
        float parallax = depth_ratio * (float)step / shift_pixels;
        float tried = compare_views(&self->others[0], &self->others[1], (warp){.parallax = parallax}).color;
        best = tried < best_error ? parallax : best;
        best_error = plait_min(tried, best_error);
    }
    if (own_error < 0.02f || best_error > CLEARLY_BETTER * own_error ||
        (best > 1 / tolerated_ratio && best < tolerated_ratio))
        return true;
    if (best > 0.0f)
        report(self,
               "the eyes disagree with their own depth: it is %.2g times what their parallax shows. Depth is in the "
               "same unit as the camera's position: not normalised, inverted or from a z-buffer",
               best);
    else
        report(self, "the eyes disagree with their own depth: they are the same picture, or swapped. Draw each view "
                     "from its own camera's position");
    return true;
}

static void choose_camera(checking *self, const plait_scene *scene, int element)
{
    plait_box box = box_empty();
    self->framed = !scene->has_camera && scene_element_box(&scene->elements.items[element], true, &box);
    self->camera = scene->has_camera ? scene->camera : camera_framing(box, 1.0f);
    self->view = view_of(self->camera, 1.0f);
    /* Centred, so that a mistake with the frustum shows only in its own step. */
    for (int side = 0; side < 4; side += 2) {
        self->view.tangents[side + 1] = 0.5f * (self->view.tangents[side + 1] - self->view.tangents[side]);
        self->view.tangents[side] = -self->view.tangents[side + 1];
    }
}

int check_here(plait_scene *scene, int element, const char *devices, const plait_notes *findings, plait_error *error)
{
    static bool (*const steps[])(checking *, plait_error *) = {check_stream, check_picture, check_alpha,
                                                               check_axes,   check_frustum, check_rectangles,
                                                               check_bounds, check_eyes};
    checking *self = allocate(1, sizeof *self, error);
    if (!self)
        return -1;
    self->findings = findings;
    bool done = probe_open(&self->probe, scene, element, devices, error);
    if (done)
        choose_camera(self, scene, element);
    for (int step = 0; done && !self->stopped && step < COUNT_OF(steps); step++)
        done = (steps[step] == check_eyes && !self->trusts_depth) || steps[step](self, error);
    int count = done ? self->count : -1;
    probe_close(&self->probe);
    free(self);
    return count;
}
