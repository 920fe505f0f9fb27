#include "support/splat_reference.h"

typedef struct matrix {
    double at[3][3];
} matrix;

typedef struct flat_splat {
    double key;
    size_t order;
    double center[2];
    double inverse[3];
    double opacity;
    double values[5]; /* red, green, blue, 1, depth */
} flat_splat;

static matrix rotation(double w, double x, double y, double z)
{
    double s = 2.0 / (w * w + x * x + y * y + z * z);
    return (matrix){{{1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)},
                     {s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)},
                     {s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)}}};
}

static matrix product(matrix a, matrix b, bool transpose_a, bool transpose_b)
{
    matrix result = {{{0}}};
    for (int cell = 0; cell < 27; cell++) {
        int row = cell / 9;
        int column = cell / 3 % 3;
        int inner = cell % 3;
        result.at[row][column] += (transpose_a ? a.at[inner][row] : a.at[row][inner]) *
                                  (transpose_b ? b.at[column][inner] : b.at[inner][column]);
    }
    return result;
}

static matrix diagonal(const float values[3])
{
    return (matrix){{{values[0]}, {0, values[1]}, {0, 0, values[2]}}};
}

/* From the associated Legendre functions, with the Condon-Shortley phase, and not from a table of polynomials. */
static double harmonic(int l, int m, const double direction[3])
{
    int order = abs(m);
    double z = direction[2];
    double previous = 0.0;
    double legendre = 1.0;
    for (int step = 1; step <= order; step++)
        legendre *= -(2 * step - 1) * sqrt(1.0 - z * z);
    for (int degree = order + 1; degree <= l; degree++) {
        double next = ((2 * degree - 1) * z * legendre - (degree + order - 1) * previous) / (degree - order);
        previous = legendre;
        legendre = next;
    }
    double norm = sqrt((2 * l + 1) / (4.0 * M_PI) * tgamma(l - order + 1) / tgamma(l + order + 1));
    double angle = order * atan2(direction[1], direction[0]);
    return norm * legendre * (m == 0 ? 1.0 : M_SQRT2 * (m > 0 ? cos(angle) : sin(angle)));
}

static void shade(const splat_cloud *cloud, size_t index, double direction[3], double color[3])
{
    double length = sqrt(direction[0] * direction[0] + direction[1] * direction[1] + direction[2] * direction[2]);
    for (int axis = 0; axis < 3; axis++)
        direction[axis] /= length;
    const uint16_t *terms = &cloud->harmonics[index * 3 * (size_t)splat_term_count(cloud->degree)];
    for (int channel = 0; channel < 3; channel++) {
        double sum = 0.5;
        for (int l = 0; l <= cloud->degree; l++)
            for (int m = -l; m <= l; m++)
                sum += plait_from_half(terms[3 * (l * l + l + m) + channel]) * harmonic(l, m, direction);
        color[channel] = fmax(sum, 0.0);
    }
}

