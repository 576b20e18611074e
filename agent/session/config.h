/* What this process was asked to record, and where. It changes only between two recordings. */
#pragma once

#include "format/config/config.h"

extern struct pt_config pt_config;

/* Reads the settings, finds the run and hands it down through the environment. False if this
 * process is not to be traced; where that is a fault, it has been reported. */
bool pt_config_load(char **argv, bool starts_late);
