/* Filters a panorama once, so that lighting a point takes one polynomial and one lookup. Each glossy level sums the
 * whole sphere, at a resolution that suits its lobe, so a small bright sun leaves no noise. */
#include "scene/environment.h"

#include "base/environment_math.h"
#include "base/file.h"
#include "base/memory.h"

#include <stb/stb_image.h>
#include <stdlib.h>

#define SIZE PLAIT_ENVIRONMENT_SIZE
#define MOST_FILE_BYTES ((size_t)1 << 30)
#define MOST_PIXELS_PER_BYTE 16
#define BRIGHTEST 1e20f

/* The light from one patch of the sphere. */
typedef struct patch {
    vector3 direction;
    vector3 power;
    float area;
} patch;

typedef struct panorama {
    const float *pixels;
    int width;
    int height;
    float strength;
} panorama;

static vector3 radiance_at(const panorama *image, int x, int y)
{
    const float *pixel = image->pixels + 3 * ((size_t)y * (size_t)image->width + (size_t)x);
    return vector_make(plait_clamp(pixel[0] * image->strength, 0.0f, BRIGHTEST),
                       plait_clamp(pixel[1] * image->strength, 0.0f, BRIGHTEST),
                       plait_clamp(pixel[2] * image->strength, 0.0f, BRIGHTEST));
}

/* `rows` of twice as many. */
static void gather_patches(const panorama *image, int rows, patch *patches)
{
    for (int index = 0; index < 2 * rows * rows; index++) {
        int row = index / (2 * rows);
        int column = index % (2 * rows);
        int top = (int)((int64_t)row * image->height / rows);
        int left = (int)((int64_t)column * image->width / (2 * rows));
        int bottom = max_int((int)((int64_t)(row + 1) * image->height / rows), top + 1);
        int right = max_int((int)((int64_t)(column + 1) * image->width / (2 * rows)), left + 1);
        vector3 sum = vector_fill(0.0f);
        for (int y = top; y < bottom; y++)
            for (int x = left; x < right; x++)
                sum = vector_add(sum, radiance_at(image, x, y));
        float step = (float)M_PI / (float)rows;
        float polar = ((float)row + 0.5f) * step;
        float around = ((float)column + 0.5f) * step;
        float area = sinf(polar) * step * step;
        patches[index] = (patch){{-sinf(polar) * sinf(around), cosf(polar), sinf(polar) * cosf(around)},
                                 vector_scale(sum, area / (float)((bottom - top) * (right - left))),
                                 area};
    }
}

static void project_diffuse(const patch *patches, int count, plait_environment *environment)
{
    for (int term = 0; term < ENVIRONMENT_TERMS; term++) {
        vector3 sum = vector_fill(0.0f);
        for (int index = 0; index < count; index++)
            sum = vector_add_scaled(sum, patches[index].power, environment_basis(term, patches[index].direction));
        vector_store(vector_scale(sum, environment_weight(term) / (4.0f * (float)M_PI)), environment->diffuse[term]);
    }
}

static vector3 texel_direction(int x, int y, int size)
{
    return environment_direction(2.0f * (float)x / (float)(size - 1) - 1.0f,
                                 2.0f * (float)y / (float)(size - 1) - 1.0f);
}

/* GGX around `direction`, seen head on, over the patches within an angle of it. */
static vector3 filter_lobe(const patch *patches, int rows, vector3 direction, float alpha, float angle)
{
    float per_radian = (float)rows / (float)M_PI;
    float polar = acosf(plait_clamp(direction.y, -1.0f, 1.0f));
    int middle = (int)((atan2f(direction.x, -direction.z) + (float)M_PI) * per_radian);
    int reach = sinf(polar) > sinf(angle) ? (int)(asinf(sinf(angle) / sinf(polar)) * per_radian) + 1 : rows;
    vector3 sum = vector_fill(0.0f);
    float total = 0.0f;
    for (int row = max_int((int)((polar - angle) * per_radian), 0);
         row <= min_int((int)((polar + angle) * per_radian), rows - 1); row++)
        for (int column = middle - reach; column < middle + min_int(reach + 1, rows); column++) {
            const patch *next = &patches[row * 2 * rows + (column & (2 * rows - 1))];
            float cosine = vector_dot(direction, next->direction);
            float spread = 0.5f * (1.0f + cosine) * (alpha * alpha - 1.0f) + 1.0f;
            float weight = plait_max(cosine, 0.0f) / (spread * spread);
            sum = vector_add_scaled(sum, next->power, weight);
            total += weight * next->area;
        }
    return vector_scale(sum, 1.0f / total);
}

