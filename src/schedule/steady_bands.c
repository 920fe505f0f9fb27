#include "schedule/steady_bands.h"

#include "base/geometry.h"

#include <stdlib.h>

enum {
    LEAST_STEP = 2,     /* groups */
    FRAMES_ACROSS = 32, /* for an edge to cross the whole view */
};

static const band_edge *find_edge(const band_edges *edges, band_edge wanted)
{
    for (size_t index = 0; index < edges->before.count; index++) {
        const band_edge *edge = &edges->before.items[index];
        if (edge->part_id == wanted.part_id && edge->views == wanted.views && edge->devices[0] == wanted.devices[0] &&
            edge->devices[1] == wanted.devices[1])
            return edge;
    }
    return NULL;
}

bool steady_bands(band_edges *edges, const plan_request *request, plan *made, plait_error *error)
{
    edges->now.count = 0;
    for (size_t index = 1; request->live && index < made->jobs.count; index++) {
        plan_job *upper = &made->jobs.items[index - 1];
        plan_job *lower = upper + 1;
        const plan_part *part = &request->parts[upper->part];
        if (!(part->flags & PLAIT_KEEPS_HISTORY) || upper->part != lower->part || upper->views != lower->views ||
            upper->end_group != lower->first_group)
            continue;
        band_edge edge = {part->id, upper->views, {upper->device, lower->device}, upper->end_group};
        const band_edge *before = find_edge(edges, edge);
        int step = max_int(part->view_groups / FRAMES_ACROSS, LEAST_STEP);
        if (before)
            edge.group = clamp_int(edge.group, before->group - step, before->group + step);
        edge.group = clamp_int(edge.group, upper->first_group + 1, lower->end_group - 1);
        upper->end_group = lower->first_group = edge.group;
        if (!array_push(&edges->now, edge, error))
            return false;
    }
    edges->before.count = 0;
    return array_append(&edges->before, edges->now.items, edges->now.count, error);
}

void band_edges_free(band_edges *edges)
{
    free(edges->before.items);
    free(edges->now.items);
}
