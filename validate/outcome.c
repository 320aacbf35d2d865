// What happened in a pass.
#include "analysis/check/passes.h"
#include "analysis/standstill/diagnosis.h"
#include "validate/validation.h"

const char *outcome_name(Outcome outcome) {
    static const char *const names[] = {"finished", "hang",  "wrong-data", "timeout",   "unreceived", "out-of-order",
                                        "race",     "error", "crash",      "cut-short", "interrupted"};
    return names[outcome];
}

Phrase describe_action(const RunPlan *plan, int rank, int action) {
    const Action *found = plan_action(plan, rank, action);
    switch (found->kind) {
    case PRIM_COMMUNICATE:
        return found->transfer_count > 1
                   ? phrase("a batch of %d messages", found->transfer_count)
                   : describe_operation(&plan_sides(plan, rank, action)->operation,
                                        &plan->schedule->groups.items[plan_group(plan, rank, action)]);
    case PRIM_DELAY:
    case PRIM_WORK:
        return phrase("%s %s", runs_on_host(found) || found->kind == PRIM_DELAY ? "cpu" : "compute",
                      format_time(found->duration).text);
    case PRIM_SYNC_GROUP:
    case PRIM_LEAVE:
        return phrase("destroy");
    case PRIM_JOIN:
        return phrase("a wait for another thread");
    case PRIM_LOCK:
        return phrase("a wait for a lock");
    case PRIM_TURN:
        return phrase("a wait for its turn");
    case PRIM_SET_UP:
        return phrase("a communicator's set-up");
    case PRIM_SYNC_ALL:
        return phrase("the end of the program");
    case PRIM_SYNC_STREAM:
    case PRIM_SYNC_DEVICE:
        return phrase("a wait for the GPU");
    default:
        return phrase("a wait");
    }
}

static bool is_unfinished(const Action *action, const JournalEntry *entry) {
    return (action->kind == PRIM_COMMUNICATE || action->kind == PRIM_LEAVE) && entry->reach != REACH_NONE &&
           entry->reach != REACH_DONE;
}

static FinalPosition standing_of(const Script *script, const Member *member) {
    const Journal *journal = &member->journal;
    FinalPosition standing = {.end = journal->head.finished ? RANK_ENDED : RANK_STOPPED, .stop = NO_STOP, .host = NONE};
    if (!member->answered || journal->entries.count != script->actions.count) {
        standing.end = member->link == NONE ? RANK_DIED : RANK_SILENT;
        return standing;
    }
    for (int i = (int)script->actions.count - 1; i >= 0; i--) {
        const JournalEntry *entry = &journal->entries.items[i];
        if (is_unfinished(&script->actions.items[i], entry)) {
            standing.stop = i;
            standing.reach = entry->reach;
        }
        standing.host = entry->holds_host ? i : standing.host;
    }
    return standing;
}

static void conclude(Validation *validation, Outcome outcome, const char *message) {
    validation->outcome = outcome;
    validation->verdict = outcome == OUTCOME_FINISHED    ? VERDICT_OK
                          : outcome >= OUTCOME_CUT_SHORT ? VERDICT_UNKNOWN
                                                         : VERDICT_FAIL;
    validation->message = message;
}

static const char *describe_place(Validation *validation, int rank, int action) {
    const Site *site = validation->plan.ranks[rank].sites.items[action];
    return arena_format(&validation->arena, "%s%s%s", describe_action(&validation->plan, rank, action).text,
                        site ? " at " : "", site ? describe_site(site).text : "");
}

// One rank's fault brings errors to the others, so those count last.
static int first_faulty_rank(const Team *team) {
    static const int precedence[] = {
        [MISHAP_NONE] = 0, [MISHAP_ERROR] = 1, [MISHAP_TIMEOUT] = 2, [MISHAP_WRONG_DATA] = 3, [MISHAP_SIGNAL] = 4};
    int first = NONE;
    int highest = 0;
    for (int rank = 0; rank < team->world; rank++) {
        const Member *member = &team->members[rank];
        if (member->answered && precedence[member->journal.head.fault.kind] > highest) {
            highest = precedence[member->journal.head.fault.kind];
            first = rank;
        }
    }
    return first;
}

static void judge_fault(Validation *validation) {
    Arena *arena = &validation->arena;
    int rank = first_faulty_rank(&validation->team);
    if (rank == NONE) {
        conclude(validation, OUTCOME_ERROR, "a rank reported a fault, and then fell silent");
        return;
    }
    const Mishap *fault = &validation->team.members[rank].journal.head.fault;
    const char *place = fault->action == NONE ? NULL : describe_place(validation, rank, fault->action);
    if (fault->kind == MISHAP_WRONG_DATA) {
        conclude(validation, OUTCOME_WRONG_DATA,
                 arena_format(arena, "data was mixed up: rank %d received what belongs to another operation in %s",
                              rank, place));
    } else if (fault->kind == MISHAP_TIMEOUT) {
        conclude(validation, OUTCOME_TIMEOUT,
                 arena_format(arena, "rank %d's watchdog fired after %s in %s", rank,
                              format_time(plan_action(&validation->plan, rank, fault->action)->timeout).text, place));
    } else if (fault->kind == MISHAP_SIGNAL) {
        conclude(validation, OUTCOME_INTERRUPTED, arena_format(arena, "rank %d got a signal (%s)", rank, fault->text));
    } else {
        conclude(
            validation, OUTCOME_ERROR,
            arena_format(arena, "rank %d failed%s%s: %s", rank, place ? " in " : "", place ? place : "", fault->text));
    }
}

