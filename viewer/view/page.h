/* The page that `view` opens. It shows Perfetto in a frame and posts the timeline to it, so the
 * server never has to answer another origin, and any port will do. */
#pragma once

/* The names that the page fetches, relative to its own address. */
#define PT_PAGE_DETAILS "details.json" /* `title`, and `ui`: Perfetto's address */
#define PT_PAGE_TIMELINE "trace.pftrace"

extern const char pt_page_html[];