static uint32_t pack_texel(vector3 color)
{
    int exponent;
    frexpf(1.004f * plait_max(plait_max(plait_max(color.x, color.y), color.z), 1e-20f), &exponent);
    color = vector_scale(color, ldexpf(1.0f, 8 - exponent));
    return (uint32_t)rintf(color.x) | (uint32_t)rintf(color.y) << 8 | (uint32_t)rintf(color.z) << 16 |
           (uint32_t)(exponent - 8 + 127) << 24;
}

/* A wide lobe is smooth, so it is summed on a coarse grid, and spread from there. */
static void filter_level(const panorama *image, int level, patch *patches, vector3 *coarse,
                         plait_environment *environment)
{
    static const int patch_rows[PLAIT_ENVIRONMENT_LEVELS] = {SIZE, SIZE / 2, 32, 16, 16, 16};
    static const int sizes[PLAIT_ENVIRONMENT_LEVELS] = {SIZE, SIZE / 2 + 1, 33, 33, 17, 17};
    int rows = patch_rows[level];
    int size = sizes[level];
    float roughness = (float)level / (PLAIT_ENVIRONMENT_LEVELS - 1);
    float alpha = plait_max(roughness * roughness, 0.01f);
    gather_patches(image, rows, patches);
    if (level == 1)
        project_diffuse(patches, 2 * rows * rows, environment);
    for (int index = 0; index < size * size; index++)
        coarse[index] = filter_lobe(patches, rows, texel_direction(index % size, index / size, size), alpha,
                                    plait_min(8.0f * alpha, (float)M_PI_2));
    for (int index = 0; index < SIZE * SIZE; index++) {
        float x = (float)(index % SIZE) * ((float)size - 1.001f) / (SIZE - 1);
        float y = (float)(index - index % SIZE) / SIZE * ((float)size - 1.001f) / (SIZE - 1);
        const vector3 *top = &coarse[(int)y * size + (int)x];
        environment->glossy[level * SIZE * SIZE + index] =
            pack_texel(vector_mix(vector_mix(top[0], top[1], x - floorf(x)),
                                  vector_mix(top[size], top[size + 1], x - floorf(x)), y - floorf(y)));
    }
}

typedef struct stream {
    const uint8_t *bytes;
    size_t left;
    bool ran_out;
} stream;

/* Past the end stb_image would read zeros, as empty runs, for ever. It gets long runs, which soon fill the image. */
static int read_stream(void *user, char *buffer, int wanted)
{
    stream *input = user;
    if (input->left == 0) {
        input->ran_out = true;
        memset(buffer, 0xff, (size_t)wanted);
        return wanted;
    }
    size_t count = input->left < (size_t)wanted ? input->left : (size_t)wanted;
    memcpy(buffer, input->bytes, count);
    input->bytes += count;
    input->left -= count;
    /* It fills its own buffer with what there is, but asks for the rest of a plain pixel exactly. */
    input->ran_out = wanted <= 4 && count < (size_t)wanted;
    return (int)count;
}

static int stream_has_ended(void *user)
{
    return ((const stream *)user)->ran_out;
}

static float *decode_radiance(const uint8_t *bytes, size_t size, panorama *image, plait_error *error)
{
    static const stbi_io_callbacks callbacks = {.read = read_stream, .eof = stream_has_ended};
    stream input = {bytes, size};
    bool plausible = stbi_is_hdr_from_memory(bytes, (int)size) &&
                     stbi_info_from_memory(bytes, (int)size, &image->width, &image->height, NULL) && image->width > 0 &&
                     image->height > 0 && (size_t)image->width * (size_t)image->height <= MOST_PIXELS_PER_BYTE * size;
    float *pixels =
        plausible ? stbi_loadf_from_callbacks(&callbacks, &input, &image->width, &image->height, NULL, 3) : NULL;
    if (pixels && !input.ran_out)
        return pixels;
    stbi_image_free(pixels);
    error_set(error, false, "it is no Radiance .hdr image, or is cut off or damaged; copy or convert it again");
    return NULL;
}

plait_environment *environment_load(const char *path, float strength, plait_error *error)
{
    size_t size;
    uint8_t *bytes = file_read_all(path, MOST_FILE_BYTES, &size, error);
    panorama image = {.strength = strength};
    float *pixels = bytes ? decode_radiance(bytes, size, &image, error) : NULL;
    free(bytes);
    image.pixels = pixels;
    patch *patches = pixels ? allocate(2 * SIZE * SIZE, sizeof *patches, error) : NULL;
    vector3 *coarse = patches ? allocate(SIZE * SIZE, sizeof *coarse, error) : NULL;
    plait_environment *environment = coarse ? allocate(1, sizeof *environment, error) : NULL;
    for (int level = 0; environment && level < PLAIT_ENVIRONMENT_LEVELS; level++)
        filter_level(&image, level, patches, coarse, environment);
    free(coarse);
    free(patches);
    stbi_image_free(pixels);
    if (!environment)
        error_prefix(error, "%s", path);
    return environment;
}
