#include "support/test_devices.h"

#include "device/gpu.h"

bool has_gpu(void)
{
    plait_device_info info;
    return gpu_describe(0, &info, NULL);
}

const char *device_under_test(void **state)
{
    if (strcmp(*state, "cpu") != 0 && !has_gpu()) {
        print_message("skipped: there is no GPU\n");
        skip();
    }
    return *state;
}

const device *open_test_device(const char *name, device_list *list)
{
    plait_error error;
    assert_ok(device_list_open(name, NULL, list, &error), error);
    assert_ok(list->items[0]->backend->enter(list->items[0], &error), error);
    return list->items[0];
}

void close_test_device(device_list *list)
{
    list->items[0]->backend->leave(list->items[0]);
    device_list_close(list);
}

void *copy_to_device(const device *own, const void *host, size_t bytes)
{
    plait_error error;
    void *memory = own->backend->allocate(bytes, &error);
    assert_ok(memory && device_copy_now(own, memory, host, bytes, &error), error);
    return memory;
}

void copy_from_device(const device *own, void *host, const void *memory, size_t bytes)
{
    plait_error error;
    assert_ok(device_copy_now(own, host, memory, bytes, &error), error);
}

plait_image host_image(plait_rect rect, plait_format format)
{
    plait_error error;
    void *memory = allocate(image_bytes(rect, format), 1, &error);
    assert_ok(memory, error);
    return image_at(memory, rect, format);
}

plait_image image_to_device(const device *own, const plait_image *host)
{
    return image_at(copy_to_device(own, host->color, image_bytes(host->rect, host->format)), host->rect, host->format);
}
