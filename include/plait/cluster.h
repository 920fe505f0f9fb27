/* Devices on other machines, through MPI. Every rank joins; rank 0 gives the cluster to its engines, and the others
 * serve. docs/clusters.md has the rest.
 *
 *     plait_cluster *cluster = plait_cluster_join(&error);
 *     if (plait_cluster_rank(cluster) > 0)
 *         plait_cluster_serve(cluster, &(plait_serve_desc){0}, &error);
 *     else
 *         render_with(plait_engine_create(&(plait_engine_desc){.scene = scene, .cluster = cluster}, &error));
 *     plait_cluster_leave(cluster, 0);
 */
#ifndef PLAIT_CLUSTER_H
#define PLAIT_CLUSTER_H

#include "plait.h"

#include <signal.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether mpirun or srun started this process as one of several. */
PLAIT_API bool plait_cluster_is_launched(void);

/* Starts MPI, unless the program has; it must then have asked for MPI_THREAD_MULTIPLE. */
PLAIT_API plait_cluster *plait_cluster_join(plait_error *error);
/* On the thread that joined, once its engines are destroyed. It waits for the other ranks. MPI can't end in order once
 * one is lost, so this then ends the whole job, with that exit status. Takes NULL. */
PLAIT_API void plait_cluster_leave(plait_cluster *cluster, int exit_status);

PLAIT_API int plait_cluster_rank(const plait_cluster *cluster);

typedef struct plait_serve_desc {
    const char *devices;               /* as for an engine. Ranks on one machine share its GPUs out under "auto". */
    const volatile sig_atomic_t *stop; /* ends it early when it is set; the work moves to the other ranks */
    const plait_error *failure;        /* of the program's own start, to tell rank 0 in place of serving */
} plait_serve_desc;

/* On every rank but 0: draws what that asks for, until it leaves. Rank 0 is told of any failure. */
PLAIT_API bool plait_cluster_serve(plait_cluster *cluster, const plait_serve_desc *desc, plait_error *error);

/* On rank 0: the devices that the others bring, named as in "rank3/cuda:0". Returns how many there are. */
PLAIT_API int plait_cluster_devices(plait_cluster *cluster, plait_device_info *devices, int capacity,
                                    plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
