/* Gaussians, or plain points, as the vertices of a PLY file. */
#include "formats/splat_ply.h"

#include "formats/splat_readers.h"

#include <stdio.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Columns after a record's own. They stand in for what a file lacks, so that one loop reads every variant. */
enum {
    ZERO_COLUMN = PLY_MAX_PROPERTIES,
    ONE_COLUMN,
    MINUS_INFINITY_COLUMN,
    COLUMN_COUNT,
};

typedef struct vertex_layout {
    const ply_file *ply;
    const ply_element *vertices;
    int position[3];
    int log_scale[3];
    int rotation[4];
    int opacity;
    bool linear_opacity;
    bool points;
    harmonic_columns harmonics;
    float white; /* if the first term is stored as a colour; else 0 */
} vertex_layout;

bool splat_ply_bind_bands(const ply_element *element, harmonic_columns *harmonics, plait_error *error)
{
    int count = 0;
    for (size_t index = 0; index < element->properties.count; index++)
        count += strncmp(element->properties.items[index].name, "f_rest_", strlen("f_rest_")) == 0;
    int degree = 0;
    while (degree < SPLAT_MAX_FILE_DEGREE && 3 * (splat_term_count(degree) - 1) < count)
        degree++;
    int per_channel = splat_term_count(degree) - 1;
    if (count != 3 * per_channel)
        return fail(error, "it has %d f_rest properties, where degrees 1 to 4 have 9, 24, 45 or 72", count);
    harmonics->file_degree = degree;
    for (int term = 1; term <= per_channel && term < SPLAT_MAX_TERMS; term++)
        for (int channel = 0; channel < 3; channel++) {
            char name[32];
            snprintf(name, sizeof name, "f_rest_%d", channel * per_channel + term - 1);
            if (!ply_require_properties(element, NAMES(name), &harmonics->columns[3 * term + channel], error))
                return false;
        }
    return true;
}

static bool has_property(const vertex_layout *layout, const char *name)
{
    return ply_find_property(layout->vertices, name) >= 0;
}

static bool bind_color(vertex_layout *layout, plait_error *error)
{
    const ply_element *vertices = layout->vertices;
    int *columns = layout->harmonics.columns;
    if (!splat_ply_bind_bands(vertices, &layout->harmonics, error))
        return false;
    if (!has_property(layout, "f_dc_0")) {
        if (ply_find_colors(vertices, columns))
            return ply_find_white(layout->ply, vertices, columns, &layout->white, error);
        if (layout->points) {
            columns[0] = columns[1] = columns[2] = ZERO_COLUMN;
            return true;
        }
    }
    return ply_require_properties(vertices, NAMES("f_dc_0", "f_dc_1", "f_dc_2"), columns, error);
}

static bool bind_shape(vertex_layout *layout, plait_error *error)
{
    const ply_element *vertices = layout->vertices;
    layout->points = !has_property(layout, "scale_0") && !has_property(layout, "rot_0");
    if (layout->points) {
        for (int axis = 0; axis < 3; axis++)
            layout->log_scale[axis] = layout->rotation[1 + axis] = ZERO_COLUMN;
        layout->rotation[0] = layout->opacity = ONE_COLUMN;
        layout->linear_opacity = true;
        return true;
    }
    /* 2D Gaussians are discs, with no third scale. */
    int thickness = ply_find_property(vertices, "scale_2");
    layout->log_scale[2] = thickness >= 0 ? thickness : MINUS_INFINITY_COLUMN;
    layout->linear_opacity = has_property(layout, "opacity_linear");
    const char *opacity = layout->linear_opacity ? "opacity_linear" : "opacity";
    return ply_require_properties(vertices, NAMES("scale_0", "scale_1"), layout->log_scale, error) &&
           ply_require_properties(vertices, NAMES("rot_0", "rot_1", "rot_2", "rot_3"), layout->rotation, error) &&
           ply_require_properties(vertices, NAMES(opacity), &layout->opacity, error);
}

static void decode_vertex(const vertex_layout *layout, const double *values, int terms, splat *result, float *harmonics)
{
    for (int axis = 0; axis < 3; axis++) {
        result->position[axis] = (float)values[layout->position[axis]];
        result->scale[axis] = expf((float)values[layout->log_scale[axis]]);
    }
    for (int component = 0; component < 4; component++)
        result->rotation[component] = (float)values[layout->rotation[component]];
    float opacity = (float)values[layout->opacity];
    result->opacity = layout->linear_opacity ? opacity : sigmoid(opacity);
    for (int index = 0; index < 3 * terms; index++)
        harmonics[index] = (float)values[layout->harmonics.columns[index]];
    if (layout->white != 0.0f)
        for (int channel = 0; channel < 3; channel++)
            harmonics[channel] = harmonic_from_color(harmonics[channel] / layout->white);
}

static bool decode_vertices(const void *source, splat_batch *batch, plait_error *error)
{
    const vertex_layout *layout = source;
    ply_cursor cursor;
    if (!ply_seek(&cursor, layout->ply, layout->vertices, batch->first, (size_t)batch->count, error))
        return false;
    double values[COLUMN_COUNT];
    values[ZERO_COLUMN] = 0.0;
    values[ONE_COLUMN] = 1.0;
    values[MINUS_INFINITY_COLUMN] = -INFINITY;
    for (int index = 0; index < batch->count; index++) {
        if (!ply_read_record(&cursor, values, error))
            return false;
        decode_vertex(layout, values, batch->terms, &batch->splats[index], splat_batch_harmonics(batch, index));
    }
    return true;
}

static bool read_vertices(ply_file *ply, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    if (ply_face_count(ply) > 0)
        return fail(error, "it is a mesh of %zu faces, not splats or points", ply_face_count(ply));
    const ply_element *vertices = ply_find_element(ply, "vertex");
    if (!vertices)
        return fail(error, "it has no \"vertex\" element, so it holds no splats");
    if (ply_find_element(ply, "chunk") && ply_find_property(vertices, "x") < 0)
        return ply_locate(ply, error) && splat_ply_read_compressed(ply, vertices, threads, cloud, error);

    vertex_layout layout = {.ply = ply, .vertices = vertices};
    if (!ply_require_properties(vertices, NAMES("x", "y", "z"), layout.position, error) ||
        !bind_shape(&layout, error) || !ply_locate(ply, error) || !bind_color(&layout, error) ||
        !splat_decode_all(cloud, vertices->count, layout.harmonics.file_degree, decode_vertices, &layout, threads,
                          error))
        return false;
    cloud->points = layout.points;
    if (cloud->points)
        splat_size_points(cloud, threads);
    return true;
}

bool splat_ply_read(byte_source source, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    ply_file ply;
    bool done = ply_open(source, &ply, error) && read_vertices(&ply, threads, cloud, error);
    if (done)
        splat_ply_apply_comments(&ply, cloud);
    ply_close(&ply);
    return done;
}
