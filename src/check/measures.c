#include "check/measures.h"

#include "base/box_ray.h"
#include "base/compare.h"

#include <stdlib.h>

#define VISIBLE (2.0f / 255.0f)
/* As much room as the engine leaves around a box. */
#define BOUNDS_MARGIN_PIXELS 3.0f

enum {
    LEAST_SAMPLES = 24,
    MOST_SAMPLES = 4096,
};

/* An even choice among all that were added. */
typedef struct samples {
    float values[MOST_SAMPLES];
    int count;
    int seen;
    int step;
} samples;

static void add_sample(samples *self, float value)
{
    if (self->count == MOST_SAMPLES) {
        self->count /= 2;
        self->step++;
        for (int index = 0; index < self->count; index++)
            self->values[index] = self->values[2 * index];
    }
    if (isfinite(value) && self->seen++ % (1 << self->step) == 0)
        self->values[self->count++] = value;
}

static float median(samples *self)
{
    qsort(self->values, (size_t)self->count, sizeof(float), compare_floats);
    return self->count >= LEAST_SAMPLES ? self->values[self->count / 2] : NAN;
}

static float brightness(plait_pixel pixel)
{
    return plait_max(plait_max(pixel.red, pixel.green), pixel.blue);
}

static float depth_of(plait_pixel pixel)
{
    return pixel.depth;
}

static float power_of_alpha(const picture *self, float (*value)(plait_pixel))
{
    const float least_ratio = 1.25f;
    samples powers = {0};
    for (int y = 0; y + 2 < PROBE_HEIGHT; y++)
        for (int x = 0; x + 2 < PROBE_WIDTH; x++)
            for (int neighbour = 0; neighbour < 4; neighbour++) {
                int step = 1 + neighbour / 2;
                plait_pixel a = self->pixels[y][x];
                plait_pixel b = self->pixels[y + neighbour % 2 * step][x + (1 - neighbour % 2) * step];
                if (a.alpha > VISIBLE && b.alpha > VISIBLE && fabsf(logf(a.alpha / b.alpha)) > logf(least_ratio))
                    add_sample(&powers, logf(value(a) / value(b)) / logf(a.alpha / b.alpha));
            }
    return median(&powers);
}

float color_power_of_alpha(const picture *self)
{
    return power_of_alpha(self, brightness);
}

float depth_power_of_alpha(const picture *self)
{
    return power_of_alpha(self, depth_of);
}

float share_brighter_than_alpha(const picture *self)
{
    int count = 0;
    for (int y = 0; y < PROBE_HEIGHT; y++)
        for (int x = 0; x < PROBE_WIDTH; x++)
            count += plait_min(brightness(self->pixels[y][x]), 1.0f) > self->pixels[y][x].alpha + VISIBLE;
    return (float)count / (float)max_int(self->covered, 1);
}

static float largest_difference(plait_pixel a, plait_pixel b)
{
    return plait_max(plait_max(fabsf(a.red - b.red), fabsf(a.green - b.green)),
                     plait_max(fabsf(a.blue - b.blue), fabsf(a.alpha - b.alpha)));
}

static float larger_brightness(plait_pixel a, plait_pixel b)
{
    return plait_max(largest_difference(a, (plait_pixel){0}), largest_difference(b, (plait_pixel){0}));
}

int count_different(const picture *a, const picture *b, plait_rect rect)
{
    int count = 0;
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++)
            count += largest_difference(a->pixels[y][x], b->pixels[y][x]) > VISIBLE;
    return count;
}

/* Bilinear. Depth is 0 unless all four have one. */
static plait_pixel sample_at(const picture *self, float x, float y)
{
    plait_pixel sum = {0};
    bool solid = true;
    for (int corner = 0; corner < 4; corner++) {
        int column = (int)(x - 0.5f) + (corner & 1);
        int row = (int)(y - 0.5f) + (corner >> 1);
        float weight = (1.0f - fabsf(x - 0.5f - (float)column)) * (1.0f - fabsf(y - 0.5f - (float)row));
        plait_pixel pixel = self->pixels[row][column];
        sum = (plait_pixel){sum.red + weight * pixel.red, sum.green + weight * pixel.green,
                            sum.blue + weight * pixel.blue, sum.alpha + weight * pixel.alpha,
                            sum.depth + weight * pixel.depth};
        solid &= pixel.depth > 0.0f;
    }
    sum.depth = solid ? sum.depth : 0.0f;
    return sum;
}

static void mirror(warp how, float position[2])
{
    position[0] = how.flips[0] ? PROBE_WIDTH - position[0] : position[0];
    position[1] = how.flips[1] ? PROBE_HEIGHT - position[1] : position[1];
}

