/* Opens an address in the user's browser, or tells the user how to open it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Over SSH, says which port forward reaches `port`. */
void pt_browser_explain_forward(uint16_t port);

/* Starts $BROWSER, or on a local desktop xdg-open, and doesn't wait for it. */
void pt_browser_open(const char *url);

/* Call it on SIGCHLD. It reports a browser that exited with a failure. */
void pt_browser_reap(void);
