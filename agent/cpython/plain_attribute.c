#include "agent/cpython/plain_attribute.h"

#include "agent/cpython/object_fields.h"
#include "agent/cpython/text.h"

/* The search is linear, and a call must not pay for a huge dict. */
#define ITEMS_MAX 4096

struct search {
    struct pt_text name;
    enum pt_attribute_failure failure;
};

/* Where a type's instances keep an attribute. */
struct place {
    uint32_t type_version;
    uint16_t position; /* a slot's offset, or an index into the tuple */
    uint16_t kind;
};

enum {
    IN_INSTANCE,
    IN_SLOT,
    IN_TUPLE,
    COMPUTED,
};

static PyObject *new_reference(PyObject *object)
{
    pt_py.Py_IncRef(object);
    return object;
}

static bool key_is(PyObject *key, struct pt_text name)
{
    struct pt_text text = pt_text_view_ascii(key);
    if (text.bytes)
        return pt_texts_equal(text, name);
    if (pt_type_of(key) != pt_py.PyUnicode_Type ||
        PT_MEMBER(size_t, key, PT_STRING_LENGTH) > name.size)
        return false;
    text = pt_text_copy(key);
    bool is_equal = pt_texts_equal(text, name);
    pt_text_free(text);
    return is_equal;
}

/* This function and all below that return an object return a new reference, or NULL. */
static PyObject *find_in_dict(PyObject *dict, struct search *search)
{
    struct pt_object_lock lock;
    PyObject *key, *value, *found = NULL;
    ssize_t at = 0;
    pt_object_lock(&lock, dict);
    for (size_t count = 0; !found && pt_py.PyDict_Next(dict, &at, &key, &value); count++) {
        if (count == ITEMS_MAX) {
            search->failure = PT_ATTRIBUTE_TOO_FAR;
            break;
        }
        if (key_is(key, search->name))
            found = new_reference(value);
    }
    pt_object_unlock(&lock);
    return found;
}

static PyObject *find_in_class(PyObject *type, struct search *search)
{
    PyObject *bases = new_reference(PT_MEMBER(PyObject *, type, PT_TYPE_MRO)), *found = NULL;
    for (size_t i = 0; bases && !found && i < pt_object_size(bases); i++) {
        PyObject *base = pt_tuple_item(bases, i);
        PyObject *dict = pt_py.PyType_GetDict
                             ? pt_py.PyType_GetDict(base)
                             : new_reference(PT_MEMBER(PyObject *, base, PT_TYPE_DICT));
        found = dict ? find_in_dict(dict, search) : NULL;
        pt_py.Py_DecRef(dict);
    }
    pt_py.Py_DecRef(bases);
    return found;
}

/* A class's attribute, unless it is a descriptor. */
static PyObject *find_constant(PyObject *type, struct search *search)
{
    PyObject *value = find_in_class(type, search);
    if (value && !PT_MEMBER(void *, pt_type_of(value), PT_TYPE_DESCRIPTOR_GET))
        return value;
    if (!value)
        value = find_in_class(type, &(struct search){pt_text_of("__getattr__")});
    if (value)
        search->failure = PT_ATTRIBUTE_COMPUTED;
    pt_py.Py_DecRef(value);
    return NULL;
}

/* An instance without a dict keeps only its values, and its class keeps their names. */
static PyObject *find_in_values(PyObject *type, PyObject *const *values, size_t capacity,
                                struct pt_text name)
{
    const char *keys =
        PT_FIELD(char *, type, pt_contents.type_qualified_name + PT_TYPE_SHARED_KEYS);
    if (!keys)
        return NULL;
    size_t count = __atomic_load_n(&PT_FIELD(size_t, keys, PT_KEYS_COUNT), __ATOMIC_ACQUIRE);
    size_t index_size = (size_t)1 << PT_FIELD(uint8_t, keys, PT_KEYS_LOG2_INDEX_BYTES);
    const struct {
        PyObject *key, *unused;
    } *entries = (const void *)(keys + PT_KEYS_INDICES + index_size);
    for (size_t i = 0; i < count && i < capacity; i++)
        if (entries[i].key && key_is(entries[i].key, name))
            return new_reference(values[i]);
    return NULL;
}

/* The caller holds the object's lock. If the object has a dict, `*dict` borrows it instead. */
static PyObject *find_in_managed(PyObject *object, struct pt_text name, PyObject **dict)
{
    PyObject *type = pt_type_of(object);
    char **before = (char **)object;
    char *word = __atomic_load_n(&before[pt_py.layout.free_threaded ? -1 : -3], __ATOMIC_ACQUIRE);
    /* In 3.12 an odd word points just before the values. */
    if ((uintptr_t)word & 1)
        return find_in_values(type, (PyObject **)(word + 1), SIZE_MAX, name);
    if ((*dict = (PyObject *)word))
        return NULL;
    if (pt_py.layout.minor == 11)
        return before[-4] ? find_in_values(type, (PyObject **)before[-4], SIZE_MAX, name) : NULL;
    const char *values = (char *)object + PT_MEMBER(size_t, type, PT_TYPE_BASIC_SIZE);
    if (!(pt_type_flags(type) & PT_TYPE_FLAG_INLINE_VALUES) ||
        !PT_FIELD(uint8_t, values, PT_INLINE_VALUES_VALID))
        return NULL;
    return find_in_values(type, &PT_FIELD(PyObject *, values, PT_INLINE_VALUES_ITEMS),
                          PT_FIELD(uint8_t, values, PT_INLINE_VALUES_CAPACITY), name);
}

