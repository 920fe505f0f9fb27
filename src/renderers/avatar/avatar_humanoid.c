#include "renderers/avatar/avatar_humanoid.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define NO_SIDE (-1)

static const char *const part_names[HUMANOID_FINGERS] = {" hips hip ",
                                                         " spine abdomen abdomenlower ",
                                                         " chest spine1 chestlower torso ",
                                                         " upperchest spine2 chestupper ",
                                                         " neck necklower ",
                                                         " head ",
                                                         " jaw lowerjaw ",
                                                         " eye faceeye ",
                                                         " shoulder collar clavicle ",
                                                         " upperarm arm shldr shldrbend ",
                                                         " lowerarm forearm forearmbend ",
                                                         " hand ",
                                                         " upperleg upleg thigh thighbend ",
                                                         " lowerleg leg shin calf ",
                                                         " foot ",
                                                         " toes toe toebase "};
static const char *const finger_names[] = {" thumb ", " index ", " middle mid ", " ring ", " little pinky "};
static const char *const finger_bones[][2] = {{"proximal", "1"}, {"intermediate", "2"}, {"distal", "3"}};

static bool skip_prefix(const char **name, const char *prefix)
{
    bool found = strncasecmp(*name, prefix, strlen(prefix)) == 0;
    *name += found ? strlen(prefix) : 0;
    return found;
}

static int side_of_letter(char letter)
{
    return letter == 'l' || letter == 'L' ? 0 : letter == 'r' || letter == 'R' ? 1 : NO_SIDE;
}

/* Takes the side off either end. */
static int take_side(const char **name, size_t *length)
{
    const char *end = *name + *length;
    int side = skip_prefix(name, "left") ? 0 : skip_prefix(name, "right") ? 1 : NO_SIDE;
    if (side == NO_SIDE && *length > 2) {
        if (side_of_letter(**name) != NO_SIDE && ((*name)[1] == '_' || (islower(**name) && isupper((*name)[1]))))
            side = side_of_letter(*(*name)++);
        else if (side_of_letter(end[-1]) != NO_SIDE && (end[-2] == '.' || end[-2] == '_'))
            side = side_of_letter(*--end);
    }
    *length = (size_t)(end - *name);
    return side;
}

static bool is_listed(const char *list, const char *word, size_t length)
{
    char spaced[72];
    snprintf(spaced, sizeof spaced, " %.*s ", (int)length, word);
    return strstr(list, spaced) != NULL;
}

static int find_part(const char *word)
{
    for (int part = 0; part < HUMANOID_FINGERS; part++)
        if (is_listed(part_names[part], word, strlen(word)))
            return part;
    skip_prefix(&word, "hand");
    for (int index = 0; index < 2 * (HUMANOID_PARTS - HUMANOID_FINGERS); index++) {
        const char *ending = finger_bones[index / 2 % 3][index % 2];
        size_t stem = strlen(word) > strlen(ending) ? strlen(word) - strlen(ending) : 0;
        if (strcmp(word + stem, ending) == 0 && is_listed(finger_names[index / 6], word, stem))
            return HUMANOID_FINGERS + index / 2;
    }
    return -1;
}

int humanoid_role_named(const char *name)
{
    static const char *const prefixes[] = {"mixamorig", "avatar_", "j_bip_c_", "j_bip_", "j_adj_", "def-", "_"};
    name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    for (int index = 0; index < COUNT_OF(prefixes); index++)
        skip_prefix(&name, prefixes[index]);
    size_t length = strlen(name);
    char word[64] = "";
    for (size_t index = 0; index < length; index++)
        if (name[index] & 0x80 || length >= sizeof word)
            return -1;
    int side = take_side(&name, &length);
    for (size_t index = 0, kept = 0; index < length; index++)
        if (isalnum(name[index]))
            word[kept++] = (char)tolower(name[index]);
    int part = find_part(word);
    return part < 0 || (part >= HUMANOID_EYE) != (side != NO_SIDE) ? -1 : humanoid_role(part, side == 1);
}
