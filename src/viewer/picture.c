/* The frame as a screen shows it, in host memory. */
#include "viewer/viewer.h"

#include "engine/engine.h"
#include "viewer/display_pass.h"

enum {
    STRIPE_PIXELS = 12,
    MOST_OVERLAPS = 16,
    HASH_LANES = 16,
};

uint32_t device_color(int index)
{
    /* 0xBBGGRR */
    static const uint32_t colors[] = {0xffa35c, 0x4ca9ff, 0x8ad65a, 0xb06bff, 0xff8cb4, 0x52dcf0, 0xdcd248, 0x6464f5};
    return colors[index % COUNT_OF(colors)];
}

/* Where several devices drew a pixel, each for another layer, their colours take turns in stripes. */
static void tint_row(const plait_viewer *self, int view, int y, uint32_t *row)
{
    const plait_time_span *crossing[MOST_OVERLAPS];
    int count = 0;
    for (const plait_time_span *span = self->spans.items; span < self->spans.items + self->spans.count; span++)
        if (span->kind == PLAIT_SPAN_RENDER && span->views >> view & 1 && count < MOST_OVERLAPS &&
            rect_contains(span->rect, span->rect.x, y))
            crossing[count++] = span;
    for (int x = 0; x < self->frame.images[view].rect.width; x++) {
        int devices[MOST_OVERLAPS];
        int found = 0;
        for (int index = 0; index < count; index++)
            if (rect_contains(crossing[index]->rect, x, y))
                devices[found++] = crossing[index]->device;
        uint32_t tint = found ? device_color(devices[(x + y) / STRIPE_PIXELS % found]) : 0;
        row[x] = 0xff000000u | ((row[x] >> 1 & 0x7f7f7fu) + (tint >> 1 & 0x7f7f7fu));
    }
}

static uint64_t hash_pixels(const uint32_t *pixels, size_t count)
{
    uint64_t lanes[HASH_LANES / 2] = {0};
    uint64_t hash = count;
    size_t index = 0;
    for (; index + HASH_LANES <= count; index += HASH_LANES)
        for (int lane = 0; lane < HASH_LANES / 2; lane++) {
            uint64_t pair;
            memcpy(&pair, &pixels[index + 2 * (size_t)lane], sizeof pair);
            lanes[lane] = digest_add(lanes[lane], pair);
        }
    for (; index < count; index++)
        hash = digest_add(hash, pixels[index]);
    for (int lane = 0; lane < HASH_LANES / 2; lane++)
        hash = digest_add(hash, lanes[lane]);
    return hash;
}

bool viewer_make_picture(plait_viewer *self, plait_error *error)
{
    const plait_frame *frame = &self->frame;
    const device *display = self->engine->display;
    viewer_picture *shown = &self->picture;
    int view_count = self->desc.stereo ? frame->view_count : 1;
    plait_rect extent = frame->images[0].rect;
    size_t count = rect_area(extent) * (size_t)view_count;
    self->converted.owner = self->downloaded.owner = display;
    self->downloaded.on_host = true;
    shown->pixels = NULL;
    device_buffer *target = device_is_cpu(display) ? &self->downloaded : &self->converted;
    if (!buffer_reserve(target, 4 * count, error) || !buffer_reserve(&self->downloaded, 4 * count, error) ||
        !display->backend->enter(display, error))
        return false;
    display_pass pass = {.kind = self->mode == MODE_DEPTH ? DISPLAY_DEPTH : DISPLAY_COLOR,
                         .pitch = view_count * extent.width,
                         .backdrop = {0.055f, 0.063f, 0.078f},
                         .near = self->camera.distance};
    for (int view = 0; view < view_count; view++) {
        pass.from = frame->images[view];
        pass.color = (uint32_t *)target->memory + view * extent.width;
        display_pass_run(display, &pass);
    }
    display->backend->leave(display);
    if (target != &self->downloaded &&
        !device_copy_now(display, self->downloaded.memory, target->memory, 4 * count, error))
        return false;

    shown->pixels = (uint32_t *)self->downloaded.memory;
    shown->width = pass.pitch;
    shown->height = extent.height;
    shown->view = self->shown_view;
    for (int y = 0; self->mode == MODE_DEVICES && y < extent.height; y++)
        for (int view = 0; view < view_count; view++)
            tint_row(self, view, y, shown->pixels + (size_t)y * (size_t)pass.pitch + view * extent.width);
    shown->hash = hash_pixels(shown->pixels, count);
    return true;
}

void viewer_release_picture(plait_viewer *self)
{
    buffer_release(&self->converted);
    buffer_release(&self->downloaded);
    self->picture.pixels = NULL;
}
