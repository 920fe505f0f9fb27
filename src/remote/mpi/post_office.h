/* One thread makes every MPI call, and none that blocks. The others hand it letters and wait for theirs, so a rank that
 * has stopped holds up nothing else. */
#pragma once

#include "remote/transport.h"

#include <mpi.h>
#include <pthread.h>

enum {
    PORT_BEAT = TRANSPORT_PORTS,
    PORT_FAREWELL,
    BELL_COUNT = 64,
};

typedef struct letter letter;
struct letter {
    letter *next;
    int rank;
    int port;
    message contents;
    MPI_Request request;
};

/* Finalizing waits for every rank, so once one is lost the job can only be aborted. */
typedef struct farewell {
    int is_aborting;
    int exit_status;
} farewell;

typedef struct peer {
    double heard_ms;
    const char *loss; /* NULL while it is there */
    bool has_left;    /* in good order */
    bool is_beating;  /* a beat is on its way to it */
    bool is_arriving; /* so is a letter from it, which later ones must not pass */
} peer;

typedef struct post_office {
    transport public;
    MPI_Comm world;
    bool owns_mpi;
    pthread_t thread;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t posted;
    pthread_cond_t bells[BELL_COUNT]; /* by port */
    peer *peers;
    unsigned *sent_counts; /* of letters, to each rank */
    unsigned due_count;    /* from all of them, once they have closed */
    letter *to_send;
    letter *sending;
    letter *arriving;
    letter *arrived;
    letter *spare;
    farewell ending;   /* as rank 0 has decided */
    double closing_ms; /* by when the thread is to end; 0 until it is asked to */
} post_office;

/* These need the lock. */
letter *letter_take_spare(post_office *self, size_t bytes);
void letter_append(letter **list, letter *added);
void letter_recycle(post_office *self, letter *used);

/* Rank 0 keeps in touch with every other, and each of those with it alone. */
static inline bool is_watched(const post_office *self, int rank)
{
    return (rank == 0) != (self->public.rank == 0);
}

bool has_lost_any(const post_office *self);

/* The thread. */
void *post_office_run(void *office);
