/* A strict stand-in for the CUDA runtime, which pretends to be several GPUs.
 *
 * Every call is held to CUDA's documented rules, and the first that is broken is kept. A GPU's addresses are ones that
 * the host can't touch. Copies really copy, as late as the rules allow. Kernels compute nothing, but their launches are
 * checked against their machine code's needs, and the pointers among their arguments against what the GPU can reach. */
#pragma once

#include <stdbool.h>

#define MOCK_MOST_GPUS 4

typedef struct mock_gpu {
    int generation; /* as in sm_86 */
    int multiprocessors;
    unsigned peers; /* a bit for each GPU whose memory it can be given access to */
    int fresh_byte; /* that its new memory is full of, in place of what kernels would write */
    bool hurries;   /* a wait for one of its streams first lets the others run as far as they may */
    bool lacks_kernels;
    bool damages_peer_copies;
    bool damages_fetches; /* from pinned memory */
} mock_gpu;

/* They end with one whose generation is 0. */
void mock_cuda_begin(const mock_gpu *gpus);
/* Returns "", or the first rule that was broken or thing that was left behind. */
const char *mock_cuda_end(void);

/* After `granted` more, that many requests for memory, streams, events and graphs fail. Returns how many have failed
 * since the last call. */
int mock_cuda_refuse(int granted, int refused);
/* For `granted`: all but the first from each chain of callers on each GPU, of which a retry then gets past one more. */
#define MOCK_KNOWN_CALLERS (-1)

/* As after a kernel's fault: all further work there fails. */
void mock_cuda_break_gpu(int ordinal);

int mock_cuda_launch_count(int ordinal);
/* The mangled name of each kernel in turn that no machine has launched, and then NULL, which starts the count anew. */
const char *mock_cuda_next_unlaunched(void);
/* Whether anything has made that GPU's primary context, which costs hundreds of megabytes. */
bool mock_cuda_has_started(int ordinal);
/* This thread's; NULL if it has none. */
const void *mock_cuda_context(void);
