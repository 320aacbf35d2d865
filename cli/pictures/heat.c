// The heat map: for each rank and each step (or stretch of time), how long it held others up, waited, and computed.
#include "cli/pictures/drawings.h"

enum { MOST_COLUMNS = 4096, MOST_ROWS = 48, MOST_CELLS = 96 * 1024, STRETCHES = 16 };

typedef enum { HEAT_LATE, HEAT_WAITING, HEAT_COMPUTE, HEATS } Heat;

typedef struct {
    const Scene *scene;
    int ranks_per_column, columns;
    int steps, steps_per_row, rows; // Without steps, the rows divide the run evenly.
    Time *cells;                    // By heat, rank and row.
} Grid;

static int divide_up(int a, int b) {
    return (a + b - 1) / b;
}

static Grid grid_for(const Scene *scene) {
    int world = scene->schedule->world;
    Grid grid = {.scene = scene, .ranks_per_column = divide_up(world, MOST_COLUMNS)};
    grid.columns = divide_up(world, grid.ranks_per_column);
    vec_each (span, &scene->spans) {
        grid.steps = span->kind != SPAN_STEP && span->end != NONE ? MAX(grid.steps, span->step) : grid.steps;
    }
    int most_rows = MAX(MIN(MOST_ROWS, MOST_CELLS / world), 1);
    grid.steps_per_row = divide_up(grid.steps, most_rows);
    grid.rows = grid.steps ? divide_up(grid.steps, grid.steps_per_row) : MIN(STRETCHES, most_rows);
    grid.cells = memory_zeroed((size_t)HEATS * world * grid.rows, sizeof(Time));
    return grid;
}

static Time *cell_at(const Grid *grid, Heat heat, int rank, int row) {
    return &grid->cells[((size_t)heat * grid->scene->schedule->world + rank) * grid->rows + row];
}

static void add_time(const Grid *grid, Heat heat, int rank, const Span *span, Time from, Time to) {
    if (grid->steps && span->step) {
        Time *cell = cell_at(grid, heat, rank, (span->step - 1) / grid->steps_per_row);
        *cell = time_add(*cell, to - from);
    }
    Time length = grid->scene->last_change / grid->rows + 1;
    for (Time row = from / length; !grid->steps && row * length < to; row++) {
        Time *cell = cell_at(grid, heat, rank, (int)row);
        *cell = time_add(*cell, MIN(to, (row + 1) * length) - MAX(from, row * length));
    }
}

// The last to come to an operation is charged once, with the longest wait for it, whatever the group's size.
static void fill(const Grid *grid) {
    const Scene *scene = grid->scene;
    const Span **longest = memory_zeroed(scene->meetings + 1, sizeof(const Span *));
    vec_each (span, &scene->spans) {
        if (span->end == NONE || span->released == NONE) {
            continue;
        }
        if (span->kind == SPAN_COMPUTE) {
            add_time(grid, HEAT_COMPUTE, span->rank, span, span->start, span->end);
        } else if (span->kind == SPAN_OPERATION && span->awaited != NONE) {
            const Span *other = longest[span->meeting];
            add_time(grid, HEAT_WAITING, span->rank, span, span->start, span->released);
            longest[span->meeting] =
                other && other->released - other->start >= span->released - span->start ? other : span;
        }
    }
    for (int64_t meeting = 1; meeting <= scene->meetings; meeting++) {
        const Span *span = longest[meeting];
        if (span) {
            add_time(grid, HEAT_LATE, span->awaited, span, span->start, span->released);
        }
    }
    free((void *)longest);
}

// In whole microseconds, column after column. One that has several ranks shows the largest.
static void put_cells(yajl_gen json, const Grid *grid, Heat heat) {
    int world = grid->scene->schedule->world;
    yajl_gen_array_open(json);
    for (int first = 0; first < world; first += grid->ranks_per_column) {
        for (int row = 0; row < grid->rows; row++) {
            Time most = 0;
            for (int rank = first; rank < MIN(first + grid->ranks_per_column, world); rank++) {
                most = MAX(most, *cell_at(grid, heat, rank, row));
            }
            yajl_gen_integer(json, most / MICROSECOND);
        }
    }
    yajl_gen_array_close(json);
}

void put_heat(yajl_gen json, const Scene *scene) {
    Grid grid = grid_for(scene);
    fill(&grid);
    yajl_gen_map_open(json);
    yajl_gen_integer(key(json, "world"), scene->schedule->world);
    yajl_gen_integer(key(json, "columns"), grid.columns);
    yajl_gen_integer(key(json, "ranks_per_column"), grid.ranks_per_column);
    yajl_gen_integer(key(json, "rows"), grid.rows);
    yajl_gen_integer(key(json, "steps"), grid.steps);
    yajl_gen_integer(key(json, "steps_per_row"), grid.steps_per_row);
    put_time(key(json, "total_us"), scene->last_change);
    if (!scene->schedule->hides_waiting) {
        put_cells(key(json, "late_us"), &grid, HEAT_LATE);
        put_cells(key(json, "waiting_us"), &grid, HEAT_WAITING);
    }
    put_cells(key(json, "compute_us"), &grid, HEAT_COMPUTE);
    yajl_gen_map_close(json);
    free(grid.cells);
}
