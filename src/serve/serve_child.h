/* What plait-child and plait-child.py run. It is exported for them alone. */
#pragma once

#include <plait/plait.h>

/* Adds the script's renderer to the scene, and returns its name, which must last. */
typedef const char *script_opener(const char *script, const char *file, const char *options, plait_error *error);

/* Until the parent closes it. `open_script` is NULL outside Python. */
PLAIT_API bool plait_serve_as_child(plait_scene *scene, script_opener *open_script, plait_error *error);
