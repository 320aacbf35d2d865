// An SQLite file from `nsys export`, opened so that it is never written and nothing in it is executed.
#ifndef LOCKSTEP_TRACES_NSIGHT_EXPORT_H
#define LOCKSTEP_TRACES_NSIGHT_EXPORT_H

#include <sqlite3.h>

#include "traces/format.h"

typedef struct {
    const char *path;
    sqlite3 *database;
    unsigned char *bytes; // Mapped, of one that is not a plain file.
    int64_t size;
    Map string_by_id;
    NameVec strings;
    Arena arena;
    Error *error;
} Export;

bool is_export(const Source *source);
// The caller closes it, even on failure.
bool export_open(InputFile *file, Export *export, Error *error);
void export_close(Export *export);

// Gives NULL, or what is wrong with the row.
typedef const char *RowVisitor(void *context, sqlite3_stmt *row);

// An export has only the tables that it needs, so one that is missing has no rows.
bool export_visit(Export *export, const char *table, const char *columns, RowVisitor *visit, void *context);
// The text in the column, or that which StringIds has for the number in it; or "".
const char *export_text(const Export *export, sqlite3_stmt *row, int column);

#endif
