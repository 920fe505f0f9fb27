#include "cli/bench_crowds.h"

static void add_totals(plait_crowd_totals *sum, const plait_crowd_totals *added, int sign)
{
    sum->posing_ms += sign * added->posing_ms;
    sum->skinning_ms += sign * added->skinning_ms;
    sum->drawing_ms += sign * added->drawing_ms;
    sum->impostor_ms += sign * added->impostor_ms;
    sum->choosing_ms += sign * added->choosing_ms;
    for (int level = 0; level < PLAIT_CROWD_LEVELS; level++)
        sum->meshes[level] += (uint64_t)sign * added->meshes[level];
    sum->impostors += (uint64_t)sign * added->impostors;
    sum->posed += (uint64_t)sign * added->posed;
    sum->built += (uint64_t)sign * added->built;
    sum->triangles += (uint64_t)sign * added->triangles;
}

void crowd_sums_take(crowd_sums *sums, const plait_scene *scene)
{
    crowd_sums now = {0};
    add_totals(&now.totals, &sums->totals, -1);
    for (int element = 0; element < plait_scene_element_count(scene); element++) {
        plait_error ignored;
        plait_crowd_info info;
        if (plait_crowd_describe(scene, element, &info, &ignored) && info.first_element == element) {
            add_totals(&now.totals, &info.totals, 1);
            now.any = true;
        }
    }
    *sums = now;
}

void crowd_sums_print(const crowd_sums *sums, int frames)
{
    const plait_crowd_totals *sum = &sums->totals;
    if (!sums->any)
        return;
    printf("crowds: posing %.3f ms, skinning %.3f, drawing %.3f, impostors %.3f, choosing on the host %.3f\n",
           sum->posing_ms / frames, sum->skinning_ms / frames, sum->drawing_ms / frames, sum->impostor_ms / frames,
           sum->choosing_ms / frames);
    printf("  meshes at each level:");
    for (int level = 0; level < PLAIT_CROWD_LEVELS; level++)
        printf(" %.0f", (double)sum->meshes[level] / frames);
    printf(" (%.0f posed, %.0f triangles); impostors: %.0f (%.0f built)\n", (double)sum->posed / frames,
           (double)sum->triangles / frames, (double)sum->impostors / frames, (double)sum->built / frames);
}

void crowd_sums_add_json(const crowd_sums *sums, int frames, json_t *root)
{
    const plait_crowd_totals *sum = &sums->totals;
    if (!sums->any)
        return;
    json_t *levels = json_array();
    for (int level = 0; level < PLAIT_CROWD_LEVELS; level++)
        json_array_append_new(levels, json_real((double)sum->meshes[level] / frames));
    json_object_set_new(root, "crowd",
                        json_pack("{sf sf sf sf sf so sf sf sf sf}", "posing_ms", sum->posing_ms / frames,
                                  "skinning_ms", sum->skinning_ms / frames, "drawing_ms", sum->drawing_ms / frames,
                                  "impostor_ms", sum->impostor_ms / frames, "choosing_ms", sum->choosing_ms / frames,
                                  "levels", levels, "posed", (double)sum->posed / frames, "triangles",
                                  (double)sum->triangles / frames, "impostors", (double)sum->impostors / frames,
                                  "built", (double)sum->built / frames));
}
