/* A message from the page: {"do": VERB, "element": N, "serial": N, "with": [NUMBER...]}. */
#pragma once

#include "viewer/viewer.h"

/* False if it has not that form. The viewer checks the verb and its numbers. */
bool web_parse_command(const char *text, size_t size, viewer_command *command);
