/* Three ranks, as threads with a transport in memory, greet, share files, load, draw, unload and draw. The first byte
 * chooses how the frames travel, and the rest damages the messages (damage.h). */
#include "damage.h"

#include "base/clock.h"
#include "base/file.h"
#include "remote/cluster.h"

#include <plait/renderer.h>

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

/* A damaged message may leave everyone waiting. They are then lost to each other, as when a link is cut. */
#define SILENCE_MS 150.0

enum {
    RANKS = 3,
    MESSAGES_ON_A_ROUTE = 14,
};

typedef struct letter {
    int from;
    int to;
    int port;
    bool is_damaged;
    message contents;
} letter;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ARRAY(letter) letters;
    int counts[RANKS][RANKS];
    double last_ms;
    bool is_cut;
    bool any_damaged;
    const uint8_t *wounds;
    size_t size;
} network = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Thread_local bool is_serving;

static bool post(transport *self, int rank, int port, message *sent, plait_error *error)
{
    if (rank < 0 || rank >= RANKS || rank == self->rank)
        return fail(error, "there is no such rank");
    pthread_mutex_lock(&network.lock);
    int route = self->rank * (RANKS - 1) + rank - (rank > self->rank);
    int turn = network.counts[self->rank][rank]++;
    bool is_damaged = turn < MESSAGES_ON_A_ROUTE &&
                      damage_message(sent, route * MESSAGES_ON_A_ROUTE + turn,
                                     RANKS * (RANKS - 1) * MESSAGES_ON_A_ROUTE, network.wounds, network.size);
    REQUIRE(array_push(&network.letters, ((letter){self->rank, rank, port, is_damaged, *sent}), NULL));
    *sent = (message){0};
    network.any_damaged |= is_damaged;
    network.last_ms = clock_ms();
    pthread_cond_broadcast(&network.changed);
    pthread_mutex_unlock(&network.lock);
    return true;
}

static bool take_letter(int from, int to, int port, message *arrived)
{
    letter *end = network.letters.items + network.letters.count;
    for (letter *next = network.letters.items; next < end; next++) {
        if ((from != ANY_RANK && next->from != from) || next->to != to || next->port != port)
            continue;
        message_free(arrived);
        *arrived = next->contents;
        damage_stops_drawing = next->is_damaged;
        memmove(next, next + 1, (size_t)(end - next - 1) * sizeof *next);
        network.letters.count--;
        return true;
    }
    return false;
}

static receipt collect(transport *self, int rank, int port, message *arrived, double deadline_ms, plait_error *error)
{
    bool found;
    pthread_mutex_lock(&network.lock);
    while (!(found = take_letter(rank, self->rank, port, arrived)) && !network.is_cut && clock_ms() < deadline_ms) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 20000000;
        until = (struct timespec){until.tv_sec + until.tv_nsec / 1000000000, until.tv_nsec % 1000000000};
        pthread_cond_timedwait(&network.changed, &network.lock, &until);
        network.is_cut |= network.any_damaged && clock_ms() - network.last_ms > SILENCE_MS;
    }
    receipt got = found ? RECEIVED : network.is_cut ? LOST : NOT_YET;
    pthread_mutex_unlock(&network.lock);
    if (got == LOST)
        error_set(error, false, "the link is cut");
    return got;
}

static double quiet_ms(transport *self, int rank)
{
    (void)self, (void)rank;
    return 0.0;
}

static void close_transport(transport *self, int status)
{
    (void)self, (void)status;
}

/* What a rank writes must land in its copy of rank 0's folders, and go through no link. */
static const char *inside(const char *path)
{
    struct stat status;
    char *folder = is_serving ? path_folder(path, NULL) : NULL;
    char *real = folder ? realpath(folder, NULL) : NULL;
    const char *root = real ? strstr(real, "/plait-scene-") : NULL;
    REQUIRE(!real || (sandbox_holds(real) && root && strcspn(root + 1, "/") == strlen("plait-scene-XXXXXX")) ||
            (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)));
    free(folder);
    free(real);
    return path;
}

FILE *open_stream(const char *path, const char *mode) ORIGINAL(fopen);
FILE *open_stream_inside(const char *path, const char *mode) REPLACES(fopen);
int make_folder(const char *path, mode_t mode) ORIGINAL(mkdir);
int make_folder_inside(const char *path, mode_t mode) REPLACES(mkdir);
int remove_file(const char *path) ORIGINAL(unlink);
int remove_file_inside(const char *path) REPLACES(unlink);
int pretend_to_spawn(pid_t *process) REPLACES(posix_spawn);

