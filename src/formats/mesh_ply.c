/* PLY files with faces, and perhaps normals, colours and textures. */
#include "formats/mesh_readers.h"
#include "formats/ply.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define TEXTURE_COMMENT "TextureFile"
#define MOST_TEXTURES 1024

/* A vertex, with what its face gives it. Corners that are equal as bytes become one vertex. */
typedef struct corner {
    uint32_t vertex;
    float uv[2];
    uint16_t color[4];
} corner;

typedef ARRAY(corner) corner_list;

typedef struct reading {
    ply_file ply;
    ply_cursor cursor;
    mesh_primitive primitive;
    mesh_model *model;
    plait_error *error;
    bool vertices_have_uvs;

    /* Only if faces are coloured or textured: the corners of each material, of which the first has no texture. */
    ARRAY(corner_list) groups;
    ARRAY(uint32_t) texture_materials;
    bool faces_have_colors;
    int face_colors[3];
    float face_white;
    image_shelf images;
    int texture_number; /* the property, or -1 */

    /* The face in hand. */
    double values[PLY_MAX_PROPERTIES];
    ARRAY(uint32_t) face_vertices;
    ARRAY(float) face_uvs;
    ARRAY(polygon_corner) polygon;
    ARRAY(uint32_t) order;
} reading;

static const char *const color_names[] = {"red", "green", "blue", NULL};

static uint16_t color_word(double value, float white)
{
    return mesh_color_word(plait_srgb_decode((float)(value / white)));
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

static bool read_vertices(reading *self, const ply_element *element)
{
    int positions[3];
    int normals[3];
    int colors[3];
    int uvs[2];
    if (!ply_require_properties(element, (const char *[]){"x", "y", "z", NULL}, positions, self->error) ||
        !mesh_add_vertices(self->model, element->count, self->error) ||
        !ply_seek(&self->cursor, &self->ply, element, 0, element->count, self->error))
        return false;
    bool has_normals = ply_require_properties(element, (const char *[]){"nx", "ny", "nz", NULL}, normals, NULL);
    bool has_colors = ply_require_properties(element, color_names, colors, NULL);
    self->vertices_have_uvs = find_uvs(element, uvs);
    float white = 1.0f;
    if (has_colors && !ply_find_white(&self->ply, element, colors, &white, self->error))
        return false;
    self->primitive.vertex_count = element->count;
    self->primitive.attributes = (has_normals ? MESH_HAS_NORMALS : 0) | (has_colors ? MESH_HAS_COLORS : 0);
    double *values = self->values;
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
                vertex->color[axis] = color_word(values[colors[axis]], white);
        }
        if (self->vertices_have_uvs)
            set_uv(vertex->uv[0], (float)values[uvs[0]], (float)values[uvs[1]]);
    }
    return true;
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
    if ((self->faces_have_colors &&
         !ply_find_white(&self->ply, faces, self->face_colors, &self->face_white, self->error)) ||
        !array_push(&self->model->materials, mesh_plain_material(has_colors || self->faces_have_colors ? 1.0f : 0.8f),
                    self->error))
        return false;
    bool has_uvs = self->vertices_have_uvs;
    for (size_t index = 0; index < faces->properties.count; index++)
        has_uvs |= is_list_of(&faces->properties.items[index], "texcoord");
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
static bool read_list(reading *self, const ply_property *list, size_t length)
{
    bool are_vertices = is_list_of(list, "vertex_ind");
    bool are_uvs = is_list_of(list, "texcoord");
    size_t vertex_count = self->model->positions.count;
    if ((are_vertices && !array_resize(&self->face_vertices, length, self->error)) ||
        (are_uvs && !array_resize(&self->face_uvs, length, self->error)))
        return false;
    for (size_t item = 0; item < length; item++) {
        double value;
        if (!ply_read_value(&self->cursor, list->type, &value, self->error))
            return false;
        if (are_vertices && !(value >= 0.0 && value < (double)vertex_count))
            return fail(self->error, "index %.0f is out of range: there are %zu vertices", value, vertex_count);
        if (are_vertices)
            self->face_vertices.items[item] = (uint32_t)value;
        if (are_uvs)
            self->face_uvs.items[item] = (float)value;
    }
    return true;
}

