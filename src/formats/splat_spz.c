/* Niantic's .spz: an array for each attribute, all in one gzip stream (versions 1 to 3) or each in zstd (4). */
#include "base/memory.h"
#include "base/parallel_try.h"
#include "formats/inflate.h"
#include "formats/splat_batch.h"
#include "formats/splat_readers.h"

#include <stdlib.h>

#define SIGNATURE "NGSP"
#define AXES_EXTENSION 0xadbe0003u
#define COLOR_SCALE 0.15f

enum {
    GZIP_HEADER_BYTES = 16,
    ZSTD_HEADER_BYTES = 32,
    TABLE_ROW_BYTES = 16,
    EXTENSION_HEADER_BYTES = 8,
    ZSTD_VERSION = 4,
    FLAG_ANTIALIASED = 1,
    FLAG_EXTENSIONS = 2,
    RIGHT_UP_BACK = 4,
};

enum {
    POSITIONS,
    ALPHAS,
    COLORS,
    SCALES,
    ROTATIONS,
    BANDS,
    ARRAY_COUNT,
};

typedef struct spz_file {
    unsigned version;
    size_t count;
    int degree;
    unsigned flags;
    float position_unit;
    size_t strides[ARRAY_COUNT];
    size_t offsets[ARRAY_COUNT + 1]; /* of each array in `arrays`, then of their end */
    uint8_t *inflated;
    uint8_t *arrays;

    const uint8_t *streams[ARRAY_COUNT];
    size_t stream_bytes[ARRAY_COUNT];

    plait_up up;
    float axis_signs[3];
    float harmonic_units[SPLAT_MAX_TERMS * 3];
} spz_file;

static bool cut_off(plait_error *error)
{
    return fail(error, "the file is cut off" COPY_AGAIN);
}

static bool parse_header(const uint8_t *bytes, size_t size, spz_file *spz, plait_error *error)
{
    if (size < GZIP_HEADER_BYTES)
        return cut_off(error);
    if (memcmp(bytes, SIGNATURE, 4) != 0)
        return fail(error, "it is not an spz file: it lacks the signature " SIGNATURE);
    spz->version = (unsigned)little_endian(bytes + 4, 4);
    spz->count = little_endian(bytes + 8, 4);
    spz->degree = bytes[12];
    spz->position_unit = ldexpf(1.0f, -bytes[13]);
    spz->flags = bytes[14];
    if (spz->version < 1 || spz->version > ZSTD_VERSION)
        return fail(error, "it is spz version %u, and only 1 to %d are known", spz->version, ZSTD_VERSION);
    if (spz->degree > SPLAT_MAX_FILE_DEGREE)
        return fail(error, "its harmonics have degree %d, and the highest is %d", spz->degree, SPLAT_MAX_FILE_DEGREE);
    spz->strides[POSITIONS] = spz->version == 1 ? 6 : 9;
    spz->strides[ALPHAS] = 1;
    spz->strides[COLORS] = 3;
    spz->strides[SCALES] = 3;
    spz->strides[ROTATIONS] = spz->version < 3 ? 3 : 4;
    spz->strides[BANDS] = 3 * (size_t)(splat_term_count(spz->degree) - 1);
    for (int array = 0; array < ARRAY_COUNT; array++)
        spz->offsets[array + 1] = spz->offsets[array] + spz->count * spz->strides[array];
    return true;
}

/* Mirrors alone take each of the 16 layouts to one that plait_up names: right-up-back, right-down-forward or
 * right-forward-up. A mirror only changes the sign of the harmonics that are odd in its axis. */
static void set_axes(spz_file *spz, unsigned layout)
{
    bool right = (layout - 1) & 1;
    bool up = (layout - 1) & 2;
    bool third = (layout - 1) & 4; /* z is forward; or, if z is vertical, y is back */
    bool vertical_z = (layout - 1) & 8;
    spz->up = vertical_z ? PLAIT_UP_PLUS_Z : up ? PLAIT_UP_PLUS_Y : PLAIT_UP_MINUS_Y;
    float x = spz->axis_signs[0] = right ? 1.0f : -1.0f;
    float y = spz->axis_signs[1] = vertical_z && third ? -1.0f : 1.0f;
    float z = spz->axis_signs[2] = (vertical_z ? !up : up == third) ? -1.0f : 1.0f;
    const float signs[SPLAT_MAX_TERMS] = {1, y, z, x, x * y, y * z, 1, x * z, 1, y, x * y * z, y, z, x, z, x};
    for (int value = 0; value < SPLAT_MAX_TERMS * 3; value++)
        spz->harmonic_units[value] = signs[value / 3] / 128.0f;
}

