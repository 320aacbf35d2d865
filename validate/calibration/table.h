// CSV as people and spreadsheets save it: with commas, semicolons, tabs or bars, quotes, blank lines and # comments.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_TABLE_H
#define LOCKSTEP_VALIDATE_CALIBRATION_TABLE_H

#include "base/error.h"
#include "base/text.h"

typedef struct {
    const char *text; // Without quotes and the blanks around it.
    int line, column;
} Cell;

// Row 0 holds the headings, and every row has as many cells. Ready for use when zeroed.
typedef struct {
    const char *file;
    char separator;
    size_t columns, rows;
    VEC(Cell) cells;
    Arena arena;
} Table;

// What stands before the line of `headings` is skipped.
bool table_parse(const char *file, const char *text, const char *headings, Table *table, Error *error);
void table_free(Table *table);

// The first line that is neither blank nor a comment.
const char *table_start(const char *text);

static inline const Cell *table_cell(const Table *table, size_t row, size_t column) {
    return &table->cells.items[row * table->columns + column];
}

static inline Site table_site(const Table *table, const Cell *cell) {
    return (Site){.file = table->file, .line = cell->line, .column = cell->column};
}

// A cell without the marks that group its digits, and with a decimal point for a decimal comma.
Phrase table_number(const Table *table, const char *cell, bool whole);

// For a file with commas. A spreadsheet takes the result as text, never as a formula.
void text_add_cell(Text *text, const char *cell);

#endif
