/* The engine's state, for the files of this folder.
 *
 * A flight is one frame's jobs, from when they are handed to the workers until they land as pieces on the display
 * device. A frame that waits is one flight. A live frame shows the last flight that landed, reprojected if it is old,
 * with the slow layers that run beside the flights. */
#pragma once

#include "device/device_list.h"
#include "engine/picture.h"
#include "engine/post_offload.h"
#include "engine/shadows.h"
#include "engine/worker.h"
#include "scene/asset_life.h"
#include "schedule/planner.h"
#include "schedule/rank_trial.h"
#include "schedule/split_trial.h"

/* Extra workers on the display device, for slow layers and in place of one that is stuck. */
#define MOST_SPARE_WORKERS 4
/* A live frame does not count on a rank that has been quiet for this long. */
#define QUIET_RANK_MS 350.0

/* Which parts a device takes. Each isolated layer has a group of its own, from the last of these. */
enum {
    GROUP_ORDINARY,
    GROUP_SPARE_CPU,
    GROUP_FIRST_ISOLATED,
};

/* Where a device is. A child's is on the same hardware as another device, its host. */
typedef struct device_place {
    int rank;
    int index_on_rank;
    int port;
    int isolated_layer; /* -1 unless it is a child's */
    int host;
    double next_warming_ms;
} device_place;

typedef struct flight {
    bool active;
    int slot;
    double start_ms;
    double end_ms;
    bool cold;
    bool refines;
    bool exchanges; /* the ranks composite it */
    bool is_merged; /* its layers can't be had one by one */
    view_sets views;
    ARRAY(plan_device) devices;
    ARRAY(plan_part) parts;
    plan_request request;
    ARRAY(worker *) crew;
    piece_list pieces;

    int helper; /* 0, or the device that runs early stages of the last part */
    stage_relay *relay;
    unsigned list_number;
    bool tries_pipeline; /* its time is to be compared with the other way's */
} flight;

/* What is known of the layer that is pipelined, or could be. */
typedef struct pipeline {
    int owner;
    int helper;
    plait_stage stages[PLAIT_MAX_STAGES];
    int steady_counts[PLAIT_MAX_STAGES]; /* of frames with the same version */
    int stage_count;
    unsigned list_number;  /* rises when the stages become others */
    unsigned banded_views; /* a bit for each whose history lies in bands */
    stage_model model;
    split_trial trial;
    ARRAY(plait_element) elements;
} pipeline;

typedef struct finishing {
    plait_image images[PLAIT_MAX_VIEWS]; /* that are shown */
    post_chain chain;
    device_buffer colors;
    mark_pair marks;
    double seconds; /* since the frame before */
    double last_seconds;

    bool on_cpu;
    bool may_lag;
    bool is_tried;
    int offloaded_count; /* in a row, up to 3 */
    post_offload *offload;
    split_trial trial;
} finishing;

/* What the spare CPU is forced to do. */
typedef enum onload_kind {
    ONLOAD_AUTO,
    ONLOAD_LAYER,
    ONLOAD_POST,
    ONLOAD_SHADOWS,
    ONLOAD_OWN_RATE,
    ONLOAD_ROWS,
} onload_kind;

typedef struct layer_state {
    float locked_quality;
    bool shown;
    bool slow;
    bool rejoining; /* its held picture still shows, until a flight lands with it */
    held_picture held;
    int running_count; /* of its jobs outside flights */
    double next_start_ms;
    float time_ms; /* that the last of them took; 0 if none has ended */
    int quick_count;
    bool quick_at_least_quality;
    double next_trial_ms;
    double trial_wait_ms;
    char *failure;
    double retry_wait_ms;
    const scene_renderer *failed_renderer;
    const scene_renderer *hosted_renderer; /* for which its children's devices were made */
} layer_state;

/* A worker with a job outside the flights. */
typedef struct errand {
    worker *runner;
    int layer;   /* -1 if none is to blame for it */
    bool wanted; /* or else it starts a child, or is the rest of a flight that was given up */
    double start_ms;
    bool is_trial; /* at the least quality, only to be timed */
} errand;

struct plait_engine {
    plait_scene *scene;
    plait_notes notes;
    unsigned tuning;
    plait_format format; /* of frames; layers may need more */
    onload_kind onload;
    int spare_cpu; /* the last CPU that is not the display; 0 if there is none */
    modelled_bus bus;
    device_list devices;
    ARRAY(worker *) workers;
    uint64_t tidied_change_count; /* of the scene's assets */
    worker *main_workers[PLAIT_MAX_DEVICES];
    device_place places[PLAIT_MAX_DEVICES];
    int device_count; /* that have one */

