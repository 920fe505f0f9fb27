#include "schedule/plan.h"

#include "base/geometry.h"

bool plan_even(const plan_request *request, plan *jobs, plait_error *error)
{
    jobs->count = 0;
    for (int index = 0; index < request->part_count; index++) {
        const plan_part *part = &request->parts[index];
        int able[PLAIT_MAX_DEVICES];
        int count = 0;
        for (int device = 0; device < request->device_count; device++)
            if (part_runs_on(part, &request->devices[device]))
                able[count++] = device;
        if (part->flags & PLAIT_WHOLE_VIEWS) {
            able[0] = able[index % count];
            count = 1;
        }
        for (int band = 0; band < count; band++) {
            plan_job job = {index, able[band], part->views,
                            max_int(part->first_group, part->view_groups * band / count),
                            min_int(part->end_group, part->view_groups * (band + 1) / count)};
            if (job.first_group < job.end_group && !array_push(jobs, job, error))
                return false;
        }
    }
    return true;
}
