#pragma once

#include <plait/avatar.h>

/* For one scene, whose notes outlast it. Free its `user` after its assets. */
bool avatar_renderer_create(const plait_notes *notes, plait_renderer *renderer, plait_error *error);
/* Likewise. */
bool avatar_adapt_decoder(const plait_decoder *decoder, const plait_notes *notes, plait_renderer *renderer,
                          plait_error *error);

/* False unless the asset is of one of those renderers, and listens. */
bool avatar_describe_call(const plait_renderer *renderer, void *asset, plait_call_report *report);
