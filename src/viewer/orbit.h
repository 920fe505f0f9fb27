/* The camera of a window or a page: a pose, and the point in front of it that it turns about. */
#pragma once

#include "base/rigid.h"

#include <plait/plait.h>

typedef struct orbit {
    plait_view view;
    float distance;
    float speed; /* of flight, in metres a second; it follows the scene's scale */
    bool moved;  /* since it was reset */
} orbit;

void orbit_reset(orbit *self, const plait_scene *scene, int width, int height);
void orbit_resize(orbit *self, int width, int height);
void orbit_focus(const orbit *self, float point[3]);
/* Radians to the right and down, about the focus or else the eye. It stops short of upside down. */
void orbit_turn(orbit *self, float right, float down, bool about_focus);
/* In the camera's axes and in metres. */
void orbit_move(orbit *self, float right, float up, float back);
void orbit_zoom(orbit *self, float factor);
/* Looks at the point from where it is, with the horizon level. */
void orbit_aim(orbit *self, const float point[3]);
void orbit_carry(orbit *self, const similarity *map);
void orbit_views(const orbit *self, int count, plait_view *views);
