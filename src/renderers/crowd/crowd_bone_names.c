/* Which of the body's bones another file's nodes mean. */
#include "renderers/crowd/crowd_asset.h"

#include <ctype.h>
#include <strings.h>

enum {
    MOST_PREFIXES = 6
};

typedef struct prefix {
    const char *text;
    size_t length;
} prefix;

/* The next letter that more than half of the named nodes have after this prefix, by Boyer and Moore's vote. */
static bool extend_prefix(const mesh_model *model, prefix *common)
{
    prefix longer = {NULL, common->length + 1};
    int lead = 0;
    int nodes = (int)model->nodes.count;
    for (int node = 0; node < nodes; node++) {
        const char *name = crowd_node_name(model, node);
        if (strncasecmp(name, common->text, common->length) != 0 || !name[common->length])
            continue;
        longer.text = lead == 0 ? name : longer.text;
        lead += strncasecmp(name, longer.text, longer.length) == 0 ? 1 : -1;
    }
    lead = 0;
    for (int node = 0; longer.text && node < nodes; node++) {
        const char *name = crowd_node_name(model, node);
        lead += strncasecmp(name, longer.text, longer.length) == 0 ? 1 : name[0] ? -1 : 0;
    }
    *common = longer;
    return lead > 0;
}

/* None, and each that most names share and that ends a word. */
static int list_prefixes(const mesh_model *model, prefix list[MOST_PREFIXES])
{
    int count = 1;
    prefix common = list[0] = (prefix){"", 0};
    while (count < MOST_PREFIXES && extend_prefix(model, &common)) {
        unsigned char last = (unsigned char)common.text[common.length - 1];
        if (!isalnum(last) || (!isupper(last) && isupper((unsigned char)common.text[common.length])))
            list[count++] = common;
    }
    return count;
}

static const char *without(prefix start, const char *name)
{
    return strncasecmp(name, start.text, start.length) == 0 ? name + start.length : name;
}

/* Of several nodes with one name, the nearest to the root counts. Returns how many bones were found. */
static int match_without(const crowd_asset *asset, prefix own, const mesh_model *model, prefix other, int *bones)
{
    int found = 0;
    for (size_t node = 0; node < model->nodes.count; node++)
        bones[node] = MESH_NONE;
    for (size_t bone = 0; bone < asset->bone_nodes.count; bone++) {
        const char *name = without(own, crowd_node_name(&asset->body, asset->bone_nodes.items[bone]));
        for (size_t next = 0; name[0] && next < model->node_order.count; next++) {
            int node = model->node_order.items[next];
            if (bones[node] == MESH_NONE && strcasecmp(name, without(other, crowd_node_name(model, node))) == 0) {
                bones[node] = (int)bone;
                found++;
                break;
            }
        }
    }
    return found;
}

/* A glove's bones all start with "LeftHand", so a prefix is dropped only if more names match without it. */
int *crowd_match_bones(const crowd_asset *asset, const mesh_model *model, plait_error *error)
{
    int *bones = allocate(model->nodes.count + 1, sizeof *bones, error);
    if (!bones)
        return NULL;
    prefix own[MOST_PREFIXES];
    prefix other[MOST_PREFIXES];
    int own_count = list_prefixes(&asset->body, own);
    int other_count = list_prefixes(model, other);
    int best = 0;
    int most = 0;
    for (int pair = 0; pair < own_count * other_count; pair++) {
        int found = match_without(asset, own[pair % own_count], model, other[pair / own_count], bones);
        best = found > most ? pair : best;
        most = max_int(found, most);
    }
    match_without(asset, own[best % own_count], model, other[best / own_count], bones);
    return bones;
}
