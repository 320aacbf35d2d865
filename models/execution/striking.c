// How an injected fault changes a cursor's way.
#include "models/execution/cursor.h"
#include "models/faults.h"

// A recording's threads still signal each other, so that none waits for one that is gone.
static void die(Cursor *cursor) {
    int *at = &cursor->place.at;
    while (*at < cursor->program.count && cursor->program.statements[*at].kind != STMT_SIGNAL) {
        ++*at;
    }
}

void cursor_meet_faults(const Execution *execution, Cursor *cursor, Time *delay) {
    const Schedule *schedule = execution->schedule;
    const Statement *statement = &cursor->program.statements[cursor->place.at];
    bool dead = false;
    bool skips = false;
    for (int i = 0; i < schedule->fault_count; i++) {
        const Fault *fault = &schedule->faults[i];
        int64_t *seen = &cursor->fault_points[i];
        if (!fault_strikes(fault, cursor->scope.rank)) {
            continue;
        }
        *seen += *seen < fault->count && fault_counts(fault, statement);
        if (*seen == fault->count && (fault->kind != FAULT_SKIP || is_operation(statement))) {
            ++*seen;
            skips |= fault->kind == FAULT_SKIP;
            *delay = time_add(*delay, fault->delay);
        }
        dead |= fault->kind == FAULT_KILL && *seen > fault->count;
    }
    if (dead) {
        die(cursor);
    } else if (skips) {
        cursor_pass(cursor, statement);
    }
}

static bool walk(Execution *execution, int thread, const int64_t *seen, int64_t goal, Error *error) {
    Primitive primitive = {.kind = PRIM_DELAY};
    while (primitive.kind != PRIM_END && *seen <= goal) {
        if (!execution->workload.next(execution, thread, &primitive, error) ||
            (primitive.kind == PRIM_START && !walk(execution, primitive.event, seen, goal, error))) {
            return false;
        }
    }
    return true;
}

bool fault_is_reached(const Schedule *schedule, int index, Draws draws, bool *reached, int64_t *points, Error *error) {
    const Fault *fault = &schedule->faults[index];
    Execution execution;
    bool sound = true;
    execution_init(&execution, schedule, (Conditions){.resolution = MOST_LIKELY, .draws = draws});
    for (size_t thread = 0; sound && thread < schedule->threads.count; thread++) {
        const ThreadInfo *info = &schedule->threads.items[thread];
        if (info->rank == fault->first_rank && !info->dormant) {
            const int64_t *seen = &execution.cursors[thread].fault_points[index];
            sound = walk(&execution, (int)thread, seen, fault->count, error);
            *points = *seen;
        }
    }
    *reached = *points > fault->count;
    execution_free(&execution);
    return sound;
}
