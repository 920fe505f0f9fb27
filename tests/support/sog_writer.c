#include "support/sog_writer.h"

#include "base/file.h"

#include <dirent.h>
#include <sys/stat.h>
#include <webp/encode.h>
#include <zip.h>

enum {
    LOW,
    HIGH,
    SCALES,
    ROTATIONS,
    COLORS,
    LABELS,
    IMAGE_COUNT,
    WIDTH = 20,
};

test_path path_inside(test_path folder, const char *name)
{
    size_t length = strlen(folder.text);
    snprintf(folder.text + length, sizeof folder.text - length, "/%s", name);
    return folder;
}

static FILE *create(test_path path)
{
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    return file;
}

void edit_text(test_path path, const char *before, const char *after)
{
    size_t size;
    char *text = file_read_all(path.text, SIZE_MAX / 2, &size, NULL);
    assert_non_null(text);
    assert_contains(text, before);
    const char *found = strstr(text, before);
    FILE *file = create(path);
    fprintf(file, "%.*s%s%s", (int)(found - text), text, after, found + strlen(before));
    fclose(file);
    free(text);
}

void write_webp(test_path path, const uint8_t *pixels, int width, int height)
{
    uint8_t *packed;
    size_t size = WebPEncodeLosslessRGBA(pixels, width, height, 4 * width, &packed);
    assert_true(size > 0);
    FILE *file = create(path);
    fwrite(packed, 1, size, file);
    fclose(file);
    WebPFree(packed);
}

static void encode_rotation(const double rotation[4], int version, uint8_t pixel[4])
{
    double others[3];
    pixel[3] = (uint8_t)(252 + split_quaternion(rotation, others));
    double half_angle = acos(fabs(rotation[0]));
    double factor = copysign(half_angle / M_PI_2 / sin(half_angle), rotation[0]);
    for (int axis = 0; axis < 3; axis++)
        pixel[axis] = (uint8_t)(version == 3 ? lround(128 + 127 * factor * rotation[1 + axis])
                                             : quantize(others[axis], -M_SQRT1_2, M_SQRT1_2, 255));
}

static void encode_splat(const sog_style *style, size_t index, uint8_t *images[IMAGE_COUNT], uint8_t *centroids)
{
    splat_sample sample = make_sample(style->first_sample + index);
    uint8_t *pixels[IMAGE_COUNT];
    for (int image = 0; image < IMAGE_COUNT; image++)
        pixels[image] = images[image] + 4 * index;
    size_t label = style->count - 1 - index;
    size_t per_centroid = (size_t)splat_term_count(style->degree) - 1;
    for (int axis = 0; axis < 3; axis++) {
        double logarithm = copysign(log1p(fabs(sample.position[axis])), sample.position[axis]);
        uint32_t steps = quantize(logarithm, -1.2 - 0.1 * axis, 1.5 - 0.1 * axis, 65535);
        pixels[LOW][axis] = (uint8_t)steps;
        pixels[HIGH][axis] = (uint8_t)(steps >> 8);
        /* Version 1 has a range for each axis. */
        double lowest = style->version == 1 ? -5.1 - 0.1 * axis : -5.1;
        pixels[SCALES][axis] = (uint8_t)quantize(log(sample.scale[axis]), lowest, -0.9, 255);
        pixels[COLORS][axis] = (uint8_t)quantize(sample.harmonics[0][axis], -1, 1, 255);
        /* Before version 3, blue is no part of a label. */
        pixels[LABELS][axis] = (uint8_t)(axis == 2 && style->version < 3 ? 77 : label >> 8 * axis);
        for (size_t term = 0; term < per_centroid; term++)
            centroids[4 * (label * per_centroid + term) + (size_t)axis] =
                (uint8_t)quantize(sample.harmonics[1 + term][axis], -0.95, 0.95, 255);
    }
    encode_rotation(sample.rotation, style->version, pixels[ROTATIONS]);
    double opacity = sample.opacity;
    pixels[COLORS][3] = (uint8_t)(style->version == 1   ? quantize(log(opacity / (1 - opacity)), -3, 3, 255)
                                  : style->version == 2 ? quantize(opacity, 0, 1, 255)
                                                        : quantize(sqrt(opacity), 0, 1, 204));
}

static void put_section(FILE *file, int version, const char *start, const char *ranges, double low, double high)
{
    fprintf(file, ",\n%s, %s", start, version == 1 ? ranges : "\"codebook\": [");
    for (int byte = 0; version > 1 && byte < 256; byte++)
        fprintf(file, "%.6f%s", low + (high - low) * byte / 255, byte < 255 ? "," : "]");
    fputc('}', file);
}

