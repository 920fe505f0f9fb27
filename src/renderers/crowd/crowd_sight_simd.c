/* A lane takes an avatar. Bots are made in the same loops, and added avatars are read from the roster one by one. */
#include "renderers/mesh/mesh_gather_loops.h"

#include "renderers/crowd/crowd_bots.h"
#include "renderers/crowd/crowd_sight.h"

#define FADING_SHARE 0.12f /* of CROWD_SPRITE_PIXELS, over which an impostor fades in */
#define NEAREST_RADII 4.0f /* of an impostor */

typedef struct motions {
    _Alignas(64) float turns[CROWD_BLOCK]; /* the heading */
    float share[CROWD_BLOCK];              /* of the stronger clip */
    float emote_weight[CROWD_BLOCK];
} motions;

PLAIT_INLINE void note_place(const crowd_outlook *outlook, vector3 position, int outfit, int lane, crowd_glances *out)
{
    out->outfit[lane] = outfit;
    out->position[0][lane] = position.x * outlook->metre;
    out->position[1][lane] = position.y * outlook->metre;
    out->position[2][lane] = position.z * outlook->metre;
}

PLAIT_INLINE void note_motion(const crowd_asset *asset, const crowd_avatar *avatar, const crowd_track *stronger,
                              double time, int lane, motions *motion, crowd_glances *out)
{
    out->clip[lane] = stronger->clip;
    motion->turns[lane] = avatar->heading * (1.0f / CROWD_TURN);
    motion->share[lane] = (float)crowd_track_share(asset, stronger, time);
    motion->emote_weight[lane] = crowd_emote_weight(asset, avatar, time);
}

static void make_bots(const crowd_outlook *restrict outlook, plait_rect cells, motions *restrict motion,
                      crowd_glances *restrict out)
{
    const crowd_asset *asset = outlook->asset;
    VECTOR_LOOP
    for (int lane = 0; lane < CROWD_BLOCK; lane++) {
        int column = cells.x + lane % CROWD_BLOCK_SIDE;
        int row = cells.y + lane / CROWD_BLOCK_SIDE;
        const crowd_avatar bot = crowd_bot_at(asset, column, row, outlook->side, outlook->time);
        int absent = (column >= outlook->side) | (row * outlook->side + column >= asset->settings.bot_count);
        note_place(outlook, bot.position, bot.outfit | -absent, lane, out);
        /* A bot's two tracks differ only in their clips, and in phases that follow from those. */
        crowd_track stronger = bot.tracks[CROWD_CLIP];
        const crowd_track *earlier = &bot.tracks[CROWD_EARLIER_CLIP];
        int mask = -(int)(crowd_earlier_weight(&bot, outlook->time) > 0.5f);
        stronger.clip += (earlier->clip - stronger.clip) & mask;
        stronger.phase += (earlier->phase - stronger.phase) * (double)-mask;
        note_motion(asset, &bot, &stronger, outlook->time, lane, motion, out);
    }
}

PLAIT_INLINE vector3 center_of(const crowd_outlook *outlook, const crowd_glances *glances, int lane)
{
    return vector_add(vector_make(glances->position[0][lane], glances->position[1][lane], glances->position[2][lane]),
                      outlook->asset->reach.center);
}

static void find_reached(const crowd_outlook *restrict outlook, const crowd_frusta *restrict list,
                         const crowd_glances *glances, int *reached)
{
    memset(reached, 0, CROWD_BLOCK * sizeof *reached);
    for (int view = 0; view < list->count; view++) {
        VECTOR_LOOP
        for (int lane = 0; lane < CROWD_BLOCK; lane++)
            reached[lane] |= crowd_clearance(list, view, center_of(outlook, glances, lane)) >= -outlook->radius;
    }
}

/* Returns whether any is left. */
static bool cull(const crowd_outlook *restrict outlook, crowd_glances *restrict out)
{
    int reached[CROWD_BLOCK];
    find_reached(outlook, &outlook->considered, out, reached);
    int all = MESH_NONE;
    VECTOR_LOOP
    for (int lane = 0; lane < CROWD_BLOCK; lane++) {
        out->outfit[lane] |= reached[lane] - 1;
        all &= out->outfit[lane];
    }
    return all >= 0;
}

/* How far a point lies within the crop. */
PLAIT_INLINE float crop_clearance(const plait_box *crop, vector3 point)
{
    vector3 low = vector_subtract(point, vector_load(crop->min));
    vector3 high = vector_subtract(vector_load(crop->max), point);
    return plait_min(plait_min(plait_min(low.x, low.y), plait_min(low.z, high.x)), plait_min(high.y, high.z));
}

