/* Prints findings. */
#pragma once

#include "viewer/analysis/findings.h"
#include "viewer/output/json.h"

/* Each is a paragraph of lines up to `width`, and then its command. */
void pt_findings_print_text(FILE *out, const struct pt_findings *findings, size_t width);

/* The member `findings`, which is null if `findings` is NULL. */
void pt_findings_print_json(const struct pt_findings *findings, struct pt_json *json);