/* Into `order`, as places in the face. */
static bool triangulate(reading *self)
{
    size_t count = self->face_vertices.count;
    if (!array_resize(&self->polygon, count, self->error) || !array_resize(&self->order, 3 * (count - 2), self->error))
        return false;
    for (uint32_t place = 0; place < count; place++) {
        polygon_corner *next = &self->polygon.items[place];
        next->index = place;
        memcpy(next->xyz, &self->model->positions.items[self->face_vertices.items[place]], sizeof next->xyz);
    }
    polygon_triangulate(self->polygon.items, count, self->order.items);
    return true;
}

/* A texture takes the place of colours, which exporters sample from it. */
static bool add_corners(reading *self)
{
    bool has_uvs = self->face_uvs.count == 2 * self->face_vertices.count;
    double texture = self->texture_number >= 0 ? self->values[self->texture_number] : 0.0;
    bool is_textured =
        (has_uvs || self->vertices_have_uvs) && texture >= 0.0 && texture < (double)self->texture_materials.count;
    uint32_t material = is_textured ? self->texture_materials.items[(size_t)texture] : 0;
    corner made = {.color = {UINT16_MAX, UINT16_MAX, UINT16_MAX, UINT16_MAX}};
    for (int channel = 0; material == 0 && self->faces_have_colors && channel < 3; channel++)
        made.color[channel] = color_word(self->values[self->face_colors[channel]], self->face_white);
    for (size_t index = 0; index < self->order.count; index++) {
        size_t place = self->order.items[index];
        made.vertex = self->face_vertices.items[place];
        const mesh_vertex *vertex = &self->model->vertices.items[made.vertex];
        if (material == 0 && !self->faces_have_colors)
            memcpy(made.color, vertex->color, sizeof made.color);
        if (material > 0 && has_uvs)
            set_uv(made.uv, self->face_uvs.items[2 * place], self->face_uvs.items[2 * place + 1]);
        else if (material > 0)
            memcpy(made.uv, vertex->uv[0], sizeof made.uv);
        if (!array_push(&self->groups.items[material], made, self->error))
            return false;
    }
    return true;
}

static bool read_face(reading *self, const ply_element *element)
{
    for (size_t index = 0; index < element->properties.count; index++) {
        const ply_property *property = &element->properties.items[index];
        double *value = &self->values[index];
        if (!ply_read_value(&self->cursor, property->is_list ? property->length_type : property->type, value,
                            self->error) ||
            (property->is_list && !read_list(self, property, (size_t)*value)))
            return false;
    }
    if (self->face_vertices.count < 3)
        return true;
    if (!triangulate(self))
        return false;
    if (self->groups.count > 0)
        return add_corners(self);
    for (size_t index = 0; index < self->order.count; index++)
        self->order.items[index] = self->face_vertices.items[self->order.items[index]];
    return array_append(&self->model->indices, self->order.items, self->order.count, self->error);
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
    const ply_element *vertices = ply_find_element(&self->ply, "vertex");
    const ply_element *faces = ply_find_element(&self->ply, "face");
    if (!vertices || !faces || !faces->has_lists)
        return fail(self->error, "a PLY mesh needs \"vertex\" records, and \"face\" records that list their indices");
    if (!read_vertices(self, vertices) || !read_materials(self, faces, folder) ||
        !ply_seek(&self->cursor, &self->ply, faces, 0, faces->count, self->error))
        return false;
    for (; self->cursor.record < faces->count; self->cursor.record++)
        if (!read_face(self, faces))
            return fail_in(self->error, "face %zu", self->cursor.record);
    return (self->groups.count > 0 ? add_groups(self) : end_primitive(self, self->primitive)) &&
           mesh_place_all(self->model, self->error);
}

bool mesh_ply_read(const char *path, mesh_model *model, plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    reading self = {.model = model, .error = error};
    char *folder = path_folder(path, error);
    bool done = folder && ply_open(bytes_of_file(&file), &self.ply, error) && ply_locate(&self.ply, error) &&
                read_mesh(&self, folder);
    ply_close(&self.ply);
    json_decref(self.images.seen);
    for (size_t material = 0; material < self.groups.count; material++)
        free(self.groups.items[material].items);
    void *const lists[] = {self.groups.items,
                           self.texture_materials.items,
                           self.face_vertices.items,
                           self.face_uvs.items,
                           self.polygon.items,
                           self.order.items,
                           folder};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    file_close(&file);
    return done;
}
