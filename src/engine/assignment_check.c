#include "engine/assignment_check.h"

#include "layer/convert_math.h"

enum {
    MOST_LAYERS = 8 * PLAIT_MAX_ELEMENTS, /* a worker keeps a list by layer */
    MOST_GROUPS = PLAIT_MAX_VIEW_SIZE / PLAIT_ROW_GROUP,
};

static bool is_within(size_t first, size_t count, size_t total)
{
    return first <= total && count <= total - first;
}

static bool is_zero(plait_rect rect)
{
    return rect_equals(rect, (plait_rect){0});
}

static bool views_are_sound(const view_sets *views)
{
    const frame_setup *full = &views->setups[SET_FULL];
    bool sound = full->view_count >= 1 && full->view_count <= PLAIT_MAX_VIEWS;
    for (const frame_setup *setup = views->setups; sound && setup < views->setups + SET_COUNT; setup++) {
        sound = setup->view_count == full->view_count && setup->format == full->format;
        for (int view = 0; sound && view < setup->view_count; view++)
            sound = rect_is_inside(view_extent(&setup->cameras[view]),
                                   (plait_rect){0, 0, PLAIT_MAX_VIEW_SIZE, PLAIT_MAX_VIEW_SIZE});
    }
    return sound && (unsigned)full->format <= PLAIT_FORMAT_FLOAT;
}

/* It is whole tiles wide and whole groups of rows high, but for the view's edges. */
static bool is_band(plait_rect rect, plait_rect extent)
{
    plait_rect tiles = rect_in_tiles(rect, PLAIT_TILE);
    plait_rect groups = rect_in_tiles(rect, PLAIT_ROW_GROUP);
    plait_rect whole = {tiles.x * PLAIT_TILE, groups.y * PLAIT_ROW_GROUP, tiles.width * PLAIT_TILE,
                        groups.height * PLAIT_ROW_GROUP};
    return rect_equals(rect, rect_intersect(whole, extent));
}

/* A renderer writes the far image wherever a tile has a depth. */
static bool cuts_are_sound(const assignment *work, const task_view *part, const plait_camera *camera)
{
    if (!rect_is_inside(part->cut_rect, part->drawn) ||
        !is_within(part->first_cut, view_tile_count(camera), work->cut_depths.count))
        return false;
    const float *depths = &work->cut_depths.items[part->first_cut];
    plait_rect tiles = rect_in_tiles(part->drawn, PLAIT_TILE);
    int columns = plait_tile_count(camera->view.width);
    for (int row = tiles.y; row < tiles.y + tiles.height; row++)
        for (int column = tiles.x; column < tiles.x + tiles.width; column++)
            if (depths[row * columns + column] != 0.0f &&
                !rect_is_inside(rect_intersect(tile_rect(column, row, PLAIT_TILE), part->drawn), part->cut_rect))
                return false;
    return true;
}

static bool lists_are_sound(const assignment *work, const task_view *part, const plait_camera *camera)
{
    size_t end_group = (size_t)divide_up(part->drawn.y + part->drawn.height, PLAIT_ROW_GROUP);
    bool sound =
        (is_zero(part->cut_rect) || cuts_are_sound(work, part, camera)) &&
        (part->first_mask == NO_LIST || is_within(part->first_mask, view_tile_count(camera), work->masks.count)) &&
        (work->wants_counts ? is_within(part->first_work, end_group, work->work_count) : part->first_work == NO_LIST) &&
        is_within(part->first_area, (size_t)part->area_count, work->areas.count);
    for (int area = 0; sound && area < part->area_count; area++)
        sound = rect_is_inside(work->areas.items[part->first_area + (size_t)area], part->kept);
    return sound;
}

