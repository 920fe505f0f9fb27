#include "remote/file_mirror.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PART_BYTES ((size_t)8 << 20)

static bool stamp_file(const char *path, file_stamp *stamp, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    stamp->size = file.size;
    stamp->checksum = 0;
    char *part = allocate_bulk(min_size(file.size, PART_BYTES), 1, error);
    bool done = part != NULL;
    for (size_t offset = 0; done && offset < file.size; offset += PART_BYTES) {
        size_t bytes = min_size(file.size - offset, PART_BYTES);
        done = file_read(&file, offset, part, bytes, error);
        stamp->checksum = done ? libdeflate_crc32(stamp->checksum, part, bytes) : 0;
    }
    free(part);
    file_close(&file);
    return done;
}

void file_list_write(message *list, char *const *paths, size_t count)
{
    char *home = working_folder(NULL);
    const char *text = home;
    list->broken |= !home;
    message_pass_text(list, &text);
    free(home);
    for (size_t index = 0; index < count; index++) {
        file_stamp stamp = {.path_index = (uint32_t)index};
        text = paths[index];
        if (!stamp_file(text, &stamp, NULL))
            continue;
        message_pass_text(list, &text);
        PASS(list, stamp);
    }
    text = NULL;
    message_pass_text(list, &text);
}

bool file_part_write(message *part, const char *path, size_t *offset, bool *is_last, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return fail_in(error, "%s", path);
    size_t rest = file.size > *offset ? file.size - *offset : 0;
    size_t bytes = min_size(rest, PART_BYTES);
    message_pass_text(part, &path);
    PASS(part, *offset);
    PASS(part, bytes);
    void *room = message_span(part, bytes);
    bool done = message_check(part, error) && file_read(&file, *offset, room, bytes, error);
    file_close(&file);
    *offset += bytes;
    *is_last = bytes == rest;
    return done || fail_in(error, "%s", path);
}

char *mirror_path(const file_mirror *self, const char *path, plait_error *error)
{
    char *here = self->root ? NULL : working_folder(error);
    char *whole = self->root || here ? path_join(self->root ? self->home : here, path, error) : NULL;
    char *mirrored = whole ? format_text(error, "%s%s%s", self->root ? self->root : "",
                                         self->root && whole[0] != '/' ? "/" : "", whole)
                           : NULL;
    free(here);
    free(whole);
    return mirrored;
}

/* Each folder on the way, even one that a later ".." leaves again. Nothing is made above the root. */
static bool make_folders(const file_mirror *self, char *path, plait_error *error)
{
    int depth = 0;
    char *name = path + strlen(self->root) + 1;
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        depth += strcmp(name, "..") == 0 ? -1 : name[0] && strcmp(name, ".") != 0;
        bool done = depth >= 0 && (mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
        if (!done)
            return fail(error, "%s: can't make its folder: %s", path, depth < 0 ? "it is above /" : strerror(errno));
    }
    return true;
}

/* With nothing there, so that no write goes through a link to one of the user's files. */
static char *clear_place(const file_mirror *self, const char *path, plait_error *error)
{
    char *place = mirror_path(self, path, error);
    if (place && make_folders(self, place, error)) {
        unlink(place);
        return place;
    }
    free(place);
    return NULL;
}

/* After Ctrl-C or a failure, mpirun kills its ranks outright. So a process in a session of its own waits for this one's
 * end of a pipe to close, and removes the copy. Returns an error number. */
static int start_remover(file_mirror *self)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    char *arguments[] = {"sh", "-c", "trap '' HUP INT TERM; read -r _; exec rm -rf -- \"$0\"", self->root, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int status = posix_spawn(&self->remover, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[0]);
    self->lifeline = ends[1];
    if (status != 0)
        close(ends[1]);
    return status;
}

static bool make_root(file_mirror *self, plait_error *error)
{
    self->root = format_text(error, "%s/plait-scene-XXXXXX", temporary_folder());
    if (!self->root)
        return false;
    bool is_made = mkdtemp(self->root) != NULL;
    int status = is_made ? start_remover(self) : errno;
    if (is_made && status == 0)
        return true;
    error_set(error, false, "can't make %s: %s", self->root, strerror(status));
    if (is_made)
        rmdir(self->root);
    free(self->root);
    self->root = NULL;
    return false;
}

static bool link_present(file_mirror *self, plait_error *error)
{
    bool done = true;
    while (done && self->present.count > 0) {
        char *path = self->present.items[--self->present.count];
        char *real = realpath(path, NULL);
        char *place = real ? clear_place(self, path, error) : NULL;
        done = !real || (place && (symlink(real, place) == 0 || fail(error, "%s: %s", place, strerror(errno))));
        free(path);
        free(real);
        free(place);
    }
    return done;
}

static bool compare_file(file_mirror *self, const char *path, file_stamp wanted, index_list *lacking,
                         plait_error *error)
{
    file_stamp found;
    if (!stamp_file(path, &found, NULL))
        return array_push(lacking, wanted.path_index, error);
    if (found.size != wanted.size || found.checksum != wanted.checksum)
        return fail(error, "%s: it differs from rank 0's; copy that over it, or remove it and it will be sent", path);
    return text_list_add(&self->present, path, error) != NULL;
}

static void end_file(file_mirror *self)
{
    free(self->growing);
    self->growing = NULL;
    self->grown_bytes = 0;
}

bool mirror_compare(file_mirror *self, message *list, index_list *lacking, plait_error *error)
{
    const char *path = NULL;
    message_pass_text(list, &path);
    list->broken |= !path;
    end_file(self);
    if (!message_check(list, error) || (!self->home && !(self->home = copy_text(path, error))))
        return false;
    lacking->count = 0;
    for (message_pass_text(list, &path); path; message_pass_text(list, &path)) {
        file_stamp wanted;
        PASS(list, wanted);
        if (!message_check(list, error) || !compare_file(self, path, wanted, lacking, error))
            return false;
    }
    if (lacking->count > 0 && !self->root && !make_root(self, error))
        return false;
    return message_check(list, error) && (!self->root || link_present(self, error));
}

bool mirror_store_part(file_mirror *self, message *part, plait_error *error)
{
    const char *path = NULL;
    size_t offset;
    const void *bytes;
    size_t count;
    message_pass_text(part, &path);
    PASS(part, offset);
    message_pass_block(part, &bytes, &count);
    /* A later part goes to the file that the first one made, whatever it names. */
    part->broken |= !path || !self->root || (offset != 0 && offset != self->grown_bytes);
    if (!message_check(part, error) || !self->root)
        return false;
    if (offset == 0) {
        end_file(self);
        self->growing = clear_place(self, path, error);
    }
    if (!self->growing)
        return false;
    FILE *file = fopen(self->growing, "abe");
    bool done = file && fwrite(bytes, 1, count, file) == count;
    done = file && fclose(file) == 0 && done;
    self->grown_bytes += count;
    return done || fail(error, "%s: can't write it: %s; TMPDIR chooses the folder", self->growing, strerror(errno));
}

void mirror_free(file_mirror *self)
{
    if (self->root) {
        close(self->lifeline);
        while (waitpid(self->remover, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    text_list_free(&self->present);
    free(self->root);
    free(self->home);
    end_file(self);
}
