#include "formats/mesh_readers.h"

#include "base/geometry.h"

#include <spng.h>
#include <stdlib.h>
#include <turbojpeg.h>
#include <webp/decode.h>

/* Photographs grow by 2 to 50 times, and flat colours by any amount, which the allowance is for. */
#define MOST_GROWTH 256
#define ALLOWANCE_BYTES ((size_t)2 << 30)

static bool allocate_texels(mesh_image *image, int64_t width, int64_t height, plait_error *error)
{
    if (width < 1 || height < 1 || width > MESH_MAX_IMAGE_SIZE || height > MESH_MAX_IMAGE_SIZE)
        return fail(error, "it is %lld x %lld pixels, and the limit is %d along either side", (long long)width,
                    (long long)height, MESH_MAX_IMAGE_SIZE);
    *image = (mesh_image){allocate_bulk((size_t)(width * height), sizeof(uint32_t), error), (int)width, (int)height};
    return image->texels != NULL;
}

static size_t texel_bytes(const mesh_image *image)
{
    return (size_t)image->width * (size_t)image->height * sizeof(uint32_t);
}

/* Its pages cost nothing until they are decoded into. */
static bool allocate_decoded(mesh_image *image, int64_t width, int64_t height, size_t packed_bytes,
                             image_excess *excess, plait_error *error)
{
    if (!allocate_texels(image, width, height, error))
        return false;
    size_t beyond =
        texel_bytes(image) > MOST_GROWTH * packed_bytes ? texel_bytes(image) - MOST_GROWTH * packed_bytes : 0;
    return atomic_fetch_add(&excess->bytes, beyond) + beyond <= ALLOWANCE_BYTES ||
           fail(error,
                "the model's images would decode to more than the limit of %zu GiB and %d times their size; make those "
                "of one colour smaller",
                ALLOWANCE_BYTES >> 30, MOST_GROWTH);
}

static bool damaged(const char *format, const char *cause, plait_error *error)
{
    return fail(error, "it is a damaged %s image (%s)" COPY_AGAIN, format, cause);
}

static bool decode_png(const uint8_t *bytes, size_t size, image_excess *excess, mesh_image *image, plait_error *error)
{
    spng_ctx *decoder = spng_ctx_new(0);
    struct spng_ihdr header = {0};
    int status = decoder ? spng_set_png_buffer(decoder, bytes, size) : SPNG_EMEM;
    if (status == 0)
        status = spng_get_ihdr(decoder, &header);
    bool allocated = status == 0 && allocate_decoded(image, header.width, header.height, size, excess, error);
    if (allocated)
        status = spng_decode_image(decoder, image->texels, texel_bytes(image), SPNG_FMT_RGBA8, SPNG_DECODE_TRNS);
    spng_ctx_free(decoder);
    return status == 0 ? allocated : damaged("PNG", spng_strerror(status), error);
}

static bool decode_jpeg(const uint8_t *bytes, size_t size, image_excess *excess, mesh_image *image, plait_error *error)
{
    tjhandle decoder = tjInitDecompress();
    int width = 0;
    int height = 0;
    int sampling;
    int space;
    int status = decoder ? tjDecompressHeader3(decoder, bytes, size, &width, &height, &sampling, &space) : -1;
    bool done = status == 0 && allocate_decoded(image, width, height, size, excess, error);
    if (done)
        status = tjDecompress2(decoder, bytes, size, (uint8_t *)image->texels, width, 0, height, TJPF_RGBA,
                               TJFLAG_LIMITSCANS);
    if (status != 0)
        done = damaged("JPEG", tjGetErrorStr2(decoder), error);
    if (decoder)
        tjDestroy(decoder);
    return done;
}

static bool decode_webp(const uint8_t *bytes, size_t size, image_excess *excess, mesh_image *image, plait_error *error)
{
    int width;
    int height;
    if (!WebPGetInfo(bytes, size, &width, &height))
        return damaged("WebP", "its header", error);
    return allocate_decoded(image, width, height, size, excess, error) &&
           (WebPDecodeRGBAInto(bytes, size, (uint8_t *)image->texels, texel_bytes(image), 4 * width) ||
            damaged("WebP", "its pixels", error));
}

bool mesh_image_decode(const uint8_t *bytes, size_t size, image_excess *excess, mesh_image *image, plait_error *error)
{
    *image = (mesh_image){0};
    uint8_t start[4] = {0};
    memcpy(start, bytes, size < sizeof start ? size : sizeof start);
    bool done = memcmp(start, "\x89PNG", 4) == 0    ? decode_png(bytes, size, excess, image, error)
                : memcmp(start, "\xff\xd8", 2) == 0 ? decode_jpeg(bytes, size, excess, image, error)
                : memcmp(start, "RIFF", 4) == 0     ? decode_webp(bytes, size, excess, image, error)
                                                : fail(error, "it is no PNG, JPEG or WebP image; convert it to one");
    if (!done) {
        free(image->texels);
        *image = (mesh_image){0};
    }
    return done;
}

bool mesh_image_read(const char *path, image_excess *excess, mesh_image *image, plait_error *error)
{
    size_t size;
    uint8_t *bytes = file_read_all(path, SIZE_MAX / 2, &size, error);
    bool done = bytes && mesh_image_decode(bytes, size, excess, image, error);
    free(bytes);
    return done || fail_in(error, "%s", path);
}

/* The one nearest to the middle of texel (x, y) of an image of another size. */
static uint32_t texel_under(const mesh_image *image, const mesh_image *other, int x, int y)
{
    int column = (2 * x + 1) * image->width / (2 * other->width);
    int row = (2 * y + 1) * image->height / (2 * other->height);
    return image->texels[(size_t)row * (size_t)image->width + (size_t)column];
}

bool mesh_image_set_opacity(mesh_image *image, const mesh_image *opacity, plait_error *error)
{
    mesh_image joined;
    if (!allocate_texels(&joined, max_int(image->width, opacity->width), max_int(image->height, opacity->height),
                         error))
        return false;
    uint32_t common = UINT32_MAX;
    for (size_t index = 0; index < texel_bytes(opacity) / sizeof(uint32_t); index++)
        common &= opacity->texels[index];
    /* Green stands for grey. */
    int shift = common >> 24 == UINT8_MAX ? 8 : 24;
    uint32_t *next = joined.texels;
    for (int y = 0; y < joined.height; y++)
        for (int x = 0; x < joined.width; x++) {
            uint32_t color = image->texels ? texel_under(image, &joined, x, y) : UINT32_MAX;
            *next++ = (color & 0xffffffu) | texel_under(opacity, &joined, x, y) >> shift << 24;
        }
    free(image->texels);
    *image = joined;
    return true;
}
