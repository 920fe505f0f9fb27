/* The pictures that live frames leave for the next, a band at a time. */
#include "renderers/mesh/mesh_frame.h"

#define HISTORY_LONGEST_GAP 8 /* frames */

/* Of the last frame before this one that drew here, the band that overlaps `rect` most. */
static mesh_kept_band band_before(const mesh_workspace *work, const plait_job *job, int view, plait_rect rect)
{
    mesh_kept_band best = {0};
    for (size_t index = 0; index < work->bands.count; index++) {
        const mesh_kept_band *band = &work->bands.items[index];
        if (band->layer == job->layer && band->view == view && band->stamp <= job->frame &&
            (band->stamp > best.stamp ||
             (band->stamp == best.stamp &&
              rect_area(rect_intersect(band->image.rect, rect)) > rect_area(rect_intersect(best.image.rect, rect)))))
            best = *band;
    }
    return best;
}

/* One that neither this frame nor the one before needs; or its own, for a job that runs again. */
static mesh_kept_band *free_band(mesh_workspace *work, const plait_job *job, int view, plait_rect rect,
                                 uint64_t stamp_before, plait_error *error)
{
    for (size_t index = 0; index < work->bands.count; index++) {
        mesh_kept_band *band = &work->bands.items[index];
        if (band->layer == job->layer && band->view == view &&
            (band->stamp == job->frame + 1 ? rect_equals(band->image.rect, rect)
                                           : band->stamp != stamp_before || band->stamp == 0))
            return band;
    }
    mesh_kept_band fresh = {job->layer, view};
    return array_push(&work->bands, fresh, error) ? &work->bands.items[work->bands.count - 1] : NULL;
}

bool mesh_prepare_history(mesh_workspace *work, const plait_job *job, int view, int pixel_words, uint64_t content,
                          mesh_pass *pass, plait_error *error)
{
    const mesh_kept_band last = band_before(work, job, view, pass->shaded);
    mesh_kept_band *next = free_band(work, job, view, pass->shaded, last.stamp, error);
    if (!next)
        return false;
    int pitch = mesh_aligned_pitch(pass->shaded.width);
    next->stamp = 0;
    if (!scratch_reserve(&next->pixels, job->device,
                         (size_t)pitch * (size_t)pass->shaded.height * (size_t)pixel_words * sizeof(uint32_t), error))
        return false;
    pass->next_history = next->image = (mesh_history){(uint32_t *)next->pixels.memory, pass->shaded, pitch, content};
    next->camera = job->cameras[view];
    next->stamp = job->frame + 1;
    /* Without history, the stage still reads a pixel, and gives it no weight. */
    pass->history = (mesh_history){(uint32_t *)pass->color};
    if (last.stamp == 0 || next->stamp - last.stamp > HISTORY_LONGEST_GAP ||
        min_int(last.image.rect.width, last.image.rect.height) < 2)
        return true;
    pass->history = last.image;
    const float centered[2] = {0.0f, 0.0f};
    const mesh_lens before = mesh_make_lens(&last.camera, centered);
    const mesh_lens now = mesh_make_lens(&next->camera, centered);
    const vector3 columns[4] = {now.ray_x, now.ray_y, now.ray, vector_subtract(now.eye, before.eye)};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            pass->to_history[row][column] =
                vector_dot(vector_load(before.to_screen[row]), columns[column]) / (row < 2 ? MESH_SUBPIXELS : 1);
    return true;
}
