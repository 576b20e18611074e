#include "agent/cpython/groups.h"

#include "agent/cpython/text.h"

#include <stdio.h>
#include <stdlib.h>

#define MODULE_NAME_MAX 64

static char *stdlib_directory; /* with a slash at its end */
/* PyInstaller sets sys._stdlib_dir to the whole bundle, which a late start sees. */
static bool stdlib_may_be_bundle;

/* The Python modules of 3.8 and 3.9, which have no sys.stdlib_module_names. */
static const char old_stdlib_modules[] =
    " __future__ _aix_support _bootlocale _bootsubprocess _collections_abc _compat_pickle"
    " _compression _dummy_thread _markupbase _osx_support _py_abc _pydecimal _pyio _sitebuiltins"
    " _strptime _threading_local _weakrefset abc aifc antigravity argparse ast asynchat asyncio"
    " asyncore base64 bdb binhex bisect bz2 cProfile calendar cgi cgitb chunk cmd code codecs"
    " codeop collections colorsys compileall concurrent configparser contextlib contextvars copy"
    " copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib dis distutils"
    " doctest dummy_threading email encodings ensurepip enum filecmp fileinput fnmatch formatter"
    " fractions ftplib functools genericpath getopt getpass gettext glob graphlib gzip hashlib"
    " heapq hmac html http idlelib imaplib imghdr imp importlib inspect io ipaddress json keyword"
    " lib2to3 linecache locale logging lzma mailbox mailcap mimetypes modulefinder"
    " multiprocessing netrc nntplib ntpath nturl2path numbers opcode operator optparse os pathlib"
    " pdb pickle pickletools pipes pkgutil platform plistlib poplib posixpath pprint profile"
    " pstats pty py_compile pyclbr pydoc pydoc_data queue quopri random re reprlib rlcompleter"
    " runpy sched secrets selectors shelve shlex shutil signal site smtpd smtplib sndhdr socket"
    " socketserver sqlite3 sre_compile sre_constants sre_parse ssl stat statistics string"
    " stringprep struct subprocess sunau symbol symtable sysconfig tabnanny tarfile telnetlib"
    " tempfile textwrap this threading timeit tkinter token tokenize trace traceback tracemalloc"
    " tty turtle turtledemo types typing unittest urllib uu uuid venv warnings wave weakref"
    " webbrowser wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zoneinfo ";

void pt_groups_prepare(void)
{
    struct pt_text known = pt_text_copy(pt_py.PySys_GetObject("_stdlib_dir"));
    struct pt_text prefix = pt_text_copy(pt_py.PySys_GetObject("base_prefix"));
    struct pt_text lib = pt_text_copy(pt_py.PySys_GetObject("platlibdir"));
    int size = -1;
    stdlib_may_be_bundle = pt_py.PySys_GetObject("_MEIPASS");
    free(stdlib_directory);
    if (known.size)
        size = asprintf(&stdlib_directory, "%s/", known.bytes);
    else if (prefix.size)
        size = asprintf(&stdlib_directory, "%s/%s/python3.%u/", prefix.bytes,
                        lib.size ? lib.bytes : "lib", pt_py.layout.minor);
    if (size < 0)
        stdlib_directory = NULL;
    pt_text_free(known);
    pt_text_free(prefix);
    pt_text_free(lib);
}

static bool is_stdlib_module(const char *name)
{
    PyObject *names = pt_py.PySys_GetObject("stdlib_module_names");
    if (!names || pt_type_of(names) != pt_py.PyFrozenSet_Type) {
        char padded[MODULE_NAME_MAX + 2];
        snprintf(padded, sizeof padded, " %s ", name);
        return strstr(old_stdlib_modules, padded);
    }
    PyObject *key = pt_py.PyUnicode_FromString(name);
    bool found = key && pt_py.PySet_Contains(names, key) > 0;
    pt_python_succeeded(key);
    return found;
}

/* PyInstaller puts all modules side by side, so only a module's name tells whose it is. `file` is
 * relative to the bundle's directory. */
static enum pt_group group_in_bundle(const char *file)
{
    static const char *const own[] = {"pyimod0", "pyiboot0", "pyi_rth_", "_pyi_rth",
                                      "PyInstaller/"};
    for (size_t i = 0; i < PT_COUNT_OF(own); i++)
        if (pt_starts_with(file, own[i]))
            return PT_GROUP_PACKAGES;
    char name[MODULE_NAME_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "/."), file);
    return strstr(file, "lib-dynload/") || pt_starts_with(file, "_sysconfigdata_") ||
                   is_stdlib_module(name)
               ? PT_GROUP_STDLIB
               : PT_GROUP_APP;
}

static bool is_in_stdlib_archive(const char *file)
{
    if (!strstr(file, ".zip/"))
        return false;
    char archive[32];
    snprintf(archive, sizeof archive, "/python3%u.zip/", pt_py.layout.minor);
    return strstr(file, archive) || strstr(file, "/base_library.zip/");
}

enum pt_group pt_group_of_file(const char *file)
{
    if (strstr(file, "-packages/") &&
        (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/")))
        return PT_GROUP_PACKAGES;
    if (pt_starts_with(file, "<frozen "))
        return PT_GROUP_STDLIB;
    PyObject *bundle = NULL;
    bool is_under_stdlib = stdlib_directory && pt_starts_with(file, stdlib_directory);
    if (file[0] != '<' && (!is_under_stdlib || stdlib_may_be_bundle))
        bundle = pt_py.PySys_GetObject("_MEIPASS");
    if (is_in_stdlib_archive(file) || (is_under_stdlib && !bundle))
        return PT_GROUP_STDLIB;
    if (!bundle)
        return PT_GROUP_APP;
    if (file[0] != '/')
        return group_in_bundle(file);
    struct pt_text root = pt_text_copy(bundle);
    bool is_inside = root.size && pt_starts_with(file, root.bytes) && file[root.size] == '/';
    pt_text_free(root);
    return is_inside ? group_in_bundle(file + root.size + 1) : PT_GROUP_APP;
}
