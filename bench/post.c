/* Times automatic exposure, bloom and the neutral tone map, from half floats to bytes.
 *
 *     post DEVICE WIDTH HEIGHT VIEWS [FILE]
 *
 * FILE gets the first view's half floats and then its bytes, for opencv_compare.py. */
#include "bench_support.h"

#include "device/device_list.h"
#include "layer/image.h"
#include "post/post.h"

enum {
    RUNS = 60
};

/* Every row has lights above white, so no step finds a short cut. */
static void paint(const plait_image *image)
{
    for (int y = 0; y < image->rect.height; y++)
        for (int x = 0; x < image->rect.width; x++) {
            float gain = (x / 16 + y / 16) % 37 == 0 ? 4.0f : 0.7f;
            float wave = 0.5f + 0.5f * sinf(0.013f * (float)x) * cosf(0.017f * (float)y);
            plait_store(
                image, x, y,
                (plait_pixel){gain * wave, gain * (1.0f - wave), gain * (float)(x * y % 97) / 97.0f, 1.0f, 2.0f});
        }
}

int main(int count, char **arguments)
{
    plait_error error = {.message = "usage: post DEVICE WIDTH HEIGHT VIEWS [FILE]"};
    require(count >= 5, &error);
    plait_rect rect = {0, 0, (int)strtol(arguments[2], NULL, 10), (int)strtol(arguments[3], NULL, 10)};
    int view_count = min_int((int)strtol(arguments[4], NULL, 10), PLAIT_MAX_VIEWS);
    size_t bytes = image_bytes(rect, PLAIT_FORMAT_HALF);
    device_list list = {0};
    char *host = allocate(1, bytes, &error);
    require(host && device_list_open(arguments[1], NULL, &list, &error), &error);
    const device *own = list.items[0];
    device_buffer memory = {.owner = own};
    require(own->backend->enter(own, &error) && buffer_reserve(&memory, 2 * bytes * (size_t)view_count, &error),
            &error);
    plait_image painted = image_at(host, rect, PLAIT_FORMAT_HALF);
    plait_image from[PLAIT_MAX_VIEWS] = {0};
    plait_image to[PLAIT_MAX_VIEWS] = {0};
    paint(&painted);
    for (int view = 0; view < view_count; view++) {
        from[view] = image_at(memory.memory + 2 * bytes * (size_t)view, rect, PLAIT_FORMAT_HALF);
        to[view] = image_at((char *)from[view].color + bytes, rect, PLAIT_FORMAT_BYTE);
        require(device_copy_now(own, from[view].color, host, bytes, &error), &error);
    }
    post_chain chain = {own};
    float times[RUNS];
    for (int run = 0; run < RUNS; run++) {
        double start_ms = clock_ms();
        require(post_run(&chain, &(post_job){&(plait_post_desc){1.0f, true, 0.05f}, from, to, view_count}, &error) &&
                    own->backend->finish(own, &error),
                &error);
        times[run] = (float)(clock_ms() - start_ms);
    }
    float median_ms = summarise(times, RUNS).median;
    printf("%s, %d threads: median %.3f ms, least %.3f ms\n", own->name, own->threads->count, median_ms, times[0]);
    FILE *file = count > 5 ? fopen(arguments[5], "wb") : NULL;
    require(file || count <= 5 || fail(&error, "can't write %s", arguments[5]), &error);
    if (file) {
        size_t pixels = (size_t)painted.pitch * (size_t)rect.height;
        fwrite(host, 8, pixels, file);
        require(device_copy_now(own, host, to[0].color, 4 * pixels, &error), &error);
        fwrite(host, 4, pixels, file);
        fclose(file);
    }
    post_free(&chain);
    buffer_release(&memory);
    own->backend->leave(own);
    device_list_close(&list);
    free(host);
    return 0;
}
