#include "scene/guest.h"

#include "base/file.h"
#include "base/thread_pool.h"
#include "layer/convert_math.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct stand_in_asset {
    guest *owner;
    char kind[64];
} stand_in_asset;

child *guest_take_child(guest *self, int ordinal, plait_error *error)
{
    child *spare = self && ordinal == 0 ? atomic_exchange(&self->spare, NULL) : NULL;
    if (spare && spare->process)
        return spare;
    child_end(spare);
    return child_start(self ? self->first.element.python : NULL, ordinal, error);
}

bool child_load(child *process, asset_request request, message *both, const atomic_bool *give_up, asset_facts *facts,
                plait_error *error)
{
    double timeout_ms = fmax(1e3 * request.element.timeout, CHILD_LEAST_LOADING_MS);
    message_begin(both, MESSAGE_LOAD);
    if (!asset_request_pass(both, &request, error) || !child_ask(process, both, timeout_ms, give_up, error))
        return false;
    message_open(both);
    if (!message_read_outcome(both, error))
        return false;
    *facts = (asset_facts){0};
    asset_facts_pass(both, facts);
    return message_check(both, error);
}

/* The facts' texts lie in `both`. */
static bool ask_spare(guest *self, asset_request request, message *both, const atomic_bool *give_up, asset_facts *facts,
                      plait_error *error)
{
    child *process = guest_take_child(self, 0, error);
    bool done = process && child_load(process, request, both, give_up, facts, error);
    self->spare = process;
    return done;
}

static bool load(void *user, const plait_load *wanted, plait_asset *asset, plait_error *error)
{
    guest *self = user;
    asset_request request = self->first;
    request.element.file = wanted->path;
    request.element.options = wanted->options;
    request.element.folder = wanted->folder;
    message both = {0};
    asset_facts facts;
    stand_in_asset *kept =
        ask_spare(self, request, &both, NULL, &facts, error) ? allocate(1, sizeof *kept, error) : NULL;
    if (kept) {
        kept->owner = self;
        snprintf(kept->kind, sizeof kept->kind, "%s", request.element.python ? "script" : facts.loaded.kind);
        *asset = facts.loaded;
        asset->data = kept;
        asset->kind = kept->kind;
        char *rest = (char *)(self->first_notes ? self->first_notes : facts.notes);
        self->first_notes = NULL;
        for (const char *line; rest && (line = strsep(&rest, "\n"))[0];)
            wanted->note(wanted, line);
    }
    message_free(&both);
    return kept != NULL;
}

/* The spare child may have the file. */
static void unload(void *asset)
{
    child_end(atomic_exchange(&((stand_in_asset *)asset)->owner->spare, NULL));
    free(asset);
}

static bool render(const plait_job *job, plait_error *error)
{
    (void)job;
    return fail(error, "it runs only in a process of its own");
}

guest *guest_create(const asset_request *request, const atomic_bool *give_up, plait_error *error)
{
    guest *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->first = *request;
    plait_element_desc *element = &self->first.element;
    const char **texts[] = {&self->first.working_folder, &element->file,   &element->renderer,
                            &element->options,           &element->folder, &element->python};
    bool done = true;
    for (int index = 0; index < COUNT_OF(texts); index++)
        done = done && text_list_keep(&self->texts, texts[index], error);
    asset_facts facts;
    message both = {0};
    done = done && ask_spare(self, self->first, &both, give_up, &facts, error) &&
           text_list_keep(&self->texts, &facts.name, error) && text_list_keep(&self->texts, &facts.notes, error);
    message_free(&both);
    if (!done) {
        guest_destroy(self);
        return NULL;
    }
    self->first_notes = facts.notes;
    /* The child deals with the rest. */
    const unsigned planned = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_WHOLE_VIEWS | PLAIT_ALL_VIEWS |
                             PLAIT_MERGES | PLAIT_CUTS | PLAIT_KEEPS_HISTORY | CONVERTED_FLAGS;
    self->stand_in = (plait_renderer){PLAIT_RENDERER_HEADER,
                                      .name = element->python ? path_base_name(element->renderer) : facts.name,
                                      .flags = facts.flags & planned,
                                      .margin = facts.margin,
                                      .user = self,
                                      .load = load,
                                      .unload = unload,
                                      .render = render};
    return self;
}

void guest_destroy(guest *self)
{
    if (!self)
        return;
    guest_cancel_successor(self);
    child_end(self->spare);
    text_list_free(&self->texts);
    free(self);
}

static bool is_same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool guest_serves(const guest *self, const asset_request *request)
{
    const plait_element_desc *own = &self->first.element;
    const plait_element_desc *wanted = &request->element;
    return is_same_text(own->renderer, wanted->renderer) && is_same_text(own->python, wanted->python) &&
           (!own->python || (is_same_text(own->file, wanted->file) && is_same_text(own->options, wanted->options) &&
                             is_same_text(own->folder, wanted->folder)));
}

static void *prepare(void *context)
{
    guest *self = context;
    self->successor = guest_create(&self->first, &self->gives_up, &self->successor_error);
    self->is_prepared = true;
    return NULL;
}

bool guest_prepare(guest *self, const struct stat *status)
{
    if (!self->is_preparing) {
        self->prepared_from = *status;
        self->is_prepared = self->gives_up = false;
        self->successor = NULL;
        self->is_preparing = thread_start(&self->preparer, prepare, self, "loading again", &self->successor_error);
    }
    return self->is_prepared || !self->is_preparing;
}

void guest_cancel_successor(guest *self)
{
    struct stat ignored;
    self->gives_up = true;
    if (self->is_preparing)
        guest_destroy(guest_take_successor(self, &ignored, NULL));
}

guest *guest_take_successor(guest *self, struct stat *status, plait_error *error)
{
    if (self->is_preparing)
        pthread_join(self->preparer, NULL);
    self->is_preparing = false;
    *status = self->prepared_from;
    if (!self->successor)
        error_set(error, false, "%s", self->successor_error.message);
    return self->successor;
}
