#include "models/clusters/file.h"

#include <ini.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"

enum { FILE_VERSION = 1 };

typedef struct {
    Cluster *cluster;
    Arena *arena;
    Error *error;
    const char *rest;
    Site site; // Of the line that inih is working on.
    bool versioned, failed;
} Reader;

// Hands inih one line without its indentation, which it would take for a continuation, or its comment.
static char *next_line(char *buffer, int size, void *context) {
    Reader *reader = context;
    const char *line = reader->rest;
    if (!*line || reader->failed) {
        return NULL;
    }
    size_t length = strcspn(line, "\r\n");
    size_t indent = strspn(line, " \t");
    size_t content = strcspn(line, "#;\r\n") - indent;
    reader->rest = line + length + (starts_with(line + length, "\r\n") ? 2 : line[length] != '\0');
    reader->site.line++;
    reader->site.column = (int)indent + 1;
    reader->site.source = arena_string(reader->arena, line, length);
    if (content + 3 > (size_t)size) {
        reader->failed = !fail_at(reader->error, &reader->site, "this line is longer than %d bytes", size - 3);
        return NULL;
    }
    snprintf(buffer, (size_t)size, "%.*s", (int)content, line + indent);
    return buffer;
}

static bool take_version(Reader *reader, const Assignment *entry) {
    const char *text = entry->value;
    int version = read_count(&text);
    reader->versioned = true;
    if (version < 1 || *text) {
        return fail_at(reader->error, &entry->value_site, "expected 'version = %d'", FILE_VERSION);
    }
    return version <= FILE_VERSION ||
           fail_at(reader->error, &entry->value_site,
                   "this file has version %d, and this lockstep reads up to version %d; use a newer one", version,
                   FILE_VERSION);
}

static bool take_key(Reader *reader, const Assignment *entry) {
    int key = cluster_key_named(entry->key);
    if (key == NONE) {
        Suggestion suggestion = suggestion_for(entry->key);
        cluster_offer_keys(&suggestion);
        return fail_at(reader->error, &entry->key_site, "a cluster has no key '%s'%s", entry->key,
                       suggestion_text(&suggestion).text);
    }
    if (reader->cluster->stated & KEY_BIT(key)) {
        return fail_at(reader->error, &entry->key_site, "%s is given twice", entry->key);
    }
    return cluster_state(reader->cluster, key, entry, reader->error);
}

static int take_entry(void *context, const char *section, const char *name, const char *value) {
    Reader *reader = context;
    Assignment entry = {name, value, reader->site, reader->site};
    size_t before = strcspn(reader->site.source, "=:") + 1;
    entry.value_site.column = (int)(before + strspn(reader->site.source + before, " \t")) + 1;
    (void)section;
    reader->failed = !(strcasecmp(name, "version") == 0 ? take_version(reader, &entry) : take_key(reader, &entry));
    return 1;
}

bool cluster_parse(const char *text, Arena *arena, Cluster *cluster, Error *error) {
    Reader reader = {cluster, arena, error, text, .site.file = cluster->name};
    int bad_line = ini_parse_stream(next_line, &reader, take_entry, &reader);
    if (bad_line) {
        return fail_at(error, &(Site){.file = cluster->name, .line = bad_line, .column = 1},
                       "expected KEY = VALUE, or a [section]");
    }
    return !reader.failed && (reader.versioned ||
                              fail(error, cluster->name, "a cluster file needs the line 'version = %d'", FILE_VERSION));
}
