/* plait beside IceT: from one opaque layer in each rank's memory to the picture on rank 0. They take turns.
 *
 *     mpirun -n 4 icet_compare LAYER...     rank N takes the Nth: anything that plait can render */
#include "../bench_support.h"
#include "base/own_library.h"
#include "base/thread_pool.h"
#include "layer/image.h"
#include "prepared_layer.h"

#include <plait/cluster.h>

#include <IceT.h>
#include <IceTMPI.h>
#include <pthread.h>

enum {
    PIXELS = LAYER_SIZE * LAYER_SIZE,
    WARM_UP_ROUNDS = 3,
    ROUNDS = 9,
};

typedef struct contender {
    const char *name;
    unsigned tuning;
    IceTEnum strategy; /* 0 for plait */
    bool interlaces;
    plait_engine *engine;
    float times_ms[ROUNDS];
    double bytes[2]; /* a frame, from all ranks: by its own count, and by the interfaces' */
} contender;

typedef struct outcome {
    const void *colors; /* on rank 0 */
    double bytes;
} outcome;

prepared_layer prepared;
static float *icet_depths;

/* Keeps the pixels that are at least half covered. IceT gets the same depths, with ties going to the lower rank too. */
static void prepare_layer(const char *path, int rank_count)
{
    plait_error error;
    plait_scene *scene = load_scene(path, false);
    viewing run = start_viewing((plait_engine_desc){.scene = scene, .devices = "cpu"}, LAYER_SIZE);
    plait_scene_views(scene, LAYER_SIZE, LAYER_SIZE, 1, run.views);
    require(plait_render(run.engine, &(plait_frame_desc){run.views, 1}, &run.frame, &error), &error);
    plait_rect whole = {0, 0, LAYER_SIZE, LAYER_SIZE};
    void *memory = allocate_bulk(1, image_bytes(whole, PLAIT_FORMAT_BYTE), &error);
    icet_depths = allocate_bulk(PIXELS, sizeof *icet_depths, &error);
    require(memory && icet_depths, &error);
    prepared.image = image_at(memory, whole, PLAIT_FORMAT_BYTE);
    const plait_image *drawn = run.frame.images;
    plait_rect bounds = {0};
    int covered = 0;
    for (int index = 0; index < PIXELS; index++) {
        int x = index % LAYER_SIZE;
        int y = index / LAYER_SIZE;
        plait_pixel was = plait_read_pixel(drawn->color, drawn->depth, drawn->format, plait_pixel_index(drawn, x, y));
        bool is_kept = was.alpha >= 0.5f;
        plait_pixel opaque = {was.red / was.alpha, was.green / was.alpha, was.blue / was.alpha, 1.0f, was.depth};
        plait_store(&prepared.image, x, y, is_kept ? opaque : (plait_pixel){0});
        int key = ((const uint16_t *)prepared.image.depth)[index] * MOST_RANKS + prepared.rank;
        icet_depths[index] = is_kept ? (float)key / (32768.0f * MOST_RANKS) : 1.0f;
        bounds = is_kept ? rect_union(bounds, (plait_rect){x, y, 1, 1}) : bounds;
        covered += is_kept;
    }
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
    MPI_Allgather(&bounds, 4, MPI_INT, prepared.bounds, 4, MPI_INT, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &covered, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (prepared.rank == 0)
        printf("%d layers, each covering %.0f%% of the view\n", rank_count, 100.0 * covered / PIXELS / rank_count);
}

static void start_icet(void)
{
    icetCreateContext(icetCreateMPICommunicator(MPI_COMM_WORLD));
    icetSetColorFormat(ICET_IMAGE_COLOR_RGBA_UBYTE);
    icetSetDepthFormat(ICET_IMAGE_DEPTH_FLOAT);
    icetCompositeMode(ICET_COMPOSITE_MODE_Z_BUFFER);
    icetResetTiles();
    icetAddTile(0, 0, LAYER_SIZE, LAYER_SIZE, 0);
    icetStrategy(ICET_STRATEGY_SEQUENTIAL);
}

static outcome run_icet(const contender *who)
{
    plait_rect rect = prepared.bounds[prepared.rank];
    icetSingleImageStrategy(who->strategy);
    (who->interlaces ? icetEnable : icetDisable)(ICET_INTERLACE_IMAGES);
    IceTImage image =
        icetCompositeImage(prepared.image.color, icet_depths, (IceTInt[]){rect.x, rect.y, rect.width, rect.height},
                           NULL, NULL, (IceTFloat[4]){0});
    IceTInt bytes;
    icetGetIntegerv(ICET_BYTES_SENT, &bytes);
    return (outcome){prepared.rank == 0 ? icetImageGetColorcub(image) : NULL, bytes};
}

static plait_scene *scene_of_layers(int rank_count)
{
    plait_error error;
    char *plugin = path_beside_library("prepared_layer.so", &error);
    plait_scene *scene = plugin ? plait_scene_create(&(plait_scene_desc){.plugins = true}, &error) : NULL;
    require(scene && plait_scene_set_camera(scene, &(plait_camera_desc){.look_at = {0, 0, -1}, .fov_y = 90}, &error),
            &error);
    for (int rank = 0; rank < rank_count; rank++)
        require(plait_scene_add(scene, &(plait_element_desc){.renderer = plugin}, &error) >= 0, &error);
    free(plugin);
    return scene;
}

static outcome run_plait(const contender *who, const plait_scene *scene)
{
    if (prepared.rank > 0)
        return (outcome){0};
    plait_error error;
    plait_view view;
    plait_frame frame;
    plait_scene_views(scene, LAYER_SIZE, LAYER_SIZE, 1, &view);
    require(plait_render(who->engine, &(plait_frame_desc){&view, 1}, &frame, &error), &error);
    return (outcome){frame.images[0].color, (double)frame.wire_bytes};
}

static void *serve(void *cluster)
{
    plait_error error;
    require(plait_cluster_serve(cluster, &(plait_serve_desc){.devices = "cpu"}, &error), &error);
    return NULL;
}

/* MPI's own barrier would spin, and take the cores from whoever is still at work. */
static void meet(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int ended = 0; MPI_Test(&request, &ended, MPI_STATUS_IGNORE) == MPI_SUCCESS && !ended;)
        sleep_until_ms(clock_ms() + 5.0);
}

