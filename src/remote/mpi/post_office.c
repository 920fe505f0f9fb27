/* The module's entry, and what other threads call. */
#include "remote/mpi/post_office.h"

#include "base/clock.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define DEFAULT_SILENCE_MS 5000.0
#define CLOSING_MS 10000.0

/* The smallest that has room, or else the largest. Taken as they come, every one would grow to hold a layer. */
letter *letter_take_spare(post_office *self, size_t bytes)
{
    if (!self->spare)
        return allocate(1, sizeof *self->spare, NULL);
    letter **best = &self->spare;
    for (letter **place = best; *place; place = &(*place)->next) {
        size_t room = (*place)->contents.bytes.capacity;
        size_t best_room = (*best)->contents.bytes.capacity;
        best = (best_room < bytes ? room > best_room : room >= bytes && room < best_room) ? place : best;
    }
    letter *spare = *best;
    *best = spare->next;
    spare->contents.bytes.count = 0;
    return spare;
}

void letter_append(letter **list, letter *added)
{
    while (*list)
        list = &(*list)->next;
    added->next = NULL;
    *list = added;
}

void letter_recycle(post_office *self, letter *used)
{
    used->next = self->spare;
    self->spare = used;
}

static void swap_memory(message *one, message *other)
{
    __typeof__(one->bytes) bytes = one->bytes;
    one->bytes = other->bytes;
    other->bytes = bytes;
}

static letter *address_letter(post_office *self, int rank, int port, size_t bytes)
{
    letter *next = letter_take_spare(self, bytes);
    if (!next)
        return NULL;
    next->rank = rank;
    next->port = port;
    letter_append(&self->to_send, next);
    pthread_cond_signal(&self->posted);
    return next;
}

static bool post(transport *public, int rank, int port, message *sent, plait_error *error)
{
    post_office *self = (post_office *)public;
    if (sent->bytes.count > INT_MAX)
        return fail(error, "MPI carries at most 2 GB at once");
    pthread_mutex_lock(&self->lock);
    bool is_there = !self->peers[rank].loss;
    letter *next = is_there ? address_letter(self, rank, port, sent->bytes.count) : NULL;
    if (next)
        swap_memory(&next->contents, sent);
    pthread_mutex_unlock(&self->lock);
    return next || !is_there || fail(error, "out of memory");
}

static bool take_arrived(post_office *self, int rank, int port, message *arrived)
{
    for (letter **place = &self->arrived; *place; place = &(*place)->next) {
        letter *found = *place;
        if (found->port != port || (rank != ANY_RANK && found->rank != rank))
            continue;
        *place = found->next;
        swap_memory(&found->contents, arrived);
        letter_recycle(self, found);
        return true;
    }
    return false;
}

static receipt collect(transport *public, int rank, int port, message *arrived, double deadline_ms, plait_error *error)
{
    post_office *self = (post_office *)public;
    int needed = rank == ANY_RANK ? 0 : rank;
    struct timespec deadline = clock_timespec(fmin(deadline_ms, 1e15));
    receipt got = RECEIVED;
    pthread_mutex_lock(&self->lock);
    while (got == RECEIVED && !take_arrived(self, rank, port, arrived))
        if (self->peers[needed].loss) {
            error_set(error, false, "rank %d %s", needed, self->peers[needed].loss);
            got = LOST;
        } else if (pthread_cond_clockwait(&self->bells[port % BELL_COUNT], &self->lock, CLOCK_MONOTONIC, &deadline)) {
            got = NOT_YET;
        }
    pthread_mutex_unlock(&self->lock);
    return got;
}

static double quiet_ms(transport *public, int rank)
{
    post_office *self = (post_office *)public;
    pthread_mutex_lock(&self->lock);
    double since_ms = self->peers[rank].loss ? INFINITY : clock_ms() - self->peers[rank].heard_ms;
    pthread_mutex_unlock(&self->lock);
    return since_ms;
}

static void free_office(post_office *self)
{
    letter *lists[] = {self->to_send, self->sending, self->arriving, self->arrived, self->spare};
    for (int index = 0; index < COUNT_OF(lists); index++)
        for (letter *next; lists[index]; lists[index] = next) {
            next = lists[index]->next;
            message_free(&lists[index]->contents);
            free(lists[index]);
        }
    free(self->peers);
    free(self->sent_counts);
    free(self);
}

