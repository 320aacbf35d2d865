// Prints the rows of a query as they come.
#ifndef LOCKSTEP_CLI_STORE_ROWS_H
#define LOCKSTEP_CLI_STORE_ROWS_H

#include "cli/store/database.h"

// `row` is the statement at its first row, or NULL if it has none.
void print_rows_as_table(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row, bool all);
void print_rows_as_csv(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row);
void print_rows_as_json(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row);

#endif
