/* Rectangles, boxes and affine maps, for host and device code alike. */
#pragma once

#include <plait/pixel.h>

PLAIT_INLINE int min_int(int a, int b)
{
    return a < b ? a : b;
}

PLAIT_INLINE int max_int(int a, int b)
{
    return a > b ? a : b;
}

PLAIT_INLINE int clamp_int(int value, int low, int high)
{
    return min_int(max_int(value, low), high);
}

PLAIT_INLINE int divide_up(int value, int divisor)
{
    return (value + divisor - 1) / divisor;
}

PLAIT_INLINE bool rect_is_empty(plait_rect rect)
{
    return rect.width <= 0 || rect.height <= 0;
}

/* All zero if the edges enclose nothing. */
PLAIT_INLINE plait_rect rect_from_edges(int left, int top, int right, int bottom)
{
    plait_rect rect = {left, top, right - left, bottom - top};
    plait_rect none = {0, 0, 0, 0};
    return rect_is_empty(rect) ? none : rect;
}

PLAIT_INLINE plait_rect rect_intersect(plait_rect a, plait_rect b)
{
    return rect_from_edges(max_int(a.x, b.x), max_int(a.y, b.y), min_int(a.x + a.width, b.x + b.width),
                           min_int(a.y + a.height, b.y + b.height));
}

PLAIT_INLINE plait_rect rect_union(plait_rect a, plait_rect b)
{
    if (rect_is_empty(a) || rect_is_empty(b))
        return rect_is_empty(a) ? b : a;
    return rect_from_edges(min_int(a.x, b.x), min_int(a.y, b.y), max_int(a.x + a.width, b.x + b.width),
                           max_int(a.y + a.height, b.y + b.height));
}

PLAIT_INLINE bool rect_equals(plait_rect a, plait_rect b)
{
    return a.x == b.x && a.y == b.y && a.width == b.width && a.height == b.height;
}

PLAIT_INLINE bool rect_contains(plait_rect rect, int x, int y)
{
    return x >= rect.x && x < rect.x + rect.width && y >= rect.y && y < rect.y + rect.height;
}

PLAIT_INLINE size_t rect_area(plait_rect rect)
{
    return (size_t)rect.width * (size_t)rect.height;
}

/* The squares of `size` pixels that a rectangle touches. */
PLAIT_INLINE plait_rect rect_in_tiles(plait_rect rect, int size)
{
    if (rect_is_empty(rect))
        return rect_from_edges(0, 0, 0, 0);
    return rect_from_edges(rect.x / size, rect.y / size, divide_up(rect.x + rect.width, size),
                           divide_up(rect.y + rect.height, size));
}

PLAIT_INLINE plait_rect tile_rect(int column, int row, int size)
{
    plait_rect rect = {column * size, row * size, size, size};
    return rect;
}

PLAIT_INLINE plait_box box_empty(void)
{
    plait_box box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    return box;
}

PLAIT_INLINE plait_box box_infinite(void)
{
    plait_box box = {{-INFINITY, -INFINITY, -INFINITY}, {INFINITY, INFINITY, INFINITY}};
    return box;
}

PLAIT_INLINE bool box_is_empty(const plait_box *box)
{
    return box->min[0] > box->max[0] || box->min[1] > box->max[1] || box->min[2] > box->max[2];
}

PLAIT_INLINE bool box_is_finite(const plait_box *box)
{
    return isfinite(box->max[0] - box->min[0] + box->max[1] - box->min[1] + box->max[2] - box->min[2]);
}

PLAIT_INLINE void box_include(plait_box *box, const float point[3])
{
    for (int axis = 0; axis < 3; axis++) {
        box->min[axis] = plait_min(point[axis], box->min[axis]);
        box->max[axis] = plait_max(point[axis], box->max[axis]);
    }
}

PLAIT_INLINE void box_include_box(plait_box *box, const plait_box *other)
{
    if (box_is_empty(other))
        return;
    box_include(box, other->min);
    box_include(box, other->max);
}

PLAIT_INLINE plait_box box_intersect(plait_box box, const plait_box *other)
{
    for (int axis = 0; axis < 3; axis++) {
        box.min[axis] = plait_max(box.min[axis], other->min[axis]);
        box.max[axis] = plait_min(box.max[axis], other->max[axis]);
    }
    return box;
}

PLAIT_INLINE plait_box box_grow(plait_box box, float margin)
{
    for (int axis = 0; axis < 3; axis++) {
        box.min[axis] -= margin;
        box.max[axis] += margin;
    }
    return box;
}

/* Bit `axis` of the corner's number picks the far side. */
PLAIT_INLINE void box_corner(const plait_box *box, int corner, float point[3])
{
    for (int axis = 0; axis < 3; axis++)
        point[axis] = corner >> axis & 1 ? box->max[axis] : box->min[axis];
}

PLAIT_INLINE float affine_row(const float row[4], float x, float y, float z)
{
    return row[0] * x + row[1] * y + row[2] * z + row[3];
}

PLAIT_INLINE void affine_point(const float matrix[3][4], const float point[3], float result[3])
{
    for (int axis = 0; axis < 3; axis++)
        result[axis] = affine_row(matrix[axis], point[0], point[1], point[2]);
}

/* `second` after `first`. In double precision, because a scene far from the origin cancels here. */
PLAIT_INLINE void affine_multiply(const float second[3][4], const float first[3][4], float result[3][4])
{
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++) {
            double sum = column == 3 ? second[row][3] : 0.0;
            for (int inner = 0; inner < 3; inner++)
                sum += (double)second[row][inner] * first[inner][column];
            result[row][column] = (float)sum;
        }
}

/* Gershgorin's bound on the largest singular value, which is exact for a rotation after a scale along the axes. */
PLAIT_INLINE float affine_stretch(const float matrix[3][4])
{
    float largest = 0.0f;
    for (int a = 0; a < 3; a++) {
        float sum = 0.0f;
        for (int b = 0; b < 3; b++)
            sum += fabsf(matrix[0][a] * matrix[0][b] + matrix[1][a] * matrix[1][b] + matrix[2][a] * matrix[2][b]);
        largest = plait_max(largest, sum);
    }
    return sqrtf(largest);
}

PLAIT_INLINE plait_box affine_box(const float matrix[3][4], const plait_box *box)
{
    plait_box result = box_empty();
    for (int corner = 0; corner < 8 && !box_is_empty(box); corner++) {
        float point[3];
        float moved[3];
        box_corner(box, corner, point);
        affine_point(matrix, point, moved);
        box_include(&result, moved);
    }
    return result;
}
