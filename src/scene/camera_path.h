#pragma once

#include "scene/scene.h"

typedef struct path_pose {
    double seconds;
    plait_view view;    /* between the eyes */
    float eye_distance; /* 0 unless a headset gave it */
} path_pose;

struct plait_path {
    ARRAY(path_pose) poses;
    bool is_list; /* of a data set's cameras, which are shown as they are and not passed through */
};
