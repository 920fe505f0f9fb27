/* A SOG's images, from WebP to splats. */
#include "base/memory.h"
#include "base/parallel_try.h"
#include "formats/byte_source.h"
#include "formats/inflate.h"
#include "formats/sog.h"

#include <stdlib.h>
#include <webp/decode.h>

/* The largest WebP has just under 1 GiB of pixels, and noise grows a little when it is packed. */
#define WEBP_LIMIT_BYTES ((size_t)5 << 28)
#define RIFF_HEADER_BYTES 8

#define PREFETCH_DISTANCE 6

static size_t pixel_count(const sog_image *image)
{
    return (size_t)image->width * (size_t)image->height;
}

size_t sog_pixel_bytes(const sog_file *sog)
{
    size_t bytes = 0;
    for (int role = 0; role < sog->image_count; role++)
        bytes += 4 * pixel_count(&sog->images[role]);
    return bytes;
}

static bool read_image(const file_bundle *bundle, sog_image *image, plait_error *error)
{
    image->packed = bundle_read(bundle, image->name, WEBP_LIMIT_BYTES, &image->packed_bytes, error);
    if (!image->packed)
        return false;
    if (!WebPGetInfo(image->packed, image->packed_bytes, &image->width, &image->height))
        return fail(error, "%s: it is cut off, or is no WebP image" COPY_AGAIN, image->name);
    /* The decoder would find this out only at the end. */
    if (little_endian((const uint8_t *)image->packed + 4, 4) + RIFF_HEADER_BYTES > image->packed_bytes)
        return fail(error, "%s: it is cut off" COPY_AGAIN, image->name);
    return true;
}

static bool check_centroids(sog_file *sog, plait_error *error)
{
    const sog_image *image = &sog->images[SOG_CENTROIDS];
    for (int degree = 1; degree <= SPLAT_MAX_FILE_DEGREE; degree++) {
        bool allowed = sog->degree == 0 || sog->degree == degree;
        if (allowed && image->width == SOG_CENTROIDS_PER_ROW * (splat_term_count(degree) - 1)) {
            sog->degree = degree;
            return true;
        }
    }
    return fail(error, "%s: its width of %d does not suit the bands: 1 to 4 of them take 192, 512, 960 or 1536",
                image->name, image->width);
}

bool sog_read_images(const file_bundle *bundle, sog_file *sog, plait_error *error)
{
    for (int role = 0; role < sog->image_count; role++) {
        sog_image *image = &sog->images[role];
        if (!read_image(bundle, image, error))
            return false;
        if (role == SOG_CENTROIDS && !check_centroids(sog, error))
            return false;
        if (role != SOG_CENTROIDS && pixel_count(image) < sog->count)
            return fail(error, "%s: it has %zu pixels, too few for the count of %zu splats" COPY_AGAIN, image->name,
                        pixel_count(image), sog->count);
    }
    return inflate_check_size(sog->stored_bytes, sog_pixel_bytes(sog), error) || fail_in(error, "its WebP images");
}

static bool decode_image(void *context, int role, plait_error *error)
{
    sog_image *image = &((sog_file *)context)->images[role];
    image->pixels = allocate_bulk(pixel_count(image), 4, error);
    if (!image->pixels)
        return false;
    if (!WebPDecodeRGBAInto(image->packed, image->packed_bytes, image->pixels, 4 * pixel_count(image),
                            4 * image->width))
        return fail(error, "%s: the WebP image is damaged" COPY_AGAIN, image->name);
    free(image->packed);
    image->packed = NULL;
    return true;
}

bool sog_decode_images(sog_file *sog, const plait_threads *threads, plait_error *error)
{
    return parallel_try(threads, sog->image_count, decode_image, sog, error);
}

void sog_free_images(sog_file *sog)
{
    for (sog_image *image = sog->images; image < sog->images + SOG_IMAGE_COUNT; image++) {
        free(image->packed);
        free(image->pixels);
        image->packed = image->pixels = NULL;
    }
}

static const uint8_t *pixel(const sog_file *sog, sog_image_role role, size_t index)
{
    return sog->images[role].pixels + 4 * index;
}

static float decode_coordinate(const sog_file *sog, size_t index, int axis)
{
    int steps = pixel(sog, SOG_POSITIONS_LOW, index)[axis] + 256 * pixel(sog, SOG_POSITIONS_HIGH, index)[axis];
    float logarithm = interpolate(sog->position_low[axis], sog->position_high[axis], (float)steps / 65535.0f);
    return copysignf(expf(fabsf(logarithm)) - 1.0f, logarithm);
}

