/* Numbered files, such as frame_%04d.ply, that one element shows by turns. */
#pragma once

#include "scene/scene.h"

#include <limits.h>

/* If the element's file is such a pattern, points it at the first of the files, whose name goes into `name`.
 * Returns that file's number, or -1. */
int sequence_find(plait_element_desc *desc, char name[PATH_MAX]);
/* Loads the files from that number on, until one is missing. */
bool sequence_load(plait_scene *scene, scene_element *element, const plait_element_desc *desc, int first,
                   plait_error *error);
/* Gives the element the file that is due. */
void sequence_seek(scene_element *element, double time);
