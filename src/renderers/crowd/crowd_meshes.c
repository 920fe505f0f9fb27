/* An avatar that is drawn as a mesh has a slot in an arena, where its skinned vertices stay until its pose, level or
 * outfit changes. Slots come in eight sizes to an octave, and are used again by size. */
#include "renderers/crowd/crowd_device.h"

#define KEPT_FRAMES 2     /* for which an avatar that is not drawn keeps its slot */
#define PACKING_ROOM 1.5f /* beyond the clips' reach, which mixes of them may pass */
#define LEAST_ARENA_BYTES ((size_t)1 << 20)

static size_t slot_bytes(int size)
{
    return (size_t)(8 + size % 8) << (5 + size / 8);
}

static int slot_size_for(size_t bytes)
{
    int size = 8 * (55 - __builtin_clzll(bytes | 256));
    while (slot_bytes(size) < bytes)
        size++;
    return size;
}

size_t crowd_mesh_bytes(crowd_mesh mesh)
{
    return round_up(mesh.cluster_count * sizeof(mesh_cluster) + mesh.vertex_count * crowd_vertex_bytes(mesh),
                    sizeof(mesh_wide_vertex));
}

/* Vertices are packed where the steps are much finer than the level's error. */
static float packing_for(const crowd_asset *asset, int level)
{
    const crowd_cylinder *reach = &asset->reach;
    float range = PACKING_ROOM * plait_max(reach->radius, fabsf(reach->center.y) + reach->half_height);
    return range / MESH_PACKED_STEPS < 0.25f * crowd_level_error(level) * asset->height ? 1.0f / range : 0.0f;
}

static const uint32_t *tints_of(const crowd_frame *frame, const uint32_t *tints, int outfit)
{
    return tints + (size_t)outfit * frame->own->asset->parts.count;
}

crowd_task crowd_task_for(const crowd_frame *frame, int outfit, int level, crowd_play play)
{
    const crowd_span *sum = &crowd_outfits(frame->roster)[outfit].sums[level];
    return (crowd_task){play,
                        {NULL, sum->patch_count, sum->vertex_count, packing_for(frame->own->asset, level)},
                        tints_of(frame, frame->tints, outfit),
                        0,
                        level};
}

mesh_draw crowd_draw_of(const crowd_frame *frame, const crowd_task *task)
{
    const crowd_mesh mesh = task->mesh;
    const mesh_arrays *pool = frame->own->pool;
    float step = mesh.packing > 0.0f ? 1.0f / (mesh.packing * MESH_PACKED_STEPS) : 1.0f;
    return (mesh_draw){.to_world = {{step}, {0.0f, step}, {0.0f, 0.0f, step}},
                       .to_normal = {{1.0f}, {0.0f, 1.0f}, {0.0f, 0.0f, 1.0f}},
                       .merged = {frame->finishes + (task->level >= CROWD_SMOOTH_LEVEL) * frame->own->rig.part_count,
                                  crowd_vertices(mesh)},
                       .vertices = pool->vertices,
                       .clusters = mesh.clusters,
                       .cluster_triangles = pool->cluster_triangles,
                       .flags = MESH_DEFORMED | (mesh.packing > 0.0f ? MESH_PACKED : 0)};
}

static int size_wanted(const crowd_frame *frame, const crowd_meshed *meshed)
{
    return slot_size_for(
        crowd_mesh_bytes(crowd_task_for(frame, meshed->place.outfit, meshed->level, meshed->play).mesh));
}

static bool has_slot(const crowd_layer *layer, const crowd_meshed *meshed)
{
    return layer->residents.items[meshed->resident].slot > 0;
}

static crowd_slot *slot_of(const crowd_layer *layer, const crowd_meshed *meshed)
{
    return &layer->slots.items[layer->residents.items[meshed->resident].slot - 1];
}

