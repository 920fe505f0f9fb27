/* What plait itself reads of an HTTP request, once libwebsockets has split it: a line each for the host, the origin and
 * the token. The first is also taken for the address to listen on. */
#include "sandbox.h"

#include "output/web/web.h"

#include <netdb.h>

#define TOKEN "0123456789abcdef0123456789abcdef"

static char *lines[3];

static int copy_line(const char *line, char *text, int room)
{
    return strlen(line) < (size_t)room ? snprintf(text, (size_t)room, "%s", line) : -1;
}

int lws_hdr_copy(struct lws *connection, char *text, int room, enum lws_token_indexes header)
{
    (void)connection;
    return copy_line(lines[header == WSI_TOKEN_ORIGIN], text, room);
}

const char *lws_get_urlarg_by_name(struct lws *connection, const char *name, char *text, int room)
{
    (void)connection, (void)name;
    return copy_line(lines[2], text, room) > 0 ? text : NULL;
}

int lws_timingsafe_bcmp(const void *one, const void *other, uint32_t count)
{
    return memcmp(one, other, count);
}

int find_no_host(void) REPLACES(getaddrinfo);

int find_no_host(void)
{
    return EAI_NONAME;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    for (int index = 0; index < COUNT_OF(lines); index++) {
        size_t length = 0;
        uint8_t *line = take_part(&bytes, &size, "\n", &length);
        lines[index] = strndup(line ? (char *)line : "", length);
        free(line);
    }
    plait_error error;
    REQUIRE(web_listen(&(web_server){0}, lines[0], &error) < 0);
    if (!web_refusal(&(web_server){0}, NULL)) {
        char *name = strndup(lines[0], strcspn(lines[0], lines[0][0] == '[' ? "]" : ":"));
        REQUIRE(strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1") == 0 ||
                (strncmp(name, "127.", 4) == 0 && !name[strspn(name, "0123456789.")]));
        REQUIRE(!lines[1][0] || strcasestr(lines[1], lines[0]));
        free(name);
    }
    REQUIRE(web_refusal(&(web_server){.token = TOKEN}, NULL) || strcmp(lines[2], TOKEN) == 0);
    for (int index = 0; index < COUNT_OF(lines); index++)
        free(lines[index]);
    return 0;
}
