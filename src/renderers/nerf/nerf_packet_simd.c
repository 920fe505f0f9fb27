/* A packet of 8 x 8 rays on one thread. Each round gathers a batch of samples from the rays that are left, and takes it
 * through the grid and the density network. Samples that need a colour queue up until they fill a batch of their own.
 *
 * Vectors run across rays to march, across samples to find the grid's corners, across features to blend them, and
 * across outputs in the networks, whose multiply-adds bound it. No sample's arithmetic depends on its place in a batch.
 */
#include "renderers/nerf/nerf_cpu.h"
#include "renderers/nerf/nerf_math.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* The scalar build is there to measure what vectors gain. */
#ifdef SIMD_SCALAR
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

enum {
    RAYS = NERF_CPU_PACKET * NERF_CPU_PACKET,
    BATCH = RAYS,
    MOST_STEPS_AHEAD = 4,
    GROUP = (8 + LANES - 1) / LANES * LANES, /* rays that march together */
    TILE_VECTORS = NERF_TILE / LANES,
    BLOCK_ROWS = (8 + TILE_VECTORS - 1) / TILE_VECTORS, /* eight sums hide the latency of a multiply-add */
    /* Work, in the time of reading one cell. */
    DENSITY_WORK = 40,
    COLOR_WORK = 50,
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), may_alias));
typedef int32_t lane_mask __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t aliased_word __attribute__((may_alias));
typedef float quad __attribute__((vector_size(4 * sizeof(float))));

/* The inputs or outputs of a layer for one sample. */
typedef struct activations {
    _Alignas(64) float values[NERF_WIDTH];
} activations;

typedef struct sample_batch {
    float positions[3][BATCH];
    float distances[BATCH];
    int rays[BATCH];
    int count;
} sample_batch;

typedef struct color_queue {
    activations inputs[BATCH];
    float weights[BATCH];
    int rays[BATCH];
    int count;
} color_queue;

typedef struct packet {
    color_queue queue;
    float directions[3][RAYS];
    float steps[RAYS];
    float end_steps[RAYS];
    float depths_per_distance[RAYS];
    nerf_blend blends[RAYS];
    const nerf_pass *pass;
    uint32_t work;
} packet;

/* ---- The grid ---- */

/* Two or four features. */
PLAIT_INLINE quad load_entry(const uint16_t *entry, int features)
{
    uint64_t bits = 0;
    memcpy(&bits, entry, (size_t)features * sizeof *entry);
#ifdef __F16C__
    return (quad)_mm_cvtph_ps(_mm_cvtsi64_si128((long long)bits));
#else
    /* Moved into a float's place, a half is 2^112 times too small, subnormal or not. */
    typedef int32_t words __attribute__((vector_size(sizeof(quad))));
    words halves = {(int16_t)bits, (int16_t)(bits >> 16), (int16_t)(bits >> 32), (int16_t)(bits >> 48)};
    return (quad)(halves * (1 << 13) & ~0x70000000) * 0x1p112f;
#endif
}

PLAIT_INLINE void encode_level(const nerf_field *field, int index, int features, const sample_batch *batch,
                               activations *encoded)
{
    const nerf_level level = field->levels[index];
    uint32_t entries[8][BATCH];
    float weights[8][BATCH];
    SIMD_LOOP
    for (int sample = 0; sample < BATCH; sample++) {
        float along_x;
        float along_y;
        float along_z;
        uint32_t x = nerf_level_cell(&level, batch->positions[0][sample], &along_x);
        uint32_t y = nerf_level_cell(&level, batch->positions[1][sample], &along_y);
        uint32_t z = nerf_level_cell(&level, batch->positions[2][sample], &along_z);
        UNROLL
        for (uint32_t corner = 0; corner < 8; corner++) {
            entries[corner][sample] = nerf_entry(&level, x + (corner & 1), y + (corner >> 1 & 1), z + (corner >> 2));
            weights[corner][sample] = (corner & 1 ? along_x : 1.0f - along_x) *
                                      (corner & 2 ? along_y : 1.0f - along_y) * (corner & 4 ? along_z : 1.0f - along_z);
        }
    }
    for (int sample = 0; sample < batch->count; sample++) {
        quad sum = {0.0f};
        UNROLL
        for (int corner = 0; corner < 8; corner++)
            sum += weights[corner][sample] *
                   load_entry(level.entries + (size_t)entries[corner][sample] * (size_t)features, features);
        memcpy(&encoded[sample].values[index * features], &sum, (size_t)features * sizeof(float));
    }
}

static void encode(const nerf_field *field, const sample_batch *batch, activations *encoded)
{
    for (int level = 0; level < field->networks.inputs / field->features; level++)
        if (field->features == 4)
            encode_level(field, level, 4, batch, encoded);
        else
            encode_level(field, level, 2, batch, encoded);
}

