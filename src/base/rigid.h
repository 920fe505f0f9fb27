/* Quaternions (x y z w) in plain arrays, which lack the alignment that cglm's own need. Results may alias inputs. */
#pragma once

#include <cglm/cglm.h>
#include <string.h>

static inline void turn_vector(const float turn[4], const float vector[3], float result[3])
{
    glm_quat_rotatev((versor){turn[0], turn[1], turn[2], turn[3]}, (vec3){vector[0], vector[1], vector[2]}, result);
}

static inline void unturn_vector(const float turn[4], const float vector[3], float result[3])
{
    turn_vector((float[]){-turn[0], -turn[1], -turn[2], turn[3]}, vector, result);
}

static inline void turn_back(const float turn[4], float result[4])
{
    memcpy(result, (float[]){-turn[0], -turn[1], -turn[2], turn[3]}, 4 * sizeof(float));
}

/* `second` after `first`. */
static inline void turn_after(const float second[4], const float first[4], float result[4])
{
    versor both;
    glm_quat_mul((versor){second[0], second[1], second[2], second[3]}, (versor){first[0], first[1], first[2], first[3]},
                 both);
    glm_quat_normalize(both);
    memcpy(result, both, sizeof both);
}

/* Halfway, the short way round. */
static inline void turn_between(const float first[4], const float second[4], float result[4])
{
    float agreement = first[0] * second[0] + first[1] * second[1] + first[2] * second[2] + first[3] * second[3];
    for (int part = 0; part < 4; part++)
        result[part] = first[part] + (agreement < 0.0f ? -second[part] : second[part]);
    turn_after(result, GLM_QUAT_IDENTITY, result);
}

/* Turns and scales about `from`, and then takes that point to `to`. */
typedef struct similarity {
    float from[3];
    float to[3];
    float turn[4];
    float scale;
} similarity;

static inline void similarity_point(const similarity *map, const float point[3], float result[3])
{
    vec3 offset = {point[0] - map->from[0], point[1] - map->from[1], point[2] - map->from[2]};
    turn_vector(map->turn, offset, offset);
    for (int axis = 0; axis < 3; axis++)
        result[axis] = map->to[axis] + map->scale * offset[axis];
}

static inline void turn_about_y(float radians, float result[4])
{
    memcpy(result, (float[]){0.0f, sinf(radians / 2.0f), 0.0f, cosf(radians / 2.0f)}, 4 * sizeof(float));
}
