/* Generated models for the mesh benchmarks: a textured, rippled sheet of any number of triangles. */
#pragma once

#include "bench_support.h"

#include "renderers/mesh/mesh_asset.h"
#include "renderers/mesh/mesh_renderer.h"
#include "scene/scene.h"

enum {
    TEXTURE_SIZE = 2048
};

typedef struct sheet_shape {
    int side;     /* in squares */
    bool is_ring; /* rolled into a torus that lies in the sheet's plane */
} sheet_shape;

static inline mesh_position point_on_ring(float u, float v)
{
    float turn = 2.0f * (float)M_PI;
    float thickness = 0.25f + 0.03f * sinf(9.0f * turn * u) * sinf(4.0f * turn * v);
    float reach = 0.65f + thickness * cosf(turn * v);
    return (mesh_position){{reach * cosf(turn * u), reach * sinf(turn * u), thickness * sinf(turn * v)}};
}

static inline bool make_sheet(sheet_shape shape, mesh_model *model, plait_error *error)
{
    int side = shape.side;
    size_t count = (size_t)(side + 1) * (size_t)(side + 1);
    mesh_material material = mesh_default_material();
    material.metallic = 0.0f;
    material.roughness = 0.5f;
    material.maps[MESH_MAP_BASE].image = 0;
    mesh_primitive primitive = {.vertex_count = count,
                                .triangle_count = 2 * (size_t)side * (size_t)side,
                                .attributes = shape.is_ring ? 0 : MESH_HAS_NORMALS};
    if (!mesh_add_vertices(model, count, error) || !array_extend(&model->images, 1, error) ||
        !array_push(&model->materials, material, error) || !array_push(&model->primitives, primitive, error))
        return false;
    mesh_image *image = model->images.items;
    *image = (mesh_image){allocate(TEXTURE_SIZE, TEXTURE_SIZE * sizeof(uint32_t), error), TEXTURE_SIZE, TEXTURE_SIZE};
    for (uint32_t index = 0; image->texels && index < TEXTURE_SIZE * TEXTURE_SIZE; index++)
        image->texels[index] = index * 0x9e3779b1u;
    for (int y = 0; y <= side; y++)
        for (int x = 0; x <= side; x++) {
            uint32_t index = (uint32_t)(y * (side + 1) + x);
            float u = (float)x / (float)side;
            float v = (float)y / (float)side;
            model->positions.items[index] =
                (mesh_position){{1.88f * u - 0.94f, 1.88f * v - 0.94f, 0.01f * sinf(40.0f * u) * sinf(40.0f * v)}};
            if (shape.is_ring)
                model->positions.items[index] = point_on_ring(u, v);
            model->vertices.items[index] = (mesh_vertex){
                {-0.21f * cosf(40.0f * u) * sinf(40.0f * v), -0.21f * sinf(40.0f * u) * cosf(40.0f * v), 1.0f},
                {{u, v}}};
            uint32_t above = index + (uint32_t)side + 1;
            const uint32_t cell[6] = {index, index + 1, above + 1, index, above + 1, above};
            if (x < side && y < side && !array_append(&model->indices, cell, 6, error))
                return false;
        }
    return image->texels && mesh_place_all(model, error);
}

static inline bool load_sheet(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    mesh_model model = {0};
    if (make_sheet(*(const sheet_shape *)user, &model, error))
        return mesh_load_model(load, &model, asset, error);
    mesh_model_free(&model);
    return false;
}

/* `shape` must outlive the scene. */
static inline void add_sheet_renderer(plait_scene *scene, plait_renderer renderer, const char *name, sheet_shape *shape)
{
    plait_error error;
    renderer.name = name;
    renderer.user = shape;
    renderer.accepts = NULL;
    renderer.load = load_sheet;
    require(plait_scene_add_renderer(scene, &renderer, &error), &error);
}
