#include "renderers/avatar/avatar_source.h"

#include "base/file.h"
#include "base/file_log.h"
#include "renderers/avatar/avatar_readers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool choose_clip(avatar_source *self, const char *name, plait_error *error)
{
    const avatar_rig *rig = &self->model->rig;
    const char **names = allocate(rig->clips.count + 2, sizeof *names, error);
    if (!names)
        return false;
    for (size_t index = 0; index < rig->clips.count; index++)
        names[index] = rig->clips.items[index].name;
    names[rig->clips.count] = "none";
    int found = find_word("animation", name, names, error);
    free(names);
    self->clip = found >= 0 && (size_t)found < rig->clips.count ? &rig->clips.items[found] : NULL;
    return found >= 0;
}

static bool choose_take(avatar_source *self, const avatar_drivers *drivers, avatar_takes *takes, plait_error *error)
{
    char *path = path_join(drivers->folder, drivers->drive, error);
    char *name = path ? format_text(error, "%g %s", drivers->fps, path) : NULL;
    for (size_t index = 0; name && index < takes->count; index++)
        self->take = strcmp(takes->items[index]->name, name) == 0 ? takes->items[index] : self->take;
    avatar_take *take =
        name && !self->take && array_reserve(takes, takes->count + 1, error) ? allocate(1, sizeof *take, error) : NULL;
    if (take &&
        avatar_take_read(path, self->model ? &self->model->rig : NULL, self->code_length, drivers->fps, take, error)) {
        free(take->name);
        take->name = name;
        name = NULL;
        self->take = takes->items[takes->count++] = take;
    } else if (take) {
        error_prefix(error, "%s", path);
        avatar_take_free(take);
        free(take);
    }
    free(name);
    free(path);
    return self->take != NULL;
}

static bool start_listener(avatar_source *self, const avatar_drivers *drivers, plait_error *error)
{
    if (drivers->drive || drivers->animation || drivers->input)
        return fail(error,
                    "a call brings the whole code, so \"listen\" goes without \"drive\", \"animation\" and \"input\"");
    char *key = drivers->key ? path_join(drivers->folder, drivers->key, error) : NULL;
    /* A secret is not among the files that other machines are sent. */
    file_log *log = file_log_use(NULL);
    if (avatar_check_sendable(self->code_length, error) && (key || !drivers->key))
        self->listener = call_listener_create(drivers->listen, key, self->model ? avatar_identity(self->model) : 0,
                                              self->code_length, error);
    file_log_use(log);
    free(key);
    return self->listener != NULL;
}

bool avatar_check_sendable(int code_length, plait_error *error)
{
    return code_length <= PLAIT_MAX_CODE ||
           fail(error, "its code has %d numbers, and a call carries %d; shorten it with `plait avatar fit`",
                code_length, PLAIT_MAX_CODE);
}

bool avatar_source_open(avatar_source *self, const avatar_drivers *drivers, avatar_takes *takes, plait_error *error)
{
    self->start = drivers->start;
    if (drivers->token && !(drivers->input && strchr(drivers->input, '@')))
        return fail(error, "\"token\" is for an \"input\" with @ADDRESS");
    if (drivers->listen)
        return start_listener(self, drivers, error);
    if (drivers->key)
        return fail(error, "\"key\" is for \"listen\"");
    if (drivers->drive && !choose_take(self, drivers, takes, error))
        return false;
    if (!self->model)
        return true;
    const avatar_rig *rig = &self->model->rig;
    const char *clip = drivers->animation || drivers->drive || drivers->input ? drivers->animation : rig->default_clip;
    self->signals = allocate((size_t)avatar_signal_count(rig) + 1, sizeof(float), error);
    if (!self->signals || (clip && !choose_clip(self, clip, error)))
        return false;
    char *token = drivers->token ? path_join(drivers->folder, drivers->token, error) : NULL;
    file_log *log = file_log_use(NULL);
    if (drivers->input && (token || !drivers->token))
        self->input = avatar_input_create(drivers->input, token, rig, error);
    file_log_use(log);
    free(token);
    return self->input || !drivers->input;
}

