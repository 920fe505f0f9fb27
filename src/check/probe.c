#include "check/probe.h"

#include "adapt/fence.h"
#include "check/gpu_crowd.h"
#include "layer/convert_math.h"
#include "layer/image.h"
#include "scene/camera.h"

/* A view lies in the middle of a canvas, so that stray writes land in the probe's own memory. */
enum {
    SIDE_PIXELS = 32,
    CANVAS_WIDTH = PROBE_WIDTH + 2 * SIDE_PIXELS,
    CANVAS_HEIGHT = 3 * PROBE_HEIGHT,
    MOST_VIEWS = 2,
    MOST_GROWTHS = 16,
    REPORT_BYTES = 256,
    /* Words of this byte are a float that no renderer would store. */
    POISON_BYTE = 0xfe,
};

#define POISON (POISON_BYTE * 0x01010101u)
#define CANVAS ((plait_rect){-SIDE_PIXELS, -PROBE_HEIGHT, CANVAS_WIDTH, CANVAS_HEIGHT})
#define CANVAS_BYTES image_bytes(CANVAS, PLAIT_FORMAT_FLOAT)
#define TARGET_BYTES (MOST_VIEWS * CANVAS_BYTES)

const device *probe_open_device(device_list *list, const plait_scene *scene, const char *devices, unsigned flags,
                                plait_error *error)
{
    if (!device_list_open(devices, &scene->notes, list, error))
        return NULL;
    if (!(flags & PLAIT_RUNS_ON_CUDA) && list->automatic && !device_list_add_cpu(list, error))
        return NULL;
    for (int index = 0; index < list->count; index++)
        if (flags & (device_is_cpu(list->items[index]) ? PLAIT_RUNS_ON_CPU : PLAIT_RUNS_ON_CUDA))
            return list->items[index];
    error_set(error, false, "it runs only on %s, and none is among the devices",
              flags & PLAIT_RUNS_ON_CPU ? "the CPU" : "a CUDA GPU");
    return NULL;
}

bool probe_open(probe *self, const plait_scene *scene, int element, const char *devices, plait_error *error)
{
    const scene_element *source = &scene->elements.items[element];
    const plait_renderer *renderer = &source->asset->renderer->callbacks;
    *self = (probe){.scene = scene, .renderer = renderer, .element = source->public, .bounds = source->public.bounds};
    if (renderer->update && !renderer->update(&self->element, 0.0, error))
        return false;
    if (renderer->bounds)
        renderer->bounds(&self->element, &self->bounds);
    self->device = probe_open_device(&self->devices, scene, devices, renderer->flags, error);
    self->entered = self->device && self->device->backend->enter(self->device, error);
    if (!self->entered)
        return false;
    const plait_device *public = &self->device->public;
    self->targets = (device_buffer){.owner = self->device};
    self->on_host = (device_buffer){.owner = self->device, .on_host = true};
    if (!buffer_reserve(&self->targets, TARGET_BYTES, error) ||
        !buffer_reserve(&self->on_host, REPORT_BYTES + 2 * TARGET_BYTES, error))
        return false;
    memset(self->on_host.memory, POISON_BYTE, self->on_host.bytes);
    self->attached =
        !renderer->attach || renderer->attach(self->element.asset, public, &self->element.attachment, error);
    self->opened =
        self->attached && (!renderer->open || renderer->open(renderer->user, public, &self->workspace, error));
    return self->opened;
}

void probe_close(probe *self)
{
    if (self->entered) {
        self->device->backend->finish(self->device, NULL);
        if (self->attached && self->renderer->detach)
            self->renderer->detach(&self->device->public, self->element.attachment);
        if (self->opened && self->renderer->close)
            self->renderer->close(&self->device->public, self->workspace);
        buffer_release(&self->targets);
        buffer_release(&self->on_host);
        self->device->backend->leave(self->device);
    }
    device_list_close(&self->devices);
}

static char *results(const probe *self)
{
    return self->on_host.memory + REPORT_BYTES + TARGET_BYTES;
}

static bool run_once(probe *self, const plait_job *job, plait_error *error)
{
    const device *own = self->device;
    const device_backend *backend = own->backend;
    *job->overflow = 0;
    if (!backend->copy(own, self->targets.memory, self->on_host.memory + REPORT_BYTES, TARGET_BYTES, error) ||
        !backend->finish(own, error))
        return false;
    bool done = true;
    ON_CUDA(done = !self->crowds_gpu || gpu_crowd(own->public.multiprocessors, error));
    if (done)
        error_set(error, false, "the renderer gave no reason");
    /* Otherwise work on any stream counts, so that one mistake does not pass for others. An adapter reads what the
     * renderer made before `render` returns. */
    ON_CUDA(fence_set_draining(!self->crowds_gpu));
    done = done && self->renderer->render(job, error);
    ON_CUDA(fence_set_draining(false));
    ON_CUDA(done = done && (device_is_cpu(own) || self->crowds_gpu || gpu_drain(error)));
    done = done && backend->copy(own, results(self), self->targets.memory, TARGET_BYTES, error) &&
           backend->finish(own, error);
    ON_CUDA(done = (device_is_cpu(own) || gpu_drain(done ? error : NULL)) && done);
    return done;
}

