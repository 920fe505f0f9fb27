/* Removed elements. Each keeps its index and its place in its layer, hidden, until another of the same renderer and
 * layer takes them over. So no index changes, and neither the scene nor its engines grow as elements come and go. */
#pragma once

#include "scene/scene.h"

/* Frees what is the element's own, and stops using its assets. */
void element_release(scene_element *element);

bool vacancy_make(plait_scene *scene, int index, plait_error *error);
/* The index of a removed element in such a layer, which is then no longer offered; or -1. */
int vacancy_take(plait_scene *scene, const scene_layer *wanted);
