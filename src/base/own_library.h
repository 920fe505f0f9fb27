/* Where libplait is, for the modules and programs that are installed beside it, and what runs them. */
#pragma once

#include "base/error.h"

#define SCRIPT_LAUNCHER "plait-child.py"

/* For a script whose scene names none. */
const char *default_python(void);

const char *own_library_path(void);
/* Allocates. */
char *path_beside_library(const char *name, plait_error *error);
