/* Whether an assignment from another process is one that an engine could have made for this worker, and for the
 * renderers that are loaded here. The worker and the renderers index memory by all of it. */
#pragma once

#include "engine/worker.h"

/* Its flags must be valid, and each task's elements must have their assets. */
bool assignment_check(const assignment *work, const worker *runner, plait_error *error);
