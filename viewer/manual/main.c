/* The build runs this to make the man page and the shell completion from the commands' tables. */
#include "viewer/manual/manual.h"

#include <stdio.h>
#include <string.h>

#define GENERATED_LINE "@COMMANDS@\n"

int main(int argc, char **argv)
{
    bool is_man = argc == 2 && !strcmp(argv[1], "man");
    if (!is_man && (argc != 2 || strcmp(argv[1], "bash") != 0)) {
        fputs("usage: make-manual man|bash < TEMPLATE\n", stderr);
        return PT_EXIT_USAGE;
    }
    for (char line[256]; fgets(line, sizeof line, stdin);)
        if (!strstr(line, GENERATED_LINE))
            fputs(line, stdout);
        else if (is_man)
            pt_manual_print_roff();
        else
            pt_manual_print_bash();
    return ferror(stdin) || fflush(stdout) || ferror(stdout) ? PT_EXIT_FAILED : PT_EXIT_DONE;
}
