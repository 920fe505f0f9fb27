/* What every rank but 0 does: it keeps a replica of each of rank 0's scenes, and a server for each device. */
#include "base/file.h"
#include "base/json_values.h"
#include "device/device_list.h"
#include "remote/file_mirror.h"
#include "serve/rank_server.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct shared_scene {
    int number;
    replica assets;
    file_mirror files;
    ARRAY(rank_server *) servers;
} shared_scene;

typedef struct rank_state {
    const plait_cluster *cluster;
    device_list devices; /* the last stands for the display */
    ARRAY(shared_scene *) scenes;
    index_list lacking;
    bool shares_memory; /* the device that was opened last */
    message request;
    message answer;
} rank_state;

static shared_scene *find_scene(rank_state *self, int number, plait_error *error)
{
    for (size_t index = 0; index < self->scenes.count; index++)
        if (self->scenes.items[index]->number == number)
            return self->scenes.items[index];
    shared_scene *added =
        array_reserve(&self->scenes, self->scenes.count + 1, error) ? allocate(1, sizeof *added, error) : NULL;
    plait_scene *scene = added ? plait_scene_create(NULL, error) : NULL;
    if (!scene) {
        free(added);
        return NULL;
    }
    added->number = number;
    replica_init(&added->assets, scene);
    return self->scenes.items[self->scenes.count++] = added;
}

static void end_scene(rank_state *self, shared_scene *ended)
{
    for (size_t index = 0; index < self->scenes.count; index++)
        if (self->scenes.items[index] == ended)
            self->scenes.items[index] = self->scenes.items[--self->scenes.count];
    /* First, since a renderer that hangs would keep the rest from happening. */
    mirror_free(&ended->files);
    for (size_t index = 0; index < ended->servers.count; index++)
        rank_server_end(ended->servers.items[index]);
    free(ended->servers.items);
    plait_scene_destroy(ended->assets.scene);
    replica_free(&ended->assets);
    free(ended);
}

/* Options may name files by absolute paths. */
static bool redirect_option(void *files, json_t *text, plait_error *error)
{
    if (json_string_value(text)[0] != '/')
        return true;
    char *path = mirror_path(files, json_string_value(text), error);
    if (path && access(path, F_OK) == 0)
        json_string_set_nocheck(text, path);
    free(path);
    return path != NULL;
}

static bool load_asset(shared_scene *target, message *request, plait_error *error)
{
    asset_request wanted = {0};
    if (!asset_request_pass(request, &wanted, error))
        return false;
    plait_element_desc *element = &wanted.element;
    json_t *options = json_loads(element->options, 0, NULL);
    bool done = visit_texts(options, redirect_option, &target->files, error);
    char *texts[4] = {json_dumps(options, JSON_COMPACT)};
    json_decref(options);
    element->options = texts[0];
    element->process = wanted.is_guest;
    const char **paths[] = {&element->folder, &element->file, element->renderer[0] == '/' ? &element->renderer : NULL};
    for (int index = 0; done && index < COUNT_OF(paths); index++)
        if (paths[index] && *paths[index])
            done = (*paths[index] = texts[index + 1] = mirror_path(&target->files, *paths[index], error)) != NULL;
    done = done && plait_scene_reload_plugins(target->assets.scene, error) >= 0 &&
           replica_load(&target->assets, &wanted, error);
    for (int index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    return done;
}

static void unload_asset(shared_scene *target, message *request)
{
    int index;
    PASS(request, index);
    replica_unload(&target->assets, index);
    for (size_t server_index = 0; server_index < target->servers.count; server_index++)
        rank_server_tidy(target->servers.items[server_index]);
}

static bool open_device(rank_state *self, shared_scene *target, plait_error *error)
{
    rank_device wanted;
    PASS(&self->request, wanted);
    message_expect_flag(&self->request, &wanted.is_child);
    message_expect_flag(&self->request, &wanted.may_share);
    self->request.broken |= wanted.index < 0 || wanted.index >= self->devices.count - 1 ||
                            wanted.port <= CONTROL_PORT || wanted.port >= TRANSPORT_PORTS;
    if (!message_check(&self->request, error))
        return false;
    device *const *devices = self->devices.items;
    rank_server *started =
        array_reserve(&target->servers, target->servers.count + 1, error)
            ? rank_server_start(self->cluster, &target->assets, devices[wanted.index], devices[self->devices.count - 1],
                                wanted, &self->shares_memory, error)
            : NULL;
    if (started)
        target->servers.items[target->servers.count++] = started;
    return started != NULL;
}

/* Returns whether it has an answer. */
static bool obey(rank_state *self)
{
    message_kind kind = message_open(&self->request);
    if (kind == MESSAGE_ECHO) {
        cluster_echo(&self->answer);
        return true;
    }
    int number;
    plait_error error;
    PASS(&self->request, number);
    shared_scene *target = find_scene(self, number, &error);
    if (target && kind == MESSAGE_UNLOAD)
        unload_asset(target, &self->request);
    if (target && kind == MESSAGE_END_SCENE)
        end_scene(self, target);
    if (kind == MESSAGE_UNLOAD || kind == MESSAGE_END_SCENE)
        return false;
    bool done =
        target && (kind == MESSAGE_FILES       ? mirror_compare(&target->files, &self->request, &self->lacking, &error)
                   : kind == MESSAGE_FILE_PART ? mirror_store_part(&target->files, &self->request, &error)
                   : kind == MESSAGE_LOAD      ? load_asset(target, &self->request, &error)
                   : kind == MESSAGE_OPEN      ? open_device(self, target, &error)
                                               : fail(&error, "a message arrived damaged"));
    message_begin_outcome(&self->answer, done ? NULL : &error);
    if (kind == MESSAGE_FILES)
        PASS_ARRAY(&self->answer, &self->lacking);
    if (kind == MESSAGE_OPEN)
        PASS(&self->answer, self->shares_memory);
    return true;
}

static bool introduce(rank_state *self, const plait_serve_desc *desc, plait_error *error)
{
    const transport *post = self->cluster->post;
    device_info_list infos = {0};
    bool done = (!desc->failure || fail(error, "%s", desc->failure->message)) &&
                device_list_open_share(desc->devices, (machine_share){post->place_on_machine, post->count_on_machine},
                                       NULL, &self->devices, error);
    for (int index = 0; done && index < self->devices.count; index++)
        done = array_push(&infos, device_describe(self->devices.items[index]), error);
    done = done && device_list_add_threads(&self->devices, "host", 1, error);
    done = cluster_introduce(self->cluster, &infos, done ? NULL : error, error) && done;
    free(infos.items);
    return done;
}

bool plait_cluster_serve(plait_cluster *cluster, const plait_serve_desc *desc, plait_error *error)
{
    if (cluster->post->rank == 0)
        return fail_argument(error, "rank 0 renders; only the others serve");
    rank_state self = {cluster};
    rank_conduit control = cluster_conduit(cluster, 0, CONTROL_PORT);
    conduit *line = &control.public;
    cluster->stop = desc->stop;
    plait_error cause;
    bool done = introduce(&self, desc, &cause);
    while (done && line->receive(line, &self.request, INFINITY, NULL) == RECEIVED)
        if (obey(&self))
            done = conduit_send(line, &self.answer, &cause);
    cluster->is_stopped = true;
    while (self.scenes.count > 0)
        end_scene(&self, self.scenes.items[0]);
    device_list_close(&self.devices);
    free(self.scenes.items);
    free(self.lacking.items);
    message_free(&self.request);
    message_free(&self.answer);
    return done || fail(error, "%s", cause.message);
}
