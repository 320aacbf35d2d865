#include "validate/calibration/points.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

// Those before COLUMN_BYTES, with the cluster's keys, tell one sweep from another.
typedef enum {
    COLUMN_COLLECTIVE,
    COLUMN_RANKS,
    COLUMN_NODES,
    COLUMN_PER_NODE,
    COLUMN_SYSTEM,
    COLUMN_SOURCE,
    COLUMN_HOSTS,
    COLUMN_BYTES,
    COLUMN_TIME,
    COLUMN_LAUNCH,
    COLUMN_SLOWDOWN,
    COLUMNS
} PointColumn;

static const char *const HEADINGS[COLUMNS] = {"collective", "ranks",     "nodes",           "gpus_per_node",
                                              "system",     "source",    "hosts",           "bytes",
                                              "time_us",    "launch_us", "overlap_slowdown"};

typedef struct {
    const Table *table;
    PointsUse use;
    int gpus_per_node;
    int columns[COLUMNS], keys[CLUSTER_KEYS]; // Where each is, or NONE.
    size_t row;
    Map sweeps;
    Measurements *measurements;
    Error *error;
} Reader;

static bool has_headings(const char *start) {
    Text line = {0};
    text_add_bytes(&line, start, MIN(strcspn(start, "\r\n"), (size_t)64 * KIB));
    int known = 0;
    for (int column = 0; column < COLUMNS; column++) {
        known += strcasestr(line.items, HEADINGS[column]) != NULL;
    }
    bool found =
        known >= 2 && strpbrk(line.items, ",;\t|") && !strstr(line.items, " NCCL ") && !strchr(line.items, '=');
    vec_free(&line);
    return found;
}

// A title may stand above them, and may use the same words, so a line that names both `collective` and `bytes` is
// preferred.
const char *points_headings(const char *text) {
    enum { TITLE_LIMIT = 8 };
    const char *first = table_start(text);
    const char *line = first;
    for (int i = 0; i < TITLE_LIMIT && *line; i++, line = table_start(after_line(line))) {
        Phrase start = phrase("%.*s", (int)MIN(strcspn(line, "\r\n"), sizeof start.text), line);
        if (has_headings(line) && strcasestr(start.text, "collective") && strcasestr(start.text, "bytes")) {
            return line;
        }
    }
    return has_headings(first) ? first : NULL;
}

static bool same_heading(const char *text, const char *name) {
    for (;; text++, name++) {
        text += strspn(text, " _-()[]");
        name += strspn(name, "_");
        if (!*name || tolower((unsigned char)*text) != *name) {
            return !*name && !*text;
        }
    }
}

int column_named(const Table *table, const char *name) {
    for (size_t column = 0; column < table->columns; column++) {
        if (same_heading(table_cell(table, 0, column)->text, name)) {
            return (int)column;
        }
    }
    return NONE;
}

static bool find_column(const Reader *reader, const char *name, bool needed, int *column) {
    const Table *table = reader->table;
    Suggestion suggestion = suggestion_for(name);
    *column = column_named(table, name);
    for (size_t i = 0; i < table->columns; i++) {
        const Cell *heading = table_cell(table, 0, i);
        Site site = table_site(table, heading);
        if ((int)i != *column && same_heading(heading->text, name)) {
            return fail_at(reader->error, &site, "there are two columns '%s'", name);
        }
        suggestion_offer(&suggestion, heading->text);
    }
    Site site = table_site(table, table_cell(table, 0, 0));
    return *column != NONE || !needed ||
           fail_at(reader->error, &site, "there is no column '%s'%s", name,
                   suggestion.best ? phrase(", only '%.40s'", suggestion.best).text : "");
}

static bool find_columns(Reader *reader) {
    bool sound = true;
    for (int column = 0; sound && column < COLUMNS; column++) {
        bool needed = column == COLUMN_COLLECTIVE || column == COLUMN_BYTES ||
                      (column == COLUMN_TIME && reader->use == POINTS_TIMED);
        sound = find_column(reader, HEADINGS[column], needed, &reader->columns[column]);
    }
    for (int key = 0; sound && key < CLUSTER_KEYS; key++) {
        reader->keys[key] = NONE;
        if (key != KEY_GPUS_PER_NODE && key != KEY_OVERLAP_SLOWDOWN &&
            (reader->use != POINTS_PLACEMENT || key == KEY_GPU)) {
            sound = find_column(reader, cluster_property(key)->name, false, &reader->keys[key]);
        }
    }
    return sound;
}

