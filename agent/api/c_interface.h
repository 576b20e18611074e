/* The agent's side of pytrace.h. */
#pragma once

/* Hands the table to the programs and libraries that the dynamic loader could not bind to it: those
 * that were loaded before the agent, and executables that are not position-independent. */
void pt_api_publish(void);