static float length(const float vector[3])
{
    return sqrtf(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
}

mismatch compare_views(const picture *from, const picture *to, warp how)
{
    float difference = 0.0f;
    float total = 0.0f;
    samples axis_errors = {0};
    samples ray_errors = {0};
    samples shortened_errors = {0};
    float shift[3];
    affine_point(to->camera.to_camera, from->camera.view.position, shift);
    for (int y = 0; y < PROBE_HEIGHT; y++)
        for (int x = 0; x < PROBE_WIDTH; x++) {
            plait_pixel own = from->pixels[y][x];
            if (!(own.depth > 0.0f))
                continue;
            float position[2] = {(float)x + 0.5f, (float)y + 0.5f};
            float ray[3];
            float seen[3];
            mirror(how, position);
            plait_camera_ray(&from->camera, position[0], position[1], ray);
            for (int axis = 0; axis < 3; axis++) {
                const float *row = to->camera.to_camera[axis];
                seen[axis] =
                    row[0] * ray[0] + row[1] * ray[1] + row[2] * ray[2] + how.parallax * shift[axis] / own.depth;
            }
            for (int axis = 0; axis < 2; axis++)
                position[axis] = to->camera.focal[axis] * seen[axis] / seen[2] + to->camera.center[axis];
            mirror(how, position);
            if (!(seen[2] > 0.0f && position[0] > 1.0f && position[0] < PROBE_WIDTH - 1 && position[1] > 1.0f &&
                  position[1] < PROBE_HEIGHT - 1))
                continue;
            plait_pixel other = sample_at(to, position[0], position[1]);
            difference += largest_difference(own, other);
            total += larger_brightness(own, other);
            if (other.depth > 0.0f) {
                float axis_ratio = other.depth / (own.depth * seen[2]);
                float lengthening = length(seen) / (seen[2] * length(ray));
                add_sample(&axis_errors, fabsf(axis_ratio - 1.0f));
                add_sample(&ray_errors, fabsf(axis_ratio / lengthening - 1.0f));
                add_sample(&shortened_errors, fabsf(axis_ratio * lengthening - 1.0f));
            }
        }
    return (mismatch){total > 0.0f ? difference / total : 1.0f, median(&axis_errors), median(&ray_errors),
                      median(&shortened_errors)};
}

float resampling_mismatch(const picture *self)
{
    float difference = 0.0f;
    float total = 0.0f;
    for (int y = 1; y + 1 < PROBE_HEIGHT; y++)
        for (int x = 1; x + 1 < PROBE_WIDTH; x++) {
            plait_pixel own = self->pixels[y][x];
            if (!(own.depth > 0.0f))
                continue;
            plait_pixel between = sample_at(self, (float)x + 0.75f, (float)y + 0.75f);
            difference += largest_difference(own, between);
            total += larger_brightness(own, between);
        }
    return total > 0.0f ? difference / total : 0.0f;
}

static float median_above_zero(const picture *self, float (*value)(plait_pixel))
{
    samples values = {0};
    for (int y = 0; y < PROBE_HEIGHT; y++)
        for (int x = 0; x < PROBE_WIDTH; x++)
            if (value(self->pixels[y][x]) > 0.0f)
                add_sample(&values, value(self->pixels[y][x]));
    return median(&values);
}

float median_depth(const picture *self)
{
    return median_above_zero(self, depth_of);
}

float median_brightness(const picture *self)
{
    return median_above_zero(self, brightness);
}

int count_beside_box(const picture *self, const float to_object[3][4], const plait_box *box)
{
    const plait_camera *camera = &self->camera;
    float to_box[3][4];
    affine_multiply(to_object, camera->to_world, to_box);
    int count = 0;
    for (int y = 0; y < PROBE_HEIGHT; y++)
        for (int x = 0; x < PROBE_WIDTH; x++) {
            bool meets = largest_difference(self->pixels[y][x], (plait_pixel){0}) <= VISIBLE;
            for (int near = 0; near < 9 && !meets; near++) {
                const int steps[2] = {near % 3 - 1, near / 3 - 1};
                float right = (float)x + 0.5f + BOUNDS_MARGIN_PIXELS * (float)steps[0] - camera->center[0];
                float down = (float)y + 0.5f + BOUNDS_MARGIN_PIXELS * (float)steps[1] - camera->center[1];
                float depths[2];
                meets = box_along_ray(box, to_box, right / camera->focal[0], down / camera->focal[1], depths);
            }
            count += !meets;
        }
    return count;
}
