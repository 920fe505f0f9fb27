/* Which files a thread opens. Only a reader knows what its file refers to, and other machines need all of it. */
#pragma once

#include "base/memory.h"

#include <jansson.h>
#include <pthread.h>
#include <sys/stat.h>

typedef struct file_log {
    pthread_mutex_t lock;
    json_t *seen;
    text_list paths;  /* one that has changed is listed again */
    json_t *versions; /* unless NULL, it gets the version of each file that is opened, by path */
} file_log;

void file_log_init(file_log *log);
void file_log_free(file_log *log);

/* For this thread, and the thread pools that it makes. Takes NULL, and returns the log that was in use. */
file_log *file_log_use(file_log *log);
file_log *file_log_in_use(void);

/* Does nothing if no log is in use. */
bool file_log_add(const char *path, const struct stat *status, plait_error *error);

/* For what is not opened as a file: a folder, whose version covers the files in it, or the target of a link. */
bool file_versions_add(json_t *versions, const char *path, plait_error *error);
/* Whether each file in a log's `versions` is still as it was. */
bool file_versions_hold(json_t *versions);
