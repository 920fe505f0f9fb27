/* EXT_ and KHR_meshopt_compression. Debian's meshoptimizer predates what the second added, version 1 of the attribute
 * stream and the colour filter, so those are decoded here. */
#include "formats/gltf.h"

#include <meshoptimizer.h>

enum {
    ATTRIBUTES_VERSION_1 = 0xa1,
    GROUP = 16,
    LARGEST_BLOCK = 256,
    LARGEST_STRIDE = 256,
    BLOCK_BYTES = 8192,
};

typedef struct stream {
    const uint8_t *next;
    const uint8_t *end;
} stream;

/* NULL if it runs out. */
static const uint8_t *take(stream *input, size_t bytes)
{
    if (bytes > (size_t)(input->end - input->next))
        return NULL;
    input->next += bytes;
    return input->next - bytes;
}

static bool decode_group(stream *input, int bits, uint8_t *deltas)
{
    const uint8_t *packed = take(input, (size_t)(GROUP * bits / 8));
    int ones = (1 << bits) - 1;
    for (int index = 0; packed && index < GROUP; index++) {
        int shift = bits == 1 ? index % 8 : 8 - bits - index * bits % 8;
        deltas[index] = bits ? (uint8_t)(packed[index * bits / 8] >> shift & ones) : 0;
        if (bits == 0 || bits == 8 || deltas[index] != ones)
            continue;
        const uint8_t *whole = take(input, 1);
        if (!whole)
            return false;
        deltas[index] = *whole;
    }
    return packed != NULL;
}

/* One byte position of a block. */
static bool decode_deltas(stream *input, int control, size_t count, uint8_t *deltas)
{
    static const int widths[] = {0, 1, 2, 4, 8};
    if (control >= 2) {
        const uint8_t *raw = take(input, control == 3 ? count : 0);
        for (size_t index = 0; raw && index < count; index++)
            deltas[index] = control == 3 ? raw[index] : 0;
        return raw != NULL;
    }
    size_t groups = (count + GROUP - 1) / GROUP;
    const uint8_t *selectors = take(input, (groups + 3) / 4);
    for (size_t group = 0; selectors && group < groups; group++)
        if (!decode_group(input, widths[control + (selectors[group / 4] >> group % 4 * 2 & 3)], deltas + group * GROUP))
            return false;
    return selectors != NULL;
}

static uint32_t apply_delta(uint32_t previous, uint32_t delta, int channel)
{
    int rotation = channel >> 4;
    if ((channel & 15) == 2)
        return previous ^ (delta >> rotation | delta << ((32 - rotation) & 31));
    int bits = channel & 1 ? 16 : 8;
    uint32_t mask = (1u << bits) - 1;
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += bits) {
        uint32_t zigzag = delta >> shift & mask;
        result |= (((previous >> shift) + ((zigzag >> 1) ^ -(zigzag & 1))) & mask) << shift;
    }
    return result;
}

static bool decode_version_1(uint8_t *out, size_t count, size_t stride, gltf_bytes source)
{
    size_t tail_bytes = stride + stride / 4;
    if (source.size < 1 + tail_bytes)
        return false;
    const uint8_t *tail = source.bytes + source.size - tail_bytes;
    stream input = {source.bytes + 1, tail};
    size_t block = BLOCK_BYTES / stride / GROUP * GROUP;
    block = block < LARGEST_BLOCK ? block : LARGEST_BLOCK;
    for (size_t first = 0; first < count; first += block) {
        size_t length = count - first < block ? count - first : block;
        const uint8_t *controls = take(&input, stride / 4);
        for (size_t word = 0; word < stride / 4; word++) {
            uint8_t deltas[4][LARGEST_BLOCK] = {0};
            for (int byte = 0; byte < 4; byte++)
                if (!controls || !decode_deltas(&input, controls[word] >> 2 * byte & 3, length, deltas[byte]))
                    return false;
            uint32_t value = (uint32_t)little_endian((first ? out + (first - 1) * stride : tail) + 4 * word, 4);
            for (size_t index = 0; index < length; index++) {
                uint8_t delta[4] = {deltas[0][index], deltas[1][index], deltas[2][index], deltas[3][index]};
                value = apply_delta(value, (uint32_t)little_endian(delta, 4), tail[stride + word]);
                memcpy(out + (first + index) * stride + 4 * word, &value, 4);
            }
        }
    }
    return true;
}

