#include "base/output_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path, int reason, Error *error) {
    return fail(error, path, "cannot write it: %s", strerror(reason));
}

static bool folder_takes_files(const char *path) {
    Text folder = {0};
    text_add(&folder, "%.*s.", (int)(base_name(path) - path), path);
    bool writable = access(folder.items, W_OK | X_OK) == 0;
    vec_free(&folder);
    return writable;
}

static bool is_database(const char *path, const struct stat *status) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic] = "";
    FILE *file = S_ISREG(status->st_mode) ? fopen(path, "rb") : NULL;
    bool found = file && fread(start, 1, sizeof start, file) == sizeof start && memcmp(start, magic, sizeof magic) == 0;
    if (file) {
        fclose(file);
    }
    return found;
}

bool output_file_check(const char *path, const NameVec *inputs, Error *error) {
    struct stat output;
    if (strcmp(path, "-") == 0) {
        return true;
    }
    if (!*path) {
        return fail(error, NULL, "the output's name is empty");
    }
    if (stat(path, &output) != 0) {
        return (errno == ENOENT && folder_takes_files(path)) || cannot_write(path, errno, error);
    }
    if (S_ISDIR(output.st_mode)) {
        return fail(error, path, "this is a folder; name a file to write");
    }
    vec_each (name, inputs) {
        struct stat input;
        bool found = (strcmp(*name, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(*name, &input)) == 0;
        if (found && S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino) {
            return fail(error, path, "this is an input, and would be overwritten; name another file to write");
        }
    }
    if (is_database(path, &output)) {
        return fail(error, path, "this is a database, and would be overwritten; name another file to write");
    }
    return access(path, W_OK) == 0 || cannot_write(path, errno, error);
}

static bool put(FILE *file, const Text *contents) {
    return fwrite(text_string(contents), 1, contents->count, file) == contents->count && fflush(file) == 0;
}

// Each of the next two gives 0, or the reason for its failure.
static int write_through(const char *path, const Text *contents) {
    FILE *file = fopen(path, "w");
    if (!file) {
        return errno;
    }
    int reason = put(file, contents) ? 0 : errno;
    return fclose(file) == 0 || reason ? reason : errno;
}

static int replace(const char *path, const struct stat *old, const Text *contents) {
    Text draft = {0};
    text_add(&draft, "%.*s.lockstep-%ld.part", (int)(base_name(path) - path), path, (long)getpid());
    FILE *file = fopen(draft.items, "wx");
    int reason = file ? 0 : errno;
    if (file) {
        bool written = (!old || fchmod(fileno(file), old->st_mode & ACCESSPERMS) == 0) && put(file, contents) &&
                       fsync(fileno(file)) == 0;
        reason = written ? 0 : errno;
        if ((fclose(file) != 0 || (written && rename(draft.items, path) != 0)) && !reason) {
            reason = errno;
        }
        if (reason) {
            unlink(draft.items);
        }
    }
    vec_free(&draft);
    return reason;
}

// The text may repeat the input's, as a converted schedule does.
static bool put_printable(const Text *contents) {
    Text shown = {0};
    Text piece = {0};
    for (const char *at = text_string(contents); *at;) {
        size_t length = strcspn(at, "\t\r\n");
        piece.count = 0;
        text_add_bytes(&piece, at, length);
        text_add_printable(&shown, piece.items);
        at += length + starts_with(at + length, "\r\n");
        if (*at) {
            text_add_bytes(&shown, *at++ == '\t' ? "\t" : "\n", 1);
        }
    }
    bool sound = put(stdout, &shown);
    vec_free(&shown);
    vec_free(&piece);
    return sound;
}

bool output_file_write(const char *path, const Text *contents, Error *error) {
    if (strcmp(path, "-") == 0) {
        return put_printable(contents) || cannot_write("standard output", errno, error);
    }
    struct stat old;
    bool exists = stat(path, &old) == 0;
    // A link stays a link, and a pipe or a device cannot be replaced.
    char *target = exists ? realpath(path, NULL) : NULL;
    int reason = exists && !S_ISREG(old.st_mode) ? write_through(path, contents)
                                                 : replace(target ? target : path, exists ? &old : NULL, contents);
    free(target);
    return !reason || cannot_write(path, reason, error);
}
