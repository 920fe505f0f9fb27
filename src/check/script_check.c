#include "check/script_check.h"

#include "base/own_library.h"

bool plait_find_script_checker(script_checker *found, plait_error *error)
{
    *found = (script_checker){default_python(), path_beside_library(SCRIPT_LAUNCHER, error), own_library_path()};
    return found->launcher != NULL;
}
