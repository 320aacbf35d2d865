#include "traces/recorder/module.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/output_file.h"

__asm__(".pushsection .rodata\n"
        "recorder_module: .incbin \"traces/recorder/lockstep_recorder.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char recorder_module[];

static bool make_folders(const char *path, Error *error) {
    Text part = {0};
    bool sound = true;
    for (const char *end = path; sound && *end;) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        part.count = 0;
        text_add_bytes(&part, path, (size_t)(end - path));
        struct stat status;
        int reason = mkdir(part.items, 0777) == 0 ? 0 : errno;
        if (reason && (stat(part.items, &status) != 0 || !S_ISDIR(status.st_mode))) {
            sound = fail(error, part.items, "cannot make this folder: %s", strerror(reason));
        }
    }
    vec_free(&part);
    return sound;
}

int recorder_count_ranks(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) {
        return 0;
    }
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        count += fnmatch("rank*.jsonl*", entry->d_name, 0) == 0;
    }
    closedir(listing);
    return count;
}

// The module goes inside the folder, so that ranks on other machines find it wherever they can write their files.
static bool install_at(const char *folder, Arena *arena, Error *error) {
    const char *home = arena_format(arena, "%s/.recorder", folder);
    const char *others = getenv("PYTHONPATH");
    if (strchr(home, ':')) {
        return fail(error, folder, "PYTHONPATH cannot name a folder with ':' in its path; choose another");
    }
    Text module = {0};
    text_add(&module, "%s", recorder_module);
    bool sound = make_folders(home, error) &&
                 output_file_write(arena_format(arena, "%s/sitecustomize.py", home), &module, error);
    vec_free(&module);
    setenv("PYTHONPATH", others && *others ? arena_format(arena, "%s:%s", home, others) : home, true);
    setenv("LOCKSTEP_RECORD_FOLDER", folder, true);
    return sound;
}

bool recorder_install(const char *folder, bool gloo_stands_in, Error *error) {
    if (!make_folders(folder, error)) {
        return false;
    }
    char *absolute = realpath(folder, NULL);
    if (!absolute) {
        return fail(error, folder, "cannot use this folder: %s", strerror(errno));
    }
    Arena arena = {0};
    bool sound = install_at(absolute, &arena, error);
    setenv("LOCKSTEP_RECORD_BACKEND", gloo_stands_in ? "gloo" : "", true);
    arena_free(&arena);
    free(absolute);
    return sound;
}
