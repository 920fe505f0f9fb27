/* plait-child: the process in which a plug-in or a built-in renderer draws an isolated element. */
#include "serve/serve_child.h"

#include <stdio.h>

int main(void)
{
    plait_error error;
    plait_scene *scene = plait_scene_create(NULL, &error);
    bool done = scene && plait_serve_as_child(scene, NULL, &error);
    if (!done)
        fprintf(stderr, "plait-child: %s\n", error.message);
    plait_scene_destroy(scene);
    return !done;
}
