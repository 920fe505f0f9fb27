#include "cli/bench_results.h"

#include "base/compare.h"

#include <math.h>

int count_hosts(const plait_frame *frame)
{
    int count = 0;
    for (int index = 0; index < frame->device_count; index++)
        count += frame->devices[index].host == index;
    return count;
}

static double percentile(const double *sorted, int count, int percent)
{
    return sorted[((long)count * percent + 99) / 100 - 1];
}

static double mean(const double *values, int count)
{
    double sum = 0.0;
    for (int index = 0; index < count; index++)
        sum += values[index];
    return sum / count;
}

static double updates_per_second(const bench_results *sums, int layer)
{
    return 1e3 * (double)(sums->last.layers[layer].update_count - sums->first_update_counts[layer]) / sums->total_ms;
}

static void print_as_text(const options *given, const bench_results *sums, const char *bound)
{
    const plait_frame *last = &sums->last;
    double count = sums->count;
    printf("%d frames: median %.3f ms, 99th percentile %.3f ms, %.1f FPS\n", sums->count,
           percentile(sums->frame_ms, sums->count, 50), percentile(sums->frame_ms, sums->count, 99),
           1e3 * count / sums->total_ms);
    if (last->latency_ms > last->frame_ms)
        printf("frames overlap, so those times are latencies: %.1f frames\n",
               percentile(sums->frame_ms, sums->count, 50) * count / sums->total_ms);
    if (given->fps > 0.0)
        printf("governor: %d of %d frames late; mean quality %.2f, foveation %.2f, resolution %.2f; %.1f dB\n",
               sums->late_count, sums->shown_count, sums->settings[0] / count, sums->settings[1] / count,
               sums->settings[2] / count, sums->psnr);
    printf("layers: %.1f MB raw, %.1f MB over links\n", sums->raw_bytes / count / 1e6, sums->wire_bytes / count / 1e6);
    for (int layer = 0; layer < last->layer_count; layer++)
        if (last->layers[layer].slow) {
            print_text(stdout, last->layers[layer].name);
            printf(" runs at its own rate: %.1f updates a second\n", updates_per_second(sums, layer));
        }
    if (count_hosts(last) > 1)
        printf("the slowest device over the mean: %.2f, and %.2f at the 99th percentile\n",
               mean(sums->imbalances, sums->count), percentile(sums->imbalances, sums->count, 99));
    for (int index = 0; index < last->device_count; index++)
        printf("  %-*s busy %.3f ms\n", name_columns(last), last->devices[index].name, sums->busy_ms[index] / count);
    crowd_sums_print(&sums->crowds, sums->count);
    timeline_print(&sums->typical, last);
    printf("It is bound by ");
    print_text(stdout, bound);
    printf(".\n");
}

static void print_as_json(const options *given, const bench_results *sums, const char *bound)
{
    const plait_frame *last = &sums->last;
    double count = sums->count;
    json_t *devices = json_array();
    json_t *layers = json_array();
    for (int index = 0; index < last->device_count; index++)
        json_array_append_new(devices, json_pack("{ss sf ss}", "name", last->devices[index].name, "busy_ms",
                                                 sums->busy_ms[index] / count, "link", last->devices[index].link));
    for (int index = 0; index < last->layer_count; index++)
        json_array_append_new(layers, json_pack("{so sb sf}", "name", json_text(last->layers[index].name), "slow",
                                                last->layers[index].slow, "updates_per_second",
                                                updates_per_second(sums, index)));
    json_t *root = json_pack(
        "{si s{sf sf} sf sI sI s{sf sf} so so so}", "frames", sums->count, "frame_ms", "median",
        percentile(sums->frame_ms, sums->count, 50), "p99", percentile(sums->frame_ms, sums->count, 99), "fps",
        1e3 * count / sums->total_ms, "raw_bytes", (json_int_t)(sums->raw_bytes / count), "wire_bytes",
        (json_int_t)(sums->wire_bytes / count), "imbalance", "mean", mean(sums->imbalances, sums->count), "p99",
        percentile(sums->imbalances, sums->count, 99), "bound", json_text(bound), "devices", devices, "layers", layers);
    if (given->fps > 0.0)
        json_object_update_new(root, json_pack("{sf si si sf sf sf}", "psnr", sums->psnr, "shown_frames",
                                               sums->shown_count, "late_frames", sums->late_count, "quality",
                                               sums->settings[0] / count, "foveation", sums->settings[1] / count,
                                               "resolution", sums->settings[2] / count));
    crowd_sums_add_json(&sums->crowds, sums->count, root);
    print_json(root);
}

void print_bench_results(const options *given, bench_results *sums)
{
    qsort(sums->frame_ms, (size_t)sums->count, sizeof(double), compare_doubles);
    qsort(sums->imbalances, (size_t)sums->count, sizeof(double), compare_doubles);
    char bound[512];
    timeline_find_bound(&sums->typical, &sums->last, bound, sizeof bound);
    (given->given & OPTION_JSON ? print_as_json : print_as_text)(given, sums, bound);
}
