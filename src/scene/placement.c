#include "scene/placement.h"

#include "base/geometry.h"

#include <cglm/cglm.h>

static bool all_zero(const float *values, int count)
{
    for (int index = 0; index < count; index++)
        if (values[index] != 0.0f)
            return false;
    return true;
}

bool scene_check_placement(const plait_placement *placement, plait_error *error)
{
    const float *scale = placement->scale;
    for (int axis = 0; axis < 3; axis++) {
        if (!isfinite(placement->position[axis]))
            return fail_argument(error, "the position is not finite");
        if (!all_zero(scale, 3) && !(fabsf(scale[axis]) >= 1e-9f && fabsf(scale[axis]) <= 1e9f))
            return fail_argument(error, "a scale must be from 1e-9 to 1e9, or the negative of that");
    }
    float length = glm_vec4_norm(
        (vec4){placement->rotation[0], placement->rotation[1], placement->rotation[2], placement->rotation[3]});
    return isfinite(length) || fail_argument(error, "the rotation is not finite");
}

/* Rows of the turn that stands a file upright. */
static const float (*upright(plait_up up))[4]
{
    static const float turns[3][3][4] = {
        {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {{1, 0, 0}, {0, -1, 0}, {0, 0, -1}}, {{1, 0, 0}, {0, 0, 1}, {0, -1, 0}}};
    return turns[up - PLAIT_UP_PLUS_Y];
}

void placement_set(scene_element *element, const plait_placement *placement)
{
    element->placement = *placement;
    plait_placement *kept = &element->placement;
    versor rotation = {kept->rotation[0], kept->rotation[1], kept->rotation[2], kept->rotation[3]};
    glm_quat_normalize(rotation);
    memcpy(kept->rotation, rotation, sizeof kept->rotation);
    if (all_zero(kept->scale, 3))
        glm_vec3_one(kept->scale);
    mat3 columns;
    glm_quat_mat3(rotation, columns);

    /* The inverse is built from the parts, which is exact where a general inverse of a tiny scale is not. */
    const float(*turn)[4] = upright(element->up);
    plait_element *public = &element->public;
    for (int world = 0; world < 3; world++) {
        for (int file = 0; file < 3; file++) {
            public->to_world[world][file] = public->to_object[file][world] = 0.0f;
            for (int axis = 0; axis < 3; axis++) {
                public->to_world[world][file] += columns[axis][world] * turn[axis][file] * kept->scale[axis];
                public->to_object[file][world] += columns[axis][world] * turn[axis][file] / kept->scale[axis];
            }
        }
        public->to_world[world][3] = kept->position[world];
    }
    for (int axis = 0; axis < 3; axis++)
    public->to_object[axis][3] = -glm_vec3_dot(public->to_object[axis], kept->position);
}

/* Standing upright only swaps and flips axes, so a box stays a box. */
static plait_box turn_box(const plait_box *from, plait_up up, bool to_upright)
{
    plait_box box = box_infinite();
    for (int source = 0; from && source < 3; source++)
        for (int target = 0; target < 3; target++) {
            float sign = to_upright ? upright(up)[target][source] : upright(up)[source][target];
            if (sign != 0.0f) {
                box.min[target] = sign > 0.0f ? from->min[source] : -from->max[source];
                box.max[target] = sign > 0.0f ? from->max[source] : -from->min[source];
            }
        }
    return box;
}

void placement_set_crop(scene_element *element, const plait_box *crop)
{
    element->public.crop = turn_box(crop, element->up, false);
}

plait_box scene_upright_box(const scene_element *element, const plait_box *box)
{
    return turn_box(box, element->up, true);
}

bool placement_check_crop(const plait_box *crop, plait_error *error)
{
    for (int axis = 0; crop && axis < 3; axis++)
        if (!(crop->min[axis] <= crop->max[axis]))
            return fail_argument(error, "the crop's first corner must be at or below its second on every axis");
    return true;
}

static bool place_box(const scene_element *element, plait_box local, plait_box *box)
{
    local = box_intersect(local, &element->public.crop);
    if (box_is_empty(&local) || !box_is_finite(&local))
        return false;
    *box = affine_box(element->public.to_world, &local);
    return true;
}

bool scene_element_box(const scene_element *element, bool core, plait_box *box)
{
    const plait_asset *asset = &element->asset->loaded;
    plait_box local = core ? asset->core : asset->bounds;
    if (!box_is_empty(&local) && !box_is_finite(&local) && element->asset->renderer->callbacks.bounds)
        element->asset->renderer->callbacks.bounds(&element->public, &local);
    return place_box(element, local, box);
}

bool scene_element_framing(const scene_element *element, plait_box *box)
{
    const plait_box *rest = &element->asset->loaded.rest;
    return box_is_finite(rest) ? place_box(element, *rest, box) : scene_element_box(element, true, box);
}
