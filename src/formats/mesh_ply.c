/* PLY files with faces, and perhaps normals, colours and textures. */
#include "formats/mesh_ply.h"

#include "base/parallel_try.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define TEXTURE_COMMENT "TextureFile"
#define MOST_TEXTURES 1024

/* Only vertices or only faces give colours. */
static bool find_white(reading *self, const ply_element *element, const int columns[3])
{
    if (!ply_find_white(&self->ply, element, columns, &self->white, self->error))
        return false;
    for (int value = 0; value < COUNT_OF(self->color_words); value++)
        self->color_words[value] = decode_color(value, self->white);
    return true;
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
    bool has_colors = ply_find_colors(element, self->colors);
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
    char *path = mesh_find_companion(&self->images, folder, name);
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

static list_role role_of(const ply_property *list)
{
    return is_list_of(list, "vertex_ind") ? VERTEX_LIST : is_list_of(list, "texcoord") ? UV_LIST : OTHER_LIST;
}

static bool read_materials(reading *self, const ply_element *faces, const char *folder)
{
    bool has_colors = self->primitive.attributes & MESH_HAS_COLORS;
    self->faces_have_colors = !has_colors && ply_find_colors(faces, self->face_colors);
    self->texture_number = ply_find_property(faces, "texnumber");
    if ((self->faces_have_colors && !find_white(self, faces, self->face_colors)) ||
        !array_push(&self->model->materials, mesh_plain_material(has_colors || self->faces_have_colors ? 1.0f : 0.8f),
                    self->error))
        return false;
    bool has_uvs = self->vertices_have_uvs;
    for (size_t index = 0; index < faces->properties.count; index++) {
        self->roles[index] = role_of(&faces->properties.items[index]);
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

static bool lists_vertices(const ply_element *faces)
{
    for (size_t index = 0; index < faces->properties.count; index++)
        if (role_of(&faces->properties.items[index]) == VERTEX_LIST)
            return true;
    return false;
}

static bool read_mesh(reading *self, const char *folder)
{
    self->vertices = ply_find_element(&self->ply, "vertex");
    self->faces = ply_find_element(&self->ply, "face");
    if (!self->vertices || !self->faces || !lists_vertices(self->faces))
        return fail(
            self->error,
            "a PLY mesh needs \"vertex\" records, and \"face\" records that list their indices in \"vertex_indices\"");
    if (!read_vertices(self) || !read_materials(self, self->faces, folder) ||
        !mesh_read_images(self->model, &self->images, self->threads, self->error) || !mesh_ply_read_faces(self))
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
