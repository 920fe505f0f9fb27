/* Every shape is a rounded cone, turned on a lathe, and every motion a sine. */
#include "renderers/crowd/crowd_figure.h"

#include "base/rigid.h"

enum {
    SIDES = 16,
    CAP_RINGS = 5,
    RINGS = 2 * CAP_RINGS,
    CLIP_KEYS = 49,
};

/* From one end to the other, it passes from the first joint to the second. */
typedef struct shape {
    vector3 ends[2];
    float radii[2];
    int joints[2];
    float bulge; /* of its ends, over their radii */
    float depth; /* along Z, over its width */
} shape;

static bool add_shape(mesh_model *model, shape form, plait_error *error)
{
    mesh_primitive *primitive = &model->primitives.items[model->primitives.count - 1];
    size_t first = model->vertices.count;
    if (!mesh_add_vertices(model, RINGS * SIDES, error) ||
        !array_extend(&model->influences, model->vertices.count, error))
        return false;
    vector3 along = vector_normalize(vector_subtract(form.ends[1], form.ends[0]));
    vector3 across = vector_normalize(vector_cross(along, vector_make(0.0f, 0.001f, 1.0f)));
    vector3 through = vector_cross(along, across);
    for (int index = 0; index < RINGS * SIDES; index++) {
        int ring = index / SIDES;
        int end = ring / CAP_RINGS;
        float latitude = GLM_PI_2f * ((float)(ring - end) / (CAP_RINGS - 1) - 1.0f);
        float angle = 2.0f * GLM_PIf * (float)(index % SIDES) / SIDES;
        float width = plait_max(cosf(latitude), 0.0f);
        vector3 aside = vector_scale(across, width * cosf(angle));
        vector3 point = vector_add_scaled(vector_add_scaled(aside, through, width * sinf(angle) * form.depth), along,
                                          sinf(latitude) * form.bulge);
        vector3 normal = vector_add_scaled(vector_add_scaled(aside, through, width * sinf(angle) / form.depth), along,
                                           sinf(latitude) / form.bulge);
        size_t vertex = first + (size_t)index;
        vector_store(vector_add_scaled(form.ends[end], point, form.radii[end]), model->positions.items[vertex].xyz);
        vector_store(vector_normalize(normal), model->vertices.items[vertex].normal);
        model->influences.items[vertex] = (mesh_influence){{(uint16_t)form.joints[end]}, {1.0f}};
        uint32_t here = (uint32_t)(primitive->vertex_count + (size_t)index);
        uint32_t beside = index % SIDES == SIDES - 1 ? here + 1 - SIDES : here + 1;
        const uint32_t corners[] = {here, beside, beside + SIDES, here, beside + SIDES, here + SIDES};
        if (index < (RINGS - 1) * SIDES && !array_append(&model->indices, corners, 6, error))
            return false;
    }
    primitive->vertex_count += RINGS * SIDES;
    primitive->triangle_count += 2 * (RINGS - 1) * SIDES;
    return true;
}

static bool add_node(mesh_model *model, const char *name, int parent, plait_error *error)
{
    mesh_node node = mesh_default_node();
    node.parent = parent;
    if (!array_push(&model->node_order, (int)model->nodes.count, error) || !array_push(&model->nodes, node, error))
        return false;
    char *copy = model->nodes.items[model->nodes.count - 1].name = copy_text(name, error);
    return copy != NULL;
}

/* Shapes go to the part that was begun last. */
static bool begin_part(mesh_model *model, const char *name, vector3 color, float glow, plait_error *error)
{
    mesh_material material = mesh_default_material();
    material.metallic = 0.0f;
    material.roughness = 0.7f;
    vector_store(color, material.base);
    vector_store(vector_scale(color, glow), material.emissive);
    mesh_primitive primitive = {.first_vertex = model->vertices.count,
                                .first_index = model->indices.count,
                                .material = (int)model->materials.count,
                                .attributes = MESH_HAS_NORMALS,
                                .first_influence = model->influences.count,
                                .influence_sets = 1,
                                .joint_count = (int)model->joints.count};
    mesh_part part = {(int)model->primitives.count, (int)model->nodes.count};
    return add_node(model, name, MESH_NONE, error) && array_push(&model->materials, material, error) &&
           array_push(&model->primitives, primitive, error) && array_push(&model->parts, part, error);
}

