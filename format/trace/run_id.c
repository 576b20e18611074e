#include "format/trace/run_id.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void pt_run_id_generate(char id[PT_RUN_ID_MAX], char short_id[PT_RUN_ID_MAX])
{
    struct timespec now;
    struct tm local = {0};
    char stamp[20];
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &local);
    if (!strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local))
        stamp[0] = '\0';
    /* In containers the pid repeats, so the id also has the time within the second. */
    snprintf(id, PT_RUN_ID_MAX, "%s-%d-%05x", stamp, (int)getpid(), (unsigned)(now.tv_nsec / 1000));
    snprintf(short_id, PT_RUN_ID_MAX, "%s-%d", stamp, (int)getpid());
}

pid_t pt_run_starter(const char *id)
{
    const size_t stamp_size = strlen("20250101-120000-");
    bool has_stamp = strspn(id, "0123456789-") > stamp_size && id[stamp_size - 1] == '-';
    return has_stamp ? (pid_t)strtol(id + stamp_size, NULL, 10) : 0;
}