static bool run(probe *self, const plait_job *job, plait_error *error)
{
    for (int attempt = 0; run_once(self, job, error); attempt++) {
        if (!*job->overflow)
            return true;
        if (!self->renderer->grow || attempt == MOST_GROWTHS)
            return fail(error, "the renderer reports an overflow that `grow` does not mend");
        if (!self->renderer->grow(job->device, self->workspace, *job->overflow, error))
            return false;
    }
    return false;
}

/* plait_store leaves -0 for a colour that was NaN, and the farthest depth for a depth that was. */
static bool is_finite_pixel(plait_pixel pixel)
{
    const float colors[] = {pixel.red, pixel.green, pixel.blue, pixel.alpha};
    for (int channel = 0; channel < COUNT_OF(colors); channel++)
        if (!(fabsf(colors[channel]) < 1e30f) || plait_float_bits(colors[channel]) == plait_float_bits(-0.0f))
            return false;
    return pixel.alpha == 0.0f || fabsf(pixel.depth) < 1e30f;
}

static void read_picture(const probe *self, int view, plait_rect drawn, picture *result)
{
    plait_image canvas = image_at(results(self) + view * CANVAS_BYTES, CANVAS, PLAIT_FORMAT_FLOAT);
    const plait_camera *camera = &result->camera;
    convert_task conversion = {
        canvas, self->renderer->flags, {camera->focal[0], camera->focal[1]}, {camera->center[0], camera->center[1]}};
    for (int y = CANVAS.y; y < CANVAS.y + CANVAS.height; y++)
        for (int x = CANVAS.x; x < CANVAS.x + CANVAS.width; x++) {
            plait_pixel pixel = plait_fetch(&canvas, x, y);
            int poisoned = (plait_float_bits(pixel.alpha) == POISON) + (plait_float_bits(pixel.depth) == POISON);
            if (!rect_contains(drawn, x, y)) {
                result->outside += poisoned < 2;
            } else if (poisoned) {
                result->unwritten++;
            } else if (!is_finite_pixel(pixel)) {
                result->not_finite++;
            } else if (rect_contains(result->rect, x, y)) {
                result->overfull += pixel.alpha == PLAIT_OVERFULL_ALPHA || pixel.alpha > 2.0f;
                plait_store(&canvas, x, y, converted_pixel(&conversion, x, y));
                pixel = result->pixels[y][x] = plait_fetch(&canvas, x, y);
                result->covered += pixel.red + pixel.green + pixel.blue + pixel.alpha > 0.0f;
            }
        }
}

bool probe_draw(probe *self, const plait_view *views, int view_count, plait_rect rect, picture *pictures,
                plait_error *error)
{
    int margin = self->renderer->flags & PLAIT_WHOLE_VIEWS ? PROBE_WIDTH : self->renderer->margin;
    plait_rect widened = {rect.x - margin, rect.y - margin, rect.width + 2 * margin, rect.height + 2 * margin};
    plait_rect drawn = rect_intersect(widened, PROBE_WHOLE);
    plait_job job = {.size = sizeof job,
                     .device = &self->device->public,
                     .workspace = self->workspace,
                     .elements = &self->element,
                     .element_count = 1,
                     .view_count = view_count,
                     .quality = 1.0f,
                     .lights = &self->scene->lights,
                     .overflow = (uint64_t *)self->on_host.memory};
    for (int view = 0; view < view_count; view++) {
        if (!camera_from_view(&views[view], &job.cameras[view], error))
            return false;
        plait_image canvas = image_at(self->targets.memory + view * CANVAS_BYTES, CANVAS, PLAIT_FORMAT_FLOAT);
        job.targets[view].image = image_part(canvas, drawn);
        for (int axis = 0; axis < 3; axis++)
            job.viewer[axis] += views[view].position[axis] / (float)view_count;
    }
    if (!run(self, &job, error))
        return false;
    for (int view = 0; view < view_count; view++) {
        memset(&pictures[view], 0, sizeof *pictures);
        pictures[view].camera = job.cameras[view];
        pictures[view].rect = rect;
        read_picture(self, view, drawn, &pictures[view]);
    }
    return true;
}
