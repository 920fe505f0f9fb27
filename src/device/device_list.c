#include "device/device_list.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "base/simd.h"
#include "base/thread_pool.h"
#include "device/gpu.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* One entry between commas. */
typedef struct request {
    int ordinal; /* -1 for the CPU */
    int count;
    bool split;
    int *sizes; /* NULL for equal parts */
} request;

typedef struct request_list {
    request items[PLAIT_MAX_DEVICES];
    int sizes[PLAIT_MAX_DEVICES + 1];
    int count;
    int device_count;
    int cpu_count;
} request_list;

static bool take_word(const char **text, const char *word)
{
    while (isspace((unsigned char)**text))
        (*text)++;
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

/* Large numbers stop at one that every later check refuses. */
static bool take_number(const char **text, int *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    for (*number = 0; isdigit((unsigned char)**text); (*text)++)
        *number = min_int(*number * 10 + **text - '0', 1000000);
    return true;
}

static bool take_request(const char **text, request_list *requests, request *next)
{
    *next = (request){.ordinal = -1, .count = 1};
    if (take_word(text, "cuda")) {
        next->ordinal = 0;
        if (take_word(text, ":") && !take_number(text, &next->ordinal))
            return false;
    } else if (!take_word(text, "cpu")) {
        return false;
    }
    next->split = take_word(text, "/");
    if (next->split && (!take_number(text, &next->count) || next->count == 0))
        return false;
    if (!next->split || next->ordinal < 0 || !take_word(text, "+"))
        return true;
    next->sizes = &requests->sizes[requests->device_count];
    next->sizes[0] = next->count;
    next->count = 1;
    while (requests->device_count + next->count <= PLAIT_MAX_DEVICES && take_number(text, &next->sizes[next->count])) {
        if (next->sizes[next->count++] == 0)
            return false;
        take_word(text, "+");
    }
    return true;
}

static bool parse_requests(const char *whole, request_list *requests, plait_error *error)
{
    const char *text = whole;
    bool understood;
    do {
        request next;
        understood = take_request(&text, requests, &next);
        if (!understood)
            break;
        requests->device_count += next.count;
        requests->cpu_count += next.ordinal < 0 ? next.count : 0;
        if (requests->device_count > PLAIT_MAX_DEVICES)
            return fail_argument(error, "\"%.100s\" is more than the limit of %d devices", whole, PLAIT_MAX_DEVICES);
        for (int index = 0; index < requests->count; index++)
            if (next.ordinal >= 0 && requests->items[index].ordinal == next.ordinal)
                return fail_argument(error, "the device cuda:%d is listed twice; to split it, write cuda:%d/2",
                                     next.ordinal, next.ordinal);
        requests->items[requests->count++] = next;
    } while (take_word(&text, ","));
    if (!understood || *text)
        return fail_argument(error,
                             "\"%.100s\" is not a list of devices; examples: auto, cpu, cpu/4, cuda:0,cuda:1, "
                             "cuda:0/8, cuda:0/64+32+16, cuda:0,cpu",
                             whole);
    return true;
}

static size_t host_memory_bytes(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static void describe_cpu(plait_device_info *info)
{
    *info = (plait_device_info){.name = "cpu", .units = core_count(), .memory_bytes = host_memory_bytes()};
    snprintf(info->model, sizeof info->model, "CPU (%s)", simd_name(simd_detect()));
}

bool device_list_add_threads(device_list *list, const char *name, int thread_count, plait_error *error)
{
    if (list->count == PLAIT_MAX_DEVICES)
        return fail(error, "the limit is %d devices, which counts each rank's and each child process",
                    PLAIT_MAX_DEVICES);
    device *cpu = device_create(&cpu_backend, PLAIT_DEVICE_CPU, name, thread_count, error);
    if (!cpu)
        return false;
    cpu->memory_bytes = host_memory_bytes();
    list->items[list->count++] = cpu;
    return true;
}

/* CPU devices share the cores, less one for feeding the GPUs if there are any. */
static bool add_cpu(device_list *list, int index, int count, bool beside_gpus, plait_error *error)
{
    char name[32] = "cpu";
    if (count > 1)
        snprintf(name, sizeof name, "cpu.%d", index);
    int cores = core_count() - beside_gpus;
    return device_list_add_threads(list, name, max_int(cores / count + (index < cores % count), 1), error);
}

bool device_list_add_cpu(device_list *list, plait_error *error)
{
    return add_cpu(list, 0, 1, list->count > 0, error);
}

plait_device_info device_describe(const device *self)
{
    plait_device_info info = {0};
    if (device_is_cpu(self))
        describe_cpu(&info);
    else
        gpu_describe(self->public.cuda_ordinal, &info, NULL);
    snprintf(info.name, sizeof info.name, "%s", self->name);
    info.units = device_units(self);
    info.memory_bytes = self->memory_bytes;
    return info;
}

static bool add_gpus(device_list *list, const request *wanted, plait_error *error)
{
    device **devices = &list->items[list->count];
    list->count += wanted->count;
    bool done = wanted->split ? gpu_open_partitions(wanted->ordinal, wanted->sizes, wanted->count, devices, error)
                              : (devices[0] = gpu_open(wanted->ordinal, error)) != NULL;
    return done || fail_in(error, "can't use the device cuda:%d", wanted->ordinal);
}

static bool open_requested(const char *text, device_list *list, plait_error *error)
{
    request_list requests = {0};
    if (!parse_requests(text, &requests, error))
        return false;
    int cpu_index = 0;
    bool has_gpus = requests.cpu_count < requests.device_count;
    for (const request *next = requests.items; next < requests.items + requests.count; next++) {
        if (next->ordinal >= 0 && !add_gpus(list, next, error))
            return false;
        for (int part = 0; next->ordinal < 0 && part < next->count; part++)
            if (!add_cpu(list, cpu_index++, requests.cpu_count, has_gpus, error))
                return false;
    }
    return true;
}

/* Without asking CUDA, which this build or the driver may lack. */
static bool has_nvidia_card(void)
{
    bool found = access("/dev/nvidia0", F_OK) == 0;
    glob_t vendors;
    if (found || glob("/sys/bus/pci/devices/*/vendor", 0, NULL, &vendors) != 0)
        return found;
    for (size_t index = 0; index < vendors.gl_pathc && !found; index++) {
        char vendor[8] = "";
        FILE *file = fopen(vendors.gl_pathv[index], "re");
        if (!file)
            continue;
        found = fgets(vendor, sizeof vendor, file) && strncmp(vendor, "0x10de", 6) == 0;
        fclose(file);
    }
    globfree(&vendors);
    return found;
}

/* The ordinals of the GPUs that this build can use, with a note for the others. */
static int usable_gpus(const plait_notes *notes, int *ordinals)
{
    plait_error why;
    int count = min_int(gpu_count(&why), PLAIT_MAX_DEVICES - 1);
    if (count == 0 && has_nvidia_card())
        note(notes, "this machine has an NVIDIA GPU, but plait can't use it: %s", why.message);
    int usable = 0;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        plait_device_info info;
        if (gpu_describe(ordinal, &info, &why))
            ordinals[usable++] = ordinal;
        else
            note(notes, "plait can't use cuda:%d: %s", ordinal, why.message);
    }
    return usable;
}

static bool open_automatic(machine_share share, const plait_notes *notes, device_list *list, plait_error *error)
{
    int ordinals[PLAIT_MAX_DEVICES];
    int count = usable_gpus(notes, ordinals);
    for (int index = share.place % max_int(count, 1); index < count; index += share.count) {
        plait_error why;
        list->items[list->count] = gpu_open(ordinals[index], &why);
        if (list->items[list->count])
            list->count++;
        else
            note(notes, "plait can't use cuda:%d: %s", ordinals[index], why.message);
    }
    list->automatic = true;
    return list->count > 0 || device_list_add_cpu(list, error);
}

bool device_list_open(const char *text, const plait_notes *notes, device_list *list, plait_error *error)
{
    return device_list_open_share(text, WHOLE_MACHINE, notes, list, error);
}

bool device_list_open_share(const char *text, machine_share share, const plait_notes *notes, device_list *list,
                            plait_error *error)
{
    *list = (device_list){0};
    if (!text || strcasecmp(text, "auto") == 0 ? open_automatic(share, notes, list, error)
                                               : open_requested(text, list, error))
        return true;
    device_list_close(list);
    return false;
}

void device_list_close(device_list *list)
{
    while (list->count > 0)
        device_close(list->items[--list->count]);
}

int plait_list_devices(plait_device_info *devices, int capacity, const plait_notes *notes)
{
    if (capacity > 0)
        describe_cpu(&devices[0]);
    int ordinals[PLAIT_MAX_DEVICES];
    int count = usable_gpus(notes, ordinals);
    for (int index = 0; index < count && index + 1 < capacity; index++)
        gpu_describe(ordinals[index], &devices[index + 1], NULL);
    return count + 1;
}