/* Under bench/cluster_link; otherwise 0. */
static double interface_bytes(void)
{
    char text[32] = "";
    FILE *file = fopen("/sys/class/net/uplink/statistics/tx_bytes", "r");
    if (!file)
        return 0.0;
    double bytes = fgets(text, sizeof text, file) ? strtod(text, NULL) : 0.0;
    fclose(file);
    return bytes;
}

/* Every picture must equal the first. */
static void take_turn(contender *who, const plait_scene *scene, int round, void **wanted)
{
    plait_error error;
    meet();
    double before = interface_bytes();
    MPI_Barrier(MPI_COMM_WORLD);
    double start_ms = clock_ms();
    outcome made = who->strategy ? run_icet(who) : run_plait(who, scene);
    double end_ms = clock_ms();
    meet();
    if (round >= 0) {
        who->times_ms[round] = (float)(end_ms - start_ms);
        who->bytes[0] += made.bytes / ROUNDS;
        who->bytes[1] += (interface_bytes() - before) / ROUNDS;
    }
    if (!made.colors)
        return;
    if (!*wanted) {
        require((*wanted = allocate_bulk(PIXELS, 4, &error)), &error);
        memcpy(*wanted, made.colors, 4 * (size_t)PIXELS);
    }
    require(memcmp(*wanted, made.colors, 4 * (size_t)PIXELS) == 0 || fail(&error, "%s: another picture", who->name),
            &error);
}

static void report(contender *all, int count)
{
    double least_ms = INFINITY;
    double least_bytes = INFINITY;
    for (contender *who = all; who < all + count; who++) {
        MPI_Allreduce(MPI_IN_PLACE, who->bytes, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        least_ms = fmin(least_ms, who->strategy ? summarise(who->times_ms, ROUNDS).median : INFINITY);
        least_bytes = fmin(least_bytes, who->strategy ? who->bytes[0] : INFINITY);
    }
    if (prepared.rank > 0)
        return;
    printf("%-28s %9s %9s %9s %12s %9s\n", "the pictures are equal", "median ms", "of IceT's", "MB", "on the links",
           "of IceT's");
    for (contender *who = all; who < all + count; who++) {
        double median_ms = summarise(who->times_ms, ROUNDS).median;
        printf("%-28s %9.1f %9.2f %9.2f %12.2f %9.2f\n", who->name, median_ms, median_ms / least_ms,
               who->bytes[0] / 1e6, who->bytes[1] / 1e6, who->bytes[0] / least_bytes);
    }
}

int main(int argument_count, char **arguments)
{
    contender all[] = {
        {"IceT binary swap", .strategy = ICET_SINGLE_IMAGE_STRATEGY_BSWAP},
        {"plait", 0},
        {"IceT radix-k", .strategy = ICET_SINGLE_IMAGE_STRATEGY_RADIXK},
        {"IceT radix-k, interlaced", .strategy = ICET_SINGLE_IMAGE_STRATEGY_RADIXK, .interlaces = true},
        {"plait on rank 0", PLAIT_NEVER_EXCHANGE},
        {"IceT radix-kr, interlaced", .strategy = ICET_SINGLE_IMAGE_STRATEGY_RADIXKR, .interlaces = true},
        {"IceT tree", .strategy = ICET_SINGLE_IMAGE_STRATEGY_TREE},
        {"plait in parallel", PLAIT_ALWAYS_EXCHANGE},
    };
    plait_error error;
    int level;
    int rank_count;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &prepared.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    require((rank_count < argument_count && rank_count <= MOST_RANKS) ||
                fail(&error, "usage: icet_compare LAYER..., one for each of up to %d ranks", MOST_RANKS),
            &error);
    prepare_layer(arguments[1 + prepared.rank], rank_count);
    start_icet();

    pthread_t server;
    bool displays = prepared.rank == 0;
    plait_cluster *cluster = plait_cluster_join(&error);
    require(cluster && (displays || thread_start(&server, serve, cluster, "serving", &error)), &error);
    plait_scene *scene = displays ? scene_of_layers(rank_count) : NULL;
    for (contender *who = all; displays && who < all + COUNT_OF(all); who++) {
        plait_engine_desc desc = {scene, "cpu", "even", .tuning = who->tuning, .cluster = cluster};
        require(who->strategy || (who->engine = plait_engine_create(&desc, &error)), &error);
    }
    void *wanted = NULL;
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++)
        for (contender *who = all; who < all + COUNT_OF(all); who++)
            take_turn(who, scene, round, &wanted);
    report(all, COUNT_OF(all));

    for (contender *who = all; who < all + COUNT_OF(all); who++)
        plait_engine_destroy(who->engine);
    plait_scene_destroy(scene);
    /* The others serve until rank 0 has left. */
    if (!displays)
        pthread_join(server, NULL);
    plait_cluster_leave(cluster, 0);
    free(wanted);
    MPI_Finalize();
    return 0;
}