/* ---- The networks ---- */

/* BLOCK_ROWS samples through one layer. */
PLAIT_INLINE void run_layer(const float *weights, int inputs, int outputs, bool rectifies, const activations *source,
                            activations *target)
{
    for (int first = 0; first < outputs; first += NERF_TILE) {
        lanes sums[BLOCK_ROWS][TILE_VECTORS] = {0};
        for (int input = 0; input < inputs; input++) {
            const lanes *row = (const lanes *)(weights + input * outputs + first);
            UNROLL
            for (int sample = 0; sample < BLOCK_ROWS; sample++) {
                UNROLL
                for (int part = 0; part < TILE_VECTORS; part++)
                    sums[sample][part] += source[sample].values[input] * row[part];
            }
        }
        UNROLL
        for (int sample = 0; sample < BLOCK_ROWS; sample++) {
            UNROLL
            for (int part = 0; part < TILE_VECTORS; part++) {
                lanes sum = sums[sample][part];
                ((lanes *)&target[sample].values[first])[part] =
                    rectifies ? (lanes)((lane_mask)sum & (sum > 0.0f)) : sum;
            }
        }
    }
}

/* In place. Rows from `count` to the end of its block are cleared and run too. */
static void run_network(const float *weights, int inputs, int inner_layers, activations *rows, int count)
{
    for (int spare = count; spare % BLOCK_ROWS; spare++)
        rows[spare] = (activations){0};
    for (int first = 0; first < count; first += BLOCK_ROWS) {
        activations hidden[2][BLOCK_ROWS];
        const float *next = weights + inputs * NERF_WIDTH;
        run_layer(weights, inputs, NERF_WIDTH, true, rows + first, hidden[0]);
        for (int layer = 0; layer < inner_layers; layer++, next += NERF_WIDTH * NERF_WIDTH)
            run_layer(next, NERF_WIDTH, NERF_WIDTH, true, hidden[layer & 1], hidden[~layer & 1]);
        run_layer(next, NERF_WIDTH, NERF_TILE, false, hidden[inner_layers & 1], rows + first);
    }
}

/* ---- Rays ---- */

static void shade_queue(packet *self)
{
    const nerf_field *field = &self->pass->field;
    const nerf_networks *networks = &field->networks;
    color_queue *queue = &self->queue;
    run_network((const float *)networks->weights + nerf_weight_count(networks->inputs, networks->density_inner_layers),
                NERF_COLOR_INPUTS, networks->color_inner_layers, queue->inputs, queue->count);
    for (int item = 0; item < queue->count; item++)
        for (int channel = 0; channel < 3; channel++)
            self->blends[queue->rays[item]].color[channel] +=
                queue->weights[item] * nerf_color(field, queue->inputs[item].values[channel]);
    self->work += COLOR_WORK * (uint32_t)queue->count;
    queue->count = 0;
}

static void enqueue(packet *self, int ray, float weight, const activations *outputs)
{
    color_queue *queue = &self->queue;
    float *inputs = queue->inputs[queue->count].values;
    memcpy(inputs, outputs->values, NERF_TILE * sizeof(float));
    nerf_harmonics((float[]){self->directions[0][ray], self->directions[1][ray], self->directions[2][ray]},
                   inputs + NERF_TILE);
    queue->weights[queue->count] = weight;
    queue->rays[queue->count] = ray;
    if (++queue->count == BATCH)
        shade_queue(self);
}

/* Where each ray has got to. */
typedef struct march {
    int32_t searching[RAYS];
    int32_t found[RAYS];
    float positions[3][RAYS];
    float distances[RAYS];
} march;

/* One probe for each ray of a group that is still searching. Returns whether any is afterwards. */
static bool probe_group(packet *restrict self, int first, march *restrict state)
{
    const nerf_pass *restrict pass = self->pass;
    const nerf_steps steps = pass->steps;
    const aliased_word *words = (const aliased_word *)pass->field.clearances;
    int32_t any = 0;
    /* gcc would unroll this before it tried to vectorise it. */
#pragma GCC unroll 1
    for (int lane = 0; lane < GROUP; lane++) {
        int ray = first + lane;
        const float direction[3] = {self->directions[0][ray], self->directions[1][ray], self->directions[2][ray]};
        float step = self->steps[ray];
        nerf_probe probe = nerf_probe_at(pass, &steps, direction, step);
        /* Vectors gather words, not bytes. */
        int32_t clearance = (int32_t)(words[(int32_t)probe.index >> 2] >> (probe.index & 3) * 8 & 255);
        int32_t hit = state->searching[ray] & (clearance == 0);
        float jump = plait_max(nerf_jump(&steps, direction, &probe, (float)clearance), step + 1.0f);
        float next = state->searching[ray] & (clearance != 0) ? jump : step;
        /* A ray that has its sample stays there, so these keep their values. */
        UNROLL
        for (int axis = 0; axis < 3; axis++)
            state->positions[axis][ray] = nerf_grid_coordinate(&pass->field, probe.point[axis]);
        state->distances[ray] = probe.distance;
        state->found[ray] |= hit;
        state->searching[ray] &= (clearance != 0) & (next < self->end_steps[ray]);
        self->steps[ray] = next;
        any |= state->searching[ray];
    }
    return any;
}

