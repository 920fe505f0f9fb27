#include "engine/picture.h"

#include "layer/pixel_pass.h"
#include "layer/reproject.h"

#include <limits.h>
#include <stdlib.h>

bool picture_reserve(picture *self, const device *owner, const frame_setup *setup, plait_error *error)
{
    size_t offsets[PLAIT_MAX_VIEWS + 1] = {0};
    for (int view = 0; view < setup->view_count; view++)
        offsets[view + 1] = offsets[view] + image_bytes(view_extent(&setup->cameras[view]), setup->format);
    self->memory.owner = owner;
    if (!buffer_reserve(&self->memory, offsets[setup->view_count], error))
        return false;
    for (int view = 0; view < setup->view_count; view++)
        self->images[view] =
            image_at(self->memory.memory + offsets[view], view_extent(&setup->cameras[view]), setup->format);
    return true;
}

void held_picture_free(held_picture *self)
{
    buffer_release(&self->kept.memory);
    buffer_release(&self->moved.memory);
}

static bool choose_pieces(painter *self, const painting *what, view_set set, plait_error *error)
{
    self->chosen.count = 0;
    for (const layer_piece *piece = what->pieces->items; piece < what->pieces->items + what->pieces->count; piece++)
        if (piece->view_set == (int)set && (what->layer == ALL_LAYERS || piece->order / 2 == what->layer) &&
            !array_push(&self->chosen, *piece, error))
            return false;
    return true;
}

static bool composite_chosen(painter *self, const picture *output, int view_count, const float *background,
                             plait_error *error)
{
    composite_desc desc = {self->chosen.items, self->chosen.count, output->images, view_count};
    if (background)
        memcpy(desc.background, background, sizeof desc.background);
    self->compositor.device = self->display;
    return compositor_run(&self->compositor, &desc, error);
}

static bool add_whole_views(piece_list *pieces, const picture *whole, int view_count, int order, plait_error *error)
{
    for (int view = 0; view < view_count; view++) {
        layer_piece piece = {{whole->images[view].rect, view}, order, SET_FULL, whole->images[view]};
        if (!array_push(pieces, piece, error))
            return false;
    }
    return true;
}

/* Composites the layers that were drawn in reduced views, and enlarges them. `order` gets their first's. */
static bool enlarge(painter *self, const painting *what, const float *background, picture *output, int *order,
                    plait_error *error)
{
    const view_sets *views = what->views;
    int view_count = views->setups[SET_FULL].view_count;
    for (view_set set = SET_PERIPHERY; set < SET_COUNT; set++) {
        if (!(views->governed >> set & 1))
            continue;
        if (!choose_pieces(self, what, set, error) ||
            !picture_reserve(&self->reduced[set], self->display, &views->setups[set], error) ||
            !composite_chosen(self, &self->reduced[set], view_count, background, error))
            return false;
        *order = self->chosen.count ? min_int(*order, self->chosen.items[0].order) : *order;
    }
    if (!picture_reserve(output, self->display, &views->setups[SET_FULL], error))
        return false;
    for (int view = 0; view < view_count; view++) {
        pixel_pass pass = {PASS_ENLARGE, output->images[view],
                           .enlarge = {self->reduced[SET_PERIPHERY].images[view], self->reduced[SET_INSET].images[view],
                                       views->inset_places[view]}};
        pixel_pass_run(&self->display->public, &pass);
    }
    return true;
}

bool painter_composite(painter *self, const painting *what, picture *output, plait_error *error)
{
    const frame_setup *setup = &what->views->setups[SET_FULL];
    size_t extra_count = what->extra ? what->extra->count : 0;
    bool is_reduced = !(what->views->governed >> SET_FULL & 1);
    int order = INT_MAX;
    if (is_reduced && !choose_pieces(self, what, SET_FULL, error))
        return false;
    if (is_reduced && self->chosen.count + extra_count == 0)
        return enlarge(self, what, what->background, output, &order, error);
    if (is_reduced && !enlarge(self, what, NULL, &self->reduced[SET_FULL], &order, error))
        return false;
    if (!choose_pieces(self, what, SET_FULL, error))
        return false;
    if (order != INT_MAX && !add_whole_views(&self->chosen, &self->reduced[SET_FULL], setup->view_count, order, error))
        return false;
    for (size_t index = 0; index < extra_count; index++)
        if (!array_push(&self->chosen, what->extra->items[index], error))
            return false;
    return picture_reserve(output, self->display, setup, error) &&
           composite_chosen(self, output, setup->view_count, what->background, error);
}

bool painter_hold(painter *self, const painting *what, held_picture *held, plait_error *error)
{
    held->setup = what->views->setups[SET_FULL];
    held->valid = painter_composite(self, what, &held->kept, error);
    return held->valid;
}

static bool has_same_views(const frame_setup *a, const frame_setup *b)
{
    bool same = a->view_count == b->view_count;
    for (int index = 0; same && index < a->view_count; index++) {
        const plait_view *one = &a->cameras[index].view;
        const plait_view *other = &b->cameras[index].view;
        same = one->width == other->width && one->height == other->height && one->near == other->near;
        for (int part = 0; part < 4; part++)
            same &= one->position[part % 3] == other->position[part % 3] &&
                    one->rotation[part] == other->rotation[part] && one->tangents[part] == other->tangents[part];
    }
    return same;
}

bool painter_reproject(painter *self, held_picture *held, const frame_setup *setup, int order, piece_list *pieces,
                       plait_error *error)
{
    if (!held->valid)
        return true;
    if (has_same_views(&held->setup, setup))
        return add_whole_views(pieces, &held->kept, setup->view_count, order, error);
    if (!picture_reserve(&held->moved, self->display, setup, error))
        return false;
    self->scratch.owner = self->display;
    for (int view = 0; view < setup->view_count; view++) {
        int old = min_int(view, held->setup.view_count - 1);
        if (!reproject(&self->scratch, &held->kept.images[old], &held->setup.cameras[old], &held->moved.images[view],
                       &setup->cameras[view], error))
            return false;
    }
    return add_whole_views(pieces, &held->moved, setup->view_count, order, error);
}

void painter_free(painter *self)
{
    compositor_free(&self->compositor);
    free(self->chosen.items);
    for (int set = 0; set < SET_COUNT; set++)
        buffer_release(&self->reduced[set].memory);
    buffer_release(&self->scratch);
}
