/* A job's elements as the splat renderer is to see them: each with splats of its own, made for this frame. */
#pragma once

#include "base/memory.h"
#include "renderers/splat/splat_model.h"

typedef struct avatar_stand_ins {
    void *splat_workspace;
    ARRAY(splat_model) models; /* one for each element */
    ARRAY(plait_element) elements;
    bool filled;
    uint64_t frame;
    int first_element;
} avatar_stand_ins;

bool avatar_stand_ins_open(avatar_stand_ins *self, const plait_device *where, plait_error *error);
void avatar_stand_ins_close(avatar_stand_ins *self, const plait_device *where);

/* A device may get several jobs for a layer in one frame: an eye, a band or the periphery each. */
bool avatar_stand_ins_are_current(const avatar_stand_ins *self, const plait_job *job);
/* Makes room for the job's models. */
bool avatar_stand_ins_begin(avatar_stand_ins *self, const plait_job *job, plait_error *error);
void avatar_stand_ins_end(avatar_stand_ins *self, const plait_job *job);
/* Ends them too. */
bool avatar_stand_ins_draw(avatar_stand_ins *self, const plait_job *job, plait_error *error);

/* A renderer's callback, for a workspace that starts with these. */
bool avatar_stand_ins_grow(const plait_device *where, void *workspace, uint64_t overflow, plait_error *error);
