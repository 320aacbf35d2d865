// A file of results. The first failure sticks, so that a run of calls needs one check at its end.
#ifndef LOCKSTEP_CLI_STORE_DATABASE_H
#define LOCKSTEP_CLI_STORE_DATABASE_H

#include <sqlite3.h>

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

typedef struct {
    sqlite3 *sqlite;
    const char *path;
    Error *error;
    bool failed;
    VEC(sqlite3_stmt *) statements;
    Map statement_by_sql;
} Database;

// Each leaves the database to be closed, even on failure.
// Begins a transaction, after waiting for other writers. A new or empty file gets the schema.
bool database_begin(Database *database, const char *path, Error *error);
bool database_read(Database *database, const char *path, Error *error);
// Commits what has been begun, unless anything has failed. False if it has.
bool database_close(Database *database);

// Whether results could be stored there. It changes nothing, so it can come before long work.
bool database_check(const char *path, const NameVec *inputs, Error *error);

// `sql` is a literal. `types` has a letter for each of its parameters, and NULL stands for what is not known:
//   i  int; l  int64_t; t  Time, as microseconds    (NONE is NULL)
//   r  double                                       (what is not finite is NULL)
//   s  const char *
// Gives the statement at its first row, or NULL if it has none.
sqlite3_stmt *database_do(Database *database, const char *sql, const char *types, ...);
// The next row, or NULL.
sqlite3_stmt *database_next(Database *database, sqlite3_stmt *statement);
// Records SQLite's latest error.
void database_fail(Database *database);

static inline int64_t column_whole(sqlite3_stmt *row, int column) {
    return row && sqlite3_column_type(row, column) != SQLITE_NULL ? sqlite3_column_int64(row, column) : NONE;
}

static inline const char *column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

#endif