static void filter_colors(uint8_t *bytes, size_t count, size_t stride)
{
    size_t size = stride / 4;
    int full = size == 1 ? UINT8_MAX : UINT16_MAX;
    for (uint8_t *item = bytes; item < bytes + count * stride; item += stride) {
        int parts[4];
        for (size_t index = 0; index < 4; index++) {
            parts[index] = (int)little_endian(item + index * size, size);
            parts[index] -= (index == 1 || index == 2) && parts[index] > full / 2 ? full + 1 : 0;
        }
        int most = (int)(UINT32_MAX >> __builtin_clz((unsigned)parts[3] | 1u));
        int alpha = parts[3] & most >> 1;
        int color[4] = {parts[0] + parts[1] - parts[2], parts[0] + parts[2], parts[0] - parts[1] - parts[2],
                        2 * alpha + (alpha & 1)};
        for (size_t index = 0; index < 4; index++) {
            uint32_t stored =
                (uint32_t)(plait_clamp((float)color[index] / (float)most, 0.0f, 1.0f) * (float)full + 0.5f);
            memcpy(item + index * size, &stored, size);
        }
    }
}

bool gltf_meshopt_decode(gltf_file *file, const json_t *extension, gltf_bytes *view, plait_error *error)
{
    static const char *const modes[] = {"ATTRIBUTES", "TRIANGLES", "INDICES", NULL};
    static const char *const filters[] = {"NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR", NULL};
    int mode = gltf_choice(extension, "mode", modes, -1, error);
    int filter = mode < 0 ? -1 : gltf_choice(extension, "filter", filters, 0, error);
    size_t count = 0;
    size_t stride = 0;
    gltf_bytes source;
    if (filter < 0 || !gltf_size(extension, "count", &count, error) ||
        !gltf_size(extension, "byteStride", &stride, error) || !gltf_buffer_range(file, extension, &source, error))
        return false;
    /* The library asserts these. */
    bool suits_filter[] = {true, stride == 4 || stride == 8, stride == 8, true, stride == 4 || stride == 8};
    if (mode == 0 ? stride == 0 || stride % 4 || stride > LARGEST_STRIDE || !suits_filter[filter]
                  : (stride != 2 && stride != 4) || filter != 0 || (mode == 1 && count % 3))
        return fail(error, "its meshopt stride, count, mode and filter don't fit together");
    uint8_t *bytes = gltf_spend(file, count, stride, error) ? allocate_bulk(count + 1, stride, error) : NULL;
    view->owned = bytes;
    if (!bytes)
        return false;
    bool done = mode == 1   ? meshopt_decodeIndexBuffer(bytes, count, stride, source.bytes, source.size) == 0
                : mode == 2 ? meshopt_decodeIndexSequence(bytes, count, stride, source.bytes, source.size) == 0
                : source.size > 0 && source.bytes[0] == ATTRIBUTES_VERSION_1
                    ? decode_version_1(bytes, count, stride, source)
                    : meshopt_decodeVertexBuffer(bytes, count, stride, source.bytes, source.size) == 0;
    if (!done)
        return fail(error, "its meshopt data is damaged or cut off" COPY_AGAIN);
    if (filter == 4)
        filter_colors(bytes, count, stride);
    else if (filter > 0)
        (filter == 1   ? meshopt_decodeFilterOct
         : filter == 2 ? meshopt_decodeFilterQuat
                       : meshopt_decodeFilterExp)(bytes, count, stride);
    *view = (gltf_bytes){bytes, count * stride, bytes};
    return true;
}
