// The primitives behind `thread`, `join` and `lock`, and the turns at which threads interleave.
#include <string.h>

#include "models/execution/cursor.h"

// Python's interpreter lets a thread run for this long before it switches.
static const Time THREAD_HEAD_START = 5 * MILLISECOND;

// The `index`-th slot that has this name, or NONE.
static int slot_named(const Schedule *schedule, int name, int index) {
    for (size_t slot = 1; slot < schedule->slots.count; slot++) {
        if (schedule->slots.items[slot].name == name && index-- == 0) {
            return (int)slot;
        }
    }
    return NONE;
}

// Coming to one is a step of its own, as passing a mark is.
static bool is_leaky_barrier(const Schedule *schedule, const Statement *statement) {
    return statement->operation.kind == OP_BARRIER && barriers_fall_through(&schedule->settings);
}

bool needs_turn(const Execution *execution, const Cursor *cursor, const Statement *statement) {
    int stage = cursor->place.stage;
    switch (statement->kind) {
    case STMT_COMMUNICATE:
    case STMT_BATCH:
        return communication_needs_turn(execution, cursor, statement, stage) ||
               (stage == 0 && is_leaky_barrier(execution->schedule, statement));
    case STMT_DESTROY:
        return stage < 2 * (statement->family == NONE ? (int)execution->schedule->families.count : 1);
    case STMT_JOIN:
        return slot_named(execution->schedule, statement->name, stage) != NONE;
    case STMT_THREAD:
        return stage < 2;
    case STMT_CPU:
        return stage == 0 && statement->formulas->use_count;
    case STMT_STEP:
    case STMT_END_STEP:
    case STMT_UNLOCK:
    case STMT_EXIT:
    case STMT_END_THREAD:
        return false;
    default:
        return stage == 0;
    }
}

// Turns that a witness does not list come after all that it does.
void cursor_turn(const Execution *execution, Cursor *cursor, Primitive *primitive) {
    const Witness *witness = execution->conditions.witness;
    primitive->kind = PRIM_TURN;
    primitive->event = 0;
    if (witness && (size_t)cursor->scope.rank < witness->turns.count) {
        const IntVec *turns = &witness->turns.items[cursor->scope.rank];
        while (cursor->turns_seen < turns->count && turns->items[cursor->turns_seen] != cursor->slot) {
            cursor->turns_seen++;
        }
        primitive->event = (int)cursor->turns_seen + 1;
        cursor->turns_seen += cursor->turns_seen < turns->count;
    }
}

static int next_slot(const Schedule *schedule, Cursor *cursor) {
    int first = 1;
    while (schedule->slots.items[first].start != cursor->place.at) {
        first++;
    }
    int *copy = &main_cursor(cursor)[first].place.next_copy;
    int slot = first + *copy;
    bool has_more =
        (size_t)slot + 1 < schedule->slots.count && schedule->slots.items[slot + 1].start == cursor->place.at;
    *copy = has_more ? *copy + 1 : 0;
    return slot;
}

// A thread starts with its starter's loop variables and stored values.
static void start(const Schedule *schedule, Cursor *cursor, Cursor *started) {
    started->place = (Place){.at = cursor->place.at + 1, .next_copy = started->place.next_copy};
    memcpy(started->loops, cursor->loops, schedule->loop_depth * sizeof(Loop));
    memcpy(started->stored, cursor->stored, schedule->stores.count * sizeof(int64_t));
    cursor->place.started = 0;
}

StageResult thread_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                         Primitive *primitive) {
    const Schedule *schedule = execution->schedule;
    int first_thread = (int)(main_cursor(cursor) - execution->cursors);
    if (statement->kind == STMT_JOIN) {
        int slot = slot_named(schedule, statement->name, stage);
        primitive->kind = PRIM_JOIN;
        primitive->event = first_thread + slot;
        return slot == NONE ? STAGE_OVER : STAGE_YIELDED;
    }
    if (statement->kind == STMT_THREAD && stage < 2) {
        // The slot's earlier thread must have ended.
        cursor->place.started = stage == 0 ? next_slot(schedule, cursor) : cursor->place.started;
        primitive->kind = stage == 0 ? PRIM_JOIN : PRIM_START;
        primitive->event = first_thread + cursor->place.started;
        if (stage == 1) {
            start(schedule, cursor, &execution->cursors[primitive->event]);
        }
        return STAGE_YIELDED;
    }
    // Where ranks are set against each other, a slow one's new thread gets to the locks and the groups first.
    const Draws *draws = &execution->conditions.draws;
    if (statement->kind == STMT_THREAD && stage == 2 && draws->has_odd && goes_slow(draws, cursor->scope.rank, true)) {
        primitive->kind = PRIM_DELAY;
        primitive->duration = THREAD_HEAD_START;
        return STAGE_YIELDED;
    }
    if (stage > 0) {
        return STAGE_OVER;
    }
    primitive->kind = statement->kind == STMT_LOCK ? PRIM_LOCK : PRIM_UNLOCK;
    primitive->event = statement->name;
    uint64_t bit = (uint64_t)1 << statement->name;
    cursor->place.locks = statement->kind == STMT_LOCK ? cursor->place.locks | bit : cursor->place.locks & ~bit;
    return STAGE_YIELDED;
}

bool release_a_lock(Cursor *cursor, Primitive *primitive) {
    uint64_t *locks = &cursor->place.locks;
    if (!*locks) {
        return false;
    }
    primitive->kind = PRIM_UNLOCK;
    primitive->event = __builtin_ctzll(*locks);
    *locks &= *locks - 1;
    return true;
}
