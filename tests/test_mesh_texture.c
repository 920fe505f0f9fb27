/* The CPU's tuned texture filter against the shared one. */
#include "support/testing.h"

#include "renderers/mesh/mesh_batch.h"

static void the_batch_filter_matches_the_shared_one(void **state)
{
    (void)state;
    static uint32_t texels[2 * 64 * 64];
    static mesh_batch batch;
    static mesh_lane_array got[4];
    uint64_t seed = 11;
    for (int index = 0; index < COUNT_OF(texels); index++)
        texels[index] = random_bits(&seed);
    for (int trial = 0; trial < 2000; trial++) {
        mesh_texture texture = {1 + (int)(random_bits(&seed) % 64), 1 + (int)(random_bits(&seed) % 64)};
        for (int level = 0; (texture.width | texture.height) >> (level + 1); texture.last_level = ++level)
            texture.offsets[level + 1] =
                texture.offsets[level] + max_int(texture.width >> level, 1) * max_int(texture.height >> level, 1);
        texture.offsets[texture.last_level + 1] = texture.offsets[texture.last_level];
        mesh_map map = {.wrap = {trial % 2 ? MESH_REPEAT : trial / 2 % 3, trial % 2 ? MESH_REPEAT : trial / 6 % 3},
                        .transform = {{1.0f, 0.0f, trial % 4 == 3 ? 0.25f : 0.0f}, {0.0f, 1.0f, 0.0f}}};
        mesh_draw draw = {.textures = &texture, .texels = texels};
        /* Small patches stay inside a level, and large ones cross its edges. */
        float reach = trial % 5 ? 0.05f : 3.0f;
        float step = exp2f(random_between(&seed, -8.0f, -2.0f));
        float corner = random_between(&seed, -1.0f, 1.0f);
        batch.draw = &draw;
        batch.count = 1 + (int)(random_bits(&seed) % 64);
        for (int index = 0; index < batch.count; index++)
            for (int part = 0; part < 6; part++)
                batch.footprints[0][part][index] = part < 2 ? corner + random_between(&seed, 0.0f, reach)
                                                            : step * random_between(&seed, 1.0f, 1.0f + reach);
        SIMD_PICK(mesh_sample_batch, trial % 3 ? simd_detect() : PLAIT_SIMD_BASELINE)
        (&(mesh_pass){.sharpness = 1.0f}, &batch, &map, 64, got);
        for (int index = 0; index < batch.count; index++) {
            mesh_lane_array *at = batch.footprints[0];
            mesh_color wanted = mesh_sample(
                mesh_sampler_for(&map, &texture, texels, 1.0f),
                (mesh_footprint){at[0][index], at[1][index], at[2][index], at[3][index], at[4][index], at[5][index]});
            const float channels[4] = {wanted.rgb.x, wanted.rgb.y, wanted.rgb.z, wanted.alpha};
            /* Fused arithmetic may round a place to the next 256th of a texel. */
            for (int channel = 0; channel < 4; channel++)
                assert_near(got[channel][index], channels[channel], 2.1 / 255.0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_batch_filter_matches_the_shared_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
