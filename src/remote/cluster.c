#include "remote/cluster.h"

#include "base/clock.h"
#include "base/own_library.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STOP_CHECK_MS 100.0

enum {
    ECHO_BYTES = 1 << 20,
    ECHO_TRIPS = 3,
};

bool plait_cluster_is_launched(void)
{
    /* Open MPI's; those of srun with PMI-2, and of MPICH's launcher; and of srun with PMIx. */
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    count = count ? count : getenv("PMI_SIZE");
    count = count || !getenv("PMIX_RANK") ? count : getenv("SLURM_STEP_NUM_TASKS");
    return count && strtol(count, NULL, 10) > 1;
}

/* It stays loaded, and MPI's own plug-ins need its symbols. */
static transport *open_transport(plait_error *error)
{
    char *path = path_beside_library("plait-mpi.so", error);
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    const transport_module *module = library ? dlsym(library, "plait_transport") : NULL;
    transport *post = NULL;
    if (path && !module)
        error_set(error, false, "a cluster needs plait-mpi.so, beside libplait, and MPI (libopenmpi-dev): %s",
                  dlerror());
    else if (module && strcmp(module->version, PLAIT_VERSION) != 0)
        error_set(error, false, "%s is from another build of plait; install it again", path);
    else if (module)
        post = module->open(error);
    free(path);
    return post;
}

plait_cluster *plait_cluster_join(plait_error *error)
{
    plait_cluster *self = allocate(1, sizeof *self, error);
    if (!self || (self->post = open_transport(error)))
        return self;
    free(self);
    return NULL;
}

static void forget_ranks(plait_cluster *self)
{
    for (int rank = 0; self->ranks && rank < self->post->rank_count; rank++)
        free(self->ranks[rank].devices.items);
    free(self->ranks);
}

void plait_cluster_leave(plait_cluster *self, int exit_status)
{
    if (!self)
        return;
    forget_ranks(self);
    self->post->close(self->post, exit_status);
    free(self);
}

int plait_cluster_rank(const plait_cluster *self)
{
    return self->post->rank;
}

static bool send_to_rank(conduit *public, message *sent, plait_error *error)
{
    const rank_conduit *self = (rank_conduit *)public;
    return self->cluster->post->post(self->cluster->post, self->rank, self->port, sent, error);
}

static receipt receive_from_rank(conduit *public, message *arrived, double deadline_ms, plait_error *error)
{
    const rank_conduit *self = (rank_conduit *)public;
    const plait_cluster *cluster = self->cluster;
    while (!cluster->is_stopped && !(cluster->stop && *cluster->stop)) {
        double until_ms = fmin(deadline_ms, clock_ms() + STOP_CHECK_MS);
        receipt got = cluster->post->collect(cluster->post, self->rank, self->port, arrived, until_ms, error);
        if (got != NOT_YET || until_ms == deadline_ms)
            return got;
    }
    error_set(error, false, "rank %d was told to stop", cluster->post->rank);
    return LOST;
}

rank_conduit cluster_conduit(const plait_cluster *self, int rank, int port)
{
    return (rank_conduit){{send_to_rank, receive_from_rank}, self, rank, port};
}

int cluster_take_ports(plait_cluster *self)
{
    self->port_count = self->port_count + 4 > TRANSPORT_PORTS ? 2 : self->port_count + 2;
    return self->port_count;
}

receipt cluster_await_outcome(const plait_cluster *self, int rank, message *answer, plait_error *error)
{
    rank_conduit line = cluster_conduit(self, rank, CONTROL_PORT);
    if (line.public.receive(&line.public, answer, INFINITY, error) != RECEIVED)
        return LOST;
    message_open(answer);
    if (message_read_outcome(answer, error))
        return RECEIVED;
    error_prefix(error, "rank %d", rank);
    return NOT_YET;
}

bool cluster_introduce(const plait_cluster *self, device_info_list *devices, const plait_error *failure,
                       plait_error *error)
{
    rank_conduit line = cluster_conduit(self, 0, CONTROL_PORT);
    message hello = {0};
    message_begin_outcome(&hello, failure);
    message_pass_release(&hello, NULL);
    PASS_ARRAY(&hello, devices);
    bool done = conduit_send(&line.public, &hello, error);
    message_free(&hello);
    return done;
}

void cluster_echo(message *both)
{
    message_begin_outcome(both, NULL);
    void *filling = message_span(both, ECHO_BYTES);
    if (filling)
        memset(filling, 1, ECHO_BYTES);
}

static bool greet_rank(plait_cluster *self, int rank, message *both, plait_error *error)
{
    rank_facts *facts = &self->ranks[rank];
    if (cluster_await_outcome(self, rank, both, error) != RECEIVED)
        return false;
    if (!message_pass_release(both, error))
        return fail_in(error, "rank %d", rank);
    PASS_ARRAY(both, &facts->devices);
    for (size_t index = 0; index < facts->devices.count; index++)
        both->broken |= !memchr(facts->devices.items[index].model, '\0', sizeof facts->devices.items->model);
    if (!message_check(both, error))
        return false;
    /* The first trip wakes the rank, and may pass in a burst that the link can't keep up. */
    rank_conduit line = cluster_conduit(self, rank, CONTROL_PORT);
    for (int trip = 0; trip < ECHO_TRIPS; trip++) {
        double start_ms = clock_ms();
        message_begin(both, MESSAGE_ECHO);
        if (!conduit_send(&line.public, both, error) || cluster_await_outcome(self, rank, both, error) != RECEIVED)
            return false;
        facts->bytes_per_ms = trip == 0 ? 0.0 : fmax(facts->bytes_per_ms, ECHO_BYTES / (clock_ms() - start_ms));
    }
    return true;
}

bool cluster_greet(plait_cluster *self, plait_error *error)
{
    if (self->post->rank != 0)
        return fail_argument(error, "only rank 0 renders; the others serve");
    if (self->ranks)
        return self->is_greeted || fail(error, "the cluster did not start");
    self->ranks = allocate((size_t)self->post->rank_count, sizeof *self->ranks, error);
    message both = {0};
    self->is_greeted = self->ranks != NULL;
    for (int rank = 1; self->is_greeted && rank < self->post->rank_count; rank++)
        self->is_greeted = greet_rank(self, rank, &both, error);
    message_free(&both);
    return self->is_greeted;
}

plait_device_info cluster_device(const plait_cluster *self, int rank, int index)
{
    const plait_device_info *own = &self->ranks[rank].devices.items[index];
    plait_device_info named = *own;
    snprintf(named.name, sizeof named.name, "rank%d/%.15s", rank, own->name);
    return named;
}

int plait_cluster_devices(plait_cluster *self, plait_device_info *devices, int capacity, plait_error *error)
{
    if (!cluster_greet(self, error))
        return -1;
    int count = 0;
    for (int rank = 1; rank < self->post->rank_count; rank++)
        for (int index = 0; index < (int)self->ranks[rank].devices.count; index++, count++)
            if (count < capacity)
                devices[count] = cluster_device(self, rank, index);
    return count;
}
