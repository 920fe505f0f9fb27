/* Shades a tile a layer at a time, front to back. A layer's pixels are cut into runs of one triangle, and the runs are
 * linked by triangle and the triangles by material. So each triangle is set up once, each run is interpolated in
 * vectors without a gather, and batches are long however small the triangles are. */
#include "layer/image.h"
#include "renderers/mesh/mesh_batch.h"
#include "renderers/mesh/mesh_merged.h"
#include "renderers/mesh/mesh_screen.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum {
    TRIANGLE_SLOTS = 1024,
    MATERIAL_SLOTS = 64,
    NO_LINK = UINT16_MAX,
    SUM_PLANE = MESH_TILE_PIXELS + MESH_ROW_ALIGNMENT,
};

typedef struct pixel_run {
    uint16_t first; /* pixel of the tile */
    uint16_t length;
    uint16_t next;
} pixel_run;

typedef struct run_list {
    uint32_t number;
    uint16_t first_run;
    uint16_t next;
} run_list;

typedef struct shading {
    const mesh_pass *pass;
    plait_rect area;
    plait_rect part; /* of it that is shaded */
    mesh_batch batch;
    pixel_run pending[MESH_BATCH_PIXELS]; /* where the batch's pixels go */
    int pending_count;
    /* Nothing in the tile is blended, so `sum` gets finished samples, and empty pixels cost nothing. */
    bool opaque;
    bool is_cleared; /* `sum` need not be, if opaque triangles cover it */
    _Alignas(64) float sum[5][SUM_PLANE];
    pixel_run runs[MESH_TILE_PIXELS];
    run_list lists[MESH_TILE_PIXELS];
} shading;

PLAIT_INLINE plait_pixel get_sum(const shading *self, int pixel)
{
    return mesh_load_planes((const float *)self->sum, SUM_PLANE, pixel);
}

PLAIT_INLINE void put_sum(shading *self, int pixel, plait_pixel sum)
{
    mesh_put_in_planes((float *)self->sum, SUM_PLANE, pixel, sum);
}

static void clear_sums(shading *self)
{
    if (!self->is_cleared)
        memset(self->sum, 0, sizeof self->sum);
    self->is_cleared = true;
}

static int part_corner(const shading *self)
{
    return (self->part.y - self->area.y) * MESH_BLOCK + self->part.x - self->area.x;
}

static void blend_batch(shading *restrict self)
{
    const mesh_batch *batch = &self->batch;
    float least_alpha = batch->draw->flags & MESH_IS_BLENDED ? 0.0f : 1.0f;
    for (int number = 0, start = 0; number < self->pending_count; start += self->pending[number++].length) {
        pixel_run run = self->pending[number];
        for (int done = 0; done < run.length; done += MESH_LANES) {
            VECTOR_LOOP
            for (int lane = 0; lane < MESH_LANES; lane++) {
                int pixel = run.first + done + lane;
                int index = start + done + lane;
                mesh_color color = mesh_get_color(batch->color, index);
                color.alpha = done + lane < run.length ? held_within(color.alpha, least_alpha, 1.0f) : 0.0f;
                color.rgb =
                    vector_make(held_within(color.rgb.x, 0.0f, MESH_FAR), held_within(color.rgb.y, 0.0f, MESH_FAR),
                                held_within(color.rgb.z, 0.0f, MESH_FAR));
                put_sum(self, pixel,
                        mesh_blend_behind(get_sum(self, pixel), color, at_most(batch->depth[index], MESH_FAR)));
            }
        }
    }
}

static void place_batch(shading *restrict self)
{
    const mesh_batch *batch = &self->batch;
    const float weight = self->pass->weight;
    for (int number = 0, start = 0; number < self->pending_count; start += self->pending[number++].length) {
        pixel_run run = self->pending[number];
        for (int done = 0; done < run.length; done += MESH_LANES) {
            VECTOR_LOOP
            for (int lane = 0; lane < MESH_LANES; lane++) {
                int index = start + done + lane;
                const float values[5] = {weight * batch->color[0][index], weight * batch->color[1][index],
                                         weight * batch->color[2][index], weight, batch->depth[index]};
                UNROLL
                for (int plane = 0; plane < 5; plane++)
                    self->sum[plane][run.first + done + lane] =
                        mesh_choose(done + lane < run.length, values[plane], self->sum[plane][run.first + done + lane]);
            }
        }
    }
}

static void flush_batch(shading *self)
{
    if (self->batch.count == 0)
        return;
    SIMD_NAME(mesh_light_batch)(self->pass, &self->batch, self->opaque);
    if (self->opaque)
        place_batch(self);
    else
        blend_batch(self);
    self->batch.count = self->pending_count = 0;
}

