#include "viewer/manual/manual.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Its choices; else, of an argument such as "DIR|memory", the literal words and FILE or DIR. */
static void print_values(const struct pt_option *option)
{
    for (size_t i = 0; option->choice && option->choice(i); i++)
        printf(" %s", option->choice(i));
    for (const char *word = option->argument; !option->choice && *word;) {
        int size = (int)strcspn(word, "|");
        if (!isupper((unsigned char)*word) || !strncmp(word, "FILE", 4) || !strncmp(word, "DIR", 3))
            printf(" %.*s", size, word);
        word += size + (word[size] == '|');
    }
}

static void print_option(const struct pt_option *option)
{
    printf("        options+=(--%s)", option->name);
    if (option->argument) {
        printf(" values[--%s%s]='", option->name, option->implied ? "=" : "");
        print_values(option);
        putchar('\'');
    }
    if (option->argument && option->short_name && !option->implied)
        printf(" values[-%c]=${values[--%s]}", option->short_name, option->name);
    putchar('\n');
}

void pt_manual_print_bash(void)
{
    fputs("_pytrace_describe() {\n    commands='", stdout);
    for (size_t i = 0; pt_command_at(i); i++)
        printf(" %s", pt_command_at(i)->name);
    puts("'\n    case $1 in");
    for (size_t i = 0; pt_command_at(i); i++) {
        const struct pt_command *command = pt_command_at(i);
        printf("    %s)\n        runs_program=%s\n", command->name,
               command->stops_at_operand ? "yes" : "");
        for (const struct pt_option_group *group = command->options; group->options; group++)
            for (const struct pt_option *option = group->options; option->name; option++)
                print_option(option);
        puts("        ;;");
    }
    puts("    esac\n}");
}
