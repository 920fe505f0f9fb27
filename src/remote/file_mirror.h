/* A scene's files on another machine. Those that are there must be the same as rank 0's. If any is not, it is sent, and
 * the scene is loaded from a temporary copy of rank 0's folders, with links to the rest. */
#pragma once

#include "remote/message.h"

#include <sys/types.h>

typedef struct file_stamp {
    uint64_t size;
    uint32_t checksum;
    uint32_t path_index;
} file_stamp;

typedef ARRAY(uint32_t) index_list;

/* Rank 0's: appends the paths that can still be read, with their sizes and checksums. */
void file_list_write(message *list, char *const *paths, size_t count);
/* Appends the next part of a file, and advances `offset`; it sets *is_last. */
bool file_part_write(message *part, const char *path, size_t *offset, bool *is_last, plait_error *error);

typedef struct file_mirror {
    char *home;        /* rank 0's working folder */
    char *root;        /* NULL while nothing is lacking */
    text_list present; /* and not yet linked */
    char *growing;     /* the file whose parts are arriving */
    size_t grown_bytes;
    pid_t remover;
    int lifeline; /* closing it has the copy removed */
} file_mirror;

/* Reads such a list, and gives the indices of the paths that are to be sent. */
bool mirror_compare(file_mirror *self, message *list, index_list *lacking, plait_error *error);
bool mirror_store_part(file_mirror *self, message *part, plait_error *error);
/* Where a path of rank 0's is here. It is absolute, and allocated. */
char *mirror_path(const file_mirror *self, const char *path, plait_error *error);
/* Removes the copy. */
void mirror_free(file_mirror *self);
