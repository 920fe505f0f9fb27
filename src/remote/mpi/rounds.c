/* The thread that talks to MPI. MPI can wait only by spinning, so this sleeps between its rounds: briefly while letters
 * move, and longer the longer that none has. */
#include "base/clock.h"
#include "remote/mpi/post_office.h"

#include <math.h>
#include <sys/prctl.h>

#define BEAT_MS 100.0
/* A rank that gives up on rank 0 ends the job, so it is in no hurry. */
#define DISPLAY_SILENCE_MS 120000.0
#define SETTLING_MS 30000.0
#define SHORTEST_SLEEP_MS 0.02
#define LONGEST_SLEEP_MS 2.0
#define IDLE_SLEEP_SHARE (1.0 / 32.0)
#define MOVING_SLEEP_SHARE (1.0 / 256.0)

typedef struct rounds {
    post_office *office;
    double now_ms;
    double active_ms;
    double beat_ms;
    unsigned received_count;
    bool probes_each; /* with a rank dead, a fault-tolerant MPI refuses to probe for any */
} rounds;

static void lose(post_office *office, int rank, const char *how)
{
    if (office->peers[rank].loss)
        return;
    office->peers[rank].loss = how;
    for (int index = 0; index < BELL_COUNT; index++)
        pthread_cond_broadcast(&office->bells[index]);
}

static void check_status(post_office *office, int rank, int status)
{
    if (status != MPI_SUCCESS)
        lose(office, rank, "has died");
}

static void start_sending(rounds *self, letter *next)
{
    post_office *office = self->office;
    next->request = MPI_REQUEST_NULL;
    check_status(office, next->rank,
                 MPI_Isend(next->contents.bytes.items, (int)next->contents.bytes.count, MPI_BYTE, next->rank,
                           next->port, office->world, &next->request));
    office->sent_counts[next->rank]++;
    letter_append(&office->sending, next);
}

/* Returns whether there was one. */
static bool start_receiving(rounds *self, int rank)
{
    post_office *office = self->office;
    int found = 0;
    int count = 0;
    MPI_Message matched;
    MPI_Status status;
    int result = MPI_Improbe(rank, MPI_ANY_TAG, office->world, &found, &matched, &status);
    self->probes_each |= result != MPI_SUCCESS;
    if (rank != MPI_ANY_SOURCE)
        check_status(office, rank, result);
    if (result != MPI_SUCCESS || !found)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &count);
    office->peers[status.MPI_SOURCE].heard_ms = self->now_ms;
    letter *next = letter_take_spare(office, (size_t)count);
    if (!next || !array_resize(&next->contents.bytes, (size_t)count, NULL)) {
        /* Only rank 0 can go on without another. The rest would wait for the letter for ever. */
        lose(office, office->public.rank == 0 ? status.MPI_SOURCE : 0, "sent more than there is memory for");
        if (next)
            letter_recycle(office, next);
        return false;
    }
    next->rank = status.MPI_SOURCE;
    next->port = status.MPI_TAG;
    next->request = MPI_REQUEST_NULL;
    check_status(office, next->rank, MPI_Imrecv(next->contents.bytes.items, count, MPI_BYTE, &matched, &next->request));
    self->received_count++;
    letter_append(&office->arriving, next);
    return true;
}

static bool has_ended(rounds *self, letter *moving)
{
    int ended = 0;
    int status = MPI_Test(&moving->request, &ended, MPI_STATUS_IGNORE);
    check_status(self->office, moving->rank, status);
    if (ended && moving->port != PORT_BEAT)
        self->active_ms = self->now_ms;
    return ended || status != MPI_SUCCESS;
}

static void finish_sending(rounds *self)
{
    post_office *office = self->office;
    for (letter **place = &office->sending; *place;) {
        letter *moving = *place;
        if (!has_ended(self, moving)) {
            place = &moving->next;
            continue;
        }
        office->peers[moving->rank].is_beating &= moving->port != PORT_BEAT;
        *place = moving->next;
        letter_recycle(office, moving);
    }
}

static void deliver(post_office *office, letter *whole)
{
    peer *sender = &office->peers[whole->rank];
    if (whole->port == PORT_FAREWELL) {
        sender->has_left = true;
        if (whole->rank == 0 && whole->contents.bytes.count == sizeof office->ending)
            memcpy(&office->ending, whole->contents.bytes.items, sizeof office->ending);
        lose(office, whole->rank, "has left");
    }
    if (whole->port >= TRANSPORT_PORTS || sender->loss) {
        letter_recycle(office, whole);
        return;
    }
    letter_append(&office->arrived, whole);
    pthread_cond_broadcast(&office->bells[whole->port % BELL_COUNT]);
}

