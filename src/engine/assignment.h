/* One device's share of one frame: all that its worker needs, and all that it gives back. It holds copies of whatever
 * the caller may change, because a live frame does not wait for it. */
#pragma once

#include "engine/stage_relay.h"
#include "engine/tile_masks.h"
#include "engine/view_sets.h"
#include "layer/piece.h"
#include "schedule/plan.h"

#define NO_LIST SIZE_MAX
#define STATE_ALIGNMENT 16

typedef ARRAY(layer_piece) piece_list;

typedef struct task_view {
    plait_rect kept;     /* empty if the view isn't drawn */
    plait_rect drawn;    /* wider, for a renderer with a margin or one that draws whole views */
    plait_rect cut_rect; /* within `drawn` */
    size_t first_cut;    /* these index the assignment's lists */
    size_t first_mask;   /* or NO_LIST */
    size_t first_area;
    int area_count;
    size_t first_work; /* where the count for the view's first row would be, or NO_LIST */
} task_view;

typedef struct layer_job {
    plan_job job;
    int layer;
    view_set set;
    float quality;
    bool into_frame; /* it is drawn straight into the composited picture */
    int first_column;
    int end_column;
    bool has_stages; /* which the assignment's relay holds */
    const scene_layer *source;
    float timeout; /* its layer's, for a child */
    size_t first_element;
    int element_count;
    task_view views[PLAIT_MAX_VIEWS];

    /* Set by the worker. */
    bool cold;
    bool two_streams;
    double start_ms;
    double end_ms;
} layer_job;

/* Tasks whose images are sent together. */
typedef struct shipment {
    size_t first_task;
    size_t end_task;
    size_t first_piece;
    size_t end_piece;
    size_t image_offset;
    size_t mailbox_offset;
    size_t bytes;
    double pack_start_ms;
    double pack_end_ms;
    double arrival_ms;
} shipment;

typedef struct element_source {
    const scene_asset *asset;
    size_t first_copy; /* of its state and then its code, or NO_LIST */
    size_t state_bytes;
} element_source;

/* A device that composites some of the frame's rows, for every device in the flight. */
typedef struct row_owner {
    int rank;
    int port;
} row_owner;

typedef struct exchange_role {
    uint64_t number; /* rises with each flight */
    int sender_count;
    int own_index; /* among the owners, or -1 */
} exchange_role;

typedef struct worker worker;

typedef struct assignment {
    view_sets views;
    plait_image frame[PLAIT_MAX_VIEWS];
    bool packs;
    int sent_into_frame; /* the layer that is copied straight into the composited picture, or -1 */
    bool wants_counts;
    bool copies_elements;
    stage_relay *relay; /* NULL unless it is one side of a pipeline */
    layer_job helped;   /* the helper's; it has no views */
    worker *send_after; /* if set, nothing is sent until that has ended */
    ARRAY(layer_job) tasks;
    ARRAY(plait_element) elements;
    ARRAY(element_source) sources;
    ARRAY(char) copies;
    ARRAY(float) cut_depths;
    ARRAY(uint8_t) masks;
    ARRAY(plait_rect) areas;
    size_t work_count;
    layer_count_list layer_counts; /* empty unless it is to thin its layers */
    bool keeps_layers;             /* as they were before that */
    ARRAY(row_owner) owners;       /* empty unless the flight is composited in parallel */
    exchange_role exchange;

    unsigned turn; /* among its worker's */

    /* Set by the worker. The pieces are in the display device's memory. */
    bool failed;
    bool device_failed; /* as opposed to a renderer */
    bool cancelled;     /* only because another's assignment failed */
    int failed_layer;   /* or -1 */
    plait_error error;
    piece_list pieces;
    ARRAY(shipment) shipments;
    device_buffer images;
    device_buffer reports; /* in host memory: each task's overflow, then the counts of work */
    link_buffers sent;
    bool cold;
    double end_ms;
    double merge_ms[2]; /* the start and end of compositing its rows, if it owns some */

    /* A live frame's images and pieces as they were before thinning, and where they go if they are needed. */
    device_buffer unthinned;
    piece_list unthinned_pieces;
    link_buffers separated;
} assignment;

void assignment_begin(assignment *self, const view_sets *views);
/* `next` has its members up to end_column set. */
bool assignment_add(assignment *self, const plait_scene *scene, const frame_layout *layout, layer_job next,
                    plait_error *error);
/* Once all has been added. */
void assignment_point_to_copies(assignment *self);
void assignment_free(assignment *self);

/* All of the job that does not depend on a device. */
plait_job layer_job_describe(const layer_job *next, const view_sets *views, const plait_element *elements);
/* What a renderer is asked for so that `kept` comes out right. */
plait_rect drawn_rect(const plait_renderer *renderer, const plait_camera *camera, plait_rect kept);

static inline size_t assignment_report_bytes(const assignment *self)
{
    return self->tasks.count * sizeof(uint64_t) + (self->wants_counts ? self->work_count * sizeof(float) : 0);
}

static inline float *assignment_counts(const assignment *self, const task_view *part)
{
    if (part->first_work == NO_LIST)
        return NULL;
    return (float *)((uint64_t *)self->reports.memory + self->tasks.count) + part->first_work;
}
