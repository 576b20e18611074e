/* Command-line options, described by tables that serve both parsing and --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pt_option {
    const char *name;     /* without its dashes; NULL ends a table */
    char short_name;      /* or 0 */
    const char *argument; /* "TIME", for help; NULL if it takes none */
    const char *help;
    /* Stores the value, which is NULL if it takes none, or returns false. See values.h. */
    bool (*parse)(const struct pt_option *option, const char *value, void *field);
    size_t offset;                       /* of the field within its group's target */
    const char *accepted;                /* completes "expected ..."; NULL if there are choices */
    const char *(*choice)(size_t index); /* each accepted word, then NULL */
    const char *implied; /* if set, the value when given bare; another must follow a '=' */
};

struct pt_option_group {
    const char *title;
    const struct pt_option *options; /* NULL ends a list of groups */
    void *target;
};

/* A word that an option accepts, with its own line of help. */
struct pt_help_term {
    const char *word; /* NULL ends a list */
    const char *help;
};

enum pt_parse_result {
    PT_PARSE_OK,
    PT_PARSE_HELP,
    PT_PARSE_BAD, /* the reason has been printed */
};

/* Takes the options out of the NULL-terminated `arguments`, and leaves the operands there. Options
 * end at "--", and with `stop_at_operand` at the first operand too. */
enum pt_parse_result pt_options_parse(const char *command, const struct pt_option_group *groups,
                                      bool stop_at_operand, char **arguments);

void pt_options_print_help(const struct pt_option_group *groups);
void pt_options_print_terms(const char *title, const struct pt_help_term *terms);

/* "a, b or c". The caller frees it. */
char *pt_option_list_choices(const struct pt_option *option);
