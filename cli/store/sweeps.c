#include "cli/store/sweeps.h"

#include <math.h>
#include <time.h>

#include "cli/store/runs.h"
#include "cli/store/share.h"
#include "include/lockstep.h"

const Flag FLAG_SHARE = {"--share", "K/N", "with --db: make only the K-th of N shares (default: as the launcher says)",
                         NULL};

int64_t reserve_sweep(Database *database, const char *fingerprint, int64_t size) {
    int64_t id =
        column_whole(database_do(database, "SELECT id FROM sweeps WHERE fingerprint = ?", "s", fingerprint), 0);
    if (id == NONE) {
        id = next_free_id(database);
        database_do(database, "INSERT INTO sweeps VALUES (?, ?, ?)", "lls", id, size, fingerprint);
    }
    return id;
}

// A value can name a cluster file, which may have been calibrated again since.
static void add_value(Text *text, const char *key, const char *value, Arena *arena) {
    const char *contents = value ? sha256_of_file(arena, value, &(int64_t){0}) : NULL;
    text_add(text, "%s=%s %s\n", key, value ? value : "", contents ? contents : "");
}

static const char *fingerprint_of(const char *common, const Assignments *settings, Arena *arena) {
    Text text = {0};
    text_add(&text, "%s\n", common);
    vec_each (setting, settings) {
        add_value(&text, setting->key, setting->value, arena);
    }
    const char *fingerprint = sha256_of_text(arena, text.items);
    vec_free(&text);
    return fingerprint;
}

static bool begin(void *context, size_t most_variants, Error *error) {
    StoredSweep *stored = context;
    Assignments axes = {0};
    vec_each (axis, &stored->sweep->axes) {
        if (stored->hooks.shares > 1 && !axis->values.count) {
            vec_free(&axes);
            return fail(error, FLAG_SHARE.name,
                        "the search of a range cannot be shared; list the values, or give --share 1/1");
        }
        vec_push(&axes, axis->given);
    }
    Database database;
    database_begin(&database, stored->path, error);
    stored->first_id = reserve_sweep(&database, fingerprint_of(stored->common, &axes, &stored->provenance.arena),
                                     (int64_t)most_variants);
    vec_free(&axes);
    return database_close(&database);
}

static Time column_time(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NONE
                                                           : llround(sqlite3_column_double(row, column) * MICROSECOND);
}

static const char *column_kept(sqlite3_stmt *row, int column, Arena *arena) {
    return column_text(row, column) ? arena_format(arena, "%s", column_text(row, column)) : NULL;
}

static bool column_is(sqlite3_stmt *row, int column, const char *text) {
    return column_text(row, column) && strcmp(column_text(row, column), text) == 0;
}

static void read_variant(sqlite3_stmt *row, Variant *variant) {
    enum { VERDICT = 1, STEP, TOTAL, PACE, EXPOSED, HIDDEN, COSTS, NODES, STRAGGLERS, FINDING, JSON };
    for (variant->verdict = VERDICT_OK;
         variant->verdict < VERDICT_UNKNOWN && !column_is(row, VERDICT, verdict_name(variant->verdict));) {
        variant->verdict++;
    }
    for (variant->basis = BASIS_UNCALIBRATED;
         variant->basis != NONE && !column_is(row, COSTS, basis_name(variant->basis));) {
        variant->basis--;
    }
    variant->step = column_time(row, STEP);
    variant->total = column_time(row, TOTAL);
    variant->pace = column_time(row, PACE);
    variant->exposed = column_time(row, EXPOSED);
    variant->hidden = column_text(row, HIDDEN) ? sqlite3_column_double(row, HIDDEN) : NONE;
    variant->nodes = sqlite3_column_int(row, NODES);
    variant->stragglers = column_kept(row, STRAGGLERS, &variant->arena);
    variant->finding = column_kept(row, FINDING, &variant->arena);
    variant->description = column_kept(row, JSON, &variant->arena);
}

// What cannot be read is predicted again, and storing it then says what is wrong.
static bool recall(void *context, size_t place, Variant *variant) {
    (void)place;
    StoredSweep *stored = context;
    Database database;
    Error ignored;
    database_read(&database, stored->path, &ignored);
    sqlite3_stmt *row = database_do(&database,
                                    "SELECT id, verdict, step_us, total_us, pace_us, exposed_us, hidden, costs, nodes, "
                                    "stragglers, finding, json FROM runs JOIN variants ON run = id "
                                    "WHERE fingerprint = ? AND json IS NOT NULL",
                                    "s", fingerprint_of(stored->common, &variant->settings, &variant->arena));
    if (row) {
        read_variant(row, variant);
        for (sqlite3_stmt *note = database_do(&database, "SELECT note FROM notes WHERE run = ? ORDER BY rowid", "l",
                                              column_whole(row, 0));
             note; note = database_next(&database, note)) {
            vec_push(&variant->notes, column_kept(note, 0, &variant->arena));
        }
        stored->recalled++;
    }
    database_close(&database);
    return row;
}

