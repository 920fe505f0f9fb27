#include "formats/bundle.h"

#include "base/memory.h"
#include "formats/byte_source.h"
#include "formats/inflate.h"

#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

bool bundle_open_folder(const char *path, file_bundle *bundle, plait_error *error)
{
    /* Joining leaves a slash at the end, as folders in a zip have. */
    *bundle = (file_bundle){.folder = path_join(path, "", error)};
    return bundle->folder != NULL;
}

bool bundle_open_zip(const char *path, file_bundle *bundle, plait_error *error)
{
    *bundle = (file_bundle){0};
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    int code = 0;
    bundle->zip_bytes = file.size;
    bundle->zip = zip_fdopen(file.descriptor, 0, &code);
    if (bundle->zip)
        return true;
    file_close(&file);
    if (code == ZIP_ER_NOZIP)
        return fail(error, "the file is cut off, or is no zip archive" COPY_AGAIN);
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    error_set(error, false, "its zip archive is damaged (%s)" COPY_AGAIN, zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return false;
}

void bundle_close(file_bundle *bundle)
{
    if (bundle->zip)
        zip_discard(bundle->zip);
    free(bundle->folder);
    *bundle = (file_bundle){0};
}

static bool leaves_folder(const char *name)
{
    for (const char *part = name; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0))
            return true;
        part += length;
    }
    return false;
}

/* Allocates. */
static char *member_path(const file_bundle *bundle, const char *name, plait_error *error)
{
    if (leaves_folder(name)) {
        error_set(error, false, "the name leads out of the folder; put the file inside, and name it from there");
        return NULL;
    }
    while (strncmp(name, "./", 2) == 0)
        name += 1 + strspn(name + 1, "/");
    return format_text(error, "%s%s", bundle->folder ? bundle->folder : "", name);
}

static bool find_in_zip(file_bundle *bundle, const char *name)
{
    const char *shallowest = NULL;
    zip_int64_t count = zip_get_num_entries(bundle->zip, 0);
    for (zip_int64_t index = 0; index < count; index++) {
        const char *entry = zip_get_name(bundle->zip, (zip_uint64_t)index, 0);
        if (!entry || !path_ends_with(entry, name) || strstr(entry, "__MACOSX"))
            continue;
        size_t start = strlen(entry) - strlen(name);
        bool whole_name = start == 0 || entry[start - 1] == '/' || entry[start - 1] == '\\';
        if (whole_name && (!shallowest || strlen(entry) < strlen(shallowest)))
            shallowest = entry;
    }
    if (!shallowest)
        return false;
    free(bundle->folder);
    bundle->folder = strndup(shallowest, strlen(shallowest) - strlen(name));
    return bundle->folder != NULL;
}

bool bundle_find(file_bundle *bundle, const char *name)
{
    if (bundle->zip)
        return find_in_zip(bundle, name);
    char *path = member_path(bundle, name, NULL);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

static bool find_entry(const file_bundle *bundle, const char *path, zip_stat_t *entry, plait_error *error)
{
    if (zip_stat(bundle->zip, path, 0, entry) != 0)
        return fail(error, "it is missing from the zip archive");
    return entry->comp_size <= bundle->zip_bytes || fail(error, "it is larger than its zip archive" COPY_AGAIN);
}

static bool measure_member(const file_bundle *bundle, const char *path, size_t *size, plait_error *error)
{
    if (bundle->zip) {
        zip_stat_t entry;
        if (!find_entry(bundle, path, &entry, error))
            return false;
        *size = entry.comp_size;
        return true;
    }
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    *size = file.size;
    file_close(&file);
    return true;
}

bool bundle_stored_size(const file_bundle *bundle, const char *name, size_t *size, plait_error *error)
{
    char *path = member_path(bundle, name, error);
    bool done = path && measure_member(bundle, path, size, error);
    free(path);
    return done || fail_in(error, "%s", name);
}

/* `bytes` has room for one more than the entry's size. */
static bool inflate_entry(zip_t *zip, const zip_stat_t *entry, char *bytes, plait_error *error)
{
    zip_file_t *file = zip_fopen_index(zip, entry->index, 0);
    if (!file)
        return fail(error, "can't unzip it: %s", zip_strerror(zip));
    /* Reading on to the end has the checksum tested, and stops an entry that is larger than it claims. */
    bool done =
        zip_fread(file, bytes, entry->size) == (zip_int64_t)entry->size && zip_fread(file, bytes + entry->size, 1) == 0;
    if (!done) {
        bool reported = zip_error_code_zip(zip_file_get_error(file)) != ZIP_ER_OK;
        error_set(error, false, "it is damaged (%s)" COPY_AGAIN,
                  reported ? zip_file_strerror(file) : "it does not inflate to the size that the zip states");
    }
    zip_fclose(file);
    return done;
}

static void *read_entry(const file_bundle *bundle, const char *path, size_t limit_bytes, size_t *size,
                        plait_error *error)
{
    zip_stat_t entry;
    if (!find_entry(bundle, path, &entry, error) || !inflate_check_size(entry.comp_size, entry.size, error))
        return NULL;
    if (entry.size > limit_bytes) {
        error_set(error, false, "it would inflate to %zu bytes, past the limit of %zu for such a file",
                  (size_t)entry.size, limit_bytes);
        return NULL;
    }
    char *bytes = allocate_bulk(entry.size + 1, 1, error);
    if (!bytes || !inflate_entry(bundle->zip, &entry, bytes, error)) {
        free(bytes);
        return NULL;
    }
    bytes[entry.size] = '\0';
    *size = entry.size;
    return bytes;
}

void *bundle_read(const file_bundle *bundle, const char *name, size_t limit_bytes, size_t *size, plait_error *error)
{
    char *path = member_path(bundle, name, error);
    void *bytes = NULL;
    if (path && bundle->zip)
        bytes = read_entry(bundle, path, limit_bytes, size, error);
    else if (path)
        bytes = file_read_all(path, limit_bytes, size, error);
    free(path);
    if (!bytes)
        error_prefix(error, "%s", name);
    return bytes;
}
