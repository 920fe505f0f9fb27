/* The time and memory that the ray tracer's trees take to build, for ordinary and for hostile triangles.
 *
 *     ray_build THREADS TRIANGLES
 */
#include "bench_support.h"

#include "base/thread_pool.h"
#include "renderers/raytrace/ray_scene.h"

typedef enum model_kind {
    BUMPY_BALL,
    SCATTERED,
    COPIES,
    FAN,
    SHEETS,
    MODEL_KINDS,
} model_kind;

static vector3 random_point(uint32_t key, float size)
{
    vector3 point = {ray_fraction(ray_hash(3 * key)), ray_fraction(ray_hash(3 * key + 1)),
                     ray_fraction(ray_hash(3 * key + 2))};
    return vector_scale(point, size);
}

static vector3 ball_point(int column, int row, int side)
{
    float around = 2.0f * (float)M_PI * (float)column / (float)side;
    float polar = (float)M_PI * (float)row / (float)side;
    return vector_scale(vector_make(sinf(polar) * cosf(around), cosf(polar), sinf(polar) * sinf(around)),
                        1.0f + 0.05f * sinf(23.0f * around) * sinf(17.0f * polar));
}

static ray_triangle make_triangle(model_kind kind, int index, int count)
{
    int side = (int)ceil(sqrt(0.5 * count));
    int column = index / 2 % side;
    int row = index / 2 / side;
    uint32_t key = kind == COPIES ? 1 : 3 * (uint32_t)index;
    vector3 first = random_point(key, 1.0f);
    if (kind == BUMPY_BALL)
        return ray_triangle_of(ball_point(column, row, side), ball_point(column + index % 2, row + 1 - index % 2, side),
                               ball_point(column + 1, row + 1, side), 0);
    if (kind == SCATTERED)
        return ray_triangle_of(first, vector_add(first, random_point(key + 1, 0.01f)),
                               vector_add(first, random_point(key + 2, 0.01f)), 0);
    if (kind == FAN)
        return ray_triangle_of(vector_fill(0.0f), ball_point(index, count / 3, count),
                               ball_point(index + 1, count / 3, count), 0);
    return ray_triangle_of(first, random_point(key + 1, 1.0f), random_point(key + 2, 1.0f), 0);
}

int main(int count, char **arguments)
{
    static const char *const names[] = {"a bumpy ball", "small ones at random", "copies of one", "a fan of slivers",
                                        "sheets across the box"};
    if (count != 3) {
        fprintf(stderr, "usage: ray_build THREADS TRIANGLES\n");
        return 2;
    }
    plait_error error;
    size_t triangle_count = (size_t)strtod(arguments[2], NULL);
    plait_threads *threads = thread_pool_create((int)strtol(arguments[1], NULL, 10), &error);
    ray_triangle *triangles = allocate(triangle_count, sizeof *triangles, &error);
    require(threads && triangles, &error);
    for (int kind = 0; kind < MODEL_KINDS; kind++) {
        for (size_t index = 0; index < triangle_count; index++)
            triangles[index] = make_triangle(kind, (int)index, (int)triangle_count);
        kd_tree kd;
        wide_tree wide;
        double start_ms = clock_ms();
        require(kd_tree_build(&kd, triangles, triangle_count, threads, &error), &error);
        double between_ms = clock_ms();
        require(wide_tree_build(&wide, triangles, triangle_count, true, threads, &error), &error);
        double built_ms = clock_ms();
        wide_tree_fit(&wide, threads);
        printf("%s: the kd-tree in %.0f ms and %.0f MB, the wide tree in %.0f ms and %.0f MB, its boxes again in %.0f "
               "ms\n",
               names[kind], between_ms - start_ms,
               1e-6 * (double)(kd.nodes.count * sizeof(kd_node) + kd.listed.count * sizeof(uint32_t)),
               built_ms - between_ms,
               1e-6 * (double)(wide.node_count * sizeof(wide_node) + wide.leaf_count * sizeof(wide_leaf)),
               clock_ms() - built_ms);
        kd_tree_free(&kd);
        wide_tree_free(&wide);
    }
    free(triangles);
    thread_pool_destroy(threads);
    return 0;
}
