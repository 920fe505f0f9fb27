/* A conduit over a connected socket. */
#pragma once

#include "remote/conduit.h"

typedef struct socket_conduit {
    conduit public;
    int descriptor;
    double spin_ms; /* of polling before a wait sleeps */
} socket_conduit;

socket_conduit socket_conduit_on(int descriptor);
