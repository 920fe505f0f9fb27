/* Covers a model with flat Gaussians. Each triangle is halved along its longest edge until the pieces are small, and a
 * piece becomes a Gaussian of its own shape, with the material, the skin and the morphs at its middle. */
#include "renderers/avatar/avatar_readers.h"

#include "base/box_measures.h"
#include "renderers/avatar/avatar_bake.h"
#include "renderers/avatar/avatar_binding.h"
#include "renderers/avatar/avatar_math.h"
#include "renderers/mesh/mesh_asset.h"
#include "renderers/splat/splat_order.h"

#include <stdlib.h>

/* Times the piece's own standard deviation. At this, under 2% shows through where six pieces meet. */
#define SPREAD 2.4f
#define THICKNESS 0.05f
#define MOST_HALVINGS 26

/* Corners as shares of a triangle's three vertices. */
typedef struct piece {
    uint32_t part;
    uint32_t first_corner; /* among the surface's indices */
    vector3 corners[3];
} piece;

typedef struct making {
    mesh_asset *asset; /* only the model and its textures */
    avatar_binding binding;
    avatar_surface surface;
    ARRAY(size_t) first_positions; /* of each part */
    ARRAY(piece) triangles;
    ARRAY(piece) pieces;
    ARRAY(sort_pair) order; /* twice over, for sorting */
} making;

static const mesh_primitive *primitive_of(const making *work, size_t part)
{
    const mesh_model *model = &work->asset->model;
    return &model->primitives.items[model->parts.items[part].primitive];
}

