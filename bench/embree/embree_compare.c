/* The CPU's rays a second beside Embree 3's, on the same threads and rays, and the hits of both on hard rays. The
 * ratios are of CPU time, which other work on the cores disturbs less.
 *
 *     embree_compare SIZE CHECKED_RAYS MODEL[@x,y,z,x,y,z]...
 */
#include "../ray_support.h"

#include <embree3/rtcore.h>

enum {
    RAYS_PER_TASK = 1024,
    STREAM = 256,
    ROUNDS = 7,
};

typedef enum embree_mode {
    EMBREE_SINGLE,
    EMBREE_PACKETS,
    EMBREE_STREAMS,
    EMBREE_MODES,
} embree_mode;

typedef struct embree_work {
    RTCScene scene;
    ray_list list;
    ray_hit *hits; /* their numbers are indices of triangles */
    embree_mode mode;
    bool coherent;
} embree_work;

static RTCScene build_scene(RTCDevice embree, const ray_triangle *triangles, size_t count, enum RTCBuildQuality quality,
                            enum RTCSceneFlags flags)
{
    RTCScene scene = rtcNewScene(embree);
    RTCGeometry geometry = rtcNewGeometry(embree, RTC_GEOMETRY_TYPE_TRIANGLE);
    float *vertices = rtcSetNewGeometryBuffer(geometry, RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT3, 12, 3 * count);
    uint32_t *indices = rtcSetNewGeometryBuffer(geometry, RTC_BUFFER_TYPE_INDEX, 0, RTC_FORMAT_UINT3, 12, count);
    for (size_t index = 0; index < 9 * count; index++) {
        vertices[index] = vector_at(triangles[index / 9].rows[index % 3].corners, (int)(index / 3 % 3));
        indices[index / 3] = (uint32_t)(index / 3);
    }
    rtcCommitGeometry(geometry);
    rtcAttachGeometry(scene, geometry);
    rtcReleaseGeometry(geometry);
    rtcSetSceneBuildQuality(scene, quality);
    rtcSetSceneFlags(scene, flags);
    rtcCommitScene(scene);
    return scene;
}

static void trace_packet(const embree_work *work, struct RTCIntersectContext *context, uint32_t first)
{
    _Alignas(32) const int valid[8] = {-1, -1, -1, -1, -1, -1, -1, -1};
    struct RTCRayHit8 packet;
    for (int lane = 0; lane < 8; lane++) {
        const ray_query *given = &work->list.rays[first + (uint32_t)lane];
        packet.ray.org_x[lane] = given->origin.x;
        packet.ray.org_y[lane] = given->origin.y;
        packet.ray.org_z[lane] = given->origin.z;
        packet.ray.dir_x[lane] = given->direction.x;
        packet.ray.dir_y[lane] = given->direction.y;
        packet.ray.dir_z[lane] = given->direction.z;
        packet.ray.tfar[lane] = given->far;
        packet.ray.tnear[lane] = packet.ray.time[lane] = 0.0f;
        packet.ray.mask[lane] = packet.hit.geomID[lane] = packet.hit.primID[lane] = RAY_NO_HIT;
    }
    rtcIntersect8(valid, work->scene, context, &packet);
    for (int lane = 0; lane < 8; lane++)
        work->hits[first + (uint32_t)lane] = (ray_hit){packet.ray.tfar[lane], packet.hit.primID[lane]};
}

static void trace_run(const embree_work *work, struct RTCIntersectContext *context, uint32_t first, uint32_t count)
{
    struct RTCRayHit stream[STREAM];
    for (uint32_t index = 0; index < count; index++) {
        const ray_query *given = &work->list.rays[first + index];
        stream[index].ray = (struct RTCRay){given->origin.x,    given->origin.y,    given->origin.z,    0.0f,
                                            given->direction.x, given->direction.y, given->direction.z, 0.0f,
                                            given->far,         UINT32_MAX};
        stream[index].hit.geomID = stream[index].hit.primID = RAY_NO_HIT;
    }
    for (uint32_t index = 0; work->mode == EMBREE_SINGLE && index < count; index++)
        rtcIntersect1(work->scene, context, &stream[index]);
    if (work->mode == EMBREE_STREAMS)
        rtcIntersect1M(work->scene, context, stream, count, sizeof *stream);
    for (uint32_t index = 0; index < count; index++)
        work->hits[first + index] = (ray_hit){stream[index].ray.tfar, stream[index].hit.primID};
}

