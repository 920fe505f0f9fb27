/* The session's states. A headset or a runtime that is lost is waited for, since a wireless one often comes back. */
#include "output/xr/headset.h"

#include "base/clock.h"

#include <stdlib.h>

#define IDLE_MS 10.0
#define RETRY_MS 1000.0
#define GIVE_UP_MS 20000.0

static bool connect_headset(headset *self, plait_error *error)
{
    if (connection_open(&self->link, self->viewer->desc.width, self->viewer->desc.height, &self->viewer->notes, error))
        return true;
    connection_close(&self->link);
    return false;
}

static void *open_headset(plait_viewer *viewer, plait_error *error)
{
    headset *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->viewer = viewer;
    self->head_position[1] = STANDING_EYE_HEIGHT;
    self->shows_panel = viewer->desc.panel;
    if (connect_headset(self, error)) {
        memcpy(viewer->display_uuid, self->link.gpu.uuid, sizeof viewer->display_uuid);
        return self;
    }
    free(self);
    return NULL;
}

static void close_headset(void *context)
{
    connection_close(&((headset *)context)->link);
    free(context);
}

static bool enter_state(headset *self, XrSessionState state, plait_error *error)
{
    connection *link = &self->link;
    XrSessionBeginInfo begin = {XR_TYPE_SESSION_BEGIN_INFO, NULL, VIEW_KIND};
    switch (state) {
    case XR_SESSION_STATE_READY:
        link->running = true;
        return xr_check(link, xrBeginSession(link->session, &begin), "beginning the session", error);
    case XR_SESSION_STATE_STOPPING:
        link->running = false;
        link->follows_hands = false;
        link->period = 0;
        return xr_check(link, xrEndSession(link->session), "ending the session", error);
    case XR_SESSION_STATE_EXITING:
        self->viewer->closed = true;
        return true;
    case XR_SESSION_STATE_LOSS_PENDING:
        link->lost = true;
        return true;
    default:
        /* Each frame's shouldRender, and the actions' own states, say all that the others mean. */
        return true;
    }
}

/* The user has recentred, or set up the room again. The scene goes along with the origin. */
static void take_space_change(connection *link, const XrEventDataReferenceSpaceChangePending *change)
{
    if (change->referenceSpaceType == link->room_kind)
        link->room_change = change->changeTime > 0 ? change->changeTime : 1;
}

static bool take_events(headset *self, plait_error *error)
{
    connection *link = &self->link;
    while (!link->lost) {
        XrEventDataBuffer event = {XR_TYPE_EVENT_DATA_BUFFER};
        XrResult result = xrPollEvent(link->instance, &event);
        if (result != XR_SUCCESS)
            return xr_check(link, result, "reading events", error);
        link->lost = event.type == XR_TYPE_EVENT_DATA_INSTANCE_LOSS_PENDING;
        if (event.type == XR_TYPE_EVENT_DATA_REFERENCE_SPACE_CHANGE_PENDING)
            take_space_change(link, (const XrEventDataReferenceSpaceChangePending *)&event);
        if (event.type == XR_TYPE_EVENT_DATA_SESSION_STATE_CHANGED &&
            !enter_state(self, ((const XrEventDataSessionStateChanged *)&event)->state, error))
            return false;
    }
    return true;
}

static void wait_for_frame(void *context)
{
    connection *link = &((headset *)context)->link;
    if (!link->running)
        sleep_until_ms(clock_ms() + IDLE_MS);
    if (!link->running || link->waited)
        return;
    link->timing = (XrFrameState){XR_TYPE_FRAME_STATE};
    link->wait_result = xrWaitFrame(link->session, NULL, &link->timing);
    link->waited = true;
    XrDuration period = link->timing.predictedDisplayPeriod;
    link->period = period > 0 && (link->period == 0 || period < link->period) ? period : link->period;
}

static bool run_session(headset *self, plait_error *error)
{
    connection *link = &self->link;
    if (!self->placed)
        plait_rig_reset(&self->body, self->viewer->scene);
    self->placed = true;
    /* The frame that was waited for comes first: events may end the session, and would delay the pose. */
    if (link->running) {
        wait_for_frame(self);
        link->waited = false;
        if (!xr_check(link, link->wait_result, "waiting for a frame", error) || !headset_draw(self, error))
            return false;
    }
    return take_events(self, error);
}

static bool poll_headset(void *context, plait_error *error)
{
    headset *self = context;
    plait_error cause;
    if (self->link.instance) {
        bool done = run_session(self, &cause);
        if (!self->link.lost)
            return done || fail(error, "%s", cause.message);
        note(&self->viewer->notes, "the headset was lost; waiting %.0f seconds for it", GIVE_UP_MS / 1e3);
        connection_close(&self->link);
        self->lost_ms = self->retried_ms = clock_ms();
    }
    if (clock_ms() - self->retried_ms < RETRY_MS)
        return true;
    self->retried_ms = clock_ms();
    if (!connect_headset(self, &cause))
        return self->retried_ms - self->lost_ms < GIVE_UP_MS ||
               fail(error, "the headset did not come back: %s", cause.message);
    note(&self->viewer->notes, "the headset is back");
    return true;
}

PLAIT_API const viewer_front plait_front = {FRONT_HEADER, .open = open_headset, .close = close_headset,
                                            .poll = poll_headset, .wait = wait_for_frame};
