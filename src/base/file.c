#include "base/file.h"

#include "base/digest.h"
#include "base/file_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_open(const char *path, input_file *file, plait_error *error)
{
    *file = (input_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file->descriptor < 0)
        return fail(error, "can't open it: %s", strerror(errno));
    struct stat status = {0};
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        file_close(file);
        return fail(error, S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file");
    }
    file->size = (size_t)status.st_size;
    if (file_log_add(path, &status, error))
        return true;
    file_close(file);
    return false;
}

void file_close(input_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

bool file_read(const input_file *file, size_t offset, void *buffer, size_t bytes, plait_error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(file->descriptor, (char *)buffer + done, bytes - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail(error, "can't read it: %s", strerror(errno));
        if (got == 0)
            return fail(error, "the file is cut off at byte %zu; copy or export it again", offset + done);
        done += (size_t)got;
    }
    return true;
}

void *file_read_all(const char *path, size_t limit_bytes, size_t *size, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return NULL;
    char *bytes = NULL;
    if (file.size > limit_bytes)
        error_set(error, false, "it has %zu bytes, and the limit for such a file is %zu", file.size, limit_bytes);
    else
        bytes = allocate_bulk(file.size + 1, 1, error);
    if (bytes && file_read(&file, 0, bytes, file.size, error)) {
        bytes[file.size] = '\0';
        *size = file.size;
    } else {
        free(bytes);
        bytes = NULL;
    }
    file_close(&file);
    return bytes;
}

uint64_t file_status_version(const struct stat *status)
{
    uint64_t digest = digest_add(digest_add(0, status->st_ino), (uint64_t)status->st_size);
    return digest_add(digest_add(digest, (uint64_t)status->st_mtim.tv_sec), (uint64_t)status->st_mtim.tv_nsec);
}

uint64_t file_version(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return 0;
    DIR *folder = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    if (!folder)
        return file_status_version(&status);
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            sum += file_status_version(&status);
    closedir(folder);
    return sum;
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_join(const char *folder, const char *name, plait_error *error)
{
    if (!folder || !folder[0] || name[0] == '/')
        return copy_text(name, error);
    return format_text(error, "%s%s%s", folder, path_ends_with(folder, "/") ? "" : "/", name);
}

char *path_folder(const char *path, plait_error *error)
{
    char *folder = copy_text(path, error);
    if (folder)
        folder[path_base_name(path) - path] = '\0';
    return folder;
}

char *working_folder(plait_error *error)
{
    char *folder = getcwd(NULL, 0);
    return folder ? folder : copy_text(".", error);
}

/* The pattern is the user's text, so it never reaches printf as a format. */
bool path_numbered(const char *pattern, int number, char path[PATH_MAX])
{
    for (const char *mark = strchr(pattern, '%'); mark; mark = strchr(mark + 1, '%')) {
        size_t digits = strspn(mark + 1, "0123456789");
        if (mark[1 + digits] == 'd' && digits <= 2)
            return snprintf(path, PATH_MAX, "%.*s%0*d%s", (int)(mark - pattern), pattern,
                            (int)strtol(mark + 1, NULL, 10), number, mark + digits + 2) < PATH_MAX;
    }
    return false;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] == '/' ? folder : "/tmp";
}
