#include "support/nerf_reference.h"

enum {
    WIDEST = 96
};

/* A point is tested in the smallest cascade that holds it. */
static bool is_occupied(const ngp_sample *sample, const double point[3])
{
    for (int cascade = 0; cascade < sample->cascades; cascade++) {
        int cell[3];
        for (int axis = 0; axis < 3; axis++)
            cell[axis] = (int)floor(128.0 * ((point[axis] - 0.5) / (1 << cascade) + 0.5));
        if (((cell[0] | cell[1] | cell[2]) & ~127) == 0)
            return plait_from_half(sample->densities[ngp_sample_cell(cascade, cell)]) > 0.01f;
    }
    return false;
}

static void encode(const ngp_sample *sample, const double point[3], double *features)
{
    const ngp_recipe *recipe = &sample->recipe;
    for (int index = 0; index < recipe->levels; index++)
        for (int corner = 0; corner < 8; corner++) {
            const ngp_sample_level *level = &sample->levels[index];
            uint64_t size = level->resolution;
            uint32_t at[3];
            double weight = 1.0;
            for (int axis = 0; axis < 3; axis++) {
                double position = ((point[axis] - 0.5) / recipe->size + 0.5) * level->scale + 0.5;
                at[axis] = (uint32_t)floor(position) + (corner >> axis & 1);
                weight *= 1.0 - fabs(position - at[axis]);
            }
            uint64_t entry = size * size * size <= level->entries ? at[0] + at[1] * size + at[2] * size * size
                                                                  : at[0] ^ at[1] * 2654435761u ^ at[2] * 805459861u;
            const float *values = sample->parameters + level->first + entry % level->entries * recipe->features;
            for (int feature = 0; feature < recipe->features; feature++)
                features[index * recipe->features + feature] += weight * values[feature];
        }
}

static void run_network(const float *weights, int inputs, int width, int hidden_layers, double values[WIDEST])
{
    inputs = (inputs + 15) / 16 * 16;
    for (int layer = 0; layer <= hidden_layers; layer++, inputs = width) {
        double sums[WIDEST] = {0.0};
        for (int output = 0; output < (layer < hidden_layers ? width : 16); output++) {
            for (int input = 0; input < inputs; input++)
                sums[output] += *weights++ * values[input];
            if (layer < hidden_layers && sums[output] < 0.0)
                sums[output] = 0.0;
        }
        memcpy(values, sums, sizeof sums);
    }
}

/* The real harmonic of band l and order m, from the recurrence of the associated Legendre functions. */
static double harmonic(int band, int order, const double direction[3])
{
    int m = abs(order);
    double z = direction[2];
    double legendre = 1.0;
    double before = 0.0;
    for (int step = 1; step <= m; step++)
        legendre *= -(2 * step - 1) * sqrt(1.0 - z * z);
    for (int l = m + 1; l <= band; l++) {
        double next = ((2 * l - 1) * z * legendre - (l + m - 1) * before) / (l - m);
        before = legendre;
        legendre = next;
    }
    double norm = sqrt((2 * band + 1) / (4.0 * M_PI) * tgamma(band - m + 1) / tgamma(band + m + 1));
    double angle = m * atan2(direction[1], direction[0]);
    return norm * legendre * (order == 0 ? 1.0 : M_SQRT2 * (order > 0 ? cos(angle) : sin(angle)));
}

/* Returns the density. */
static double evaluate(const ngp_sample *sample, const double point[3], const double harmonics[16], double color[3])
{
    const ngp_recipe *recipe = &sample->recipe;
    double values[WIDEST] = {0.0};
    encode(sample, point, values);
    run_network(sample->parameters, recipe->levels * recipe->features, recipe->width, recipe->density_layers, values);
    double density = exp(values[0]);
    memcpy(values + 16, harmonics, 16 * sizeof(double));
    for (int index = 32; index < WIDEST; index++)
        values[index] = index - 32 < recipe->latents ? NGP_SAMPLE_LATENT(index - 32) : 1.0;
    run_network(sample->parameters + sample->color_first, 32 + recipe->latents, recipe->width, recipe->color_layers,
                values);
    for (int channel = 0; channel < 3; channel++)
        color[channel] = recipe->high_range ? exp(values[channel]) : 1.0 / (1.0 + exp(-values[channel]));
    return density;
}

static double step_distance(const ngp_sample *sample, double step)
{
    double shortest = sqrt(3.0) / 1024.0;
    double rate = log1p(1.0 / 256.0);
    return sample->cascades == 1 || step * rate <= 1.0 ? step * shortest : shortest / rate * exp(step * rate - 1.0);
}

static bool is_kept(const reference_ray *ray, double depth)
{
    bool kept = depth >= ray->nearest && depth < ray->farthest;
    for (int axis = 0; ray->crop && axis < 3; axis++) {
        double coordinate = ray->origin[axis] + depth * ray->direction[axis];
        kept &= coordinate >= ray->crop->min[axis] && coordinate <= ray->crop->max[axis];
    }
    return kept;
}

static plait_pixel finish(const ngp_sample *sample, const double sums[3], double weight, double depth_sum)
{
    if (weight == 0.0)
        return (plait_pixel){0};
    float alpha = weight > 0.99 ? 1.0f : (float)weight;
    float color[3];
    for (int channel = 0; channel < 3; channel++)
        color[channel] = alpha * plait_srgb_encode(exp2f(sample->recipe.exposure) *
                                                   plait_srgb_decode((float)(sums[channel] / weight)));
    return (plait_pixel){color[0], color[1], color[2], alpha, (float)(depth_sum / weight)};
}

plait_pixel nerf_reference(const ngp_sample *sample, const reference_ray *ray)
{
    double length = hypot(hypot(ray->direction[0], ray->direction[1]), ray->direction[2]);
    double origin[3];
    double direction[3];
    for (int axis = 0; axis < 3; axis++) {
        int source = sample->recipe.from_mitsuba ? axis : (axis + 1) % 3;
        origin[axis] = ray->origin[source] * NGP_SAMPLE_SCALE + NGP_SAMPLE_OFFSET[source];
        direction[axis] = ray->direction[source] / length;
    }
    double harmonics[16];
    for (int band = 0; band < 4; band++)
        for (int order = -band; order <= band; order++)
            harmonics[band * band + band + order] = harmonic(band, order, direction);

    double sums[3] = {0.0};
    double weight = 0.0;
    double depth_sum = 0.0;
    for (int step = 0; weight <= 0.99 && step_distance(sample, step) < 3.0 + sample->recipe.size; step++) {
        double distance = step_distance(sample, step + 0.5);
        double depth = distance / (NGP_SAMPLE_SCALE * length);
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = origin[axis] + distance * direction[axis];
        if (!is_kept(ray, depth) || (sample->recipe.cropped && !ngp_sample_crop_keeps(point)) ||
            !is_occupied(sample, point))
            continue;
        double color[3];
        double thickness = evaluate(sample, point, harmonics, color) * (step_distance(sample, step + 1.5) - distance);
        double share = (1.0 - weight) * -expm1(-thickness);
        for (int channel = 0; channel < 3; channel++)
            sums[channel] += share * color[channel];
        depth_sum += share * depth;
        weight += share;
    }
    return finish(sample, sums, weight, depth_sum);
}
