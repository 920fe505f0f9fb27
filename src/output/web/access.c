/* Who may connect. On loopback, a request must name a loopback host, or another site's page could reach the viewer by
 * pointing its own name at 127.0.0.1. Anywhere wider it must bring the token. No other origin is ever served. */
#include "output/web/web.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    FIRST_PORT = 8080,
    PORTS_TRIED = 100,
    HOST_BYTES = 256,
};

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool parse_address(const char *address, char host[HOST_BYTES], int *port, plait_error *error)
{
    const char *colon = strrchr(address, ':');
    const char *digits = colon ? colon + 1 : address;
    size_t count = strspn(digits, "0123456789");
    int length = colon ? (int)(colon - address) : 0;
    int bracket = length >= 2 && address[0] == '[' && colon[-1] == ']';
    *port = address[0] ? (int)strtol(digits, NULL, 10) : FIRST_PORT;
    snprintf(host, HOST_BYTES, "%.*s", length ? length - 2 * bracket : HOST_BYTES,
             length ? address + bracket : "127.0.0.1");
    return !address[0] || (count > 0 && count <= 5 && !digits[count] && *port <= UINT16_MAX) ||
           fail_argument(error, "\"%s\" is not [HOST:]PORT, such as 8080 or 0.0.0.0:8080", address);
}

/* The port is at the same place in both families' addresses. */
static int bind_port(const struct addrinfo *where, int *port)
{
    int reuse = 1;
    socklen_t length = where->ai_addrlen;
    struct sockaddr_in *address = (struct sockaddr_in *)where->ai_addr;
    address->sin_port = htons((uint16_t)*port);
    int listener = socket(where->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
    if (bind(listener, where->ai_addr, length) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, where->ai_addr, &length) == 0) {
        *port = ntohs(address->sin_port);
        return listener;
    }
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static bool make_token(web_server *self, plait_error *error)
{
    uint8_t bytes[TOKEN_LENGTH / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail(error, "can't make a token: %s", strerror(errno));
    for (size_t index = 0; index < sizeof bytes; index++)
        snprintf(&self->token[2 * index], 3, "%02x", bytes[index]);
    return true;
}

int web_listen(web_server *self, const char *address, plait_error *error)
{
    char host[HOST_BYTES];
    int port;
    struct addrinfo *where;
    if (!parse_address(address, host, &port, error))
        return -1;
    int status = getaddrinfo(host, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &where);
    if (status != 0) {
        error_set(error, false, "can't listen on %s: %s", host, gai_strerror(status));
        return -1;
    }
    int listener = -1;
    if (is_loopback(where->ai_addr) || make_token(self, error)) {
        while ((listener = bind_port(where, &port)) < 0 && !address[0] && port < FIRST_PORT + PORTS_TRIED)
            port++;
        if (listener < 0)
            error_set(error, false, "can't listen on port %d of %s: %s", port, host,
                      errno == EADDRINUSE ? "it is in use; choose another, or 0 for any free one" : strerror(errno));
    }
    freeaddrinfo(where);
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        gethostname(host, sizeof host - 1);
    bool brackets = strchr(host, ':') != NULL;
    snprintf(self->viewer->url, sizeof self->viewer->url, "http://%s%s%s:%d/%s%s", brackets ? "[" : "", host,
             brackets ? "]" : "", port, self->token[0] ? "?token=" : "", self->token);
    return listener;
}

/* With any port, because a tunnel's near end may have another. */
static bool names_loopback(const char *header)
{
    char host[HOST_BYTES];
    struct in_addr address;
    snprintf(host, sizeof host, "%.*s", (int)(header[0] == '[' ? strcspn(header, "]") : strcspn(header, ":")), header);
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

const char *web_refusal(const web_server *self, struct lws *connection)
{
    char host[HOST_BYTES] = "";
    char origin[HOST_BYTES] = "";
    char argument[HOST_BYTES] = "";
    if (lws_hdr_copy(connection, host, sizeof host, WSI_TOKEN_HOST) <= 0 ||
        lws_hdr_copy(connection, origin, sizeof origin, WSI_TOKEN_ORIGIN) < 0)
        return "The request names no host.\n";
    const char *origin_host = strstr(origin, "://");
    if (origin[0] && (!origin_host || strcasecmp(origin_host + 3, host) != 0))
        return "Only plait's own page may connect.\n";
    if (!self->token[0])
        return names_loopback(host) ? NULL : "Open this page as localhost or 127.0.0.1.\n";
    const char *token = lws_get_urlarg_by_name(connection, "token=", argument, sizeof argument);
    return token && strlen(token) == TOKEN_LENGTH && lws_timingsafe_bcmp(token, self->token, TOKEN_LENGTH) == 0
               ? NULL
               : "Open the whole address that plait printed, with its token.\n";
}
