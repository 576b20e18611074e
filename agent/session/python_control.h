/* The functions of pytrace._libpytrace that start, stop and steer a recording. The Python package
 * checks their arguments. */
#pragma once

#include "agent/api/module/functions.h"

pt_module_function pt_module_state, pt_module_configure, pt_module_start, pt_module_stop,
    pt_module_set_paused, pt_module_moment, pt_module_time_lines;
