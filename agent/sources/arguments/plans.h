/* A plan says what to record of one function, and is worked out when that is first seen.
 *
 * Plans and names are shared between equal functions and are never freed. So any thread can read
 * them without a lock, also after a fork, and a program that keeps compiling the same function does
 * not grow. */
#pragma once

#include "agent/cpython/parameters.h"
#include "agent/cpython/plain_attribute.h"
#include "agent/record/record.h"

/* A name as it is recorded, such as "request.path". */
struct pt_argument_name {
    struct pt_symbol label;
    struct pt_symbol_cache label_id;
    size_t step_count;
    struct pt_attribute_step { /* one for each part after the first */
        struct pt_text name;
        struct pt_attribute_cache cache;
    } steps[];
};

/* A timeline shows as many on one slice. */
#define PT_PLAN_FIELDS_MAX 64

struct pt_argument_plan {
    uint32_t count;
    uint32_t has_result;
    struct pt_argument_field {
        struct pt_argument_name *name;
        struct pt_parameter parameter; /* its variable is PT_PLAN_RESULT for the result */
    } fields[PT_PLAN_FIELDS_MAX];
};

#define PT_PLAN_RESULT UINT32_MAX

/* Adds a field, unless the plan has that name already. False if the plan is full, or memory has run
 * out. */
bool pt_argument_plan_add(struct pt_argument_plan *plan, struct pt_text name,
                          struct pt_parameter parameter);

/* Keeps a copy of the plan for this code object, in place of any for an earlier object at the same
 * address. False if memory has run out. */
bool pt_argument_plan_keep(const PyObject *code, const struct pt_argument_plan *plan);

/* The plan that was kept last for this address, or NULL. Only its first `count` fields exist. */
const struct pt_argument_plan *pt_argument_plan_of(const PyObject *code);