static void write_meta(test_path path, const sog_style *style)
{
    FILE *file = create(path);
    if (style->version == 1)
        fprintf(file, "{\"means\": {\"shape\": [%zu, 3], ", style->count);
    else
        fprintf(file, "{\"version\": %d, \"count\": %zu, \"means\": {", style->version, style->count);
    fputs("\"mins\": [-1.2, -1.3, -1.4], \"maxs\": [1.5, 1.4, 1.3], \"files\": [\"low.webp\", \"high.webp\"]},\n"
          "\"quats\": {\"files\": [\"rotations.webp\"]}",
          file);
    if (style->model)
        fprintf(file, ", \"model\": \"%s\"", style->model);
    put_section(file, style->version, "\"scales\": {\"files\": [\"scales.webp\"]",
                "\"mins\": [-5.1, -5.2, -5.3], \"maxs\": [-0.9, -0.9, -0.9]", -5.1, -0.9);
    put_section(file, style->version, "\"sh0\": {\"files\": [\"colors.webp\"]",
                "\"mins\": [-1, -1, -1, -3], \"maxs\": [1, 1, 1, 3]", -1, 1);
    char bands[96] = "\"shN\": {\"files\": [\"centroids.webp\", \"labels.webp\"]";
    if (style->version > 1)
        snprintf(bands + strlen(bands), sizeof bands - strlen(bands), ", \"bands\": %d", style->degree);
    if (style->degree > 0)
        put_section(file, style->version, bands, "\"mins\": -0.95, \"maxs\": 0.95", -0.95, 0.95);
    fputc('}', file);
    fclose(file);
}

static uint8_t *white_image(int width, int height)
{
    size_t bytes = 4 * (size_t)width * (size_t)height;
    return memset(malloc(bytes + 1), 255, bytes);
}

test_path sog_folder(const char *name, sog_style style)
{
    static const char *const names[] = {"low.webp",       "high.webp",   "scales.webp",
                                        "rotations.webp", "colors.webp", "labels.webp"};
    test_path folder = scratch_path(name);
    mkdir(folder.text, 0700);
    int height = (int)style.count / WIDTH + 1;
    int centroids_width = 64 * (splat_term_count(style.degree) - 1);
    int centroids_height = (int)style.count / 64 + 1;
    uint8_t *centroids = white_image(centroids_width, centroids_height);
    uint8_t *images[IMAGE_COUNT];
    for (int image = 0; image < IMAGE_COUNT; image++)
        images[image] = white_image(WIDTH, height);
    for (size_t index = 0; index < style.count; index++)
        encode_splat(&style, index, images, centroids);
    for (int image = 0; image < IMAGE_COUNT; image++) {
        write_webp(path_inside(folder, names[image]), images[image], WIDTH, height);
        free(images[image]);
    }
    if (style.degree > 0)
        write_webp(path_inside(folder, "centroids.webp"), centroids, centroids_width, centroids_height);
    free(centroids);
    write_meta(path_inside(folder, "meta.json"), &style);
    return folder;
}

static void add_tree(zip_t *zip, test_path folder, const char *prefix, bool deflate)
{
    struct dirent **entries;
    int count = scandir(folder.text, &entries, NULL, alphasort);
    assert_true(count >= 0);
    for (int index = 0; index < count; index++) {
        const char *base = entries[index]->d_name;
        test_path path = path_inside(folder, base);
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s%s%s", prefix, base, path_is_folder(path.text) ? "/" : "");
        if (!path_is_folder(path.text)) {
            zip_int64_t entry = zip_file_add(zip, name, zip_source_file(zip, path.text, 0, 0), 0);
            assert_true(entry >= 0);
            zip_set_file_compression(zip, (zip_uint64_t)entry, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
        } else if (base[0] != '.') {
            add_tree(zip, path, name, deflate);
        }
        free(entries[index]);
    }
    free(entries);
}

test_path zip_folder(const char *name, test_path folder, const char *prefix, bool deflate)
{
    test_path path = scratch_path(name);
    zip_t *zip = zip_open(path.text, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    assert_non_null(zip);
    zip_file_add(zip, "__MACOSX/meta.json", zip_source_buffer(zip, "junk", 4, 0), 0);
    zip_file_add(zip, "._meta.json", zip_source_buffer(zip, "junk", 4, 0), 0);
    add_tree(zip, folder, prefix, deflate);
    assert_int_equal(zip_close(zip), 0);
    return path;
}