static PyObject *find_in_instance(PyObject *object, struct search *search)
{
    struct pt_object_lock lock;
    PyObject *dict = NULL, *found = NULL;
    pt_object_lock(&lock, object);
    if (pt_type_flags(pt_type_of(object)) & PT_TYPE_FLAG_MANAGED_DICT) {
        found = find_in_managed(object, search->name, &dict);
    } else {
        PyObject **field = pt_py._PyObject_GetDictPtr(object);
        dict = field ? *field : NULL;
    }
    pt_py.Py_IncRef(dict);
    pt_object_unlock(&lock);
    if (dict)
        found = find_in_dict(dict, search);
    pt_py.Py_DecRef(dict);
    return found;
}

static struct place place_at(uint16_t kind, size_t position)
{
    return (struct place){0, (uint16_t)position, position <= UINT16_MAX ? kind : COMPUTED};
}

/* `member` is what the class has under the name. */
static struct place place_of_member(PyObject *type, PyObject *member)
{
    PyObject *kind = pt_type_of(member);
    if (kind == pt_py.PyMemberDescr_Type) {
        const void *definition = PT_MEMBER(void *, member, PT_DESCRIPTOR_DEFINITION);
        int content = PT_FIELD(int, definition, PT_MEMBER_DEFINITION_TYPE);
        /* A class may have borrowed the descriptor from an unrelated one. */
        if ((content == PT_MEMBER_OBJECT || content == PT_MEMBER_OBJECT_OR_ERROR) &&
            pt_py.PyType_IsSubtype(type, PT_MEMBER(PyObject *, member, PT_DESCRIPTOR_TYPE)))
            return place_at(IN_SLOT, PT_FIELD(size_t, definition, PT_MEMBER_DEFINITION_OFFSET));
    }
    /* The getter's module is "_collections" up to 3.11, and then "collections". */
    if (pt_type_is_native(kind) && pt_type_flags(type) & PT_TYPE_FLAG_TUPLE &&
        strstr(pt_type_name(kind), "collections._tuplegetter"))
        return place_at(IN_TUPLE, PT_MEMBER(size_t, member, PT_TUPLE_GETTER_INDEX));
    bool overrides_instance = PT_MEMBER(void *, kind, PT_TYPE_DESCRIPTOR_GET) &&
                              PT_MEMBER(void *, kind, PT_TYPE_DESCRIPTOR_SET);
    return place_at(overrides_instance ? COMPUTED : IN_INSTANCE, 0);
}

/* Any change to a class or its bases gives it another version. 0 if it has none now. */
static uint32_t version_of(PyObject *type)
{
    if (pt_py.layout.minor < 10 && !(pt_type_flags(type) & PT_TYPE_FLAG_VALID_VERSION))
        return 0;
    return __atomic_load_n(&PT_MEMBER(uint32_t, type, PT_TYPE_VERSION), __ATOMIC_ACQUIRE);
}

static struct place find_place(PyObject *type, struct search *search,
                               struct pt_attribute_cache *cache)
{
    union {
        struct place place;
        uint64_t bits;
    } known = {.bits = cache->place};
    uint32_t version = version_of(type);
    /* The check fails for another type, and also if two threads' stores have been mixed. */
    if (version && known.place.type_version == version &&
        cache->check == (known.bits ^ (uintptr_t)type))
        return known.place;
    PyObject *member = find_in_class(type, search);
    known.place = member ? place_of_member(type, member) : place_at(IN_INSTANCE, 0);
    known.place.type_version = version;
    pt_py.Py_DecRef(member);
    cache->place = known.bits;
    cache->check = known.bits ^ (uintptr_t)type;
    return known.place;
}

static PyObject *read_place(PyObject *object, struct place place, struct search *search)
{
    struct pt_object_lock lock;
    PyObject *type = pt_type_of(object), *found = NULL;
    switch (place.kind) {
    case IN_SLOT:
        pt_object_lock(&lock, object);
        found = new_reference(PT_FIELD(PyObject *, object, place.position));
        pt_object_unlock(&lock);
        return found;
    case IN_TUPLE:
        return place.position < pt_object_size(object)
                   ? new_reference(pt_tuple_item(object, place.position))
                   : NULL;
    case IN_INSTANCE:
        found = pt_type_flags(type) & PT_TYPE_FLAG_TYPE ? find_constant(object, search)
                                                        : find_in_instance(object, search);
        if (found || search->failure != PT_ATTRIBUTE_MISSING)
            return found;
        if (pt_type_flags(type) & PT_TYPE_FLAG_DICT)
            found = find_in_dict(object, search);
        return found ?: find_constant(type, search);
    default:
        search->failure = PT_ATTRIBUTE_COMPUTED;
        return NULL;
    }
}

PyObject *pt_plain_attribute(PyObject *object, struct pt_text name,
                             struct pt_attribute_cache *cache, enum pt_attribute_failure *failure)
{
    struct search search = {name, PT_ATTRIBUTE_MISSING};
    PyObject *type = pt_type_of(object);
    PyObject *found = type == pt_py.PyDict_Type
                          ? find_in_dict(object, &search)
                          : read_place(object, find_place(type, &search, cache), &search);
    *failure = search.failure;
    return found;
}
