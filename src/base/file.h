/* Input files and paths. Errors give the cause; the caller adds the file's name. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef struct input_file {
    int descriptor;
    size_t size;
} input_file;

/* Regular files only: a pipe or a device could block for ever. */
bool file_open(const char *path, input_file *file, plait_error *error);
void file_close(input_file *file);

/* Exactly `bytes`, or an error. Threads may share a file. */
bool file_read(const input_file *file, size_t offset, void *buffer, size_t bytes, plait_error *error);

/* The whole file and a NUL after it, if it has no more than limit_bytes. */
void *file_read_all(const char *path, size_t limit_bytes, size_t *size, plait_error *error);

/* A digest that changes when the file is written, or any file directly in the folder. 0 if there is none. */
uint64_t file_version(const char *path);
uint64_t file_status_version(const struct stat *status);

bool path_is_folder(const char *path);
const char *path_base_name(const char *path);
/* Fills in a "%d" or "%04d". False if there is none, or the result is too long. */
bool path_numbered(const char *pattern, int number, char path[PATH_MAX]);
/* These two allocate. An absolute `name`, or an empty or NULL folder, gives `name`. */
char *path_join(const char *folder, const char *name, plait_error *error);
char *path_folder(const char *path, plait_error *error);
/* Allocates. "." if it has been removed. */
char *working_folder(plait_error *error);
/* It is absolute. */
const char *temporary_folder(void);

/* Ignores letter case. */
static inline bool path_ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path);
    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

/* How much of "avatar.py:make" or "avatar.py" is the file's path; 0 if it names no script. */
static inline size_t script_path_length(const char *renderer)
{
    const char *colon = strrchr(renderer, ':');
    if (path_ends_with(renderer, ".py"))
        return strlen(renderer);
    return colon && colon - renderer >= 3 && strncasecmp(colon - 3, ".py", 3) == 0 ? (size_t)(colon - renderer) : 0;
}

/* `other` may be NULL. */
static inline bool path_is_same_file(const char *path, const char *other)
{
    struct stat found[2];
    return other &&
           (strcmp(path, other) == 0 || (stat(path, &found[0]) == 0 && stat(other, &found[1]) == 0 &&
                                         found[0].st_dev == found[1].st_dev && found[0].st_ino == found[1].st_ino));
}