/* Adds each live ray's next step in an occupied cell. Groups take turns, so that their waits overlap. */
static void advance_rays(packet *self, sample_batch *batch)
{
    march state;
    uint32_t groups = 0;
    for (int ray = 0; ray < RAYS; ray++) {
        state.searching[ray] = self->steps[ray] < self->end_steps[ray];
        state.found[ray] = 0;
        groups |= (uint32_t)state.searching[ray] << ray / GROUP;
    }
    while (groups)
        for (uint32_t rest = groups; rest; rest &= rest - 1, self->work += GROUP)
            if (!probe_group(self, __builtin_ctz(rest) * GROUP, &state))
                groups &= ~(rest & -rest);
    for (int ray = 0; ray < RAYS; ray++) {
        if (!state.found[ray])
            continue;
        for (int axis = 0; axis < 3; axis++)
            batch->positions[axis][batch->count] = state.positions[axis][ray];
        batch->distances[batch->count] = state.distances[ray];
        batch->rays[batch->count++] = ray;
        self->steps[ray] += 1.0f;
    }
}

/* As rays end, the others take several steps a round. Returns whether there are any samples. */
static bool gather_samples(packet *self, sample_batch *batch)
{
    int live = 0;
    for (int ray = 0; ray < RAYS; ray++)
        live += self->steps[ray] < self->end_steps[ray];
    batch->count = 0;
    for (int round = 0; live > 0 && round < min_int(BATCH / live, MOST_STEPS_AHEAD); round++)
        advance_rays(self, batch);
    return batch->count > 0;
}

static void trace(packet *self)
{
    const nerf_pass *pass = self->pass;
    const nerf_networks *networks = &pass->field.networks;
    sample_batch batch = {.count = 0};
    activations rows[BATCH];
    float logits[BATCH] = {0.0f};
    while (gather_samples(self, &batch)) {
        encode(&pass->field, &batch, rows);
        run_network(networks->weights, networks->inputs, networks->density_inner_layers, rows, batch.count);
        for (int sample = 0; sample < batch.count; sample++)
            logits[sample] = rows[sample].values[0];
        float alphas[BATCH];
        SIMD_LOOP
        for (int sample = 0; sample < BATCH; sample++)
            alphas[sample] = nerf_alpha(&pass->steps, logits[sample], batch.distances[sample]);
        for (int sample = 0; sample < batch.count; sample++) {
            int ray = batch.rays[sample];
            float weight = nerf_blend_add(pass, &self->blends[ray], alphas[sample], batch.distances[sample]);
            if (nerf_blend_is_opaque(pass, &self->blends[ray]))
                self->end_steps[ray] = 0.0f;
            if (weight > 0.0f)
                enqueue(self, ray, weight, &rows[sample]);
        }
        self->work += DENSITY_WORK * (uint32_t)batch.count;
    }
    shade_queue(self);
}

uint32_t SIMD_NAME(nerf_draw_packet)(const nerf_pass *pass, int x, int y)
{
    packet self;
    self.pass = pass;
    self.queue.count = 0;
    self.work = 0;
    for (int side = 0; side < nerf_side_count(pass, nerf_tile(pass, x, y)); side++) {
        for (int ray = 0; ray < RAYS; ray++) {
            int column = x + ray % NERF_CPU_PACKET;
            int row = y + ray / NERF_CPU_PACKET;
            nerf_ray start = nerf_ray_start(pass, side, column, row);
            for (int axis = 0; axis < 3; axis++)
                self.directions[axis][ray] = start.direction[axis];
            self.steps[ray] = start.step;
            self.end_steps[ray] = nerf_draws(pass, side, column, row) ? start.end_step : 0.0f;
            self.depths_per_distance[ray] = start.depth_per_distance;
            self.blends[ray] = nerf_blend_start();
        }
        trace(&self);
        for (int ray = 0; ray < RAYS; ray++) {
            int column = x + ray % NERF_CPU_PACKET;
            int row = y + ray / NERF_CPU_PACKET;
            if (nerf_draws(pass, side, column, row))
                nerf_store(pass, side, column, row,
                           nerf_blend_pixel(pass, &self.blends[ray], self.depths_per_distance[ray]));
        }
        self.work += RAYS;
    }
    return self.work;
}
