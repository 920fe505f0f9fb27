/* Where to cut a renderer's stages between a helper and the display device, which finishes the frame.
 *
 * The helper runs the stages before the cut and the last rows of the one that the cut falls in. What the display needs
 * of those is sent, or made again there if that is sooner. */
#pragma once

#include "schedule/plan.h"
#include "schedule/row_profile.h"

/* A view is finished in this many bands, so that the display starts on those whose images have arrived. */
#define FINISHING_BANDS 4

typedef enum stage_side {
    SIDE_DISPLAY,
    SIDE_HELPER,
} stage_side;

typedef enum stage_copying {
    COPY_IN_BANDS,
    COPY_WHOLE,    /* each image, while both devices work */
    COPY_BLOCKING, /* the helper waits for each */
} stage_copying;

typedef struct cut_request {
    const plait_stage *stages;
    int stage_count;
    uint32_t skipped;        /* a bit for each that is left to the renderer */
    float link_bytes_per_ms; /* 0 if the two share their memory */
    float speeds[2];         /* by side: a first guess */
    float pack_bytes_per_ms[2];
    plan_packing packing;
    stage_copying copying;
    bool across_frames; /* the helper starts a frame while the display ends the one before */
    bool shared_only;   /* forces the cut to just after the first stages that belong to no view */
} cut_request;

typedef struct stage_cut {
    int own_rows[PLAIT_MAX_STAGES];    /* the display's, from the top */
    int helper_rows[PLAIT_MAX_STAGES]; /* from the bottom */
    int band_rows[PLAIT_MAX_STAGES];
    uint32_t sent;
    bool packs;
    float predicted_ms; /* from one frame to the next */
} stage_cut;

typedef struct cut_timing {
    float stage_ms[2][PLAIT_MAX_STAGES]; /* by side */
    float packed_bytes[PLAIT_MAX_STAGES];
    float finishing_ms;
    float other_ms[2]; /* on other layers */
} cut_timing;

/* Zeroed, it knows nothing. It holds for one list of stages. */
typedef struct stage_model {
    row_profile costs[PLAIT_MAX_STAGES]; /* in the display's milliseconds, for equal parts of the rows */
    float helper_slowness;
    float packed_share[PLAIT_MAX_STAGES];
    float finishing_ms;
    float other_ms[2];
    float position; /* of the last cut: whole stages, and a share of the next */
    int lesson_count;
} stage_model;

/* Rows are handed out in whole groups, so an image has room for a few more than its rectangle. */
static inline int stage_rows(const plait_stage *stage)
{
    return (int)round_up((size_t)stage->rect.height, PLAIT_ROW_GROUP);
}

bool stage_cut_plan(stage_model *model, const cut_request *request, stage_cut *cut, plait_error *error);
/* Of a cut that was planned with this model. */
void stage_cut_learn(stage_model *model, const cut_request *request, const stage_cut *cut, const cut_timing *timing);
/* Leaves it zeroed. */
void stage_model_free(stage_model *model);
