/* A child, in this process, is asked to load, open, draw, check and unload. The input damages those messages
 * (damage.h), and the answer to the first. What it draws comes back as a rank's does, so fuzz_ranks has that. */
#include "damage.h"

#include "engine/assignment_message.h"
#include "engine/remote_child.h"
#include "remote/child.h"
#include "scene/asset_message.h"
#include "serve/serve_child.h"

static const message_kind script[] = {MESSAGE_LOAD, MESSAGE_OPEN, MESSAGE_DRAW, MESSAGE_CHECK, MESSAGE_UNLOAD};
static const uint8_t *wounds;
static size_t wounds_size;
static int turn;

static void write_draw(message *request)
{
    static assignment work;
    static char state[1024];
    plait_scene *scene = plait_scene_create(NULL, NULL);
    REQUIRE(plait_scene_add(scene, &(plait_element_desc){.renderer = "particles"}, NULL) == 0);
    const frame_setup setup = {1, {{.view = {.width = 8, .height = 8}}}};
    assignment_begin(&work, &(view_sets){{setup, setup, setup}});
    REQUIRE(assignment_add(&work, scene, NULL, (layer_job){0}, NULL) &&
            work.sources.items[0].state_bytes <= sizeof state);
    work.elements.items[0].state = state;
    PASS(request, (int){1});
    PASS(request, (shared_offer){0});
    PASS(request, (child_frame){0});
    assignment_write(request, &work, &(const plait_environment *){NULL});
    plait_scene_destroy(scene);
}

static receipt receive(conduit *self, message *request, double deadline_ms, plait_error *error)
{
    (void)self, (void)deadline_ms, (void)error;
    if (turn == COUNT_OF(script))
        return LOST;
    message_begin(request, script[turn]);
    if (script[turn] == MESSAGE_LOAD) {
        asset_request wanted = {
            .is_guest = true, .working_folder = ".", .element = {NULL, "particles", .options = "{}"}};
        asset_request_pass(request, &wanted, NULL);
    } else if (script[turn] == MESSAGE_OPEN) {
        message_pass_release(request, NULL);
        PASS(request, ((child_device){PLAIT_DEVICE_CPU, 1}));
    } else if (script[turn] == MESSAGE_DRAW) {
        write_draw(request);
    } else {
        memset(message_span(request, 256), 0, 256);
    }
    damage_message(request, turn++, COUNT_OF(script) + 1, wounds, wounds_size);
    return RECEIVED;
}

static bool hear(conduit *self, message *answer, plait_error *error)
{
    (void)self;
    asset_facts facts = {0};
    damage_message(answer, turn == 1 ? COUNT_OF(script) : -1, COUNT_OF(script) + 1, wounds, wounds_size);
    message_open(answer);
    if (!message_read_outcome(answer, error) || turn != 1)
        return true;
    asset_facts_pass(answer, &facts);
    REQUIRE(answer->broken || strlen(facts.name) + strlen(facts.loaded.kind) < answer->bytes.count);
    return true;
}

socket_conduit connect_to_script(void) REPLACES(socket_conduit_on);
bool succeed(void) REPLACES(child_follow_parent);
bool map_nothing(shared_block *self) REPLACES(shared_block_follow);
int find_nothing(void) REPLACES(check_here);
int change_folder(const char *path) ORIGINAL(chdir);
int stay_in_folder(const char *path) REPLACES(chdir);
plait_threads *start_threads(int count, plait_error *error) ORIGINAL(thread_pool_create);
plait_threads *start_no_threads(int count, plait_error *error) REPLACES(thread_pool_create);

socket_conduit connect_to_script(void)
{
    return (socket_conduit){{hear, receive}, -1};
}

bool succeed(void)
{
    return true;
}

bool map_nothing(shared_block *self)
{
    return self->user != NULL;
}

int find_nothing(void)
{
    return 0;
}

int stay_in_folder(const char *path)
{
    return turn == 0 ? change_folder(path) : -(path[0] != '.');
}

plait_threads *start_no_threads(int count, plait_error *error)
{
    return start_threads(count > 1 ? 1 : count, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    turn = 0;
    sandbox_reset();
    wounds = bytes;
    wounds_size = size;
    damage_stops_drawing = true;
    plait_error error;
    plait_scene *scene = plait_scene_create(NULL, NULL);
    REQUIRE(plait_serve_as_child(scene, NULL, &error));
    plait_scene_destroy(scene);
    return 0;
}
