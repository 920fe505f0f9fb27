/* Launches and graphs, with the entry points that nvcc's own code calls. */
#include "mock_cuda/machine.h"

enum {
    MOST_KERNELS = 512,
    MOST_POINTERS = 128,
    MOST_GRID_ROWS = 65535,
    DEFAULT_SHARED_BYTES = 48 << 10,
};

/* What is loaded, and set, on one GPU. */
typedef struct loaded_kernel {
    handle own;
    kernel_facts facts;
    int most_dynamic_bytes;
} loaded_kernel;

struct CUkern_st {
    const void *stub;
    const char *name;
    const void *fat_binary;
    bool was_launched;
    size_t handle_numbers[MOCK_MOST_GPUS]; /* of its loaded_kernel, if that is from this machine */
};

typedef struct launch {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    cudaStream_t stream;
} launch;

struct CUgraphNode_st {
    handle own;
    cudaGraphNode_t earlier; /* in the graph's list */
    const char *kernel;
    const void *pointers[MOST_POINTERS];
    int pointer_count;
};

/* An executable one is the same. */
struct CUgraph_st {
    handle own;
    cudaGraphNode_t last;
};

static struct CUkern_st kernels[MOST_KERNELS];
static int kernel_count;
static _Thread_local launch pushed;

void **__cudaRegisterFatBinary(void *wrapper)
{
    return (void **)wrapper + 1;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
    (void)binary;
}

void __cudaUnregisterFatBinary(void **binary)
{
    (void)binary;
}

/* More arguments follow, which the mock has no use for. */
void __cudaRegisterFunction(void **binary, const char *stub, const char *name)
{
    MUST(kernel_count < MOST_KERNELS);
    kernels[kernel_count++] = (struct CUkern_st){stub, name, *binary};
}

static cudaKernel_t find_kernel(const void *stub)
{
    cudaKernel_t kernel = kernels;
    while (kernel->stub != stub)
        MUST(++kernel < kernels + kernel_count);
    return kernel;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    *kernel = find_kernel(stub);
    return cudaSuccess;
}

static const mock_gpu *current_gpu(void)
{
    return &machine.gpus[current_context()->gpu].given;
}

/* On the current GPU. NULL if the build has no code for that. */
static loaded_kernel *load(cudaKernel_t kernel)
{
    int gpu = current_context()->gpu;
    size_t *number = &kernel->handle_numbers[gpu];
    if (current_gpu()->lacks_kernels)
        return NULL;
    if (*number < machine.handles.count && machine.handles.items[*number]->kind == kernel->name)
        return (loaded_kernel *)machine.handles.items[*number];
    *number = machine.handles.count;
    loaded_kernel *made = handle_create(kernel->name, sizeof *made, NULL);
    if (!kernel_facts_read(kernel->fat_binary, kernel->name, current_gpu()->generation, &made->facts))
        complain("the mock can't read the machine code of %s", kernel->name);
    made->most_dynamic_bytes = DEFAULT_SHARED_BYTES - made->facts.shared_bytes;
    return made;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    ENTRY;
    if (!load(find_kernel(func)))
        return report(cudaErrorNoKernelImageForDevice);
    *attr = (struct cudaFuncAttributes){.ptxVersion = current_gpu()->generation / 10 * 10};
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    ENTRY;
    loaded_kernel *loaded = load(find_kernel(func));
    if (!loaded)
        return report(cudaErrorNoKernelImageForDevice);
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return cudaSuccess;
    if (value + loaded->facts.shared_bytes > most_shared_bytes(current_gpu()->generation))
        return complain("sm_%d lacks the shared memory for %s", current_gpu()->generation, loaded->own.kind);
    loaded->most_dynamic_bytes = value;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func, int blockSize,
                                                                   size_t dynamicSMemSize, unsigned flags)
{
    (void)func, (void)dynamicSMemSize, (void)flags;
    *numBlocks = 1536 / blockSize;
    return cudaSuccess;
}

