#include "layer/reproject.h"

#include "layer/pixel_pass.h"

static void pixels_to_pixels(const plait_camera *from, const plait_camera *to, float matrix[3][4])
{
    const float unproject[3][4] = {{1.0f / from->focal[0], 0.0f, -from->center[0] / from->focal[0]},
                                   {0.0f, 1.0f / from->focal[1], -from->center[1] / from->focal[1]},
                                   {0.0f, 0.0f, 1.0f}};
    const float project[3][4] = {
        {to->focal[0], 0.0f, to->center[0]}, {0.0f, to->focal[1], to->center[1]}, {0.0f, 0.0f, 1.0f}};
    float between[3][4];
    float in_camera[3][4];
    affine_multiply(to->to_camera, from->to_world, between);
    affine_multiply(between, unproject, in_camera);
    affine_multiply(project, in_camera, matrix);
}

bool reproject(device_buffer *scratch, const plait_image *old, const plait_camera *old_camera,
               const plait_image *output, const plait_camera *camera, plait_error *error)
{
    const device *own = scratch->owner;
    size_t bytes = rect_area(output->rect) * sizeof(uint32_t);
    if (!buffer_reserve(scratch, bytes, error) ||
        !own->backend->fill(own, scratch->memory, NO_DEPTH_BYTE, bytes, error))
        return false;
    pixel_pass pass = {PASS_SCATTER_DEPTHS, *output,
                       .reproject = {*old, (uint32_t *)scratch->memory, .near = camera->view.near}};
    pixels_to_pixels(old_camera, camera, pass.reproject.forward);
    pixels_to_pixels(camera, old_camera, pass.reproject.backward);
    pixel_pass_run(&own->public, &pass);
    pass.kind = PASS_REPROJECT;
    pixel_pass_run(&own->public, &pass);
    return true;
}
