/* An OTF2 archive: the anchor file NAME.otf2, NAME.def, and the directory NAME of event files. */
#include "viewer/base/memory.h"
#include "viewer/export/export.h"

#define SUFFIX ".otf2"

#if PT_HAS_OTF2

#include "viewer/export/otf2_archive.h"
#include "viewer/output/directory.h"
#include "viewer/output/scratch.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_NAMES "+([0-9]).@(evt|def)"
#define BUILT "archive"

struct paths {
    const char *anchor;
    char *directory, *definitions;
};

static bool is_file_or_absent(const char *path)
{
    struct stat status;
    if (lstat(path, &status) || S_ISREG(status.st_mode))
        return true;
    pt_say("cannot write %s: it is not a plain file", path);
    return false;
}

static bool is_replaceable(const struct paths *paths)
{
    if (!access(paths->definitions, F_OK) && access(paths->anchor, F_OK)) {
        pt_say("this format needs the name %s too, which is taken; choose another with -o",
               paths->definitions);
        return false;
    }
    return is_file_or_absent(paths->anchor) && is_file_or_absent(paths->definitions) &&
           pt_directory_is_replaceable(paths->directory, OWN_NAMES);
}

/* The old anchor file is removed first and the new one is published last, so that no reader sees
 * a mix of two archives. */
static bool publish(const char *scratch, const struct paths *paths)
{
    (void)unlink(paths->anchor);
    return pt_directory_publish(scratch, BUILT, paths->directory) &&
           pt_directory_publish(scratch, BUILT ".def", paths->definitions) &&
           pt_directory_publish(scratch, BUILT SUFFIX, paths->anchor);
}

static bool write_archive(struct pt_input *input, const struct paths *paths)
{
    const char *scratch = pt_scratch_directory(paths->anchor);
    if (!scratch) {
        pt_say("cannot write %s: %s", paths->anchor, strerror(errno));
        return false;
    }
    /* The destination is checked again, since it may have changed during a long replay. */
    bool done = pt_otf2_write(input, scratch, BUILT, paths->anchor) && is_replaceable(paths) &&
                publish(scratch, paths);
    pt_scratch_remove(scratch);
    return done;
}

static bool write_otf2(const struct pt_export *export)
{
    const char *suffix = strrchr(export->path, '.');
    if (!suffix || strcmp(suffix, SUFFIX) != 0 || suffix == basename(export->path)) {
        pt_say("an OTF2 archive's name must end in " SUFFIX ", as in '-o calls" SUFFIX "'");
        return false;
    }
    struct paths paths = {export->path,
                          pt_format("%.*s", (int)(suffix - export->path), export->path)};
    paths.definitions = pt_format("%s.def", paths.directory);
    bool done = is_replaceable(&paths) && write_archive(export->input, &paths);
    free(paths.definitions);
    free(paths.directory);
    return done;
}

#else

static bool write_otf2(const struct pt_export *export)
{
    pt_say("this pytrace was built without libotf2; install that (on Debian, "
           "libopen-trace-format2-dev) and build again with -Dotf2=enabled");
    return false;
}

#endif

const struct pt_export_format pt_otf2_format = {
    .name = "otf2",
    .extensions = {SUFFIX},
    .makes_own_files = true,
    .write = write_otf2,
};
