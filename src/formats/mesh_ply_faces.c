/* Threads each take a run of faces, and their triangles are then joined in the file's order. */
#include "base/geometry.h"
#include "base/parallel_try.h"
#include "formats/mesh_ply.h"

#include <stdlib.h>

#define RUNS_PER_THREAD 4

/* What one task makes of its faces: corners if the mesh has groups, and otherwise indices. */
typedef struct face_run {
    ARRAY(corner_list) groups;
    ARRAY(uint32_t) indices;
} face_run;

/* The face in hand. */
typedef struct face {
    const reading *mesh;
    face_run run;
    plait_error *error;
    ply_cursor cursor;
    double values[PLY_MAX_PROPERTIES];
    ARRAY(double) vertices;
    ARRAY(double) uvs;
    ARRAY(polygon_corner) polygon;
    ARRAY(uint32_t) order;
} face;

/* Locating the records has checked every list's length. */
static bool read_list(face *self, ply_type type, list_role role, size_t length)
{
    if (role == UV_LIST)
        return array_resize(&self->uvs, length, self->error) &&
               ply_read_values(&self->cursor, type, length, self->uvs.items, self->error);
    for (size_t item = 0; role == OTHER_LIST && item < length; item++)
        if (!ply_read_value(&self->cursor, type, &(double){0}, self->error))
            return false;
    if (role == OTHER_LIST)
        return true;
    if (!array_resize(&self->vertices, length, self->error) ||
        !ply_read_values(&self->cursor, type, length, self->vertices.items, self->error))
        return false;
    size_t vertex_count = self->mesh->vertices->count;
    for (const double *value = self->vertices.items; value < self->vertices.items + length; value++)
        if (!(*value >= 0.0 && *value < (double)vertex_count))
            return fail(self->error, "index %.0f is out of range: there are %zu vertices", *value, vertex_count);
    return true;
}

/* Into `order`, as places in the face. */
static bool triangulate(face *self)
{
    size_t count = self->vertices.count;
    if (!array_resize(&self->polygon, count, self->error) || !array_resize(&self->order, 3 * (count - 2), self->error))
        return false;
    if (count == 3) {
        memcpy(self->order.items, (uint32_t[]){0, 1, 2}, 3 * sizeof(uint32_t));
        return true;
    }
    for (uint32_t place = 0; place < count; place++) {
        polygon_corner *next = &self->polygon.items[place];
        next->index = place;
        memcpy(next->xyz, &self->mesh->model->positions.items[(uint32_t)self->vertices.items[place]], sizeof next->xyz);
    }
    polygon_triangulate(self->polygon.items, count, self->order.items);
    return true;
}

/* A texture takes the place of colours, which exporters sample from it. */
static bool add_corners(face *self)
{
    const reading *mesh = self->mesh;
    bool has_uvs = self->uvs.count == 2 * self->vertices.count;
    double texture = mesh->texture_number >= 0 ? self->values[mesh->texture_number] : 0.0;
    bool is_textured =
        (has_uvs || mesh->vertices_have_uvs) && texture >= 0.0 && texture < (double)mesh->texture_materials.count;
    uint32_t material = is_textured ? mesh->texture_materials.items[(size_t)texture] : 0;
    corner made = {.color = {UINT16_MAX, UINT16_MAX, UINT16_MAX, UINT16_MAX}};
    for (int channel = 0; material == 0 && mesh->faces_have_colors && channel < 3; channel++)
        made.color[channel] = color_word(mesh, self->values[mesh->face_colors[channel]]);
    for (size_t index = 0; index < self->order.count; index++) {
        size_t place = self->order.items[index];
        made.vertex = (uint32_t)self->vertices.items[place];
        const mesh_vertex *vertex = &mesh->model->vertices.items[made.vertex];
        if (material == 0 && !mesh->faces_have_colors)
            memcpy(made.color, vertex->color, sizeof made.color);
        if (material > 0 && has_uvs)
            set_uv(made.uv, (float)self->uvs.items[2 * place], (float)self->uvs.items[2 * place + 1]);
        else if (material > 0)
            memcpy(made.uv, vertex->uv[0], sizeof made.uv);
        if (!array_push(&self->run.groups.items[material], made, self->error))
            return false;
    }
    return true;
}

static bool read_face(face *self)
{
    const ply_element *element = self->mesh->faces;
    for (size_t index = 0; index < element->properties.count; index++) {
        const ply_property *property = &element->properties.items[index];
        double *value = &self->values[index];
        if (!ply_read_value(&self->cursor, property->is_list ? property->length_type : property->type, value,
                            self->error) ||
            (property->is_list && !read_list(self, property->type, self->mesh->roles[index], (size_t)*value)))
            return false;
    }
    if (self->vertices.count < 3)
        return true;
    if (!triangulate(self))
        return false;
    if (self->run.groups.count > 0)
        return add_corners(self);
    for (size_t index = 0; index < self->order.count; index++)
        if (!array_push(&self->run.indices, (uint32_t)self->vertices.items[self->order.items[index]], self->error))
            return false;
    return true;
}

static bool read_face_run(void *context, int index, plait_error *error)
{
    const reading *mesh = context;
    face self = {mesh, mesh->runs[index], error};
    size_t end = seek_task(mesh, mesh->faces, mesh->first_task + index, &self.cursor, error);
    bool done = end > 0 && array_extend(&self.run.groups, mesh->groups.count, error);
    for (; done && self.cursor.record < end; self.cursor.record++)
        done = read_face(&self) || fail_in(error, "face %zu", self.cursor.record);
    mesh->runs[index] = self.run;
    free(self.vertices.items);
    free(self.uvs.items);
    free(self.polygon.items);
    free(self.order.items);
    return done;
}

/* Leaves it empty, for the next round. */
static bool take_run(reading *self, face_run *run)
{
    for (size_t material = 0; material < run->groups.count; material++) {
        corner_list *group = &run->groups.items[material];
        if (!array_append(&self->groups.items[material], group->items, group->count, self->error))
            return false;
        group->count = 0;
    }
    size_t count = run->indices.count;
    run->indices.count = 0;
    return array_append(&self->model->indices, run->indices.items, count, self->error);
}

bool mesh_ply_read_faces(reading *self)
{
    int most = RUNS_PER_THREAD * self->threads->count;
    self->runs = allocate((size_t)most, sizeof *self->runs, self->error);
    bool done = self->runs != NULL;
    for (; done && self->first_task < task_count(self->faces); self->first_task += most) {
        int count = min_int(most, task_count(self->faces) - self->first_task);
        done = parallel_try(self->threads, count, read_face_run, self, self->error);
        for (int index = 0; done && index < count; index++)
            done = take_run(self, &self->runs[index]);
    }
    for (face_run *run = self->runs; run && run < self->runs + most; run++) {
        for (size_t material = 0; material < run->groups.count; material++)
            free(run->groups.items[material].items);
        free(run->groups.items);
        free(run->indices.items);
    }
    free(self->runs);
    return done;
}
