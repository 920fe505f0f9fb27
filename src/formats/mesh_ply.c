/* PLY files with faces, and perhaps normals and colours at their vertices. */
#include "formats/mesh_readers.h"
#include "formats/ply.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef struct reading {
    ply_file ply;
    ply_cursor cursor;
    ARRAY(polygon_corner) polygon;
    mesh_primitive primitive;
    mesh_model *model;
    plait_error *error;
} reading;

static bool read_vertices(reading *self, const ply_element *element)
{
    int positions[3];
    int normals[3];
    int colors[3];
    if (!ply_require_properties(element, (const char *[]){"x", "y", "z", NULL}, positions, self->error) ||
        !mesh_add_vertices(self->model, element->count, self->error) ||
        !ply_seek(&self->cursor, &self->ply, element, 0, element->count, self->error))
        return false;
    bool has_normals = ply_require_properties(element, (const char *[]){"nx", "ny", "nz", NULL}, normals, NULL);
    bool has_colors = ply_require_properties(element, (const char *[]){"red", "green", "blue", NULL}, colors, NULL);
    float white = 1.0f;
    if (has_colors && !ply_find_white(&self->ply, element, colors, &white, self->error))
        return false;
    self->primitive.vertex_count = element->count;
    self->primitive.attributes = (has_normals ? MESH_HAS_NORMALS : 0) | (has_colors ? MESH_HAS_COLORS : 0);
    double values[PLY_MAX_PROPERTIES];
    for (size_t index = 0; index < element->count; index++) {
        if (!ply_read_record(&self->cursor, values, self->error))
            return false;
        mesh_vertex *vertex = &self->model->vertices.items[index];
        for (int axis = 0; axis < 3; axis++) {
            self->model->positions.items[index].xyz[axis] = (float)values[positions[axis]];
            if (!isfinite((float)values[positions[axis]]))
                return fail(self->error, "vertex %zu is NaN or infinite", index);
            if (has_normals && isfinite((float)values[normals[axis]]))
                vertex->normal[axis] = (float)values[normals[axis]];
            if (has_colors)
                vertex->color[axis] = mesh_color_word(plait_srgb_decode((float)(values[colors[axis]] / white)));
        }
    }
    return true;
}

static bool read_polygon(reading *self, ply_type type, size_t count)
{
    mesh_model *model = self->model;
    if (!array_resize(&self->polygon, count, self->error))
        return false;
    for (polygon_corner *corner = self->polygon.items; count > 0 && corner < self->polygon.items + count; corner++) {
        double index;
        if (!ply_read_value(&self->cursor, type, &index, self->error))
            return false;
        if (!(index >= 0.0 && index < (double)model->positions.count))
            return fail(self->error, "index %.0f is out of range: there are %zu vertices", index,
                        model->positions.count);
        corner->index = (uint32_t)index;
        memcpy(corner->xyz, &model->positions.items[corner->index], sizeof corner->xyz);
    }
    size_t first = model->indices.count;
    if (count < 3)
        return true;
    if (!array_resize(&model->indices, first + 3 * (count - 2), self->error))
        return false;
    polygon_triangulate(self->polygon.items, count, model->indices.items + first);
    return true;
}

/* Locating the records has checked every list's length. */
static bool read_face(reading *self, const ply_element *element)
{
    for (size_t index = 0; index < element->properties.count; index++) {
        const ply_property *property = &element->properties.items[index];
        double length = 1.0;
        if (property->is_list && !ply_read_value(&self->cursor, property->length_type, &length, self->error))
            return false;
        bool corners = property->is_list && strncmp(property->name, "vertex_ind", 10) == 0;
        if (corners && !read_polygon(self, property->type, (size_t)length))
            return false;
        double ignored;
        for (size_t item = 0; !corners && item < (size_t)length; item++)
            if (!ply_read_value(&self->cursor, property->type, &ignored, self->error))
                return false;
    }
    return true;
}

static void note_what_is_left_out(reading *self, const ply_element *faces)
{
    const char *what = ply_find_property(faces, "red") >= 0 ? "the colours of its faces" : NULL;
    for (size_t index = 0; index < self->ply.comments.count; index++)
        if (strncasecmp(self->ply.comments.items[index], "TextureFile", 11) == 0)
            what = "its textures";
    if (what)
        snprintf(self->model->note, sizeof self->model->note, "%s are not drawn; export it as OBJ or glTF", what);
}

static bool read_mesh(reading *self)
{
    const ply_element *vertices = ply_find_element(&self->ply, "vertex");
    const ply_element *faces = ply_find_element(&self->ply, "face");
    if (!vertices || !faces || !faces->has_lists)
        return fail(self->error, "a PLY mesh needs \"vertex\" records, and \"face\" records that list their indices");
    if (!read_vertices(self, vertices) || !ply_seek(&self->cursor, &self->ply, faces, 0, faces->count, self->error))
        return false;
    for (; self->cursor.record < faces->count; self->cursor.record++)
        if (!read_face(self, faces))
            return fail_in(self->error, "face %zu", self->cursor.record);
    note_what_is_left_out(self, faces);
    self->primitive.triangle_count = self->model->indices.count / 3;
    polygon_face_normals(self->model, &self->primitive);
    float grey = self->primitive.attributes & MESH_HAS_COLORS ? 1.0f : 0.8f;
    return array_push(&self->model->materials, mesh_plain_material(grey), self->error) &&
           (self->primitive.triangle_count == 0 ||
            array_push(&self->model->primitives, self->primitive, self->error)) &&
           mesh_place_all(self->model, self->error);
}

bool mesh_ply_read(const char *path, mesh_model *model, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    reading self = {.model = model, .error = error};
    bool done = ply_open(bytes_of_file(&file), &self.ply, error) && ply_locate(&self.ply, error) && read_mesh(&self);
    ply_close(&self.ply);
    free(self.polygon.items);
    file_close(&file);
    return done;
}
