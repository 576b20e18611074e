#include "viewer/view/server.h"

#include "format/base/bytes.h"
#include "viewer/base/memory.h"
#include "viewer/output/message.h"
#include "viewer/output/text.h"
#include "viewer/view/page.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define UI_PREFIX "ui/"
#define BINARY_TYPE "application/octet-stream"
#define IDLE_SECONDS 60

struct pt_server {
    int socket; /* -1 once the HTTP daemon has taken it over */
    uint16_t port;
    char *root; /* "/SECRET/" */
    char *url;
    const char *ui_directory;
    struct MHD_Response *page, *details, *timeline, *forbidden, *missing;
    struct MHD_Daemon *daemon;
};

static struct MHD_Response *with_headers(struct MHD_Response *response, const char *type)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "frame-ancestors 'self'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"}, /* the address holds the secret */
        {"X-Content-Type-Options", "nosniff"},
    };
    for (size_t i = 0; response && i < PT_COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    return response;
}

static struct MHD_Response *text_response(const char *text, const char *type)
{
    return with_headers(pt_allocated(MHD_create_response_from_buffer(strlen(text), (void *)text,
                                                                     MHD_RESPMEM_MUST_COPY)),
                        type);
}

/* Takes over `fd`. Returns NULL unless it is a regular file. */
static struct MHD_Response *file_response(int fd, const char *type)
{
    struct stat status;
    struct MHD_Response *response = NULL;
    if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
        response = MHD_create_response_from_fd64((uint64_t)status.st_size, fd);
    if (fd >= 0 && !response)
        close(fd);
    return with_headers(response, type);
}

static const char *type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html"},        {".js", "text/javascript"},    {".css", "text/css"},
        {".wasm", "application/wasm"}, {".json", "application/json"}, {".png", "image/png"},
        {".svg", "image/svg+xml"},     {".woff2", "font/woff2"},
    };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < PT_COUNT_OF(types); i++)
        if (!strcmp(extension, types[i][0]))
            return types[i][1];
    return BINARY_TYPE;
}

/* No part of `name` may start with a dot, which rules out ".." and hidden files. */
static struct MHD_Response *ui_response(const char *directory, const char *name)
{
    if (*name == '.' || strstr(name, "/."))
        return NULL;
    char *path = pt_format("%s/%s", directory, *name ? name : "index.html");
    struct MHD_Response *response =
        file_response(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), type_of(path));
    free(path);
    return response;
}

/* Any port is accepted, since SSH port forwarding may change it. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; i < PT_COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *rest = host + strlen(names[i]);
        return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    }
    return false;
}

static bool is_same_origin(struct MHD_Connection *connection)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
    size_t scheme = strlen("http://");
    return host && is_loopback(host) &&
           (!origin || (!strncmp(origin, "http://", scheme) && !strcasecmp(origin + scheme, host)));
}

/* Returns the part of the path after the secret root, or NULL. The comparison takes constant
 * time, so that its duration does not reveal the secret. */
static const char *below_root(const char *root, const char *path)
{
    size_t size = strlen(root);
    if (strlen(path) < size)
        return NULL;
    int difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= root[i] ^ path[i];
    return difference ? NULL : path + size;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, /* NOLINT(readability-non-const-parameter) */
                              void **request)
{
    const struct pt_server *server = context;
    const char *name = below_root(server->root, path);
    bool reads = !strcmp(method, "GET") || !strcmp(method, "HEAD");
    if (!name || !reads || !is_same_origin(connection))
        return MHD_queue_response(connection, MHD_HTTP_FORBIDDEN, server->forbidden);
    if (!*name)
        return MHD_queue_response(connection, MHD_HTTP_OK, server->page);
    if (!strcmp(name, PT_PAGE_DETAILS))
        return MHD_queue_response(connection, MHD_HTTP_OK, server->details);
    if (!strcmp(name, PT_PAGE_TIMELINE))
        return MHD_queue_response(connection, MHD_HTTP_OK, server->timeline);

    struct MHD_Response *file = NULL;
    if (server->ui_directory && !strncmp(name, UI_PREFIX, strlen(UI_PREFIX)))
        file = ui_response(server->ui_directory, name + strlen(UI_PREFIX));
    if (!file)
        return MHD_queue_response(connection, MHD_HTTP_NOT_FOUND, server->missing);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, file);
    MHD_destroy_response(file);
    return result;
}

struct pt_server *pt_server_bind(uint16_t port)
{
    uint64_t secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret) {
        pt_say("cannot make a secret address: %s", strerror(errno));
        return NULL;
    }
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    struct pt_server *server = pt_alloc(1, sizeof *server);
    int fd = server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size)) {
        pt_say("cannot listen on 127.0.0.1:%u: %s; --port chooses another port", port,
               strerror(errno));
        pt_server_free(server);
        return NULL;
    }
    server->port = ntohs(address.sin_port);
    server->root = pt_format("/%016" PRIx64 "%016" PRIx64 "/", secret[0], secret[1]);
    server->url = pt_format("http://127.0.0.1:%u%s", server->port, server->root);
    return server;
}

uint16_t pt_server_port(const struct pt_server *server)
{
    return server->port;
}

const char *pt_server_url(const struct pt_server *server)
{
    return server->url;
}

static struct MHD_Response *details_response(const struct pt_site *site)
{
    char *title = pt_escape(site->title, PT_ESCAPE_JSON);
    char *ui = pt_escape(site->ui_directory ? UI_PREFIX : site->ui_url, PT_ESCAPE_JSON);
    char *json = pt_format("{\"title\": %s, \"ui\": %s}\n", title, ui);
    struct MHD_Response *response = text_response(json, "application/json");
    free(title);
    free(ui);
    free(json);
    return response;
}

bool pt_server_start(struct pt_server *server, const struct pt_site *site)
{
    server->ui_directory = site->ui_directory;
    server->page = text_response(pt_page_html, "text/html; charset=utf-8");
    server->details = details_response(site);
    server->timeline = pt_allocated(file_response(site->timeline_fd, BINARY_TYPE));
    server->forbidden =
        text_response("Use the address that 'pytrace view' printed.\n", "text/plain");
    server->missing = text_response("Not found.\n", "text/plain");
    server->daemon = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
                                      MHD_OPTION_LISTEN_SOCKET, server->socket,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    server->socket = -1;
    if (!server->daemon)
        pt_say("cannot start the server: %s", strerror(errno));
    return server->daemon;
}

void pt_server_free(struct pt_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->socket >= 0)
        close(server->socket);
    struct MHD_Response *responses[] = {server->page, server->details, server->timeline,
                                        server->forbidden, server->missing};
    for (size_t i = 0; i < PT_COUNT_OF(responses); i++)
        if (responses[i])
            MHD_destroy_response(responses[i]);
    free(server->root);
    free(server->url);
    free(server);
}