static bool flatten(const reference_element *element, size_t index, const plait_view *view, const double viewer[3],
                    bool by_distance, flat_splat *flat)
{
    const splat *item = &element->cloud->splats[index];
    const float *q = element->placement.rotation;
    matrix turn = rotation(q[3], q[0], q[1], q[2]);
    matrix to_world = product(turn, diagonal(element->placement.scale), false, false);
    q = view->rotation;
    matrix to_camera = product(diagonal((float[]){1, -1, -1}), rotation(q[3], q[0], q[1], q[2]), false, true);
    double t[3] = {0};
    double direction[3] = {0};
    double distance = 0.0;
    for (int axis = 0; axis < 3; axis++) {
        if (element->crop &&
            (item->position[axis] < element->crop->min[axis] || item->position[axis] > element->crop->max[axis]))
            return false;
        double world = element->placement.position[axis];
        for (int inner = 0; inner < 3; inner++)
            world += to_world.at[axis][inner] * item->position[inner];
        for (int inner = 0; inner < 3; inner++) {
            t[inner] += to_camera.at[inner][axis] * (world - view->position[axis]);
            direction[inner] += turn.at[axis][inner] * (world - viewer[axis]) / element->placement.scale[inner];
        }
        distance = hypot(distance, world - viewer[axis]);
    }
    if (t[2] < view->near)
        return false;
    const double low[2] = {view->tangents[0], -view->tangents[3]};
    const double high[2] = {view->tangents[1], -view->tangents[2]};
    matrix jacobian = {{{0}}};
    for (int axis = 0; axis < 2; axis++) {
        double span = high[axis] - low[axis];
        double focal = (axis ? view->height : view->width) / span;
        flat->center[axis] = focal * (t[axis] / t[2] - low[axis]);
        jacobian.at[axis][axis] = focal / t[2];
        jacobian.at[axis][2] =
            -focal / t[2] * fmin(fmax(t[axis] / t[2], low[axis] - 0.15 * span), high[axis] + 0.15 * span);
    }
    q = item->rotation;
    matrix shape = product(rotation(q[0], q[1], q[2], q[3]), diagonal(item->scale), false, false);
    shape = product(product(jacobian, to_camera, false, false), product(to_world, shape, false, false), false, false);
    matrix covariance = product(shape, shape, false, true);
    double added = element->antialias_variance > 0.0 ? element->antialias_variance : 0.3;
    double xx = covariance.at[0][0];
    double xy = covariance.at[0][1];
    double yy = covariance.at[1][1];
    double determinant = (xx + added) * (yy + added) - xy * xy;
    flat->inverse[0] = (yy + added) / determinant;
    flat->inverse[1] = -xy / determinant;
    flat->inverse[2] = (xx + added) / determinant;
    flat->opacity =
        item->opacity * (element->antialias_variance > 0.0 ? sqrt(fmax(xx * yy - xy * xy, 0.0) / determinant) : 1.0);
    flat->key = by_distance ? distance : t[2];
    flat->values[3] = 1.0;
    flat->values[4] = t[2];
    shade(element->cloud, index, direction, flat->values);
    return true;
}

static int compare_splats(const void *a, const void *b)
{
    const flat_splat *first = a;
    const flat_splat *second = b;
    return first->key != second->key ? (first->key < second->key ? -1 : 1) : (first->order < second->order ? -1 : 1);
}

static plait_pixel blend(const flat_splat *splats, size_t count, int x, int y)
{
    double sums[5] = {0};
    for (const flat_splat *flat = splats; flat < splats + count; flat++) {
        double dx = x + 0.5 - flat->center[0];
        double dy = y + 0.5 - flat->center[1];
        double power = 0.5 * (flat->inverse[0] * dx * dx + flat->inverse[2] * dy * dy) + flat->inverse[1] * dx * dy;
        double alpha = power < 6.0 ? fmin(0.99, flat->opacity * exp(-power)) : 0.0;
        double weight = alpha * (1.0 - sums[3]);
        for (int channel = 0; channel < 5 && alpha >= 1.0 / 255.0; channel++)
            sums[channel] += weight * flat->values[channel];
    }
    return (plait_pixel){(float)fmin(sums[0], 1.0), (float)fmin(sums[1], 1.0), (float)fmin(sums[2], 1.0),
                         (float)sums[3], sums[3] > 0.0 ? (float)(sums[4] / sums[3]) : 0.0f};
}

test_picture splat_reference(const reference_element *elements, int element_count, const plait_view *views,
                             int view_count, bool by_distance)
{
    plait_error error;
    double viewer[3] = {0};
    for (int index = 0; index < 3 * view_count; index++)
        viewer[index % 3] += views[index / 3].position[index % 3] / (double)view_count;
    test_picture result = {NULL, view_count * views->width, views->height};
    result.pixels = allocate((size_t)result.width * (size_t)result.height, sizeof(plait_pixel), &error);
    assert_ok(result.pixels, error);
    for (int view = 0; view < view_count; view++) {
        ARRAY(flat_splat) splats = {0};
        assert_ok(array_reserve(&splats, 1, &error), error);
        for (int element = 0; element < element_count; element++)
            for (size_t index = 0; index < elements[element].cloud->count; index++) {
                flat_splat flat = {.order = splats.count};
                if (flatten(&elements[element], index, &views[view], viewer, by_distance, &flat))
                    assert_ok(array_push(&splats, flat, &error), error);
            }
        qsort(splats.items, splats.count, sizeof *splats.items, compare_splats);
        for (int y = 0; y < views->height; y++)
            for (int x = 0; x < views->width; x++)
                result.pixels[y * result.width + view * views->width + x] = blend(splats.items, splats.count, x, y);
        free(splats.items);
    }
    return result;
}
