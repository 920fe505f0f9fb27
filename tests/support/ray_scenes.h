/* Generated models, for the ray tracer's tests. */
#pragma once

#include "support/mesh_scenes.h"

#include "base/vector.h"
#include "scene/scene.h"

/* Triangles as lists of corners. Free its items. */
typedef ARRAY(vector3) test_soup;

static inline void add_triangle(test_soup *soup, vector3 a, vector3 b, vector3 c)
{
    plait_error error;
    assert_ok(array_append(soup, ((vector3[]){a, b, c}), 3, &error), error);
}

/* A closed cube of 12 * cells^2 triangles that face out, from -1 to 1. `roundness` pulls it towards the unit ball. */
static inline test_soup closed_soup(int cells, float roundness)
{
    test_soup soup = {0};
    for (int index = 0; index < 6 * cells * cells; index++) {
        int face = index / (cells * cells);
        vector3 corners[4];
        for (int corner = 0; corner < 4; corner++) {
            const int steps[2] = {index % cells + corner % 2, index / cells % cells + corner / 2};
            float point[3];
            point[face % 3] = face < 3 ? 1.0f : -1.0f;
            for (int side = 0; side < 2; side++)
                point[(face + 1 + side) % 3] = 2.0f * (float)steps[side ^ (face >= 3)] / (float)cells - 1.0f;
            corners[corner] = vector_mix(vector_load(point), vector_normalize(vector_load(point)), roundness);
        }
        add_triangle(&soup, corners[0], corners[1], corners[3]);
        add_triangle(&soup, corners[0], corners[3], corners[2]);
    }
    return soup;
}

/* Takes the soup, which is the first accessor. `more` may be NULL. */
static inline test_path soup_file(const char *name, const char *members, test_soup soup, const test_accessor *more)
{
    test_accessor accessors[8] = {{"VEC3", (int)soup.count, &soup.items->x}};
    for (int index = 0; more && more[index].type; index++)
        accessors[index + 1] = more[index];
    test_path path = scratch_model(name, members, accessors);
    free(soup.items);
    return path;
}

static inline int add_traced(plait_scene *scene, test_path path, const char *options, plait_placement placement)
{
    plait_error error;
    int index =
        plait_scene_add(scene, &(plait_element_desc){path.text, "raytrace", options, .placement = placement}, &error);
    assert_ok(index >= 0, error);
    return index;
}

static inline plait_scene *traced_scene(test_path path, const char *options)
{
    plait_scene *scene = empty_scene();
    add_traced(scene, path, options, (plait_placement){0});
    return scene;
}

/* An OBJ file of the soup, which it takes, in one material of these MTL statements. */
static __attribute__((noinline, unused)) test_path soup_obj(const char *name, test_soup soup, const char *statements)
{
    char text[512];
    char library[64];
    snprintf(library, sizeof library, "%s.mtl", name);
    snprintf(text, sizeof text, "newmtl only\n%s\n", statements);
    scratch_text(library, text);
    test_path path = scratch_path(name);
    FILE *stream = fopen(path.text, "w");
    assert_non_null(stream);
    fprintf(stream, "mtllib %s\nusemtl only\n", library);
    for (size_t index = 0; index < soup.count; index++)
        fprintf(stream, "v %.9g %.9g %.9g\n%s", soup.items[index].x, soup.items[index].y, soup.items[index].z,
                index % 3 == 2 ? "f -3 -2 -1\n" : "");
    fclose(stream);
    free(soup.items);
    return path;
}

/* From -1 to 1 in the plane z = 0, facing +Z. */
static inline test_soup square_soup(void)
{
    test_soup soup = {0};
    add_triangle(&soup, vector_make(-1, -1, 0), vector_make(1, -1, 0), vector_make(1, 1, 0));
    add_triangle(&soup, vector_make(-1, -1, 0), vector_make(1, 1, 0), vector_make(-1, 1, 0));
    return soup;
}
