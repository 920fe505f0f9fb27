/* The server's thread: the page over HTTP, then commands in and pictures and JSON out over a WebSocket. */
#include "output/web/web.h"

#include "base/clock.h"
#include "output/web/command.h"

#include <netinet/tcp.h>

/* The page is built from its three files, in one piece. */
__asm__(".section .rodata\n"
        "page_start:\n"
        ".incbin \"" PAGE_FOLDER "/page.html\"\n"
        ".ascii \"<style>\"\n"
        ".incbin \"" PAGE_FOLDER "/page.css\"\n"
        ".ascii \"</style><script>\"\n"
        ".incbin \"" PAGE_FOLDER "/stage.js\"\n"
        ".incbin \"" PAGE_FOLDER "/panels.js\"\n"
        ".ascii \"</script>\"\n"
        "page_end:\n"
        ".text");
extern const char page_start[] __attribute__((visibility("hidden")));
extern const char page_end[] __attribute__((visibility("hidden")));

typedef struct client {
    bool counted;
    double greeted_ms;
    bool answered;
    uint64_t picture_number;
    uint64_t text_numbers[TEXT_COUNT];
    pacing pace;
    size_t received;
    char command[MOST_COMMAND_BYTES];
} client;

static int write_copy(web_server *self, struct lws *connection, const void *bytes, size_t count,
                      enum lws_write_protocol kind)
{
    if (!array_resize(&self->outgoing.bytes, LWS_PRE + count, NULL))
        return -1;
    memcpy(self->outgoing.bytes.items + LWS_PRE, bytes, count);
    return lws_write(connection, self->outgoing.bytes.items + LWS_PRE, count, kind) < 0 ? -1 : 0;
}

static int serve_page(web_server *self, struct lws *connection, const char *path)
{
    const char *refusal = web_refusal(self, connection);
    bool found = !refusal && strcmp(path, "/") == 0 && lws_hdr_total_length(connection, WSI_TOKEN_GET_URI) > 0;
    const char *body = found ? page_start : refusal ? refusal : "There is only the page at /.\n";
    size_t length = found ? (uintptr_t)page_end - (uintptr_t)page_start : strlen(body);
    char head[512];
    int head_length = snprintf(
        head, sizeof head,
        "HTTP/1.1 %s\r\nContent-Type: text/%s; charset=utf-8\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n"
        "Connection: close\r\nReferrer-Policy: same-origin\r\nX-Content-Type-Options: nosniff\r\n"
        "Content-Security-Policy: default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; frame-ancestors 'none'\r\n\r\n",
        found     ? "200 OK"
        : refusal ? "403 Forbidden"
                  : "404 Not Found",
        found ? "html" : "plain", length);
    /* It is closed either way, once what was written has left. */
    if (write_copy(self, connection, head, (size_t)head_length, LWS_WRITE_HTTP_HEADERS) == 0)
        write_copy(self, connection, body, length, LWS_WRITE_HTTP_FINAL);
    return -1;
}

/* The page answers the first message at once, which times the round trip. */
static void take_acknowledgement(client *from)
{
    if (from->answered)
        pacing_acknowledged(&from->pace, clock_ms());
    else
        from->pace.round_trip_ms = clock_ms() - from->greeted_ms;
    from->answered = true;
}

static bool take_command(web_server *self, client *from)
{
    viewer_command command;
    bool valid = web_parse_command(from->command, from->received, &command);
    if (valid && strcmp(command.verb, "shown") == 0)
        take_acknowledgement(from);
    else if (valid)
        plait_viewer_send(self->viewer, &command);
    return valid;
}

static int receive(web_server *self, struct lws *connection, client *from, const char *bytes, size_t count)
{
    static const char reason[] = "that is not a command";
    bool valid = !lws_frame_is_binary(connection) && count <= sizeof from->command - from->received;
    if (valid && count > 0) {
        memcpy(from->command + from->received, bytes, count);
        from->received += count;
    }
    if (valid && lws_is_final_fragment(connection) && lws_remaining_packet_payload(connection) == 0) {
        valid = take_command(self, from);
        from->received = 0;
        lws_callback_on_writable(connection);
    }
    if (!valid)
        lws_close_reason(connection, LWS_CLOSE_STATUS_POLICY_VIOLATION, (unsigned char *)reason, sizeof reason - 1);
    return valid ? 0 : -1;
}

