/* Every rank posts large letters that no one collects, and leaves the cluster at once. MPI's profiling interface then
 * shows whether anything was left under way. With the argument "own", the program starts and ends MPI itself. */
#include "remote/cluster.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LETTER_BYTES = 4 << 20
};

static int open_requests;
static int unmatched_sends;

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm world, MPI_Request *request)
{
    open_requests++;
    unmatched_sends++;
    return PMPI_Isend(buffer, count, type, rank, tag, world, request);
}

int MPI_Imrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *matched, MPI_Request *request)
{
    open_requests++;
    unmatched_sends--;
    return PMPI_Imrecv(buffer, count, type, matched, request);
}

int MPI_Ireduce_scatter_block(const void *parts, void *sum, int count, MPI_Datatype type, MPI_Op operation,
                              MPI_Comm world, MPI_Request *request)
{
    open_requests++;
    return PMPI_Ireduce_scatter_block(parts, sum, count, type, operation, world, request);
}

int MPI_Test(MPI_Request *request, int *has_ended, MPI_Status *status)
{
    bool was_open = *request != MPI_REQUEST_NULL;
    int result = PMPI_Test(request, has_ended, status);
    open_requests -= was_open && *has_ended;
    return result;
}

int MPI_Finalize(void)
{
    PMPI_Allreduce(MPI_IN_PLACE, &unmatched_sends, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d open, %d unmatched\n", open_requests, unmatched_sends);
    return PMPI_Finalize();
}

int main(int count, char **arguments)
{
    bool owns_mpi = count > 1 && strcmp(arguments[1], "own") == 0;
    int level;
    plait_error error;
    message letter = {0};
    if (owns_mpi)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    plait_cluster *cluster = plait_cluster_join(&error);
    bool done = cluster != NULL;
    for (int rank = 0; done && rank < cluster->post->rank_count; rank++)
        done = rank == cluster->post->rank || (array_extend(&letter.bytes, LETTER_BYTES, &error) &&
                                               cluster->post->post(cluster->post, rank, 2, &letter, &error));
    free(letter.bytes.items);
    plait_cluster_leave(cluster, 0);
    if (owns_mpi)
        MPI_Finalize();
    if (!done || !plait_cluster_join(&error))
        puts(error.message);
    return !done;
}