/* A right bone follows its left one. */
enum {
    HIPS,
    SPINE,
    HEAD,
    ARM,
    FOREARM = ARM + 2,
    HAND = FOREARM + 2,
    THIGH = HAND + 2,
    SHIN = THIGH + 2,
    BONE_COUNT = SHIN + 2,
};

static const struct {
    const char *name;
    int parent;
    vector3 place;
} bones[BONE_COUNT] = {
    {"Hips", MESH_NONE, {0.0f, 0.93f, 0.0f}},       {"Spine", HIPS, {0.0f, 1.05f, 0.0f}},
    {"Head", SPINE, {0.0f, 1.48f, 0.0f}},           {"LeftArm", SPINE, {0.2f, 1.39f, 0.0f}},
    {"RightArm", SPINE, {-0.2f, 1.39f, 0.0f}},      {"LeftForeArm", ARM, {0.24f, 1.12f, 0.0f}},
    {"RightForeArm", ARM + 1, {-0.24f, 1.12f, 0}},  {"LeftHand", FOREARM, {0.26f, 0.87f, 0.0f}},
    {"RightHand", FOREARM + 1, {-0.26f, 0.87f, 0}}, {"LeftUpLeg", HIPS, {0.085f, 0.9f, 0.0f}},
    {"RightUpLeg", HIPS, {-0.085f, 0.9f, 0.0f}},    {"LeftLeg", THIGH, {0.095f, 0.5f, 0.0f}},
    {"RightLeg", THIGH + 1, {-0.095f, 0.5f, 0.0f}},
};

typedef struct figure_shape {
    const char *part; /* NULL goes on with the one before */
    vector3 color;
    shape form; /* one that is off the middle is mirrored */
} figure_shape;

static const figure_shape shapes[] = {
    {"skin", {0.78f, 0.5f, 0.36f}, {{{0, 1.58f, 0.01f}, {0, 1.63f, 0}}, {0.09f, 0.1f}, {HEAD, HEAD}, 1, 1}},
    {NULL, {0}, {{{0, 1.43f, 0}, {0, 1.52f, 0}}, {0.045f, 0.045f}, {SPINE, HEAD}, 1, 1}},
    {NULL, {0}, {{{0.24f, 1.12f, 0}, {0.26f, 0.87f, 0}}, {0.042f, 0.032f}, {FOREARM, HAND}, 1, 1}},
    {NULL, {0}, {{{0.26f, 0.85f, 0}, {0.262f, 0.81f, 0}}, {0.036f, 0.034f}, {HAND, HAND}, 1, 1.2f}},
    {"hair",
     {0.09f, 0.05f, 0.03f},
     {{{0, 1.63f, -0.03f}, {0, 1.66f, -0.015f}}, {0.1f, 0.104f}, {HEAD, HEAD}, 0.85f, 1}},
    {NULL, {0}, {{{0.035f, 1.615f, 0.09f}, {0.035f, 1.625f, 0.09f}}, {0.011f, 0.011f}, {HEAD, HEAD}, 1, 1}},
    {"shirt", {0.9f, 0.9f, 0.9f}, {{{0, 1.0f, 0}, {0, 1.36f, 0}}, {0.16f, 0.185f}, {HIPS, SPINE}, 0.5f, 0.65f}},
    {NULL, {0}, {{{0.195f, 1.385f, 0}, {0.24f, 1.13f, 0}}, {0.058f, 0.048f}, {ARM, ARM}, 1, 1}},
    {"trousers",
     {0.35f, 0.35f, 0.35f},
     {{{0.08f, 0.9f, 0}, {0.095f, 0.5f, 0}}, {0.088f, 0.064f}, {THIGH, THIGH}, 1, 1}},
    {NULL, {0}, {{{0.095f, 0.5f, 0}, {0.1f, 0.11f, 0}}, {0.063f, 0.046f}, {SHIN, SHIN}, 1, 1}},
    {"shoes", {0.8f, 0.8f, 0.8f}, {{{0.1f, 0.05f, -0.02f}, {0.11f, 0.04f, 0.12f}}, {0.05f, 0.04f}, {SHIN, SHIN}, 1, 1}},
};

/* Turns about X and Z, in radians: a mean, and a swing. A right bone mirrors its left one, `lag` turns later. */
typedef struct motion {
    int bone;
    float mean[2];
    float swing[2];
    float beats; /* in the clip */
    float phase;
    float lag;
} motion;

