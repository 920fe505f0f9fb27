/* Binning projects a cluster's vertices in vectors, drops the triangles that hold no pixel centre or face away, and
 * links the rest into their tiles' lists. Filling walks a triangle in blocks of 8 x 8 pixels, a vector to a row. */
#include "renderers/mesh/mesh_cpu.h"
#include "renderers/mesh/mesh_merged.h"

typedef struct projected {
    float points[3][MESH_CLUSTER_VERTICES];
    int x[MESH_CLUSTER_VERTICES];
    int y[MESH_CLUSTER_VERTICES];
    float inverse_depth[MESH_CLUSTER_VERTICES];
} projected;

/* Simplified meshes are full of slivers that pass between the few pixels of their box. */
PLAIT_INLINE bool misses_its_box(const mesh_triangle *triangle, plait_rect box)
{
    int count = box.width * box.height;
    if (count > MESH_LANES)
        return false;
    const mesh_edges edges = mesh_edges_at(triangle, box.x, box.y);
    const float inverse_width = 1.0f / (float)max_int(box.width, 1);
    int covered = 0;
    VECTOR_LOOP
    for (int lane = 0; lane < MESH_LANES; lane++) {
        int y = (int)(((float)lane + 0.5f) * inverse_width);
        covered |= (lane < count) & mesh_edges_touch(&edges, lane - y * box.width, y, 1, 1);
    }
    return !covered;
}

static inline void bin_triangle(const mesh_cpu_work *work, mesh_bins *bins, const mesh_triangle *triangle,
                                unsigned flags)
{
    bool blends = mesh_blends_fragments(work->pass, flags);
    plait_rect box = rect_intersect(mesh_pixel_box(triangle->corners[0], triangle->corners[1], triangle->corners[2]),
                                    work->pass->rect);
    if (work->pass->merged && misses_its_box(triangle, box))
        return;
    plait_rect tiles = rect_in_tiles(box, MESH_BLOCK);
    for (int row = tiles.y; row < tiles.y + tiles.height; row++)
        for (int column = tiles.x; column < tiles.x + tiles.width; column++) {
            if (tiles.width > 1 && tiles.height > 1) {
                mesh_edges edges = mesh_edges_at(triangle, column * MESH_BLOCK, row * MESH_BLOCK);
                if (!mesh_edges_touch(&edges, 0, 0, MESH_BLOCK, MESH_BLOCK))
                    continue;
            }
            size_t count = bins->entries.count;
            if (count == bins->entries.capacity &&
                (count >= UINT32_MAX / 2 || !array_reserve(&bins->entries, count + 1024, NULL))) {
                bins->failed = true;
                return;
            }
            uint32_t *head =
                &bins->heads.items[2 * ((row - work->tiles.y) * work->tiles.width + column - work->tiles.x) + blends];
            bins->entries.items[count] = (mesh_binned){*triangle, *head, mesh_tests_fragments(work->pass, flags)};
            *head = (uint32_t)++bins->entries.count;
        }
}

/* `merged` must be a constant. */
PLAIT_INLINE void load_points(const mesh_draw *restrict draw, const mesh_cluster *restrict cluster, bool merged,
                              projected *restrict out)
{
    for (int index = 0; index < cluster->vertex_count; index++) {
        vector3 position = mesh_position_in(draw, cluster->first_vertex + (uint32_t)index, merged);
        out->points[0][index] = position.x;
        out->points[1][index] = position.y;
        out->points[2][index] = position.z;
    }
}

