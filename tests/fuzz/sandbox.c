#include "sandbox.h"

#include "base/file.h"
#include "remote/udp.h"

#include <errno.h>
#include <ftw.h>
#include <sys/eventfd.h>
#include <unistd.h>

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    return position->level > 0 ? remove(path) : 0;
}

static void remove_folder(void)
{
    sandbox_reset();
    rmdir(folder);
}

void sandbox_reset(void)
{
    if (!folder[0]) {
        snprintf(folder, sizeof folder, "%s/plait-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
        REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && getcwd(folder, sizeof folder) &&
                setenv("TMPDIR", folder, 1) == 0);
        atexit(remove_folder);
    }
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool sandbox_holds(const char *path)
{
    size_t length = strlen(folder);
    bool is_within = length > 0 && strncmp(path, folder, length) == 0 && path[length] == '/';
    return (path[0] != '/' || is_within) && !strstr(path, "..");
}

void sandbox_write(const char *path, const void *bytes, size_t size)
{
    if (!sandbox_holds(path))
        return;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *parent = strndup(path, (size_t)(slash - path));
        mkdir(parent, 0700);
        free(parent);
    }
    FILE *file = fopen(path, "wb");
    if (!file)
        return;
    fwrite(bytes, 1, size, file);
    fclose(file);
}

uint8_t *take_part(const uint8_t **bytes, size_t *size, const char *mark, size_t *part_size)
{
    if (*size == 0)
        return NULL;
    const uint8_t *end = memmem(*bytes, *size, mark, strlen(mark));
    *part_size = end ? (size_t)(end - *bytes) : *size;
    uint8_t *part = memcpy(malloc(*part_size ? *part_size : 1), *bytes, *part_size);
    size_t taken = *part_size + (end ? strlen(mark) : 0);
    *bytes += taken;
    *size -= taken;
    return part;
}

bool open_anywhere(const char *path, input_file *file, plait_error *error) ORIGINAL(file_open);
bool open_inside(const char *path, input_file *file, plait_error *error) REPLACES(file_open);
void *read_anywhere(const char *path, size_t limit, size_t *size, plait_error *error) ORIGINAL(file_read_all);
void *read_inside(const char *path, size_t limit, size_t *size, plait_error *error) REPLACES(file_read_all);
int listen_to_nothing(const udp_address *address, plait_error *error) REPLACES(udp_listen);
int refuse_to_connect(const udp_address *address, plait_error *error) REPLACES(udp_connect);
int refuse_to_spawn(void) REPLACES(posix_spawnp);

bool open_inside(const char *path, input_file *file, plait_error *error)
{
    return open_anywhere(sandbox_holds(path) ? path : "", file, error);
}

void *read_inside(const char *path, size_t limit, size_t *size, plait_error *error)
{
    return read_anywhere(sandbox_holds(path) ? path : "", limit, size, error);
}

int listen_to_nothing(const udp_address *address, plait_error *error)
{
    (void)address;
    (void)error;
    return eventfd(0, EFD_CLOEXEC);
}

int refuse_to_connect(const udp_address *address, plait_error *error)
{
    error_set(error, false, "a fuzzer does not send to %s", address->text);
    return -1;
}

int refuse_to_spawn(void)
{
    return EPERM;
}
