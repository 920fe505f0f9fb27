/* The tables from which lamps and the sky are sampled by their power. */
#include "renderers/raytrace/raytrace_layer.h"
#include "renderers/raytrace/raytrace_lights.h"

/* A lamp's power is judged before any skin or texture, which costs noise but no accuracy. */
static bool list_lamps(raytrace_workspace *work, const mesh_asset *mesh, int primitive, const mesh_draw *placed,
                       plait_error *error)
{
    const mesh_material *material = &mesh->model.materials.items[mesh->model.primitives.items[primitive].material];
    float brightness = material->unlit ? 0.0f : vector_dot(vector_load(material->emissive), vector_fill(1.0f));
    mesh_draw draw = raytrace_host_draw(mesh, primitive);
    memcpy(draw.to_world, placed->to_world, sizeof draw.to_world);
    const mesh_lens lens = {0};
    for (uint32_t cluster = 0; brightness > 0.0f && cluster < mesh->shapes.items[primitive].cluster_count; cluster++)
        for (int index = 0; index < draw.clusters[cluster].triangle_count; index++) {
            uint32_t number = (cluster << MESH_TRIANGLE_BITS) + (uint32_t)index;
            const mesh_facet facet = mesh_facet_of(&lens, &draw, number);
            float power = brightness * vector_length(vector_cross(facet.edges[0], facet.edges[1]));
            if (power > 0.0f && power < INFINITY &&
                !(array_push(&work->lamps, (placed->first_cluster << MESH_TRIANGLE_BITS) + number, error) &&
                  array_push(&work->powers, power, error)))
                return false;
        }
    return true;
}

/* Shares 32 random bits out by work->powers, with at least one value for each. */
static bool upload_ends(raytrace_workspace *work, device_scratch *memory, const plait_device *device,
                        plait_error *error)
{
    size_t count = work->powers.count;
    if (!array_resize(&work->ends, count, error))
        return false;
    double total = 0.0;
    for (size_t index = 0; index < count; index++)
        total += work->powers.items[index];
    double sum = 0.0;
    for (size_t index = 0; index < count; index++) {
        sum += work->powers.items[index];
        work->ends.items[index] = (uint32_t)(sum / total * (double)(UINT32_MAX - count)) + (uint32_t)index + 1;
    }
    return scratch_upload(memory, device, work->ends.items, work->ends.count * sizeof *work->ends.items, error);
}

bool raytrace_weigh_sky(raytrace_workspace *work, const plait_environment *sky, const plait_device *device,
                        plait_error *error)
{
    if (!sky || sky == work->sky)
        return true;
    if (!array_resize(&work->powers, RAYTRACE_SKY_CELLS, error))
        return false;
    for (int cell = 0; cell < RAYTRACE_SKY_CELLS; cell++) {
        int x = cell % RAYTRACE_SKY_SIDE;
        int y = cell / RAYTRACE_SKY_SIDE;
        vector3 radiance = environment_level(sky, y * PLAIT_ENVIRONMENT_SIZE + x, 0.5f, 0.5f);
        work->powers.items[cell] = (vector_dot(radiance, vector_fill(1.0f)) + 1e-20f) *
                                   raytrace_sky_cell_angle(raytrace_sky_direction((float)x + 0.5f, (float)y + 0.5f));
    }
    work->sky = upload_ends(work, &work->sky_ends, device, error) ? sky : NULL;
    return work->sky != NULL;
}

bool raytrace_weigh_lamps(raytrace_workspace *work, const plait_device *device, plait_error *error)
{
    work->lamps.count = work->powers.count = 0;
    const mesh_draw *draw = work->mesh->draws.list.items;
    for (size_t index = 0; index < work->elements.count; index++) {
        const mesh_asset *mesh = work->elements.items[index].asset;
        for (size_t part = 0; part < mesh->model.parts.count; part++)
            if (!list_lamps(work, mesh, mesh->model.parts.items[part].primitive, draw++, error))
                return false;
    }
    return scratch_upload(&work->device_lamps, device, work->lamps.items, work->lamps.count * sizeof *work->lamps.items,
                          error) &&
           upload_ends(work, &work->lamp_ends, device, error);
}