static void project_cluster(const mesh_pass *pass, const mesh_draw *draw, const mesh_cluster *cluster,
                            const mesh_matrix *to_screen, projected *restrict out)
{
    const mesh_matrix matrix = *to_screen;
    float near = pass->lens.near;
    /* Whole vectors only: a scalar tail might round a shared vertex differently. */
    int count = (int)round_up((size_t)cluster->vertex_count, MESH_LANES);
    for (int axis = 0; axis < 3 && count > 0; axis++)
        memset(&out->points[axis][count - MESH_LANES], 0, MESH_LANES * sizeof(float));
    if (pass->merged)
        load_points(draw, cluster, true, out);
    else
        load_points(draw, cluster, false, out);
    for (int first = 0; first < count; first += MESH_LANES) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++) {
            int index = first + lane;
            vector3 point = vector_move(
                matrix.rows, vector_make(out->points[0][index], out->points[1][index], out->points[2][index]));
            mesh_corner corner = mesh_project(point, near);
            out->points[0][index] = point.x;
            out->points[1][index] = point.y;
            out->points[2][index] = point.z;
            out->x[index] = corner.x;
            out->y[index] = corner.y;
            out->inverse_depth[index] = corner.inverse_depth;
        }
    }
}

PLAIT_INLINE mesh_corner corner_of(const projected *vertices, uint32_t word, int corner)
{
    uint32_t index = word >> 8 * corner & 255u;
    return (mesh_corner){vertices->x[index], vertices->y[index], vertices->inverse_depth[index]};
}

static __attribute__((noinline)) int clip_triangle(const projected *vertices, uint32_t word, float near,
                                                   mesh_corner *corners)
{
    vector3 points[3];
    for (int corner = 0; corner < 3; corner++) {
        uint32_t index = word >> 8 * corner & 255u;
        points[corner] =
            vector_make(vertices->points[0][index], vertices->points[1][index], vertices->points[2][index]);
    }
    return plait_max(plait_max(points[0].z, points[1].z), points[2].z) < near
               ? 0
               : mesh_clip_triangle(points, near, corners);
}

static void bin_cluster(const mesh_cpu_work *work, mesh_bins *bins, const mesh_draw *draw, uint32_t number,
                        const mesh_matrix *to_screen)
{
    const mesh_pass *pass = work->pass;
    const mesh_cluster *cluster = &draw->clusters[number - draw->first_cluster];
    const uint32_t *words = draw->cluster_triangles + cluster->first_triangle;
    unsigned flags = mesh_finish_in(draw, number << MESH_TRIANGLE_BITS, pass->merged)->flags;
    int culled_sign = mesh_culled_sign(pass, flags);
    projected vertices;
    project_cluster(pass, draw, cluster, to_screen, &vertices);
    /* Which triangles survive is a matter of chance, so they are listed without a branch. */
    uint8_t kept[MESH_CLUSTER_TRIANGLES + 1] = {0};
    int kept_count = 0;
    for (int index = 0; index < cluster->triangle_count; index++) {
        mesh_corner a = corner_of(&vertices, words[index], 0);
        mesh_corner b = corner_of(&vertices, words[index], 1);
        mesh_corner c = corner_of(&vertices, words[index], 2);
        plait_rect box = mesh_pixel_box(a, b, c);
        kept[kept_count] = (uint8_t)index;
        kept_count += ((min_int(box.width, box.height) > 0) & (mesh_twice_area(a, b, c) * culled_sign <= 0)) |
                      (plait_min(plait_min(a.inverse_depth, b.inverse_depth), c.inverse_depth) == 0.0f);
    }
    for (int index = 0; index < kept_count; index++) {
        uint32_t word = words[kept[index]];
        mesh_corner corners[MESH_MOST_CLIPPED];
        int count = 3;
        for (int corner = 0; corner < 3; corner++)
            corners[corner] = corner_of(&vertices, word, corner);
        if (plait_min(plait_min(corners[0].inverse_depth, corners[1].inverse_depth), corners[2].inverse_depth) == 0.0f)
            count = clip_triangle(&vertices, word, pass->lens.near, corners);
        for (int last = 2; last < count; last++) {
            mesh_triangle triangle = {.number = number << MESH_TRIANGLE_BITS | kept[index]};
            if (mesh_orient(corners[0], corners[last - 1], corners[last], culled_sign, &triangle))
                bin_triangle(work, bins, &triangle, flags);
        }
    }
}