static bool parse_extensions(const uint8_t *bytes, size_t size, spz_file *spz, plait_error *error)
{
    set_axes(spz, RIGHT_UP_BACK);
    while (spz->flags & FLAG_EXTENSIONS && size >= EXTENSION_HEADER_BYTES) {
        size_t length = little_endian(bytes + 4, 4);
        if (length > size - EXTENSION_HEADER_BYTES)
            return fail(error, "one of its extensions is cut off" COPY_AGAIN);
        if (little_endian(bytes, 4) == AXES_EXTENSION && length >= 4) {
            unsigned layout = (unsigned)little_endian(bytes + EXTENSION_HEADER_BYTES, 4);
            if (layout > 16)
                return fail(error, "it names coordinate system %u, and only 1 to 16 are known", layout);
            set_axes(spz, layout > 0 ? layout : RIGHT_UP_BACK);
        }
        bytes += EXTENSION_HEADER_BYTES + length;
        size -= EXTENSION_HEADER_BYTES + length;
    }
    return true;
}

static bool unpack_gzip(const uint8_t *bytes, size_t size, spz_file *spz, plait_error *error)
{
    size_t inflated_bytes;
    spz->inflated = gzip_inflate(bytes, size, &inflated_bytes, error);
    if (!spz->inflated || !parse_header(spz->inflated, inflated_bytes, spz, error))
        return false;
    spz->arrays = spz->inflated + GZIP_HEADER_BYTES;
    size_t end = GZIP_HEADER_BYTES + spz->offsets[ARRAY_COUNT];
    if (end > inflated_bytes)
        return fail(error,
                    "it is cut off, or its header is wrong: %zu splats need %zu bytes, and it has %zu" COPY_AGAIN,
                    spz->count, end, inflated_bytes);
    return parse_extensions(spz->inflated + end, inflated_bytes - end, spz, error);
}

static size_t array_bytes(const spz_file *spz, int array)
{
    return spz->offsets[array + 1] - spz->offsets[array];
}

static bool inflate_array(void *context, int task, plait_error *error)
{
    const spz_file *spz = context;
    /* The last is the largest, so it starts first. */
    int array = ARRAY_COUNT - 1 - task;
    return !spz->streams[array] || zstd_inflate(spz->streams[array], spz->stream_bytes[array],
                                                spz->arrays + spz->offsets[array], array_bytes(spz, array), error);
}

static bool find_streams(const uint8_t *bytes, size_t size, size_t table, spz_file *spz, plait_error *error)
{
    size_t rows = bytes[15];
    size_t offset = table + rows * TABLE_ROW_BYTES;
    if (offset > size)
        return cut_off(error);
    /* Only the last array can be empty by itself, so rows and arrays line up. */
    for (int array = 0; array < ARRAY_COUNT && array_bytes(spz, array) > 0; array++) {
        const uint8_t *row = bytes + table + (size_t)array * TABLE_ROW_BYTES;
        if ((size_t)array >= rows || little_endian(row + 8, 8) != array_bytes(spz, array))
            return fail(error, "its header promises %zu splats, which its streams do not hold" COPY_AGAIN, spz->count);
        spz->streams[array] = bytes + offset;
        spz->stream_bytes[array] = little_endian(row, 8);
        if (spz->stream_bytes[array] > size - offset)
            return cut_off(error);
        offset += spz->stream_bytes[array];
    }
    return true;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, const plait_threads *threads, spz_file *spz,
                        plait_error *error)
{
    if (!parse_header(bytes, size, spz, error))
        return false;
    if (spz->version < ZSTD_VERSION)
        return fail(error, "it is spz version %u without its gzip layer; compress it with gzip", spz->version);
    if (size < ZSTD_HEADER_BYTES)
        return cut_off(error);
    size_t table = little_endian(bytes + 16, 4);
    if (table < ZSTD_HEADER_BYTES)
        return fail(error, "its header is damaged" COPY_AGAIN);
    if (!find_streams(bytes, size, table, spz, error) || !inflate_check_size(size, spz->offsets[ARRAY_COUNT], error) ||
        !parse_extensions(bytes + ZSTD_HEADER_BYTES, table - ZSTD_HEADER_BYTES, spz, error))
        return false;
    spz->arrays = spz->inflated = allocate_bulk(spz->offsets[ARRAY_COUNT], 1, error);
    return spz->inflated && parallel_try(threads, ARRAY_COUNT, inflate_array, spz, error);
}

