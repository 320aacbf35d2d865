#include "cli/store/merge.h"

#include "cli/store/runs.h"
#include "cli/store/schema.h"
#include "cli/store/sweeps.h"

// The rows of one run, under its new id. `first` has the values of the columns that change.
static void copy_rows(Database *from, Database *to, const char *table, const char *key, int64_t run,
                      const Int64Vec *first) {
    sqlite3_stmt *select = NULL;
    sqlite3_stmt *insert = NULL;
    Text sql = {0};
    text_add(&sql, "SELECT * FROM %s WHERE %s = %lld ORDER BY rowid", table, key, (long long)run);
    if (sqlite3_prepare_v2(from->sqlite, sql.items, -1, &select, NULL) != SQLITE_OK) {
        database_fail(from);
    }
    sql.count = 0;
    text_add(&sql, "INSERT INTO %s VALUES (?", table);
    for (int column = 1; column < sqlite3_column_count(select); column++) {
        text_add(&sql, ", ?");
    }
    text_add(&sql, ")");
    if (!from->failed && sqlite3_prepare_v2(to->sqlite, sql.items, -1, &insert, NULL) != SQLITE_OK) {
        database_fail(to);
    }
    while (!to->failed && database_next(from, select)) {
        sqlite3_reset(insert);
        for (int column = 0; column < sqlite3_column_count(select); column++) {
            if ((size_t)column < first->count) {
                sqlite3_bind_int64(insert, column + 1, first->items[column]);
            } else {
                sqlite3_bind_value(insert, column + 1, sqlite3_column_value(select, column));
            }
        }
        database_next(to, insert);
    }
    sqlite3_finalize(select);
    sqlite3_finalize(insert);
    vec_free(&sql);
}

static void copy_run(Database *from, Database *to, sqlite3_stmt *row) {
    enum { ID, FINGERPRINT, PLACE, SWEEP_FINGERPRINT, SWEEP_SIZE };
    int64_t run = column_whole(row, ID);
    const char *fingerprint = column_text(row, SWEEP_FINGERPRINT);
    int64_t sweep = fingerprint ? reserve_sweep(to, fingerprint, column_whole(row, SWEEP_SIZE)) : NONE;
    int64_t ids[] = {fingerprint ? sweep + column_whole(row, PLACE) : next_free_id(to), sweep};
    copy_rows(from, to, "runs", "id", run, &(Int64Vec){.items = ids, .count = fingerprint ? 2 : 1});
    for (size_t i = 0; schema_object(i) && !from->failed && !to->failed; i++) {
        if (schema_object(i)->kind == OBJECT_RUN_TABLE) {
            copy_rows(from, to, schema_object(i)->name, "run", run, &(Int64Vec){.items = ids, .count = 1});
        }
    }
}

static bool merge_one(const char *source, Database *to, MergeCounts *counts, Error *error) {
    Database from;
    database_read(&from, source, error);
    for (sqlite3_stmt *row = database_do(&from,
                                         "SELECT runs.id, runs.fingerprint, place, sweeps.fingerprint, size FROM runs "
                                         "LEFT JOIN sweeps ON sweeps.id = sweep ORDER BY runs.id",
                                         "");
         row && !to->failed; row = database_next(&from, row)) {
        if (database_do(to, "SELECT 1 FROM runs WHERE fingerprint = ?", "s", column_text(row, 1))) {
            counts->known++;
        } else {
            copy_run(&from, to, row);
            counts->added++;
        }
    }
    return database_close(&from);
}

bool merge_databases(const NameVec *sources, const char *target, MergeCounts *counts, Error *error) {
    Database to;
    vec_each (source, sources) {
        Database from;
        database_read(&from, *source, error);
        if (!database_close(&from)) {
            return false;
        }
    }
    database_begin(&to, target, error);
    vec_each (source, sources) {
        to.failed = to.failed || !merge_one(*source, &to, counts, error) || to.failed;
    }
    return database_close(&to);
}