void SIMD_NAME(mesh_bin_clusters)(void *context, int task, int thread)
{
    const mesh_cpu_work *work = context;
    const mesh_pass *pass = work->pass;
    uint32_t first = (uint32_t)task * MESH_CLUSTERS_PER_TASK;
    int index = mesh_find_draw(pass, first);
    for (uint32_t number = first; number < first + MESH_CLUSTERS_PER_TASK && number < pass->cluster_count; number++) {
        while (index + 1 < pass->draw_count && pass->draws[index + 1].first_cluster <= number)
            index++;
        const mesh_draw *draw = &pass->draws[index];
        if (!mesh_cluster_may_show(pass, draw, &draw->clusters[number - draw->first_cluster]))
            continue;
        pass->cluster_draws[number] = (uint32_t)index;
        mesh_matrix to_screen = mesh_draw_to_screen(draw, &pass->lens);
        bin_cluster(work, &work->bins[thread], draw, number, &to_screen);
    }
}

PLAIT_INLINE bool is_nearer(float inverse_depth, uint32_t number, float other_inverse_depth, uint32_t other_number)
{
    return (inverse_depth > other_inverse_depth) | ((inverse_depth == other_inverse_depth) & (number < other_number));
}

/* `peels` must be a constant. */
PLAIT_INLINE void fill_triangle(const mesh_triangle *triangle, plait_rect area, plait_rect box, bool peels,
                                const mesh_tile *before, mesh_tile *restrict tile)
{
    const mesh_edges edges = mesh_edges_at(triangle, area.x, area.y);
    const mesh_slope slope = mesh_slope_of(triangle);
    const uint32_t number = triangle->number;
    int left = (box.x - area.x) & -MESH_LANES;
    int right = box.x + box.width - area.x;
    int bottom = box.y + box.height - area.y;
    bool large = box.width > MESH_LANES;
    for (int top = box.y - area.y; top < bottom; top += MESH_LANES) {
        int rows = min_int(bottom - top, MESH_LANES);
        for (int first = left; first < right; first += MESH_LANES) {
            if (large && !mesh_edges_touch(&edges, first, top, MESH_LANES, rows))
                continue;
            for (int y = top; y < top + rows; y++) {
                VECTOR_LOOP
                for (int lane = 0; lane < MESH_LANES; lane++) {
                    int x = first + lane;
                    int index = y * MESH_BLOCK + x;
                    float inverse_depth = mesh_inverse_depth(slope, area.x + x, area.y + y);
                    float old_depth = tile->inverse_depth[index];
                    uint32_t old_number = tile->triangles[index];
                    bool wins =
                        mesh_edges_touch(&edges, x, y, 1, 1) & is_nearer(inverse_depth, number, old_depth, old_number);
                    if (peels)
                        wins &=
                            is_nearer(before->inverse_depth[index], before->triangles[index], inverse_depth, number);
                    tile->inverse_depth[index] = mesh_choose(wins, inverse_depth, old_depth);
                    tile->triangles[index] = old_number ^ ((old_number ^ number) & -(uint32_t)wins);
                }
            }
        }
    }
}

static __attribute__((noinline)) void fill_tested_triangle(const mesh_pass *pass, const mesh_triangle *triangle,
                                                           plait_rect area, plait_rect box, const mesh_tile *before,
                                                           mesh_tile *tile)
{
    const mesh_draw *draw = mesh_draw_of(pass, triangle->number);
    const mesh_draw *finish = mesh_finish_in(draw, triangle->number, pass->merged);
    const mesh_facet facet = mesh_facet_in(&pass->lens, draw, triangle->number, pass->merged);
    const mesh_edges edges = mesh_edges_at(triangle, area.x, area.y);
    const mesh_slope slope = mesh_slope_of(triangle);
    for (int y = box.y; y < box.y + box.height; y++)
        for (int x = box.x; x < box.x + box.width; x++) {
            int index = (y - area.y) * MESH_BLOCK + x - area.x;
            float inverse_depth = mesh_inverse_depth(slope, x, y);
            if (mesh_edges_touch(&edges, x - area.x, y - area.y, 1, 1) &&
                is_nearer(inverse_depth, triangle->number, tile->inverse_depth[index], tile->triangles[index]) &&
                (!before ||
                 is_nearer(before->inverse_depth[index], before->triangles[index], inverse_depth, triangle->number)) &&
                mesh_fragment_stays(pass, finish, &facet, x, y)) {
                tile->inverse_depth[index] = inverse_depth;
                tile->triangles[index] = triangle->number;
            }
        }
}

