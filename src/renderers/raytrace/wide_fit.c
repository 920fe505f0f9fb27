/* Fits a wide tree a level at a time, from the deepest. */
#include "base/parallel_range.h"
#include "renderers/raytrace/wide_tree.h"

enum {
    NODES_PER_TASK = 256,
};

typedef struct fitting {
    const wide_tree *tree;
    uint32_t first; /* of the level */
} fitting;

static void fit_nodes(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const fitting *work = context;
    for (size_t index = first; index < end; index++)
        for (int slot = 0; slot < WIDE; slot++)
            wide_fit_child(work->tree->nodes, work->tree->leaves, work->first + (uint32_t)index, slot);
}

void wide_tree_fit(const wide_tree *tree, const plait_threads *threads)
{
    for (int level = tree->level_count - 1; level >= 0; level--) {
        fitting work = {tree, level ? tree->level_ends[level - 1] : 0};
        parallel_range(threads, tree->level_ends[level] - work.first, NODES_PER_TASK, fit_nodes, &work);
    }
}