/* Checks the launch's shape, and gathers the pointers among its arguments. */
static cudaError_t prepare(cudaKernel_t kernel, launch shape, void **arguments, cudaGraphNode_t node)
{
    const loaded_kernel *loaded = load(kernel);
    if (!loaded)
        return report(cudaErrorNoKernelImageForDevice);
    size_t threads = (size_t)shape.block.x * shape.block.y * shape.block.z;
    if (threads == 0 || threads > (size_t)loaded->facts.most_threads || (int)shape.grid.x <= 0 ||
        shape.grid.y - 1 >= MOST_GRID_ROWS || shape.grid.z - 1 >= MOST_GRID_ROWS)
        return complain("%s can't have %u x %u x %u blocks of %zu", kernel->name, shape.grid.x, shape.grid.y,
                        shape.grid.z, threads);
    if (shape.shared_bytes > (size_t)loaded->most_dynamic_bytes)
        return complain("%s has not been allowed %zu bytes of shared memory on GPU %d", kernel->name,
                        shape.shared_bytes, current_context()->gpu);
    node->kernel = kernel->name;
    kernel->was_launched = true;
    for (int index = 0; index < MOST_PARAMETERS; index++)
        for (size_t word = 0; word < loaded->facts.parameter_bytes[index] / sizeof(void *); word++) {
            MUST(node->pointer_count < MOST_POINTERS);
            memcpy(&node->pointers[node->pointer_count], (void **)arguments[index] + word, sizeof(void *));
            node->pointer_count += is_known_pointer(node->pointers[node->pointer_count]);
        }
    return cudaSuccess;
}

const char *mock_cuda_next_unlaunched(void)
{
    for (cudaKernel_t kernel = kernels; kernel < kernels + kernel_count; kernel++)
        if (!kernel->was_launched) {
            kernel->was_launched = true;
            return kernel->name;
        }
    for (cudaKernel_t kernel = kernels; kernel < kernels + kernel_count; kernel++)
        kernel->was_launched = false;
    return NULL;
}

static cudaError_t start(cudaStream_t stream, cudaGraphNode_t last)
{
    if (!stream)
        return cudaErrorInvalidValue;
    machine.gpus[stream_gpu(stream)].launch_count++;
    for (; last; last = last->earlier)
        for (int index = 0; index < last->pointer_count; index++)
            stream_use(stream, last->kernel, last->pointers[index]);
    return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    pushed = (launch){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                               cudaStream_t stream)
{
    ENTRY;
    struct CUgraphNode_st only = {0};
    cudaError_t status = prepare(kernel, (launch){grid, block, shared_bytes}, arguments, &only);
    return status == cudaSuccess ? start(stream_here(stream), &only) : status;
}

cudaError_t cudaGraphCreate(cudaGraph_t *pGraph, unsigned flags)
{
    ENTRY;
    if (flags || is_refused())
        return report(cudaErrorMemoryAllocation);
    *pGraph = handle_create("graph", sizeof **pGraph, current_context());
    return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph, const cudaGraphNode_t *pDependencies,
                                   size_t numDependencies, const struct cudaKernelNodeParams *pNodeParams)
{
    ENTRY;
    (void)pDependencies, (void)numDependencies;
    if (!handle_is_live(graph, "graph") || graph->own.context != current_context())
        return complain("the graph is another context's");
    cudaGraphNode_t node = *pGraphNode = handle_create("node", sizeof *node, NULL);
    node->earlier = graph->last;
    graph->last = node;
    return prepare(find_kernel(pNodeParams->func),
                   (launch){pNodeParams->gridDim, pNodeParams->blockDim, pNodeParams->sharedMemBytes},
                   pNodeParams->kernelParams, node);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                     const cudaGraphEdgeData *edgeData, size_t numDependencies)
{
    ENTRY;
    (void)graph, (void)from, (void)to;
    for (size_t index = 0; index < numDependencies; index++)
        if (edgeData[index].type == cudaGraphDependencyTypeProgrammatic && current_gpu()->generation < 90)
            return complain("sm_%d has no programmatic launches", current_gpu()->generation);
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags)
{
    ENTRY;
    if (flags || !handle_is_live(graph, "graph") || is_refused())
        return report(cudaErrorMemoryAllocation);
    cudaGraph_t made = handle_create("runnable graph", sizeof *made, graph->own.context);
    made->last = graph->last;
    *pGraphExec = (cudaGraphExec_t)made;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    ENTRY;
    cudaGraph_t graph = (cudaGraph_t)graphExec;
    stream = stream_here(stream);
    if (!stream || !handle_is_live(graph, "runnable graph") || graph->own.context != ((handle *)stream)->context)
        return complain("the graph and the stream are of different contexts");
    return start(stream, graph->last);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    ENTRY;
    return handle_destroy(graph, "graph");
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    ENTRY;
    return handle_destroy(graphExec, "runnable graph");
}
