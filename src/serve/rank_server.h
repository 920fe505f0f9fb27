/* A thread that answers rank 0's assignments for one device. */
#pragma once

#include "engine/remote_rank.h"
#include "serve/server.h"

typedef struct rank_server rank_server;

/* `host` stands for the display. */
rank_server *rank_server_start(const plait_cluster *cluster, replica *assets, const device *hardware,
                               const device *host, rank_device wanted, bool *shares_memory, plait_error *error);
void rank_server_tidy(rank_server *self);
/* Waits until rank 0 has closed it, or has gone. */
void rank_server_end(rank_server *self);
