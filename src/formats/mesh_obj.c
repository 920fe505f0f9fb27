/* Wavefront OBJ. Faces are gathered by material, and corners that agree in all three indices become one vertex. */
#include "formats/mesh_readers.h"
#include "formats/obj_statements.h"
#include "formats/wavefront_text.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct entry {
    float values[3];
} entry;

typedef struct corner {
    uint32_t entries[OBJ_LIST_COUNT]; /* from 1; 0 if there is none */
} corner;

typedef ARRAY(corner) corner_list;

typedef struct reading {
    mesh_model *model;
    const char *folder;
    plait_error *error;
    const plait_threads *threads;
    ARRAY(entry) lists[OBJ_LIST_COUNT];
    ARRAY(entry) colors;       /* of the positions, up to the last that has one */
    ARRAY(corner_list) groups; /* for each material */
    ARRAY(corner) face;
    ARRAY(polygon_corner) polygon;
    ARRAY(uint32_t) order;
    json_t *names;
    image_shelf images;
    json_t *libraries;    /* the names in each, by its path */
    const json_t *latest; /* of those */
    size_t material;
    bool has_library;
} reading;

static const entry white = {{1.0f, 1.0f, 1.0f}};

/* A position may have a colour after it. */
static bool read_entry(reading *self, const obj_statement *read)
{
    /* A degenerate triangle's normal is often written as NaN. */
    if (read->count < (read->kind == OBJ_POSITION ? 3u : read->kind == OBJ_COORDINATES ? 1u : 0u))
        return fail(self->error, "\"%.32s\" is where a finite number should be", read->rest);
    const float *numbers = read->numbers;
    if (!array_push(&self->lists[read->kind], ((entry){{numbers[0], numbers[1], numbers[2]}}), self->error))
        return false;
    if (read->kind != OBJ_POSITION || read->count < 6)
        return true;
    while (self->colors.count + 1 < self->lists[OBJ_POSITION].count)
        if (!array_push(&self->colors, white, self->error))
            return false;
    return array_push(&self->colors, ((entry){{numbers[3], numbers[4], numbers[5]}}), self->error);
}

static inline bool resolve(const reading *self, const obj_corner *written, corner *result)
{
    static const char *const names[] = {"vertices", "texture coordinates", "normals"};
    for (int list = 0; list < OBJ_LIST_COUNT; list++) {
        long long index = written->indices[list];
        long long count = (long long)self->lists[list].count;
        if (index != OBJ_NO_INDEX && (index == 0 || index > count || index < -count))
            return fail(self->error, "index %lld is out of range: there are %lld %s so far", index, count, names[list]);
        result->entries[list] = (uint32_t)(index > 0 ? index : index == OBJ_NO_INDEX ? 0 : count + index + 1);
    }
    return true;
}

/* Replaces the last `count` corners by those of their triangles. */
static bool triangulate(reading *self, corner_list *group, size_t count)
{
    group->count -= count;
    self->face.count = 0;
    if (!array_append(&self->face, group->items + group->count, count, self->error) ||
        !array_reserve(&self->polygon, count, self->error) ||
        !array_resize(&self->order, 3 * (count - 2), self->error) ||
        !array_reserve(group, group->count + self->order.count, self->error))
        return false;
    for (size_t index = 0; index < count; index++) {
        const float *xyz = self->lists[OBJ_POSITION].items[self->face.items[index].entries[OBJ_POSITION] - 1].values;
        self->polygon.items[index] = (polygon_corner){{xyz[0], xyz[1], xyz[2]}, (uint32_t)index};
    }
    polygon_triangulate(self->polygon.items, count, self->order.items);
    for (size_t index = 0; index < self->order.count; index++)
        group->items[group->count++] = self->face.items[self->order.items[index]];
    return true;
}

static bool read_face(reading *self, const obj_statement *face, const obj_corner *corners)
{
    if (!array_extend(&self->groups, self->material + 1, self->error))
        return false;
    corner_list *group = &self->groups.items[self->material];
    if (!array_reserve(group, group->count + face->count, self->error))
        return false;
    for (size_t index = 0; index < face->count; index++)
        if (!resolve(self, &corners[index], &group->items[group->count++]))
            return false;
    if (face->is_broken)
        return fail(self->error, "\"%.32s\" is where an index should be", face->rest);
    if (face->count < 3)
        return fail(self->error, "a face needs 3 corners or more; the file may be cut off");
    return face->count == 3 || triangulate(self, group, face->count);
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
           mesh_read_images(self->model, &self->images, self->threads, self->error) &&
           (json_object_update(self->names, names) == 0 || fail(self->error, "out of memory"));
}

