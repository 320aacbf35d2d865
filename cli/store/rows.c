#include "cli/store/rows.h"

#include "cli/json/writer.h"
#include "cli/text/screen.h"
#include "validate/calibration/table.h"
#include <math.h>

enum { GAP = 3, ROWS_SHOWN = 30, ROWS_MEASURED = 1000, WIDEST_CELL = 48 };

static bool is_number(sqlite3_stmt *row, int column) {
    int type = sqlite3_column_type(row, column);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

// NULL for SQL's.
static const char *cell_text(sqlite3_stmt *row, int column, Arena *arena) {
    if (sqlite3_column_type(row, column) != SQLITE_BLOB) {
        const char *text = column_text(row, column);
        return text ? arena_format(arena, "%s", text) : NULL;
    }
    const unsigned char *bytes = sqlite3_column_blob(row, column);
    Text hex = {0};
    for (int i = 0; i < sqlite3_column_bytes(row, column); i++) {
        text_add(&hex, "%02x", bytes[i]);
    }
    return arena_take_text(arena, &hex);
}

typedef struct {
    size_t width;
    bool has_numbers;
} QueryColumn;

typedef struct {
    Screen screen;
    bool all;
    int count;
    QueryColumn *columns;
    NameVec cells;
    Arena arena;
} Grid;

static void add_cell(Grid *grid, int column, const char *text) {
    text = text ? text : "";
    size_t length = 0;
    for (int characters = 0; text[length] && (grid->all || characters < WIDEST_CELL); characters++) {
        size_t step = utf8_length(text + length);
        length += MAX(step, 1);
    }
    text = arena_format(&grid->arena, "%.*s%s", (int)length, text, text[length] ? "..." : "");
    size_t width = printed_width(text);
    grid->columns[column].width = MAX(grid->columns[column].width, width);
    vec_push(&grid->cells, text);
}

static void flush(Grid *grid, Style style_of_first) {
    size_t left = 0;
    for (size_t i = 0; i < grid->cells.count; i++) {
        const QueryColumn *column = &grid->columns[i % grid->count];
        const char *text = grid->cells.items[i];
        if (*text) {
            screen_pad_to(&grid->screen, left + (column->has_numbers ? column->width - printed_width(text) : 0));
            screen_put(&grid->screen, i < (size_t)grid->count ? style_of_first : STYLE_PLAIN, text);
        }
        left += column->width + GAP;
        if ((i + 1) % grid->count == 0) {
            screen_end_line(&grid->screen);
            left = 0;
        }
    }
    grid->cells.count = 0;
    arena_reset(&grid->arena);
}

void print_rows_as_table(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row, bool all) {
    Grid grid = {.screen = screen_for(stdout), .all = all, .count = sqlite3_column_count(statement)};
    grid.columns = memory_zeroed(grid.count, sizeof(QueryColumn));
    for (int column = 0; column < grid.count; column++) {
        add_cell(&grid, column, sqlite3_column_name(statement, column));
    }
    size_t rows = 0;
    for (; row && (all || rows < ROWS_SHOWN) && !ferror(stdout); row = database_next(database, row)) {
        for (int column = 0; column < grid.count; column++) {
            grid.columns[column].has_numbers |= is_number(row, column);
            add_cell(&grid, column, cell_text(row, column, &grid.arena));
        }
        if (++rows % ROWS_MEASURED == 0) {
            flush(&grid, rows == ROWS_MEASURED ? STYLE_DIM : STYLE_PLAIN);
        }
    }
    flush(&grid, rows < ROWS_MEASURED ? STYLE_DIM : STYLE_PLAIN);
    if (row || !rows) {
        screen_wrap(&grid.screen, STYLE_DIM, 0, row ? "and more; --all shows every row" : "no rows");
    }
    free(grid.columns);
    vec_free(&grid.cells);
    arena_free(&grid.arena);
}

static void add_csv_cell(Text *line, int column, const char *text) {
    text_add(line, "%s", column ? "," : "");
    text_add_cell(line, text ? text : "");
}

void print_rows_as_csv(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row) {
    int count = sqlite3_column_count(statement);

    Text line = {0};
    Arena arena = {0};
    for (int column = 0; column < count; column++) {
        add_csv_cell(&line, column, sqlite3_column_name(statement, column));
    }
    puts(text_string(&line));
    for (; row && !ferror(stdout); row = database_next(database, row)) {
        line.count = 0;
        for (int column = 0; column < count; column++) {
            add_csv_cell(&line, column, cell_text(row, column, &arena));
        }
        puts(text_string(&line));
        arena_reset(&arena);
    }
    vec_free(&line);
    arena_free(&arena);
}

static void put_cell(yajl_gen json, sqlite3_stmt *row, int column, Arena *arena) {
    if (!is_number(row, column)) {
        put_string(json, cell_text(row, column, arena));
    } else if (isfinite(sqlite3_column_double(row, column))) {
        const char *number = column_text(row, column);
        yajl_gen_number(json, number, strlen(number));
    } else {
        yajl_gen_null(json);
    }
}

// A join can give two columns one name, and a JSON reader would keep only the last.
static NameVec distinct_names(sqlite3_stmt *statement, Arena *arena) {
    NameVec names = {0};
    Map taken = {0};
    for (int column = 0; column < sqlite3_column_count(statement); column++) {
        const char *name = sqlite3_column_name(statement, column);
        for (int copy = 1; map_number(&taken, hash_bytes(name, strlen(name))) < column; copy++) {
            name = arena_format(arena, "%s:%d", sqlite3_column_name(statement, column), copy);
        }
        vec_push(&names, arena_format(arena, "%s", name));
    }
    map_free(&taken);
    return names;
}

void print_rows_as_json(Database *database, sqlite3_stmt *statement, sqlite3_stmt *row) {
    Arena kept = {0};
    Arena arena = {0};
    NameVec names = distinct_names(statement, &kept);
    yajl_gen json = json_begin(stdout);
    put_strings(key(json, "columns"), &names, NULL);
    yajl_gen_array_open(key(json, "rows"));
    for (; row && !ferror(stdout); row = database_next(database, row)) {
        yajl_gen_map_open(json);
        for (size_t column = 0; column < names.count; column++) {
            put_string(json, names.items[column]);
            put_cell(json, row, (int)column, &arena);
        }
        yajl_gen_map_close(json);
        arena_reset(&arena);
    }
    yajl_gen_array_close(json);
    json_end(json, stdout);
    vec_free(&names);
    arena_free(&kept);
    arena_free(&arena);
}