static void trace_some(void *given, int task, int thread)
{
    (void)thread;
    const embree_work *work = given;
    struct RTCIntersectContext context;
    rtcInitIntersectContext(&context);
    context.flags = work->coherent ? RTC_INTERSECT_CONTEXT_FLAG_COHERENT : RTC_INTERSECT_CONTEXT_FLAG_INCOHERENT;
    int end = min_int((task + 1) * RAYS_PER_TASK, (int)work->list.count);
    for (int first = task * RAYS_PER_TASK; first < end; first += work->mode == EMBREE_PACKETS ? 8 : STREAM)
        if (work->mode == EMBREE_PACKETS)
            trace_packet(work, &context, (uint32_t)first);
        else
            trace_run(work, &context, (uint32_t)first, (uint32_t)min_int(end - first, STREAM));
}

static double time_embree(const ray_stage *stage, embree_work work)
{
    double start_ms = process_cpu_ms();
    plait_parallel_for(stage->own->threads, divide_up((int)work.list.count, RAYS_PER_TASK), trace_some, &work);
    return process_cpu_ms() - start_ms;
}

/* Everyone takes turns, and keeps their quickest round. Embree has both its medium and its high quality of tree. */
static void compare_rates(ray_stage *stage, const RTCScene scenes[2], const char *name, ray_list list, bool coherent)
{
    double own_ms[2] = {INFINITY, INFINITY};
    double embree_ms[EMBREE_MODES] = {INFINITY, INFINITY, INFINITY};
    list.count -= list.count % RAY_PACKET;
    for (int round = 0; round < ROUNDS; round++) {
        /* This one is the kd-tree, a ray at a time. */
        plait_simd simd = stage->simd;
        stage->simd = PLAIT_SIMD_NONE;
        free(ray_stage_trace(stage, list, (ray_way){0}, 1));
        own_ms[1] = fmin(own_ms[1], stage->least_cpu_ms);
        stage->simd = simd;
        ray_hit *hits =
            ray_stage_trace(stage, list, (ray_way){.grouping = coherent ? RAYS_IN_PACKETS : RAYS_SCATTERED}, 2);
        own_ms[0] = fmin(own_ms[0], stage->least_cpu_ms);
        for (int turn = 0; turn < 2 * EMBREE_MODES; turn++) {
            const embree_work work = {scenes[turn / EMBREE_MODES], list, hits, turn % EMBREE_MODES, coherent};
            embree_ms[work.mode] = fmin(embree_ms[work.mode], time_embree(stage, work));
        }
        free(hits);
    }
    printf("  %s: %.1f M/s on each thread; that over Embree's single rays %.2f, packets %.2f, streams %.2f; over "
           "single rays in the "
           "kd-tree %.2f\n",
           name, millions_a_second(list, own_ms[0]), embree_ms[0] / own_ms[0], embree_ms[1] / own_ms[0],
           embree_ms[2] / own_ms[0], own_ms[1] / own_ms[0]);
}

static int compare_tags(const void *key, const void *item)
{
    uint32_t tag = ((const ray_triangle *)item)->rows[0].tag;
    return (*(const uint32_t *)key > tag) - (*(const uint32_t *)key < tag);
}

/* Two exact tracers may still differ where the nearer hit is within rounding of an edge, or the ray all but lies in the
 * triangle's plane. Double precision says whether that is so. */
