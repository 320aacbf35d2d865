#include "validate/measure.h"

typedef struct {
    Time time;
    Activity activity;
    int change;
} Change;

static int compare_changes(const void *left, const void *right) {
    const Change *a = left;
    const Change *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(b->change, a->change);
}

static Figures figures_of(const Script *script, const Journal *journal) {
    VEC(Change) changes = {0};
    Meter meter = {0};
    for (size_t i = 0; i < script->actions.count; i++) {
        const Action *action = &script->actions.items[i];
        const JournalEntry *entry = &journal->entries.items[i];
        if (action->kind == PRIM_WORK || action->kind == PRIM_COMMUNICATE) {
            vec_push(&changes, (Change){entry->begin, action->activity, +1});
            vec_push(&changes, (Change){entry->end, action->activity, -1});
        }
    }
    vec_sort(&changes, compare_changes);
    vec_each (change, &changes) {
        meter_change(&meter, change->activity, change->change, change->time);
    }
    vec_free(&changes);
    return meter.figures;
}

void journal_steps(const Script *script, const Journal *journal, Int64Vec *steps) {
    vec_each (strand, &script->strands) {
        Time begin = 0;
        for (int i = strand->first_action; i != NONE; i = script->actions.items[i].next) {
            if (script->actions.items[i].kind == PRIM_STEP_BEGIN) {
                begin = journal->entries.items[i].begin;
            } else if (script->actions.items[i].kind == PRIM_STEP_END) {
                vec_push(steps, journal->entries.items[i].begin - begin);
            }
        }
    }
}

// The member that took the least time, which is the last to come.
typedef struct {
    const PlannedSide *side; // NULL until there is one.
    int group;
    Time time;
} Quickest;

// A buffered sender ends without the others, so its time says nothing of the transfer.
static void find_quickest(const RunPlan *plan, int rank, const Journal *journal, Quickest *quickest) {
    const Script *script = &plan->ranks[rank].script;
    for (int index = 0; index < (int)script->actions.count; index++) {
        const Action *action = &script->actions.items[index];
        Time time = journal->entries.items[index].end - journal->entries.items[index].begin;
        for (int i = 0; i < action->transfer_count; i++) {
            const PlannedSide *side = &plan_sides(plan, rank, index)[i];
            Quickest *best = &quickest[side->meeting];
            if (!script->transfers.items[action->first_transfer + i].buffered && (!best->side || time < best->time)) {
                *best = (Quickest){side, plan_group(plan, rank, index), time};
            }
        }
    }
}

static void add_operation(Measurement *measurement, const PlannedMeeting *meeting, const Quickest *quickest) {
    const Operation *model = &meeting->model;
    const int64_t traits[] = {(intptr_t)model->site, model->kind, model->bytes, meeting->size};
    size_t index = map_number(&measurement->operation_by_traits, hash_bytes(traits, sizeof traits));
    if (index == measurement->operations.count) {
        vec_push(&measurement->operations,
                 (OperationTime){.operation = *model, .group = quickest->group, .ranks = meeting->size});
    }
    OperationTime *row = &measurement->operations.items[index];
    // A row stands for many operations, which need not share these.
    row->operation.label = row->operation.label == model->label ? model->label : NULL;
    row->operation.peer = row->operation.peer == model->peer ? model->peer : NONE;
    row->count += !measurement->passes.count;
    vec_push(&row->times, quickest->time);
    vec_push(&row->costs, quickest->side->cost);
}

void measurement_add(Measurement *measurement, const RunPlan *plan, const Team *team) {
    TimedPass pass = {.ranks = memory_zeroed(team->world, sizeof(Figures))};
    Quickest *quickest = memory_zeroed(plan->meetings.count + 1, sizeof *quickest);
    for (int rank = 0; rank < team->world; rank++) {
        const Journal *journal = &team->members[rank].journal;
        pass.total = MAX(pass.total, journal->head.total);
        pass.ranks[rank] = figures_of(&plan->ranks[rank].script, journal);
        journal_steps(&plan->ranks[rank].script, journal, &measurement->steps);
        find_quickest(plan, rank, journal, quickest);
    }
    for (size_t i = 0; i < plan->meetings.count; i++) {
        if (quickest[i].side) {
            add_operation(measurement, &plan->meetings.items[i], &quickest[i]);
        }
    }
    vec_push(&measurement->passes, pass);
    free(quickest);
}

static int compare_totals(const void *a, const void *b) {
    return ORDER(((const TimedPass *)a)->total, ((const TimedPass *)b)->total);
}

void measurement_settle(Measurement *measurement) {
    vec_sort(&measurement->passes, compare_totals);
    measurement->typical =
        measurement->passes.count ? &measurement->passes.items[(measurement->passes.count - 1) / 2] : NULL;
    measurement->step = measurement->steps.count ? median_of(&measurement->steps) : NONE;
    vec_each (row, &measurement->operations) {
        row->measured = median_of(&row->times);
        row->predicted = median_of(&row->costs);
    }
}

void measurement_free(Measurement *measurement) {
    vec_each (pass, &measurement->passes) {
        free(pass->ranks);
    }
    vec_each (row, &measurement->operations) {
        vec_free(&row->times);
        vec_free(&row->costs);
    }
    vec_free(&measurement->passes);
    vec_free(&measurement->steps);
    vec_free(&measurement->operations);
    map_free(&measurement->operation_by_traits);
}
