#include "cli/cli.h"

static bool run(const options *given, plait_error *error)
{
    static plait_device_info devices[PLAIT_MAX_DEVICES];
    int count = plait_list_devices(devices, PLAIT_MAX_DEVICES, &printed_notes);
    plait_cluster *cluster = given->engine.cluster;
    int remote_count = cluster ? plait_cluster_devices(cluster, devices + count, PLAIT_MAX_DEVICES - count, error) : 0;
    if (remote_count < 0)
        return false;
    count = count + remote_count < PLAIT_MAX_DEVICES ? count + remote_count : PLAIT_MAX_DEVICES;
    json_t *list = given->given & OPTION_JSON ? json_array() : NULL;
    for (const plait_device_info *info = devices; info < devices + count; info++) {
        bool is_cpu = info->kind == PLAIT_DEVICE_CPU;
        const char *units = is_cpu ? "threads" : "multiprocessors";
        if (list)
            json_array_append_new(list, json_pack("{ss ss ss si sI}", "name", info->name, "kind",
                                                  is_cpu ? "cpu" : "cuda", "model", info->model, units, info->units,
                                                  "memory_bytes", (json_int_t)info->memory_bytes));
        else
            printf("%-*s %s, %d %s, %.0f GB\n", cluster ? 14 : 8, info->name, info->model, info->units, units,
                   (double)info->memory_bytes / 1e9);
    }
    if (list)
        print_json(json_pack("{so}", "devices", list));
    return true;
}

const command devices_command = {
    .name = "devices",
    .arguments = "[--json]",
    .summary = "list what plait can render on",
    .options = OPTION_JSON,
    .run = run,
};
