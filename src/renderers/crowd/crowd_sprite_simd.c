/* A tile keeps its sums in planes, and takes each of its sprites a row of MESH_LANES pixels at a time. Rows that are
 * hidden, or that the sprite leaves empty, are not shaded. */
#include "renderers/mesh/mesh_gather_loops.h"

#include "renderers/crowd/crowd_loops.h"
#include "renderers/mesh/mesh_cpu.h"

enum {
    PLANE = CROWD_TILE * CROWD_TILE + MESH_LANES
};

typedef struct tile_sums {
    float sums[5 * PLANE];
    float meshes[5 * PLANE];
    float waiting[PLANE];
} tile_sums;

static void bake_cluster(const crowd_bake *bake, const mesh_matrix *to_screen, uint32_t number,
                         unsigned long long *restrict keys)
{
    const mesh_cluster *cluster = &bake->draw.clusters[number];
    float cutoff = crowd_bake_cutoff(bake, number);
    mesh_corner corners[MESH_CLUSTER_VERTICES];
    for (int index = 0; index < cluster->vertex_count; index++)
        corners[index] = crowd_bake_corner(bake, to_screen, cluster->first_vertex + (uint32_t)index);
    for (int index = 0; index < cluster->triangle_count; index++) {
        mesh_triangle triangle;
        plait_rect box = crowd_bake_triangle(bake, corners, number << MESH_TRIANGLE_BITS | (uint32_t)index, &triangle);
        if (rect_is_empty(box))
            continue;
        const mesh_edges edges = mesh_edges_at(&triangle, box.x, box.y);
        const mesh_slope slope = mesh_slope_of(&triangle);
        for (int y = 0; y < box.height; y++)
            for (int x = 0; x < box.width; x++) {
                if (!mesh_edges_touch(&edges, x, y, 1, 1))
                    continue;
                unsigned long long *kept = &keys[(box.y + y) * bake->picture.width * bake->samples + box.x + x];
                unsigned long long key = crowd_bake_key(bake, cutoff, triangle.number, slope, box.x + x, box.y + y);
                *kept = key > *kept ? key : *kept;
            }
    }
}

void SIMD_NAME(crowd_bake_sprite)(void *bakes, int index, int thread)
{
    (void)thread;
    const crowd_bake *bake = (const crowd_bake *)bakes + index;
    const mesh_matrix to_screen = mesh_draw_to_screen(&bake->draw, &bake->lens);
    unsigned long long keys[CROWD_MOST_SAMPLES];
    memset(keys, 0,
           (size_t)(bake->picture.width * bake->picture.height * bake->samples * bake->samples) * sizeof *keys);
    for (uint32_t cluster = 0; cluster < bake->cluster_count; cluster++)
        bake_cluster(bake, &to_screen, cluster, keys);
    for (int texel = 0; texel < bake->picture.width * bake->picture.height; texel++)
        crowd_bake_texel(bake, keys, texel);
}

PLAIT_INLINE bool shows(const crowd_sprite_pass *restrict pass, const crowd_sprite *restrict sprite, int x, int y,
                        int count, const float *restrict alphas)
{
    int open = 0;
    VECTOR_LOOP
    for (int lane = 0; lane < MESH_LANES; lane++)
        open |= (lane < count) & (alphas[lane] < CROWD_NEARLY_OPAQUE);
    if (!open)
        return false;
    int covered = 0;
    VECTOR_LOOP
    for (int lane = 0; lane < MESH_LANES; lane++) {
        const crowd_touch touch = crowd_touch_sprite(sprite, &pass->lens, x + lane, y);
        covered |= (lane < count) & (alphas[lane] < CROWD_NEARLY_OPAQUE) &
                   (crowd_filter(sprite, &touch, CROWD_TEXEL_COLOR).alpha > 0.0f);
    }
    return covered;
}

/* The last two must be constants. */
PLAIT_INLINE void add_vector(const crowd_sprite_pass *restrict pass, const crowd_sprite *restrict sprite, int x, int y,
                             int count, tile_sums *restrict tile, int first, bool has_environment, bool bright)
{
    VECTOR_LOOP
    for (int lane = 0; lane < MESH_LANES; lane++) {
        const crowd_touch touch = crowd_touch_sprite(sprite, &pass->lens, x + lane, y);
        plait_pixel next = crowd_shade_sprite(pass, sprite, &touch, mesh_choose(lane < count, sprite->opacity, 0.0f),
                                              has_environment, bright);
        int index = first + lane;
        mesh_put_in_planes(tile->sums, PLANE, index,
                           crowd_add_sprite(mesh_load_planes(tile->sums, PLANE, index),
                                            mesh_load_planes(tile->meshes, PLANE, index), &tile->waiting[index], next,
                                            sprite->lead));
    }
}

static void add_sprite(const crowd_sprite_pass *restrict pass, const crowd_sprite sprite, plait_rect rect,
                       plait_rect area, tile_sums *restrict tile)
{
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x += MESH_LANES) {
            int first = (y - area.y) * CROWD_TILE + x - area.x;
            int count = rect.x + rect.width - x;
            if (!shows(pass, &sprite, x, y, count, tile->sums + 3 * PLANE + first))
                continue;
            if (pass->lights.environment)
                add_vector(pass, &sprite, x, y, count, tile, first, true, true);
            else if (pass->target.format != PLAIT_FORMAT_BYTE)
                add_vector(pass, &sprite, x, y, count, tile, first, false, true);
            else
                add_vector(pass, &sprite, x, y, count, tile, first, false, false);
        }
}

void SIMD_NAME(crowd_draw_tile)(void *context, int index, int thread)
{
    (void)thread;
    const crowd_sprite_pass pass = *(const crowd_sprite_pass *)context;
    int column = index % pass.tiles.width;
    int row = index / pass.tiles.width;
    int word = pass.ranges[row][0];
    while (word < pass.ranges[row][1] && !crowd_tile_word(&pass, column, row, word))
        word++;
    if (word >= pass.ranges[row][1])
        return;
    plait_rect area =
        rect_intersect(tile_rect(pass.tiles.x + column, pass.tiles.y + row, CROWD_TILE), pass.target.rect);
    tile_sums tile = {0};
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++) {
            mesh_put_in_planes(tile.meshes, PLANE, y * CROWD_TILE + x,
                               plait_fetch(&pass.target, area.x + x, area.y + y));
            tile.waiting[y * CROWD_TILE + x] = 1.0f;
        }
    for (; word < pass.ranges[row][1]; word++)
        for (uint32_t bits = crowd_tile_word(&pass, column, row, word); bits; bits &= bits - 1) {
            int next = word * CROWD_MASK_BITS + lowest_bit(bits);
            add_sprite(&pass, pass.sprites[next], rect_intersect(pass.rects[next], area), area, &tile);
        }
    VECTOR_LOOP
    for (int pixel = 0; pixel < CROWD_TILE * CROWD_TILE; pixel++)
        mesh_put_in_planes(tile.sums, PLANE, pixel,
                           crowd_finish_pixel(mesh_load_planes(tile.sums, PLANE, pixel),
                                              mesh_load_planes(tile.meshes, PLANE, pixel), tile.waiting[pixel]));
    for (int y = 0; y < area.height; y++) {
        const float *red = tile.sums + y * CROWD_TILE;
        plait_span span = {red, red + PLANE, red + 2 * PLANE, red + 3 * PLANE, red + 4 * PLANE};
        plait_store_span(&pass.target, area.x, area.y + y, span, area.width);
    }
}
