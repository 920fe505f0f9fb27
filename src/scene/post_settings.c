#include "scene/post_settings.h"

#include "base/json_values.h"

#include <strings.h>

#define LEAST_EXPOSURE 1e-4
#define MOST_EXPOSURE 1e4
#define MOST_BLOOM 10.0

static const char *const tone_maps[] = {"neutral", "aces", "reinhard", "none", NULL};

bool plait_scene_set_post(plait_scene *scene, const plait_post_desc *post, plait_error *error)
{
    plait_post_desc kept = post ? *post : (plait_post_desc){0};
    kept.exposure = kept.exposure == 0.0f ? 1.0f : kept.exposure;
    if (!(kept.exposure >= (float)LEAST_EXPOSURE && kept.exposure <= MOST_EXPOSURE && kept.bloom >= 0.0f &&
          kept.bloom <= MOST_BLOOM && (unsigned)kept.tone_map <= PLAIT_TONE_NONE))
        return fail_argument(error, "post effects take an exposure from %g to %g, bloom from 0 to %g, and a tone map",
                             LEAST_EXPOSURE, MOST_EXPOSURE, MOST_BLOOM);
    scene->has_post = post != NULL;
    scene->post = kept;
    return true;
}

bool post_settings_read(const json_t *object, plait_post_desc *post, plait_error *error)
{
    static const char *const keys[] = {"exposure", "brightness", "bloom", "tone_map", NULL};
    int tone_map = PLAIT_TONE_NEUTRAL;
    if (!json_is_object(object))
        return fail(error, "it must be an object, such as {\"exposure\": \"auto\", \"bloom\": 0.05}");
    const char *word = json_string_value(json_object_get(object, "exposure"));
    post->auto_exposure = word != NULL;
    if (word && strcasecmp(word, "auto") != 0)
        return fail(error, "\"exposure\" must be a number or \"auto\"");
    if (!word && json_object_get(object, "brightness"))
        return fail(error, "\"brightness\" goes with an \"exposure\" of \"auto\"; give \"exposure\" a number instead");
    if (!check_keys(object, "key", keys, error) ||
        !read_float(object, word ? "brightness" : "exposure", LEAST_EXPOSURE, MOST_EXPOSURE, &post->exposure, error) ||
        !read_float(object, "bloom", 0.0, MOST_BLOOM, &post->bloom, error) ||
        !read_choice(object, "tone_map", tone_maps, &tone_map, error))
        return false;
    post->tone_map = (plait_tone_map)tone_map;
    return true;
}

json_t *post_settings_json(const plait_post_desc *post)
{
    return json_pack("{ss* sf sf ss}", "exposure", post->auto_exposure ? "auto" : NULL,
                     post->auto_exposure ? "brightness" : "exposure", (double)post->exposure, "bloom",
                     (double)post->bloom, "tone_map", tone_maps[post->tone_map]);
}
