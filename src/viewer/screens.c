/* When a window or a page gets a frame, and at what quality.
 *
 * While anything moves, frames are governed. Once the picture holds still it is drawn at full quality, and once that
 * holds still too it is only drawn now and then, to see whether a renderer or the caller has changed something. */
#include "viewer/viewer.h"

#include "base/clock.h"
#include "base/geometry.h"
#include "renderers/flags.h"
#include "scene/scene.h"

#define STILL_MS 200.0
#define REST_MS 250.0
#define REST_SHARE 0.15       /* of the time that a resting viewer may spend rendering */
#define SHORTEST_FRAME_MS 4.0 /* input starts a frame at once, but a mouse may report every millisecond */

enum {
    RESTING_COUNT = 2,
    MOVING_COUNT = -4,
    SETTLED_COUNT = 32, /* frames in which a history fills */
};

void viewer_disturb(plait_viewer *self)
{
    self->disturbed_ms = clock_ms();
    self->refining = false;
    self->same_count = 0;
    if (!self->fronts[FRONT_HEADSET])
        self->due_ms = fmin(self->due_ms, self->drawn_ms + SHORTEST_FRAME_MS);
}

/* A renderer that keeps history takes other samples in every frame, so its pictures never agree. With one in view, only
 * the scene can tell that nothing moves: it is paused, or is all files that have no animation. */
static noise_kind find_noise(const plait_viewer *self)
{
    bool noisy = false;
    bool converges = false;
    bool may_move = false;
    for (size_t index = 0; index < self->scene->elements.count; index++) {
        const scene_element *element = &self->scene->elements.items[index];
        const scene_renderer *renderer = element->asset->renderer;
        if (self->solo >= 0 ? (int)index != self->solo : !element->visible)
            continue;
        noisy |= (renderer->callbacks.flags & PLAIT_KEEPS_HISTORY) != 0;
        converges |= (renderer->callbacks.flags & RENDERER_CONVERGES) != 0;
        may_move |= !element->asset->path || renderer->plugin || element->state_bytes > 0 || element->pattern;
    }
    if (!noisy || (may_move && !self->paused))
        return NOISE_UNKNOWN;
    return converges ? NOISE_CONVERGING : NOISE_JITTER;
}

bool viewer_show_frame(plait_viewer *self, plait_error *error)
{
    viewer_picture before = self->picture;
    if (!viewer_make_picture(self, error))
        return false;
    bool same = self->picture.hash == before.hash;
    bool jitters = self->noise == NOISE_JITTER;
    if (self->frame.fresh || !same)
        self->same_count = same || jitters ? max_int(self->same_count, 0) + 1 : min_int(self->same_count, 0) - 1;
    self->picture.final = self->refining && self->same_count >= (jitters ? SETTLED_COUNT : RESTING_COUNT);
    self->picture.serial = self->serial;
    if (same && self->picture.final == before.final && self->picture.serial == before.serial)
        return true;
    for (int kind = 0; kind < FRONT_COUNT; kind++)
        if (self->fronts[kind] && self->fronts[kind]->show && !self->fronts[kind]->show(self->states[kind], error))
            return false;
    return true;
}

static double rendering_ms(const plait_viewer *self)
{
    double most_ms = 0.0;
    for (int index = 0; index < self->frame.device_count; index++)
        most_ms = fmax(most_ms, self->frame.devices[index].busy_ms);
    return most_ms;
}

bool viewer_draw_for_screens(plait_viewer *self, plait_error *error)
{
    double start_ms = self->drawn_ms = clock_ms();
    bool still = start_ms - self->disturbed_ms > STILL_MS;
    self->noise = find_noise(self);
    bool refines = still && (self->paused || self->noise != NOISE_UNKNOWN ||
                             (self->refining ? self->same_count > MOVING_COUNT : self->same_count > 0));
    if (refines != self->refining)
        self->same_count = 0;
    self->refining = refines;
    plait_view views[2];
    /* Spans give their rows in the picture's own pixels only at full resolution. */
    plait_frame_desc desc = {.views = views,
                             .view_count = self->desc.stereo ? 2 : 1,
                             .budget_ms = 1e3 / self->desc.fps,
                             .refine = refines || self->mode == MODE_DEVICES};
    orbit_views(&self->camera, desc.view_count, views);
    if (!plait_viewer_render(self, desc, start_ms, error) || !viewer_show_frame(self, error))
        return false;
    self->refined_ms = self->frame.fresh ? rendering_ms(self) : self->refined_ms;
    bool rests = self->picture.final && self->desc.frames == 0;
    self->due_ms = start_ms + (rests ? fmax(REST_MS, self->refined_ms / REST_SHARE) : desc.budget_ms);
    return true;
}
