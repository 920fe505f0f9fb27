/* Preloaded into the tests: copies each small file that plait opens to $PLAIT_FUZZ_RECORDS, since the tests overwrite
 * and remove theirs. A copy is named by the process and a serial number, and begins with a line that holds the path. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_BYTES = 1 << 20
};

static void record(int file, const char *path)
{
    static atomic_int count;
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MOST_BYTES)
        return;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/%d-%08d", getenv("PLAIT_FUZZ_RECORDS"), getpid(), count++);
    int copy = openat(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    dprintf(copy, "%s\n", path);
    sendfile(copy, file, &(off_t){0}, MOST_BYTES);
    close(copy);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int file = openat(AT_FDCWD, path, flags, flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, int) : 0);
    va_end(arguments);
    /* These are file_open's. */
    if (file >= 0 && flags == (O_RDONLY | O_CLOEXEC | O_NONBLOCK))
        record(file, path);
    return file;
}
