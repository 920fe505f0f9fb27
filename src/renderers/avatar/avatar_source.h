/* Where an avatar's code comes from: a clip, a take, trackers, the application or a call. */
#pragma once

#include "remote/call_listener.h"
#include "renderers/avatar/avatar_input.h"
#include "renderers/avatar/avatar_model.h"

/* As the options of these names. Paths are relative to `folder`. */
typedef struct avatar_drivers {
    const char *folder;
    const char *drive;
    const char *animation;
    const char *input;
    const char *token;
    const char *listen;
    const char *key;
    double start;
    double fps;
} avatar_drivers;

/* The takes that have been read for one avatar, for its sources to share. */
typedef ARRAY(avatar_take *) avatar_takes;

typedef struct avatar_source {
    const avatar_model *model; /* NULL for a decoder of the user's */
    int code_length;
    const avatar_take *clip;
    const avatar_take *take;
    double start;
    avatar_input *input;
    call_listener *listener;
    float *signals;
    const plait_notes *notes; /* may be NULL */
    bool has_warned;
} avatar_source;

/* Set `model`, `code_length` and `notes` first. avatar_source_close may follow even a failure. */
bool avatar_source_open(avatar_source *self, const avatar_drivers *drivers, avatar_takes *takes, plait_error *error);
/* The same, from an element's options. */
bool avatar_source_load(avatar_source *self, const plait_load *load, avatar_takes *takes, plait_error *error);
/* Notes how a call went. */
void avatar_source_close(avatar_source *self);
void avatar_takes_free(avatar_takes *takes);
bool avatar_check_sendable(int code_length, plait_error *error);

/* `given` is the application's code, which takes the place of all but a call. Missing numbers are 0. */
bool avatar_source_code(avatar_source *self, double seconds, const float *given, int given_length, float *code,
                        plait_error *error);
