#include "agent/sources/waits/targets.h"

#include "agent/record/truncation.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* In the flags of /proc/PID/stat: the process still runs its parent's program. */
#define FORKED_WITHOUT_EXEC 0x40
#define FIELDS_FROM_COMMAND_TO_FLAGS 7

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* A bit for each port that the process has listened on. */
static _Atomic uint64_t server_ports[(UINT16_MAX + 1) / 64];

static void reset(struct pt_target *target, enum pt_wait_cause cause)
{
    target->cause = cause;
    target->size = 0;
}

static void add_text(struct pt_target *target, struct pt_text text)
{
    size_t room = sizeof target->bytes - target->size;
    if (room >= sizeof PT_TRUNCATION_MARK)
        target->size += pt_truncate_into(target->bytes + target->size, room, text);
}

static void add(struct pt_target *target, const char *string)
{
    add_text(target, pt_text_of(string));
}

/* printf is not safe in a signal handler. */
static void add_number(struct pt_target *target, unsigned number)
{
    char digits[16], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    add_text(target, (struct pt_text){first, (size_t)(end - first)});
}

/* Builds a path in /proc in the target's own bytes. It is valid until the target is next used. */
static const char *proc_path(struct pt_target *scratch, const char *before, int number,
                             const char *after)
{
    scratch->size = 0;
    add(scratch, before);
    add_number(scratch, (unsigned)number);
    add(scratch, after);
    scratch->bytes[scratch->size] = '\0';
    return scratch->bytes;
}

/* It uses bare system calls, since libc's would be cancellation points. */
static void read_small_file(const char *path, char *text, size_t room)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : syscall(SYS_read, fd, text, room - 1);
    if (fd >= 0)
        syscall(SYS_close, fd);
    text[MAX(size, 0)] = '\0';
}

static unsigned port_of(const struct address *address)
{
    int family = address->any.sa_family;
    return family == AF_INET || family == AF_INET6 ? ntohs(address->v4.sin_port) : 0;
}

static void add_v4_host(struct pt_target *target, const void *host)
{
    for (size_t i = 0; i < sizeof(struct in_addr); i++) {
        add(target, i ? "." : "");
        add_number(target, ((const uint8_t *)host)[i]);
    }
}

static void add_host(struct pt_target *target, const struct address *address)
{
    char text[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET)
        add_v4_host(target, &address->v4.sin_addr);
    else if (address->any.sa_family == AF_INET6)
        add(target, inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text));
}

static size_t path_size_of(const struct address *address)
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    bool has_path = address->any.sa_family == AF_UNIX && address->size > start;
    return has_path ? MIN(address->size, sizeof address->local) - start : 0;
}

static void add_address(struct pt_target *target, const struct address *address)
{
    int family = address->any.sa_family;
    struct pt_text path = {address->local.sun_path, path_size_of(address)};
    if (family == AF_INET || family == AF_INET6) {
        add(target, family == AF_INET6 ? "[" : "");
        add_host(target, address);
        add(target, family == AF_INET6 ? "]:" : ":");
        add_number(target, port_of(address));
    } else if (path.size) {
        add(target, pt_text_take(&path, '\0') ? "@" : "");
        add_text(target, (struct pt_text){path.bytes, strnlen(path.bytes, path.size)});
    } else if (family == AF_UNIX) {
        add(target, "socket pair");
    } else {
        add(target, "socket of family ");
        add_number(target, (unsigned)family);
    }
}

static struct address copy_address(const struct sockaddr *given, size_t size)
{
    struct address address = {.local = {0}, .size = given ? MIN(size, sizeof address.local) : 0};
    if (address.size)
        memcpy(&address.local, given, address.size);
    return address;
}

static bool find_own_address(int fd, struct address *own)
{
    *own = (struct address){.local = {0}, .size = sizeof own->local};
    return !getsockname(fd, &own->any, &own->size);
}

/* Unlike getpeername, SO_PEERNAME answers while a connection is being made and after it was reset.
 * It has to be given the address's exact size. */
static bool find_peer(int fd, const struct address *own, struct address *peer)
{
    *peer = (struct address){.local = {0}, .size = own->size};
    if (port_of(own) && !getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &peer->any, &peer->size))
        return true;
    peer->size = sizeof peer->local;
    return !getpeername(fd, &peer->any, &peer->size);
}

static void note_server_port(unsigned port)
{
    if (port)
        atomic_fetch_or(&server_ports[port / 64], UINT64_C(1) << port % 64);
}

static bool is_server_port(unsigned port)
{
    return atomic_load(&server_ports[port / 64]) >> port % 64 & 1;
}

