#pragma once

#include "layer/convert_math.h"

/* Enqueues on the device, which must be entered. */
void convert_image(const plait_device *where, const convert_task *task);
