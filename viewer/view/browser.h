/* Gets an address into the user's browser, or says how to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Over SSH, says which port forward reaches `port`. */
void pt_browser_explain_forward(uint16_t port);

/* Starts $BROWSER, or on a local desktop xdg-open, and doesn't wait for it. */
void pt_browser_open(const char *url);

/* To be called on SIGCHLD. It says so if that program failed. */
void pt_browser_reap(void);
