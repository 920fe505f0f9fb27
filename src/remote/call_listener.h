/* The receiving end of a call. A thread of its own stamps each packet as it arrives, and answers callers. */
#pragma once

#include "remote/code_packet.h"

typedef struct call_listener call_listener;

/* Checks the address and reads the key. The port is taken only by call_listener_play, so that a scene can be loaded
 * while the one that it replaces still listens. `avatar` is as in a packet. */
call_listener *call_listener_create(const char *address, const char *key_path, uint32_t avatar, int code_length,
                                    plait_error *error);
/* Takes NULL. */
void call_listener_destroy(call_listener *self);

/* The code to show now. Leaves it alone until a call has begun, and holds the last when that ends. */
bool call_listener_play(call_listener *self, float *code, plait_error *error);
void call_listener_describe(call_listener *self, plait_call_report *report);
const char *call_listener_address(const call_listener *self);