static void judge_deaths(Validation *validation) {
    Ranks dead = {0};
    for (int rank = 0; rank < validation->team.world; rank++) {
        if (validation->standings[rank].end == RANK_DIED) {
            vec_push(&dead, rank);
        }
    }
    conclude(validation, OUTCOME_CRASH, arena_format(&validation->arena, "%s died", ranks_phrase(&dead).text));
    vec_free(&dead);
}

// Machines' clocks are compared by the start of the pass, which is not quite the same moment on all.
static void list_marks(const Validation *validation, int overtaken, Metrics *metrics) {
    const Time doubt = 50 * MILLISECOND;
    const Team *team = &validation->team;
    metrics->marks.count = 0;
    for (int rank = 0; rank < team->world; rank++) {
        const Journal *journal = &team->members[rank].journal;
        const RankPlan *own = &validation->plan.ranks[rank];
        Time start = team->hosts == 1 ? journal->head.start : rank == overtaken ? 0 : doubt;
        for (size_t i = 0; i < journal->entries.count; i++) {
            const Action *action = &own->script.actions.items[i];
            if (action->kind == PRIM_MARK) {
                vec_push(&metrics->marks, (MarkPassed){rank, action->object, start + journal->entries.items[i].end,
                                                       own->sites.items[i]});
            }
        }
    }
}

static void judge_order(Validation *validation) {
    const Schedule *schedule = &validation->schedule;
    bool promised = schedule->expectations.count || barriers_fall_through(&schedule->settings);
    Metrics metrics = {0};
    Report report = {0};
    for (int rank = 0; promised && !report.findings.count && rank < schedule->world; rank++) {
        list_marks(validation, rank, &metrics);
        explain_overtaking(schedule, &metrics, rank, &report);
    }
    if (report.findings.count) {
        conclude(validation, OUTCOME_OUT_OF_ORDER,
                 arena_format(&validation->arena, "the run showed that %s", report.findings.items[0].message));
    }
    report_free(&report);
    vec_free(&metrics.marks);
}

// Every rank has ended, and none got wrong data. So what lacks a side was buffered and never taken, and sides that
// differ in their kind or their root have all only sent. NULL if there is no such operation.
static const Operation *find_unreceived(const RunPlan *plan) {
    vec_each (meeting, &plan->meetings) {
        if (meeting->sides < meeting->size) {
            return &meeting->model;
        }
    }
    // Threads may have paired the sides otherwise than the plan has.
    for (int rank = 0; !plan->has_threads && rank < plan->schedule->world; rank++) {
        vec_each (side, &plan->ranks[rank].sides) {
            Difference difference = operation_difference(&plan->meetings.items[side->meeting].model, &side->operation);
            if (difference != NO_DIFFERENCE && !needs_everyone(side->operation.kind)) {
                return &side->operation;
            }
        }
    }
    return NULL;
}

static void judge_finish(Validation *validation) {
    const Operation *lost = find_unreceived(&validation->plan);
    conclude(validation, OUTCOME_FINISHED, "the run finished, and all data arrived where it belongs");
    judge_order(validation);
    if (lost) {
        conclude(validation, OUTCOME_UNRECEIVED,
                 arena_format(&validation->arena, "all ranks ended, but the %s%s%s was never received",
                              op_info(lost->kind)->name, lost->site ? " at " : "",
                              lost->site ? describe_site(lost->site).text : ""));
    }
}

static void judge_deadline(Validation *validation, Ending ending) {
    Phrase deadline = format_time(validation->deadline);
    // A long kernel shows no movement, and a deadline that the user set may be too short to tell it from a hang.
    if (ending == ENDING_CUT_SHORT || validation->deadline < 2 * validation->forecast.longest) {
        conclude(validation, OUTCOME_CUT_SHORT,
                 arena_format(
                     &validation->arena,
                     "the deadline of %s came too early to tell a hang from work; raise --deadline, or leave it out",
                     deadline.text));
    } else {
        conclude(validation, OUTCOME_HANG,
                 arena_format(&validation->arena, "the run hung, and was ended at its deadline of %s", deadline.text));
    }
}

void judge_outcome(Validation *validation, Ending ending, ScriptPassKind pass) {
    bool deaths = false;
    for (int rank = 0; rank < validation->team.world; rank++) {
        validation->standings[rank] =
            standing_of(&validation->plan.ranks[rank].script, &validation->team.members[rank]);
        deaths |= validation->standings[rank].end == RANK_DIED;
    }
    // A launcher answers a death with signals for the others, and NCCL with errors, and those may be noticed first.
    if (deaths && ending != ENDING_STANDSTILL && ending != ENDING_CUT_SHORT) {
        judge_deaths(validation);
    } else if (ending == ENDING_INTERRUPTED) {
        conclude(validation, OUTCOME_INTERRUPTED, "the run was interrupted");
    } else if (ending == ENDING_FAULT) {
        judge_fault(validation);
    } else if (ending == ENDING_FINISHED) {
        judge_finish(validation);
    } else {
        judge_deadline(validation, ending);
    }
    const char *race =
        validation->race && pass == PASS_TIMED && validation->verdict == VERDICT_OK ? observed_race(validation) : NULL;
    if (race) {
        conclude(validation, OUTCOME_RACE, race);
    } else if (pass != PASS_CHECKED && validation->verdict == VERDICT_FAIL) {
        vec_push(&validation->notes,
                 "The first pass finished soundly. This happened in a later one, which was being timed.");
    }
}
