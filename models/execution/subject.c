// An execution as the search sees it: each rank's state can be saved and restored, and choices are answered.
#include <string.h>

#include "models/execution/cursor.h"

typedef enum { MEASURE, SAVE, RESTORE } Direction;

static int threads_a_rank(const Schedule *schedule) {
    return (int)MAX(schedule->slots.count, 1);
}

static size_t move(Direction direction, char *bytes, size_t offset, void *field, size_t size) {
    if (direction != MEASURE) {
        memcpy(direction == SAVE ? bytes + offset : field, direction == SAVE ? field : bytes + offset, size);
    }
    return offset + size;
}

static size_t move_rank(Execution *execution, int rank, Direction direction, char *bytes) {
    const Schedule *schedule = execution->schedule;
    int threads = threads_a_rank(schedule);
    Cursor *cursor = &execution->cursors[rank * threads];
    size_t size = move(direction, bytes, 0, cursor->handles, schedule->events.count * sizeof(Handle));
    size = move(direction, bytes, size, cursor->destroyed, schedule->families.count);
    size = move(direction, bytes, size, cursor->fault_points, schedule->fault_count * sizeof(int64_t));
    for (int slot = 0; slot < threads; slot++, cursor++) {
        size = move(direction, bytes, size, &cursor->place, sizeof(Place));
        size = move(direction, bytes, size, cursor->loops, schedule->loop_depth * sizeof(Loop));
        size = move(direction, bytes, size, cursor->stored, schedule->stores.count * sizeof(int64_t));
    }
    return size;
}

static void save(void *context, int rank, char *bytes) {
    move_rank(context, rank, SAVE, bytes);
}

static void restore(void *context, int rank, const char *bytes) {
    move_rank(context, rank, RESTORE, (char *)bytes);
}

static Question question(void *context, int thread) {
    const Execution *execution = context;
    const Cursor *cursor = &execution->cursors[thread];
    const Statement *statement = &cursor->program.statements[cursor->place.at];
    Question asked = {.step = execution->conditions.outlook->steps[cursor->place.at],
                      .lock = statement->kind == STMT_LOCK ? statement->name : NONE,
                      .choice = NONE,
                      .statement = cursor->place.at};
    if (!cursor->place.has_turn) {
        Error reported_already;
        choice_question(execution, cursor, &asked, &reported_already);
    }
    return asked;
}

static void answer(void *context, int thread, int option) {
    ((Execution *)context)->cursors[thread].place.answer = option + 1;
}

static Footprint ahead(void *context, int thread, int other) {
    const Execution *execution = context;
    const Cursor *cursor = &execution->cursors[thread];
    int slot = other == NONE ? 0 : execution->cursors[other].slot;
    int name = slot ? execution->schedule->slots.items[slot].name : NONE;
    return outlook_ahead(execution->conditions.outlook, cursor->scope.rank, cursor->place.at, name);
}

Subject execution_subject(Execution *execution) {
    return (Subject){
        &execution->workload, move_rank(execution, 0, MEASURE, NULL), save, restore, question, answer, ahead};
}
