/* The viewer's life and its loop. */
#include "viewer/viewer.h"

#include "base/clock.h"
#include "base/whole_file.h"
#include "engine/engine.h"
#include "remote/udp.h"
#include "viewer/handover.h"

#include <stdlib.h>

#define GPU_FPS 60.0
#define CPU_FPS 20.0
#define MIRROR_MS 33.0
#define CHECK_MS 250.0
#define LONGEST_WAIT_MS 100.0
#define WINDOW_WAIT_MS 4.0 /* SDL's events can't wake the wait */

static void receive_note(void *user, const char *text)
{
    plait_viewer *self = user;
    pthread_mutex_lock(&self->lock);
    snprintf(self->message, sizeof self->message, "%s", text);
    self->message_count++;
    pthread_mutex_unlock(&self->lock);
    note(&self->user_notes, "%s", text);
}

static bool start_engine(plait_viewer *self, plait_error *error)
{
    plait_engine_desc settings = self->settings;
    char devices[PLAIT_MAX_DEVICES * 10];
    settings.scene = self->scene;
    if (self->fronts[FRONT_HEADSET] && (!settings.devices || strcmp(settings.devices, "auto") == 0) &&
        list_devices_from(self->display_uuid, devices, sizeof devices))
        settings.devices = devices;
    self->engine = plait_engine_create(&settings, error);
    return self->engine != NULL;
}

static void stop_engine(plait_viewer *self)
{
    viewer_release_picture(self);
    plait_engine_destroy(self->engine);
    self->engine = NULL;
    self->has_frame = false;
    self->spans.count = 0;
}

static bool can_write(const char *path, const char *key, plait_error *error)
{
    return !path || (whole_file_check_kind(path, key, error) && whole_file_check(path, error)) ||
           fail_in(error, "%s", path);
}

static bool start(plait_viewer *self, plait_error *error)
{
    plait_viewer_desc *desc = &self->desc;
    if (desc->width < 0 || desc->height < 0 || !desc->width != !desc->height || desc->width > PLAIT_MAX_VIEW_SIZE ||
        desc->height > PLAIT_MAX_VIEW_SIZE || !(desc->fps >= 0.0))
        return fail_argument(error, "a viewer's size must be from 1 to %d, and its fps above 0", PLAIT_MAX_VIEW_SIZE);
    if (!text_list_keep(&self->texts, &self->settings.devices, error) ||
        !text_list_keep(&self->texts, &self->settings.split, error) ||
        !text_list_keep(&self->texts, &desc->scene_path, error) ||
        !text_list_keep(&self->texts, &desc->record_path, error) || !viewer_open_poses(self, error))
        return false;
    if (!can_write(desc->record_path, "poses", error) || !can_write(desc->scene_path, "elements", error) ||
        (desc->record_path && !(self->recording = plait_path_create(error))))
        return false;
    /* The displays first, so that one which is missing does not wait for a large file. */
    self->scene = self->settings.scene;
    if (!viewer_open_fronts(self, error) || (!self->scene && !sources_open(self, error)) || !start_engine(self, error))
        return false;
    orbit_reset(&self->camera, self->scene, desc->width ? desc->width : DEFAULT_WIDTH,
                desc->height ? desc->height : DEFAULT_HEIGHT);
    self->fps_given = desc->fps > 0.0;
    if (!self->fps_given)
        desc->fps = device_is_cpu(self->engine->display) ? CPU_FPS : GPU_FPS;
    self->started_ms = self->clock_ms = self->disturbed_ms = clock_ms();
    return true;
}

plait_viewer *plait_viewer_create(const plait_viewer_desc *desc, plait_error *error)
{
    plait_viewer *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->desc = *desc;
    if (desc->engine)
        self->settings = *desc->engine;
    self->user_notes = self->settings.notes;
    self->settings.notes = self->notes = (plait_notes){receive_note, self};
    self->time = desc->time;
    self->paused = desc->paused;
    self->solo = self->only_layer = self->pose_socket = -1;
    self->revision = 1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->woken, NULL);
    if (start(self, error))
        return self;
    plait_viewer_close(self, NULL);
    return NULL;
}

bool plait_viewer_close(plait_viewer *self, plait_error *error)
{
    if (!self)
        return true;
    bool done = !self->recording || plait_path_count(self->recording) == 0 ||
                plait_path_write(self->recording, self->desc.record_path, error);
    viewer_close_fronts(self);
    udp_close(self->pose_socket);
    stop_engine(self);
    sources_close(self);
    plait_path_destroy(self->recording);
    plait_path_destroy(self->keyframes);
    text_list_free(&self->texts);
    void *lists[] = {self->spans.items, self->visibility.items, self->scene_path, self->keyframe_path};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    pthread_cond_destroy(&self->woken);
    pthread_mutex_destroy(&self->lock);
    free(self);
    return done;
}

bool plait_viewer_is_open(const plait_viewer *self)
{
    return self && !self->closed;
}

const char *plait_viewer_url(const plait_viewer *self)
{
    return self->url[0] ? self->url : NULL;
}

void plait_viewer_send(plait_viewer *self, const viewer_command *command)
{
    pthread_mutex_lock(&self->lock);
    if (self->queued_count < MOST_QUEUED)
        self->queue[self->queued_count++] = *command;
    pthread_cond_signal(&self->woken);
    pthread_mutex_unlock(&self->lock);
}

static void obey_commands(plait_viewer *self)
{
    viewer_command taken[MOST_QUEUED];
    pthread_mutex_lock(&self->lock);
    int count = self->queued_count;
    memcpy(taken, self->queue, (size_t)count * sizeof *taken);
    self->queued_count = 0;
    pthread_mutex_unlock(&self->lock);
    for (int index = 0; index < count; index++)
        viewer_obey(self, &taken[index]);
}