/* Frees the slots of those that have gone or need another size, or with `all`, every one. */
static bool free_slots(const crowd_frame *frame, bool all, plait_error *error)
{
    crowd_layer *layer = frame->layer;
    for (size_t index = layer->slots.count; index-- > 0;) {
        crowd_slot *slot = &layer->slots.items[index];
        if (!all && slot->stamp && frame->job->frame + 1 - slot->stamp <= KEPT_FRAMES)
            continue;
        if (!array_push(&layer->free_offsets[slot->size], slot->offset, error))
            return false;
        const crowd_slot *last = &layer->slots.items[--layer->slots.count];
        layer->residents.items[last->resident].slot = (int)index + 1;
        layer->residents.items[slot->resident].slot = 0;
        *slot = *last;
    }
    return true;
}

/* Goes on past the arena's capacity. */
static bool give_slots(const crowd_frame *frame, plait_error *error)
{
    crowd_layer *layer = frame->layer;
    for (size_t index = 0; index < frame->own->meshed.count; index++) {
        const crowd_meshed *meshed = &frame->own->meshed.items[index];
        if (has_slot(layer, meshed))
            continue;
        int size = size_wanted(frame, meshed);
        bool reused = layer->free_offsets[size].count > 0;
        crowd_slot slot = {reused ? layer->free_offsets[size].items[--layer->free_offsets[size].count]
                                  : layer->arena_end,
                           .stamp = frame->job->frame + 1, .resident = meshed->resident, .size = size};
        if (!array_push(&layer->slots, slot, error))
            return false;
        layer->residents.items[meshed->resident].slot = (int)layer->slots.count;
        layer->arena_end += reused ? 0 : slot_bytes(size);
    }
    return true;
}

/* A full arena is packed afresh, and grown if that leaves it little room. All its meshes are then skinned again. */
static bool house_meshes(const crowd_frame *frame, plait_error *error)
{
    crowd_layer *layer = frame->layer;
    for (size_t index = 0; index < frame->own->meshed.count; index++) {
        const crowd_meshed *meshed = &frame->own->meshed.items[index];
        if (!has_slot(layer, meshed))
            continue;
        crowd_slot *slot = slot_of(layer, meshed);
        slot->stamp = slot->size == size_wanted(frame, meshed) ? frame->job->frame + 1 : 0;
    }
    if (!free_slots(frame, false, error) || !give_slots(frame, error))
        return false;
    if (layer->arena_end <= layer->arena.bytes)
        return true;
    size_t held = LEAST_ARENA_BYTES;
    for (size_t index = 0; index < layer->slots.count; index++)
        held += slot_bytes(layer->slots.items[index].size);
    if (!free_slots(frame, true, error))
        return false;
    for (int size = 0; size < CROWD_SLOT_SIZES; size++)
        layer->free_offsets[size].count = 0;
    layer->arena_end = 0;
    if (held + held / 8 > layer->arena.bytes)
        layer->arena.bytes = 0;
    return scratch_reserve(&layer->arena, frame->job->device, held, error) && give_slots(frame, error);
}

static bool add_draw(mesh_draws *draws, mesh_draw draw, uint32_t cluster_count, plait_error *error)
{
    if (cluster_count > MESH_MAX_CLUSTERS - draws->cluster_count)
        return fail(error, "the avatars in view have more than %u clusters of triangles; turn \"levels\" on",
                    MESH_MAX_CLUSTERS);
    draw.first_cluster = draws->cluster_count;
    draws->cluster_count += cluster_count;
    return cluster_count == 0 || array_push(&draws->list, draw, error);
}