static const struct {
    const char *name;
    float seconds;
    float bounce; /* metres that the hips sink, twice in the clip */
    motion motions[7];
} clips[] = {
    {"idle",
     3.0f,
     0.004f,
     {{SPINE, {0}, {0.02f, 0.03f}, 1},
      {HEAD, {0}, {0.05f, -0.05f}, 1, 0.2f},
      {ARM, {0}, {0.06f, 0.02f}, 1, 0.1f, 0.4f},
      {FOREARM, {-0.2f}, {0.06f}, 1}}},
    {"walk",
     1.0f,
     0.03f,
     {{THIGH, {-0.1f}, {0.42f}, 1, 0, 0.5f},
      {SHIN, {0.4f}, {0.38f}, 1, -0.22f, 0.5f},
      {ARM, {0}, {-0.4f}, 1, 0, 0.5f},
      {FOREARM, {-0.4f}, {-0.2f}, 1, 0, 0.5f}}},
    {"dance",
     1.0f,
     0.06f,
     {{SPINE, {0.05f}, {0, 0.14f}, 1},
      {HEAD, {0}, {0.18f}, 2},
      {ARM, {-0.5f, 1.9f}, {0, 0.45f}, 1, 0, 0.5f},
      {FOREARM, {-0.3f, 0.6f}, {0, 0.4f}, 2},
      {THIGH, {-0.26f, 0.08f}, {0.24f}, 2, 0.25f},
      {SHIN, {0.52f}, {-0.48f}, 2, 0.25f}}},
    {"wave", 2.0f, 0.0f, {{ARM, {0, 2.5f}, {0, 0.15f}, 3, 0, 0.5f}, {FOREARM, {0, 0.3f}, {0, 0.5f}, 3, 0, 0.5f}}},
};

static bool add_channel(mesh_model *model, size_t first_time, int node, mesh_path path, const float *values,
                        plait_error *error)
{
    mesh_channel channel = {node,      path,       MESH_LINEAR,      path == MESH_ROTATION ? 4 : 3,
                            CLIP_KEYS, first_time, model->keys.count};
    model->clips.items[model->clips.count - 1].channel_count++;
    return array_push(&model->channels, channel, error) &&
           array_append(&model->keys, values, (size_t)channel.width * CLIP_KEYS, error);
}

static bool add_motion(mesh_model *model, size_t first_time, const motion *move, int side, plait_error *error)
{
    float keys[4 * CLIP_KEYS];
    for (int key = 0; key < CLIP_KEYS; key++) {
        float wave =
            sinf(2.0f * GLM_PIf * (move->beats * (float)key / (CLIP_KEYS - 1) + move->phase + (float)side * move->lag));
        float pitch = 0.5f * (move->mean[0] + move->swing[0] * wave);
        float roll = (side ? -0.5f : 0.5f) * (move->mean[1] + move->swing[1] * wave);
        turn_after((float[]){0, 0, sinf(roll), cosf(roll)}, (float[]){sinf(pitch), 0, 0, cosf(pitch)}, keys + 4 * key);
    }
    return add_channel(model, first_time, move->bone + side, MESH_ROTATION, keys, error);
}

static bool add_clip(mesh_model *model, int index, plait_error *error)
{
    if (!array_extend(&model->clips, (size_t)index + 1, error))
        return false;
    model->clips.items[index] =
        (mesh_clip){copy_text(clips[index].name, error), model->channels.count, 0, clips[index].seconds};
    size_t first_time = model->keys.count;
    float places[3 * CLIP_KEYS] = {0};
    bool done = model->clips.items[index].name != NULL;
    for (int key = 0; done && key < CLIP_KEYS; key++) {
        float share = (float)key / (CLIP_KEYS - 1);
        places[3 * key + 1] = bones[HIPS].place.y - clips[index].bounce * (0.5f - 0.5f * cosf(4.0f * GLM_PIf * share));
        done = array_push(&model->keys, share * clips[index].seconds, error);
    }
    done = done && add_channel(model, first_time, HIPS, MESH_TRANSLATION, places, error);
    for (const motion *move = clips[index].motions; move->beats > 0.0f; move++)
        for (int side = 0; done && side <= (move->bone >= ARM); side++)
            done = add_motion(model, first_time, move, side, error);
    return done;
}

