/* .splat: 32 bytes for each Gaussian, and no header. */
#include "formats/splat_batch.h"
#include "formats/splat_readers.h"

typedef struct record {
    float position[3];
    float scale[3];
    uint8_t color[3];
    uint8_t opacity;
    uint8_t rotation[4];
} record;

_Static_assert(sizeof(record) == 32, "a record is read as it lies in the file");

static bool decode_records(const void *source, splat_batch *batch, plait_error *error)
{
    record records[SPLAT_BATCH_SIZE] = {0};
    if (!byte_source_read(source, batch->first * sizeof(record), records, (size_t)batch->count * sizeof(record), error))
        return false;
    for (int index = 0; index < batch->count; index++) {
        const record *stored = &records[index];
        splat *result = &batch->splats[index];
        for (int axis = 0; axis < 3; axis++) {
            result->position[axis] = stored->position[axis];
            result->scale[axis] = stored->scale[axis];
            splat_batch_harmonics(batch, index)[axis] = harmonic_from_color(plait_from_byte(stored->color[axis]));
        }
        for (int component = 0; component < 4; component++)
            result->rotation[component] = (float)(stored->rotation[component] - 128);
        result->opacity = plait_from_byte(stored->opacity);
    }
    return true;
}

bool splat_records_read(byte_source source, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    if (source.size == 0)
        return fail(error, "the file is empty" COPY_AGAIN);
    /* With no header to check, a PLY under the wrong name would be drawn as noise. */
    char start[4];
    if (!byte_source_read(&source, 0, start, sizeof start, error))
        return false;
    if (memcmp(start, "ply\n", 4) == 0 || memcmp(start, "ply\r", 4) == 0)
        return fail(error, "it is a PLY file; rename it to end in .ply");
    if (source.size % sizeof(record) != 0)
        return fail(error, "the file is cut off, or is no .splat file: its %zu bytes are no multiple of %zu" COPY_AGAIN,
                    source.size, sizeof(record));
    return splat_decode_all(cloud, source.size / sizeof(record), 0, decode_records, &source, threads, error);
}
