#include "engine/rank_mailboxes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool keep_file(rank_mailboxes *self, int file)
{
    if (file >= 0)
        self->files[self->file_count++] = file;
    return file >= 0;
}

bool rank_mailboxes_create(rank_mailboxes *self, mailbox_files *made)
{
    made->process = getpid();
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        struct stat facts;
        if (!keep_file(self, memfd_create("plait-mailbox", MFD_CLOEXEC)) || fstat(self->files[slot], &facts) != 0)
            return false;
        made->slots[slot].descriptor = self->files[slot];
        made->slots[slot].device = facts.st_dev;
        made->slots[slot].inode = facts.st_ino;
    }
    return true;
}

bool rank_mailboxes_open(rank_mailboxes *self, const mailbox_files *wanted)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        char path[64];
        struct stat facts;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)wanted->process, wanted->slots[slot].descriptor);
        /* In a container of its own, that number may be another process's. */
        if (stat(path, &facts) != 0 || facts.st_dev != wanted->slots[slot].device ||
            facts.st_ino != wanted->slots[slot].inode || !keep_file(self, open(path, O_RDWR | O_CLOEXEC)))
            return false;
    }
    return true;
}

void rank_mailboxes_close(rank_mailboxes *self)
{
    while (self->file_count > 0) {
        shared_block_release(&self->blocks[--self->file_count]);
        close(self->files[self->file_count]);
    }
}

static void set_mailbox(const rank_mailboxes *self, int slot, device_buffer *mailbox)
{
    if (slot != NOT_SHARED) {
        buffer_release(mailbox);
        shared_block_lend(&self->blocks[slot], mailbox);
    } else if (self->file_count > 0 && mailbox->is_borrowed) {
        *mailbox = (device_buffer){0};
    }
}

bool rank_mailboxes_offer(rank_mailboxes *self, const worker *runner, int slot, message *request, plait_error *error)
{
    PASS(request, slot);
    if (slot != NOT_SHARED) {
        shared_block *block = &self->blocks[slot];
        block->user = runner->link.receiver;
        if (!shared_block_reserve(block, self->files[slot], assignment_sent_bytes(runner->work), error))
            return false;
        PASS(request, block->offer);
    }
    set_mailbox(self, slot, &runner->work->sent.mailbox);
    return true;
}

bool rank_mailboxes_follow(rank_mailboxes *self, const device *user, assignment *work, message *request,
                           plait_error *error)
{
    int slot;
    PASS(request, slot);
    request->broken |= slot < NOT_SHARED || slot >= self->file_count;
    if (!message_check(request, error))
        return false;
    self->is_in_use = slot != NOT_SHARED;
    if (self->is_in_use) {
        shared_offer offer;
        PASS(request, offer);
        self->blocks[slot].user = user;
        if (!shared_block_follow(&self->blocks[slot], self->files[slot], &offer, error))
            return false;
    }
    set_mailbox(self, slot, &work->sent.mailbox);
    return true;
}
