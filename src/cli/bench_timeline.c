#include "cli/bench_timeline.h"

#include <math.h>

enum {
    TIMELINE_COLUMNS = 64
};

bool timeline_offer(timeline *kept, const plait_frame *frame, double typical_ms, plait_error *error)
{
    if (kept->spans && fabs(kept->length_ms - typical_ms) <= fabs(frame->latency_ms - typical_ms))
        return true;
    size_t bytes = (size_t)frame->span_count * sizeof *frame->spans;
    plait_time_span *spans = realloc(kept->spans, bytes);
    if (!spans)
        return fail(error, "out of memory");
    memcpy(spans, frame->spans, bytes);
    double end_ms = frame->start_ms + frame->frame_ms;
    *kept = (timeline){end_ms - frame->latency_ms, frame->latency_ms, frame->frame_ms, spans, frame->span_count};
    return true;
}

void timeline_print(const timeline *typical, const plait_frame *frame)
{
    static const char symbols[] = "#p>c.*";
    printf("\nA typical frame, %.3f ms (# render, p pack, > copy, c composite, * post):\n", typical->length_ms);
    for (int device = 0; device < frame->device_count; device++) {
        char row[TIMELINE_COLUMNS + 1] = "";
        memset(row, '.', TIMELINE_COLUMNS);
        /* Where sending overlaps rendering, the rendering shows. */
        for (int kind = PLAIT_SPAN_POST; kind >= 0; kind--)
            for (const plait_time_span *span = typical->spans; span < typical->spans + typical->span_count; span++) {
                double scale = TIMELINE_COLUMNS / typical->length_ms;
                int first = (int)fmax(round((span->start_ms - typical->start_ms) * scale), 0.0);
                int end = (int)fmin(round((span->end_ms - typical->start_ms) * scale), TIMELINE_COLUMNS);
                if (span->device == device && (int)span->kind == kind && kind != PLAIT_SPAN_IDLE && first < end)
                    memset(row + first, symbols[kind], (size_t)(end - first));
            }
        printf("  %-*s %s\n", name_columns(frame), frame->devices[device].name, row);
    }
}

/* The longest stretch on the path to the picture: up to the end of the last rendering, from there to the last arrival,
 * or the compositing. */
void timeline_find_bound(const timeline *typical, const plait_frame *frame, char *text, size_t size)
{
    const plait_time_span *last = NULL;
    const plait_time_span *longest = NULL;
    double arrival_ms = 0.0;
    double composite_ms = 0.0;
    double post_ms = 0.0;
    for (const plait_time_span *span = typical->spans; span < typical->spans + typical->span_count; span++) {
        if (span->kind == PLAIT_SPAN_RENDER && (!last || span->end_ms > last->end_ms))
            last = span;
        arrival_ms = span->kind == PLAIT_SPAN_COPY ? fmax(arrival_ms, span->end_ms) : arrival_ms;
        post_ms += span->kind == PLAIT_SPAN_POST ? span->end_ms - span->start_ms : 0.0;
        composite_ms += span->kind == PLAIT_SPAN_COMPOSITE ? span->end_ms - span->start_ms : 0.0;
    }
    double render_ms = 0.0;
    for (const plait_time_span *span = typical->spans; last && span < typical->spans + typical->span_count; span++) {
        if (span->kind != PLAIT_SPAN_RENDER || span->device != last->device)
            continue;
        render_ms += span->end_ms - span->start_ms;
        if (!longest || span->end_ms - span->start_ms > longest->end_ms - longest->start_ms)
            longest = span;
    }
    double link_ms = last ? arrival_ms - last->end_ms : 0.0;
    double host_ms = typical->period_ms - render_ms - fmax(link_ms, 0.0) - composite_ms - post_ms;
    double most_ms = fmax(fmax(render_ms, link_ms), fmax(fmax(composite_ms, post_ms), host_ms));
    if (longest && most_ms == render_ms)
        snprintf(text, size, "rendering %s on %s", longest->layer, frame->devices[last->device].name);
    else
        snprintf(text, size,
                 most_ms == link_ms        ? "the link"
                 : most_ms == composite_ms ? "compositing"
                 : most_ms == post_ms      ? "post effects"
                                           : "the host");
}
