/* A splat's colour, from its spherical harmonics. */
#pragma once

#include "renderers/splat/splat_math.h"

PLAIT_INLINE float splat_harmonic(const uint32_t *words, int index)
{
    uint32_t word = splat_word(words, SPLAT_PLANE_HARMONICS + index / 2);
#ifdef __CUDA_ARCH__
    return plait_from_half(index % 2 ? word >> 16 : word);
#else
    /* Enough, because the model has no subnormals. */
    return plait_bits_float((uint32_t)((int32_t)(index % 2 ? word : word << 16) >> 3) & 0x8fffe000u) * 0x1p112f;
#endif
}

PLAIT_INLINE vector3 splat_add_term(vector3 color, const uint32_t *words, int term, float basis)
{
    color.x += basis * splat_harmonic(words, 3 * term);
    color.y += basis * splat_harmonic(words, 3 * term + 1);
    color.z += basis * splat_harmonic(words, 3 * term + 2);
    return color;
}

/* Red, green and blue as seen from the viewer. Give `degree` as a constant where the loop is to vectorise. */
PLAIT_INLINE vector3 splat_color(const splat_instance *instance, const uint32_t *words, int degree)
{
    vector3 position = splat_position(words);
    vector3 away = {position.x - instance->viewer[0], position.y - instance->viewer[1],
                    position.z - instance->viewer[2]};
    float inverse_length = fast_inverse_root(plait_max(vector_dot(away, away), 1e-30f));
    float x = away.x * inverse_length;
    float y = away.y * inverse_length;
    float z = away.z * inverse_length;
    vector3 color = {0.5f, 0.5f, 0.5f};
    color = splat_add_term(color, words, 0, 0.28209479f);
    if (degree >= 1) {
        color = splat_add_term(color, words, 1, -0.48860251f * y);
        color = splat_add_term(color, words, 2, 0.48860251f * z);
        color = splat_add_term(color, words, 3, -0.48860251f * x);
    }
    if (degree >= 2) {
        color = splat_add_term(color, words, 4, 1.09254843f * x * y);
        color = splat_add_term(color, words, 5, -1.09254843f * y * z);
        color = splat_add_term(color, words, 6, 0.31539157f * (3.0f * z * z - 1.0f));
        color = splat_add_term(color, words, 7, -1.09254843f * x * z);
        color = splat_add_term(color, words, 8, 0.54627422f * (x * x - y * y));
    }
    if (degree >= 3) {
        color = splat_add_term(color, words, 9, -0.59004359f * y * (3.0f * x * x - y * y));
        color = splat_add_term(color, words, 10, 2.89061144f * x * y * z);
        color = splat_add_term(color, words, 11, -0.45704580f * y * (5.0f * z * z - 1.0f));
        color = splat_add_term(color, words, 12, 0.37317633f * z * (5.0f * z * z - 3.0f));
        color = splat_add_term(color, words, 13, -0.45704580f * x * (5.0f * z * z - 1.0f));
        color = splat_add_term(color, words, 14, 1.44530572f * z * (x * x - y * y));
        color = splat_add_term(color, words, 15, -0.59004359f * x * (x * x - 3.0f * y * y));
    }
    color.x = plait_clamp(color.x, 0.0f, PLAIT_HALF_MAX);
    color.y = plait_clamp(color.y, 0.0f, PLAIT_HALF_MAX);
    color.z = plait_clamp(color.z, 0.0f, PLAIT_HALF_MAX);
    return color;
}
