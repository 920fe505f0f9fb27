#include "renderers/raytrace/raytrace_cpu.h"
#include "renderers/raytrace/raytrace_shade.h"

enum {
    BATCH = 32,
    SHADING_WORDS = sizeof(raytrace_shading) / sizeof(float),
    RESPONSE_WORDS = sizeof(raytrace_response) / sizeof(float),
    SUN_WORD = offsetof(raytrace_response, sun) / sizeof(float),
    LIGHT_WORD = offsetof(raytrace_response, light) / sizeof(float),
    ONWARD_WORD = offsetof(raytrace_response, onward) / sizeof(float),
};

typedef union shading_words {
    raytrace_shading shading;
    float words[SHADING_WORDS];
} shading_words;

typedef union response_words {
    raytrace_response response;
    float words[RESPONSE_WORDS];
} response_words;

/* Hits that are shaded together, with an array for each word that the vector loops read and write. */
typedef struct batch {
    raytrace_vertex vertices[BATCH];
    float shadings[SHADING_WORDS][BATCH];
    float responses[RESPONSE_WORDS][BATCH];
} batch;

/* Fills the response's words from `first` to `end`; the rest is not computed. */
PLAIT_INLINE void respond_in_lane(batch *self, int lane, vector3 to_sun, int first, int end, bool paths)
{
    shading_words given;
    UNROLL
    for (int word = 0; word < SHADING_WORDS; word++)
        given.words[word] = self->shadings[word][lane];
    const response_words result = {{raytrace_reflectance(&given.shading, to_sun),
                                    raytrace_respond_to_light(&given.shading, paths),
                                    raytrace_respond_onward(&given.shading, paths)}};
    UNROLL
    for (int word = first; word < end; word++)
        self->responses[word][lane] = result.words[word];
}

PLAIT_INLINE void respond(batch *self, int count, vector3 to_sun, int first, int end, bool paths)
{
    SIMD_LOOP
    for (int lane = 0; lane < count; lane++)
        respond_in_lane(self, lane, to_sun, first, end, paths);
}

PLAIT_INLINE void choose_lights(const raytrace_pass *pass, raytrace_vertex *vertices, int count, bool paths)
{
    const int drawn = raytrace_samples_lights(pass) ? count : 0;
    uint32_t firsts[BATCH] = {0};
    uint32_t seconds[BATCH] = {0};
    for (int lane = 0; lane < drawn; lane++) {
        firsts[lane] = raytrace_seed(&vertices[lane].path, RAYTRACE_FOR_LIGHT);
        seconds[lane] = vertices[lane].path.sample;
    }
    SIMD_LOOP
    for (int lane = 0; lane < drawn; lane++) {
        const raytrace_pair random = raytrace_random_pair(firsts[lane], seconds[lane]);
        firsts[lane] = random.first;
        seconds[lane] = random.second;
    }
    for (int lane = 0; lane < count; lane++)
        raytrace_choose_light(pass, &vertices[lane], (raytrace_pair){firsts[lane], seconds[lane]}, paths);
}

/* Looking up lights and queueing rays is scalar, and the arithmetic between is in vectors. */
PLAIT_INLINE void finish_in_mode(const raytrace_pass *pass, const raytrace_wave *wave, batch *self, int count,
                                 bool paths)
{
    const vector3 to_sun = vector_load(pass->lights.given.sun_direction);
    choose_lights(pass, self->vertices, count, paths);
    for (int lane = 0; lane < count; lane++) {
        UNROLL
        for (int word = 0; word < SHADING_WORDS; word++)
            memcpy(&self->shadings[word][lane], (const float *)&self->vertices[lane].shading + word, sizeof(float));
    }
    if (pass->sunny)
        respond(self, count, to_sun, SUN_WORD, LIGHT_WORD, paths);
    if (raytrace_samples_lights(pass))
        respond(self, count, to_sun, LIGHT_WORD, ONWARD_WORD, paths);
    respond(self, count, to_sun, ONWARD_WORD, RESPONSE_WORDS, paths);
    for (int lane = 0; lane < count; lane++) {
        response_words own;
        UNROLL
        for (int word = 0; word < RESPONSE_WORDS; word++)
            own.words[word] = self->responses[word][lane];
        if (paths)
            raytrace_leave_path(pass, wave, &self->vertices[lane], &own.response);
        else
            raytrace_leave_directly(pass, wave, &self->vertices[lane], &own.response);
    }
}

