#include "base/own_library.h"

#include "base/file.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *default_python(void)
{
    const char *python = getenv("PLAIT_PYTHON");
    return python && python[0] ? python : "python3";
}

const char *own_library_path(void)
{
    static const char inside = 0;
    Dl_info library;
    return dladdr(&inside, &library) ? library.dli_fname : "";
}

char *path_beside_library(const char *name, plait_error *error)
{
    char *folder = path_folder(own_library_path(), error);
    char *path = folder ? path_join(folder[0] ? folder : ".", name, error) : NULL;
    free(folder);
    return path;
}
