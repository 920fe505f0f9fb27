#include "renderers/raytrace/ray_kernels.cuh"

/* Scattered rays would reach all over a stack in memory, so theirs is short enough for registers. */
constexpr int SCATTERED_STACK = 3;
constexpr int STACK = 8;

template <bool ANY_HIT>
static bool launch_for(const ray_work &work, const plait_device *device, plait_error *error)
{
    const bool plain = work.scene.plain;
    if (plain && work.batch.grouping == RAYS_SCATTERED)
        return ray_start_kernel(trace_refilling<SCATTERED_STACK, ANY_HIT>, RAY_BLOCKS, work, device, error);
    void (*const kernels[2][2])(ray_work) = {
        {trace_in_step<STACK, ANY_HIT, false, false>, trace_in_step<STACK, ANY_HIT, false, true>},
        {trace_in_step<STACK, ANY_HIT, true, false>, trace_in_step<STACK, ANY_HIT, true, true>}};
    /* A queue whose length the host does not know may be empty. */
    return ray_start_kernel(kernels[work.batch.grouping == RAYS_IN_PACKETS][plain],
                            work.launch.count ? 8 * RAY_GENERAL_BLOCKS : 0, work, device, error);
}

bool ray_batch_launch(const ray_scene *scene, const ray_batch *batch, const ray_launch *launch,
                      const plait_device *device, plait_error *error)
{
    return (batch->any_hit ? launch_for<true> : launch_for<false>)({*scene, *batch, *launch}, device, error);
}
