/* An assignment on its way to a device in another process. Children and ranks share this. */
#pragma once

#include "engine/worker.h"
#include "scene/replica.h"

/* The state of an element that is updated where it is drawn. */
typedef struct own_state {
    uint64_t asset_number;
    void *bytes;
    uint64_t next_frame;
} own_state;

/* What the drawing end keeps between assignments. */
typedef struct assignment_reader {
    replica *assets;
    ARRAY(scene_layer) layers;               /* one for each task */
    ARRAY(plait_environment *) environments; /* renderers know them by their addresses, so all are kept */
    ARRAY(own_state) states;                 /* by element */
} assignment_reader;

/* Ends the message, and seals it: only a renderer knows what its elements' state may hold. `environment` is the last
 * that the other end was sent. */
void assignment_write(message *request, assignment *work, const plait_environment **environment);
/* The assignment points into the message, and is still to be checked. */
bool assignment_read(assignment_reader *self, message *request, assignment *work, plait_error *error);
void assignment_reader_free(assignment_reader *self);