static void finish_receiving(rounds *self)
{
    post_office *office = self->office;
    for (letter **place = &office->arriving; *place;) {
        letter *moving = *place;
        peer *sender = &office->peers[moving->rank];
        sender->is_arriving = sender->is_arriving || !has_ended(self, moving);
        if (sender->is_arriving) {
            place = &moving->next;
            continue;
        }
        *place = moving->next;
        deliver(office, moving);
    }
    for (const letter *moving = office->arriving; moving; moving = moving->next)
        office->peers[moving->rank].is_arriving = false;
}

/* One that is taken for lost is still told that rank 0 is there, or it would end the job. */
static void keep_in_touch(rounds *self)
{
    post_office *office = self->office;
    double silence_ms = office->public.rank == 0 ? office->public.silence_ms : DISPLAY_SILENCE_MS;
    /* If this process was stopped, the silence was its own. */
    double stopped_ms = fmax(self->now_ms - self->beat_ms - 2.0 * BEAT_MS, 0.0);
    self->beat_ms = self->now_ms;
    for (int rank = 0; rank < office->public.rank_count; rank++) {
        peer *other = &office->peers[rank];
        if (!is_watched(office, rank))
            continue;
        other->heard_ms = fmin(other->heard_ms + stopped_ms, self->now_ms);
        if (self->now_ms - other->heard_ms > silence_ms)
            lose(office, rank, "has fallen silent");
        letter *beat = other->is_beating || office->closing_ms > 0.0 ? NULL : letter_take_spare(office, 0);
        if (!beat)
            continue;
        beat->rank = rank;
        beat->port = PORT_BEAT;
        other->is_beating = true;
        start_sending(self, beat);
    }
}

static bool is_moving(const post_office *office)
{
    for (int list = 0; list < 2; list++)
        for (const letter *moving = list ? office->arriving : office->sending; moving; moving = moving->next)
            if (moving->port != PORT_BEAT && !office->peers[moving->rank].loss)
                return true;
    return false;
}

static bool has_closed(const rounds *self)
{
    const post_office *office = self->office;
    if (office->closing_ms == 0.0)
        return false;
    bool is_awaited = office->to_send != NULL;
    for (const letter *moving = office->sending; moving; moving = moving->next)
        is_awaited |= moving->port == PORT_FAREWELL && office->peers[moving->rank].has_left;
    for (int rank = 0; rank < office->public.rank_count; rank++)
        is_awaited |= is_watched(office, rank) && !office->peers[rank].loss;
    return !is_awaited || self->now_ms > office->closing_ms;
}

static void make_round(rounds *self)
{
    post_office *office = self->office;
    self->now_ms = clock_ms();
    for (letter *next; (next = office->to_send); self->active_ms = self->now_ms) {
        office->to_send = next->next;
        start_sending(self, next);
    }
    while (!self->probes_each && start_receiving(self, MPI_ANY_SOURCE)) {
    }
    for (int rank = 0; self->probes_each && rank < office->public.rank_count; rank++)
        while (!office->peers[rank].loss && start_receiving(self, rank)) {
        }
    finish_receiving(self);
    finish_sending(self);
    if (self->now_ms >= self->beat_ms + BEAT_MS)
        keep_in_touch(self);
}

static void rest(const rounds *self)
{
    post_office *office = self->office;
    double sleep_ms = (self->now_ms - self->active_ms) * (is_moving(office) ? MOVING_SLEEP_SHARE : IDLE_SLEEP_SHARE);
    struct timespec wake = clock_timespec(clock_ms() + fmin(fmax(sleep_ms, SHORTEST_SLEEP_MS), LONGEST_SLEEP_MS));
    pthread_cond_clockwait(&office->posted, &office->lock, CLOCK_MONOTONIC, &wake);
}

/* MPI may end, and letters be freed, only once every send has been received and every request has ended. The other
 * ranks bid each other no farewell, so all add up how many letters each is due. Returns whether they have come. */
static bool settle(rounds *self)
{
    post_office *office = self->office;
    double deadline_ms = clock_ms() + SETTLING_MS;
    int is_counted = 0;
    MPI_Request counting;
    if (MPI_Ireduce_scatter_block(office->sent_counts, &office->due_count, 1, MPI_UNSIGNED, MPI_SUM, office->world,
                                  &counting) != MPI_SUCCESS)
        return false;
    for (; self->now_ms < deadline_ms && MPI_Test(&counting, &is_counted, MPI_STATUS_IGNORE) == MPI_SUCCESS;
         rest(self)) {
        make_round(self);
        if (is_counted && self->received_count == office->due_count && !office->sending && !office->arriving)
            return true;
    }
    return false;
}

void *post_office_run(void *context)
{
    post_office *office = context;
    rounds self = {office, .active_ms = clock_ms(), .beat_ms = clock_ms()};
    prctl(PR_SET_TIMERSLACK, 1000);
    pthread_mutex_lock(&office->lock);
    for (make_round(&self); !has_closed(&self); make_round(&self))
        rest(&self);
    if (!office->ending.is_aborting && !has_lost_any(office) && !settle(&self))
        office->ending.is_aborting = true;
    pthread_mutex_unlock(&office->lock);
    return NULL;
}
