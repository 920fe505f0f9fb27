/* A device on another rank, and what that rank is told of it. */
#pragma once

#include "engine/rank_mailboxes.h"

typedef struct rank_device {
    int scene_number;
    int port;
    int index; /* among the rank's devices */
    bool is_child;
    bool may_share; /* its mailboxes, if it is on rank 0's machine */
    mailbox_files files;
} rank_device;

/* A rank that is lost makes no error here: its device fails when it is used. */
remote *remote_rank_create(const plait_cluster *cluster, int rank, rank_device wanted, plait_error *error);

/* A part of the mailbox, in MESSAGE_PIXELS. Its bytes follow, unless the mailbox is shared. */
typedef struct pixels_header {
    size_t room;
    size_t offset;
    size_t bytes;
} pixels_header;
