"""The modules of CPython's test package that are run. None reaches beyond loopback."""


def _modules(names, package=""):
    return [f"{package}test_{name}" for name in names.split()]


SHORT = _modules("generators coroutines yield_from sys_setprofile cprofile frame thread code")

# These spend most of their time asleep, so they can run beside a busy one.
WAITING = [
    *_modules("signal multiprocessing_fork threading subprocess"),
    *_modules(
        "tasks futures locks queues taskgroups timeouts runners waitfor threads pep492 subprocess",
        "test_asyncio.",
    ),
    *_modules("fork1 wait3 wait4 threadsignals threading_local queue sched time select"),
]

BUSY = [
    *SHORT,
    *_modules("""
        sys sys_settrace monitoring gc os tracemalloc faulthandler pdb bdb embed
        asyncgen exceptions call class super scope funcattrs dis audit atexit contextlib
        contextlib_async context generator_stop genexps with raise except_star exception_group
        exception_variations baseexception finalization profile pstats opcache dynamic module
        abc abstract_numbers augassign binop bool cmath codeop colorsys compare complex contains
        copy copyreg csv decorators defaultdict descrtut dictcomps dictviews
        dynamicclassattribute enumerate eof errno extcall file filecmp fileinput fileio flufl
        fnmatch format fractions genericpath genericclass getopt glob global grammar graphlib
        hash html htmlparser index int_literal isinstance iter iterlen keyword
        keywordonlyarg linecache listcomps locale longexp metaclass mmap named_expressions
        numeric_tower opcodes openpty operator patma peepholer pkg positional_only_arg
        posixpath pow pprint print property pwd range reprlib resource richcmp rlcompleter secrets
        setcomps shlex slice stat string string_literals stringprep structseq subclassinit
        symtable textwrap type_annotations type_cache typechecks types unary univnewlines unpack
        unpack_ex userdict userlist weakset bisect base64 binascii bufio charmapcodec
        getpass grp picklebuffer popen quopri strtod tabnanny timeit utf8source
        dict list tuple builtin descr posix fcntl
    """),
]
