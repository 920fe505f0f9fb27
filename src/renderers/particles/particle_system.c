#include "renderers/particles/particle_system.h"

#include "base/json_values.h"
#include "base/memory.h"
#include "renderers/particles/particle_motion.h"

#define MOST_PARTICLES 20000000
#define MOST_METRES 10000.0
#define MOST_BRIGHTNESS 10000.0

const char *const particle_options[] = {
    "preset",     "count",        "seed",  "lifetime", "emitter", "extent",  "direction", "spread", "speed",
    "gravity",    "drag",         "wind",  "swirl",    "wander",  "color",   "opacity",   "size",   "taper",
    "hue_spread", "shade_spread", "shape", "streak",   "spin",    "flutter", "blend",     NULL,
};

static const char *const preset_names[] = {"sparks", "smoke", "confetti", NULL};

/* Options that stand where the element gives none. What a preset leaves out is 0, or the first choice. */
static const char *const presets[] = {
    "{\"count\": 5000, \"lifetime\": [0.6, 0.95], \"extent\": [0.015, 0.015, 0.015], \"spread\": 12,"
    " \"speed\": [3.4, 5.2], \"gravity\": [0, -9.8, 0], \"drag\": 0.7, \"wander\": 0.03,"
    " \"color\": [[16, 10, 4], [32, 13, 2.5], [24, 6, 0.6], [10, 1.2, 0.1]], \"opacity\": [0.1, 0.9, 1, 1, 0.7, 0],"
    " \"size\": [0.004, 0.005, 0.004], \"taper\": 0.6, \"shade_spread\": 0.8, \"streak\": 0.02, \"blend\": \"add\"}",

    "{\"count\": 600, \"lifetime\": [3, 5], \"emitter\": \"disc\", \"extent\": [0.08, 0, 0.08], \"spread\": 20,"
    " \"speed\": [0.3, 0.7], \"gravity\": [0, 0.35, 0], \"drag\": 0.9, \"wind\": [0.08, 0, 0], \"wander\": 0.3,"
    " \"color\": [[0.12, 0.12, 0.12], [0.45, 0.46, 0.5]], \"opacity\": [0, 0.3, 0.22, 0.14, 0.08, 0.03, 0],"
    " \"size\": [0.1, 0.35, 0.6], \"taper\": 0.7, \"shade_spread\": 0.7}",

    "{\"count\": 1500, \"lifetime\": [2.5, 3.5], \"extent\": [0.03, 0.03, 0.03], \"spread\": 22, \"speed\": [4, 9],"
    " \"gravity\": [0, -2, 0], \"drag\": 3.5, \"swirl\": 0.05, \"wander\": 0.15, \"color\": [0.9, 0.04, 0.08],"
    " \"opacity\": [1, 1, 1, 1, 1, 1, 1, 0], \"size\": 0.025, \"taper\": 0.5, \"hue_spread\": 1,"
    " \"shade_spread\": 0.3, \"shape\": \"square\", \"spin\": 1, \"flutter\": 3}",
};

static bool are_within(const float *values, int count, double low, double high)
{
    for (int index = 0; index < count; index++)
        if (values[index] < (float)low || values[index] > (float)high)
            return false;
    return true;
}

static bool read_vector(const json_t *options, const char *key, double low, vector3 *vector, plait_error *error)
{
    float values[3];
    vector_store(*vector, values);
    if (!read_floats(options, key, 3, values, error) || !are_within(values, 3, low, MOST_METRES))
        return fail(error, "\"%s\" must be a list of 3 numbers from %g to %g", key, low, MOST_METRES);
    *vector = vector_load(values);
    return true;
}

/* A number counts as a list of one. Returns how many there are, or 0 if it is neither or has too many. */
static int unpack_numbers(const json_t *member, int most, float *values)
{
    size_t count = json_array_size(member);
    if (!json_is_number(member))
        return count <= (size_t)most && unpack_floats(member, (int)count, values) ? (int)count : 0;
    values[0] = (float)json_number_value(member);
    return 1;
}

static bool read_range(const json_t *options, const char *key, double low, double high, float range[2],
                       plait_error *error)
{
    int count = unpack_numbers(json_object_get(options, key), 2, range);
    if (count == 1)
        range[1] = range[0];
    return (count > 0 && are_within(range, 2, low, high) && range[0] <= range[1]) ||
           fail(error, "\"%s\" must be a number from %g to %g, or a list of the least and the most", key, low, high);
}

static particle_curve curve_through(const float *keys, int count, size_t stride)
{
    particle_curve curve = {keys[0], (float)(count - 1)};
    for (size_t index = 0; index + 1 < (size_t)count; index++)
        curve.steps[index] = keys[(index + 1) * stride] - keys[index * stride];
    return curve;
}

