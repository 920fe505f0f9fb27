/* PLY files with faces, and perhaps normals, colours and textures. */
#include "base/geometry.h"
#include "formats/mesh_readers.h"
#include "formats/parallel_try.h"
#include "formats/ply.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define TEXTURE_COMMENT "TextureFile"
#define MOST_TEXTURES 1024
#define TASK_RECORDS ((size_t)64 * PLY_RECORDS_PER_MARK)
#define RUNS_PER_THREAD 4

/* A vertex, with what its face gives it. Corners that are equal as bytes become one vertex. */
typedef struct corner {
    uint32_t vertex;
    float uv[2];
    uint16_t color[4];
} corner;

typedef ARRAY(corner) corner_list;

typedef enum list_role {
    OTHER_LIST,
    VERTEX_LIST,
    UV_LIST,
} list_role;

typedef struct reading {
    ply_file ply;
    const plait_threads *threads;
    mesh_primitive primitive;
    mesh_model *model;
    plait_error *error;

    const ply_element *vertices;
    int positions[3];
    int normals[3];
    int colors[3];
    int uvs[2];
    float white;
    uint16_t color_words[256]; /* of whole values */
    bool vertices_have_uvs;

    const ply_element *faces;
    list_role roles[PLY_MAX_PROPERTIES];
    struct face_run *runs; /* of one round of tasks */
    int first_task;

    /* Only if faces are coloured or textured: the corners of each material, of which the first has no texture. */
    ARRAY(corner_list) groups;
    ARRAY(uint32_t) texture_materials;
    bool faces_have_colors;
    int face_colors[3];
    image_shelf images;
    int texture_number; /* the property, or -1 */
} reading;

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

static const char *const color_names[] = {"red", "green", "blue", NULL};

static uint16_t decode_color(double value, float white)
{
    return mesh_color_word(plait_srgb_decode((float)(value / white)));
}

/* Only vertices or only faces give colours. */
static bool find_white(reading *self, const ply_element *element, const int columns[3])
{
    if (!ply_find_white(&self->ply, element, columns, &self->white, self->error))
        return false;
    for (int value = 0; value < COUNT_OF(self->color_words); value++)
        self->color_words[value] = decode_color(value, self->white);
    return true;
}

static uint16_t color_word(const reading *self, double value)
{
    bool is_listed = value >= 0.0 && value <= UINT8_MAX && value == (int)value;
    return is_listed ? self->color_words[(int)value] : decode_color(value, self->white);
}

static int task_count(const ply_element *element)
{
    return (int)(round_up(element->count, TASK_RECORDS) / TASK_RECORDS);
}

/* Returns the record after the task's last, or 0 on failure. */
static size_t seek_task(const reading *self, const ply_element *element, int task, ply_cursor *cursor,
                        plait_error *error)
{
    size_t first = (size_t)task * TASK_RECORDS;
    size_t end = min_size(first + TASK_RECORDS, element->count);
    return ply_seek(cursor, &self->ply, element, first, end - first, error) ? end : 0;
}

/* The file counts from the bottom of the image. */
static void set_uv(float uv[2], float right, float up)
{
    uv[0] = isfinite(right) ? right : 0.0f;
    uv[1] = isfinite(up) ? 1.0f - up : 0.0f;
}

static bool find_uvs(const ply_element *element, int columns[2])
{
    static const char *const names[][3] = {
        {"s", "t"}, {"u", "v"}, {"texture_u", "texture_v"}, {"texture_s", "texture_t"}};
    for (int index = 0; index < COUNT_OF(names); index++)
        if (ply_require_properties(element, names[index], columns, NULL))
            return true;
    return false;
}