static bool add_part(making *work, uint32_t part, plait_error *error)
{
    const mesh_model *model = &work->asset->model;
    const mesh_primitive *primitive = primitive_of(work, part);
    const avatar_part *bound = &work->binding.parts.items[part];
    size_t first = work->surface.positions.count;
    if (work->triangles.count + primitive->triangle_count > AVATAR_MOST_GAUSSIANS ||
        first + primitive->vertex_count > MESH_MAX_ITEMS)
        return fail(error, "it has more triangles than the limit of %d Gaussians; simplify it", AVATAR_MOST_GAUSSIANS);
    bool done = array_push(&work->first_positions, first, error);
    for (size_t vertex = 0; done && vertex < primitive->vertex_count; vertex++) {
        vector3 position = vector_load(model->positions.items[primitive->first_vertex + vertex].xyz);
        for (size_t target = 0; target < (size_t)primitive->target_count; target++)
            position = vector_add_scaled(
                position,
                vector_load(
                    model->deltas.items[primitive->first_delta + target * primitive->vertex_count + vertex].position),
                model->weights.items[model->parts.items[part].first_weight + target]);
        done = array_push(&work->surface.positions, vector_move(bound->to_rest.rows, position), error);
    }
    for (size_t corner = 0; done && corner < 3 * primitive->triangle_count; corner++) {
        piece whole = {part, (uint32_t)work->surface.indices.count, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
        done = (corner % 3 || array_push(&work->triangles, whole, error)) &&
               array_push(&work->surface.indices,
                          (uint32_t)first + model->indices.items[primitive->first_index + corner], error);
    }
    return done;
}

static avatar_axes triangle_of(const making *work, const piece *item)
{
    const uint32_t *corners = work->surface.indices.items + item->first_corner;
    const vector3 *at = work->surface.positions.items;
    return (avatar_axes){at[corners[0]], at[corners[1]], at[corners[2]]};
}

static vector3 middle_of(const piece *item)
{
    return vector_scale(vector_add(item->corners[0], vector_add(item->corners[1], item->corners[2])), 1.0f / 3.0f);
}

/* Counts the pieces with no edge above `longest`, and writes them if there is somewhere to. */
static void divide(avatar_axes triangle, piece item, float longest, int depth, piece *pieces, size_t *count,
                   size_t limit)
{
    int edge = 0;
    float length = 0.0f;
    for (int next = 0; next < 3; next++) {
        vector3 span = avatar_axes_turn(triangle, vector_subtract(item.corners[next], item.corners[(next + 1) % 3]));
        edge = vector_dot(span, span) > length ? next : edge;
        length = plait_max(vector_dot(span, span), length);
    }
    if (length <= longest * longest || depth == MOST_HALVINGS || *count > limit) {
        if (pieces)
            pieces[*count] = item;
        ++*count;
        return;
    }
    for (int half = 0; half < 2; half++) {
        piece smaller = item;
        smaller.corners[(edge + half) % 3] = vector_mix(item.corners[edge], item.corners[(edge + 1) % 3], 0.5f);
        divide(triangle, smaller, longest, depth + 1, pieces, count, limit);
    }
}

static size_t divide_all(const making *work, float longest, piece *pieces, size_t limit)
{
    size_t count = 0;
    for (const piece *whole = work->triangles.items; whole < work->triangles.items + work->triangles.count; whole++)
        divide(triangle_of(work, whole), *whole, longest, 0, pieces, &count, limit);
    return count;
}

static bool choose_pieces(making *work, size_t wanted, float size, plait_error *error)
{
    float fits = size;
    float too_short = 1e-5f * size;
    for (int step = 0; step < 10; step++) {
        float middle = sqrtf(fits) * sqrtf(too_short);
        *(divide_all(work, middle, NULL, wanted) <= wanted ? &fits : &too_short) = middle;
    }
    if (!array_resize(&work->pieces, divide_all(work, fits, NULL, SIZE_MAX), error))
        return false;
    divide_all(work, fits, work->pieces.items, SIZE_MAX);
    return true;
}

static void piece_vertices(const making *work, const piece *item, uint32_t vertices[3])
{
    for (uint32_t corner = 0; corner < 3; corner++)
        vertices[corner] = work->surface.indices.items[item->first_corner + corner] -
                           (uint32_t)work->first_positions.items[item->part];
}

static vector3 morph_at(const making *work, const piece *item, size_t target)
{
    const mesh_primitive *primitive = primitive_of(work, item->part);
    const mesh_delta *deltas =
        work->asset->model.deltas.items + primitive->first_delta + target * primitive->vertex_count;
    const avatar_part *bound = &work->binding.parts.items[item->part];
    uint32_t at[3];
    piece_vertices(work, item, at);
    avatar_axes offsets = {vector_load(deltas[at[0]].position), vector_load(deltas[at[1]].position),
                           vector_load(deltas[at[2]].position)};
    return vector_turn(bound->to_rest.rows, avatar_axes_turn(offsets, middle_of(item)));
}

/* Those that morph come first, and neighbours share a chunk. */
static sort_pair *order_pieces(making *work, const plait_box *box, float size, avatar_model *model, plait_error *error)
{
    size_t count = work->pieces.count;
    if (!array_resize(&work->order, 2 * count, error))
        return NULL;
    for (uint32_t index = 0; index < count; index++) {
        const piece *item = &work->pieces.items[index];
        bool morphs = false;
        for (int target = 0; !morphs && target < primitive_of(work, item->part)->target_count; target++)
            morphs = vector_length(morph_at(work, item, (size_t)target)) > 1e-5f * size;
        float place[3];
        vector3 position = avatar_axes_turn(triangle_of(work, item), middle_of(item));
        vector_store(vector_scale(vector_subtract(position, vector_load(box->min)), 0.999f / size), place);
        work->order.items[index] = (sort_pair){splat_morton_code(place) >> 1 | (uint32_t)!morphs << 31, index};
        model->moving_count += morphs;
    }
    return radix_sort(work->order.items, work->order.items + count, count, 4);
}

/* The piece's two axes are conjugate diameters of its ellipse of inertia. */
static mesh_surface surface_at(const making *work, const piece *item, const mesh_material *material,
                               const vector3 axes[2], vector3 flat_normal)
{
    const mesh_primitive *primitive = primitive_of(work, item->part);
    const avatar_part *bound = &work->binding.parts.items[item->part];
    uint32_t vertices[3];
    float shares[3];
    piece_vertices(work, item, vertices);
    vector_store(middle_of(item), shares);
    mesh_color tint = {0};
    vector3 normal = vector_fill(0.0f);
    float uv[2][2][3];
    for (int corner = 0; corner < 3; corner++) {
        const mesh_vertex *vertex = &work->asset->model.vertices.items[primitive->first_vertex + vertices[corner]];
        float share = shares[corner] / UINT16_MAX;
        tint.rgb =
            vector_add_scaled(tint.rgb, vector_make(vertex->color[0], vertex->color[1], vertex->color[2]), share);
        tint.alpha += share * (float)vertex->color[3];
        normal = vector_add_scaled(normal, vector_load(vertex->normal), shares[corner]);
        for (int index = 0; index < 4; index++)
            uv[index / 2][index % 2][corner] = vertex->uv[index / 2][index % 2];
    }
    normal = primitive->attributes & MESH_HAS_NORMALS
                 ? vector_normalize(vector_turn_normal(bound->to_rest.rows, vector_normalize(normal)))
                 : flat_normal;
    mesh_surface surface =
        mesh_surface_of(material, tint, vector_scale(normal, copysignf(1.0f, affine_determinant(bound->to_rest.rows))));
    for (int kind = MESH_MAP_BASE; kind <= MESH_MAP_METAL_ROUGH; kind++) {
        const mesh_map *map = &material->maps[kind];
        if (map->image == MESH_NONE)
            continue;
        vector3 u = vector_load(uv[map->uv_set][0]);
        vector3 v = vector_load(uv[map->uv_set][1]);
        mesh_footprint at = {vector_dot(u, middle_of(item)), vector_dot(v, middle_of(item)), vector_dot(u, axes[0]),
                             vector_dot(v, axes[0]),         vector_dot(u, axes[1]),         vector_dot(v, axes[1])};
        mesh_color texel =
            mesh_sample(mesh_sampler_for(map, work->asset->textures.items, work->asset->texels, 1.0f), at);
        surface = mesh_apply_map(surface, material, kind, texel, (mesh_tangent){0});
    }
    return surface;
}

static void describe_piece(const making *work, const piece *item, float *values, float *lit)
{
    const mesh_material *material = &work->asset->model.materials.items[primitive_of(work, item->part)->material];
    avatar_axes triangle = triangle_of(work, item);
    const vector3 axes[2] = {vector_subtract(item->corners[0], middle_of(item)),
                             vector_scale(vector_subtract(item->corners[1], item->corners[2]), 1.0f / sqrtf(3.0f))};
    vector3 first = vector_scale(avatar_axes_turn(triangle, axes[0]), SPREAD / sqrtf(8.0f));
    vector3 second = vector_scale(avatar_axes_turn(triangle, axes[1]), SPREAD / sqrtf(8.0f));
    vector3 normal = vector_normalize(vector_cross(vector_normalize(first), vector_normalize(second)));
    splat shape;
    avatar_shape_from_axes(
        (avatar_axes){first, second,
                      vector_scale(normal, THICKNESS * plait_min(vector_length(first), vector_length(second)))},
        &shape);
    mesh_surface surface = surface_at(work, item, material, axes, normal);
    vector_store(avatar_axes_turn(triangle, middle_of(item)), values + AVATAR_POSITION);
    memcpy(values + AVATAR_ROTATION, shape.rotation, sizeof shape.rotation);
    memcpy(values + AVATAR_SCALE, shape.scale, sizeof shape.scale);
    vector_store(mesh_encode_color(vector_add(surface.base.rgb, surface.emissive), true), values + AVATAR_COLOR);
    /* About 4.5 Gaussians' worth of opacity lies over each point. */
    float blended = plait_min(-logf(plait_max(1.0f - surface.base.alpha, 1e-3f)) / 4.5f, 1.0f);
    values[AVATAR_OPACITY] = material->alpha_mode == MESH_OPAQUE ? 1.0f
                             : material->alpha_mode == MESH_MASKED
                                 ? (float)(surface.base.alpha >= material->alpha_cutoff)
                                 : blended;
    vector_store(surface.base.rgb, lit + AVATAR_ALBEDO);
    vector_store(surface.normal, lit + AVATAR_NORMAL);
    lit[AVATAR_ROUGHNESS] = surface.roughness;
    lit[AVATAR_SPECULAR] = material->specular;
    lit[AVATAR_METALLIC] = surface.metallic;
}

static bool fill_model(const making *work, const sort_pair *order, avatar_model *model, plait_error *error)
{
    size_t count = work->pieces.count;
    model->feature_count = model->rig.shapes.count;
    model->step = AVATAR_DEFAULT_STEP;
    if (!array_resize(&model->gaussians, count, error) || !array_resize(&model->influences, count, error) ||
        !array_extend(&model->materials, count, error) ||
        !avatar_matrix_create(&model->bases[0], model->feature_count, 3 * model->moving_count, error))
        return false;
    for (size_t index = 0; index < count; index++) {
        const piece *item = &work->pieces.items[order[index].value];
        uint32_t vertices[3];
        float shares[3];
        piece_vertices(work, item, vertices);
        vector_store(middle_of(item), shares);
        describe_piece(work, item, model->gaussians.items[index].values, model->materials.items[index].values);
        model->influences.items[index] = avatar_influence_at(&work->binding, item->part, vertices, shares);
        size_t first_weight = work->asset->model.parts.items[item->part].first_weight;
        for (size_t target = 0;
             index < model->moving_count && target < (size_t)primitive_of(work, item->part)->target_count; target++) {
            float *sum =
                avatar_matrix_row(&model->bases[0], (size_t)work->binding.shapes.items[first_weight + target]) +
                3 * index;
            vector_store(vector_add(vector_load(sum), morph_at(work, item, target)), sum);
        }
    }
    avatar_measure_reach(model);
    return true;
}

static bool bake(const making *work, const plait_threads *threads, avatar_model *model, plait_error *error)
{
    size_t count = model->gaussians.count;
    vector3 *points = allocate(count, sizeof *points, error);
    for (size_t index = 0; points && index < count; index++)
        points[index] = vector_load(model->gaussians.items[index].values + AVATAR_POSITION);
    bool done = points && avatar_bake(&work->surface, points, model->materials.items, count, threads, error);
    free(points);
    return done;
}

static bool cover(making *work, size_t count, avatar_model *model, plait_error *error)
{
    for (uint32_t part = 0; part < work->asset->model.parts.count; part++)
        if (!add_part(work, part, error))
            return false;
    plait_box box = avatar_surface_box(&work->surface);
    float size = box_diagonal(&box);
    if (!(size > 1e-9f && size < 1e9f))
        return fail(error, "it is %g across, and must be from 1e-9 to 1e9", (double)size);
    const sort_pair *order =
        choose_pieces(work, count, size, error) ? order_pieces(work, &box, size, model, error) : NULL;
    return order && fill_model(work, order, model, error);
}

bool avatar_make(const char *path, size_t count, bool relit, const plait_threads *threads, avatar_model *model,
                 plait_error *error)
{
    making work = {allocate(1, sizeof(mesh_asset), error)};
    if (!work.asset)
        return false;
    mesh_model *mesh = &work.asset->model;
    gltf_file file = {0};
    bool done = (gltf_names_file(path) ? gltf_open(path, &file, error) && gltf_read_model(&file, threads, mesh, error)
                                       : mesh_file_read(path, threads, mesh, error)) &&
                avatar_bind(mesh, file.root ? &file : NULL, true, &work.binding, &model->rig, error) &&
                avatar_add_clips(&model->rig, mesh, &work.binding, error) &&
                mesh_build_textures(work.asset, threads, error) && cover(&work, count, model, error) &&
                (!relit || bake(&work, threads, model, error));
    if (done && model->rig.clips.count) {
        model->rig.default_clip = copy_text(model->rig.clips.items->name, error);
        done = model->rig.default_clip != NULL;
    }
    model->materials.count = relit ? model->materials.count : 0;
    gltf_close(&file);
    mesh_asset_free(work.asset);
    avatar_binding_free(&work.binding);
    void *arrays[] = {work.surface.positions.items, work.surface.indices.items, work.first_positions.items,
                      work.triangles.items,         work.pieces.items,          work.order.items};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
    return done;
}
