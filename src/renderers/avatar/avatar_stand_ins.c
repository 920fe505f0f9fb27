#include "renderers/avatar/avatar_stand_ins.h"

#include "renderers/splat/splat_renderer.h"

#include <stdlib.h>

bool avatar_stand_ins_open(avatar_stand_ins *self, const plait_device *where, plait_error *error)
{
    return splat_renderer.open(NULL, where, &self->splat_workspace, error);
}

void avatar_stand_ins_close(avatar_stand_ins *self, const plait_device *where)
{
    if (self->splat_workspace)
        splat_renderer.close(where, self->splat_workspace);
    free(self->models.items);
    free(self->elements.items);
}

bool avatar_stand_ins_are_current(const avatar_stand_ins *self, const plait_job *job)
{
    return self->filled && self->frame == job->frame && self->first_element == job->elements->index;
}

bool avatar_stand_ins_begin(avatar_stand_ins *self, const plait_job *job, plait_error *error)
{
    self->filled = false;
    return array_resize(&self->models, (size_t)job->element_count, error) &&
           array_resize(&self->elements, (size_t)job->element_count, error);
}

void avatar_stand_ins_end(avatar_stand_ins *self, const plait_job *job)
{
    self->filled = true;
    self->frame = job->frame;
    self->first_element = job->elements->index;
}

bool avatar_stand_ins_draw(avatar_stand_ins *self, const plait_job *job, plait_error *error)
{
    avatar_stand_ins_end(self, job);
    for (int index = 0; index < job->element_count; index++) {
        self->elements.items[index] = job->elements[index];
        self->elements.items[index].asset = self->elements.items[index].attachment = &self->models.items[index];
    }
    plait_job splats = *job;
    splats.workspace = self->splat_workspace;
    splats.elements = self->elements.items;
    return splat_renderer.render(&splats, error);
}

bool avatar_stand_ins_grow(const plait_device *where, void *workspace, uint64_t overflow, plait_error *error)
{
    return splat_renderer.grow(where, ((avatar_stand_ins *)workspace)->splat_workspace, overflow, error);
}