bool crowd_make_figure(mesh_model *model, plait_error *error)
{
    *model = (mesh_model){0};
    for (int bone = 0; bone < BONE_COUNT; bone++) {
        mesh_placement back = mesh_default_node().rest;
        vector_store(vector_scale(bones[bone].place, -1.0f), back.translation);
        mesh_joint joint = {bone, mesh_placement_matrix(&back)};
        if (!add_node(model, bones[bone].name, bones[bone].parent, error) || !array_push(&model->joints, joint, error))
            return false;
        vector_store(vector_subtract(bones[bone].place, bone ? bones[bones[bone].parent].place : vector_fill(0.0f)),
                     model->nodes.items[bone].rest.translation);
    }
    for (const figure_shape *next = shapes; next < shapes + COUNT_OF(shapes); next++) {
        shape mirrored = next->form;
        for (int end = 0; end < 2; end++) {
            mirrored.ends[end].x *= -1.0f;
            mirrored.joints[end] += mirrored.joints[end] >= ARM;
        }
        if ((next->part && !begin_part(model, next->part, next->color, 0.0f, error)) ||
            !add_shape(model, next->form, error) || (mirrored.ends[0].x != 0.0f && !add_shape(model, mirrored, error)))
            return false;
    }
    for (int index = 0; index < COUNT_OF(clips); index++)
        if (!add_clip(model, index, error))
            return false;
    return true;
}

const char *const crowd_prop_names[] = {"hat", "halo", "backpack", "skirt", "baton", NULL};

/* In body heights from the bone, or for what is on the head, from the body's top above that. */
static const struct {
    const char *bone;
    vector3 color;
    float glow;
    shape forms[2];
} props[] = {
    {"Head",
     {0.8f, 0.8f, 0.8f},
     0,
     {{{{0, -0.03f, 0.005f}, {0, 0.012f, 0.005f}}, {0.062f, 0.054f}, {0}, 0.25f, 1.1f},
      {{{0, -0.033f, 0.005f}, {0, -0.031f, 0.005f}}, {0.1f, 0.1f}, {0}, 0.04f, 1.1f}}},
    {"Head", {1.0f, 0.7f, 0.2f}, 0.8f, {{{{0, 0.05f, 0}, {0, 0.052f, 0}}, {0.05f, 0.05f}, {0}, 0.08f, 1}}},
    {"Spine", {0.7f, 0.7f, 0.7f}, 0, {{{{0, 0.05f, -0.095f}, {0, 0.15f, -0.1f}}, {0.08f, 0.07f}, {0}, 0.5f, 0.6f}}},
    {"Hips", {0.8f, 0.8f, 0.8f}, 0, {{{{0, -0.17f, 0}, {0, 0.02f, 0}}, {0.15f, 0.1f}, {0}, 0.05f, 0.85f}}},
    {"RightHand", {0.1f, 1.0f, 0.5f}, 0.8f, {{{{0, -0.02f, -0.02f}, {0, -0.02f, 0.15f}}, {0.009f, 0.009f}, {0}, 1, 1}}},
};

bool crowd_make_prop(const crowd_asset *asset, int prop, mesh_model *model, plait_error *error)
{
    *model = (mesh_model){0};
    int bone = crowd_find_bone(asset, props[prop].bone);
    if (bone == MESH_NONE)
        return fail(error, "the body has no bone \"%s\" to wear it on", props[prop].bone);
    mesh_joint joint = {0, crowd_invert(crowd_bone_rest(asset, bone))};
    vector3 origin = vector_translation(crowd_bone_rest(asset, bone)->rows);
    origin.y = strcmp(props[prop].bone, "Head") == 0 ? asset->rest_bounds.max[1] : origin.y;
    float height = asset->rest_bounds.max[1] - asset->rest_bounds.min[1];
    bool done = add_node(model, crowd_node_name(&asset->body, asset->bone_nodes.items[bone]), MESH_NONE, error) &&
                array_push(&model->joints, joint, error) &&
                begin_part(model, crowd_prop_names[prop], props[prop].color, props[prop].glow, error);
    for (int index = 0; done && index < 2 && props[prop].forms[index].bulge > 0.0f; index++) {
        shape form = props[prop].forms[index];
        for (int end = 0; end < 2; end++) {
            form.ends[end] = vector_add_scaled(origin, form.ends[end], height);
            form.radii[end] *= height;
        }
        done = add_shape(model, form, error);
    }
    return done;
}
