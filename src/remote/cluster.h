/* The ranks of an MPI job, as rank 0 and each of the others know them. */
#pragma once

#include "remote/transport.h"

#include <plait/cluster.h>

#include <stdatomic.h>

/* Where rank 0 asks for anything but drawing, and is answered. */
#define CONTROL_PORT 0

typedef ARRAY(plait_device_info) device_info_list;

typedef struct rank_facts {
    device_info_list devices; /* as it names them */
    double bytes_per_ms;      /* to rank 0 */
} rank_facts;

struct plait_cluster {
    transport *post;
    const volatile sig_atomic_t *stop;
    atomic_bool is_stopped; /* these two end every wait of a rank that serves */

    /* Rank 0's. */
    rank_facts *ranks; /* NULL until they have been greeted */
    bool is_greeted;   /* and that went well */
    int port_count;
    int scene_count;
};

typedef struct rank_conduit {
    conduit public;
    const plait_cluster *cluster;
    int rank;
    int port;
} rank_conduit;

rank_conduit cluster_conduit(const plait_cluster *self, int rank, int port);
/* The first of two that nothing else has used lately. */
int cluster_take_ports(plait_cluster *self);

/* On another rank: its devices, or why it has none. */
bool cluster_introduce(const plait_cluster *self, device_info_list *devices, const plait_error *failure,
                       plait_error *error);
/* After message_open, for MESSAGE_ECHO. */
void cluster_echo(message *both);
/* On rank 0, once: hears those, and times each link. */
bool cluster_greet(plait_cluster *self, plait_error *error);
plait_device_info cluster_device(const plait_cluster *self, int rank, int index);

/* Waits for an outcome on the control port. With LOST, the rank is gone; NOT_YET means that it failed. */
receipt cluster_await_outcome(const plait_cluster *self, int rank, message *answer, plait_error *error);
