/* A plug-in or a script whose code runs only in child processes. The scene has a stand-in for its renderer, which knows
 * what a child has said of it. */
#pragma once

#include "remote/child.h"
#include "scene/asset_message.h"

#include <pthread.h>
#include <sys/stat.h>

typedef struct guest guest;
struct guest {
    asset_request first; /* that it was started with; a script's renderer follows from its file and options */
    plait_renderer stand_in;
    text_list texts;
    const char *first_notes; /* until an asset is loaded that they can be told with */
    _Atomic(child *) spare;  /* the one that was asked, until an engine takes it */

    /* Its next version, which a thread starts while this one goes on drawing. */
    bool is_preparing;
    atomic_bool is_prepared;
    atomic_bool gives_up;
    pthread_t preparer;
    struct stat prepared_from;
    guest *successor;
    plait_error successor_error;
};

/* The request's renderer is an absolute path, and its python is set if that is a script. `give_up` may be NULL. */
guest *guest_create(const asset_request *request, const atomic_bool *give_up, plait_error *error);
/* Takes NULL. */
void guest_destroy(guest *self);
bool guest_serves(const guest *self, const asset_request *request);

/* A child for the GPU with that ordinal: the spare, or a new one. `self` is NULL for a built-in renderer. */
child *guest_take_child(guest *self, int ordinal, plait_error *error);
/* `facts` point into the message. */
bool child_load(child *process, asset_request request, message *both, const atomic_bool *give_up, asset_facts *facts,
                plait_error *error);

/* Starts on the next version, unless it has, and returns whether that has ended. `status` is the file's. */
bool guest_prepare(guest *self, const struct stat *status);
/* Stops that, and drops what it has made. */
void guest_cancel_successor(guest *self);
/* Waits for it, and sets `status` to what the file's was when it began. */
guest *guest_take_successor(guest *self, struct stat *status, plait_error *error);