PLAIT_INLINE void put_footprint(mesh_lane_array *arrays, int index, mesh_footprint footprint)
{
    mesh_put_vector(arrays, index, vector_make(footprint.u, footprint.v, footprint.u_x));
    mesh_put_vector(arrays + 3, index, vector_make(footprint.v_x, footprint.u_y, footprint.v_y));
}

/* What a triangle's runs share. */
typedef struct triangle_values {
    mesh_facet facet;
    mesh_varying normals;
    mesh_varying colors;
    mesh_varying coordinates[2];
    mesh_varying tangents;
    float handedness;
    unsigned sets; /* of coordinates that the material uses */
    bool lit;
    bool tinted;
    bool bumpy;
} triangle_values;

/* `mapped` must be a constant. */
PLAIT_INLINE void hit_vector(mesh_batch *restrict batch, const mesh_lens *restrict lens,
                             const triangle_values *restrict values, int start, int x, int y, bool mapped,
                             float weights[2][MESH_LANES])
{
    VECTOR_LOOP
    for (int lane = 0; lane < MESH_LANES; lane++) {
        mesh_hit hit = mesh_facet_hit(&values->facet, lens, (float)(x + lane), (float)y);
        batch->depth[start + lane] = hit.depth;
        weights[0][lane] = hit.weights.u;
        weights[1][lane] = hit.weights.v;
        if (mapped)
            put_footprint(batch->footprints[0], start + lane, mesh_footprint_at(values->coordinates[0], hit.weights));
    }
}

/* Writes whole vectors: the next run overwrites what is too much. */
PLAIT_INLINE void interpolate_vector(mesh_batch *restrict batch, const mesh_lens *restrict lens,
                                     const triangle_values *restrict values, int start, int x, int y)
{
    float weights[2][MESH_LANES];
    if (values->sets & 1)
        hit_vector(batch, lens, values, start, x, y, true, weights);
    else
        hit_vector(batch, lens, values, start, x, y, false, weights);
    if (values->lit) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++) {
            batch->x[start + lane] = x + lane;
            batch->y[start + lane] = y;
            mesh_put_vector(batch->facet_normal, start + lane, values->facet.normal);
            mesh_put_vector(batch->normal, start + lane,
                            mesh_interpolate(values->normals, weights[0][lane], weights[1][lane]));
        }
    }
    if (values->tinted) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++) {
            mesh_put_vector(batch->color, start + lane,
                            mesh_interpolate(values->colors, weights[0][lane], weights[1][lane]));
            batch->color[3][start + lane] =
                mesh_interpolate(values->coordinates[0], weights[0][lane], weights[1][lane]).z;
        }
    }
    if (values->sets & 2) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++)
            put_footprint(batch->footprints[1], start + lane,
                          mesh_footprint_at(values->coordinates[1],
                                            mesh_facet_hit(&values->facet, lens, (float)(x + lane), (float)y).weights));
    }
    if (values->bumpy) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++) {
            mesh_put_vector(batch->tangent, start + lane,
                            mesh_interpolate(values->tangents, weights[0][lane], weights[1][lane]));
            batch->tangent[3][start + lane] = values->handedness;
        }
    }
}

static void add_triangle(shading *restrict self, const run_list *list, triangle_values *restrict values)
{
    const mesh_lens *lens = &self->pass->lens;
    const mesh_draw *draw = mesh_draw_of(self->pass, list->number);
    const bool merged = self->pass->merged;
    const mesh_draw *finish = mesh_finish_in(draw, list->number, merged);
    values->facet = mesh_facet_in(lens, draw, list->number, merged);
    values->lit = !finish->material->unlit;
    if (values->lit)
        values->normals = mesh_normals_in(&values->facet, draw, list->number, merged);
    values->tinted = finish->flags & MESH_HAS_COLORS;
    values->bumpy = finish->material->maps[MESH_MAP_NORMAL].image != MESH_NONE;
    for (int set = 0; (values->sets | values->tinted) >> set; set++)
        values->coordinates[set] = mesh_facet_coordinates(&values->facet, set);
    if (values->tinted)
        values->colors = mesh_colors_in(&values->facet, draw, list->number, merged);
    if (values->bumpy)
        values->tangents = mesh_facet_tangents(&values->facet, finish, &values->handedness);
    for (int next = list->first_run; next != NO_LINK; next = self->runs[next].next) {
        pixel_run run = self->runs[next];
        if (self->batch.count + run.length > MESH_BATCH_PIXELS)
            flush_batch(self);
        for (int done = 0; done < run.length; done += MESH_LANES)
            interpolate_vector(&self->batch, lens, values, self->batch.count + done,
                               self->area.x + run.first % MESH_BLOCK + done, self->area.y + run.first / MESH_BLOCK);
        self->batch.draw = finish;
        self->batch.count += run.length;
        self->pending[self->pending_count++] = run;
    }
}

