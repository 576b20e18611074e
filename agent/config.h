/* What this process was asked to record, and where. It changes only between two recordings. */
#pragma once

#include "format/filter_file.h"
#include "format/run.h"
#include "format/settings.h"

struct pt_config {
    struct pt_settings settings;   /* its strings are the agent's own copies */
    struct pt_filter_file *filter; /* or NULL */
    struct pt_run run;
    enum pt_announcer announcer;
    bool starts_late;            /* the program itself starts the recording, and may stop it */
    struct pt_text argv;         /* each argument ends in a NUL */
    char directory[PATH_MAX];    /* the working directory, or empty */
    char pattern_base[PATH_MAX]; /* where the run's patterns were given, or empty */
    char python[32];             /* the interpreter's version */
};

extern struct pt_config pt_config;

/* Reads the settings, finds the run and hands it down through the environment. False if this
 * process is not to be traced; where that is a fault, it has been reported. */
bool pt_config_load(char **argv, bool starts_late);
