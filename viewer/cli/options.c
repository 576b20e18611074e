#include "viewer/cli/options.h"

#include "viewer/base/memory.h"
#include "viewer/cli/spelling.h"
#include "viewer/output/message.h"

#include <stdio.h>
#include <string.h>

#define HELP_INDENT 28
#define HELP_WIDTH 80

struct parser {
    const char *command;
    const struct pt_option_group *groups;
    char **next;
};

char *pt_option_list_choices(const struct pt_option *option)
{
    char *list = pt_strdup(option->choice(0));
    for (size_t i = 1; option->choice(i); i++) {
        char *longer =
            pt_format("%s%s%s", list, option->choice(i + 1) ? ", " : " or ", option->choice(i));
        free(list);
        list = longer;
    }
    return list;
}

static void report_bad_value(const struct pt_option *option, const char *value)
{
    char *accepted = option->choice ? pt_option_list_choices(option) : pt_strdup(option->accepted);
    if (value)
        pt_say("--%s is '%s': expected %s", option->name, value, accepted);
    else
        pt_say("--%s needs a value: %s", option->name, accepted);
    free(accepted);
}

/* `value` is what was attached to the option, or NULL. */
static bool apply(struct parser *parser, const struct pt_option *option, void *target,
                  const char *value)
{
    if (value && !option->argument) {
        pt_say("--%s takes no value", option->name);
        return false;
    }
    if (!value)
        value = option->implied;
    if (!value && option->argument && *parser->next && strcmp(*parser->next, "--") != 0)
        value = *parser->next++;
    if ((value || !option->argument) &&
        option->parse(option, value, (char *)target + option->offset))
        return true;
    report_bad_value(option, value);
    return false;
}

static bool take_option(struct parser *parser, const char *word)
{
    bool is_long = word[1] == '-';
    const char *name = word + (is_long ? 2 : 1);
    size_t size = strcspn(name, "=");
    struct pt_spelling spelling = {.typed = {name, size}};
    for (const struct pt_option_group *group = parser->groups; group->options; group++)
        for (const struct pt_option *option = group->options; option->name; option++) {
            if (is_long && pt_text_is(spelling.typed, option->name))
                return apply(parser, option, group->target, name[size] ? name + size + 1 : NULL);
            if (!is_long && name[0] == option->short_name)
                return apply(parser, option, group->target,
                             name[1] ? name + 1 + (name[1] == '=') : NULL);
            pt_spelling_consider(&spelling, option->name);
        }
    int shown = (int)(name + size - word);
    if (spelling.nearest)
        pt_say("%s has no option '%.*s'; did you mean '--%s'?", parser->command, shown, word,
               spelling.nearest);
    else
        pt_say("%s has no option '%.*s'; see 'pytrace %s --help'", parser->command, shown, word,
               parser->command);
    return false;
}

enum pt_parse_result pt_options_parse(const char *command, const struct pt_option_group *groups,
                                      bool stop_at_operand, char **arguments)
{
    struct parser parser = {command, groups, arguments};
    bool options_ended = false;
    while (*parser.next) {
        char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            *arguments++ = word;
            options_ended |= stop_at_operand;
        } else if (!strcmp(word, "--")) {
            options_ended = true;
        } else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
            return PT_PARSE_HELP;
        } else if (!take_option(&parser, word)) {
            return PT_PARSE_BAD;
        }
    }
    *arguments = NULL;
    return PT_PARSE_OK;
}

static void print_wrapped(const char *text, int column)
{
    if (column >= HELP_INDENT - 1) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int size = (int)strcspn(text, " ");
        if (column > HELP_INDENT && column + 1 + size > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "", size, text);
        text += size + (text[size] == ' ');
    }
    putchar('\n');
}

static void print_option(const struct pt_option *option)
{
    int column = option->short_name ? printf("  -%c, ", option->short_name) : printf("      ");
    column += printf("--%s", option->name);
    if (option->argument)
        column += printf(option->implied ? "[=%s]" : " %s", option->argument);
    char *choices = option->choice ? pt_option_list_choices(option) : NULL;
    char *help = choices ? pt_format("%s: %s", option->help, choices) : pt_strdup(option->help);
    print_wrapped(help, column);
    free(help);
    free(choices);
}

void pt_options_print_help(const struct pt_option_group *groups)
{
    for (const struct pt_option_group *group = groups; group->options; group++) {
        if (group->title)
            printf("\n%s:\n", group->title);
        for (const struct pt_option *option = group->options; option->name; option++)
            print_option(option);
    }
}

void pt_options_print_terms(const char *title, const struct pt_help_term *terms)
{
    printf("\n%s:\n", title);
    for (; terms->word; terms++)
        print_wrapped(terms->help, printf("  %s", terms->word));
}
