/* The particle renderer's callbacks. */
#include "renderers/particles/particle_renderer.h"

#include "base/memory.h"
#include "renderers/particles/particle_cpu.h"
#include "renderers/particles/particle_cuda.h"
#include "renderers/workspace.h"

#include <stdlib.h>

typedef struct workspace {
    splat_cpu *cpu;
    splat_cuda *cuda[2]; /* to blend and to add; neither takes memory until it is used */
} workspace;

typedef struct drawing {
    splat_pass pass;
    particle_instance instance;
    plait_simd simd;
} drawing;

static bool load_system(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    if (load->path)
        return fail(error, "the particle renderer takes no \"file\"");
    particle_system *system = allocate(1, sizeof *system, error);
    if (!system || !particle_system_read(load->options, system, error)) {
        free(system);
        return false;
    }
    *asset = (plait_asset){.data = system,
                           .kind = "particles",
                           .count = system->count,
                           .bounds = box_grow(system->centers, system->reach)};
    return true;
}

static void close_workspace(const plait_device *device, void *pointer)
{
    workspace *work = pointer;
    (void)device;
    splat_cpu_close(work->cpu);
#ifdef PLAIT_HAS_CUDA
    for (int adds = 0; adds < 2; adds++)
        splat_cuda_close(work->cuda[adds], device);
#endif
    free(work);
}

static bool open_workspace(void *user, const plait_device *device, void **pointer, plait_error *error)
{
    (void)user;
    workspace *work = allocate(1, sizeof *work, error);
    if (!work)
        return false;
    if (device->kind == PLAIT_DEVICE_CPU)
        work->cpu = splat_cpu_open(device, error);
#ifdef PLAIT_HAS_CUDA
    else if ((work->cuda[0] = particle_cuda_open(device, false, error)))
        work->cuda[1] = particle_cuda_open(device, true, error);
#endif
    return workspace_hand_over(work, work->cpu || work->cuda[1], close_workspace, device, pointer);
}

/* The crop is on the centres. Quads face the camera, so they grow by the largest of the element's scales. */
static void bounds(const plait_element *element, plait_box *box)
{
    const particle_system *system = element->asset;
    *box = box_intersect(system->centers, &element->crop);
    if (!box_is_empty(box))
        *box = box_grow(*box, system->reach * affine_stretch(element->to_world) * affine_stretch(element->to_object));
}

/* The last go first, and they are the smallest. */
static uint32_t count_at_quality(uint32_t count, float quality)
{
    uint32_t optional = count > PARTICLE_FULL_SIZED ? count - PARTICLE_FULL_SIZED : 0;
    return count - (uint32_t)(optional * (1.0 - (double)quality * quality));
}

/* Returns how many views it covers. */
static int prepare(const plait_job *job, int view, drawing *self)
{
    const plait_element *element = job->elements;
    const particle_system *system = element->asset;
    splat_pass *pass = &self->pass;
    particle_instance *instance = &self->instance;
    float to_camera[3][4];
    int view_count = splat_pass_begin(job, view, pass, to_camera);
    *instance = (particle_instance){.system = *system,
                                    .clock = particle_clock_at(system, job->time),
                                    .stretch = affine_stretch(element->to_world),
                                    .crop = element->crop,
                                    .least = system->square ? PARTICLE_LEAST_SQUARE : 0.0f,
                                    .blur = system->square ? 0.0f : PARTICLE_LEAST_ROUND,
                                    .ramp = system->square ? PARTICLE_LEAST_SQUARE : 0.0f};
    instance->system.count = count_at_quality(system->count, job->quality);
    affine_multiply(to_camera, element->to_world, instance->to_camera);
    plait_box centers = affine_box(instance->to_camera, &system->centers);
    instance->depths[0] = plait_max(centers.min[2], pass->near);
    instance->depths[1] = plait_max(centers.max[2], pass->near);
    pass->chunk_count = (uint32_t)divide_up((int)instance->system.count, SPLAT_CHUNK);
    pass->splat_count = pass->chunk_count * SPLAT_CHUNK;
    pass->by_distance = job->headset;
    splat_pass_set_keys(pass, &centers);
    self->simd = job->device->simd;
    return view_count;
}

static int project_chunk(const void *context, size_t chunk, const splat_projection *projection)
{
    const drawing *self = context;
    return SIMD_PICK(particle_project_chunk, self->simd)(&self->pass, &self->instance, (uint32_t)chunk, projection);
}

static uint32_t blend_tile(const void *context, const splat_tile *tile)
{
    const drawing *self = context;
    return SIMD_PICK(particle_blend_tile, self->simd)(&self->instance, tile);
}

static bool draw(const plait_job *job, const drawing *self, plait_error *error)
{
    const workspace *work = job->workspace;
    bool adds = self->instance.system.adds;
#ifdef PLAIT_HAS_CUDA
    if (!work->cpu)
        return splat_cuda_draw(work->cuda[adds], job->device, &self->pass, &self->instance, sizeof self->instance,
                               job->overflow, error);
#endif
    splat_source source = {self,      self->pass.chunk_count, .unsorted = adds, .eyes_share = true, project_chunk,
                           blend_tile};
    return splat_cpu_draw_source(work->cpu, &self->pass, &source, error);
}

static bool render(const plait_job *job, plait_error *error)
{
    for (int view = 0; view < job->view_count;) {
        drawing self;
        view += prepare(job, view, &self);
        if (self.pass.band_count > 0 && !draw(job, &self, error))
            return false;
    }
    return true;
}

#ifdef PLAIT_HAS_CUDA
static bool grow(const plait_device *device, void *pointer, uint64_t overflow, plait_error *error)
{
    (void)device;
    const workspace *work = pointer;
    return splat_cuda_grow(work->cuda[0], overflow, error) && splat_cuda_grow(work->cuda[1], overflow, error);
}
#endif

const plait_renderer particle_renderer = {
    PLAIT_RENDERER_HEADER,
    .name = "particles",
    .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_CUTS,
    .options = particle_options,
    .load = load_system,
    .unload = free,
    .open = open_workspace,
    .close = close_workspace,
    .bounds = bounds,
    .render = render,
#ifdef PLAIT_HAS_CUDA
    .grow = grow,
#endif
};
