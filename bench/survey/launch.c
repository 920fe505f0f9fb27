/* survey_launch COMMAND...: runs it, and reports its time and peak memory. A child's peak starts from its parent's, so
 * this one is small. Alone it is the empty process, and with `--cuda N` one that only makes a context on that GPU. */
#include "stopwatch.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int make_context(int ordinal)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return EXIT_FAILURE;
    int (*start)(unsigned) = dlsym(driver, "cuInit");
    int (*find)(int *, int) = dlsym(driver, "cuDeviceGet");
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int device;
    void *context;
    return start(0) || find(&device, ordinal) || retain(&context, device);
}

int main(int count, char **arguments)
{
    if (count == 1)
        return EXIT_SUCCESS;
    if (count == 3 && strcmp(arguments[1], "--cuda") == 0)
        return make_context((int)strtol(arguments[2], NULL, 10));
    pid_t child;
    int status;
    struct rusage usage;
    duration whole = {0};
    duration start = now();
    if (posix_spawnp(&child, arguments[1], NULL, NULL, arguments + 1, environ) != 0 ||
        wait4(child, &status, 0, &usage) < 0) {
        fprintf(stderr, "can't run %s\n", arguments[1]);
        return EXIT_FAILURE;
    }
    add_time_since(start, &whole);
    report("\nprocess", whole);
    printf("peak %.1f\n", (double)usage.ru_maxrss * 1.024e-3);
    return status != 0;
}