FILE *open_stream_inside(const char *path, const char *mode)
{
    struct stat status;
    bool writes = is_serving && mode[0] != 'r';
    REQUIRE(!writes || lstat(path, &status) != 0 || !S_ISLNK(status.st_mode));
    return open_stream(writes ? inside(path) : path, mode);
}

int make_folder_inside(const char *path, mode_t mode)
{
    return make_folder(inside(path), mode);
}

int remove_file_inside(const char *path)
{
    return remove_file(inside(path));
}

/* The sandbox removes the copy. */
int pretend_to_spawn(pid_t *process)
{
    *process = INT_MAX;
    return 0;
}

void echo_briefly(message *answer) REPLACES(cluster_echo);

void echo_briefly(message *answer)
{
    message_begin_outcome(answer, NULL);
}

/* The last rank is in a folder that has only one of the files. */
static void *serve(void *cluster)
{
    if (plait_cluster_rank(cluster) == RANKS - 1)
        REQUIRE(unshare(CLONE_FS) == 0 && chdir("far") == 0);
    is_serving = true;
    plait_error error;
    plait_cluster_serve(cluster, &(plait_serve_desc){.devices = "cpu"}, &error);
    is_serving = false;
    return NULL;
}

static plait_scene *make_scene(void)
{
    static const char model[] = "mtllib a.mtl\nv -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3\n";
    static const char scene[] =
        "{\"elements\": [{\"file\": \"a.obj\", \"options\": {\"shadows\": false, \"samples\": 1}},"
        " {\"renderer\": \"particles\", \"options\": {\"count\": 4}}]}";
    sandbox_write("a.obj", model, strlen(model));
    sandbox_write("a.mtl", "#", 1);
    sandbox_write("far/a.mtl", "#", 1);
    sandbox_write("scene.json", scene, strlen(scene));
    plait_scene *made = plait_scene_load("scene.json", NULL);
    REQUIRE(made && plait_scene_set_code(made, 0, (const float[]){1.0f, 2.0f}, 2, NULL));
    return made;
}

static void draw(plait_cluster *cluster, int choice)
{
    static const unsigned tunings[] = {PLAIT_NEVER_PACK, PLAIT_ALWAYS_PACK | PLAIT_NEVER_EXCHANGE,
                                       PLAIT_ALWAYS_EXCHANGE};
    plait_error error = {0};
    plait_device_info devices[RANKS] = {0};
    plait_cluster_devices(cluster, devices, RANKS, &error);
    REQUIRE(memchr(devices[0].model, '\0', sizeof devices[0].model));
    plait_engine_desc desc = {make_scene(), "cpu", "even", .tuning = tunings[choice % COUNT_OF(tunings)],
                              .cluster = cluster};
    plait_engine *engine = plait_engine_create(&desc, &error);
    plait_view view;
    plait_scene_views(desc.scene, 8, 3 * PLAIT_TILE, 1, &view);
    bool done = engine != NULL;
    for (int frame = 0; done && frame < 2; frame++)
        done = (frame == 0 || plait_scene_remove(desc.scene, 1, &error)) &&
               plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &(plait_frame){0}, &error);
    REQUIRE(done || (network.any_damaged && error.message[0]));
    plait_engine_destroy(engine);
    plait_scene_destroy(desc.scene);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    sandbox_reset();
    mkdir("far", 0700);
    network.wounds = bytes + 1;
    network.size = size - 1;
    network.is_cut = network.any_damaged = false;
    memset(network.counts, 0, sizeof network.counts);
    transport posts[RANKS];
    plait_cluster *clusters[RANKS];
    pthread_t threads[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        posts[rank] = (transport){rank, RANKS, 0, 1, rank, .post = post, collect, quiet_ms, close_transport};
        clusters[rank] = calloc(1, sizeof(plait_cluster));
        clusters[rank]->post = &posts[rank];
        REQUIRE(rank == 0 || pthread_create(&threads[rank], NULL, serve, clusters[rank]) == 0);
    }
    draw(clusters[0], bytes[0]);
    pthread_mutex_lock(&network.lock);
    network.is_cut = true;
    pthread_cond_broadcast(&network.changed);
    pthread_mutex_unlock(&network.lock);
    for (int rank = 0; rank < RANKS; rank++) {
        REQUIRE(rank == 0 || pthread_join(threads[rank], NULL) == 0);
        plait_cluster_leave(clusters[rank], 0);
    }
    while (network.letters.count > 0)
        message_free(&network.letters.items[--network.letters.count].contents);
    return 0;
}