bool has_lost_any(const post_office *self)
{
    for (int rank = 0; rank < self->public.rank_count; rank++)
        if (is_watched(self, rank) && !self->peers[rank].has_left && (self->peers[rank].loss || self->closing_ms > 0.0))
            return true;
    return false;
}

static void close_office(transport *public, int exit_status)
{
    post_office *self = (post_office *)public;
    pthread_mutex_lock(&self->lock);
    farewell own = {has_lost_any(self), exit_status};
    if (public->rank == 0)
        self->ending = own;
    self->closing_ms = clock_ms() + (public->rank == 0 ? CLOSING_MS : INFINITY);
    for (int rank = 0; rank < public->rank_count; rank++) {
        letter *last = is_watched(self, rank) ? address_letter(self, rank, PORT_FAREWELL, sizeof own) : NULL;
        if (last && array_resize(&last->contents.bytes, sizeof own, NULL))
            memcpy(last->contents.bytes.items, &own, sizeof own);
    }
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    /* A fault-tolerant MPI ends only the rank that aborts, so each does. */
    if (self->ending.is_aborting)
        MPI_Abort(MPI_COMM_WORLD, self->ending.exit_status);
    if (has_lost_any(self))
        MPI_Abort(MPI_COMM_WORLD, public->rank == 0 ? exit_status : 1);
    MPI_Comm_free(&self->world);
    if (self->owns_mpi)
        MPI_Finalize();
    free_office(self);
}

static bool start_mpi(post_office *self, plait_error *error)
{
    int is_started = 0;
    int has_ended = 0;
    int level = MPI_THREAD_SINGLE;
    MPI_Finalized(&has_ended);
    if (has_ended)
        return fail(error, "MPI has ended, and can't start again; join a cluster only once, or start MPI yourself");
    MPI_Initialized(&is_started);
    self->owns_mpi = !is_started;
    int needed = is_started ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
    if ((is_started ? MPI_Query_thread(&level) : MPI_Init_thread(NULL, NULL, needed, &level)) != MPI_SUCCESS ||
        level < needed)
        return fail(error, "MPI did not start with %s", is_started ? "MPI_THREAD_MULTIPLE" : "support for threads");
    MPI_Comm machine;
    MPI_Comm_dup(MPI_COMM_WORLD, &self->world);
    MPI_Comm_rank(self->world, &self->public.rank);
    MPI_Comm_size(self->world, &self->public.rank_count);
    MPI_Comm_split_type(self->world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &self->public.place_on_machine);
    MPI_Comm_size(machine, &self->public.count_on_machine);
    MPI_Allreduce(&self->public.rank, &self->public.first_on_machine, 1, MPI_INT, MPI_MIN, machine);
    MPI_Comm_free(&machine);
    /* A fault-tolerant MPI then reports a dead rank, and goes on. */
    MPI_Comm_set_errhandler(self->world, MPI_ERRORS_RETURN);
    if (self->owns_mpi)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    return true;
}

static transport *open_office(plait_error *error)
{
    post_office *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->public = (transport){.silence_ms = DEFAULT_SILENCE_MS,
                               .post = post,
                               .collect = collect,
                               .quiet_ms = quiet_ms,
                               .close = close_office};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->posted, NULL);
    for (int index = 0; index < BELL_COUNT; index++)
        pthread_cond_init(&self->bells[index], NULL);
    self->peers = start_mpi(self, error) ? allocate((size_t)self->public.rank_count, sizeof *self->peers, error) : NULL;
    self->sent_counts = self->peers ? allocate((size_t)self->public.rank_count, sizeof(unsigned), error) : NULL;
    for (int rank = 0; self->peers && rank < self->public.rank_count; rank++)
        self->peers[rank].heard_ms = clock_ms();
    if (self->sent_counts && (pthread_create(&self->thread, NULL, post_office_run, self) == 0 ||
                              fail(error, "can't start a thread for MPI")))
        return &self->public;
    free_office(self);
    return NULL;
}

PLAIT_API const transport_module plait_transport = {PLAIT_VERSION, open_office};