static bool read_vertex_run(void *context, int task, plait_error *error)
{
    const reading *self = context;
    ply_cursor cursor;
    double values[PLY_MAX_PROPERTIES];
    size_t end = seek_task(self, self->vertices, task, &cursor, error);
    for (size_t index = cursor.record; index < end; index++) {
        if (!ply_read_record(&cursor, values, error))
            return false;
        mesh_vertex *vertex = &self->model->vertices.items[index];
        for (int axis = 0; axis < 3; axis++) {
            self->model->positions.items[index].xyz[axis] = (float)values[self->positions[axis]];
            if (!isfinite((float)values[self->positions[axis]]))
                return fail(error, "vertex %zu is NaN or infinite", index);
            if (self->primitive.attributes & MESH_HAS_NORMALS && isfinite((float)values[self->normals[axis]]))
                vertex->normal[axis] = (float)values[self->normals[axis]];
            if (self->primitive.attributes & MESH_HAS_COLORS)
                vertex->color[axis] = color_word(self, values[self->colors[axis]]);
        }
        if (self->vertices_have_uvs)
            set_uv(vertex->uv[0], (float)values[self->uvs[0]], (float)values[self->uvs[1]]);
    }
    return end > 0;
}

static bool read_vertices(reading *self)
{
    const ply_element *element = self->vertices;
    if (!ply_require_properties(element, (const char *[]){"x", "y", "z", NULL}, self->positions, self->error) ||
        !mesh_add_vertices(self->model, element->count, self->error))
        return false;
    bool has_normals = ply_require_properties(element, (const char *[]){"nx", "ny", "nz", NULL}, self->normals, NULL);
    bool has_colors = ply_require_properties(element, color_names, self->colors, NULL);
    self->vertices_have_uvs = find_uvs(element, self->uvs);
    self->primitive.vertex_count = element->count;
    self->primitive.attributes = (has_normals ? MESH_HAS_NORMALS : 0) | (has_colors ? MESH_HAS_COLORS : 0);
    return (!has_colors || find_white(self, element, self->colors)) &&
           parallel_try(self->threads, task_count(element), read_vertex_run, self, self->error);
}

/* Exporters leave the names of textures that are long gone, so a missing one is no error. */
static bool add_texture(reading *self, const char *folder, const char *name)
{
    mesh_model *model = self->model;
    char *path = mesh_find_companion(folder, name);
    if (!path) {
        snprintf(model->note, sizeof model->note, "its texture \"%.200s\" is missing; put it beside this file", name);
        return array_push(&self->texture_materials, 0, self->error);
    }
    mesh_material material = mesh_plain_material(1.0f);
    bool done = mesh_add_image(model, &self->images, path, NULL, &material.maps[MESH_MAP_BASE].image, self->error) &&
                array_push(&self->texture_materials, (uint32_t)model->materials.count, self->error) &&
                array_push(&model->materials, material, self->error);
    free(path);
    return done;
}

static bool is_list_of(const ply_property *property, const char *start)
{
    return property->is_list && strncmp(property->name, start, strlen(start)) == 0;
}

static bool read_materials(reading *self, const ply_element *faces, const char *folder)
{
    bool has_colors = self->primitive.attributes & MESH_HAS_COLORS;
    self->faces_have_colors = !has_colors && ply_require_properties(faces, color_names, self->face_colors, NULL);
    self->texture_number = ply_find_property(faces, "texnumber");
    if ((self->faces_have_colors && !find_white(self, faces, self->face_colors)) ||
        !array_push(&self->model->materials, mesh_plain_material(has_colors || self->faces_have_colors ? 1.0f : 0.8f),
                    self->error))
        return false;
    bool has_uvs = self->vertices_have_uvs;
    for (size_t index = 0; index < faces->properties.count; index++) {
        const ply_property *list = &faces->properties.items[index];
        self->roles[index] = is_list_of(list, "vertex_ind") ? VERTEX_LIST
                             : is_list_of(list, "texcoord") ? UV_LIST
                                                            : OTHER_LIST;
        has_uvs |= self->roles[index] == UV_LIST;
    }
    for (size_t index = 0; has_uvs && index < self->ply.comments.count; index++) {
        char *name = self->ply.comments.items[index];
        if (strncasecmp(name, TEXTURE_COMMENT, strlen(TEXTURE_COMMENT)) != 0)
            continue;
        if (self->texture_materials.count == MOST_TEXTURES)
            return fail(self->error, "it names more textures than the limit of %d", MOST_TEXTURES);
        name += strlen(TEXTURE_COMMENT);
        for (char *end = name + strlen(name); end > name && strchr(" \t", end[-1]); end--)
            end[-1] = '\0';
        if (!add_texture(self, folder, name + strspn(name, " \t")))
            return false;
    }
    size_t material_count = self->model->materials.count;
    return (material_count == 1 && !self->faces_have_colors) ||
           array_extend(&self->groups, material_count, self->error);
}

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

