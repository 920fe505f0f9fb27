/* What checks a script in the foreground. It is exported for the plait program alone. */
#pragma once

#include <plait/plait.h>

typedef struct script_checker {
    const char *python;
    char *launcher;      /* allocated; it takes the script and the devices */
    const char *library; /* for the variable PLAIT_LIBRARY */
} script_checker;

PLAIT_API bool plait_find_script_checker(script_checker *found, plait_error *error);
