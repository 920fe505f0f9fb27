#include "engine/shadows.h"

#include <stdlib.h>

static bool add_caster(shadow_lists *self, const plait_element *element, const plait_shadow *cast, plait_error *error)
{
    int count = min_int(cast->ball_count, PLAIT_SHADOW_BALLS);
    shadow_caster caster = {.strength = plait_clamp(cast->strength, 0.0f, 1.0f), .first_ball = (int)self->balls.count};
    memcpy(caster.above_floor, element->to_object[1], sizeof caster.above_floor);
    caster.above_floor[3] -= cast->floor;
    float scale = cbrtf(fabsf(affine_determinant(element->to_world)));
    for (int index = 0; index < count; index++) {
        const plait_ball *given = &cast->balls[index];
        vector3 center = vector_load(given->center);
        plait_ball ball = {.radius = given->radius * scale, .extent = plait_max(given->extent * scale, 1e-12f)};
        affine_point(element->to_world, given->center, ball.center);
        caster.center = vector_add_scaled(caster.center, vector_move(element->to_world, center), 1.0f / (float)count);
        bool is_cropped = false;
        for (int axis = 0; axis < 3; axis++)
            is_cropped |=
                given->center[axis] < element->crop.min[axis] || given->center[axis] > element->crop.max[axis];
        if (!is_cropped && !array_push(&self->balls, ball, error))
            return false;
    }
    caster.end_ball = (int)self->balls.count;
    for (int index = caster.first_ball; index < caster.end_ball; index++) {
        plait_ball ball = self->balls.items[index];
        caster.radius =
            plait_max(vector_length(vector_subtract(vector_load(ball.center), caster.center)) + shadow_ball_reach(ball),
                      caster.radius);
    }
    return array_push(&self->casters, caster, error);
}

static bool gather(shadow_lists *self, const plait_scene *scene, plait_error *error)
{
    self->casters.count = self->balls.count = 0;
    for (size_t index = 0; index < scene->layers.count; index++) {
        const scene_layer *layer = scene->layers.items[index];
        const plait_renderer *renderer = &layer->renderer->callbacks;
        for (size_t member = 0; renderer->shadow && member < layer->elements.count; member++) {
            const scene_element *element = &scene->elements.items[layer->elements.items[member]];
            plait_shadow cast;
            if (element->visible && renderer->shadow(&element->public, &cast) &&
                !add_caster(self, &element->public, &cast, error))
                return false;
        }
    }
    return true;
}

typedef struct cpu_pass {
    const shadow_pass *pass;
    plait_simd simd;
} cpu_pass;

static void shade_row(void *context, int row, int thread)
{
    (void)thread;
    const cpu_pass *work = context;
    SIMD_PICK(shadow_row, work->simd)(work->pass, work->pass->image.rect.y + row);
}

bool shadows_cast(shadow_lists *self, const plait_scene *scene, const frame_setup *setup, const device *display,
                  const plait_image *images, plait_error *error)
{
    if (!gather(self, scene, error))
        return false;
    host_list lists[] = {{self->casters.items, self->casters.count * sizeof(shadow_caster)},
                         {self->balls.items, self->balls.count * sizeof(plait_ball)}};
    if (!list_upload_run(&self->upload, display, lists, COUNT_OF(lists), error))
        return false;
    for (int view = 0; self->balls.count > 0 && view < setup->view_count; view++) {
        shadow_pass pass = {images[view],   setup->cameras[view], vector_load(setup->lights.sun_direction),
                            lists[0].items, lists[1].items,       (int)self->casters.count};
        if (device_is_cpu(display))
            plait_parallel_for(display->threads, pass.image.rect.height, shade_row,
                               &(cpu_pass){&pass, display->public.simd});
        else
            ON_CUDA(launch_shadow_pass(&pass, display->public.stream));
    }
    return true;
}

void shadows_free(shadow_lists *self)
{
    free(self->casters.items);
    free(self->balls.items);
    list_upload_free(&self->upload);
}
