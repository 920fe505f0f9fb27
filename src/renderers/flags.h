/* Flags that only built-in renderers have, from the top bit down, clear of plait_renderer_flags. */
#pragma once

/* A live view that holds still is the mean of ever more samples, until its picture stops changing. */
#define RENDERER_CONVERGES (1u << 31)