#define FOR_SIZE(size, member)                                                                                         \
    (crowd_sizes[0].member + ((size) > 0) * (crowd_sizes[1].member - crowd_sizes[0].member) +                          \
     ((size) > 1) * (crowd_sizes[2].member - crowd_sizes[1].member))

/* `sight` leads to the eye. */
PLAIT_INLINE void pick_impostor(const crowd_asset *asset, const motions *motion, vector3 sight, float pixels, int lane,
                                crowd_glances *out)
{
    int size = out->size[lane] = (pixels < CROWD_SPRITE_PIXELS / 2.0f) + (pixels < CROWD_SPRITE_PIXELS / 4.0f);
    int stride = FOR_SIZE(size, pose_stride);
    int count = CROWD_CLIP_MEMBER(asset, out->clip[lane], int, pose_count);
    int pose = stride * (int)(held_within(motion->share[lane], 0.0f, 1.0f) * (float)count / (float)stride + 0.5f);
    out->pose[lane] = pose & -(int)(pose < count);
    int directions = FOR_SIZE(size, directions);
    float turns = fast_angle(sight.x, sight.z) - motion->turns[lane];
    int azimuth = (int)(held_within(turns - floorf(turns), 0.0f, 1.0f) * (float)directions + 0.5f);
    out->azimuth[lane] = azimuth & -(int)(azimuth < directions);
    float steep = fast_angle(fabsf(sight.y), sqrtf(sight.x * sight.x + sight.z * sight.z));
    out->elevation[lane] = (int)copysignf(2.0f * (float)directions * held_within(steep, 0.0f, 0.25f) + 0.5f, sight.y);
}

static void measure(const crowd_outlook *restrict outlook, const motions *restrict motion, crowd_glances *restrict out)
{
    const crowd_asset *asset = outlook->asset;
    float nearest = outlook->flattens ? NEAREST_RADII * outlook->radius : INFINITY;
    VECTOR_LOOP
    for (int lane = 0; lane < CROWD_BLOCK; lane++) {
        vector3 center = center_of(outlook, out, lane);
        vector3 sight = vector_subtract(outlook->viewer, center);
        float distance = out->distance[lane] = vector_length(sight);
        float pixels = out->pixels[lane] =
            outlook->pixels_at_unit_distance / at_least(distance - 0.5f * asset->height, 1e-3f * asset->height);
        out->cosine[lane] = fast_cosine(motion->turns[lane]);
        out->sine[lane] = fast_sine(motion->turns[lane]);
        float clearance = crop_clearance(&outlook->crop, center);
        out->outfit[lane] |= -(int)(clearance < -outlook->radius);
        float fade = held_within((1.0f - pixels / CROWD_SPRITE_PIXELS) / FADING_SHARE, 0.0f, 1.0f);
        fade *= (float)(motion->emote_weight[lane] == 0.0f);
        out->fade[lane] = ((distance > nearest) & (clearance > outlook->radius)) ? fade : -1.0f;
        pick_impostor(asset, motion, sight, pixels, lane, out);
    }
}

bool SIMD_NAME(crowd_glance)(const crowd_outlook *outlook, plait_rect cells, crowd_glances *glances)
{
    motions motion;
    bool has_bots = cells.height > 0;
    const crowd_avatar *avatars = has_bots ? NULL : crowd_avatars(outlook->roster) + cells.x;
    if (has_bots)
        make_bots(outlook, cells, &motion, glances);
    for (int lane = 0; !has_bots && lane < CROWD_BLOCK; lane++) {
        const crowd_avatar *avatar = &avatars[lane < cells.width ? lane : 0];
        note_place(outlook, avatar->position, lane < cells.width ? avatar->outfit : MESH_NONE, lane, glances);
    }
    if (!cull(outlook, glances))
        return false;
    for (int lane = 0; !has_bots && lane < CROWD_BLOCK; lane++) {
        const crowd_avatar *avatar = &avatars[lane < cells.width ? lane : 0];
        int stronger = crowd_earlier_weight(avatar, outlook->time) > 0.5f ? CROWD_EARLIER_CLIP : CROWD_CLIP;
        note_motion(outlook->asset, avatar, &avatar->tracks[stronger], outlook->time, lane, &motion, glances);
    }
    find_reached(outlook, &outlook->drawn, glances, glances->is_drawn);
    measure(outlook, &motion, glances);
    return true;
}
