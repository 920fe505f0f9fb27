/* The splits that need no cost model. */
#pragma once

#include "schedule/plan.h"

/* Each part's rows in proportion to `shares`, one for each device; equally if that is NULL. */
bool plan_by_shares(const plan_request *request, const float *shares, plan *made, plait_error *error);
/* Each eye to half of the devices. */
bool plan_by_views(const plan_request *request, plan *made, plait_error *error);
/* Everything to one device, but for what it can't run. */
bool plan_on_device(const plan_request *request, int device, plan *made, plait_error *error);

/* The published feedback method: moves each share toward the device's share of the rows per second. */
void feedback_update(float *shares, const plan_request *request, const job_timing *timings, size_t count, float gain);