/* The line is one name that may have spaces, or several that have none. */
static bool read_libraries(reading *self, char *line)
{
    char *path = mesh_find_companion(&self->images, self->folder, line);
    bool whole = path != NULL;
    self->has_library = true;
    bool done = true;
    while (done && *line) {
        const char *name = whole ? line : take_word(&line);
        path = whole ? path : mesh_find_companion(&self->images, self->folder, name);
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

static bool read_line(void *context, const obj_statement *read, const obj_corner *corners)
{
    reading *self = context;
    if (read->kind < OBJ_LIST_COUNT)
        return read_entry(self, read);
    if (read->kind == OBJ_FACE)
        return read_face(self, read, corners);
    if (read->kind == OBJ_MATERIAL)
        use_material(self, read->rest);
    return read->kind != OBJ_LIBRARY || read_libraries(self, read->rest);
}

static bool add_primitive(reading *self, int material)
{
    mesh_model *model = self->model;
    const corner_list *group = &self->groups.items[material];
    mesh_primitive primitive = {.triangle_count = group->count / 3,
                                .material = material,
                                .attributes = self->colors.count ? MESH_HAS_COLORS : 0};
    const uint32_t *indices = polygon_weld_corners(model, &primitive, group->items, sizeof(corner), self->error);
    if (!indices)
        return false;
    for (size_t index = 0, filled = 0; index < group->count; index++) {
        if (indices[index] < filled)
            continue;
        filled++;
        const uint32_t *entries = group->items[index].entries;
        const float *position = self->lists[OBJ_POSITION].items[entries[OBJ_POSITION] - 1].values;
        mesh_vertex *vertex = &model->vertices.items[primitive.first_vertex + indices[index]];
        memcpy(&model->positions.items[primitive.first_vertex + indices[index]], position, sizeof(mesh_position));
        const entry *color =
            entries[OBJ_POSITION] <= self->colors.count ? &self->colors.items[entries[OBJ_POSITION] - 1] : NULL;
        for (int channel = 0; color && channel < 3; channel++)
            vertex->color[channel] = mesh_color_word(plait_srgb_decode(color->values[channel]));
        if (entries[OBJ_COORDINATES]) {
            vertex->uv[0][0] = self->lists[OBJ_COORDINATES].items[entries[OBJ_COORDINATES] - 1].values[0];
            vertex->uv[0][1] = 1.0f - self->lists[OBJ_COORDINATES].items[entries[OBJ_COORDINATES] - 1].values[1];
        }
        if (entries[OBJ_NORMAL]) {
            memcpy(vertex->normal, self->lists[OBJ_NORMAL].items[entries[OBJ_NORMAL] - 1].values,
                   sizeof vertex->normal);
            primitive.attributes |= MESH_HAS_NORMALS;
        }
    }
    polygon_face_normals(model, &primitive);
    return array_push(&model->primitives, primitive, self->error);
}

bool mesh_obj_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    char *folder = path_folder(path, error);
    reading self = {model, folder, error, threads, .names = json_object(), .libraries = json_object()};
    bool done = folder && array_push(&model->materials, mesh_plain_material(0.8f), error) &&
                obj_read_statements(path, threads, read_line, &self, error);
    if (done && self.colors.count)
        model->materials.items[0] = mesh_plain_material(1.0f);
    for (size_t material = 0; material < self.groups.count; material++) {
        done = done && (self.groups.items[material].count == 0 || add_primitive(&self, (int)material));
        free(self.groups.items[material].items);
    }
    for (int list = 0; list < OBJ_LIST_COUNT; list++)
        free(self.lists[list].items);
    free(self.colors.items);
    free(self.groups.items);
    free(self.face.items);
    free(self.polygon.items);
    free(self.order.items);
    free(folder);
    json_decref(self.names);
    image_shelf_free(&self.images);
    json_decref(self.libraries);
    return done && mesh_place_all(model, error);
}
