#include "viewer/output/directory.h"

#include "viewer/base/memory.h"
#include "viewer/output/message.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool pt_directory_is_replaceable(const char *path, const char *own_names)
{
    DIR *directory = opendir(path);
    if (!directory) {
        if (errno == ENOENT)
            return true;
        pt_say("cannot write the directory %s: %s", path, strerror(errno));
        return false;
    }
    const struct dirent *entry = readdir(directory);
    while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
                     !fnmatch(own_names, entry->d_name, FNM_EXTMATCH)))
        entry = readdir(directory);
    bool replaceable = !entry;
    if (entry)
        pt_say("this format needs the directory %s for itself, but %s is in it; choose another "
               "name with -o",
               path, entry->d_name);
    closedir(directory);
    return replaceable;
}

bool pt_directory_publish(const char *scratch, const char *name, const char *path)
{
    char *built = pt_format("%s/%s", scratch, name), *earlier = pt_format("%s.earlier", built);
    bool done = (!rename(path, earlier) || errno == ENOENT) && !rename(built, path);
    if (!done) {
        pt_say("cannot write %s: %s", path, strerror(errno));
        (void)rename(earlier, path);
    }
    free(earlier);
    free(built);
    return done;
}
