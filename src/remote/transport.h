/* What libplait asks of the module that holds MPI: messages to numbered ports on other ranks, from any thread. */
#pragma once

#include "remote/conduit.h"

#define TRANSPORT_PORTS 32000 /* MPI promises tags up to 32767 */
#define ANY_RANK (-1)

typedef struct transport transport;
struct transport {
    int rank;
    int rank_count;
    int place_on_machine; /* among the ranks that share its memory */
    int count_on_machine;
    int first_on_machine;      /* the lowest of their ranks */
    _Atomic double silence_ms; /* after which rank 0 takes another for lost */

    /* Takes the message's memory, and gives it other. What is sent to a lost rank goes nowhere. */
    bool (*post)(transport *self, int rank, int port, message *sent, plait_error *error);
    /* From one rank, or from any for as long as rank 0 is there. */
    receipt (*collect)(transport *self, int rank, int port, message *arrived, double deadline_ms, plait_error *error);
    /* How long it is since the rank was heard, which is at least ten times a second; INFINITY once it is lost. */
    double (*quiet_ms)(transport *self, int rank);
    void (*close)(transport *self, int exit_status);
};

typedef struct transport_module {
    const char *version;
    transport *(*open)(plait_error *error);
} transport_module;