static const char *text_at(const Reader *reader, int column) {
    return column == NONE ? "" : table_cell(reader->table, reader->row, (size_t)column)->text;
}

static Site site_at(const Reader *reader, int column) {
    return table_site(reader->table, table_cell(reader->table, reader->row, (size_t)MAX(column, 0)));
}

static bool is_among(const char *text, const char *const *words) {
    while (*words && strcasecmp(text, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

static bool is_missing(const char *text) {
    return is_among(text, (const char *const[]){"", "-", "n/a", "na", "nan", "null", "none", "unknown", NULL});
}

// A missing number is 0.
static bool read_number(const Reader *reader, PointColumn column, bool whole, double greatest, double *number) {
    const char *text = text_at(reader, reader->columns[column]);
    Phrase plain = table_number(reader->table, text, whole);
    char *end = NULL;
    *number = is_missing(text) ? 0 : strtod(plain.text, &end);
    if (!end || (!*end && *number >= 0 && *number <= greatest && (!whole || *number == floor(*number)))) {
        return true;
    }
    Site site = site_at(reader, reader->columns[column]);
    return fail_at(reader->error, &site, "%s takes a %snumber from 0 to %.0f, not '%s'", HEADINGS[column],
                   whole ? "whole " : "", greatest, text);
}

static bool read_placement(const Reader *reader, Placement *placement) {
    double ranks = 0;
    double nodes = 0;
    double per_node = 0;
    if (!read_number(reader, COLUMN_RANKS, true, WORLD_LIMIT, &ranks) ||
        !read_number(reader, COLUMN_NODES, true, WORLD_LIMIT, &nodes) ||
        !read_number(reader, COLUMN_PER_NODE, true, WORLD_LIMIT, &per_node)) {
        return false;
    }
    Site site = site_at(reader, reader->columns[COLUMN_RANKS]);
    double filled = per_node ? per_node : reader->gpus_per_node;
    ranks = ranks ? ranks : nodes * filled;
    nodes = nodes || !filled ? nodes : ceil(ranks / filled);
    if (!ranks || !nodes) {
        return fail_at(reader->error, &site, "a row needs two of ranks, nodes and gpus_per_node");
    }
    if (ranks > WORLD_LIMIT || nodes > ranks || (per_node && ranks > nodes * per_node)) {
        return fail_at(reader->error, &site, "%.0f ranks cannot run on %.0f nodes%s", ranks, nodes,
                       per_node ? phrase(" with gpus_per_node %.0f", per_node).text : "");
    }
    // NVLink between trays makes one node of them.
    const char *inter = text_at(reader, column_named(reader->table, "inter"));
    bool one_domain = strcasestr(inter, "nvl");
    *placement = (Placement){.ranks = (int)ranks, .nodes = one_domain ? 1 : (int)nodes};
    return true;
}

static bool read_key(const Reader *reader, ClusterKey key, Cluster *hardware) {
    const Property *property = cluster_property(key);
    const char *text = text_at(reader, reader->keys[key]);
    bool numeric = property->type == TYPE_COUNT || property->type == TYPE_RATE || property->type == TYPE_RATIO;
    Phrase plain = table_number(reader->table, text, false);
    char *end = NULL;
    double number = strtod(plain.text, &end);
    if (is_missing(text) || (!*end && number == 0) ||
        is_among(text, (const char *const[]){"shm", "gloo", "mpi", NULL}) ||
        (key == KEY_INTER && strcasestr(text, "nvl"))) {
        return true;
    }
    plain = *end ? plain : phrase("%.15g", number);
    Site site = site_at(reader, reader->keys[key]);
    if (cluster_state(hardware, key, &(Assignment){property->name, numeric ? plain.text : text, site, site},
                      reader->error)) {
        return true;
    }
    if (property->type == TYPE_NAME || property->type == TYPE_VERSION) {
        measurements_warn(reader->measurements, "%s: %s '%s' is not known", site.file, property->name, text);
        return true;
    }
    return false;
}

static void read_hosts(const Reader *reader, SizeSweep *sweep) {
    Arena *arena = &reader->measurements->arena;
    const char *text = text_at(reader, reader->columns[COLUMN_HOSTS]);
    sweep->hosts = arena_new(arena, const char *, strlen(text) / 2 + 1);
    while (*(text += strspn(text, " ,;+"))) {
        size_t length = strcspn(text, " ,;+");
        sweep->hosts[sweep->host_count++] = arena_string(arena, text, length);
        text += length;
    }
}

static bool add_sweep(const Reader *reader) {
    const char *name = text_at(reader, reader->columns[COLUMN_COLLECTIVE]);
    const char *system = text_at(reader, reader->columns[COLUMN_SYSTEM]);
    int kind = collective_named(name);
    Site site = site_at(reader, reader->columns[COLUMN_COLLECTIVE]);
    if (kind == NONE) {
        return fail_at(reader->error, &site,
                       "expected all_reduce, all_gather, reduce_scatter, alltoall, broadcast, reduce, gather, scatter, "
                       "sendrecv or barrier, not '%s'",
                       name);
    }
    SizeSweep sweep = {.site = site_at(reader, 0), .kind = costed_as(kind), .hardware = cluster_blank()};
    sweep.system = *system ? arena_string(&reader->measurements->arena, system, strlen(system)) : NULL;
    bool sound = read_placement(reader, &sweep.placement);
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        sound = sound && read_key(reader, key, &sweep.hardware);
    }
    read_hosts(reader, &sweep);
    vec_push(&reader->measurements->sweeps, sweep);
    return sound;
}

static uint64_t sweep_identity(const Reader *reader) {
    uint64_t hash = 0;
    for (int i = 0; i < COLUMN_BYTES + CLUSTER_KEYS; i++) {
        const char *text = text_at(reader, i < COLUMN_BYTES ? reader->columns[i] : reader->keys[i - COLUMN_BYTES]);
        hash = hash_mix(hash + hash_bytes(text, strlen(text)));
    }
    return hash;
}

static bool read_row(Reader *reader) {
    const double longest_us = 1e12;
    Measurements *measurements = reader->measurements;
    uint64_t identity = sweep_identity(reader);
    Sample sample = {.sweep = map_get(&reader->sweeps, identity), .line = site_at(reader, 0).line};
    if (sample.sweep == NONE) {
        sample.sweep = (int)measurements->sweeps.count;
        map_put(&reader->sweeps, identity, sample.sweep);
        if (!add_sweep(reader)) {
            return false;
        }
    }
    const char *size = text_at(reader, reader->columns[COLUMN_BYTES]);
    Phrase plain = table_number(reader->table, size, true);
    char *end = NULL;
    bool fraction = fmod(strtod(plain.text, &end), 1) != 0 && !*end;
    if (fraction || !parse_quantity(plain.text, UNIT_BYTES, &sample.bytes)) {
        Site site = site_at(reader, reader->columns[COLUMN_BYTES]);
        return fail_at(reader->error, &site, "bytes takes a size such as 4096 or 4MiB, not '%s'", size);
    }
    double launch = 0;
    double slowdown = 0;
    if (!read_number(reader, COLUMN_TIME, false, longest_us, &sample.time) ||
        !read_number(reader, COLUMN_LAUNCH, false, longest_us, &launch) ||
        !read_number(reader, COLUMN_SLOWDOWN, false, 1000, &slowdown)) {
        return false;
    }
    sample.time *= MICROSECOND;
    if (sample.time >= 1 || reader->use != POINTS_TIMED) {
        vec_push(&measurements->samples, sample);
    } else {
        measurements_warn(measurements, "%s: rows without a time are left out", reader->table->file);
    }
    if (launch > 0) {
        vec_push(&measurements->launches, launch * MICROSECOND);
    }
    if (slowdown > 0) {
        vec_push(&measurements->slowdowns, slowdown);
    }
    return true;
}

bool read_points(const Table *table, int gpus_per_node, PointsUse use, Measurements *measurements, Error *error) {
    Reader reader = {
        .table = table, .use = use, .gpus_per_node = gpus_per_node, .measurements = measurements, .error = error};
    bool sound = find_columns(&reader);
    for (reader.row = 1; sound && reader.row < table->rows; reader.row++) {
        sound = read_row(&reader);
    }
    map_free(&reader.sweeps);
    return sound;
}
