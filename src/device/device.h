/* Memory, copies and time on a group of CPU threads, a GPU or a partition of one.
 *
 * A device is one queue of work. The CPU's runs at once; a GPU's is a stream. A lane is a second queue on the same
 * hardware and memory. */
#pragma once

#include "base/error.h"

#include <plait/renderer.h>

/* For a statement that only a GPU reaches, in a file that every build has. */
#ifdef PLAIT_HAS_CUDA
#define ON_CUDA(statement) statement
#else
#define ON_CUDA(statement) ((void)0)
#endif

#define DEVICE_HANDLE_BYTES 64

typedef struct device device;

/* A point in a device's queue. */
typedef struct device_mark {
    void *event;
    double time_ms;
} device_mark;

typedef struct mark_pair {
    device_mark start;
    device_mark end;
} mark_pair;

typedef struct row_copy {
    void *to;
    size_t to_pitch; /* all in bytes */
    const void *from;
    size_t from_pitch;
    size_t width;
    size_t height;
} row_copy;

/* All but `enter` and `open_lane` need the device entered. */
typedef struct device_backend {
    bool (*enter)(const device *self, plait_error *error); /* on this thread, until `leave`; calls nest */
    void (*leave)(const device *self);
    bool (*open_lane)(const device *self, device *lane, bool urgent, plait_error *error);
    void (*close)(device *self);

    void *(*allocate)(size_t bytes, plait_error *error);
    void (*release)(void *memory);
    /* Host memory that every device can copy to and from, and that kernels can touch. */
    void *(*allocate_host)(size_t bytes, plait_error *error);
    void (*release_host)(void *memory);
    /* Makes other host memory as good as that. */
    bool (*pin)(void *memory, size_t bytes, plait_error *error);
    void (*unpin)(void *memory);
    /* Only a GPU has these: they let another process use what `allocate` gave. */
    bool (*make_handle)(void *memory, char handle[DEVICE_HANDLE_BYTES], plait_error *error);
    void *(*open_handle)(const char handle[DEVICE_HANDLE_BYTES], plait_error *error);
    void (*close_handle)(void *memory);
    /* Lets this device write the other's memory, if the hardware claims that it can. */
    bool (*reach_peer)(const device *self, const device *other);

    bool (*copy)(const device *self, void *to, const void *from, size_t bytes, plait_error *error);
    bool (*copy_rows)(const device *self, row_copy rows, plait_error *error);
    bool (*fill)(const device *self, void *memory, int byte, size_t bytes, plait_error *error);
    bool (*finish)(const device *self, plait_error *error);

    bool (*set_mark)(const device *self, device_mark *mark, plait_error *error);
    bool (*await_mark)(const device_mark *mark, plait_error *error);
    /* Makes this queue wait for a mark of another lane. */
    bool (*follow_mark)(const device *self, const device_mark *mark, plait_error *error);
    double (*between_marks_ms)(const device_mark *first, const device_mark *second);
    void (*free_mark)(device_mark *mark);
} device_backend;

struct device {
    plait_device public;
    const device_backend *backend;
    char name[32];
    plait_threads *threads;
    size_t memory_bytes; /* its share of the hardware's */
    bool is_lane;
    bool is_partition;
    void *context; /* the back end's own, shared with its lanes */
};

extern const device_backend cpu_backend;

/* For back ends: all but the queue and the context. */
device *device_create(const device_backend *backend, plait_device_kind kind, const char *name, int thread_count,
                      plait_error *error);

/* An urgent lane's work goes ahead of the device's. Close lanes before their device. */
device *device_open_lane(const device *self, int thread_count, bool urgent, plait_error *error);
/* Takes NULL. */
void device_close(device *self);

static inline bool device_is_cpu(const device *self)
{
    return self->public.kind == PLAIT_DEVICE_CPU;
}

/* Threads or multiprocessors. */
static inline int device_units(const device *self)
{
    return device_is_cpu(self) ? self->threads->count : self->public.multiprocessors;
}

/* These enter the device themselves. */
void free_mark(const device *owner, device_mark *mark);
void free_marks(const device *owner, mark_pair *marks, size_t count);

/* A block that only grows, and loses its contents when it does. */
typedef struct device_buffer {
    char *memory;
    size_t bytes;
    const device *owner;
    bool on_host;
    bool is_borrowed; /* it can't grow, and is not freed */
    bool is_exported; /* another process may have an outgrown block open */
    /* Freeing waits for everything on a GPU, a slow renderer included, so small outgrown blocks are kept. */
    char *outgrown[48]; /* enough to grow from a pixel to the largest frame */
    int outgrown_count;
} device_buffer;

/* These enter the owner themselves. */
bool buffer_reserve(device_buffer *buffer, size_t bytes, plait_error *error);
void buffer_release(device_buffer *buffer);

/* Enters the device, copies and waits. */
bool device_copy_now(const device *self, void *to, const void *from, size_t bytes, plait_error *error);
