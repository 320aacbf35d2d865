#include "models/clusters/file.h"

#include <ini.h>
#include <string.h>
#include <strings.h>

#include "models/clusters/sense.h"
#include "models/costs/corrections.h"

typedef struct {
    Cluster *cluster;
    Arena *arena;
    Error *error;
    const char *rest;
    Site site; // Of the line that inih is working on.
    bool versioned, failed;
    bool calibrated;
    VEC(Curve) curves;
    VEC(Correction) points; // Of one curve after another.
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
    reader->rest = after_line(line);
    reader->site.line++;
    reader->site.column = (int)indent + 1;
    reader->site.source = arena_string(reader->arena, line, length);
    if (content + 3 > (size_t)size) {
        reader->failed =
            !fail_at(reader->error, &reader->site, "this line is longer than %d bytes, which is the limit", size - 3);
        return NULL;
    }
    snprintf(buffer, (size_t)size, "%.*s", (int)content, line + indent);
    // Text that was pasted from a page has no-break spaces.
    for (char *space = strstr(buffer, "\u00a0"); space; space = strstr(space, "\u00a0")) {
        memset(space, ' ', strlen("\u00a0"));
    }
    return buffer;
}

static bool take_version(Reader *reader, const Assignment *entry) {
    const char *text = entry->value;
    int version = read_count(&text);
    reader->versioned = true;
    if (version < 1 || *text) {
        return fail_at(reader->error, &entry->value_site, "expected 'version = %d'", CLUSTER_FILE_VERSION);
    }
    return version <= CLUSTER_FILE_VERSION ||
           fail_at(reader->error, &entry->value_site,
                   "this file has version %d, and this lockstep reads up to version %d; use a newer one", version,
                   CLUSTER_FILE_VERSION);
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
    return cluster_state(reader->cluster, key, entry, reader->error) &&
           (reader->calibrated || cluster_key_makes_sense(reader->cluster, key, entry, reader->error));
}

// The opposite of curve_label().
static bool read_label(const char *label, Curve *curve) {
    const char *shape = strrchr(label, ' ');
    int kind = shape ? collective_named(phrase("%.*s", (int)(shape - label), label).text) : NONE;
    if (kind == NONE) {
        return false;
    }
    shape++;
    int64_t first = read_count(&shape);
    char joint = *shape;
    shape += joint != '\0';
    int64_t second = read_count(&shape);
    int64_t ranks = joint == '/' ? first : first * second;
    int64_t nodes = joint == '/' ? second : first;
    *curve = (Curve){.kind = costed_as(kind), .ranks = (int)MIN(ranks, WORLD_LIMIT), .nodes = (int)nodes};
    return !*shape && joint && strchr("xX/", joint) && nodes >= 1 && nodes <= ranks && ranks <= WORLD_LIMIT;
}

static bool is_same_curve(const Curve *a, const Curve *b) {
    return a->kind == b->kind && a->ranks == b->ranks && a->nodes == b->nodes;
}

static bool begin_curve(Reader *reader, const Assignment *entry) {
    Curve curve;
    if (!read_label(entry->key, &curve)) {
        return fail_at(reader->error, &entry->key_site,
                       "expected an operation and a placement, such as all_reduce 2x8");
    }
    if (reader->curves.count && is_same_curve(&curve, &vec_last(&reader->curves))) {
        return true;
    }
    vec_each (earlier, &reader->curves) {
        if (is_same_curve(&curve, earlier)) {
            return fail_at(reader->error, &entry->key_site, "the lines of %s must stand together", entry->key);
        }
    }
    vec_push(&reader->curves, curve);
    return reader->curves.count <= CURVE_LIMIT ||
           fail_at(reader->error, &entry->key_site, "there are more than %d placements, which is the limit",
                   CURVE_LIMIT);
}

static bool take_corrections(Reader *reader, const Assignment *entry) {
    if (!begin_curve(reader, entry)) {
        return false;
    }
    Curve *curve = &vec_last(&reader->curves);
    const char *at = entry->value;
    do {
        Site site = entry->value_site;
        size_t length = strcspn(at, ": \t");
        Correction point = {0};
        char *end = NULL;
        site.column += (int)(at - entry->value);
        point.factor = at[length] == ':' ? strtod(at + length + 1, &end) : 0;
        if (!end || !(point.factor >= 1 / GREATEST_CORRECTION && point.factor <= GREATEST_CORRECTION) ||
            !parse_quantity(phrase("%.*s", (int)length, at).text, UNIT_BYTES, &point.bytes) || !point.bytes) {
            return fail_at(reader->error, &site, "expected a size and a factor, such as 4MiB:1.05");
        }
        if (curve->count++ && (double)point.bytes <= (double)vec_last(&reader->points).bytes) {
            return fail_at(reader->error, &site, "the sizes must ascend");
        }
        vec_push(&reader->points, point);
        at = end + strspn(end, " \t");
    } while (*at);
    return true;
}

static void keep_corrections(Reader *reader) {
    Corrections *corrections = arena_new(reader->arena, Corrections, 1);
    const Correction *next = arena_copy(reader->arena, reader->points.items, reader->points.count * sizeof(Correction));
    vec_each (curve, &reader->curves) {
        curve->points = next;
        next += curve->count;
    }
    corrections->curves = arena_copy(reader->arena, reader->curves.items, reader->curves.count * sizeof(Curve));
    corrections->count = (int)reader->curves.count;
    reader->cluster->corrections = corrections;
}

static const char *unquoted(const char *value, Arena *arena) {
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    return quoted ? arena_string(arena, value + 1, length - 2) : value;
}

static int take_entry(void *context, const char *section, const char *name, const char *value) {
    Reader *reader = context;
    Assignment entry = {name, unquoted(value, reader->arena), reader->site, reader->site};
    size_t before = strcspn(reader->site.source, "=:") + 1;
    entry.value_site.column = (int)(before + strspn(reader->site.source + before, " \t")) + 1;
    if (strcasecmp(name, "version") == 0) {
        reader->failed = !take_version(reader, &entry);
    } else if (strcasecmp(section, "corrections") == 0 && cluster_key_named(name) == NONE) {
        reader->failed = !take_corrections(reader, &entry);
    } else {
        reader->failed = !take_key(reader, &entry);
    }
    return 1;
}

bool cluster_parse(const char *text, Arena *arena, Cluster *cluster, Error *error) {
    Reader reader = {cluster,
                     arena,
                     error,
                     text,
                     .site.file = cluster->name,
                     .calibrated = strcasestr(text, "[corrections]") != NULL};
    int bad_line = ini_parse_stream(next_line, &reader, take_entry, &reader);
    if (reader.points.count && !reader.failed) {
        keep_corrections(&reader);
    }
    vec_free(&reader.curves);
    vec_free(&reader.points);
    KeySet links = KEY_BIT(KEY_GPU) | KEY_BIT(KEY_INTRA) | KEY_BIT(KEY_NVLINK_GBPS) | KEY_BIT(KEY_NVLINK_EFFICIENCY);
    cluster->assumed = cluster->stated & links || cluster->gpus_per_node == 1 ? 0 : KEY_BIT(KEY_INTRA);
    if (bad_line) {
        return fail_at(error, &(Site){.file = cluster->name, .line = bad_line, .column = 1},
                       "expected KEY = VALUE, or a [section]");
    }
    return !reader.failed &&
           (reader.versioned ||
            fail(error, cluster->name, "a cluster file needs the line 'version = %d'", CLUSTER_FILE_VERSION));
}
