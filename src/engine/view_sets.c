#include "engine/view_sets.h"

#include "base/geometry.h"
#include "scene/camera.h"

/* The inset is this share of the view each way. A periphery any finer than the first scale would save nothing. */
#define INSET_SHARE 0.5f
#define FINEST_PERIPHERY 0.75f
#define COARSEST_PERIPHERY 0.3125f
#define PERIPHERY_STEPS 32.0f

/* The part of a view that is inside a rectangle of its pixels, at a lower resolution. */
static bool derive_camera(const plait_camera *whole, plait_rect place, float scale, plait_camera *camera,
                          plait_error *error)
{
    plait_view view = whole->view;
    view.width = max_int((int)roundf((float)place.width * scale), 1);
    view.height = max_int((int)roundf((float)place.height * scale), 1);
    view.tangents[0] = ((float)place.x - whole->center[0]) / whole->focal[0];
    view.tangents[1] = ((float)(place.x + place.width) - whole->center[0]) / whole->focal[0];
    view.tangents[2] = (whole->center[1] - (float)(place.y + place.height)) / whole->focal[1];
    view.tangents[3] = (whole->center[1] - (float)place.y) / whole->focal[1];
    return camera_from_view(&view, camera, error);
}

static plait_rect inset_place(const plait_camera *camera, const float gaze[2])
{
    int sizes[2] = {camera->view.width, camera->view.height};
    int firsts[2];
    for (int axis = 0; axis < 2; axis++) {
        int size = max_int((int)(INSET_SHARE * (float)sizes[axis]), 1);
        float middle = camera->center[axis] + camera->focal[axis] * (axis ? -gaze[1] : gaze[0]);
        firsts[axis] = (int)plait_clamp(middle - 0.5f * (float)size, 0.0f, (float)(sizes[axis] - size));
        sizes[axis] = size;
    }
    return (plait_rect){firsts[0], firsts[1], sizes[0], sizes[1]};
}

bool view_sets_derive(view_sets *sets, const frame_setup *full, governor_setting setting,
                      const float gaze[PLAIT_MAX_VIEWS][2], plait_error *error)
{
    bool foveated = setting.foveation > 0.0f;
    *sets = (view_sets){.setups = {*full, *full, *full}, .governed = 1u << SET_FULL, .setting = setting};
    if (!foveated && setting.resolution >= 1.0f)
        return true;
    sets->governed = 1u << SET_PERIPHERY | (unsigned)foveated << SET_INSET;
    float periphery = FINEST_PERIPHERY * powf(COARSEST_PERIPHERY / FINEST_PERIPHERY, setting.foveation);
    periphery = foveated ? roundf(periphery * PERIPHERY_STEPS) / PERIPHERY_STEPS : 1.0f;
    for (int view = 0; view < full->view_count; view++) {
        const plait_camera *camera = &full->cameras[view];
        if (foveated)
            sets->inset_places[view] = inset_place(camera, gaze[view]);
        if (!derive_camera(camera, view_extent(camera), periphery * setting.resolution,
                           &sets->setups[SET_PERIPHERY].cameras[view], error) ||
            (foveated && !derive_camera(camera, sets->inset_places[view], setting.resolution,
                                        &sets->setups[SET_INSET].cameras[view], error)))
            return false;
    }
    return true;
}
