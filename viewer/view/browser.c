#include "viewer/view/browser.h"

#include "viewer/output/message.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_over_ssh(void)
{
    return variable("SSH_CONNECTION") || variable("SSH_TTY");
}

void pt_browser_explain_forward(uint16_t port)
{
    char host[HOST_NAME_MAX + 1] = "HOST";
    if (!is_over_ssh())
        return;
    const char *user = variable("USER");
    gethostname(host, sizeof host - 1);
    pt_say("on your own machine, first run: ssh -N -L %u:127.0.0.1:%u %s%s%s", port, port,
           user ? user : "", user ? "@" : "", host);
}

/* Starts the program in a session of its own, so that Ctrl-C doesn't close the browser. Returns
 * an errno, or 0. */
static int spawn(const char *program, const char *url)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    char *const words[] = {(char *)program, (char *)url, NULL};
    int error = posix_spawnp(&(pid_t){0}, program, &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

void pt_browser_open(const char *url)
{
    const char *program = variable("BROWSER");
    if (!program && !is_over_ssh() && (variable("DISPLAY") || variable("WAYLAND_DISPLAY")))
        program = "xdg-open";
    if (!program)
        return;
    int error = spawn(program, url);
    if (error)
        pt_say("cannot start %s: %s; open the address yourself, or set BROWSER", program,
               strerror(error));
}

void pt_browser_reap(void)
{
    int status;
    if (waitpid(-1, &status, WNOHANG) > 0 && status)
        pt_say("the browser failed; open the address yourself, or set BROWSER");
}
