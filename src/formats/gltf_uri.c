/* Where glTF's buffers and images are: in the URI itself (RFC 2397), or in a local file. */
#include "formats/gltf.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static bool is_inline(const char *uri)
{
    return strncasecmp(uri, "data:", 5) == 0;
}

/* Allocates, with a NUL at the end. */
static char *decode_percents(const char *text, size_t *size, plait_error *error)
{
    char *decoded = allocate_bulk(strlen(text) + 1, 1, error);
    for (*size = 0; decoded && *text; text++) {
        bool escaped = text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
        decoded[(*size)++] = escaped ? (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text;
        text += escaped ? 2 : 0;
    }
    if (decoded)
        decoded[*size] = '\0';
    return decoded;
}

static bool decode_base64(const char *text, gltf_bytes *result, plait_error *error)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t values[256] = {0};
    for (int index = 0; index < 64; index++)
        values[(uint8_t)digits[index]] = (uint8_t)(64 + index);
    uint8_t *bytes = allocate_bulk(strlen(text) / 4 * 3 + 3, 1, error);
    *result = (gltf_bytes){bytes, 0, bytes};
    uint32_t pending = 0;
    for (int bits = 0; bytes && *text && *text != '='; text++) {
        if (!values[(uint8_t)*text])
            return fail(error, "its inline data is not base64");
        pending = pending << 6 | (values[(uint8_t)*text] & 63u);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            bytes[result->size++] = (uint8_t)(pending >> bits);
        }
    }
    return bytes != NULL;
}

static bool read_inline(const char *uri, gltf_bytes *result, plait_error *error)
{
    static const char mark[] = ";base64";
    const char *comma = strchr(uri, ',');
    if (!comma)
        return fail(error, "its inline data is not base64");
    bool is_base64 =
        (size_t)(comma - uri) >= strlen(mark) && strncasecmp(comma - strlen(mark), mark, strlen(mark)) == 0;
    if (is_base64 && !strchr(comma, '%'))
        return decode_base64(comma + 1, result, error);
    size_t size;
    char *text = decode_percents(comma + 1, &size, error);
    if (!text || !is_base64) {
        *result = (gltf_bytes){(uint8_t *)text, size, text};
        return text != NULL;
    }
    bool done = decode_base64(text, result, error);
    free(text);
    return done;
}

/* Allocates. */
static char *path_of(const gltf_file *file, const char *uri, plait_error *error)
{
    if (uri[strcspn(uri, ":/")] == ':' || strncmp(uri, "//", 2) == 0) {
        error_set(error, false,
                  "\"%.200s\" is no relative path, and plait never uses the network; put the file beside the model",
                  uri);
        return NULL;
    }
    char *name = decode_percents(uri, &(size_t){0}, error);
    char *path = name ? path_join(file->folder, name, error) : NULL;
    free(name);
    return path;
}

bool gltf_read_uri(const gltf_file *file, const char *uri, gltf_bytes *result, plait_error *error)
{
    *result = (gltf_bytes){0};
    if (is_inline(uri))
        return read_inline(uri, result, error);
    char *path = path_of(file, uri, error);
    result->bytes = result->owned = path ? file_read_all(path, SIZE_MAX / 2, &result->size, error) : NULL;
    if (path && !result->bytes)
        error_prefix(error, "%s", path);
    free(path);
    return result->bytes != NULL;
}

bool gltf_identify_uri(const gltf_file *file, const char *uri, source_identity *identity, plait_error *error)
{
    *identity = identify_memory(uri);
    if (is_inline(uri))
        return true;
    char *path = path_of(file, uri, error);
    bool done = path && identify_file(path, identity, error);
    free(path);
    return done;
}
