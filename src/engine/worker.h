/* A thread that runs one device's assignments. */
#pragma once

#include "base/counter.h"
#include "engine/exchange.h"
#include "engine/residency.h"
#include "layer/composite.h"
#include "layer/parcel.h"

#include <pthread.h>

/* Frames alternate between the first two, so that the last one's layers last while the next is drawn. */
enum worker_slot {
    SLOT_FOR_SLOW_LAYERS = 2,
    SLOT_COUNT,
};

/* Whether a stream for each eye is faster for a layer. */
typedef struct stream_trial {
    int count;
    float ms_per_pixel[2];
} stream_trial;

/* A device in another process. */
typedef struct remote remote;
struct remote {
    /* On the worker's thread: has the assignment drawn there, and brings its pieces to the display device. */
    bool (*run)(remote *self, worker *runner, plait_error *error);
    void (*destroy)(remote *self);
    /* On the worker's thread, between assignments: has retired assets unloaded there. May be NULL. */
    void (*drop_retired)(remote *self, worker *runner);
    atomic_bool give_up; /* ends a wait for it; a rank's, for good */
    bool is_gpu;
    bool reaches_frame; /* it can draw straight into the composited picture */
    bool shares_memory; /* another rank's, which draws straight into the mailbox here */
};

/* Takes what a worker has sent, as soon as each part of the mailbox is complete. */
typedef struct worker_outlet {
    bool (*take)(void *user, const link_buffers *sent, size_t offset, size_t bytes, plait_error *error);
    void *user;
} worker_outlet;

struct worker {
    const device *device;
    device *own_lane; /* if `device` is one that it opened */
    int device_index;
    device_link link; /* LINK_NONE on the display device */
    remote *remote;   /* if it has one, `device` only lends its name and host memory */
    worker_outlet outlet;
    assignment slots[SLOT_COUNT];
    assignment *work;

    pthread_t thread;
    counter called; /* for an assignment, to tidy up, or to stop */
    counter finished;
    atomic_uint start_count;
    atomic_bool stopping;
    atomic_int current_layer; /* what it is drawing or waiting for, or -1 */
    atomic_bool loading;
    _Atomic(const scene_renderer *) warm_renderer; /* of its last assignment's first task, if that went well */

    /* The thread's own. */
    residency residents;
    device_buffer unconverted;
    list_upload lists;
    const float *cut_depths;
    const uint8_t *masks;
    double start_ms;
    device_mark start_mark;
    ARRAY(mark_pair) task_marks; /* a start is set only after a pause */
    ARRAY(mark_pair) shipment_marks;
    compositor thinner;
    packer packing;
    exchanger exchanging;

    device *eye_lane;
    residency eye_residents;
    mark_pair eye_marks;
    ARRAY(stream_trial) trials; /* by layer */
};

/* A GPU's frame may take less time than waking a thread does. CPU devices need their cores. */
#define GPU_SPIN_MS 2.0
#define CPU_SPIN_MS 0.02
/* Where one GPU draws alone there are cores to spare: until waking would add under 1% to its frame. */
#define LONE_GPU_SPIN_MS 5.0

typedef struct worker_desc {
    const device *device;
    int device_index;
    bool on_own_lane;
    const device *display;
    modelled_bus *bus;
    const plait_notes *notes;
    bool always_sends; /* though it shares the display's memory */
    remote *remote;    /* the worker takes it, even on failure */
    worker_outlet outlet;
    const plait_cluster *cluster;
} worker_desc;

worker *worker_create(const worker_desc *desc, plait_error *error);
void worker_destroy(worker *self);

/* Waits for the last to end. The assignment is then the worker's until a wait returns true. */
void worker_start(worker *self, assignment *work);
/* Has it release what it keeps for retired assets, once it is idle. Nothing waits for that. */
void worker_tidy(worker *self);
bool worker_wait(worker *self, double deadline_ms);
/* Though a later one has been started. */
bool worker_wait_for(worker *self, const assignment *work, bool is_alone, double deadline_ms);

/* Steps of an assignment, on the worker's thread with its device entered. */
size_t task_image_bytes(const layer_job *next, plait_format format);
size_t assignment_image_bytes(const assignment *work);
bool worker_reserve(worker *self, plait_error *error);
/* All but the targets. It loads what the job needs. */
bool worker_prepare_job(worker *self, const layer_job *next, uint64_t *overflow, plait_job *job, plait_error *error);
/* Adds the task's pieces. Its images start at *offset, which it advances. */
bool worker_draw(worker *self, size_t index, size_t *offset, plait_error *error);
void worker_judge_streams(worker *self, const layer_job *done);

/* On a pipeline's helper: runs its share of the stages, and posts their images. */
bool worker_help(worker *self, plait_error *error);
/* On the display: makes or awaits the rows of the stages' images that the job's targets need, and gives it those. */
bool worker_provide_stages(worker *self, const layer_job *next, plait_job *job, plait_error *error);
bool worker_time_stages(worker *self, stage_side side, plait_error *error);

/* The most that the assignment's layers can take in a mailbox. */
size_t assignment_sent_bytes(const assignment *work);
/* What to reserve for `bytes` of its layers: a whole frame or more, on a link to or from a GPU. */
size_t worker_room_for(const worker *self, size_t bytes);
/* Groups the tasks into shipments and makes room for those in the link. */
bool worker_plan_shipments(worker *self, plait_error *error);
/* Enqueues on `sender`, if the assignment has layer counts. */
bool worker_thin(worker *self, const device *sender, const shipment *next, plait_error *error);
/* Starts a shipment whose tasks have been enqueued. */
bool worker_ship(worker *self, size_t index, plait_error *error);
/* Waits until every shipment has arrived. */
bool worker_deliver(worker *self, plait_error *error);

/* In place of shipments, once the tasks are drawn: sends each owner its rows, and composites and sends on its own. */
bool worker_exchange(worker *self, plait_error *error);

static inline bool worker_sends(const worker *self)
{
    return self->link.kind != LINK_NONE;
}

/* The CPU draws straight into a link's mailbox what it won't pack. */
static inline bool worker_draws_in_mailbox(const worker *self)
{
    return worker_sends(self) && device_is_cpu(self->device) && !self->work->packs;
}

static inline bool worker_let_out(const worker *self, const shipment *sent, plait_error *error)
{
    return !self->outlet.take ||
           self->outlet.take(self->outlet.user, &self->work->sent, sent->mailbox_offset, sent->bytes, error);
}

static inline char *worker_images(const worker *self)
{
    return worker_draws_in_mailbox(self) ? self->work->sent.mailbox.memory : self->work->images.memory;
}

/* On the host's clock. The mark must have passed. */
static inline double worker_time_ms(const worker *self, const device_mark *mark)
{
    return self->start_ms + self->device->backend->between_marks_ms(&self->start_mark, mark);
}
