/* Wavefront OBJ. Faces are gathered by material, and corners that agree in all three indices become one vertex. */
#include "formats/mesh_readers.h"
#include "formats/wavefront_text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    POSITIONS,
    COORDINATES,
    NORMALS,
    LIST_COUNT,
};

typedef struct entry {
    float values[6]; /* a position may have a colour after it */
} entry;

typedef struct corner {
    uint32_t entries[LIST_COUNT]; /* from 1; 0 if there is none */
} corner;

typedef ARRAY(corner) corner_list;

typedef struct reading {
    mesh_model *model;
    const char *folder;
    plait_error *error;
    ARRAY(entry) lists[LIST_COUNT];
    ARRAY(corner_list) groups; /* for each material */
    ARRAY(corner) face;
    ARRAY(polygon_corner) polygon;
    ARRAY(uint32_t) order;
    json_t *names;
    image_shelf images;
    json_t *libraries;    /* the names in each, by its path */
    const json_t *latest; /* of those */
    size_t material;
    bool has_colors;
    bool has_library;
} reading;

static bool read_entry(reading *self, int list, char *line)
{
    entry read = {{0.0f, 0.0f, 0.0f, 1.0f, 1.0f, 1.0f}};
    int count = take_numbers(&line, 6, read.values);
    /* A degenerate triangle's normal is often written as NaN. */
    if (count < (list == POSITIONS ? 3 : list == COORDINATES ? 1 : 0))
        return fail(self->error, "\"%.32s\" is where a finite number should be", line);
    if (count < 6)
        read.values[3] = read.values[4] = read.values[5] = 1.0f;
    self->has_colors |= list == POSITIONS && count == 6;
    return array_push(&self->lists[list], read, self->error);
}

static bool read_corner(reading *self, char **line, corner *result)
{
    static const char *const names[] = {"vertices", "texture coordinates", "normals"};
    *result = (corner){0};
    for (int list = 0; list < LIST_COUNT && (list == 0 || **line == '/'); list++) {
        *line += list > 0;
        if (list > 0 && (uint8_t) * *line <= '/' && **line != '-')
            continue;
        char *start = *line;
        long long index = strtoll(start, line, 10);
        long long count = (long long)self->lists[list].count;
        if (*line == start)
            return fail(self->error, "\"%.32s\" is where an index should be", start);
        if (index == 0 || index > count || index < -count)
            return fail(self->error, "index %lld is out of range: there are %lld %s so far", index, count, names[list]);
        result->entries[list] = (uint32_t)(index > 0 ? index : count + index + 1);
    }
    *line = skip_blanks(*line);
    return true;
}

static bool read_face(reading *self, char *line)
{
    size_t count = 0;
    for (; *line && *line != '#'; count++) {
        if (!array_reserve(&self->face, count + 1, self->error) ||
            !array_reserve(&self->polygon, count + 1, self->error) ||
            !read_corner(self, &line, &self->face.items[count]))
            return false;
        const entry *position = &self->lists[POSITIONS].items[self->face.items[count].entries[POSITIONS] - 1];
        self->polygon.items[count] =
            (polygon_corner){{position->values[0], position->values[1], position->values[2]}, (uint32_t)count};
    }
    if (count < 3)
        return fail(self->error, "a face needs 3 corners or more; the file may be cut off");
    if (!array_resize(&self->order, 3 * (count - 2), self->error) ||
        !array_extend(&self->groups, self->material + 1, self->error))
        return false;
    polygon_triangulate(self->polygon.items, count, self->order.items);
    for (size_t index = 0; index < self->order.count; index++)
        if (!array_push(&self->groups.items[self->material], self->face.items[self->order.items[index]], self->error))
            return false;
    return true;
}

/* Files that were joined from many name their library again for each object. */
static bool read_library(reading *self, const char *path)
{
    self->latest = json_object_get(self->libraries, path);
    if (self->latest)
        return true;
    json_t *names = json_object();
    if (json_object_set_new_nocheck(self->libraries, path, names) != 0)
        return fail(self->error, "out of memory");
    self->latest = names;
    return mesh_mtl_read(path, self->model, names, &self->images, self->error) &&
           (json_object_update(self->names, names) == 0 || fail(self->error, "out of memory"));
}