/* `element` has the element's matrices. A heading only turns them, so the normals' need not be derived again. */
static bool add_avatar(const crowd_frame *frame, const mesh_draw *element, const crowd_meshed *meshed,
                       const crowd_task *task, mesh_draws *draws, plait_error *error)
{
    const crowd_asset *asset = frame->own->asset;
    crowd_place back = meshed->place;
    back.sine = -back.sine;
    mesh_draw draw = crowd_draw_of(frame, task);
    float step = draw.to_world[0][0];
    for (int row = 0; row < 3; row++) {
        vector3 along = vector_load(element->to_world[row]);
        vector_store(vector_scale(crowd_turn_by_heading(&back, along), step), draw.to_world[row]);
        vector_store(crowd_turn_by_heading(&back, vector_load(element->to_normal[row])), draw.to_normal[row]);
        draw.to_world[row][3] = element->to_world[row][3] + vector_dot(along, back.position);
    }
    uint32_t left = (uint32_t)ceilf(meshed->share * (float)task->mesh.cluster_count);
    if (asset->settings.merges)
        return add_draw(draws, draw, left, error);
    const uint32_t *tints = tints_of(frame, crowd_tints(frame->roster), meshed->place.outfit);
    for (size_t part = 0; part < asset->parts.count; part++) {
        uint32_t count =
            tints[part] ? asset->spans.items[part * PLAIT_CROWD_LEVELS + (size_t)meshed->level].patch_count : 0;
        count = count < left ? count : left;
        if (!add_draw(draws, draw, count, error))
            return false;
        draw.clusters += count;
        left -= count;
    }
    return true;
}

bool crowd_list_meshes(crowd_frame *frame, mesh_draws *draws, plait_error *error)
{
    crowd_device *own = frame->own;
    own->tasks.count = draws->list.count = draws->cluster_count = 0;
    if (!house_meshes(frame, error))
        return false;
    mesh_draw element = {0};
    memcpy(element.to_world, frame->job->elements->to_world, sizeof element.to_world);
    mesh_draw_derive(&element);
    for (size_t index = 0; index < own->meshed.count; index++) {
        const crowd_meshed *meshed = &own->meshed.items[index];
        const crowd_outfit *outfit = &crowd_outfits(frame->roster)[meshed->place.outfit];
        crowd_slot *slot = slot_of(frame->layer, meshed);
        crowd_task task = crowd_task_for(frame, meshed->place.outfit, meshed->level, meshed->play);
        task.mesh.clusters = (mesh_cluster *)(frame->layer->arena.memory + slot->offset);
        uint64_t signature = crowd_hash(outfit->signature, (uint64_t)meshed->level) | 1;
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): equal bits are wanted. */
        bool due = slot->signature != signature || memcmp(&slot->play, &task.play, sizeof task.play) != 0;
        if ((due && !array_push(&own->tasks, task, error)) || !add_avatar(frame, &element, meshed, &task, draws, error))
            return false;
        slot->signature = signature;
        slot->play = task.play;
        frame->totals.meshes[meshed->level]++;
        frame->totals.triangles += outfit->sums[meshed->level].triangle_count;
    }
    frame->totals.posed = own->tasks.count;
    return mesh_draws_upload(draws, frame->job->device, error);
}

size_t crowd_palette_bytes(const crowd_device *own)
{
    return own->tasks.count * (size_t)own->rig.joint_count * sizeof(mesh_matrix);
}

bool crowd_run_tasks(crowd_frame *frame, bool timed, plait_error *error)
{
    crowd_device *own = frame->own;
    const plait_device *device = frame->job->device;
    size_t count = own->tasks.count;
    crowd_batch batch = {own->rig,
                         crowd_upload(device, &own->memory.tasks, own->tasks.items, count * sizeof(crowd_task), error),
                         (int)count};
    if (!batch.tasks || !scratch_reserve(frame->scratch, device, crowd_palette_bytes(own), error))
        return false;
    batch.palettes = (mesh_matrix *)frame->scratch->memory;
    for (size_t index = 0; index < count; index++)
        batch.most_clusters =
            (uint32_t)max_int((int)batch.most_clusters, (int)own->tasks.items[index].mesh.cluster_count);
    for (int mark = CROWD_MARK_POSING; mark <= CROWD_MARK_SKINNING; mark++) {
        if (timed)
            own->loops->mark(own->timer, device, mark);
        if (batch.most_clusters > 0)
            (mark == CROWD_MARK_POSING ? own->loops->pose : own->loops->skin)(device, &batch);
    }
    return true;
}
