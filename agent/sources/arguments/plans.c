#include "agent/sources/arguments/plans.h"

#include "format/config/argument_list.h"

#include <stdlib.h>

#define BUCKET_BITS 12

/* The tables are chained, and only grow. pt_hash_table would need a lock at every call. */
struct node {
    struct node *next;
    void *_Atomic value;
    size_t key_size;
    char key[];
};

typedef struct node *_Atomic table[1 << BUCKET_BITS];

static table names, plans, plans_by_code;

static inline struct node *_Atomic *bucket_of(table buckets, const void *key, size_t size)
{
    return &buckets[pt_hash_of_key((struct pt_hash_layout){size, size}, key) >> (64 - BUCKET_BITS)];
}

static inline struct node *find(struct node *node, const void *key, size_t size)
{
    while (node && (node->key_size != size || memcmp(node->key, key, size)))
        node = node->next;
    return node;
}

/* NULL if memory has run out. */
static struct node *find_or_add(table buckets, const void *key, size_t size)
{
    struct node *_Atomic *bucket = bucket_of(buckets, key, size);
    struct node *first = *bucket, *found, *added = NULL;
    while (!(found = find(first, key, size))) {
        if (!added && !(added = malloc(sizeof *added + size)))
            return NULL;
        *added = (struct node){first, NULL, size};
        memcpy(added->key, key, size);
        if (atomic_compare_exchange_strong(bucket, &first, added))
            return added;
    }
    free(added);
    return found;
}

static struct pt_argument_name *new_name(struct pt_text text)
{
    size_t dots = 0;
    for (size_t i = 0; i < text.size; i++)
        dots += text.bytes[i] == '.';
    struct pt_argument_name *name = calloc(1, sizeof *name + dots * sizeof *name->steps);
    if (!name)
        return NULL;
    name->label = (struct pt_symbol){.kind = PT_KIND_LABEL, .name = text};
    struct pt_text part;
    pt_argument_name_take_part(&text, &part);
    while (pt_argument_name_take_part(&text, &part))
        name->steps[name->step_count++].name = part;
    return name;
}

static struct pt_argument_name *shared_name(struct pt_text text)
{
    struct node *node = find_or_add(names, text.bytes, text.size);
    if (node && !node->value) {
        void *name = new_name((struct pt_text){node->key, text.size}), *none = NULL;
        if (!atomic_compare_exchange_strong(&node->value, &none, name))
            free(name);
    }
    return node ? node->value : NULL;
}

bool pt_argument_plan_add(struct pt_argument_plan *plan, struct pt_text name,
                          struct pt_parameter parameter)
{
    struct pt_argument_name *shared = shared_name(name);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->fields[i].name == shared)
            return true;
    if (!shared || plan->count == PT_PLAN_FIELDS_MAX)
        return false;
    plan->fields[plan->count++] = (struct pt_argument_field){shared, parameter};
    plan->has_result |= parameter.variable == PT_PLAN_RESULT;
    return true;
}

bool pt_argument_plan_keep(const PyObject *code, const struct pt_argument_plan *plan)
{
    size_t size = offsetof(struct pt_argument_plan, fields) + plan->count * sizeof *plan->fields;
    struct node *shared = find_or_add(plans, plan, size);
    struct node *owner = shared ? find_or_add(plans_by_code, &code, sizeof(void *)) : NULL;
    if (owner)
        owner->value = shared->key;
    return owner;
}

const struct pt_argument_plan *pt_argument_plan_of(const PyObject *code)
{
    const struct node *node =
        find(*bucket_of(plans_by_code, &code, sizeof(void *)), &code, sizeof(void *));
    return node ? node->value : NULL;
}
