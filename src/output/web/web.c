/* The viewer's side of the mailbox, and the server's life. */
#include "output/web/web.h"

#include "base/clock.h"
#include "base/json_text.h"

#include <unistd.h>

#define TIMES_MS 100.0

static void *serve(void *context)
{
    web_server *self = context;
    while (!self->stopping && lws_service(self->context, 0) >= 0)
        continue;
    return NULL;
}

static void close_server(void *context)
{
    web_server *self = context;
    self->stopping = true;
    if (self->has_thread) {
        lws_cancel_service(self->context);
        pthread_join(self->thread, NULL);
    }
    if (self->context)
        lws_context_destroy(self->context);
    if (self->encoder)
        tjDestroy(self->encoder);
    for (int kind = 0; kind < TEXT_COUNT; kind++)
        free(self->texts[kind].bytes.items);
    for (int level = 0; level < LEVEL_COUNT; level++)
        free(self->encoded[level].bytes.items);
    void *lists[] = {self->filling.pixels.items, self->newest.pixels.items, self->held.pixels.items,
                     self->outgoing.bytes.items, self->halved.items};
    for (int index = 0; index < COUNT_OF(lists); index++)
        free(lists[index]);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* The socket is made here and handed over, because libwebsockets would only log why it can't listen. */
static bool start_server(web_server *self, plait_error *error)
{
    int listener = web_listen(self, self->viewer->desc.web, error);
    if (listener < 0)
        return false;
    /* A client that vanishes without a word is noticed by its silence. */
    static const lws_retry_bo_t patience = {.secs_since_valid_ping = 20, .secs_since_valid_hangup = 60};
    struct lws_context_creation_info info = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                             .protocols = web_protocols,
                                             .user = self,
                                             .gid = -1,
                                             .uid = -1,
                                             .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                             .fd_limit_per_thread = 8 * MOST_CLIENTS,
                                             .retry_and_idle_policy = &patience};
    lws_set_log_level(0, NULL);
    self->encoder = tjInitCompress();
    self->context = self->encoder ? lws_create_context(&info) : NULL;
    struct lws_vhost *host = self->context ? lws_create_vhost(self->context, &info) : NULL;
    if (!host)
        close(listener);
    self->has_thread =
        host &&
        lws_adopt_descriptor_vhost(host, LWS_ADOPT_RAW_FILE_DESC, (lws_sock_file_fd_type){.filefd = listener},
                                   web_protocols[0].name, NULL) &&
        pthread_create(&self->thread, NULL, serve, self) == 0;
    return self->has_thread || fail(error, "can't start the web server");
}

static void *open_server(plait_viewer *viewer, plait_error *error)
{
    web_server *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->viewer = viewer;
    pthread_mutex_init(&self->lock, NULL);
    if (start_server(self, error))
        return self;
    viewer->url[0] = '\0';
    close_server(self);
    return NULL;
}

static bool is_watched(void *context)
{
    return ((web_server *)context)->client_count > 0;
}

static int add_json(const char *bytes, size_t count, void *context)
{
    return array_append(&((web_message *)context)->bytes, (const uint8_t *)bytes, count, NULL) ? 0 : -1;
}

/* Takes the value. */
static void post_text(web_server *self, text_kind kind, json_t *value)
{
    static const char *const names[TEXT_COUNT] = {"state", "note", "times"};
    web_message *text = &self->texts[kind];
    json_t *root = json_pack("{so}", names[kind], value);
    pthread_mutex_lock(&self->lock);
    if (root && array_resize(&text->bytes, LWS_PRE, NULL))
        text->number += json_dump_callback(root, add_json, text, JSON_COMPACT | JSON_REAL_PRECISION(9)) == 0;
    pthread_mutex_unlock(&self->lock);
    json_decref(root);
    lws_cancel_service(self->context);
}

static bool post_news(void *context, plait_error *error)
{
    (void)error;
    web_server *self = context;
    plait_viewer *viewer = self->viewer;
    if (!is_watched(self))
        return true;
    if (self->revision != viewer->revision)
        post_text(self, TEXT_STATE, plait_viewer_describe(viewer));
    self->revision = viewer->revision;
    pthread_mutex_lock(&viewer->lock);
    json_t *message = self->message_count != viewer->message_count ? json_text(viewer->message) : NULL;
    self->message_count = viewer->message_count;
    pthread_mutex_unlock(&viewer->lock);
    if (message)
        post_text(self, TEXT_NOTE, message);
    if (clock_ms() - self->timed_ms >= TIMES_MS) {
        self->timed_ms = clock_ms();
        post_text(self, TEXT_TIMES, plait_viewer_measure(viewer));
    }
    return true;
}

static bool post_picture(void *context, plait_error *error)
{
    web_server *self = context;
    const viewer_picture *picture = &self->viewer->picture;
    web_picture next = self->filling;
    next.pixels.count = 0;
    if (!array_append(&next.pixels, picture->pixels, (size_t)picture->width * (size_t)picture->height, error))
        return false;
    next.picture = *picture;
    next.picture.pixels = next.pixels.items;
    next.number = ++self->picture_count;
    pthread_mutex_lock(&self->lock);
    self->filling = self->newest;
    self->newest = next;
    pthread_mutex_unlock(&self->lock);
    lws_cancel_service(self->context);
    return true;
}

PLAIT_API const viewer_front plait_front = {FRONT_HEADER,      .open = open_server,      .close = close_server,
                                            .poll = post_news, .is_watched = is_watched, .show = post_picture};
