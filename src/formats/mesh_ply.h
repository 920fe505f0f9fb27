/* What the two halves of the PLY mesh reader share. */
#pragma once

#include "formats/mesh_readers.h"
#include "formats/ply.h"

#define TASK_RECORDS ((size_t)64 * PLY_RECORDS_PER_MARK)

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

static inline uint16_t decode_color(double value, float white)
{
    return mesh_color_word(plait_srgb_decode((float)(value / white)));
}

static inline uint16_t color_word(const reading *self, double value)
{
    bool is_listed = value >= 0.0 && value <= UINT8_MAX && value == (int)value;
    return is_listed ? self->color_words[(int)value] : decode_color(value, self->white);
}

static inline int task_count(const ply_element *element)
{
    return (int)(round_up(element->count, TASK_RECORDS) / TASK_RECORDS);
}

/* Returns the record after the task's last, or 0 on failure. */
static inline size_t seek_task(const reading *self, const ply_element *element, int task, ply_cursor *cursor,
                               plait_error *error)
{
    size_t first = (size_t)task * TASK_RECORDS;
    size_t end = min_size(first + TASK_RECORDS, element->count);
    return ply_seek(cursor, &self->ply, element, first, end - first, error) ? end : 0;
}

/* The file counts from the bottom of the image. */
static inline void set_uv(float uv[2], float right, float up)
{
    uv[0] = isfinite(right) ? right : 0.0f;
    uv[1] = isfinite(up) ? 1.0f - up : 0.0f;
}

/* Into the groups if there are any, and otherwise into the model's indices. */
bool mesh_ply_read_faces(reading *self);