static bool check_files(plait_viewer *self, plait_error *error)
{
    if (clock_ms() - self->checked_ms < CHECK_MS)
        return true;
    self->checked_ms = clock_ms();
    plait_error cause;
    if (plait_scene_plugins_changed(self->scene)) {
        engine_end_outdated_children(self->engine);
        plait_engine_finish(self->engine);
        note(&self->notes, "%s",
             plait_scene_reload_plugins(self->scene, &cause) < 0 ? cause.message : "loaded the changed renderer");
        viewer_disturb(self);
    }
    plait_scene *next = self->sources ? sources_check(self) : NULL;
    if (!next)
        return true;
    stop_engine(self);
    plait_scene_destroy(self->scene);
    self->scene = next;
    self->solo = self->only_layer = -1;
    self->revision++;
    viewer_disturb(self);
    return start_engine(self, error);
}

/* The caller, or a hand in the headset, may have added or moved something. */
static void check_elements(plait_viewer *self)
{
    uint64_t digest = self->scene->elements.count;
    for (size_t index = 0; index < self->scene->elements.count; index++) {
        const scene_element *element = &self->scene->elements.items[index];
        digest = digest_add(digest, 2 * element->number + element->visible);
        for (int cell = 0; cell < 12; cell++)
            digest = digest_add(digest, plait_float_bits(element->public.to_world[cell / 4][cell % 4]));
    }
    if (digest == self->elements_digest)
        return;
    self->elements_digest = digest;
    self->revision++;
    viewer_disturb(self);
}

/* Solo is the viewer's own, so the scene has it only for the length of a call. */
static bool render_chosen(plait_viewer *self, const plait_frame_desc *desc, plait_error *error)
{
    scene_element *elements = self->scene->elements.items;
    size_t count = self->solo >= 0 || self->only_layer >= 0 ? self->scene->elements.count : 0;
    if (!array_resize(&self->visibility, count, error))
        return false;
    for (size_t index = 0; index < count; index++) {
        self->visibility.items[index] = elements[index].visible;
        elements[index].visible = self->solo >= 0
                                      ? (int)index == self->solo && !elements[index].is_removed
                                      : elements[index].visible && elements[index].layer == self->only_layer;
    }
    self->has_frame = plait_render(self->engine, desc, &self->frame, error);
    for (size_t index = 0; index < count; index++)
        elements[index].visible = self->visibility.items[index];
    return self->has_frame;
}

bool plait_viewer_render(plait_viewer *self, plait_frame_desc desc, double now_ms, plait_error *error)
{
    self->time += self->paused ? 0.0 : (now_ms - self->clock_ms) / 1e3;
    self->clock_ms = now_ms;
    desc.time = self->time;
    desc.quality = self->desc.quality;
    desc.foveation = fmaxf(desc.foveation, self->desc.foveation);
    if (!render_chosen(self, &desc, error))
        return false;
    const plait_frame *frame = &self->frame;
    self->shown_view = desc.views[0];
    if (self->desc.trace)
        plait_trace_add(self->desc.trace, frame);
    self->fresh_count += frame->fresh;
    self->wire_bytes += (double)frame->wire_bytes;
    self->budget_ms = desc.budget_ms;
    self->closed |= self->desc.frames > 0 && self->fresh_count >= self->desc.frames;
    if (frame->fresh) {
        self->spans.count = 0;
        if (!array_append(&self->spans, frame->spans, (size_t)frame->span_count, error))
            return false;
    }
    return !self->recording ||
           plait_path_add(self->recording, desc.views, desc.view_count, (now_ms - self->started_ms) / 1e3, error);
}

static bool is_watched(const plait_viewer *self)
{
    for (int kind = 0; kind < FRONT_COUNT; kind++)
        if (self->fronts[kind] && self->fronts[kind]->is_watched && self->fronts[kind]->is_watched(self->states[kind]))
            return true;
    return false;
}

bool plait_viewer_step(plait_viewer *self, plait_error *error)
{
    if (!self->engine)
        return fail(error, "the viewer has lost its devices");
    if (!check_files(self, error))
        return false;
    /* Before the displays are polled, for the page to hear of it; and after, for what a window has just sent. */
    obey_commands(self);
    check_elements(self);
    for (int kind = 0; kind < FRONT_COUNT; kind++)
        if (self->fronts[kind] && self->fronts[kind]->poll && !self->fronts[kind]->poll(self->states[kind], error))
            return false;
    obey_commands(self);
    if (clock_ms() < self->due_ms)
        return true;
    if (!self->fronts[FRONT_HEADSET] && (is_watched(self) || self->desc.frames > 0))
        return viewer_draw_for_screens(self, error);
    self->due_ms = clock_ms() + (self->fronts[FRONT_HEADSET] ? MIRROR_MS : LONGEST_WAIT_MS);
    return !self->has_frame || !is_watched(self) || viewer_show_frame(self, error);
}

void plait_viewer_wait(plait_viewer *self)
{
    if (self->fronts[FRONT_HEADSET]) {
        self->fronts[FRONT_HEADSET]->wait(self->states[FRONT_HEADSET]);
        return;
    }
    double longest_ms = self->fronts[FRONT_WINDOW] ? WINDOW_WAIT_MS : LONGEST_WAIT_MS;
    struct timespec until = clock_timespec(fmin(self->due_ms, clock_ms() + longest_ms));
    pthread_mutex_lock(&self->lock);
    int status = 0;
    while (status == 0 && self->queued_count == 0)
        status = pthread_cond_clockwait(&self->woken, &self->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&self->lock);
}
