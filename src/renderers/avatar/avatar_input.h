/* Live trackers, over UDP: VMC, which also brings a headset's poses, and Live Link Face. */
#pragma once

#include "renderers/avatar/avatar_puppet.h"

typedef struct avatar_input avatar_input;

/* `list` and `token_path` are as the options "input" and "token". The ports are taken when it is first read. */
avatar_input *avatar_input_create(const char *list, const char *token_path, const avatar_rig *rig, plait_error *error);
/* Takes NULL. */
void avatar_input_destroy(avatar_input *self);

/* Takes in what has arrived, waiting until that time for it if there is nothing. Sets *changed if there was any. */
bool avatar_input_read(avatar_input *self, double until_ms, bool *changed, plait_error *error);
/* How many messages have come from a named tracker without the token. */
uint64_t avatar_input_refused(const avatar_input *self);
void avatar_input_signals(avatar_input *self, float *signals);
