/* Frames' spans in the Chrome trace format: a process for each device, with a row for its work and one for its link. */
#include "base/json_text.h"
#include "base/memory.h"
#include "base/whole_file.h"

#include <stdlib.h>

struct plait_trace {
    whole_file file;
    char *path;
    double origin_ms;
    int named_count; /* of devices */
    bool has_events;
};

enum row {
    WORK_ROW = 1,
    SENDING_ROW,
    FRAME_ROW,
};

plait_trace *plait_trace_open(const char *path, plait_error *error)
{
    plait_trace *trace = allocate(1, sizeof *trace, error);
    if (trace && (trace->path = copy_text(path, error)) && whole_file_check_kind(path, "traceEvents", error) &&
        whole_file_open(&trace->file, path, error)) {
        fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [", trace->file.stream);
        return trace;
    }
    error_prefix(error, "%s", path);
    free(trace ? trace->path : NULL);
    free(trace);
    return NULL;
}

static void write_event(plait_trace *trace, json_t *event)
{
    fputs(trace->has_events ? ",\n" : "\n", trace->file.stream);
    json_dumpf(event, trace->file.stream, JSON_COMPACT | JSON_REAL_PRECISION(13));
    json_decref(event);
    trace->has_events = true;
}

static void write_name(plait_trace *trace, const char *kind, int device, int row, const char *name)
{
    write_event(trace, json_pack("{ss ss si si s{ss}}", "ph", "M", "name", kind, "pid", device + 1, "tid", row, "args",
                                 "name", name));
}

static void write_span(plait_trace *trace, const char *name, int device, int row, double start_ms, double end_ms,
                       json_t *details)
{
    write_event(trace, json_pack("{ss ss ss si si sf sf so*}", "ph", "X", "name", name, "cat", name, "pid", device + 1,
                                 "tid", row, "ts", 1e3 * (start_ms - trace->origin_ms), "dur",
                                 1e3 * (end_ms - start_ms), "args", details));
}

void plait_trace_add(plait_trace *trace, const plait_frame *frame)
{
    static const char *const names[] = {"render", "pack", "copy", "composite", "idle", "post"};
    if (!trace->has_events) {
        trace->origin_ms = frame->start_ms;
        write_name(trace, "thread_name", 0, FRAME_ROW, "frames");
    }
    for (; trace->named_count < frame->device_count; trace->named_count++) {
        write_name(trace, "process_name", trace->named_count, 0, frame->devices[trace->named_count].name);
        write_name(trace, "thread_name", trace->named_count, WORK_ROW, "work");
        write_name(trace, "thread_name", trace->named_count, SENDING_ROW, "link");
    }
    write_span(trace, "frame", 0, FRAME_ROW, frame->start_ms, frame->start_ms + frame->frame_ms,
               json_pack("{sb sf sf sf sI}", "late", frame->late, "quality", frame->quality, "foveation",
                         frame->foveation, "resolution", frame->resolution, "wire_bytes",
                         (json_int_t)frame->wire_bytes));
    for (const plait_time_span *span = frame->spans; span < frame->spans + frame->span_count; span++) {
        json_t *details = span->layer
                              ? json_pack("{so si si si}", "layer", json_text(span->layer), "views", (int)span->views,
                                          "first_row", span->rect.y, "rows", span->rect.height)
                              : NULL;
        bool sends = span->kind == PLAIT_SPAN_PACK || span->kind == PLAIT_SPAN_COPY;
        write_span(trace, names[span->kind], span->device, sends ? SENDING_ROW : WORK_ROW, span->start_ms, span->end_ms,
                   details);
    }
}

bool plait_trace_close(plait_trace *trace, bool keep, plait_error *error)
{
    if (!trace)
        return true;
    fputs("\n]}\n", trace->file.stream);
    bool done = whole_file_close(&trace->file, keep, keep ? error : NULL) || !keep || fail_in(error, "%s", trace->path);
    free(trace->path);
    free(trace);
    return done;
}
