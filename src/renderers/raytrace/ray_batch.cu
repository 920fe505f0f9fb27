#include "renderers/raytrace/ray_kernels.cuh"

constexpr int STACK = 8;

template <bool ANY_HIT>
static auto choose_kernel(bool plain, bool coherent)
{
    if (!plain)
        return coherent ? trace_in_step<STACK, ANY_HIT, true, false, 5>
                        : trace_in_step<STACK, ANY_HIT, false, false, 5>;
    return coherent ? trace_in_step<STACK, ANY_HIT, true, true, 8> : trace_refilling<STACK, ANY_HIT, 8, 6, 2, 8>;
}

bool ray_batch_launch(const ray_scene *scene, const ray_batch *batch, const ray_launch *launch,
                      const plait_device *device, plait_error *error)
{
    return ray_start_kernel(batch->any_hit ? choose_kernel<true>(scene->plain, batch->coherent)
                                           : choose_kernel<false>(scene->plain, batch->coherent),
                            {*scene, *batch, *launch}, device, error);
}
