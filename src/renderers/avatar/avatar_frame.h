/* The avatar renderer's work on a device: these are its callbacks. */
#pragma once

#include <plait/renderer.h>

bool avatar_open(void *user, const plait_device *where, void **workspace, plait_error *error);
void avatar_close(const plait_device *where, void *workspace);
bool avatar_render(const plait_job *job, plait_error *error);