static void fill_list(const mesh_cpu_work *work, int list, const mesh_tile *before, mesh_tile *tile)
{
    const mesh_pass *pass = work->pass;
    plait_rect area = mesh_tile_area(work, list / 2);
    plait_rect wanted = rect_intersect(area, pass->rect);
    for (const mesh_bins *bins = work->bins; bins < work->bins + work->bin_count; bins++)
        for (uint32_t next = bins->heads.items[list]; next; next = bins->entries.items[next - 1].next) {
            const mesh_triangle *triangle = &bins->entries.items[next - 1].triangle;
            __builtin_prefetch(&bins->entries.items[bins->entries.items[next - 1].next]);
            plait_rect box = rect_intersect(
                mesh_pixel_box(triangle->corners[0], triangle->corners[1], triangle->corners[2]), wanted);
            if (bins->entries.items[next - 1].tested)
                fill_tested_triangle(pass, triangle, area, box, before, tile);
            else if (before)
                fill_triangle(triangle, area, box, true, before, tile);
            else
                fill_triangle(triangle, area, box, false, NULL, tile);
        }
}

void SIMD_NAME(mesh_draw_tile)(const mesh_cpu_work *work, int index, bool stores, mesh_tile *tile)
{
    const mesh_pass *pass = work->pass;
    memset(tile->inverse_depth, 0, sizeof tile->inverse_depth);
    memset(tile->triangles, 0xff, sizeof tile->triangles);
    fill_list(work, 2 * index, NULL, tile);
    plait_rect area = mesh_tile_area(work, index);
    plait_rect part = rect_intersect(area, pass->rect);
    for (int y = part.y; stores && y < part.y + part.height; y++) {
        int first = (y - area.y) * MESH_BLOCK + part.x - area.x;
        float *restrict depths = pass->depth + mesh_pixel_index(pass, part.x, y);
        for (int x = 0; x < part.width; x++)
            depths[x] = mesh_linear_depth(tile->inverse_depth[first + x]);
        if (!pass->from_sun)
            memcpy(pass->triangles + mesh_pixel_index(pass, part.x, y), tile->triangles + first,
                   (size_t)part.width * sizeof(uint32_t));
    }
}

void SIMD_NAME(mesh_fill_tile)(void *context, int index, int thread)
{
    (void)thread;
    mesh_tile tile;
    SIMD_NAME(mesh_draw_tile)(context, index, true, &tile);
}

bool SIMD_NAME(mesh_peel_tile)(const mesh_cpu_work *work, int index, const mesh_tile *before, mesh_tile *layer)
{
    const mesh_pass *pass = work->pass;
    if (!mesh_has_triangles(work, 2 * index + 1))
        return false;
    plait_rect area = mesh_tile_area(work, index);
    plait_rect part = rect_intersect(area, pass->shaded);
    for (int pixel = 0; pixel < MESH_TILE_PIXELS; pixel++)
        layer->inverse_depth[pixel] = MESH_FAR;
    memset(layer->triangles, 0xff, sizeof layer->triangles);
    for (int y = part.y; y < part.y + part.height; y++) {
        const float *depths = pass->depth + mesh_pixel_index(pass, part.x, y);
        float *restrict least = layer->inverse_depth + (y - area.y) * MESH_BLOCK + part.x - area.x;
        for (int x = 0; x < part.width; x++)
            least[x] = MESH_DECAL_SLACK / depths[x];
    }
    fill_list(work, 2 * index + 1, before, layer);
    uint32_t all = MESH_NO_TRIANGLE;
    for (int pixel = 0; pixel < MESH_TILE_PIXELS; pixel++)
        all &= layer->triangles[pixel];
    return all != MESH_NO_TRIANGLE;
}
