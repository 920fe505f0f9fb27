#include "support/gltf_writer.h"

#include <spng.h>

test_path scratch_glb(const char *name, const char *members, const void *bytes, size_t size)
{
    char *text = format_text(NULL, "{'asset':{'version':'2.0'},'buffers':[{'byteLength':%zu}],%s}    ", size, members);
    assert_non_null(text);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    uint32_t length = (uint32_t)strlen(text) / 4 * 4;
    const uint32_t header[] = {0x46546c67, 2, 28 + length + (uint32_t)size, length, 0x4e4f534a};
    const uint32_t chunk[] = {(uint32_t)size, 0x004e4942};
    char *file = allocate(header[2], 1, NULL);
    assert_non_null(file);
    memcpy(mempcpy(mempcpy(mempcpy(file, header, sizeof header), text, length), chunk, sizeof chunk), bytes, size);
    test_path path = scratch_file(name, file, header[2]);
    free(file);
    free(text);
    return path;
}

test_path scratch_model(const char *name, const char *members, const test_accessor *accessors)
{
    ARRAY(float) values = {0};
    assert_true(grow_items(&values.items, &values.capacity, 1, sizeof(float), NULL));
    char list[4096] = "";
    for (const test_accessor *next = accessors; next->type; next++) {
        size_t width = next->type[0] == 'S' ? 1 : next->type[0] == 'M' ? 16 : (size_t)(next->type[3] - '0');
        snprintf(list + strlen(list), sizeof list - strlen(list),
                 "%s{'bufferView':0,'byteOffset':%zu,'componentType':%d,'type':'%s','count':%d}",
                 next == accessors ? "" : ",", 4 * values.count, next->bytes ? 5121 : 5126, next->type, next->count);
        const void *source = next->bytes ? (const void *)next->bytes : next->values;
        assert_true(array_append(&values, source, (next->bytes ? 1 : width) * (size_t)next->count, NULL));
    }
    char *text = format_text(NULL, "'bufferViews':[{'buffer':0,'byteLength':%zu}],'accessors':[%s],%s",
                             4 * values.count, list, members);
    test_path path = scratch_glb(name, text, values.items ? (void *)values.items : "", 4 * values.count);
    free(text);
    free(values.items);
    return path;
}

test_path scratch_text(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

test_path scratch_png(const char *name, const void *texels, int width, int height)
{
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    spng_set_option(encoder, SPNG_ENCODE_TO_BUFFER, 1);
    spng_set_ihdr(encoder, &(struct spng_ihdr){(uint32_t)width, (uint32_t)height, 8, SPNG_COLOR_TYPE_TRUECOLOR_ALPHA});
    int status =
        spng_encode_image(encoder, texels, 4 * (size_t)width * (size_t)height, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
    assert_int_equal(status, 0);
    size_t size;
    void *bytes = spng_get_png_buffer(encoder, &size, &status);
    test_path path = scratch_file(name, bytes, size);
    free(bytes);
    spng_ctx_free(encoder);
    return path;
}