/* Returns whether there was one to send. It is copied, so that the viewer never waits for a socket. */
static bool take_text(web_server *self, client *to)
{
    bool found = false;
    pthread_mutex_lock(&self->lock);
    for (int kind = 0; kind < TEXT_COUNT && !found; kind++) {
        const web_message *text = &self->texts[kind];
        /* Times would pile up behind a picture that isn't getting through. */
        if (text->number == to->text_numbers[kind] || (kind == TEXT_TIMES && to->pace.in_flight == MOST_IN_FLIGHT))
            continue;
        self->outgoing.bytes.count = 0;
        found = array_append(&self->outgoing.bytes, text->bytes.items, text->bytes.count, NULL);
        to->text_numbers[kind] = text->number;
    }
    if (self->newest.number > self->held.number) {
        web_picture older = self->held;
        self->held = self->newest;
        self->newest = older;
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}

static int send_next(web_server *self, struct lws *connection, client *to)
{
    if (to->greeted_ms == 0.0) {
        to->greeted_ms = clock_ms();
        lws_callback_on_writable(connection);
        return write_copy(self, connection, "{\"hello\":1}", 11, LWS_WRITE_TEXT);
    }
    bool is_text = take_text(self, to);
    const web_message *message = &self->outgoing;
    if (!is_text) {
        if (!to->answered || to->picture_number == self->held.number || !pacing_has_room(&to->pace))
            return 0;
        bool final = self->held.picture.final;
        message = web_encode(self, final ? 0 : to->pace.level);
        to->picture_number = self->held.number;
        pacing_sent(&to->pace, clock_ms(), final);
    }
    lws_callback_on_writable(connection);
    return !message || lws_write(connection, message->bytes.items + LWS_PRE, message->bytes.count - LWS_PRE,
                                 is_text ? LWS_WRITE_TEXT : LWS_WRITE_BINARY) < 0
               ? -1
               : 0;
}

static void accept_client(struct lws *listener)
{
    int on = 1;
    int socket = accept4(lws_get_socket_fd(listener), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    lws_adopt_socket_vhost(lws_get_vhost(listener), socket);
}

static int respond(struct lws *connection, enum lws_callback_reasons reason, void *user, void *bytes, size_t count)
{
    web_server *self = lws_context_user(lws_get_context(connection));
    client *peer = user;
    switch (reason) {
    case LWS_CALLBACK_RAW_RX_FILE:
        accept_client(connection);
        return 0;
    case LWS_CALLBACK_HTTP:
        return serve_page(self, connection, bytes);
    case LWS_CALLBACK_FILTER_PROTOCOL_CONNECTION:
        return web_refusal(self, connection) || self->client_count >= MOST_CLIENTS;
    case LWS_CALLBACK_ESTABLISHED:
        *peer = (client){.counted = true, .pace.level = 1};
        self->client_count++;
        plait_viewer_send(self->viewer, &(viewer_command){.verb = "wake"});
        lws_callback_on_writable(connection);
        return 0;
    case LWS_CALLBACK_CLOSED:
        self->client_count -= peer && peer->counted;
        return 0;
    case LWS_CALLBACK_RECEIVE:
        return receive(self, connection, peer, bytes, count);
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return send_next(self, connection, peer);
    case LWS_CALLBACK_EVENT_WAIT_CANCELLED:
        lws_callback_on_writable_all_protocol(lws_get_context(connection), lws_get_protocol(connection));
        return 0;
    default:
        return 0;
    }
}

/* Without a packet size, libwebsockets would write a picture 4 KB at a time. */
const struct lws_protocols web_protocols[] = {
    {.name = "plait", .callback = respond, .per_session_data_size = sizeof(client), .tx_packet_size = 1 << 22},
    {0},
};