static void decode_smallest_three(const uint8_t *bytes, float rotation[4])
{
    float kept[3];
    for (int index = 0; index < 3; index++)
        kept[index] = ((float)bytes[index] / 127.5f - 1.0f) * (float)M_SQRT1_2;
    /* Any other alpha is no rotation, and a zero quaternion has the splat dropped. */
    if (bytes[3] >= 252)
        quaternion_from_three(kept, bytes[3] - 252u, rotation);
    else
        memset(rotation, 0, 4 * sizeof(float));
}

static void decode_rotation_vector(const uint8_t *bytes, float rotation[4])
{
    float vector[3];
    for (int axis = 0; axis < 3; axis++)
        vector[axis] = (float)(bytes[axis] - 128) / 127.0f;
    float length = sqrtf(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
    float factor = length > 0.0f ? sinf(length * (float)M_PI_2) / length : 0.0f;
    rotation[0] = cosf(length * (float)M_PI_2);
    for (int axis = 0; axis < 3; axis++)
        rotation[1 + axis] = vector[axis] * factor;
}

static size_t label_of(const sog_file *sog, size_t index)
{
    const uint8_t *bytes = pixel(sog, SOG_LABELS, index);
    return bytes[0] + 256u * bytes[1] + (sog->version >= 3 ? 65536u * bytes[2] : 0);
}

static size_t count_centroids(const sog_file *sog)
{
    return (size_t)sog->images[SOG_CENTROIDS].height * SOG_CENTROIDS_PER_ROW;
}

/* The palette is larger than the nearer caches, and neighbours use entries that lie far apart. */
PLAIT_INLINE void prefetch_bands(const sog_file *sog, size_t index)
{
    size_t pixels = (size_t)splat_term_count(sog->degree) - 1;
    size_t first = min_size(label_of(sog, index), count_centroids(sog) - 1) * pixels;
    __builtin_prefetch(pixel(sog, SOG_CENTROIDS, first));
    __builtin_prefetch(pixel(sog, SOG_CENTROIDS, first + pixels - 1));
}

static bool decode_bands(const sog_file *sog, size_t index, int terms, float *harmonics, plait_error *error)
{
    size_t label = label_of(sog, index);
    size_t centroid_count = count_centroids(sog);
    if (label >= centroid_count)
        return fail(error, "%s: splat %zu uses centroid %zu, and there are only %zu" COPY_AGAIN,
                    sog->images[SOG_LABELS].name, index, label, centroid_count);
    int file_terms = splat_term_count(sog->degree);
    const uint8_t *centroid = pixel(sog, SOG_CENTROIDS, label * (size_t)(file_terms - 1));
    for (int term = 1; term < terms && term < file_terms; term++) {
        uint64_t bytes = little_endian(centroid + 4 * (term - 1), 4);
        for (int channel = 0; channel < 3; channel++)
            harmonics[3 * term + channel] = sog->tables.band[bytes >> 8 * channel & 255];
    }
    return true;
}

bool sog_decode_splats(const void *source, splat_batch *batch, plait_error *error)
{
    const sog_file *sog = source;
    if (batch->terms > splat_term_count(sog->degree))
        memset(batch->harmonics, 0, sizeof batch->harmonics);
    for (int slot = 0; slot < batch->count; slot++) {
        size_t index = batch->first + (size_t)slot;
        if (sog->degree > 0 && slot + PREFETCH_DISTANCE < batch->count)
            prefetch_bands(sog, index + PREFETCH_DISTANCE);
        splat *result = &batch->splats[slot];
        float *harmonics = splat_batch_harmonics(batch, slot);
        const uint8_t *color = pixel(sog, SOG_COLORS, index);
        for (int axis = 0; axis < 3; axis++) {
            result->position[axis] = decode_coordinate(sog, index, axis);
            result->scale[axis] = sog->tables.scale[axis][pixel(sog, SOG_SCALES, index)[axis]];
            harmonics[axis] = sog->tables.color[axis][color[axis]];
        }
        result->opacity = sog->tables.opacity[color[3]];
        if (sog->version >= 3)
            decode_rotation_vector(pixel(sog, SOG_ROTATIONS, index), result->rotation);
        else
            decode_smallest_three(pixel(sog, SOG_ROTATIONS, index), result->rotation);
        if (sog->degree > 0 && !decode_bands(sog, index, batch->terms, harmonics, error))
            return false;
    }
    return true;
}
