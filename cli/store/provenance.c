#include "cli/store/provenance.h"

#include <sha2.h>
#include <sys/stat.h>

const char *sha256_of_text(Arena *arena, const char *text) {
    return SHA256Data((const uint8_t *)text, strlen(text), arena_raw(arena, SHA256_DIGEST_STRING_LENGTH));
}

const char *sha256_of_file(Arena *arena, const char *path, int64_t *bytes) {
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return NULL;
    }
    *bytes = status.st_size;
    return SHA256File(path, arena_raw(arena, SHA256_DIGEST_STRING_LENGTH));
}

static bool add_files(Provenance *provenance, const NameVec *paths) {
    provenance->files.count = 0;
    vec_each (path, paths) {
        InputDigest file = {.path = *path};
        file.sha256 = sha256_of_file(&provenance->arena, *path, &file.bytes);
        if (!file.sha256) {
            provenance->files.count = 0;
            return false;
        }
        vec_push(&provenance->files, file);
    }
    return paths->count;
}

// The names count, since they can tell the ranks; the folder does not.
static const char *digest_of_files(Provenance *provenance) {
    if (provenance->files.count == 1) {
        return provenance->files.items[0].sha256;
    }
    Text list = {0};
    vec_each (file, &provenance->files) {
        text_add(&list, "%s  %s\n", file->sha256, base_name(file->path));
    }
    const char *digest = sha256_of_text(&provenance->arena, text_string(&list));
    vec_free(&list);
    return digest;
}

static bool changes_the_answer(const Flag *flag) {
    return flag == &FLAG_CLUSTER || flag == &FLAG_RECORDED_ON || flag == &FLAG_HOSTFILE || flag == &FLAG_BUDGET ||
           flag == &FLAG_WITNESS || flag == &FLAG_INJECT;
}

Provenance provenance_of(const Options *options, const NameVec *files, const char *text) {
    Provenance provenance = {.command = options->command->name, .seed = options->seed};
    Text input = {0};
    vec_each (argument, &options->arguments) {
        text_add(&input, "%s%s", input.count ? " " : "", *argument);
    }
    provenance.input = arena_take_text(&provenance.arena, &input);
    // The members of an archive cannot be opened by themselves.
    if (add_files(&provenance, files) || add_files(&provenance, &options->arguments)) {
        provenance.digest = digest_of_files(&provenance);
    } else if (text) {
        provenance.digest = sha256_of_text(&provenance.arena, text);
    }
    vec_each (given, &options->given) {
        if (changes_the_answer(given->flag)) {
            vec_push(&provenance.settings,
                     (Assignment){.key = given->flag->name + strlen("--"), .value = given->value});
        }
    }
    vec_each (override, &options->overrides) {
        vec_push(&provenance.settings, *override);
    }
    return provenance;
}

void provenance_free(Provenance *provenance) {
    vec_free(&provenance->files);
    vec_free(&provenance->settings);
    arena_free(&provenance->arena);
}