static bool read_curve(const json_t *options, const char *key, double high, particle_curve *curve, plait_error *error)
{
    float keys[PARTICLE_CURVE_KEYS];
    int count = unpack_numbers(json_object_get(options, key), PARTICLE_CURVE_KEYS, keys);
    if (count == 0 || !are_within(keys, count, 0.0, high))
        return fail(error, "\"%s\" must be a number from 0 to %g, or a list of up to %d", key, high,
                    PARTICLE_CURVE_KEYS);
    *curve = curve_through(keys, count, 1);
    return true;
}

static bool read_colors(const json_t *options, particle_curve curves[3], plait_error *error)
{
    float keys[3 * PARTICLE_CURVE_KEYS];
    const json_t *member = json_object_get(options, "color");
    bool single = !json_is_array(json_array_get(member, 0));
    size_t count = single ? 1 : json_array_size(member);
    for (size_t index = 0; index < count; index++)
        if (count > PARTICLE_CURVE_KEYS ||
            !unpack_floats(single ? member : json_array_get(member, index), 3, &keys[3 * index]) ||
            !are_within(&keys[3 * index], 3, 0.0, MOST_BRIGHTNESS))
            return fail(error,
                        "\"color\" must be [red, green, blue], each from 0 to %g, or a list of up to %d of those",
                        MOST_BRIGHTNESS, PARTICLE_CURVE_KEYS);
    for (int channel = 0; channel < 3; channel++)
        curves[channel] = curve_through(&keys[channel], (int)count, 3);
    return true;
}

static bool read_whole(const json_t *options, const char *key, double high, uint32_t *value, plait_error *error)
{
    double number = 0.0;
    if (!read_number(options, key, 0.0, high, &number, error) || number != floor(number))
        return fail(error, "\"%s\" must be a whole number from 0 to %.0f", key, high);
    *value = (uint32_t)number;
    return true;
}

static bool read_lives(const json_t *options, particle_system *system, plait_error *error)
{
    float lives[2];
    if (!read_whole(options, "count", MOST_PARTICLES, &system->count, error) ||
        !read_whole(options, "seed", UINT32_MAX, &system->seed, error) ||
        !read_range(options, "lifetime", 0.01, 1000.0, lives, error))
        return false;
    long rate = lroundf(PARTICLE_RATE_UNIT * lives[1] / lives[0]);
    if (rate > PARTICLE_MOST_RATE)
        return fail(error, "the longest \"lifetime\" may be at most %d times the shortest",
                    PARTICLE_MOST_RATE / PARTICLE_RATE_UNIT);
    system->longest_life = lives[1];
    system->rate_range = (uint32_t)rate - PARTICLE_RATE_UNIT;
    return true;
}

static bool read_extent(const json_t *options, vector3 *extent, plait_error *error)
{
    if (!json_is_number(json_object_get(options, "extent")))
        return read_vector(options, "extent", 0.0, extent, error);
    float radius = 0.0f;
    bool done = read_float(options, "extent", 0.0, MOST_METRES, &radius, error);
    *extent = vector_fill(radius);
    return done;
}

static bool read_emitter(const json_t *options, particle_system *system, plait_error *error)
{
    static const char *const shapes[] = {"sphere", "disc", "box", NULL};
    int shape = 0;
    float degrees = 0.0f;
    vector3 direction = {0.0f, 1.0f, 0.0f};
    if (!read_choice(options, "emitter", shapes, &shape, error) || !read_extent(options, &system->extent, error) ||
        !read_vector(options, "direction", -MOST_METRES, &direction, error) ||
        !read_float(options, "spread", 0.0, 180.0, &degrees, error) ||
        !read_range(options, "speed", 0.0, MOST_METRES, system->speed, error))
        return false;
    if (vector_length(direction) < 1e-10f)
        return fail(error, "\"direction\" must not be zero");
    *(float *[]){&system->sphere, &system->disc, &system->box}[shape] = 1.0f;
    system->direction = vector_normalize(direction);
    vector3 other = fabsf(system->direction.z) < 0.9f ? vector_make(0.0f, 0.0f, 1.0f) : vector_make(1.0f, 0.0f, 0.0f);
    system->sideways[0] = vector_normalize(vector_cross(system->direction, other));
    system->sideways[1] = vector_cross(system->sideways[0], system->direction);
    system->spread = degrees * (float)(M_PI / 180.0);
    system->cap = (float)(1.0 - cos((double)system->spread));
    return true;
}

