/* The tile codec beside zstd level 1 on the CPU, on one 2048 x 2048 eye of a scene; also on the GPU, if there is one.
 *
 *     codec SCENE [LAYER_FILE]
 *
 * LAYER_FILE gets the raw layer, colour then depth, for bitcomp_compare.py. */
#include "bench_support.h"

#include "device/device_list.h"
#include "device/gpu.h"
#include "layer/composite.h"
#include "layer/parcel.h"

#include <zstd.h>

static const plait_rect eye = {0, 0, 2048, 2048};

static void print_row(const char *name, size_t bytes, double pack_ms, double unpack_ms)
{
    printf("%-18s %6.2f times smaller, pack %8.3f ms, unpack %8.3f ms, both %8.3f ms\n", name,
           (double)image_bytes(eye, PLAIT_FORMAT_BYTE) / (double)bytes, pack_ms, unpack_ms, pack_ms + unpack_ms);
}

static void time_zstd(const void *layer, int repeats)
{
    size_t bytes = image_bytes(eye, PLAIT_FORMAT_BYTE);
    size_t room = ZSTD_compressBound(bytes);
    char *memory = malloc(room + bytes);
    double times_ms[2] = {INFINITY, INFINITY};
    size_t size = 0;
    for (int repeat = 0; memory && repeat < repeats; repeat++) {
        double start_ms = clock_ms();
        size = ZSTD_compress(memory, room, layer, bytes, 1);
        double middle_ms = clock_ms();
        ZSTD_decompress(memory + room, bytes, memory, size);
        times_ms[0] = fmin(times_ms[0], middle_ms - start_ms);
        times_ms[1] = fmin(times_ms[1], clock_ms() - middle_ms);
    }
    print_row("zstd -1, 1 thread", size, times_ms[0], times_ms[1]);
    free(memory);
}

/* The least of some runs. On a GPU each run is many calls in a row, so that the host's share is not counted. */
static void time_codec(const char *name, const device *own, const void *layer, int repeats)
{
    plait_error error;
    const device_backend *backend = own->backend;
    size_t bytes = image_bytes(eye, PLAIT_FORMAT_BYTE);
    layer_piece piece = {.place = {eye}};
    device_buffer memory = {.owner = own};
    require(backend->enter(own, &error) && buffer_reserve(&memory, 2 * bytes + parcel_room(&piece, 1), &error) &&
                device_copy_now(own, memory.memory, layer, bytes, &error),
            &error);
    piece.image = image_at(memory.memory, eye, PLAIT_FORMAT_BYTE);
    plait_image output = image_at(memory.memory + bytes, eye, PLAIT_FORMAT_BYTE);
    char *parcel = memory.memory + 2 * bytes;
    layer_piece packed = piece;
    pieces_point_to_parcel(&packed, 1, parcel, (uint32_t)(parcel_room(&piece, 1) / 4));
    packer packing = {.device = own};
    compositor unpacking = {.device = own};
    int calls = device_is_cpu(own) ? 1 : 50;
    double times_ms[2] = {INFINITY, INFINITY};
    for (int run = 0; run < 2 * repeats; run++) {
        double start_ms = clock_ms();
        for (int call = 0; call < calls; call++)
            require(run % 2 ? compositor_run(&unpacking, &(composite_desc){&packed, 1, &output, 1}, &error)
                            : packer_run(&packing, &piece, 1, parcel, &error),
                    &error);
        require(backend->finish(own, &error) && compositor_check(&unpacking, &error), &error);
        times_ms[run % 2] = fmin(times_ms[run % 2], (clock_ms() - start_ms) / calls);
    }
    parcel_header header;
    void *result = allocate_bulk(bytes, 1, &error);
    require(result && device_copy_now(own, &header, parcel, sizeof header, &error) &&
                device_copy_now(own, result, output.color, bytes, &error) &&
                (memcmp(result, layer, bytes) == 0 || fail(&error, "the round trip changed the layer")),
            &error);
    print_row(name, header.word_count * sizeof(uint32_t), times_ms[0], times_ms[1]);
    free(result);
    packer_free(&packing);
    compositor_free(&unpacking);
    buffer_release(&memory);
    backend->leave(own);
}

int main(int count, char **arguments)
{
    plait_error error = {"usage: codec SCENE [LAYER_FILE]"};
    require(count >= 2, &error);
    plait_scene *scene = plait_scene_load(arguments[1], &error);
    plait_engine *engine =
        scene ? plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = "cpu"}, &error) : NULL;
    require(engine, &error);
    plait_view view;
    plait_frame frame;
    plait_scene_views(scene, eye.width, eye.height, 1, &view);
    require(plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, &error), &error);
    const void *layer = frame.images[0].color;
    FILE *file = count > 2 ? fopen(arguments[2], "wb") : NULL;
    require(file || count <= 2 || fail(&error, "can't write %s", arguments[2]), &error);
    if (file) {
        fwrite(layer, 1, image_bytes(eye, PLAIT_FORMAT_BYTE), file);
        fclose(file);
    }

    time_zstd(layer, 5);
    device *cpu = device_create(&cpu_backend, PLAIT_DEVICE_CPU, "cpu", 1, &error);
    require(cpu, &error);
    time_codec("plait, 1 thread", cpu, layer, 5);
    device_close(cpu);
    device *gpu = gpu_open(0, NULL);
    if (gpu)
        time_codec("plait, GPU", gpu, layer, 5);
    device_close(gpu);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
    return 0;
}
