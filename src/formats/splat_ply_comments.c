/* What trainers say about a capture in the comments of its PLY file. The last word on a subject wins. */
#include "base/text.h"
#include "formats/decimal.h"
#include "formats/splat_ply.h"

#define SEPARATORS " \t:=,"

/* The value, if the comment starts with this key. */
static const char *value_of(const char *comment, const char *key)
{
    if (strncmp(comment, key, strlen(key)) != 0)
        return NULL;
    const char *rest = comment + strlen(key);
    size_t gap = strspn(rest, SEPARATORS);
    return gap > 0 ? rest + gap : NULL;
}

static bool is_word(const char *text, const char *word)
{
    return strcspn(text, SEPARATORS) == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static plait_up parse_up(const char *text)
{
    if (is_word(text, "z"))
        return PLAIT_UP_PLUS_Z;
    /* Brush writes "y" for -Y, or else a vector, which is rounded to the nearest axis that can be up. */
    double up[3];
    for (int axis = 0; axis < 3; axis++) {
        text = decimal_parse(text + strspn(text, SEPARATORS), &up[axis]);
        if (!text)
            return PLAIT_UP_MINUS_Y;
    }
    return up[2] > fabs(up[1]) ? PLAIT_UP_PLUS_Z : up[1] > 0.0 ? PLAIT_UP_PLUS_Y : PLAIT_UP_MINUS_Y;
}

void splat_ply_apply_comments(ply_file *ply, splat_cloud *cloud)
{
    static const struct {
        const char *key;
        const char *on;
        float variance;
    } flags[] = {{"splatrendermode", "mip", SPLAT_MIP_VARIANCE},
                 {"postshot.anti_aliasing", "1", SPLAT_USUAL_VARIANCE},
                 {"antialiased", "1", SPLAT_USUAL_VARIANCE}};
    for (size_t index = 0; index < ply->comments.count; index++) {
        char *comment = ply->comments.items[index];
        text_lower_case(comment);
        const char *axis = value_of(comment, "vertical axis");
        if (axis)
            cloud->up = parse_up(axis);
        for (int flag = 0; flag < COUNT_OF(flags); flag++) {
            const char *value = value_of(comment, flags[flag].key);
            if (value)
                cloud->antialias_variance = is_word(value, flags[flag].on) ? flags[flag].variance : 0.0f;
        }
    }
}
