#include "device/shared_block.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/* CUDA shares whole pages of this size. */
#define GRANULE ((size_t)2 << 20)

static bool map_file(shared_block *self, int file, plait_error *error)
{
    void *memory = mmap(NULL, self->offer.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return fail(error, "can't map %.0f MB of shared memory: %s", (double)self->offer.bytes / 1e6, strerror(errno));
    if (self->user->backend->pin(memory, self->offer.bytes, error))
        self->memory = memory;
    else
        munmap(memory, self->offer.bytes);
    return self->memory != NULL;
}

bool shared_offer_of(const device *gpu, void *memory, shared_offer *offer, plait_error *error)
{
    offer->on_gpu = true;
    if (!gpu->backend->enter(gpu, error))
        return false;
    bool done = gpu->backend->make_handle(memory, offer->handle, error);
    gpu->backend->leave(gpu);
    return done;
}

static bool obtain(shared_block *self, int file, plait_error *error)
{
    const device_backend *backend = self->user->backend;
    if (!backend->enter(self->user, error))
        return false;
    bool done;
    if (!self->offer.on_gpu)
        done = map_file(self, file, error);
    else if (self->is_followed)
        done = (self->memory = backend->open_handle(self->offer.handle, error)) != NULL;
    else
        done = (self->memory = backend->allocate(self->offer.bytes, error)) &&
               shared_offer_of(self->user, self->memory, &self->offer, error);
    backend->leave(self->user);
    return done;
}

static void give_back(const shared_block *self, char **memory)
{
    const device_backend *backend = *memory ? self->user->backend : NULL;
    if (backend && backend->enter(self->user, NULL)) {
        (!self->offer.on_gpu ? backend->unpin : self->is_followed ? backend->close_handle : backend->release)(*memory);
        backend->leave(self->user);
    }
    if (backend && !self->offer.on_gpu)
        munmap(*memory, self->offer.bytes);
    *memory = NULL;
}

bool shared_block_reserve(shared_block *self, int file, size_t bytes, plait_error *error)
{
    if (self->memory && bytes <= self->offer.bytes)
        return true;
    size_t wanted = round_up(self->memory ? bytes + bytes / 2 : bytes + 1, GRANULE);
    if (self->offer.on_gpu && !self->outgrown) {
        self->outgrown = self->memory;
        self->memory = NULL;
    }
    give_back(self, &self->memory);
    self->offer.bytes = wanted;
    /* Pages are taken now, since one that was refused later would be a crash. */
    int status = self->offer.on_gpu ? 0 : posix_fallocate(file, 0, (off_t)wanted);
    if (status != 0)
        return fail(error, "can't get %.0f MB of shared memory: %s", (double)wanted / 1e6, strerror(status));
    if (obtain(self, file, error))
        return true;
    give_back(self, &self->memory);
    return false;
}

void shared_block_drop_outgrown(shared_block *self)
{
    give_back(self, &self->outgrown);
}

bool shared_block_follow(shared_block *self, int file, const shared_offer *offer, plait_error *error)
{
    if (self->memory && offer->bytes == self->offer.bytes &&
        memcmp(offer->handle, self->offer.handle, sizeof offer->handle) == 0)
        return true;
    shared_block_release(self);
    self->offer = *offer;
    self->is_followed = true;
    return obtain(self, file, error);
}

void shared_block_release(shared_block *self)
{
    give_back(self, &self->memory);
    give_back(self, &self->outgrown);
}

void shared_block_lend(const shared_block *self, device_buffer *buffer)
{
    *buffer = (device_buffer){.memory = self->memory, .bytes = self->offer.bytes, .is_borrowed = true};
}