static bool read_forces(const json_t *options, particle_system *system, plait_error *error)
{
    vector3 gravity = {0};
    vector3 wind = {0};
    bool done = read_vector(options, "gravity", -MOST_METRES, &gravity, error) &&
                read_vector(options, "wind", -MOST_METRES, &wind, error) &&
                read_float(options, "drag", 0.0, 100.0, &system->drag, error) &&
                read_float(options, "swirl", -100.0, 100.0, &system->swirl, error) &&
                read_float(options, "wander", 0.0, MOST_METRES, &system->wander, error);
    system->pull = vector_add_scaled(gravity, wind, system->drag);
    return done;
}

static bool read_looks(const json_t *options, particle_system *system, plait_error *error)
{
    static const char *const shapes[] = {"round", "square", NULL};
    static const char *const blends[] = {"over", "add", NULL};
    int shape = 0;
    int blend = 0;
    bool done =
        read_colors(options, system->color, error) && read_curve(options, "opacity", 1.0, &system->opacity, error) &&
        read_curve(options, "size", MOST_METRES, &system->size, error) &&
        read_float(options, "taper", 0.0, 1.0, &system->taper, error) &&
        read_float(options, "hue_spread", 0.0, 1.0, &system->hue_spread, error) &&
        read_float(options, "shade_spread", 0.0, 1.0, &system->shade_spread, error) &&
        read_float(options, "streak", 0.0, 10.0, &system->streak, error) &&
        read_float(options, "spin", 0.0, 100.0, &system->spin, error) &&
        read_float(options, "flutter", 0.0, 100.0, &system->flutter, error) &&
        read_choice(options, "shape", shapes, &shape, error) && read_choice(options, "blend", blends, &blend, error);
    system->square = shape == 1;
    system->adds = blend == 1;
    return done;
}

/* The most that a velocity at birth can have along a unit vector. */
static float fastest_along(const particle_system *system, vector3 axis)
{
    float angle = acosf(plait_clamp(vector_dot(system->direction, axis), -1.0f, 1.0f));
    float share = cosf(plait_max(angle - system->spread, 0.0f));
    return share * system->speed[share > 0.0f];
}

/* The farthest that a centre can get along a unit vector, before the swirl. */
static float farthest_along(const particle_system *system, vector3 axis, float top_speed)
{
    enum {
        STEPS = 256
    };
    float speed = fastest_along(system, axis);
    float step = system->longest_life / STEPS;
    float farthest = 0.0f;
    for (int index = 0; index <= STEPS; index++) {
        particle_response response = particle_respond(system->drag, step * (float)index);
        farthest = plait_max(farthest, speed * response.once + vector_dot(system->pull, axis) * response.twice);
    }
    return farthest + 0.5f * step * top_speed + fabsf(vector_dot(system->extent, axis)) + system->wander;
}

static void measure(particle_system *system)
{
    float top_speed =
        system->speed[1] + vector_length(system->pull) * particle_respond(system->drag, system->longest_life).once;
    plait_box *box = &system->centers;
    for (int index = 0; index < 3; index++) {
        vector3 axis = {index == 0, index == 1, index == 2};
        box->min[index] = -farthest_along(system, vector_scale(axis, -1.0f), top_speed);
        box->max[index] = farthest_along(system, axis, top_speed);
    }
    if (system->swirl != 0.0f) {
        float radius = hypotf(plait_max(-box->min[0], box->max[0]), plait_max(-box->min[2], box->max[2]));
        *box = (plait_box){{-radius, box->min[1], -radius}, {radius, box->max[1], radius}};
        top_speed += PARTICLE_TURN * fabsf(system->swirl) * radius;
    }
    float size = system->size.first;
    float largest = size;
    for (int index = 0; index < COUNT_OF(system->size.steps); index++) {
        size += system->size.steps[index];
        largest = plait_max(largest, size);
    }
    system->reach = 0.5f * hypotf(largest, largest + system->streak * top_speed);
}

bool particle_system_read(const char *text, particle_system *system, plait_error *error)
{
    *system = (particle_system){0};
    int preset = 0;
    json_t *given = parse_json(text, strlen(text), error);
    json_t *options = given && read_choice(given, "preset", preset_names, &preset, error)
                          ? parse_json(presets[preset], strlen(presets[preset]), error)
                          : NULL;
    bool done = options && (json_object_update(options, given) == 0 || fail(error, "out of memory")) &&
                read_lives(options, system, error) && read_emitter(options, system, error) &&
                read_forces(options, system, error) && read_looks(options, system, error);
    json_decref(given);
    json_decref(options);
    if (done)
        measure(system);
    return done;
}