/* A port may be given as a number. */
static bool read_address(const plait_load *load, const char *name, char digits[16], const char **text,
                         plait_error *error)
{
    double port = 0.0;
    if (!load->number(load, name, 1, 65535, &port, NULL))
        return load->text(load, name, text, NULL) ||
               fail(error, "\"%s\" must be a port from 1 to 65535, or a text", name);
    snprintf(digits, 16, "%g", port);
    *text = port > 0.0 ? digits : NULL;
    return true;
}

bool avatar_source_load(avatar_source *self, const plait_load *load, avatar_takes *takes, plait_error *error)
{
    avatar_drivers drivers = {load->folder};
    char digits[2][16];
    return load->text(load, "drive", &drivers.drive, error) &&
           load->text(load, "animation", &drivers.animation, error) && load->text(load, "key", &drivers.key, error) &&
           load->text(load, "token", &drivers.token, error) &&
           read_address(load, "input", digits[0], &drivers.input, error) &&
           read_address(load, "listen", digits[1], &drivers.listen, error) &&
           load->number(load, "start", -1e9, 1e9, &drivers.start, error) &&
           load->number(load, "fps", 0.001, 100000, &drivers.fps, error) &&
           avatar_source_open(self, load->draws_only ? &(avatar_drivers){0} : &drivers, takes, error);
}

void avatar_source_close(avatar_source *self)
{
    plait_call_report call = {0};
    if (self->listener)
        call_listener_describe(self->listener, &call);
    if (self->notes && call.packets + call.forged + call.replayed + call.malformed + call.foreign > 0)
        note(self->notes,
             "the call on %s: %" PRIu64 " packets, %" PRIu64 " lost, %" PRIu64
             " late, %.1f ms of buffer; dropped %" PRIu64 " forged, %" PRIu64 " replayed, %" PRIu64
             " malformed, %" PRIu64 " foreign",
             call_listener_address(self->listener), call.packets, call.lost, call.late, call.delay_ms, call.forged,
             call.replayed, call.malformed, call.foreign);
    call_listener_destroy(self->listener);
    avatar_input_destroy(self->input);
    free(self->signals);
}

void avatar_takes_free(avatar_takes *takes)
{
    for (size_t index = 0; index < takes->count; index++) {
        avatar_take_free(takes->items[index]);
        free(takes->items[index]);
    }
    free(takes->items);
}

/* A still face would otherwise be the only sign of a wrong key or a wrong file. */
static void warn_of_silence(avatar_source *self)
{
    plait_call_report call;
    call_listener_describe(self->listener, &call);
    self->has_warned = call.packets + call.forged + call.foreign > 0;
    if (self->has_warned && call.packets == 0 && self->notes)
        note(self->notes, "the call on %s: packets arrive, but %s", call_listener_address(self->listener),
             call.forged ? "with another key" : "for another avatar; both ends need the same file");
}

bool avatar_source_code(avatar_source *self, double seconds, const float *given, int given_length, float *code,
                        plait_error *error)
{
    memset(code, 0, (size_t)self->code_length * sizeof *code);
    if (self->listener && !self->has_warned)
        warn_of_silence(self);
    if (self->input && self->notes && !self->has_warned && avatar_input_refused(self->input) > 0) {
        note(self->notes, "a tracker's packets arrive without the token, and are dropped");
        self->has_warned = true;
    }
    if (self->listener)
        return call_listener_play(self->listener, code, error);
    if (given_length > self->code_length)
        return fail(error, "the code has %d numbers, and this avatar's has %d", given_length, self->code_length);
    for (int index = 0; index < given_length; index++)
        code[index] = isfinite(given[index]) ? given[index] : 0.0f;
    if (given_length > 0)
        return true;
    /* Signals are departures from rest, and the encoder is linear, so a body's clip and a face's take add up. */
    seconds += self->start;
    if (self->model) {
        memset(self->signals, 0, (size_t)avatar_signal_count(&self->model->rig) * sizeof(float));
        if (self->input && !avatar_input_read(self->input, 0.0, &(bool){false}, error))
            return false;
        if (self->input)
            avatar_input_signals(self->input, self->signals);
        if (self->clip)
            avatar_take_add(self->clip, seconds, self->signals);
        if (self->take && !self->take->holds_codes)
            avatar_take_add(self->take, seconds, self->signals);
        avatar_encode(self->model, self->signals, code);
    }
    if (self->take && self->take->holds_codes)
        avatar_take_add(self->take, seconds, code);
    return true;
}
