/* Stereo frames of a textured, rippled sheet that fills both eyes, so that every triangle is visible.
 *
 *     mesh_triangles DEVICES SIZE FRAMES TRIANGLES...
 */
#include "bench_support.h"

#include "renderers/mesh/mesh_asset.h"
#include "renderers/mesh/mesh_renderer.h"
#include "scene/scene.h"

enum {
    TEXTURE_SIZE = 2048,
    WARM_UP_FRAMES = 4,
};

static bool make_sheet(int side, mesh_model *model, plait_error *error)
{
    size_t count = (size_t)(side + 1) * (size_t)(side + 1);
    mesh_material material = mesh_default_material();
    material.metallic = 0.0f;
    material.roughness = 0.5f;
    material.maps[MESH_MAP_BASE].image = 0;
    mesh_primitive primitive = {
        .vertex_count = count, .triangle_count = 2 * (size_t)side * (size_t)side, .attributes = MESH_HAS_NORMALS};
    if (!mesh_add_vertices(model, count, error) || !array_extend(&model->images, 1, error) ||
        !array_push(&model->materials, material, error) || !array_push(&model->primitives, primitive, error))
        return false;
    mesh_image *image = model->images.items;
    *image = (mesh_image){allocate(TEXTURE_SIZE, TEXTURE_SIZE * sizeof(uint32_t), error), TEXTURE_SIZE, TEXTURE_SIZE};
    for (uint32_t index = 0; image->texels && index < TEXTURE_SIZE * TEXTURE_SIZE; index++)
        image->texels[index] = index * 0x9e3779b1u;
    for (int y = 0; y <= side; y++)
        for (int x = 0; x <= side; x++) {
            uint32_t index = (uint32_t)(y * (side + 1) + x);
            float u = (float)x / (float)side;
            float v = (float)y / (float)side;
            model->positions.items[index] =
                (mesh_position){{1.88f * u - 0.94f, 1.88f * v - 0.94f, 0.01f * sinf(40.0f * u) * sinf(40.0f * v)}};
            model->vertices.items[index] = (mesh_vertex){
                {-0.21f * cosf(40.0f * u) * sinf(40.0f * v), -0.21f * sinf(40.0f * u) * cosf(40.0f * v), 1.0f},
                {{u, v}}};
            uint32_t above = index + (uint32_t)side + 1;
            const uint32_t cell[6] = {index, index + 1, above + 1, index, above + 1, above};
            if (x < side && y < side && !array_append(&model->indices, cell, 6, error))
                return false;
        }
    return image->texels && mesh_place_all(model, error);
}

static bool load_sheet(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    mesh_model model = {0};
    if (make_sheet(*(const int *)user, &model, error))
        return mesh_load_model(load, &model, asset, error);
    mesh_model_free(&model);
    return false;
}

/* The head moves sideways, and never so far that the sheet leaves an eye. */
static float median_ms(plait_scene *scene, plait_engine *engine, int size, int frame_count, bool live, bool sun_moves)
{
    plait_error error;
    float *times = allocate((size_t)frame_count, sizeof *times, &error);
    require(times, &error);
    for (int number = -WARM_UP_FRAMES; number < frame_count; number++) {
        float sway = 0.01f * sinf(0.3f * (float)number);
        plait_view views[2];
        for (int eye = 0; eye < 2; eye++)
            views[eye] = (plait_view){{sway + ((float)eye - 0.5f) * PLAIT_EYE_DISTANCE, 0.0f, 1.0f},
                                      .tangents = {-1, 1, -1, 1},
                                      .width = size,
                                      .height = size};
        if (sun_moves)
            memcpy(scene->lights.sun_direction, (float[]){0.6f * sinf(0.5f + sway), 0.6f * cosf(0.5f + sway), 0.8f},
                   3 * sizeof(float));
        plait_frame frame;
        require(plait_render(engine, &(plait_frame_desc){views, 2, .quality = 1.0f, .budget_ms = live ? 1e4 : 0.0},
                             &frame, &error),
                &error);
        times[number < 0 ? 0 : number] = (float)frame.frame_ms;
    }
    float median = summarise(times, frame_count).median;
    free(times);
    return median;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        mesh_settings settings;
        bool live;
        bool sun_moves;
    } cases[] = {
        {"shaded", {1}},
        {"live", {5, 2048, true}, true},
        {"live, moving sun", {5, 2048, true}, true, true},
        {"still", {5, 2048, true}},
    };
    if (count < 5) {
        fprintf(stderr, "usage: mesh_triangles DEVICES SIZE FRAMES TRIANGLES...\n");
        return 2;
    }
    for (int next = 4; next < count; next++) {
        plait_error error;
        int side = (int)ceil(sqrt(0.5 * strtod(arguments[next], NULL)));
        plait_renderer renderer = mesh_renderer;
        renderer.name = "sheet";
        renderer.user = &side;
        renderer.load = load_sheet;
        plait_scene *scene = load_scene(NULL, false);
        double start_ms = clock_ms();
        require(plait_scene_add_renderer(scene, &renderer, &error) &&
                    plait_scene_add(scene, &(plait_element_desc){.renderer = "sheet"}, &error) >= 0,
                &error);
        printf("%d triangles, built in %.0f ms", 2 * side * side, clock_ms() - start_ms);
        for (int index = 0; index < COUNT_OF(cases); index++) {
            /* In place of loading it again with other options. */
            ((mesh_asset *)scene->assets.items[0]->loaded.data)->settings = cases[index].settings;
            plait_engine *engine =
                plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = arguments[1]}, &error);
            require(engine, &error);
            printf("; %s %.2f ms", cases[index].name,
                   median_ms(scene, engine, (int)strtol(arguments[2], NULL, 10), (int)strtol(arguments[3], NULL, 10),
                             cases[index].live, cases[index].sun_moves));
            plait_engine_destroy(engine);
        }
        printf("\n");
        plait_scene_destroy(scene);
    }
    return 0;
}
