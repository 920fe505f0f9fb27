#pragma once

#include <plait/plait.h>

/* As plait_check_element, for an element that exists and whose renderer is in this process. */
int check_here(plait_scene *scene, int element, const char *devices, const plait_notes *findings, plait_error *error);
