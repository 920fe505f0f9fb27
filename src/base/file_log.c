#include "base/file_log.h"

#include "base/file.h"

#include <stdlib.h>

static _Thread_local file_log *in_use;

void file_log_init(file_log *log)
{
    *log = (file_log){.seen = json_object()};
    pthread_mutex_init(&log->lock, NULL);
}

void file_log_free(file_log *log)
{
    text_list_free(&log->paths);
    json_decref(log->seen);
    pthread_mutex_destroy(&log->lock);
}

file_log *file_log_use(file_log *log)
{
    file_log *before = in_use;
    in_use = log;
    return before;
}

file_log *file_log_in_use(void)
{
    return in_use;
}

static bool set_version(json_t *versions, const char *path, uint64_t version, plait_error *error)
{
    return json_object_set_new_nocheck(versions, path, json_integer((json_int_t)version)) == 0 ||
           fail(error, "out of memory");
}

bool file_log_add(const char *path, const struct stat *status, plait_error *error)
{
    file_log *log = in_use;
    if (!log)
        return true;
    char *key = format_text(error, "%ld %ld.%ld %s", (long)status->st_size, (long)status->st_mtim.tv_sec,
                            status->st_mtim.tv_nsec, path);
    if (!key)
        return false;
    pthread_mutex_lock(&log->lock);
    bool done = json_object_get(log->seen, key) || text_list_add(&log->paths, path, error);
    if (done)
        json_object_set_new_nocheck(log->seen, key, json_true());
    done = done && (!log->versions || set_version(log->versions, path, file_status_version(status), error));
    pthread_mutex_unlock(&log->lock);
    free(key);
    return done;
}

bool file_versions_add(json_t *versions, const char *path, plait_error *error)
{
    return set_version(versions, path, file_version(path), error);
}

bool file_versions_hold(json_t *versions)
{
    for (void *file = json_object_iter(versions); file; file = json_object_iter_next(versions, file))
        if ((json_int_t)file_version(json_object_iter_key(file)) != json_integer_value(json_object_iter_value(file)))
            return false;
    return true;
}
