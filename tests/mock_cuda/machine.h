/* What the mock's files share. */
#pragma once

#include "mock_cuda/mock_cuda.h"

#include "base/memory.h"
#include "device/device.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

/* It is kept after it has been destroyed, so that a later use shows. */
typedef struct handle {
    const char *kind;
    CUcontext context;
    bool is_live;
    void *contents; /* freed with it */
} handle;

struct CUctx_st {
    handle own;
    int gpu;
    cudaStream_t default_stream;
};

typedef struct gpu_state {
    mock_gpu given;
    CUcontext primary;
    unsigned enabled_peers;
    bool is_broken;
    int launch_count;
} gpu_state;

typedef struct machine_state {
    gpu_state gpus[MOCK_MOST_GPUS];
    int gpu_count;
    ARRAY(handle *) handles;
    ARRAY(size_t) pinned; /* numbers of handles */
    ARRAY(uintptr_t) refused_callers;
    int granted;
    int refused;
    int refusal_count;
    char complaint[512];
} machine_state;

extern machine_state machine;

/* The first statement of every entry point: holds the one lock until it returns. */
#define ENTRY __attribute__((cleanup(end_call), unused)) const char *call = begin_call(__func__)
const char *begin_call(const char *name);
void end_call(const char **name);

#define MUST(condition) ((condition) ? (void)0 : __builtin_trap())

/* machine.c */
/* Keeps it for cudaGetLastError. */
cudaError_t report(cudaError_t status);
/* A broken rule. Reports and returns an error. */
PRINTF_LIKE(1) cudaError_t complain(const char *format, ...);
bool is_refused(void);
/* Zeroed, and starting with a handle. */
void *handle_create(const char *kind, size_t bytes, CUcontext context);
/* Complains if it is not. */
bool handle_is_live(const void *pointer, const char *kind);
cudaError_t handle_destroy(void *pointer, const char *kind);

/* contexts.c */
/* Without one the runtime would start GPU 0's, and leave it current: that is a broken rule here. */
CUcontext current_context(void);
void drop_contexts(void);
int most_shared_bytes(int generation);

/* memory.c */
/* The host's address for these bytes, or NULL after a complaint. `gpu` gets their GPU, or one of these. */
enum {
    PINNED = -1,
    PAGEABLE = -2
};
char *resolve(const void *address, size_t bytes, int *gpu);
/* Whether a word of a kernel's arguments points into memory that CUDA has given. */
bool is_known_pointer(const void *word);
bool check_reach(int gpu, const void *pointer, const char *user);

/* streams.c */
/* The stream, or the current context's default one; NULL after a complaint. */
cudaStream_t stream_named(cudaStream_t stream);
/* The same, for work that needs the stream's GPU to be the current one. */
cudaStream_t stream_here(cudaStream_t stream);
int stream_gpu(cudaStream_t stream);
cudaError_t stream_create(cudaStream_t *stream, CUcontext context);
/* The pointer is checked when the kernel would have run. */
void stream_use(cudaStream_t stream, const char *kernel, const void *pointer);
cudaError_t finish_gpu(int gpu);

/* kernel_facts.c */
enum {
    MOST_PARAMETERS = 8
};

typedef struct kernel_facts {
    int parameter_bytes[MOST_PARAMETERS];
    int shared_bytes;
    int most_threads;
} kernel_facts;

/* From the machine code that such a GPU would run, or else from any that the build has. */
bool kernel_facts_read(const void *fat_binary, const char *name, int generation, kernel_facts *facts);
