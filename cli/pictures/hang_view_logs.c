// What logs tell of each rank's operations: the one that it gave up in, and the watchdog's counters around it.
#include "analysis/logs/diagnosis.h"
#include "cli/pictures/hang_view.h"

typedef struct {
    HangView *hang_view;
    Map group_by_name;
    VEC(const Group *) groups;
} Reading;

// Logs know a group by its name alone.
static const Group *group_named(Reading *reading, const char *name) {
    if (!name) {
        return NULL;
    }
    size_t index = map_number(&reading->group_by_name, (uintptr_t)name);
    if (index == reading->groups.count) {
        vec_push(&reading->groups, arena_copy(&reading->hang_view->arena, &(Group){.name = name}, sizeof(Group)));
    }
    return reading->groups.items[index];
}

static ShownCall told(Reading *reading, const Clue *clue, ShownCallState state, Phrase words) {
    return (ShownCall){.group = group_named(reading, clue->group),
                       .words = arena_format(&reading->hang_view->arena, "%s", words.text),
                       .state = state};
}

static Phrase numbers_text(int64_t first, int64_t last) {
    return first == last ? phrase("operation #%lld", (long long)first)
                         : phrase("operations #%lld to #%lld", (long long)first, (long long)last);
}

// Gives the place of the first that did not finish.
static size_t read_calls(Reading *reading, const Clue *clue, const Site *site, ShownCalls *calls) {
    int64_t reached = clue->completed;
    if (reached > 0) {
        vec_push(calls, told(reading, clue, CALL_DONE, phrase("operations up to #%lld", (long long)reached)));
    }
    size_t at = calls->count;
    if (clue->kind != CLUE_SIGNALLED) {
        if (reached > 0 && clue->sequence > reached + 1) {
            vec_push(calls, told(reading, clue, CALL_UNFINISHED, numbers_text(reached + 1, clue->sequence - 1)));
        }
        vec_push(calls,
                 told(reading, clue, clue->kind == CLUE_ENTERED ? CALL_ISSUED : CALL_UNFINISHED, describe_call(clue)));
        vec_last(calls).number = MAX(clue->sequence, 0);
        vec_last(calls).operation.site = site;
        reached = MAX(reached, clue->sequence);
    }
    if (reached != NONE && clue->enqueued > reached) {
        vec_push(calls, told(reading, clue, CALL_UNFINISHED, numbers_text(reached + 1, clue->enqueued)));
    }
    return at;
}

static const char *ending_of(const RankFacts *account, const Clue *clue) {
    if (account->fault) {
        return account->fault->kind == CLUE_EXITED ? "ended" : "failed for a reason of its own";
    }
    if (!clue) {
        return account->heard ? "its lines name no operation" : "has no line in the logs";
    }
    return clue->enqueued == NONE ? "the logs say no more" : "had issued nothing more in this group";
}

void hang_view_of_logs(HangView *hang_view) {
    Reading reading = {.hang_view = hang_view};
    Report scratch = {0};
    LogDiagnosis logs;
    logs_init(&logs, hang_view->scene->schedule, &scratch);
    for (int rank = 0; rank < logs.world && !logs.ranks_collide; rank++) {
        const RankFacts *account = &logs.accounts[rank];
        const Clue *clue = account->timeout ? account->timeout : account->call ? account->call : account->signal;
        ShownCalls calls = {0};
        size_t at = clue ? read_calls(&reading, clue, account->site, &calls) : 0;
        hang_view_add_rank(hang_view, rank, &calls, at, ending_of(account, clue));
        vec_free(&calls);
    }
    logs_free(&logs);
    report_free(&scratch);
    vec_free(&reading.groups);
    map_free(&reading.group_by_name);
}