/* `queue` is NULL for first hits. */
static void shade(const raytrace_pass *pass, const raytrace_wave *wave, plait_rect packets, const raytrace_paths *queue,
                  uint32_t count, const ray_hit *hits)
{
    batch own;
    memset(own.responses, 0, sizeof own.responses);
    for (uint32_t slot = 0; slot < count;) {
        int arrived = 0;
        for (; slot < count && arrived < BATCH; slot++)
            arrived +=
                queue ? raytrace_arrive_later(pass, &own.vertices[arrived], queue, slot, hits, pass->paths)
                      : raytrace_arrive_first(pass, &own.vertices[arrived], wave, packets, slot, hits, pass->paths);
        if (pass->paths)
            finish_in_mode(pass, wave, &own, arrived, true);
        else
            finish_in_mode(pass, wave, &own, arrived, false);
    }
}

static void trace_shadows(const raytrace_cpu_work *work, const raytrace_shadows *queue, uint32_t count, ray_hit *hits)
{
    const raytrace_pass *pass = work->pass;
    ray_batch_trace(&pass->scene,
                    &(ray_batch){queue->rays, hits, count, queue->count ? RAYS_SCATTERED : pass->coherent, true},
                    work->simd);
    for (uint32_t slot = 0; slot < count; slot++)
        if (hits[slot].distance > 0.0f)
            ray_give(pass->planes, pass->plane, queue->gifts[slot]);
}

void SIMD_NAME(raytrace_sample_tile)(void *context, int index, int thread)
{
    const raytrace_cpu_work *work = context;
    const raytrace_pass *pass = work->pass;
    raytrace_queues *own = &work->queues[thread];
    const plait_rect tiles = work->tiles;
    plait_rect packets = raytrace_packets_over(rect_intersect(
        tile_rect(tiles.x + index % tiles.width, tiles.y + index / tiles.width, RAYTRACE_TILE), pass->rect));
    uint32_t count = (uint32_t)rect_area(packets) * RAY_PACKET;
    if (!pass->triangles) {
        for (uint32_t slot = 0; slot < count; slot++) {
            int x;
            int y;
            raytrace_packet_pixel(packets, slot, &x, &y);
            own->rays[1][slot] = raytrace_camera_ray(pass, x, y);
        }
        ray_batch_trace(&pass->scene, &(ray_batch){own->rays[1], own->hits, count, pass->coherent}, work->simd);
    }
    uint32_t living = 0;
    uint32_t shadow_counts[2] = {0, 0};
    raytrace_wave wave = {{own->rays[0], own->paths[0], &living},
                          {own->shadow_rays[0], own->gifts[0], &shadow_counts[0]},
                          {own->shadow_rays[1], own->gifts[1], NULL}};
    shade(pass, &wave, packets, NULL, count, own->hits);
    shadow_counts[1] = pass->sunny ? count : 0;
    for (int next = 1;; next ^= 1) {
        trace_shadows(work, &wave.sunlight, shadow_counts[1], own->hits);
        trace_shadows(work, &wave.shadows, shadow_counts[0], own->hits);
        if (living == 0)
            return;
        const raytrace_paths queue = wave.next;
        count = living;
        living = shadow_counts[0] = shadow_counts[1] = 0;
        wave.next = (raytrace_paths){own->rays[next], own->paths[next], &living};
        wave.sunlight.count = &shadow_counts[1];
        ray_batch_trace(&pass->scene, &(ray_batch){queue.rays, own->hits, count}, work->simd);
        shade(pass, &wave, packets, &queue, count, own->hits);
    }
}
