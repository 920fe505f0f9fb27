/* The decoder on tensor cores, and then a thread for each Gaussian.
 *
 * A product's warp takes 16 avatars and 32 outputs. Each lane loads four neighbouring outputs' weights at once and
 * gives one to each of four 16 x 8 x 16 products, which leaves it with eight neighbouring sums to store. Posing takes
 * three times as long, and is bound by arithmetic: the model comes from L2, and 40 bytes go out for each Gaussian. */
#include "renderers/avatar/avatar_math.h"

#include "renderers/splat/splat_chunk_bounds.cuh"

constexpr int TILE_AVATARS = 16;
constexpr int TILES = 4;
constexpr int MOST_GRID_ROWS = 65535;

DEVICE_INLINE uint32_t load_inputs(const avatar_product &product, int member, int first)
{
    if (member >= product.batch)
        return 0;
    float2 pair = *(const float2 *)(product.inputs + member * product.input_pitch + first);
    return avatar_input_bits(pair.x) | avatar_input_bits(pair.y) << 16;
}

DEVICE_INLINE void multiply_tile(float sums[4], const uint32_t inputs[4], uint32_t low, uint32_t high)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(inputs[0]), "r"(inputs[1]), "r"(inputs[2]), "r"(inputs[3]), "r"(low), "r"(high));
}

static __global__ void __launch_bounds__(SPLAT_CHUNK) avatar_multiply(const __grid_constant__ avatar_product product)
{
    int group = lane_index() / 4;
    int pair = lane_index() % 4;
    int member = blockIdx.y * TILE_AVATARS + group;
    const uint32_t *weights = product.weights + ((size_t)blockIdx.x * (product.input_count / 2) + pair) * SPLAT_CHUNK +
                              warp_index() * WARP + TILES * group;
    float sums[TILES][4] = {};
#pragma unroll 4
    for (int first = 0; first < product.input_count; first += AVATAR_INPUT_GROUP) {
        uint4 low = *(const uint4 *)(weights + first / 2 * SPLAT_CHUNK);
        uint4 high = *(const uint4 *)(weights + (first / 2 + 4) * SPLAT_CHUNK);
        uint32_t inputs[4];
#pragma unroll
        for (int part = 0; part < 4; part++)
            inputs[part] = load_inputs(product, member + part % 2 * 8, first + 2 * pair + part / 2 * 8);
        multiply_tile(sums[0], inputs, low.x, high.x);
        multiply_tile(sums[1], inputs, low.y, high.y);
        multiply_tile(sums[2], inputs, low.z, high.z);
        multiply_tile(sums[3], inputs, low.w, high.w);
    }
#pragma unroll
    for (int part = 0; part < 4; part++) {
        int row = member + part / 2 * 8;
        int output = blockIdx.x * SPLAT_CHUNK + warp_index() * WARP + TILES * (2 * pair + part % 2);
        float values[TILES];
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            values[tile] = sums[tile][part] * product.scale;
            if (product.biases)
                values[tile] = fmaxf(values[tile] + product.biases[output + tile], 0.0f);
        }
        if (row < product.batch)
            *(float4 *)(product.outputs + (size_t)row * product.output_count + output) =
                make_float4(values[0], values[1], values[2], values[3]);
    }
}

static __global__ void __launch_bounds__(SPLAT_CHUNK, 4) avatar_pose(const avatar_instance *instances)
{
    __shared__ avatar_instance instance;
    static_assert(sizeof instance <= SPLAT_CHUNK * sizeof(uint32_t), "a thread copies a word");
    if (threadIdx.x < sizeof instance / sizeof(uint32_t))
        ((uint32_t *)&instance)[threadIdx.x] = ((const uint32_t *)&instances[blockIdx.y])[threadIdx.x];
    __syncthreads();

    size_t chunk = blockIdx.x;
    uint32_t index = blockIdx.x * SPLAT_CHUNK + threadIdx.x;
    float values[AVATAR_PLANES];
#pragma unroll
    for (int plane = 0; plane < AVATAR_PLANES; plane++)
        values[plane] = __ldg(&instance.gaussians[(chunk * AVATAR_PLANES + plane) * SPLAT_CHUNK + threadIdx.x]);
    vector3 captured = avatar_load(values, AVATAR_COLOR, 1);
    unsigned changed = (int)chunk < instance.moving_chunks ? instance.changed_planes : 0;
    const float *changes = instance.changes + chunk * __popc(changed) * SPLAT_CHUNK + threadIdx.x;
#pragma unroll
    for (int plane = 0; plane < AVATAR_PLANES; plane++)
        if (changed >> plane & 1) {
            values[plane] = avatar_changed_value(&instance, plane, values[plane], __ldg(changes));
            changes += SPLAT_CHUNK;
        }

    const mesh_matrix skin = avatar_skin(instance.influences, instance.joints, index);
    splat item;
    vector_store(vector_move(skin.rows, avatar_load(values, AVATAR_POSITION, 1)), item.position);
    avatar_shape_from_axes(avatar_axes_after(avatar_axes_of(skin.rows), avatar_gaussian_axes(values, 1)), &item);
    item.opacity = values[AVATAR_OPACITY];
    uint32_t *words = instance.planes + chunk * AVATAR_SPLAT_PLANES * SPLAT_CHUNK + threadIdx.x;
    float reach = avatar_store_shape(&item, index, words);

    vector3 color = avatar_load(values, AVATAR_COLOR, 1);
    if (instance.materials)
        color = avatar_relight(&instance.lights, instance.lights.environment != NULL,
                               instance.materials + chunk * AVATAR_MATERIAL_PLANES * SPLAT_CHUNK, threadIdx.x,
                               avatar_axes_of(skin.rows), vector_load(item.position), avatar_tint(color, captured));
    avatar_store_color(color, words);
    store_chunk_bounds(true, item.position, reach, &instance.chunks[chunk]);
}

bool avatar_launch_product(const avatar_product *product, void *stream, plait_error *error)
{
    dim3 grid(product->output_count / SPLAT_CHUNK, divide_up(product->batch, TILE_AVATARS));
    avatar_multiply<<<grid, SPLAT_CHUNK, 0, (cudaStream_t)stream>>>(*product);
    return cuda_check(cudaGetLastError(), "decoding avatars", error);
}

bool avatar_launch_pose(const avatar_instance *instances, int count, int chunk_count, void *stream, plait_error *error)
{
    for (int first = 0; first < count; first += MOST_GRID_ROWS)
        avatar_pose<<<dim3(chunk_count, min_int(count - first, MOST_GRID_ROWS)), SPLAT_CHUNK, 0,
                      (cudaStream_t)stream>>>(instances + first);
    return cuda_check(cudaGetLastError(), "posing avatars", error);
}
