#include "renderers/avatar/avatar_algebra.h"

#include <math.h>
#include <stdbool.h>

#define MOST_SWEEPS 30

void algebra_factor(double *matrix, size_t size)
{
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column < size; column++) {
            double sum = matrix[row * size + column];
            for (size_t inner = 0; column <= row && inner < column; inner++)
                sum -= matrix[row * size + inner] * matrix[column * size + inner];
            matrix[row * size + column] = column > row   ? 0.0
                                          : column < row ? sum / matrix[column * size + column]
                                                         : sqrt(fmax(sum, 1e-300));
        }
}

void algebra_solve(const double *factor, size_t size, double *values)
{
    for (size_t row = 0; row < size; row++) {
        for (size_t inner = 0; inner < row; inner++)
            values[row] -= factor[row * size + inner] * values[inner];
        values[row] /= factor[row * size + row];
    }
    for (size_t row = size; row-- > 0;) {
        values[row] /= factor[row * size + row];
        for (size_t inner = 0; inner < row; inner++)
            values[inner] -= factor[row * size + inner] * values[row];
    }
}

static void turn_pairs(double *first, double *second, size_t count, size_t pitch, double cosine, double sine)
{
    for (size_t index = 0; index < count * pitch; index += pitch) {
        double kept = first[index];
        first[index] = cosine * kept - sine * second[index];
        second[index] = sine * kept + cosine * second[index];
    }
}

/* Jacobi's method. */
void algebra_diagonalise(double *matrix, size_t size, double *vectors)
{
    double trace = 0.0;
    for (size_t index = 0; index < size * size; index++) {
        vectors[index] = index % (size + 1) == 0;
        trace += vectors[index] * matrix[index];
    }
    bool turned = true;
    for (int sweep = 0; turned && sweep < MOST_SWEEPS; sweep++) {
        turned = false;
        for (size_t a = 0; a < size; a++)
            for (size_t b = a + 1; b < size; b++) {
                if (fabs(matrix[a * size + b]) <= 1e-15 * trace)
                    continue;
                double ratio = (matrix[b * size + b] - matrix[a * size + a]) / (2.0 * matrix[a * size + b]);
                double tangent = 1.0 / (ratio + copysign(sqrt(ratio * ratio + 1.0), ratio));
                double cosine = 1.0 / sqrt(tangent * tangent + 1.0);
                turn_pairs(matrix + a * size, matrix + b * size, size, 1, cosine, tangent * cosine);
                turn_pairs(matrix + a, matrix + b, size, size, cosine, tangent * cosine);
                turn_pairs(vectors + a * size, vectors + b * size, size, 1, cosine, tangent * cosine);
                turned = true;
            }
    }
}
