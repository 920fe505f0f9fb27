/* A rank on rank 0's machine draws straight into rank 0's memory, as a child does, and its messages carry no pixels. */
#pragma once

#include "device/shared_block.h"
#include "engine/worker.h"

#include <sys/types.h>

#define NOT_SHARED (-1)
/* What the planner takes such a link for: about what a core reads, or a GPU's bus carries. */
#define SHARED_BYTES_PER_MS 2e7

/* How another process finds rank 0's memory files. */
typedef struct mailbox_files {
    pid_t process;
    struct {
        int descriptor;
        dev_t device;
        ino_t inode;
    } slots[SLOT_COUNT];
} mailbox_files;

typedef struct rank_mailboxes {
    int file_count;
    int files[SLOT_COUNT];
    shared_block blocks[SLOT_COUNT];
    bool is_in_use; /* by the other rank's current assignment */
} rank_mailboxes;

/* On rank 0, and on the other. Where either fails, pixels travel in messages. */
bool rank_mailboxes_create(rank_mailboxes *self, mailbox_files *made);
bool rank_mailboxes_open(rank_mailboxes *self, const mailbox_files *wanted);
void rank_mailboxes_close(rank_mailboxes *self);

/* These give an assignment its mailbox at either end, and write and read the start of MESSAGE_DRAW. */
bool rank_mailboxes_offer(rank_mailboxes *self, const worker *runner, int slot, message *request, plait_error *error);
bool rank_mailboxes_follow(rank_mailboxes *self, const device *user, assignment *work, message *request,
                           plait_error *error);
