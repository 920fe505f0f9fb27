#include "formats/splat_move.h"

#include "base/geometry.h"
#include "base/vector.h"
#include "formats/splat_batch.h"

#include <cglm/cglm.h>

/* The real harmonics, with the signs that splats use. */
static void harmonic_basis(vector3 at, double basis[SPLAT_MAX_TERMS])
{
    double x = at.x;
    double y = at.y;
    double z = at.z;
    const double terms[SPLAT_MAX_TERMS] = {0.28209479,
                                           -0.48860251 * y,
                                           0.48860251 * z,
                                           -0.48860251 * x,
                                           1.09254843 * x * y,
                                           -1.09254843 * y * z,
                                           0.31539157 * (3 * z * z - 1),
                                           -1.09254843 * x * z,
                                           0.54627422 * (x * x - y * y),
                                           -0.59004359 * y * (3 * x * x - y * y),
                                           2.89061144 * x * y * z,
                                           -0.45704580 * y * (5 * z * z - 1),
                                           0.37317633 * z * (5 * z * z - 3),
                                           -0.45704580 * x * (5 * z * z - 1),
                                           1.44530572 * z * (x * x - y * y),
                                           -0.59004359 * x * (x * x - 3 * y * y)};
    memcpy(basis, terms, sizeof terms);
}

/* Projects each turned harmonic onto the others, by a Gauss rule that is exact for their products. */
static void harmonic_rotation(const mesh_matrix *turn, double mixing[SPLAT_MAX_TERMS][SPLAT_MAX_TERMS])
{
    static const float heights[] = {-0.86113631f, -0.33998104f, 0.33998104f, 0.86113631f};
    static const double weights[] = {0.34785485, 0.65214515, 0.65214515, 0.34785485};
    for (int point = 0; point < 32; point++) {
        float height = heights[point % 4];
        float angle = (float)(point >> 2) * (float)M_PI_4;
        float radius = sqrtf(1.0f - height * height);
        vector3 direction = {radius * cosf(angle), radius * sinf(angle), height};
        double before[SPLAT_MAX_TERMS];
        double after[SPLAT_MAX_TERMS];
        harmonic_basis(direction, before);
        harmonic_basis(vector_turn(turn->rows, direction), after);
        for (int to = 0; to < SPLAT_MAX_TERMS; to++)
            for (int from = 0; from < SPLAT_MAX_TERMS; from++)
                mixing[to][from] += weights[point % 4] * M_PI_4 * after[to] * before[from];
    }
}

bool splat_cloud_move(splat_cloud *cloud, const mesh_matrix *matrix, plait_error *error)
{
    float determinant = affine_determinant(matrix->rows);
    float scale = cbrtf(fabsf(determinant));
    mesh_matrix turn = {0};
    mat3 proper;
    bool turned = false;
    for (int index = 0; index < 9; index++) {
        int row = index / 3;
        int column = index % 3;
        float product = vector_dot(vector_load(matrix->rows[row]), vector_load(matrix->rows[column])) / (scale * scale);
        if (!(fabsf(product - (float)(row == column)) < 1e-2f))
            return fail(
                error, "it stretches its splats unevenly; apply that before exporting, or use the element's \"scale\"");
        turn.rows[row][column] = matrix->rows[row][column] / scale;
        /* A Gaussian is its own image through its centre, so a mirroring is a rotation to it. */
        proper[column][row] = copysignf(1.0f, determinant) * turn.rows[row][column];
        turned |= turn.rows[row][column] != (float)(row == column);
    }
    versor rotation;
    glm_mat3_quat(proper, rotation);
    double mixing[SPLAT_MAX_TERMS][SPLAT_MAX_TERMS] = {0};
    harmonic_rotation(&turn, mixing);
    int terms = splat_term_count(cloud->degree);
    for (size_t index = 0; index < cloud->count; index++) {
        splat *item = &cloud->splats[index];
        vector_store(vector_move(matrix->rows, vector_load(item->position)), item->position);
        vector_store(vector_scale(vector_load(item->scale), scale), item->scale);
        if (!isfinite(item->position[0] + item->position[1] + item->position[2] +
                      vector_length(vector_load(item->scale))))
            return fail(error, "it moves a splat out of the range of floats");
        if (!turned)
            continue;
        versor result;
        glm_quat_mul(rotation, (versor){item->rotation[1], item->rotation[2], item->rotation[3], item->rotation[0]},
                     result);
        for (int part = 0; part < 4; part++)
            item->rotation[(part + 1) % 4] = result[part];
        uint16_t *halves = cloud->harmonics + index * (size_t)terms * 3;
        float before[3 * SPLAT_MAX_TERMS] = {0};
        for (int value = 0; value < 3 * terms; value++)
            before[value] = plait_from_half(halves[value]);
        for (int value = 3; value < 3 * terms; value++) {
            int band = 1 + (value >= 12) + (value >= 27);
            double sum = 0.0;
            for (int from = band * band; from < splat_term_count(band); from++)
                sum += mixing[value / 3][from] * before[3 * from + value % 3];
            halves[value] = (uint16_t)plait_to_half(plait_clamp((float)sum, -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
        }
    }
    return true;
}
