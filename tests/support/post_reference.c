#include "support/post_reference.h"

typedef struct light {
    double rgb[3];
} light;

typedef struct cell_image {
    light *cells;
    int columns;
    int rows;
} cell_image;

static double decode(double encoded)
{
    encoded = isfinite(encoded) && encoded > 0.0 ? encoded : 0.0;
    return encoded <= 0.04045 ? encoded / 12.92 : pow((encoded + 0.055) / 1.055, 2.4);
}

static double peak_of(light color)
{
    return fmax(fmax(color.rgb[0], color.rgb[1]), color.rgb[2]);
}

static light *cell_at(cell_image image, int column, int row)
{
    return &image.cells[min_int(max_int(row, 0), image.rows - 1) * image.columns +
                        min_int(max_int(column, 0), image.columns - 1)];
}

static void add_light(light *sum, light added, double weight)
{
    for (int channel = 0; channel < 3; channel++)
        sum->rgb[channel] += weight * added.rgb[channel];
}

static cell_image reduce(test_picture picture, int left, int width, double *luminance, double *cover)
{
    cell_image image = {NULL, (width + 3) / 4, (picture.height + 3) / 4};
    image.cells = calloc((size_t)image.columns * (size_t)image.rows, sizeof(light));
    assert_non_null(image.cells);
    for (int y = 0; y < 4 * image.rows; y++)
        for (int x = 0; x < 4 * image.columns; x++) {
            plait_pixel pixel =
                picture.pixels[min_int(y, picture.height - 1) * picture.width + left + min_int(x, width - 1)];
            light own = {{pixel.red, pixel.green, pixel.blue}};
            for (int channel = 0; channel < 3; channel++)
                own.rgb[channel] = own.rgb[channel] < 65504.0 ? fmin(decode(own.rgb[channel]), 64.0) : 0.0;
            add_light(cell_at(image, x / 4, y / 4), own, 1.0 / 16.0);
            *luminance += 0.2126 * own.rgb[0] + 0.7152 * own.rgb[1] + 0.0722 * own.rgb[2];
            *cover += fmin(fmax(pixel.alpha, peak_of(own)), 1.0);
        }
    return image;
}

/* The whole square of taps, and not two passes. */
static light blurred_at(cell_image image, int column, int row, double deviation, double exposure)
{
    int radius = (int)ceil(3.0 * deviation);
    light sum = {{0}};
    double total = 0.0;
    for (int down = -radius; down <= radius; down++)
        for (int across = -radius; across <= radius; across++) {
            light cell = *cell_at(image, column + across, row + down);
            double weight = exp(-0.5 * (across * across + down * down) / (deviation * deviation));
            double peak = exposure * peak_of(cell);
            add_light(&sum, cell, peak > 1.0 ? weight * exposure * (peak - 1.0) / peak : 0.0);
            total += weight;
        }
    light mean = {{0}};
    add_light(&mean, sum, 1.0 / total);
    return mean;
}

static light neutral(light color)
{
    double least = fmin(fmin(color.rgb[0], color.rgb[1]), color.rgb[2]);
    add_light(&color, (light){{1, 1, 1}}, least < 0.08 ? 6.25 * least * least - least : -0.04);
    double peak = peak_of(color);
    if (peak < 0.76)
        return color;
    double mapped = 1.0 - 0.24 * 0.24 / (peak + 0.24 - 0.76);
    double white = 1.0 - 1.0 / (0.15 * (peak - mapped) + 1.0);
    light result = {{white * mapped, white * mapped, white * mapped}};
    add_light(&result, color, (1.0 - white) * mapped / peak);
    return result;
}

static light aces(light color)
{
    static const light into[] = {
        {{0.59719, 0.07600, 0.02840}}, {{0.35458, 0.90834, 0.13383}}, {{0.04823, 0.01566, 0.83777}}};
    static const light back[] = {
        {{1.60475, -0.10208, -0.00327}}, {{-0.53108, 1.10813, -0.07276}}, {{-0.07367, -0.00605, 1.07602}}};
    light wide = {{0}};
    light result = {{0}};
    for (int channel = 0; channel < 3; channel++)
        add_light(&wide, into[channel], color.rgb[channel] / 0.6);
    for (int channel = 0; channel < 3; channel++) {
        double x = wide.rgb[channel];
        add_light(&result, back[channel],
                  (x * (x + 0.0245786) - 0.000090537) / (x * (0.983729 * x + 0.4329510) + 0.238081));
    }
    return result;
}

static void finish(plait_pixel *pixel, light color, double exposure, plait_tone_map tone_map)
{
    float *channels[3] = {&pixel->red, &pixel->green, &pixel->blue};
    add_light(&color, (light){{decode(pixel->red), decode(pixel->green), decode(pixel->blue)}}, exposure);
    double peak = fmax(fmax(color.rgb[0], color.rgb[1]), color.rgb[2]);
    double covered = fmin(fmax(fmax((double)pixel->alpha * pixel->alpha, peak), 1e-30), 1.0);
    for (int channel = 0; channel < 3; channel++)
        color.rgb[channel] /= covered;
    color = tone_map == PLAIT_TONE_NEUTRAL ? neutral(color) : tone_map == PLAIT_TONE_ACES ? aces(color) : color;
    for (int channel = 0; channel < 3; channel++) {
        double value = color.rgb[channel];
        value = covered * fmin(fmax(tone_map == PLAIT_TONE_REINHARD ? value / (1.0 + value) : value, 0.0), 1.0);
        *channels[channel] = (float)(value <= 0.0031308 ? 12.92 * value : 1.055 * pow(value, 1.0 / 2.4) - 0.055);
    }
}

void reference_post(test_picture picture, int view_count, const plait_post_desc *settings, double *adapted)
{
    int width = picture.width / view_count;
    double luminance = 0.0;
    double cover = 0.0;
    cell_image images[PLAIT_MAX_VIEWS];
    for (int view = 0; view < view_count; view++)
        images[view] = reduce(picture, view * width, width, &luminance, &cover);
    if (*adapted == 0.0)
        *adapted = fmin(fmax(0.18 * cover / luminance, 1.0 / 64.0), 4.0);
    double exposure = settings->exposure * (settings->auto_exposure ? *adapted : 1.0);
    for (int view = 0; view < view_count; view++) {
        cell_image glow = images[view];
        glow.cells = calloc((size_t)glow.columns * (size_t)glow.rows, sizeof(light));
        assert_non_null(glow.cells);
        for (int index = 0; index < glow.columns * glow.rows; index++)
            glow.cells[index] = blurred_at(images[view], index % glow.columns, index / glow.columns,
                                           fmax(0.003 * picture.height, 0.5), exposure);
        for (int y = 0; y < picture.height; y++)
            for (int x = 0; x < width; x++) {
                double place[2] = {(x + 0.5) / 4.0 - 0.5, (y + 0.5) / 4.0 - 0.5};
                light sum = {{0}};
                for (int corner = 0; corner < 4; corner++) {
                    int column = (int)floor(place[0]) + corner % 2;
                    int row = (int)floor(place[1]) + corner / 2;
                    add_light(&sum, *cell_at(glow, column, row),
                              settings->bloom * (1.0 - fabs(place[0] - column)) * (1.0 - fabs(place[1] - row)));
                }
                finish(&picture.pixels[y * picture.width + view * width + x], sum, exposure, settings->tone_map);
            }
        free(glow.cells);
        free(images[view].cells);
    }
}
