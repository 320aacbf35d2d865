#include "traces/nsight/export.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

static const char MAGIC[] = "SQLite format 3";
static const char STRINGS[] = "StringIds";

static bool open_database(const char *uri, sqlite3 **database) {
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    return sqlite3_open_v2(uri, database, flags, NULL) == SQLITE_OK &&
           sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) == SQLITE_OK &&
           sqlite3_db_config(*database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) == SQLITE_OK;
}

// As immutable, it needs no lock and no journal beside it.
static bool open_in_place(const char *path, sqlite3 **database) {
    Text uri = {0};
    text_add(&uri, "file:");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        text_add(&uri, isalnum(*at) ? "%c" : "%%%02x", *at);
    }
    text_add(&uri, "?immutable=1");
    bool sound = open_database(uri.items, database);
    vec_free(&uri);
    return sound;
}

// SQLite cannot read a stream, and memory need not hold it: it goes into a nameless file, which is mapped.
static bool map_copy(Source *source, Export *export) {
    FILE *copy = tmpfile();
    bool written = copy != NULL;
    bool sound = true;
    while (sound && written && source->size) {
        written = fwrite(source->chunk, 1, source->size, copy) == source->size;
        sound = source_advance(source, export->error);
    }
    export->size = source->offset;
    void *bytes = sound && written && fflush(copy) == 0
                      ? mmap(NULL, (size_t) export->size, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(copy), 0)
                      : MAP_FAILED;
    export->bytes = bytes == MAP_FAILED ? NULL : bytes;
    sound = sound && (export->bytes ||
                      fail(export->error, export->path, "cannot unpack it into a temporary file: %s", strerror(errno)));
    if (copy) {
        fclose(copy);
    }
    return sound;
}

static bool open_copy(Export *export) {
    enum { JOURNAL_VERSIONS = 18 };
    // A write-ahead log is not possible in memory.
    memset(export->bytes + JOURNAL_VERSIONS, 1, export->size > JOURNAL_VERSIONS + 2 ? 2 : 0);
    return open_database(":memory:", &export->database) &&
           sqlite3_deserialize(export->database, "main", export->bytes, export->size, export->size,
                               SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
}

// SQLite notices lost pages, but fills up a part of one with zeros.
static int64_t page_size(const Source *source) {
    enum { AT = 16, LARGEST = 65536 };
    const unsigned char *header = (const unsigned char *)source->chunk;
    int64_t size = source->size > AT + 1 ? header[AT] << 8 | header[AT + 1] : 0;
    return size > 1 ? size : LARGEST;
}

static bool has_table(sqlite3 *database, const char *table) {
    return sqlite3_table_column_metadata(database, NULL, table, NULL, NULL, NULL, NULL, NULL, NULL) == SQLITE_OK;
}

bool is_export(const Source *source) {
    if (source->size < sizeof MAGIC || memcmp(source->chunk, MAGIC, sizeof MAGIC) != 0) {
        return false;
    }
    if (source_chunk_has(source, STRINGS) || source_chunk_has(source, "CUPTI_ACTIVITY_KIND")) {
        return true;
    }
    // The list of tables can lie anywhere.
    sqlite3 *database = NULL;
    bool found = source_is_plain_file(source) && open_in_place(source->path, &database) && has_table(database, STRINGS);
    sqlite3_close(database);
    return found;
}

static bool refuse(const Export *export) {
    return fail(export->error, export->path, "cannot read this export: %s; write it again with 'nsys export -t sqlite'",
                sqlite3_errmsg(export->database));
}

bool export_visit(Export *export, const char *table, const char *columns, RowVisitor *visit, void *context) {
    if (!has_table(export->database, table)) {
        return true;
    }
    sqlite3_stmt *row = NULL;
    const char *query = arena_format(&export->arena, "SELECT %s FROM %s", columns, table);
    const char *problem = NULL;
    int64_t number = 0;
    int status = sqlite3_prepare_v2(export->database, query, -1, &row, NULL);
    for (; row && !problem && (status = sqlite3_step(row)) == SQLITE_ROW; number++) {
        problem = visit(context, row);
    }
    bool sound = problem ? fail(export->error, export->path, "row %lld of %s: %s", (long long)number, table, problem)
                         : status == SQLITE_DONE || refuse(export);
    sqlite3_finalize(row);
    return sound;
}

const char *export_text(const Export *export, sqlite3_stmt *row, int column) {
    if (sqlite3_column_type(row, column) == SQLITE_INTEGER) {
        int index = map_get(&export->string_by_id, (uint64_t)sqlite3_column_int64(row, column));
        return index == NONE ? "" : export->strings.items[index];
    }
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

static const char *add_string(void *context, sqlite3_stmt *row) {
    Export *export = context;
    const char *text = arena_format(&export->arena, "%.255s", export_text(export, row, 1));
    map_put(&export->string_by_id, (uint64_t)sqlite3_column_int64(row, 0), (int)vec_push(&export->strings, text));
    return NULL;
}

bool export_open(InputFile *file, Export *export, Error *error) {
    *export = (Export){.path = file->path, .error = error};
    Source *source = input_open(file, error);
    if (!source) {
        return false;
    }
    bool in_place = source_is_plain_file(source);
    int64_t page = page_size(source);
    export->size = source->length;
    bool sound = in_place || map_copy(source, export);
    source_close(source);
    if (!sound) {
        return false;
    }
    if (export->size % page) {
        return fail(error, file->path,
                    "cannot read this export: it is cut short; write it again with 'nsys export -t sqlite'");
    }
    sound = in_place ? open_in_place(file->path, &export->database) : open_copy(export);
    // Without this, a damaged file would seem to have no tables.
    sound = sound && sqlite3_exec(export->database, "SELECT 1 FROM sqlite_master", NULL, NULL, NULL) == SQLITE_OK;
    return sound ? export_visit(export, STRINGS, "id, value", add_string, export) : refuse(export);
}

void export_close(Export *export) {
    sqlite3_close(export->database);
    if (export->bytes) {
        munmap(export->bytes, (size_t) export->size);
    }
    vec_free(&export->strings);
    map_free(&export->string_by_id);
    arena_free(&export->arena);
}
