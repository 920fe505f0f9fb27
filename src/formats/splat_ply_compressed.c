/* PlayCanvas's compressed PLY: four words for each splat, as fractions of the ranges of its chunk. */
#include "formats/splat_ply.h"

enum {
    CHUNK_SIZE = 256
};

_Static_assert(CHUNK_SIZE == SPLAT_BATCH_SIZE, "a batch is decoded with one chunk's ranges");

enum {
    POSITION,
    SCALE,
    COLOR,
    ROTATION,
    WORD_COUNT,
    RANGE_COUNT = ROTATION,
};

typedef struct range {
    float low[3];
    float high[3];
} range;

typedef struct packed_layout {
    const ply_file *ply;
    const ply_element *chunks;
    const ply_element *vertices;
    const ply_element *bands;
    int bounds[RANGE_COUNT][6];
    int range_count; /* older files have none for colour */
    int words[WORD_COUNT];
    harmonic_columns harmonics;
    float band_values[256];
} packed_layout;

static float fraction(uint32_t word, int shift, int bits)
{
    uint32_t largest = (1u << bits) - 1;
    return (float)(word >> shift & largest) / (float)largest;
}

static void unpack_vector(uint32_t word, const range *bounds, float vector[3])
{
    vector[0] = interpolate(bounds->low[0], bounds->high[0], fraction(word, 21, 11));
    vector[1] = interpolate(bounds->low[1], bounds->high[1], fraction(word, 11, 10));
    vector[2] = interpolate(bounds->low[2], bounds->high[2], fraction(word, 0, 11));
}

static void unpack_splat(const uint32_t words[WORD_COUNT], const range ranges[RANGE_COUNT], splat *result,
                         float harmonics[3])
{
    unpack_vector(words[POSITION], &ranges[POSITION], result->position);
    unpack_vector(words[SCALE], &ranges[SCALE], result->scale);
    float kept[3];
    for (int axis = 0; axis < 3; axis++) {
        result->scale[axis] = expf(result->scale[axis]);
        kept[axis] = (fraction(words[ROTATION], 20 - 10 * axis, 10) - 0.5f) * (float)M_SQRT2;
        float share = fraction(words[COLOR], 24 - 8 * axis, 8);
        harmonics[axis] = harmonic_from_color(interpolate(ranges[COLOR].low[axis], ranges[COLOR].high[axis], share));
    }
    quaternion_from_three(kept, words[ROTATION] >> 30, result->rotation);
    result->opacity = fraction(words[COLOR], 0, 8);
}

static bool read_ranges(const packed_layout *layout, size_t chunk, range ranges[RANGE_COUNT], plait_error *error)
{
    ply_cursor cursor;
    double values[PLY_MAX_PROPERTIES];
    if (!ply_seek(&cursor, layout->ply, layout->chunks, chunk, 1, error) || !ply_read_record(&cursor, values, error))
        return false;
    ranges[COLOR] = (range){.high = {1.0f, 1.0f, 1.0f}};
    for (int kind = 0; kind < layout->range_count; kind++)
        for (int axis = 0; axis < 3; axis++) {
            ranges[kind].low[axis] = (float)values[layout->bounds[kind][axis]];
            ranges[kind].high[axis] = (float)values[layout->bounds[kind][3 + axis]];
        }
    return true;
}

static float band_value(float byte)
{
    return byte == 0.0f ? -4.0f : byte == 255.0f ? 4.0f : (byte + 0.5f) / 32.0f - 4.0f;
}

static bool decode_bands(const packed_layout *layout, splat_batch *batch, plait_error *error)
{
    ply_cursor cursor;
    double values[PLY_MAX_PROPERTIES];
    if (!ply_seek(&cursor, layout->ply, layout->bands, batch->first, (size_t)batch->count, error))
        return false;
    const int *columns = layout->harmonics.columns;
    for (int index = 0; index < batch->count; index++) {
        float *harmonics = splat_batch_harmonics(batch, index);
        const uint8_t *bytes = layout->bands->plain_bytes ? ply_take_record(&cursor, error) : NULL;
        if (!bytes && (layout->bands->plain_bytes || !ply_read_record(&cursor, values, error)))
            return false;
        for (int value = 3; bytes && value < 3 * batch->terms; value++)
            harmonics[value] = layout->band_values[bytes[columns[value]]];
        for (int value = 3; !bytes && value < 3 * batch->terms; value++)
            harmonics[value] = band_value((float)values[columns[value]]);
    }
    return true;
}

static bool decode_chunk(const void *source, splat_batch *batch, plait_error *error)
{
    const packed_layout *layout = source;
    range ranges[RANGE_COUNT];
    ply_cursor cursor;
    if (!read_ranges(layout, batch->first / CHUNK_SIZE, ranges, error) ||
        !ply_seek(&cursor, layout->ply, layout->vertices, batch->first, (size_t)batch->count, error))
        return false;
    for (int index = 0; index < batch->count; index++) {
        double values[PLY_MAX_PROPERTIES];
        if (!ply_read_record(&cursor, values, error))
            return false;
        uint32_t words[WORD_COUNT];
        for (int word = 0; word < WORD_COUNT; word++) {
            double value = values[layout->words[word]];
            if (!(value >= INT32_MIN && value <= UINT32_MAX))
                return fail(error, "\"vertex\" record %zu holds a packed value that is no 32-bit word", cursor.record);
            words[word] = (uint32_t)(int64_t)value;
        }
        unpack_splat(words, ranges, &batch->splats[index], splat_batch_harmonics(batch, index));
    }
    return batch->terms == 1 || decode_bands(layout, batch, error);
}

static bool require_records(const ply_element *element, size_t needed, plait_error *error)
{
    return element->count >= needed ||
           fail(error, "its splats need %zu \"%s\" records, and it has %zu", needed, element->name, element->count);
}

bool splat_ply_read_compressed(const ply_file *ply, const ply_element *vertices, const plait_threads *threads,
                               splat_cloud *cloud, plait_error *error)
{
    static const char *const words[] = {"packed_position", "packed_scale", "packed_color", "packed_rotation", NULL};
    static const char *const bounds[RANGE_COUNT][7] = {
        {"min_x", "min_y", "min_z", "max_x", "max_y", "max_z"},
        {"min_scale_x", "min_scale_y", "min_scale_z", "max_scale_x", "max_scale_y", "max_scale_z"},
        {"min_r", "min_g", "min_b", "max_r", "max_g", "max_b"}};
    packed_layout layout = {ply, ply_find_element(ply, "chunk"), vertices, ply_find_element(ply, "sh")};
    layout.range_count = ply_find_property(layout.chunks, "min_r") >= 0 ? RANGE_COUNT : COLOR;
    for (int kind = 0; kind < layout.range_count; kind++)
        if (!ply_require_properties(layout.chunks, bounds[kind], layout.bounds[kind], error))
            return false;
    if (!ply_require_properties(vertices, words, layout.words, error) ||
        !require_records(layout.chunks, round_up(vertices->count, CHUNK_SIZE) / CHUNK_SIZE, error))
        return false;
    if (layout.bands && !splat_ply_bind_bands(layout.bands, &layout.harmonics, error))
        return false;
    if (layout.bands && layout.harmonics.file_degree > 0 && !require_records(layout.bands, vertices->count, error))
        return false;
    for (int byte = 0; byte < COUNT_OF(layout.band_values); byte++)
        layout.band_values[byte] = band_value((float)byte);
    return splat_decode_all(cloud, vertices->count, layout.harmonics.file_degree, decode_chunk, &layout, threads,
                            error);
}
