#include "formats/repeats.h"

#include "base/file.h"

/* By opening it, so that other ranks are sent the file under each of its names. */
bool identify_file(const char *path, source_identity *identity, plait_error *error)
{
    input_file file;
    struct stat status = {0};
    if (!file_open(path, &file, error))
        return fail_in(error, "%s", path);
    fstat(file.descriptor, &status);
    file_close(&file);
    *identity = (source_identity){status.st_dev, status.st_ino};
    return true;
}

bool find_first(json_t **seen, const void *key, size_t key_bytes, size_t *index, plait_error *error)
{
    *seen = *seen ? *seen : json_object();
    const json_t *first = json_object_getn(*seen, key, key_bytes);
    if (first)
        *index = (size_t)json_integer_value(first);
    return first || json_object_setn_new_nocheck(*seen, key, key_bytes, json_integer((json_int_t)*index)) == 0 ||
           fail(error, "out of memory");
}
