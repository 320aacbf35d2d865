#include <strings.h>

#include "cli/options.h"
#include "cli/store/rows.h"
#include "cli/store/schema.h"

static const Flag FLAG_CSV = {"--csv", NULL, "print the rows as CSV", NULL};
static const Flag FLAG_RUN = {"--run", "ID|last", "with a name: only this run's rows", NULL};

static void list_names(void) {
    enum { INDENT = 2, SUMMARY_COLUMN = 26 };
    Screen screen = screen_for(stdout);
    for (size_t i = 0; schema_object(i); i++) {
        const SchemaObject *object = schema_object(i);
        bool is_view = object->kind == OBJECT_VIEW;
        if (i == 0 || is_view != (schema_object(i - 1)->kind == OBJECT_VIEW)) {
            screen_wrap(&screen, STYLE_BOLD, 0, is_view ? "Views" : "Tables");
        }
        screen_pad_to(&screen, INDENT);
        screen_put(&screen, STYLE_PLAIN, object->name);
        screen_wrap(&screen, STYLE_PLAIN, SUMMARY_COLUMN, object->summary);
    }
}

// A connection that only reads could still attach another file, or change its own settings.
static int allow_reading(void *context, int action, const char *first, const char *second, const char *database,
                         const char *trigger) {
    (void)context, (void)second, (void)database, (void)trigger;
    bool describes =
        action == SQLITE_PRAGMA && (strcasecmp(first, "table_info") == 0 || strcasecmp(first, "table_list") == 0);
    return action == SQLITE_ATTACH || action == SQLITE_TRANSACTION || (action == SQLITE_PRAGMA && !describes)
               ? SQLITE_DENY
               : SQLITE_OK;
}

static bool is_name(const char *text) {
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")];
}

static bool select_named(Database *database, const char *typed, const char *run, Text *sql) {
    Suggestion suggestion = suggestion_for(typed);
    for (size_t i = 0; schema_object(i); i++) {
        suggestion_offer(&suggestion, schema_object(i)->name);
    }
    sqlite3_stmt *row = database_do(
        database,
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name = replace(?, '-', '_') COLLATE NOCASE",
        "s", typed);
    if (!row) {
        return !database->failed &&
               fail(database->error, database->path, "there is no view or table '%s'%s", typed,
                    suggestion.best ? suggestion_text(&suggestion).text : "; without a name, 'query' lists them");
    }
    const char *name = column_text(row, 0);
    text_add(sql, "SELECT * FROM \"%s\"", name);
    if (!run) {
        return true;
    }
    int64_t id =
        column_whole(database_do(database, "SELECT max(id) FROM runs WHERE ?1 = 'last' OR id = ?1", "s", run), 0);
    text_add(sql, " WHERE %s = %lld", strcmp(name, "runs") == 0 || strcmp(name, "sweeps") == 0 ? "id" : "run",
             (long long)id);
    return id != NONE || fail(database->error, FLAG_RUN.name, "there is no run '%s'", run);
}

static bool refuse_sql(Database *database, const char *sql) {
    int offset = sqlite3_error_offset(database->sqlite);
    int line = 1;
    const char *start = sql;
    for (int i = 0; i < offset; i++) {
        line += sql[i] == '\n';
        start = sql[i] == '\n' ? sql + i + 1 : start;
    }
    Text source = {0};
    text_add_bytes(&source, start, strcspn(start, "\r\n"));
    Site site = {
        .file = "the query", .source = text_string(&source), .line = line, .column = (int)(sql + offset - start) + 1};
    error_set_at(database->error, offset < 0 ? &(Site){.file = site.file} : &site, "%s",
                 sqlite3_errmsg(database->sqlite));
    vec_free(&source);
    return false;
}

static bool prepare(Database *database, const char *sql, sqlite3_stmt **statement) {
    const char *rest = NULL;
    sqlite3_stmt *second = NULL;
    int status = sqlite3_prepare_v2(database->sqlite, sql, -1, statement, &rest);
    if (status == SQLITE_AUTH || (*statement && !sqlite3_stmt_readonly(*statement))) {
        return fail(database->error, "the query", "'query' only reads; use sqlite3 to change a database");
    }
    if (status != SQLITE_OK) {
        return refuse_sql(database, sql);
    }
    bool has_more = sqlite3_prepare_v2(database->sqlite, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    return (*statement && sqlite3_column_count(*statement) && !has_more) ||
           fail(database->error, "the query", "give one SELECT statement");
}

static bool answer(const Options *options, Database *database, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_set_authorizer(database->sqlite, allow_reading, NULL);
    sqlite3_stmt *row = NULL;
    bool sound =
        prepare(database, sql, &statement) && ((row = database_next(database, statement)) || !database->failed);
    if (sound && option_value(options, &FLAG_JSON)) {
        print_rows_as_json(database, statement, row);
    } else if (sound && option_value(options, &FLAG_CSV)) {
        print_rows_as_csv(database, statement, row);
    } else if (sound) {
        print_rows_as_table(database, statement, row, option_value(options, &FLAG_ALL));
    }
    sqlite3_finalize(statement);
    sqlite3_set_authorizer(database->sqlite, NULL, NULL);
    return sound;
}

static bool check_usage(const Options *options, Error *error) {
    const NameVec *arguments = &options->arguments;
    if (arguments->count < 1 || arguments->count > 2) {
        return fail(error, NULL, "'query' takes a database, and a view's name or SQL in quotes");
    }
    if (option_value(options, &FLAG_JSON) && option_value(options, &FLAG_CSV)) {
        return fail(error, FLAG_CSV.name, "give either this flag or --json");
    }
    return !option_value(options, &FLAG_RUN) || (arguments->count == 2 && is_name(arguments->items[1])) ||
           fail(error, FLAG_RUN.name, "this flag goes with a name; in SQL, write WHERE run = ID");
}

static int query(const Options *options, Screen *messages, Error *error) {
    (void)messages;
    if (!check_usage(options, error)) {
        return STATUS_BAD_INPUT;
    }
    const char *asked = options->arguments.count == 2 ? options->arguments.items[1] : NULL;
    Database database;
    Text sql = {0};
    bool sound = database_read(&database, options->arguments.items[0], error);
    if (sound && !asked) {
        list_names();
    } else if (sound && is_name(asked)) {
        sound = select_named(&database, asked, option_value(options, &FLAG_RUN), &sql) &&
                answer(options, &database, sql.items);
    } else if (sound) {
        sound = answer(options, &database, asked);
    }
    vec_free(&sql);
    return database_close(&database) && sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command QUERY_COMMAND = {
    .name = "query",
    .arguments = "DB [SQL-or-NAME] [FLAGS]",
    .summary = "read the results that --db has stored",
    .description = "Prints a view or a table by its name, or the answer to a SELECT statement. It never changes the\n"
                   "results. With a database alone, it lists the views and tables.\n",
    .flags = (const Flag *const[]){&FLAG_RUN, &FLAG_CSV, &FLAG_JSON, &FLAG_ALL, NULL},
    .examples = "  lockstep query results.db waited_for --run last\n"
                "  lockstep query results.db 'SELECT settings, step_us FROM runs ORDER BY step_us' --csv\n",
    .run = query,
};
