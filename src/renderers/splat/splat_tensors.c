#include "renderers/splat/splat_tensors.h"

#include "base/geometry.h"
#include "device/device.h"
#include "formats/splat_batch.h"

static bool open_part(const struct DLManagedTensor *given, const char *name, const char *wanted, int64_t terms,
                      int64_t width, const splat_tensors *source, tensor *part, plait_error *error)
{
    if (!given)
        return fail(error, "the %s are missing", name);
    if (!tensor_open(given, part, error))
        return fail_in(error, "the %s", name);
    /* The harmonics have as many terms as they have. */
    terms = terms ? terms : source->count ? part->count / (3 * (int64_t)source->count) : 1;
    if (terms == 0 || !tensor_fit(given, (int64_t[]){source->count, terms, width}, part))
        return fail(error, "the %s have the shape %s; it must be %s, with N = %u", name, tensor_shape_text(given).text,
                    wanted, source->count);
    return part->gpu == source->means.gpu || fail(error, "the %s are not on the same device as the means", name);
}

static bool open_parts(const plait_splat_tensors *given, splat_tensors *source, plait_error *error)
{
    *source = (splat_tensors){.plain_colors = !given->harmonics};
    if (given->means && !tensor_open(given->means, &source->means, error))
        return fail_in(error, "the means");
    if (source->means.count / 3 > SPLAT_MAX_COUNT)
        return fail(error, "there are more than the limit of %u splats", SPLAT_MAX_COUNT);
    source->count = (uint32_t)(source->means.count / 3);
    if (!open_part(given->means, "means", "N x 3", 1, 3, source, &source->means, error) ||
        !open_part(given->rotations, "rotations", "N x 4", 1, 4, source, &source->rotations, error) ||
        !open_part(given->scales, "scales", "N x 3", 1, 3, source, &source->scales, error) ||
        !open_part(given->opacities, "opacities", "N", 1, 1, source, &source->opacities, error))
        return false;
    if (source->plain_colors)
        return open_part(given->colors, "colours", "N x 3", 1, 3, source, &source->harmonics, error);
    if (!open_part(given->harmonics, "harmonics", "N x K x 3", 0, 3, source, &source->harmonics, error))
        return false;
    int64_t terms = source->count ? source->harmonics.count / (3 * (int64_t)source->count) : 1;
    while (source->degree < SPLAT_MAX_DEGREE && splat_term_count(source->degree) < terms)
        source->degree++;
    return splat_term_count(source->degree) <= terms ||
           fail(error, "the harmonics have %d terms; they must have 1, 4, 9 or 16, with the first", (int)terms);
}

bool splat_tensors_open(const plait_splat_tensors *given, splat_tensors *source, plait_error *error)
{
    bool done = open_parts(given, source, error);
    if (!done && error)
        error->bad_argument = true;
    return done;
}

typedef struct packing {
    const splat_tensors *source;
    uint32_t *planes;
    splat_chunk_bounds *chunks;
} packing;

static void pack_chunk(void *context, int chunk, int thread)
{
    (void)thread;
    const packing *work = context;
    uint32_t *words = work->planes + (size_t)chunk * (size_t)splat_plane_count(work->source->degree) * SPLAT_CHUNK;
    plait_box box = box_empty();
    float farthest = 0.0f;
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        splat item = {0};
        float reach;
        if (splat_tensors_pack_one(work->source, (uint32_t)(chunk * SPLAT_CHUNK + lane), words + lane, &item, &reach))
            box_include(&box, item.position);
        farthest = plait_max(reach, farthest);
    }
    work->chunks[chunk] = box_is_empty(&box) ? (splat_chunk_bounds){0} : splat_pack_bounds(&box, farthest);
}

bool splat_tensors_pack(const splat_tensors *source, const plait_device *where, uint32_t *planes,
                        splat_chunk_bounds *chunks, plait_error *error)
{
    bool done = true;
    (void)error;
    if (source->means.gpu == TENSOR_ON_HOST)
        plait_parallel_for(where->threads, divide_up((int)source->count, SPLAT_CHUNK), pack_chunk,
                           &(packing){source, planes, chunks});
    else
        ON_CUDA(done = splat_launch_pack(source, planes, chunks, where->stream, error));
    return done;
}
