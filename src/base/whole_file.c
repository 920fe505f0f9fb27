#include "base/whole_file.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEY_REACH_BYTES = 16 << 10
};

/* A draft with no name leaves nothing behind even if the process is killed. Some file systems have none. */
static int open_draft(whole_file *file, const char *folder)
{
    if (access("/proc/self/fd", X_OK) == 0) {
        int descriptor = open(folder[0] ? folder : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            return descriptor;
    }
    file->named = true;
    return open(file->draft_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

bool whole_file_open(whole_file *file, const char *path, plait_error *error)
{
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode))
        return fail(error, "can't write it: it is %s", S_ISDIR(earlier.st_mode) ? "a folder" : "not a regular file");
    /* Through a symbolic link, to replace the file and not the link. */
    *file = (whole_file){.path = exists ? realpath(path, NULL) : NULL};
    if (!file->path)
        file->path = copy_text(path, error);
    char *folder = file->path ? path_folder(file->path, error) : NULL;
    file->draft_path = folder ? format_text(error, "%s.plait-%d-%p", folder, gettid(), (void *)file) : NULL;
    if (file->draft_path) {
        int descriptor = open_draft(file, folder);
        if (descriptor >= 0 && exists)
            fchmod(descriptor, earlier.st_mode & 0777);
        file->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
        if (!file->stream)
            error_set(error, false, "can't write it: %s",
                      errno == ENOENT ? "its folder doesn't exist" : strerror(errno));
    }
    free(folder);
    if (!file->stream) {
        free(file->path);
        free(file->draft_path);
    }
    return file->stream != NULL;
}

bool whole_file_check(const char *path, plait_error *error)
{
    whole_file file;
    if (!whole_file_open(&file, path, error))
        return false;
    whole_file_close(&file, false, NULL);
    return true;
}

static bool is_other_kind(const char *path, const char *key)
{
    char start[KEY_REACH_BYTES];
    char quoted[32];
    input_file file;
    if (!file_open(path, &file, NULL))
        return false;
    size_t bytes = file.size < sizeof start ? file.size : sizeof start;
    bool is_read = file_read(&file, 0, start, bytes, NULL);
    file_close(&file);
    snprintf(quoted, sizeof quoted, "\"%s\"", key);
    return bytes > 0 && !(is_read && memmem(start, bytes, quoted, strlen(quoted)));
}

bool whole_file_check_kind(const char *path, const char *key, plait_error *error)
{
    return !is_other_kind(path, key) ||
           fail(error, "a file of another kind is there, with no \"%s\"; choose another name", key);
}

static bool name_draft(whole_file *file)
{
    char handle[64];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fileno(file->stream));
    file->named = file->named || linkat(AT_FDCWD, handle, AT_FDCWD, file->draft_path, AT_SYMLINK_FOLLOW) == 0;
    return file->named;
}

bool whole_file_close(whole_file *file, bool keep, plait_error *error)
{
    /* A write that failed left its cause in errno. */
    bool written = !ferror(file->stream) && (!keep || (fflush(file->stream) == 0 && name_draft(file)));
    int cause = errno;
    if (fclose(file->stream) != 0 || (keep && written && rename(file->draft_path, file->path) != 0)) {
        cause = written ? errno : cause;
        written = false;
    }
    if (!written)
        error_set(error, false, "can't write it: %s", strerror(cause));
    if (file->named && !(keep && written))
        unlink(file->draft_path);
    free(file->path);
    free(file->draft_path);
    return keep && written;
}