static void compare_hits(ray_stage *stage, RTCScene scene, const ray_triangle *triangles, size_t triangle_count,
                         uint32_t count)
{
    ray_list list = ray_stage_hard_rays(stage, count);
    ray_hit *ours = ray_stage_trace(stage, list, (ray_way){0}, 1);
    ray_hit *theirs = ray_stage_trace(stage, list, (ray_way){0}, 1);
    time_embree(stage, (embree_work){scene, list, theirs});
    const plait_box *box = &stage->scene.boxes->box;
    double rounding = 0x1p-21 * vector_length(vector_subtract(vector_load(box->max), vector_load(box->min)));
    int differing[RAY_HARD_KINDS] = {0};
    int unexplained[2] = {0};
    for (uint32_t index = 0; index < count; index++) {
        if (ray_hits_agree(ours[index], theirs[index]))
            continue;
        differing[index % RAY_HARD_KINDS]++;
        bool theirs_nearer = theirs[index].distance < ours[index].distance;
        const ray_triangle *nearer =
            theirs_nearer ? &triangles[theirs[index].number]
                          : bsearch(&ours[index].number, triangles, triangle_count, sizeof *triangles, compare_tags);
        const ray_crossing exact = ray_cross_exactly(&list.rays[index], nearer);
        unexplained[theirs_nearer] += fabs(exact.inside) > rounding &&
                                      exact.cosine * fabsf(ours[index].distance - theirs[index].distance) > rounding &&
                                      exact.cosine * exact.distance > rounding;
    }
    printf("  of %u hard rays, these differ: random %d, along axes %d, in planes %d, at edges %d, at vertices %d; "
           "beyond rounding, plait is nearer in %d and Embree in %d\n",
           count, differing[0], differing[1], differing[2], differing[3], differing[4], unexplained[0], unexplained[1]);
    free(ours);
    free(theirs);
    free(list.rays);
}

int main(int count, char **arguments)
{
    if (count < 4) {
        fprintf(stderr, "usage: embree_compare SIZE CHECKED_RAYS MODEL[@x,y,z,x,y,z]...\n");
        return 2;
    }
    RTCDevice embree = rtcNewDevice(NULL);
    for (int next = 3; next < count; next++) {
        plait_scene *scene = load_for_rays(arguments[next], "{\"mode\": \"path\"}");
        ray_stage stage;
        ray_stage_open(&stage, scene, "cpu", 0.0);
        size_t triangle_count;
        ray_triangle *triangles = ray_stage_triangles(&stage, &triangle_count);
        const RTCScene scenes[] = {
            build_scene(embree, triangles, triangle_count, RTC_BUILD_QUALITY_MEDIUM, RTC_SCENE_FLAG_NONE),
            build_scene(embree, triangles, triangle_count, RTC_BUILD_QUALITY_HIGH, RTC_SCENE_FLAG_NONE),
            build_scene(embree, triangles, triangle_count, RTC_BUILD_QUALITY_MEDIUM, RTC_SCENE_FLAG_ROBUST)};
        printf("%s, %zu triangles, %d threads, %s\n", arguments[next], triangle_count, stage.own->threads->count,
               simd_name(stage.simd));
        ray_list primary = ray_camera_rays(scene, (int)strtol(arguments[1], NULL, 10));
        ray_hit *hits = ray_stage_trace(&stage, primary, (ray_way){.grouping = RAYS_IN_PACKETS}, 1);
        ray_list diffuse = ray_stage_bounce(&stage, primary, hits, NULL);
        compare_rates(&stage, scenes, "primary", primary, true);
        compare_rates(&stage, scenes, "diffuse", diffuse, false);
        compare_hits(&stage, scenes[2], triangles, triangle_count, (uint32_t)strtod(arguments[2], NULL));
        for (int index = 0; index < COUNT_OF(scenes); index++)
            rtcReleaseScene(scenes[index]);
        free(hits);
        free(primary.rays);
        free(diffuse.rays);
        free(triangles);
        ray_stage_close(&stage);
        plait_scene_destroy(scene);
    }
    rtcReleaseDevice(embree);
    return 0;
}
