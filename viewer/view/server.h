/* Serves one timeline on loopback, with a page that hands it to Perfetto.
 *
 * Every path starts with a random secret, which keeps out the machine's other users. A request that
 * names another host or comes from another origin is refused, which keeps out web sites. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_site {
    int timeline_fd;
    const char *title;
    const char *ui_url;       /* Perfetto's address, unless there is a directory */
    const char *ui_directory; /* a Perfetto build to serve too, or NULL */
};

struct pt_server;

/* Takes the port, or any free one for 0. On failure it says why and returns NULL. */
struct pt_server *pt_server_bind(uint16_t port);

uint16_t pt_server_port(const struct pt_server *server);
const char *pt_server_url(const struct pt_server *server);

/* Starts serving on a new thread, which inherits the caller's signal mask. The server takes over
 * the descriptor, and the directory's name must outlast the server. Returns false after saying why
 * it failed. */
bool pt_server_start(struct pt_server *server, const struct pt_site *site);

void pt_server_free(struct pt_server *server);
