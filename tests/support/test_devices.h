/* One suite runs on every kind of device that is present. */
#pragma once

#include "support/testing.h"

#include "device/device_list.h"
#include "layer/image.h"

/* A test that gets "cpu" or "cuda:0" as its state, once for each. */
#define DEVICE_TESTS(test)                                                                                             \
    {#test " on the CPU", test, NULL, NULL, "cpu"},                                                                    \
    {                                                                                                                  \
#test " on the GPU", test, NULL, NULL, "cuda:0"                                                                \
    }

bool has_gpu(void);
/* The state's device name. Skips the test if there is no such device, so call it before allocating anything. */
const char *device_under_test(void **state);

/* Entered on this thread until it is closed. */
const device *open_test_device(const char *name, device_list *list);
void close_test_device(device_list *list);

/* A copy in the device's memory, to release with its back end. */
void *copy_to_device(const device *own, const void *host, size_t bytes);
void copy_from_device(const device *own, void *host, const void *memory, size_t bytes);

/* Zeroed, in host memory. Free its colour. */
plait_image host_image(plait_rect rect, plait_format format);
plait_image image_to_device(const device *own, const plait_image *host);
