/* Encodes what drives an avatar, and sends it. */
#include "base/clock.h"
#include "remote/caller.h"
#include "renderers/avatar/avatar_readers.h"
#include "renderers/avatar/avatar_source.h"

#include <stdlib.h>

#define DEFAULT_RATE 72.0
#define MOST_RATE 500.0
/* A tracker that has nothing new is repeated this often, so that the call survives. */
#define REPEAT_MS 50.0

struct plait_call {
    caller line;
    avatar_model model;
    avatar_takes takes;
    avatar_source source;
    double period_ms;
    double due_ms;
    double sent_ms;
    double start_ms;
};

static bool open_avatar(plait_call *call, const plait_call_desc *desc, plait_error *error)
{
    if (!avatar_read_alone(desc->avatar, false, &call->model, error))
        return false;
    call->source = (avatar_source){&call->model, avatar_code_length(&call->model)};
    call->line.packet.avatar = avatar_identity(&call->model);
    call->line.packet.step = call->model.step;
    avatar_drivers drivers = {
        .drive = desc->drive, .animation = desc->animation, .input = desc->input, .token = desc->token};
    return (avatar_check_sendable(call->source.code_length, error) || fail_in(error, "%s", desc->avatar)) &&
           avatar_source_open(&call->source, &drivers, &call->takes, error);
}

plait_call *plait_call_open(const plait_call_desc *desc, plait_error *error)
{
    if (!desc->to || !(desc->rate >= 0.0 && desc->rate <= MOST_RATE) || !(desc->step >= 0.0f && desc->step < 1e12f)) {
        error_set(error, true, "a call needs an address, a rate of up to %g packets a second, and a step above 0",
                  MOST_RATE);
        return NULL;
    }
    plait_call *call = allocate(1, sizeof *call, error);
    bool done = call && caller_open(&call->line, desc->to, desc->key, error);
    if (done)
        call->line.packet.step = AVATAR_DEFAULT_STEP;
    if (!done || (desc->avatar && !open_avatar(call, desc, error))) {
        plait_call_close(call);
        return NULL;
    }
    call->line.packet.step = desc->step > 0.0f ? desc->step : call->line.packet.step;
    call->period_ms = 1e3 / (desc->rate > 0.0 ? desc->rate : DEFAULT_RATE);
    call->start_ms = call->due_ms = clock_ms();
    return call;
}

void plait_call_close(plait_call *call)
{
    if (!call)
        return;
    avatar_source_close(&call->source);
    avatar_takes_free(&call->takes);
    avatar_model_free(&call->model);
    caller_close(&call->line);
    free(call);
}

/* Live input goes out as it comes, not at the next tick, while its mean rate stays within the call's. */
static bool wait_for_input(plait_call *call, plait_error *error)
{
    const avatar_source *source = &call->source;
    double latest_ms = source->clip || source->take ? call->due_ms : fmax(call->due_ms, call->sent_ms + REPEAT_MS);
    for (bool changed = false;;) {
        double until_ms = changed ? call->due_ms - call->period_ms : latest_ms;
        if (clock_ms() >= until_ms)
            return true;
        if (!avatar_input_read(source->input, until_ms, &changed, error))
            return false;
    }
}

bool plait_call_step(plait_call *call, plait_error *error)
{
    if (!call->source.model)
        return fail_argument(error, "the call has no avatar to encode; use plait_call_send");
    if (!call->source.input)
        sleep_until_ms(call->due_ms);
    else if (!wait_for_input(call, error))
        return false;
    call->sent_ms = clock_ms();
    call->due_ms =
        fmax(call->due_ms, call->sent_ms - (call->source.input ? 0.0 : 0.5 * call->period_ms)) + call->period_ms;
    float code[PLAIT_MAX_CODE];
    if (!avatar_source_code(&call->source, (call->sent_ms - call->start_ms) / 1e3, NULL, 0, code, error))
        return false;
    caller_send(&call->line, code, call->source.code_length, call->sent_ms);
    return true;
}

bool plait_call_send(plait_call *call, const float *code, int length, plait_error *error)
{
    if (length < 1 || length > PLAIT_MAX_CODE)
        return fail_argument(error, "a call's code has from 1 to %d numbers, not %d", PLAIT_MAX_CODE, length);
    caller_send(&call->line, code, length, clock_ms());
    return true;
}

void plait_call_describe(const plait_call *call, plait_call_report *report)
{
    *report = call->line.report;
    report->forged = call->source.input ? avatar_input_refused(call->source.input) : 0;
}