void pt_target_note_listener(int fd)
{
    struct address own;
    if (find_own_address(fd, &own))
        note_server_port(port_of(&own));
}

static bool is_listening(int fd)
{
    int listens = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    return listens;
}

static void name_socket(struct pt_target *target, int fd, const struct address *own)
{
    struct address peer;
    reset(target, PT_WAIT_SOCKET);
    if (!find_peer(fd, own, &peer)) {
        bool listens = is_listening(fd);
        if (listens)
            note_server_port(port_of(own));
        bool is_bound = port_of(own) || path_size_of(own);
        add(target, listens ? "accept on " : is_bound ? "any peer on " : "unconnected socket");
        if (is_bound || listens)
            add_address(target, own);
    } else if (is_server_port(port_of(own))) {
        /* The client's port differs for each connection, and would keep rows from grouping. */
        add(target, "client ");
        add_host(target, &peer);
        add(target, " on port ");
        add_number(target, port_of(own));
    } else if (path_size_of(own) && !path_size_of(&peer)) {
        add(target, "client on ");
        add_address(target, own);
    } else {
        add_address(target, &peer);
    }
}

void pt_target_of_child(struct pt_target *target, int pid)
{
    char status[160] = "";
    if (pid > 0)
        read_small_file(proc_path(target, "/proc/", pid, "/stat"), status, sizeof status);
    reset(target, PT_WAIT_CHILD);
    if (pid <= 0) {
        add(target, "any child");
        return;
    }
    add(target, "pid ");
    add_number(target, (unsigned)pid);
    const char *opening = strchr(status, '('), *closing = strrchr(status, ')'), *flags = closing;
    for (int i = 0; flags && i < FIELDS_FROM_COMMAND_TO_FLAGS; i++)
        flags = strchr(flags + 1, ' ');
    if (opening && flags && !(strtoul(flags, NULL, 10) & FORKED_WITHOUT_EXEC)) {
        add(target, " ");
        add_text(target, (struct pt_text){opening, (size_t)(closing + 1 - opening)});
    }
}

static void name_pidfd(struct pt_target *target, int fd)
{
    static const char label[] = "\nPid:";
    char info[160];
    read_small_file(proc_path(target, "/proc/thread-self/fdinfo/", fd, ""), info, sizeof info);
    const char *line = strstr(info, label);
    pt_target_of_child(target, line ? (int)strtol(line + strlen(label), NULL, 10) : 0);
}

static void name_by_link(struct pt_target *target, int fd)
{
    static const char anonymous[] = "anon_inode:";
    char link[PT_LIVE_TARGET_MAX + 2];
    ssize_t size =
        readlink(proc_path(target, "/proc/thread-self/fd/", fd, ""), link, sizeof link - 1);
    link[MAX(size, 0)] = '\0';
    reset(target, PT_WAIT_FILE);
    if (pt_starts_with(link, "pipe:")) {
        add(target, "pipe");
    } else if (*link != '/' && strstr(link, "pidfd")) {
        name_pidfd(target, fd);
    } else if (pt_starts_with(link, anonymous)) {
        /* An eventfd, a timer and their like only deliver events. */
        reset(target, PT_WAIT_POLL);
        const char *kind = link + strlen(anonymous) + (link[strlen(anonymous)] == '[');
        add_text(target, (struct pt_text){kind, strcspn(kind, "]")});
    } else {
        add(target, link);
    }
}

bool pt_target_of_descriptor(struct pt_target *target, int fd, bool wants_disk_path)
{
    struct address own;
    struct stat file;
    reset(target, PT_WAIT_FILE);
    if (fstat(fd, &file))
        return false;
    if (S_ISSOCK(file.st_mode) && find_own_address(fd, &own))
        name_socket(target, fd, &own);
    else if (wants_disk_path || !S_ISREG(file.st_mode))
        name_by_link(target, fd);
    return true;
}

void pt_target_of_address(struct pt_target *target, const struct sockaddr *address, size_t size)
{
    const struct address copy = copy_address(address, size);
    reset(target, PT_WAIT_SOCKET);
    add_address(target, &copy);
}

void pt_target_of_lookup(struct pt_target *target, const char *host)
{
    reset(target, PT_WAIT_SOCKET);
    add(target, host ? "DNS " : "DNS");
    add(target, host ?: "");
}

void pt_target_of_reverse_lookup(struct pt_target *target, const struct sockaddr *address,
                                 size_t size)
{
    const struct address copy = copy_address(address, size);
    pt_target_of_lookup(target, "");
    add_host(target, &copy);
}
