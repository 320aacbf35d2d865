#include "cli/store/database.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output_file.h"
#include "base/units.h"
#include "cli/json/writer.h"
#include "cli/store/schema.h"

// A sweep's writers can each have a large run to store.
enum { WAIT_FOR_WRITERS_MS = 10 * 60 * 1000 };

static bool refuse_foreign(Database *database) {
    database->failed = true;
    return fail(database->error, database->path, "this is not a database of lockstep's, and was left as it is");
}

void database_fail(Database *database) {
    int code = sqlite3_errcode(database->sqlite);
    if (!database->failed && code == SQLITE_NOTADB) {
        refuse_foreign(database);
    } else if (!database->failed) {
        int system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(database->sqlite) : 0;
        error_set(database->error, database->path, "%s%s%s", sqlite3_errmsg(database->sqlite), system ? ": " : "",
                  system ? strerror(system) : "");
    }
    database->failed = true;
}

static void execute(Database *database, const char *sql) {
    if (!database->failed && sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) != SQLITE_OK) {
        database_fail(database);
    }
}

static sqlite3_stmt *prepared(Database *database, const char *sql) {
    size_t index = map_number(&database->statement_by_sql, (uintptr_t)sql);
    if (index == database->statements.count) {
        vec_push(&database->statements, NULL);
        if (sqlite3_prepare_v2(database->sqlite, sql, -1, &vec_last(&database->statements), NULL) != SQLITE_OK) {
            database_fail(database);
        }
    }
    sqlite3_reset(database->statements.items[index]);
    return database->statements.items[index];
}

// pandas refuses a whole table for one byte that is not UTF-8.
static void bind_text(sqlite3_stmt *statement, int place, const char *text) {
    Text valid = {0};
    if (text) {
        add_valid_text(&valid, text);
    }
    sqlite3_bind_text(statement, place, text ? text_string(&valid) : NULL, -1, SQLITE_TRANSIENT);
    vec_free(&valid);
}

static void bind_number(sqlite3_stmt *statement, int place, char type, int64_t number) {
    if (number == NONE) {
        sqlite3_bind_null(statement, place);
    } else if (type == 't') {
        sqlite3_bind_double(statement, place, (double)number / MICROSECOND);
    } else {
        sqlite3_bind_int64(statement, place, number);
    }
}

sqlite3_stmt *database_do(Database *database, const char *sql, const char *types, ...) {
    sqlite3_stmt *statement = database->failed ? NULL : prepared(database, sql);
    va_list values;
    va_start(values, types);
    for (int place = 1; statement && *types; place++, types++) {
        if (*types == 's') {
            bind_text(statement, place, va_arg(values, const char *));
        } else if (*types == 'r') {
            double real = va_arg(values, double);
            sqlite3_bind_double(statement, place, isfinite(real) ? real : NAN);
        } else if (*types == 'i') {
            bind_number(statement, place, *types, va_arg(values, int));
        } else {
            bind_number(statement, place, *types, va_arg(values, int64_t));
        }
    }
    va_end(values);
    return database_next(database, statement);
}

sqlite3_stmt *database_next(Database *database, sqlite3_stmt *statement) {
    int status = database->failed ? SQLITE_DONE : sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
        database_fail(database);
    }
    return status == SQLITE_ROW ? statement : NULL;
}

// Even to read it is opened for writing, where that is allowed: only so can a killed writer's journal be rolled back.
static bool open_file(Database *database, const char *path, int flags, Error *error) {
    struct stat status;
    *database = (Database){.path = path, .error = error};
    bool exists = stat(path, &status) == 0;
    if (!exists && !(flags & SQLITE_OPEN_CREATE)) {
        database->failed = true;
        return fail(error, path, "cannot open it: %s", strerror(errno));
    }
    // SQLite takes a file of one byte for an empty one.
    if (exists && (!S_ISREG(status.st_mode) || status.st_size == 1)) {
        return refuse_foreign(database);
    }
    // To SQLite, a name such as ":memory:" or "file:x" is no path.
    Text plain = {0};
    text_add(&plain, "%s%s", *path == '/' ? "" : "./", path);
    if (sqlite3_open_v2(plain.items, &database->sqlite, SQLITE_OPEN_READWRITE | flags, NULL) != SQLITE_OK) {
        database_fail(database);
    }
    vec_free(&plain);
    sqlite3_busy_timeout(database->sqlite, WAIT_FOR_WRITERS_MS);
    execute(database, "PRAGMA trusted_schema = OFF");
    return !database->failed;
}

static bool identify(Database *database, bool *is_empty) {
    int64_t application = column_whole(database_do(database, "PRAGMA application_id", ""), 0);
    int64_t version = column_whole(database_do(database, "PRAGMA user_version", ""), 0);
    *is_empty = application == 0 && version == 0 && !database_do(database, "SELECT 1 FROM sqlite_master", "");
    if (database->failed || *is_empty) {
        return !database->failed;
    }
    if (application != SCHEMA_APPLICATION || version < 1) {
        return refuse_foreign(database);
    }
    database->failed = version > SCHEMA_VERSION;
    return !database->failed || fail(database->error, database->path,
                                     "a later release of lockstep wrote this, in format %lld, and this one knows only "
                                     "up to %d; it was left as it is",
                                     (long long)version, SCHEMA_VERSION);
}

bool database_begin(Database *database, const char *path, Error *error) {
    bool is_empty = false;
    open_file(database, path, SQLITE_OPEN_CREATE, error);
    execute(database, "BEGIN IMMEDIATE");
    if (identify(database, &is_empty) && is_empty) {
        execute(
            database,
            phrase("PRAGMA application_id = %d; PRAGMA user_version = %d", SCHEMA_APPLICATION, SCHEMA_VERSION).text);
        for (size_t i = 0; schema_object(i); i++) {
            execute(database, schema_object(i)->sql);
        }
    }
    return !database->failed;
}

static bool begin_reading(Database *database, const char *path, bool *is_empty, Error *error) {
    open_file(database, path, 0, error);
    execute(database, "PRAGMA query_only = ON; BEGIN");
    return identify(database, is_empty);
}

bool database_read(Database *database, const char *path, Error *error) {
    bool is_empty = false;
    if (begin_reading(database, path, &is_empty, error) && is_empty) {
        database->failed = true;
        error_set(error, path, "nothing has been stored in it");
    }
    return !database->failed;
}

bool database_close(Database *database) {
    vec_each (statement, &database->statements) {
        sqlite3_finalize(*statement);
    }
    execute(database, "COMMIT");
    // What is not committed is rolled back.
    sqlite3_close(database->sqlite);
    vec_free(&database->statements);
    map_free(&database->statement_by_sql);
    return !database->failed;
}

bool database_check(const char *path, const NameVec *inputs, Error *error) {
    if (strcmp(path, "-") == 0 || !*path) {
        return fail(error, "--db", "a database needs a file");
    }
    if (access(path, F_OK) != 0) {
        return output_file_check(path, inputs, error);
    }
    Database database;
    bool is_empty = false;
    begin_reading(&database, path, &is_empty, error);
    return database_close(&database) &&
           (access(path, W_OK) == 0 || fail(error, path, "cannot write to it: %s", strerror(errno)));
}