    plait_cluster *cluster; /* NULL if there is none */
    int scene_number;       /* by which the ranks know the scene */
    size_t shared_file_count;
    asset_holds shared_assets; /* that the ranks have */
    uint64_t shared_change_count;
    uint64_t exchange_count;
    float merged_share; /* of the layers' packed bytes that were left when the ranks last composited them, or 0 */
    rank_trial ranks_on_trial;
    float rank_latency_ms; /* as in plan_device */

    device *display; /* a lane of the first device, used from the caller's thread */
    painter painter;
    picture frame;
    shadow_lists shadows;
    finishing finishing;

    frame_setup setup;
    ARRAY(layer_state) layers;
    ARRAY(uint8_t) layer_sets; /* a bit for each view set that a layer is laid out in */
    frame_layout layouts[SET_COUNT];
    layer_count_list layer_counts;
    int strip_count;
    planner planner;
    plan plan;
    ARRAY(job_timing) timings;
    pipeline pipeline;

    /* Live frames use the first two by turns. Pipelined frames are a ring. */
    ARRAY(flight *) flights;
    int landed;
    unsigned pipelined_count;

    governor governor;
    governor settled_governor; /* as it was when frames last fitted */
    float held_quality;        /* by the caller; 0 if the governor sets it */
    held_picture last_flight;
    double present_ms;
    double overtime_ms; /* the most that a late frame has lately taken after its deadline */
    int first_reserved; /* devices from here on are kept for slow layers */
    ARRAY(errand) errands;
    piece_list stale_pieces;

    plait_device_report device_reports[PLAIT_MAX_DEVICES];
    ARRAY(plait_layer_report) layer_reports;
    ARRAY(plait_time_span) spans;
    uint64_t wire_bytes;
};

static inline modelled_bus *engine_bus(plait_engine *engine)
{
    return engine->bus.bytes_per_ms > 0.0 ? &engine->bus : NULL;
}

static inline plan_packing engine_packing(const plait_engine *engine)
{
    return engine->tuning & PLAIT_NEVER_PACK    ? PACK_NEVER
           : engine->tuning & PLAIT_ALWAYS_PACK ? PACK_ALWAYS
                                                : PACK_WHERE_FASTER;
}

static inline bool is_onloaded(const plait_engine *engine, int layer)
{
    return (engine->onload == ONLOAD_LAYER || engine->onload == ONLOAD_OWN_RATE) &&
           (size_t)layer + 1 == engine->layers.count;
}

/* A part's owner is one layer in one set of views. */
static inline int part_layer(const plan_part *part)
{
    return part->owner / SET_COUNT;
}

static inline assignment *crew_work(const flight *some, size_t member)
{
    return &some->crew.items[member]->slots[some->slot];
}

/* The last live flight that landed, or NULL. */
static inline flight *landed_flight(const plait_engine *engine)
{
    return engine->landed < 0 ? NULL : engine->flights.items[engine->landed];
}

/* engine.c */
/* Gives the last of the devices its worker. `far` is NULL for one in this process. */
bool engine_adopt_device(plait_engine *engine, remote *far, device_place place, plait_error *error);
bool engine_add_cpu(plait_engine *engine, plait_error *error);
/* An idle worker on the display device other than its main one. NULL, with no error, if there are too many. */
bool engine_spare_worker(plait_engine *engine, worker **spare, plait_error *error);
/* The flight at that index, made if it is new. */
flight *engine_flight(plait_engine *engine, int index, plait_error *error);
/* After a frame, so that a child is not ended between one element and its successor. */
void engine_tidy(plait_engine *engine);
bool engine_has_errand(const plait_engine *engine, const worker *runner);

/* remote_devices.c */
bool engine_add_ranks(plait_engine *engine, plait_error *error);
/* Gives each isolated layer a device for every one that could draw it. */
bool engine_add_children(plait_engine *engine, plait_error *error);
/* Whether a child has drawn its layer's present renderer, and has not failed since. */
bool engine_child_is_warm(const plait_engine *engine, int device_index);
/* Ends those that are slow to finish a frame of code whose next version is ready, which may be the mend of a hang. */
void engine_end_outdated_children(plait_engine *engine);
/* How long it is since the device's rank was heard; 0 for rank 0. */
double engine_quiet_ms(const plait_engine *engine, int device_index);

/* rank_scenes.c */
/* Has every rank load what is new in the scene, and unload what has left it. */
bool engine_share_scene(plait_engine *engine, plait_error *error);
/* Once their devices' workers have ended. */
void engine_end_shared_scene(plait_engine *engine);

/* exchange_plan.c */
/* Before planning: sets `exchanges`, and then the links' speeds as they will be. */
bool flight_choose_exchange(plait_engine *engine, flight *next, plait_error *error);
/* Once the crew has its jobs. */
bool flight_assign_rows(plait_engine *engine, flight *next, plait_error *error);
void flight_learn_exchange(plait_engine *engine, const flight *ended);