static void store_variant(Database *database, int64_t run, const Variant *variant) {
    database_do(database, "INSERT INTO variants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "lttrsisss", run, variant->pace,
                variant->exposed, variant->hidden < 0 ? NAN : variant->hidden,
                variant->basis == NONE ? NULL : basis_name(variant->basis), variant->nodes, variant->stragglers,
                variant->finding, variant->description);
}

static bool keep(void *context, size_t place, const Variant *variant, const Schedule *schedule, const Report *report,
                 Error *error) {
    StoredSweep *stored = context;
    Arena arena = {0};
    Simulated simulated = {0};
    SweepPlace where = {stored->first_id, (int64_t)place, &variant->settings,
                        fingerprint_of(stored->common, &variant->settings, &arena)};
    bool sound = simulate_for_record(schedule, NULL, stored->provenance.seed, &simulated, error);
    if (sound) {
        Database database;
        database_begin(&database, stored->path, error);
        // Another process may be making the same sweep.
        if (!database_do(&database, "SELECT 1 FROM runs WHERE fingerprint = ?", "s", where.fingerprint)) {
            int64_t run = store_run(&database, &stored->provenance, &where);
            store_report(&database, run, schedule, report);
            store_timing(&database, run, schedule, &simulated);
            store_variant(&database, run, variant);
        }
        sound = database_close(&database);
    }
    stored->stored += sound;
    simulated_free(&simulated);
    arena_free(&arena);
    return sound;
}

static const char *common_part(Provenance *provenance, const Settings *settings) {
    Text text = {0};
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    // An input without a digest may be another next time.
    text_add(&text, "%s %llu %s\n", LOCKSTEP_VERSION, (unsigned long long)provenance->seed,
             provenance->digest ? provenance->digest : phrase("%lld.%ld", (long long)now.tv_sec, now.tv_nsec).text);
    add_value(&text, "cluster", settings->cluster.name, &provenance->arena);
    add_value(&text, "recorded_on", settings->recorded_on.name, &provenance->arena);
    const char *common = fingerprint_of(text.items, &provenance->settings, &provenance->arena);
    vec_free(&text);
    return common;
}

bool stored_sweep_open(const Options *options, WhatifSweep *sweep, StoredSweep *stored, Error *error) {
    const char *path = option_value(options, &FLAG_DB);
    const char *asked = option_value(options, &FLAG_SHARE);
    SweepShare share;
    if (!path) {
        return !asked || fail(error, FLAG_SHARE.name, "this flag needs --db, where the share's results go");
    }
    if (!find_share(asked, &share, error)) {
        return false;
    }
    const Schedule *base = sweep->base;
    stored->hooks = (SweepStore){
        .context = stored, .share = share.index, .shares = share.count, .begin = begin, .recall = recall, .keep = keep};
    stored->sweep = sweep;
    stored->provenance = provenance_of(options, &base->files, base->source.text);
    stored->common = common_part(&stored->provenance, &base->settings);
    stored->path =
        share.count > 1 ? path_of_share(&stored->provenance.arena, path, phrase("%d", share.index + 1).text) : path;
    sweep->store = &stored->hooks;
    return true;
}

void stored_sweep_report(const Options *options, const StoredSweep *stored, Screen *messages) {
    Arena arena = {0};
    const char *path = option_value(options, &FLAG_DB);
    if (stored->hooks.shares > 1) {
        screen_wrap(
            messages, STYLE_PLAIN, 0,
            arena_format(&arena, "Share %d of %d is in %s.%s", stored->hooks.share + 1, stored->hooks.shares,
                         stored->path,
                         stored->hooks.share
                             ? ""
                             : arena_format(&arena,
                                            " When all have ended, 'lockstep merge %s -o %s' joins them, and this "
                                            "command alone then prints the table.",
                                            path_of_share(&arena, path, "*"), path)));
    } else if (stored->recalled) {
        screen_wrap(messages, STYLE_DIM, 0,
                    arena_format(&arena, "%d of %d predictions were in %s already.", stored->recalled + 0,
                                 stored->recalled + stored->stored, stored->path));
    }
    arena_free(&arena);
}

void stored_sweep_close(StoredSweep *stored) {
    provenance_free(&stored->provenance);
}