/* A bit for each pixel of the row that ends a run. */
static uint64_t run_ends(const uint32_t *numbers, int width)
{
    uint64_t bits = (uint64_t)1 << (width - 1);
    if (width < MESH_BLOCK) {
        for (int x = 0; x < width - 1; x++)
            bits |= (uint64_t)(numbers[x] != numbers[x + 1]) << x;
        return bits;
    }
#ifdef __AVX2__
    /* The last vector starts a pixel early, to stay within the row. */
    UNROLL
    for (int next = 0; next < MESH_BLOCK; next += 8) {
        int x = min_int(next, MESH_BLOCK - 9);
        __m256i same = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)(numbers + x)),
                                          _mm256_loadu_si256((const __m256i *)(numbers + x + 1)));
        bits |= (uint64_t)(_mm256_movemask_ps(_mm256_castsi256_ps(same)) ^ 255) << x;
    }
    return bits;
#else
    /* The halves overlap by a pixel, so that both are whole vectors. */
    uint32_t left = 0;
    uint32_t right = 0;
    VECTOR_LOOP
    for (int x = 0; x < 32; x++) {
        left |= (uint32_t)(numbers[x] != numbers[x + 1]) << x;
        right |= (uint32_t)(numbers[x + 31] != numbers[x + 32]) << x;
    }
    return bits | left | (uint64_t)right << 31;
#endif
}

static unsigned coordinate_sets(const mesh_material *material)
{
    unsigned sets = 0;
    for (int kind = 0; kind < MESH_MAP_COUNT; kind++)
        sets |= material->maps[kind].image == MESH_NONE ? 0u : 1u << material->maps[kind].uv_set;
    return sets;
}

/* Both tables are only hints: what collides in them is set up twice, or shaded in a batch of its own. */
static void shade_layer(shading *self, const uint32_t *numbers, int pitch)
{
    uint16_t known[TRIANGLE_SLOTS];
    uint16_t heads[MATERIAL_SLOTS];
    memset(known, 0xff, sizeof known);
    memset(heads, 0xff, sizeof heads);
    uint16_t run_count = 0;
    uint16_t list_count = 0;
    for (int y = 0; y < self->part.height; y++) {
        const uint32_t *row = numbers + y * pitch;
        int corner = part_corner(self) + y * MESH_BLOCK;
        int x = 0;
        for (uint64_t ends = run_ends(row, self->part.width); ends; x = __builtin_ctzll(ends) + 1, ends &= ends - 1) {
            if (row[x] == MESH_NO_TRIANGLE) {
                clear_sums(self);
                continue;
            }
            uint16_t *slot = &known[(row[x] * 0x9e3779b1u >> 16) % TRIANGLE_SLOTS];
            if (*slot == NO_LINK || self->lists[*slot].number != row[x]) {
                const mesh_material *material = mesh_finish_of(self->pass, row[x], self->pass->merged)->material;
                uint16_t *head = &heads[(uintptr_t)material / sizeof(mesh_material) % MATERIAL_SLOTS];
                self->lists[list_count] = (run_list){row[x], NO_LINK, *head};
                *slot = *head = list_count++;
            }
            self->runs[run_count] = (pixel_run){(uint16_t)(corner + x), (uint16_t)(__builtin_ctzll(ends) + 1 - x),
                                                self->lists[*slot].first_run};
            self->lists[*slot].first_run = run_count++;
        }
    }
    const mesh_draw *current = NULL;
    triangle_values values = {0};
    for (int slot = 0; slot < MATERIAL_SLOTS; slot++)
        for (int next = heads[slot]; next != NO_LINK; next = self->lists[next].next) {
            const mesh_draw *draw = mesh_finish_of(self->pass, self->lists[next].number, self->pass->merged);
            if (!current || draw->material != current->material || (draw->flags ^ current->flags) & MESH_HAS_COLORS) {
                flush_batch(self);
                current = draw;
                values.sets = coordinate_sets(draw->material);
            }
            add_triangle(self, &self->lists[next], &values);
        }
    flush_batch(self);
}

