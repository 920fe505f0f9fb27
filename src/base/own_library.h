/* Where libplait is, for the modules and programs that are installed beside it. */
#pragma once

#include "base/error.h"

const char *own_library_path(void);
/* Allocates. */
char *path_beside_library(const char *name, plait_error *error);