static float decode_coordinate(const spz_file *spz, const uint8_t *position, int axis)
{
    if (spz->version == 1) {
        uint32_t half = (uint32_t)little_endian(position + 2 * axis, 2);
        return (half & 0x7c00u) == 0x7c00u ? NAN : plait_from_half(half);
    }
    const uint8_t *bytes = position + 3 * axis;
    return (float)(bytes[0] + 256 * bytes[1] + 65536 * (int8_t)bytes[2]) * spz->position_unit;
}

static void decode_rotation(const spz_file *spz, const uint8_t *bytes, float rotation[4])
{
    float kept[3];
    unsigned omitted = 3;
    if (spz->version < 3) {
        for (int index = 0; index < 3; index++)
            kept[index] = (float)bytes[index] / 127.5f - 1.0f;
    } else {
        uint32_t word = (uint32_t)little_endian(bytes, 4);
        omitted = word >> 30;
        for (int index = 0; index < 3; index++) {
            int field = (int)(word >> (20 - 10 * index) & 1023);
            kept[index] = (float)((field & 511) * (1 - (field >> 9) * 2)) * (float)(M_SQRT1_2 / 511.0);
        }
    }
    float xyzw[4];
    quaternion_from_three(kept, omitted, xyzw);
    rotation[0] = xyzw[3];
    /* An axis of rotation is a cross product, so it mirrors with the other two signs. */
    for (int axis = 0; axis < 3; axis++)
        rotation[1 + axis] = xyzw[axis] * spz->axis_signs[(axis + 1) % 3] * spz->axis_signs[(axis + 2) % 3];
}

static bool decode_arrays(const void *source, splat_batch *batch, plait_error *error)
{
    (void)error;
    const spz_file *spz = source;
    for (int index = 0; index < batch->count; index++) {
        const uint8_t *stored[ARRAY_COUNT];
        for (int array = 0; array < ARRAY_COUNT; array++)
            stored[array] = spz->arrays + spz->offsets[array] + (batch->first + (size_t)index) * spz->strides[array];
        splat *result = &batch->splats[index];
        float *harmonics = splat_batch_harmonics(batch, index);
        for (int axis = 0; axis < 3; axis++) {
            result->position[axis] = decode_coordinate(spz, stored[POSITIONS], axis) * spz->axis_signs[axis];
            result->scale[axis] = expf((float)stored[SCALES][axis] / 16.0f - 10.0f);
            harmonics[axis] = (plait_from_byte(stored[COLORS][axis]) - 0.5f) / COLOR_SCALE;
        }
        decode_rotation(spz, stored[ROTATIONS], result->rotation);
        result->opacity = plait_from_byte(*stored[ALPHAS]);
        for (int value = 3; value < 3 * batch->terms; value++)
            harmonics[value] = (float)(stored[BANDS][value - 3] - 128) * spz->harmonic_units[value];
    }
    return true;
}

bool splat_spz_read(const void *bytes, size_t size, const plait_threads *threads, splat_cloud *cloud,
                    plait_error *error)
{
    spz_file spz = {0};
    bool done = gzip_has_signature(bytes, size) ? unpack_gzip(bytes, size, &spz, error)
                                                : unpack_zstd(bytes, size, threads, &spz, error);
    done = done && splat_decode_all(cloud, spz.count, spz.degree, decode_arrays, &spz, threads, error);
    if (done) {
        cloud->up = spz.up;
        cloud->antialias_variance = spz.flags & FLAG_ANTIALIASED ? SPLAT_USUAL_VARIANCE : 0.0f;
    }
    free(spz.inflated);
    return done;
}