/* `bright` must be a constant. */
PLAIT_INLINE void encode_sums(shading *restrict self, float weight, bool bright)
{
    VECTOR_LOOP
    for (int pixel = 0; pixel < MESH_TILE_PIXELS; pixel++)
        put_sum(self, pixel, mesh_encode_sample(get_sum(self, pixel), weight, bright));
}

static void shade_blended_layers(shading *self, const mesh_cpu_work *work, int tile)
{
    mesh_tile layers[2];
    for (int count = 0;
         SIMD_NAME(mesh_peel_tile)(work, tile, count ? &layers[(count + 1) % 2] : NULL, &layers[count % 2]); count++) {
        mesh_tile *layer = &layers[count % 2];
        self->opaque = false;
        shade_layer(self, layer->triangles + part_corner(self), MESH_BLOCK);
        for (int pixel = 0; pixel < MESH_TILE_PIXELS; pixel++)
            layer->inverse_depth[pixel] = self->sum[3][pixel] > MESH_NEARLY_OPAQUE ? 0.0f : layer->inverse_depth[pixel];
    }
}

static void finish_row(shading *restrict self, int y)
{
    const mesh_pass *pass = self->pass;
    const plait_rect part = self->part;
    float *color = pass->color + mesh_pixel_index(pass, part.x, y);
    const size_t stride = pass->plane;
    int first = (y - self->area.y) * MESH_BLOCK + part.x - self->area.x;
    if (pass->adds) {
        VECTOR_LOOP
        for (int x = 0; x < part.width; x++)
            put_sum(self, first + x, mesh_accumulate(mesh_load_planes(color, stride, x), get_sum(self, first + x)));
    }
    if (pass->stores)
        mesh_store_planes(&pass->target, (float *)self->sum + first, SUM_PLANE, (plait_rect){part.x, y, part.width, 1});
    for (size_t plane = 0; !pass->stores && plane < 5; plane++)
        memcpy(color + plane * stride, self->sum[plane] + first, (size_t)part.width * sizeof(float));
}

/* By the image and not the bins, since another device may have drawn it. */
static bool has_opaque_triangles(const mesh_pass *pass, plait_rect part)
{
    uint32_t all = MESH_NO_TRIANGLE;
    for (int y = part.y; y < part.y + part.height && all == MESH_NO_TRIANGLE; y++) {
        const uint32_t *row = pass->triangles + mesh_pixel_index(pass, part.x, y);
        for (int x = 0; x < part.width; x++)
            all &= row[x];
    }
    return all != MESH_NO_TRIANGLE;
}

static void shade_layers(shading *self, const mesh_cpu_work *work, int tile, bool blends)
{
    const mesh_pass *pass = self->pass;
    mesh_tile nearest;
    memset(&self->batch, 0, sizeof self->batch);
    if (pass->only_shades)
        SIMD_NAME(mesh_draw_tile)(work, tile, blends, &nearest);
    if (blends)
        shade_blended_layers(self, work, tile);
    if (pass->only_shades)
        shade_layer(self, nearest.triangles + part_corner(self), MESH_BLOCK);
    else
        shade_layer(self, pass->triangles + mesh_pixel_index(pass, self->part.x, self->part.y), pass->pitch);
}

void SIMD_NAME(mesh_shade_tile)(void *context, int tile, int thread)
{
    (void)thread;
    const mesh_cpu_work *work = context;
    const mesh_pass *pass = work->pass;
    shading self;
    self.pass = pass;
    self.area = mesh_tile_area(work, tile);
    self.part = rect_intersect(self.area, pass->shaded);
    bool blends = pass->blends && mesh_has_triangles(work, 2 * tile + 1);
    bool empty =
        !blends && !(pass->only_shades ? mesh_has_triangles(work, 2 * tile) : has_opaque_triangles(pass, self.part));
    if (rect_is_empty(self.part) || (empty && pass->adds && !pass->stores))
        return;
    if (empty && pass->stores && !pass->adds) {
        image_clear_rect(&pass->target, self.part);
        return;
    }
    if (pass->stores)
        image_prefetch_rect(&pass->target, self.part);
    self.pending_count = 0;
    self.opaque = true;
    self.is_cleared = false;
    if (empty || blends)
        clear_sums(&self);
    if (!empty)
        shade_layers(&self, work, tile, blends);
    if (!self.opaque && mesh_is_bright(pass))
        encode_sums(&self, pass->weight, true);
    else if (!self.opaque)
        encode_sums(&self, pass->weight, false);
    for (int y = self.part.y; y < self.part.y + self.part.height; y++)
        finish_row(&self, y);
}