static bool view_is_sound(const assignment *work, const layer_job *next, int view)
{
    const task_view *part = &next->views[view];
    const frame_setup *setup = &work->views.setups[next->set];
    if (is_zero(part->kept))
        return is_zero(part->drawn) && is_zero(part->cut_rect) && part->area_count == 0;
    if (view >= setup->view_count)
        return false;
    const plait_camera *camera = &setup->cameras[view];
    const plait_image *frame = &work->frame[view];
    plait_rect extent = view_extent(camera);
    return rect_is_inside(part->kept, extent) && is_band(part->kept, extent) &&
           rect_equals(part->drawn, drawn_rect(&next->source->renderer->callbacks, camera, part->kept)) &&
           (!next->into_frame || (rect_equals(frame->rect, extent) && frame->format == setup->format)) &&
           lists_are_sound(work, part, camera);
}

static bool renderer_fits(const assignment *work, const layer_job *next, const worker *runner)
{
    /* A rank that passes it on to a child has only stand-ins, and the child checks it again. */
    if (runner->remote)
        return true;
    const scene_renderer *renderer = next->source->renderer;
    unsigned flags = renderer->callbacks.flags;
    bool fits = flags & (device_is_cpu(runner->device) ? PLAIT_RUNS_ON_CPU : PLAIT_RUNS_ON_CUDA) &&
                (next->element_count == 1 || flags & PLAIT_MERGES) && !(next->into_frame && flags & CONVERTED_FLAGS);
    for (int member = 0; fits && member < next->element_count; member++)
        fits = work->sources.items[next->first_element + (size_t)member].asset->renderer == renderer;
    return fits;
}

static bool task_is_sound(const assignment *work, const layer_job *next, const worker *runner)
{
    bool sound = (unsigned)next->layer < MOST_LAYERS && (unsigned)next->set < SET_COUNT && !next->has_stages &&
                 next->quality >= 0.0f && next->quality <= 1.0f && next->timeout >= 0.0f &&
                 (next->set == SET_FULL || work->layer_counts.count == 0) && renderer_fits(work, next, runner);
    for (int view = 0; sound && view < PLAIT_MAX_VIEWS; view++)
        sound = view_is_sound(work, next, view);
    return sound;
}

static bool counts_are_sound(const assignment *work)
{
    const frame_setup *full = &work->views.setups[SET_FULL];
    size_t tile_count = 0;
    for (int view = 0; view < full->view_count; view++)
        tile_count += view_tile_count(&full->cameras[view]);
    return work->tasks.count > 0 && work->work_count <= (1 + work->tasks.count * PLAIT_MAX_VIEWS) * MOST_GROUPS &&
           (work->layer_counts.count == 0 || work->layer_counts.count == tile_count);
}

static bool exchange_is_sound(const assignment *work, const worker *runner)
{
    const plait_cluster *cluster = runner->exchanging.cluster;
    exchange_role role = work->exchange;
    bool sound = cluster && !runner->remote && work->packs && work->owners.count <= PLAIT_MAX_DEVICES &&
                 role.own_index >= -1 && role.own_index < (int)work->owners.count && role.sender_count >= 1 &&
                 role.sender_count <= PLAIT_MAX_DEVICES;
    for (size_t index = 0; sound && index < work->owners.count; index++) {
        row_owner owner = work->owners.items[index];
        sound = owner.rank > 0 && owner.rank < cluster->post->rank_count && owner.port > CONTROL_PORT &&
                owner.port < TRANSPORT_PORTS;
    }
    return sound;
}

bool assignment_check(const assignment *work, const worker *runner, plait_error *error)
{
    if (!views_are_sound(&work->views) || !counts_are_sound(work) ||
        (work->packs && work->views.setups[SET_FULL].format == PLAIT_FORMAT_FLOAT) ||
        (work->owners.count > 0 && !exchange_is_sound(work, runner)))
        return fail(error, "it was asked for a frame that it can't draw");
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++)
        if (!task_is_sound(work, next, runner))
            return fail(error, "%s: it was given a job that does not fit the frame, or the renderer that it has loaded",
                        next->source->label);
    return true;
}