/* layer_updates.c */
/* Updates the elements, once for each frame. */
bool engine_update_layers(plait_engine *engine, plait_error *error);
bool engine_lay_out(plait_engine *engine, const view_sets *views, plait_error *error);

/* flight_request.c */
/* What there is to draw of a layer in one of `strip_count` strips; `views` is 0 if nothing. */
plan_part engine_part(const plait_engine *engine, const view_sets *views, int layer, view_set set, int strip,
                      int strip_count);
plan_device engine_plan_device(const plait_engine *engine, int device);
/* Lists the flight's devices and parts. A layer that no device can take now becomes slow. */
bool flight_make_request(plait_engine *engine, flight *next, plait_error *error);

/* flight_start.c */
layer_job engine_layer_job(const plait_engine *engine, const flight *next, const plan_part *part, plan_job job);
/* The flight's views must be set and laid out. With `into_frame`, it will be shown as it is, and only once. */
bool flight_start(plait_engine *engine, flight *next, bool into_frame, plait_error *error);

/* pipeline.c */
/* If the flight is to pipeline a part, moves that to the end of its list and sets its helper. */
bool pipeline_plan(plait_engine *engine, flight *next, plait_error *error);
/* The display's jobs for that part. */
bool pipeline_add_jobs(pipeline *self, const flight *next, plan *made, plait_error *error);
/* For any flight that has ended well. */
bool pipeline_land(plait_engine *engine, flight *ended, plait_error *error);

/* thinning.c */
/* For good. A live frame may not, if it has a renderer whose layer might be needed alone. */
bool engine_may_merge_layers(const plait_engine *engine);
bool flight_prepare_thinning(plait_engine *engine, flight *next, plait_error *error);
/* Lists the pieces of a live flight afresh, so that none holds another layer's pixels or lacks its own. */
bool flight_separate_layers(const plait_engine *engine, flight *landed, plait_error *error);

/* flight_land.c */
bool flight_wait(const flight *running, double deadline_ms);
/* Drops the devices that failed. Returns the first assignment that failed, if any did. */
const assignment *flight_failure(plait_engine *engine, const flight *ended, plait_error *error);
/* Whether that was a device other than the display, so that the next flight can do without it. */
bool flight_lost_device(const plait_engine *engine, const flight *ended, const assignment *failed);
/* Gathers the pieces of a flight that has ended well, and learns from its times. */
bool flight_land(plait_engine *engine, flight *ended, plait_error *error);
bool engine_record(plait_engine *engine, const worker *runner, const assignment *work, plait_error *error);
/* Returns whether the device has failed and the engine can go on without it. */
bool engine_drop_device(plait_engine *engine, const worker *runner, const assignment *work);
void engine_drop(plait_engine *engine, int device_index, const char *why);

/* slow_layers.c */
/* The quality that the layer is held at, or 0 if the governor may turn it. */
float layer_held_quality(const plait_engine *engine, int layer);
/* From now on the layer runs beside the flights. Its picture is taken from the last that landed. */
bool slow_layer_begin(plait_engine *engine, int layer, plait_error *error);
/* Removes their pieces, so that they aren't shown twice. */
bool slow_layers_leave_flight(const plait_engine *engine, flight *landed, plait_error *error);
bool slow_layer_fail(plait_engine *engine, int layer, const char *cause, plait_error *error);
/* Takes in what has ended. Sets *fresh if that is a new picture. */
bool slow_layers_collect(plait_engine *engine, double budget_ms, bool *fresh, plait_error *error);
/* For a layer whose elements have all been removed. */
void slow_layer_forget(layer_state *state);
/* Whether one has become quick, and is not drawn again until the next flight starts. */
bool slow_layers_await_flight(const plait_engine *engine);
/* Lets those that have become quick rejoin the flights, and when a view is refined, all but the slowest. */
void slow_layers_release(plait_engine *engine, bool refining);
/* The layers must be laid out. */
bool slow_layers_start(plait_engine *engine, const view_sets *views, double budget_ms, plait_error *error);

/* live.c; the display device must be entered */
bool render_live(plait_engine *engine, const plait_frame_desc *desc, plait_frame *frame, plait_error *error);

/* finishing.c; the display device must be entered */
plait_format finishing_layer_format(const plait_engine *engine);
bool finishing_begin(plait_engine *engine, const plait_frame_desc *desc, plait_error *error);
/* After compositing. */
bool finishing_enqueue(plait_engine *engine, plait_error *error);
/* Once the frame has been presented. */
bool finishing_end(plait_engine *engine, plait_frame *frame, plait_error *error);
void finishing_free(plait_engine *engine);

/* probes.c */
bool engine_take_probes(plait_engine *engine, const plait_frame_desc *desc, plait_error *error);

/* frame.c */
governor_setting requested_setting(governor_setting setting, const plait_frame_desc *desc);
bool engine_present(plait_engine *engine, const painting *what, double start_ms, plait_error *error);