static bool read_faces(reading *self)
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

static bool end_primitive(reading *self, mesh_primitive primitive)
{
    primitive.triangle_count = (self->model->indices.count - primitive.first_index) / 3;
    polygon_face_normals(self->model, &primitive);
    return primitive.triangle_count == 0 || array_push(&self->model->primitives, primitive, self->error);
}

/* `listed` has the vertices as the file lists them. */
static bool add_group(reading *self, const mesh_model *listed, int material)
{
    mesh_model *model = self->model;
    const corner_list *group = &self->groups.items[material];
    mesh_primitive primitive = {.triangle_count = group->count / 3,
                                .material = material,
                                .attributes =
                                    self->primitive.attributes | (self->faces_have_colors ? MESH_HAS_COLORS : 0)};
    const uint32_t *indices = polygon_weld_corners(model, &primitive, group->items, sizeof(corner), self->error);
    if (!indices)
        return false;
    for (size_t index = 0; index < group->count; index++) {
        const corner *source = &group->items[index];
        size_t place = primitive.first_vertex + indices[index];
        mesh_vertex *vertex = &model->vertices.items[place];
        model->positions.items[place] = listed->positions.items[source->vertex];
        memcpy(vertex->normal, listed->vertices.items[source->vertex].normal, sizeof vertex->normal);
        memcpy(vertex->uv[0], source->uv, sizeof source->uv);
        memcpy(vertex->color, source->color, sizeof source->color);
    }
    return end_primitive(self, primitive);
}

static bool add_groups(reading *self)
{
    mesh_model *model = self->model;
    mesh_model listed = {.positions = model->positions, .vertices = model->vertices};
    memset(&model->positions, 0, sizeof model->positions);
    memset(&model->vertices, 0, sizeof model->vertices);
    bool done = true;
    for (size_t material = 0; done && material < self->groups.count; material++)
        done = self->groups.items[material].count == 0 || add_group(self, &listed, (int)material);
    mesh_model_free(&listed);
    return done;
}

static bool read_mesh(reading *self, const char *folder)
{
    self->vertices = ply_find_element(&self->ply, "vertex");
    self->faces = ply_find_element(&self->ply, "face");
    if (!self->vertices || !self->faces || !self->faces->has_lists)
        return fail(self->error, "a PLY mesh needs \"vertex\" records, and \"face\" records that list their indices");
    if (!read_vertices(self) || !read_materials(self, self->faces, folder) ||
        !mesh_read_images(self->model, &self->images, self->threads, self->error) || !read_faces(self))
        return false;
    return (self->groups.count > 0 ? add_groups(self) : end_primitive(self, self->primitive)) &&
           mesh_place_all(self->model, self->error);
}

bool mesh_ply_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    reading self = {.threads = threads, .model = model, .error = error};
    char *folder = path_folder(path, error);
    bool done = folder && ply_open(bytes_of_file(&file), &self.ply, error) && ply_locate(&self.ply, error) &&
                read_mesh(&self, folder);
    ply_close(&self.ply);
    image_shelf_free(&self.images);
    for (size_t material = 0; material < self.groups.count; material++)
        free(self.groups.items[material].items);
    free(self.groups.items);
    free(self.texture_materials.items);
    free(folder);
    file_close(&file);
    return done;
}
