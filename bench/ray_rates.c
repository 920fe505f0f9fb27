/* Rays a second against bounce count, the nodes that short stacks visit, and hits against brute force.
 *
 *     ray_rates DEVICE SIZE CHECKED_RAYS MODEL[@x,y,z,x,y,z]...
 *
 * A GPU also does the brute force for the CPU's hits.
 */
#include "ray_support.h"

#include "scene/scene.h"

enum {
    BOUNCES = 4,
    REPEATS = 5,
};

static double rate(ray_stage *stage, ray_list list, ray_way way)
{
    free(ray_stage_trace(stage, list, way, device_is_cpu(stage->own) ? 2 : REPEATS));
    return millions_a_second(list, stage->least_ms);
}

static void print_row(ray_stage *stages, int stage_count, const char *name, ray_list list, ray_grouping single,
                      bool any_hit)
{
    static const int stack_sizes[] = {KD_MOST_DEPTH, 0, 1, 3};
    printf("  %s, %u rays:", name, list.count);
    for (ray_stage *stage = stages; stage < stages + stage_count; stage++)
        printf(" %s packets %.1f, single %.1f M/s;", stage->own->name,
               rate(stage, list, (ray_way){.grouping = RAYS_IN_PACKETS, any_hit}),
               rate(stage, list, (ray_way){.grouping = single, any_hit}));
    ray_stage *last = &stages[stage_count - 1];
    ray_totals full = {0};
    for (int index = 0; !last->scene.deforms && index < COUNT_OF(stack_sizes); index++) {
        free(ray_stage_trace(last, list, (ray_way){RAYS_WALKED, single, any_hit, stack_sizes[index]}, 1));
        full = index ? full : last->totals;
        if (index == 0)
            printf(" %.1f nodes, %.1f triangles;", (double)full.nodes / list.count,
                   (double)full.triangles / list.count);
        else
            printf(" stack %d %+.1f%%", stack_sizes[index],
                   100.0 * ((double)last->totals.nodes / (double)full.nodes - 1.0));
    }
    if (full.warp_steps)
        printf("; lanes in step %.0f%%",
               100.0 * (double)(full.nodes + full.triangles) / (32.0 * (double)full.warp_steps));
    for (int index = 0; full.warp_steps && last->scene.plain && !any_hit && index < COUNT_OF(stack_sizes); index++)
        printf("; with stack %d, %.0f M/s", stack_sizes[index],
               rate(last, list, (ray_way){RAYS_TIMED, single, false, stack_sizes[index]}));
    printf("\n");
}

static void print_rates(ray_stage *stages, int stage_count, const plait_scene *scene, int size)
{
    ray_list list = ray_camera_rays(scene, size);
    for (int bounce = 0; bounce <= BOUNCES; bounce++) {
        char name[32];
        snprintf(name, sizeof name, "bounce %d", bounce);
        print_row(stages, stage_count, name, list, bounce ? RAYS_SCATTERED : RAYS_ALIKE, false);
        ray_hit *hits =
            ray_stage_trace(&stages[0], list, (ray_way){.grouping = bounce ? RAYS_SCATTERED : RAYS_IN_PACKETS}, 1);
        if (bounce == 0) {
            ray_list shadows = ray_stage_bounce(&stages[0], list, hits, scene->lights.sun_direction);
            print_row(stages, stage_count, "to the sun", shadows, RAYS_ALIKE, true);
            free(shadows.rays);
        }
        ray_list next = ray_stage_bounce(&stages[0], list, hits, NULL);
        free(hits);
        free(list.rays);
        list = next;
    }
    free(list.rays);
}

static void check_hits(ray_stage *stages, int stage_count, uint32_t count)
{
    static const char *const groupings[] = {"scattered", "alike", "packets"};
    ray_list list = ray_stage_hard_rays(&stages[0], count);
    ray_hit *expected = ray_stage_trace(&stages[stage_count - 1], list, (ray_way){RAYS_BRUTE}, 1);
    printf("  of %u hard rays, these differ from brute force:", count);
    /* Devices round a skin differently, so each has its own triangles then. */
    for (int way = stages->scene.deforms ? 3 * (stage_count - 1) : 0; way < 3 * stage_count; way++) {
        ray_hit *hits = ray_stage_trace(&stages[way / 3], list, (ray_way){.grouping = way % 3}, 1);
        int differing = 0;
        for (uint32_t index = 0; index < count; index++)
            differing += !ray_hits_agree(hits[index], expected[index]);
        printf(" %s %s %d;", stages[way / 3].own->name, groupings[way % 3], differing);
        free(hits);
    }
    printf("\n");
    free(expected);
    free(list.rays);
}

int main(int count, char **arguments)
{
    if (count < 5) {
        fprintf(stderr, "usage: ray_rates DEVICE SIZE CHECKED_RAYS MODEL[@x,y,z,x,y,z]...\n");
        return 2;
    }
    int stage_count = strcmp(arguments[1], "cpu") == 0 ? 1 : 2;
    int size = (int)strtol(arguments[2], NULL, 10);
    for (int next = 4; next < count; next++) {
        double start_ms = clock_ms();
        plait_scene *scene = load_for_rays(arguments[next], "{\"mode\": \"path\"}");
        printf("%s, loaded in %.0f ms\n", arguments[next], clock_ms() - start_ms);
        ray_stage stages[2];
        for (int index = 0; index < stage_count; index++)
            ray_stage_open(&stages[index], scene, index ? arguments[1] : "cpu", 0.0);
        if (size > 0)
            print_rates(stages, stage_count, scene, size);
        check_hits(stages, stage_count, (uint32_t)strtod(arguments[3], NULL));
        for (int index = stage_count - 1; index >= 0; index--)
            ray_stage_close(&stages[index]);
        plait_scene_destroy(scene);
    }
    return 0;
}