/* The line is one name that may have spaces, or several that have none. */
static bool read_libraries(reading *self, char *line)
{
    char *path = mesh_find_companion(self->folder, line);
    bool whole = path != NULL;
    self->has_library = true;
    bool done = true;
    while (done && *line) {
        const char *name = whole ? line : take_word(&line);
        path = whole ? path : mesh_find_companion(self->folder, name);
        if (path)
            done = read_library(self, path);
        else
            snprintf(self->model->note, sizeof self->model->note,
                     "its materials, \"%.200s\", are missing, so it is drawn grey", name);
        free(path);
        if (whole)
            return done;
    }
    if (whole)
        free(path);
    return done;
}

static void use_material(reading *self, const char *name)
{
    const json_t *found = json_object_get(self->latest, name);
    self->material = (size_t)json_integer_value(found ? found : json_object_get(self->names, name));
    if (self->material == 0 && self->has_library && !self->model->note[0])
        snprintf(self->model->note, sizeof self->model->note,
                 "its material \"%.200s\" is in none of its MTL files, so that is drawn grey", name);
}

static bool read_line(reading *self, char *line)
{
    static const char *const keys[] = {"v", "vt", "vn"};
    const char *key = take_word(&line);
    for (int list = 0; list < LIST_COUNT; list++)
        if (strcmp(key, keys[list]) == 0)
            return read_entry(self, list, line);
    if (strcmp(key, "f") == 0)
        return read_face(self, line);
    if (strcmp(key, "usemtl") == 0)
        use_material(self, line);
    return strcmp(key, "mtllib") != 0 || read_libraries(self, line);
}

static bool add_primitive(reading *self, int material)
{
    mesh_model *model = self->model;
    const corner_list *group = &self->groups.items[material];
    mesh_primitive primitive = {
        .triangle_count = group->count / 3, .material = material, .attributes = self->has_colors ? MESH_HAS_COLORS : 0};
    const uint32_t *indices = polygon_weld_corners(model, &primitive, group->items, sizeof(corner), self->error);
    if (!indices)
        return false;
    for (size_t index = 0; index < group->count; index++) {
        const uint32_t *entries = group->items[index].entries;
        const float *position = self->lists[POSITIONS].items[entries[POSITIONS] - 1].values;
        mesh_vertex *vertex = &model->vertices.items[primitive.first_vertex + indices[index]];
        memcpy(&model->positions.items[primitive.first_vertex + indices[index]], position, sizeof(mesh_position));
        for (int channel = 0; self->has_colors && channel < 3; channel++)
            vertex->color[channel] = mesh_color_word(plait_srgb_decode(position[3 + channel]));
        if (entries[COORDINATES]) {
            vertex->uv[0][0] = self->lists[COORDINATES].items[entries[COORDINATES] - 1].values[0];
            vertex->uv[0][1] = 1.0f - self->lists[COORDINATES].items[entries[COORDINATES] - 1].values[1];
        }
        if (entries[NORMALS]) {
            memcpy(vertex->normal, self->lists[NORMALS].items[entries[NORMALS] - 1].values, sizeof vertex->normal);
            primitive.attributes |= MESH_HAS_NORMALS;
        }
    }
    polygon_face_normals(model, &primitive);
    return array_push(&model->primitives, primitive, self->error);
}

bool mesh_obj_read(const char *path, mesh_model *model, plait_error *error)
{
    size_t size;
    char *text = file_read_all(path, SIZE_MAX / 2, &size, error);
    char *folder = text ? path_folder(path, error) : NULL;
    reading self = {model, folder, error, .names = json_object(), .libraries = json_object()};
    bool done = folder && array_push(&model->materials, mesh_plain_material(0.8f), error) &&
                (strlen(text) == size || fail(error, "it is not text in UTF-8, as an OBJ file is"));
    char *next = done ? skip_byte_order_mark(text) : NULL;
    size_t number = 1;
    for (char *line; done && (line = take_line(&next)); number++)
        done = read_line(&self, line) || fail_in(error, "line %zu", number);
    free(text);
    if (done && self.has_colors)
        model->materials.items[0] = mesh_plain_material(1.0f);
    for (size_t material = 0; material < self.groups.count; material++) {
        done = done && (self.groups.items[material].count == 0 || add_primitive(&self, (int)material));
        free(self.groups.items[material].items);
    }
    for (int list = 0; list < LIST_COUNT; list++)
        free(self.lists[list].items);
    free(self.groups.items);
    free(self.face.items);
    free(self.polygon.items);
    free(self.order.items);
    free(folder);
    json_decref(self.names);
    json_decref(self.images.seen);
    json_decref(self.libraries);
    return done && mesh_place_all(model, error);
}
