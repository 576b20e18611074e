/* Makes a recording's configuration from the environment. */
#pragma once

#include "format/config/config.h"

/* Reads the settings, finds the run and hands it down through the environment. NULL if this process
 * is not to be traced; where that is a fault, it has been reported. */
struct pt_config *pt_config_load(char **argv, const char *python_version, bool starts_late);

void pt_config_free(struct pt_config *config);
