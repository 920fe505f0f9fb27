/* All that a window or a page can ask for. No command names a file. */
#include "viewer/viewer.h"

#include "base/clock.h"
#include "scene/scene.h"

#define TURN_PER_HEIGHT 3.0f /* radians */
#define LARGEST_NUMBER 1e9f

typedef enum verb {
    ORBIT,
    LOOK,
    PAN,
    ZOOM,
    FLY,
    FOCUS,
    HOME,
    RESIZE,
    WAKE,
    /* From here on they change what the page lists. */
    PAUSE,
    SEEK,
    MODE,
    LAYER,
    SOLO,
    MARK,
    UNMARK,
    SAVE,
    KEYFRAME,
    SCREENSHOT,
    /* From here on they edit the scene. */
    SHOW,
    PLACE,
    CROP,
    UNCROP,
    LEVEL,
    SIZE,
} verb;

static const struct {
    const char *name;
    int count; /* of its numbers */
} verbs[] = {
    [ORBIT] = {"orbit", 2}, /* right and down, in heights of the picture */
    [LOOK] = {"look", 2},      [PAN] = {"pan", 2},
    [ZOOM] = {"zoom", 1}, /* the logarithm of the factor */
    [FLY] = {"fly", 3},   /* seconds of flight right, up and back */
    [FOCUS] = {"focus", 2},    [HOME] = {"home"},
    [RESIZE] = {"resize", 2},  [WAKE] = {"wake"},
    [PAUSE] = {"pause", 1},    [SEEK] = {"seek", 1},
    [MODE] = {"mode", 1},      [LAYER] = {"layer", 1},
    [SOLO] = {"solo"},         [MARK] = {"mark", 2},
    [UNMARK] = {"unmark"},     [SAVE] = {"save"},
    [KEYFRAME] = {"keyframe"}, [SCREENSHOT] = {"screenshot"},
    [SHOW] = {"show", 1},      [PLACE] = {"place", 10}, /* a plait_placement */
    [CROP] = {"crop", 6},                               /* a plait_box */
    [UNCROP] = {"uncrop"},     [LEVEL] = {"level"},
    [SIZE] = {"size", 1},
};

static void resize(plait_viewer *self, float width, float height)
{
    width /= self->desc.stereo ? 2.0f : 1.0f;
    float shrink = fminf(LARGEST_PICTURE / fmaxf(width, height), 1.0f);
    if (!self->desc.width && width >= 1.0f && height >= 1.0f)
        orbit_resize(&self->camera, (int)fmaxf(width * shrink, 1.0f), (int)fmaxf(height * shrink, 1.0f));
    /* Until the user moves, a scene without a camera is framed for the shape that it is shown in. */
    if (!self->camera.moved)
        orbit_reset(&self->camera, self->scene, self->camera.view.width, self->camera.view.height);
}

static bool steer(plait_viewer *self, verb action, const float *with, plait_error *error)
{
    orbit *camera = &self->camera;
    float height = camera->view.tangents[3] - camera->view.tangents[2];
    float point[3];
    camera->moved |= action < HOME;
    switch (action) {
    case ORBIT:
        orbit_turn(camera, TURN_PER_HEIGHT * with[0], TURN_PER_HEIGHT * with[1], true);
        break;
    case LOOK:
        orbit_turn(camera, height * with[0], height * with[1], false);
        break;
    case PAN:
        orbit_move(camera, -with[0] * height * camera->distance, with[1] * height * camera->distance, 0.0f);
        break;
    case ZOOM:
        orbit_zoom(camera, expf(glm_clamp(with[0], -5.0f, 5.0f)));
        break;
    case FLY:
        orbit_move(camera, with[0] * camera->speed, with[1] * camera->speed, with[2] * camera->speed);
        break;
    case FOCUS:
        if (!viewer_pick(self, with[0], with[1], point, error))
            return false;
        orbit_aim(camera, point);
        break;
    case HOME:
        orbit_reset(camera, self->scene, camera->view.width, camera->view.height);
        break;
    case RESIZE:
        resize(self, with[0], with[1]);
        break;
    default:
        self->picture.hash = 0;
    }
    return true;
}

static int index_below(float number, size_t count)
{
    return number >= 0.0f && number < (float)count ? (int)number : -1;
}

static bool set(plait_viewer *self, verb action, int element, const float *with, plait_error *error)
{
    switch (action) {
    case PAUSE:
    case SEEK:
        self->paused = action == PAUSE ? with[0] != 0.0f : self->paused;
        self->time = action == SEEK ? with[0] : self->time;
        self->clock_ms = clock_ms();
        return true;
    case MODE:
        self->mode = (view_mode)glm_clamp(with[0], 0.0f, MODE_COUNT - 1);
        return true;
    case LAYER:
    case SOLO:
        self->only_layer = action == LAYER ? index_below(with[0], self->scene->layers.count) : -1;
        self->solo = action == SOLO ? index_below((float)element, self->scene->elements.count) : -1;
        return true;
    case MARK:
        self->mark_count %= MOST_MARKS;
        return viewer_pick(self, with[0], with[1], self->marks[self->mark_count], error) && ++self->mark_count;
    case UNMARK:
        self->mark_count = 0;
        return true;
    case SAVE:
        return viewer_save_scene(self, error);
    case KEYFRAME:
        return viewer_add_keyframe(self, error);
    default:
        return viewer_save_picture(self, error);
    }
}

static bool edit(plait_viewer *self, verb action, int element, const float *with, plait_error *error)
{
    plait_placement placement;
    plait_box box;
    memcpy(&placement, with, sizeof placement);
    memcpy(&box, with, sizeof box);
    bool done = action == SHOW    ? plait_scene_show(self->scene, element, with[0] != 0.0f, error)
                : action == PLACE ? plait_scene_place(self->scene, element, &placement, error)
                : action == LEVEL ? viewer_level(self, element, error)
                : action == SIZE  ? viewer_size(self, element, with[0], error)
                                  : plait_scene_crop(self->scene, element, action == CROP ? &box : NULL, error);
    self->edited |= done;
    return done;
}

void viewer_obey(plait_viewer *self, const viewer_command *command)
{
    int found = 0;
    while (found < COUNT_OF(verbs) && strcmp(verbs[found].name, command->verb) != 0)
        found++;
    bool valid = found < COUNT_OF(verbs) && verbs[found].count == command->count;
    for (int index = 0; valid && index < command->count; index++)
        valid = fabsf(command->numbers[index]) <= LARGEST_NUMBER;
    if (!valid)
        return;
    plait_error error;
    verb action = (verb)found;
    if (!(action < PAUSE  ? steer(self, action, command->numbers, &error)
          : action < SHOW ? set(self, action, command->element, command->numbers, &error)
                          : edit(self, action, command->element, command->numbers, &error)))
        note(&self->notes, "%s", error.message);
    self->revision += action >= WAKE;
    self->serial = command->serial ? command->serial : self->serial;
    if (action < MARK || action >= SHOW)
        viewer_disturb(self);
}
