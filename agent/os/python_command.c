#include "agent/os/python_command.h"

#include "format/base/bytes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"
#define SHEBANG_MAX 256
#define BLANKS " \t"

static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh", NULL};
static const char *const wrappers[] = {"env",    "exec",    "nice", "nohup",   "setsid",
                                       "stdbuf", "taskset", "time", "timeout", NULL};

static bool is_named_in(const char *path, const char *const *names)
{
    while (*names && strcmp(basename(path), *names) != 0)
        names++;
    return *names;
}

/* This accepts python3.14t, but not python3-config. */
static bool has_interpreter_name(const char *path)
{
    const char *name = basename(path);
    if (strncmp(name, "python", strlen("python")) != 0)
        return false;
    name += strlen("python");
    return !name[strspn(name, "0123456789.dt")];
}

static bool has_python_shebang(int directory, const char *path)
{
    char line[SHEBANG_MAX + 1] = "", *rest;
    int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_script = read(file, line, SHEBANG_MAX) > 2 && !strncmp(line, "#!", 2);
    close(file);
    line[strcspn(line, "\n")] = '\0';
    for (char *word = strtok_r(line + 2, BLANKS, &rest); is_script && word;
         word = strtok_r(NULL, BLANKS, &rest))
        if (has_interpreter_name(word))
            return true;
    return false;
}

static bool is_executable(int directory, const char *path, struct stat *status)
{
    return !fstatat(directory, path, status, 0) && S_ISREG(status->st_mode) &&
           !faccessat(directory, path, X_OK, 0);
}

/* The path of the file that would be executed, to be freed; NULL if there is none. */
static char *find_program(const struct pt_command_line *command, const char *name,
                          struct stat *status)
{
    if (strchr(name, '/'))
        return is_executable(command->directory, name, status) ? strdup(name) : NULL;
    const char *places = command->search_path ? command->search_path : DEFAULT_SEARCH_PATH;
    for (;; places++) {
        int size = (int)strcspn(places, ":");
        char *path;
        if (asprintf(&path, "%.*s%s%s", size, places, size ? "/" : "", name) < 0)
            return NULL;
        if (is_executable(command->directory, path, status))
            return path;
        free(path);
        if (!*(places += size))
            return NULL;
    }
}

static bool is_this_program(const struct stat *status)
{
    struct stat own;
    return !stat("/proc/self/exe", &own) && own.st_dev == status->st_dev &&
           own.st_ino == status->st_ino;
}

static bool is_python(const struct pt_command_line *command, const char *name)
{
    struct stat status;
    char *path = find_program(command, name, &status);
    bool found = path && (has_interpreter_name(path) || is_this_program(&status) ||
                          has_python_shebang(command->directory, path));
    free(path);
    return found;
}

/* Whether a word may stand before the program that a shell or a wrapper runs: an assignment, an
 * option, a number or a wrapper's name. */
static bool precedes_program(const char *word)
{
    return strchr(word, '=') || strchr("-0123456789", *word) || is_named_in(word, wrappers);
}

/* This looks at the program of each simple command, and understands no more of the shell. */
static bool script_runs_python(const struct pt_command_line *command, const char *script)
{
    char *copy = strdup(script), *statements = copy, *rest;
    bool found = false;
    for (char *statement; !found && (statement = strsep(&statements, ";&|()\n"));) {
        char *word = strtok_r(statement, BLANKS "'\"", &rest);
        while (word && precedes_program(word))
            word = strtok_r(NULL, BLANKS "'\"", &rest);
        found = word && is_python(command, word);
    }
    free(copy);
    return found;
}

bool pt_command_runs_python(const struct pt_command_line *command)
{
    const char *program = command->program;
    char *const *rest = command->arguments + (command->arguments[0] != NULL);
    if (is_named_in(program, wrappers)) {
        while (*rest && precedes_program(*rest))
            rest++;
        if (!(program = *rest++))
            return false;
    }
    if (!is_named_in(program, shells))
        return is_python(command, program);
    for (; rest[0] && rest[0][0] == '-' && rest[1]; rest++)
        if (rest[0][1] != '-' && strchr(rest[0], 'c'))
            return script_runs_python(command, rest[1]);
    return false;
}
