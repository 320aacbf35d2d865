// Runs one rank of each kind. Events of one moment then come in another order than in the whole job, so an answer is
// given only where that order decides nothing. It could decide:
//
// - how times are rounded, once a link is full or overlap slows compute;
// - who is blamed for a wait or a timeout, and how a circle or a race is told;
// - where exactly the hosts of a stuck job were paused. That lies between a run whose hosts are never paused and one
//   whose hosts are paused as early as can be, so it decides nothing if those two agree.
#include "analysis/trials/folded.h"

#include "analysis/framework/explain.h"
#include "analysis/standstill/diagnosis.h"
#include "analysis/trials/windows.h"
#include "models/folding/fold.h"

enum { LEAST_WORLD = 32, LEAST_GAIN = 4 };

// Where the fold cannot stand for the job, its workload fails as on bad input. Either is left to a run of all ranks.
static const RunOutcome DECLINED = RUN_BAD_INPUT;

typedef struct {
    RunOutcome outcome;
    FoldedExecution execution;
    Metrics metrics;
    Standstill standstill;
} FoldedRun;

static void run_folded(const Fold *fold, Conditions conditions, EngineOptions options, FoldedRun *run) {
    RaceWatch races = {0};
    Error left_to_the_whole_job;
    folded_execution_init(&run->execution, fold, conditions);
    options.serial_gpu = holds_gpu_work_back(fold->schedule, conditions.resolution);
    options.overlap_slowdown = 1;
    options.gauge = &run->execution.gauge;
    options.find_route = options.untimed ? NULL : fold_route;
    options.route_context = fold;
    if (conditions.shows_buffers) {
        options.races = &races;
        race_watch_init(&races, &run->execution.workload);
    }
    run->outcome =
        engine_run(&run->execution.workload, options, &run->metrics, &run->standstill, &left_to_the_whole_job);
    bool times_out = !options.untimed && run->metrics.timeout.fires_at;
    if (options.gauge->link_was_full || times_out || run->metrics.total >= TIME_MAX || races.found.count) {
        run->outcome = DECLINED;
    }
    if (conditions.shows_buffers) {
        vec_free(&races.found);
        race_watch_free(&races);
    }
}

static void folded_run_free(FoldedRun *run) {
    folded_execution_free(&run->execution);
    metrics_free(&run->metrics);
    standstill_free(&run->standstill);
}

// Until no pause has mattered, if that fits in memory.
static void run_unhindered(const Fold *fold, Conditions conditions, bool follows_path, FoldedRun *run) {
    int far_enough = far_window(fold->kinds.ranks.count);
    for (int window = first_window(fold->kinds.ranks.count);;) {
        run_folded(fold, conditions, (EngineOptions){.window = window, .follows_path = follows_path}, run);
        if ((run->outcome != RUN_STUCK_OR_PAUSED && run->outcome != RUN_PAUSED_TOO_LONG) || window >= far_enough) {
            return;
        }
        window = run->outcome == RUN_STUCK_OR_PAUSED ? far_enough : 2 * window;
        folded_run_free(run);
    }
}

static int count_present(const Gathering *gathering, Presence presence) {
    int count = 0;
    for (int i = 0; i < gathering->size; i++) {
        count += gathering->attendees[i].presence == presence;
    }
    return count;
}

static bool is_faulty(const Gathering *gathering) {
    return gathering_difference(gathering) != NO_DIFFERENCE || count_present(gathering, PRESENCE_NEVER);
}

// The rest of a sequence's faults are echoes of its first, and are not reported.
static IntVec first_faults(const Standstill *standstill) {
    const Gathering *gatherings = standstill->gatherings.items;
    IntVec faults = {0};
    for (int i = 0; i < (int)standstill->gatherings.count; i++) {
        if ((!faults.count || gatherings[vec_last(&faults)].sequence != gatherings[i].sequence) &&
            gatherings[i].kind == MEET_COLLECTIVE && is_faulty(&gatherings[i])) {
            vec_push(&faults, i);
        }
    }
    return faults;
}

static int64_t count_queued_at_faults(const Standstill *standstill) {
    IntVec faults = first_faults(standstill);
    int64_t queued = 0;
    vec_each (fault, &faults) {
        queued += count_present(&standstill->gatherings.items[*fault], PRESENCE_QUEUED);
    }
    vec_free(&faults);
    return queued;
}

// A paused host goes on at half its window. The run that is held to that does a part of what the unhindered one does,
// so it is enough to count.
static bool pauses_decide_nothing(const Fold *fold, Conditions conditions, const FoldedRun *unhindered) {
    int world = fold->schedule->world;
    int window = MAX(first_window(world), far_window(world)) / 2 + 1;
    FoldedRun held;
    run_folded(fold, conditions, (EngineOptions){.window = window, .untimed = true}, &held);
    bool agree = (held.outcome == RUN_STUCK || held.outcome == RUN_STUCK_OR_PAUSED) &&
                 held.execution.gauge.seats_started == unhindered->execution.gauge.seats_started &&
                 count_queued_at_faults(&held.standstill) == count_queued_at_faults(&unhindered->standstill);
    folded_run_free(&held);
    return agree;
}

// A circle of the whole job would show as one here, unless holds were left out.
static bool may_have_circle(Standstill *standstill) {
    bool lacks_holds = false;
    vec_each (gathering, &standstill->gatherings) {
        gathering->explained = is_faulty(gathering);
        for (int i = 0; i < gathering->size; i++) {
            lacks_holds |= gathering->attendees[i].hold_count == SNAPSHOT_HOLDS;
        }
    }
    Circles circles = standstill_circles(standstill);
    bool has_circle = circles.count > 0;
    circles_free(&circles);
    return has_circle || lacks_holds;
}

// Findings go by their time and then by their ranks, which groups of one family do not share.
static bool findings_may_tie(const Fold *fold, const Standstill *standstill, const IntVec *faults) {
    Map family_at = {0};
    bool may_tie = false;
    vec_each (fault, faults) {
        const Gathering *gathering = &standstill->gatherings.items[*fault];
        int family = fold->kinds.family_of_group[fold->whole_groups[gathering->group].items[0]];
        int other = map_get(&family_at, (uint64_t)gathering->since);
        may_tie |= other != NONE && other != family;
        map_put(&family_at, (uint64_t)gathering->since, family);
    }
    map_free(&family_at);
    return may_tie;
}

// Without its holds, which matter only to circles.
static void unfold_gathering(const Fold *fold, const Gathering *folded, int group, Standstill *whole) {
    const Group *own = &fold->schedule->groups.items[group];
    const int *kind_of = fold->kinds.ranks.of;
    int *member_at = arena_new(&whole->arena, int, folded->size); // A root is the only one of its kind.
    Attendee *attendees = arena_new(&whole->arena, Attendee, own->size);
    for (int member = 0; member < own->size; member++) {
        int seat = fold_seat(fold, folded->group, kind_of[own->members[member]]);
        attendees[member] = folded->attendees[seat];
        member_at[seat] = member;
    }
    for (int member = 0; member < own->size; member++) {
        Attendee *attendee = &attendees[member];
        attendee->rank = own->members[member];
        attendee->holds = NULL;
        attendee->hold_count = 0;
        attendee->needs = attendee->needs == NEEDS_ALL ? NEEDS_ALL : member_at[attendee->needs];
        if (attendee->has_operation && attendee->operation.peer != NONE) {
            int seat = fold_seat(fold, folded->group, attendee->operation.peer);
            attendee->operation.peer = own->members[member_at[seat]];
        }
    }
    vec_push(&whole->gatherings, (Gathering){.kind = folded->kind,
                                             .sequence = group,
                                             .group = group,
                                             .number = folded->number,
                                             .since = folded->since,
                                             .attendees = attendees,
                                             .size = own->size});
}

static bool explain_folded(const Fold *fold, Conditions conditions, FoldedRun *run, Report *report) {
    IntVec faults = first_faults(&run->standstill);
    bool is_certain = faults.count && !findings_may_tie(fold, &run->standstill, &faults) &&
                      !may_have_circle(&run->standstill) && pauses_decide_nothing(fold, conditions, run);
    if (is_certain) {
        Standstill whole = {0};
        vec_each (fault, &faults) {
            const Gathering *folded = &run->standstill.gatherings.items[*fault];
            vec_each (group, &fold->whole_groups[folded->group]) {
                unfold_gathering(fold, folded, *group, &whole);
            }
        }
        explain_standstill(&(Diagnosis){fold->schedule, &whole, report});
        standstill_free(&whole);
    }
    vec_free(&faults);
    return is_certain;
}

static bool treats_ranks_alike(const Schedule *schedule, Conditions conditions) {
    return (!schedule->draws_times || (conditions.draws.extremes && !conditions.draws.has_odd)) &&
           (!conditions.witness || !conditions.witness->late.pass) && !conditions.record && !conditions.shows_marks;
}

// Free the fold either way.
static bool find_fold(const Schedule *schedule, Conditions conditions, int most_kinds, Fold *fold) {
    *fold = (Fold){0};
    return treats_ranks_alike(schedule, conditions) && schedule->settings.cluster.overlap_slowdown == 1 &&
           fold_init(fold, schedule, most_kinds);
}

bool fold_for_verdict(const Schedule *schedule, Conditions conditions, Trial *trial) {
    Fold fold;
    bool answered = find_fold(schedule, conditions, schedule->world / LEAST_GAIN, &fold);
    *trial = (Trial){0};
    if (answered) {
        FoldedRun run;
        run_unhindered(&fold, conditions, false, &run);
        if (run.outcome == RUN_FINISHED) {
            *trial = (Trial){.finished = true,
                             .statements = run.execution.statements,
                             .metrics = {.total = run.metrics.total, .largest_buffered = run.metrics.largest_buffered}};
        }
        answered = trial->finished || (run.outcome == RUN_STUCK && !conditions.shows_buffers &&
                                       explain_folded(&fold, conditions, &run, &trial->report));
        if (answered) {
            explain_models(folded_execution_unfold(&run.execution), &trial->report);
        }
        folded_run_free(&run);
    }
    fold_free(&fold);
    return answered;
}

bool trial_for_verdict(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error) {
    return (schedule->world >= LEAST_WORLD && fold_for_verdict(schedule, conditions, trial)) ||
           trial_run(schedule, conditions, trial, error);
}

static bool nobody_waits(const Metrics *metrics) {
    for (int kind = 0; kind < metrics->world; kind++) {
        if (metrics->ranks[kind].waited > 0) {
            return false;
        }
    }
    return true;
}

static Int64Vec copy_of(const Int64Vec *times) {
    Int64Vec copy = {0};
    vec_each (time, times) {
        vec_push(&copy, *time);
    }
    return copy;
}

static void unfold_metrics(const Fold *fold, const Metrics *folded, Metrics *whole) {
    metrics_init(whole, fold->schedule->world);
    whole->total = folded->total;
    whole->longest_operation = folded->longest_operation;
    whole->largest_buffered = folded->largest_buffered;
    whole->worst_cost_grade = folded->worst_cost_grade;
    for (int rank = 0; rank < whole->world; rank++) {
        const RankMetrics *kind = &folded->ranks[fold->kinds.ranks.of[rank]];
        whole->ranks[rank] = *kind;
        whole->ranks[rank].meter.figures.steps = copy_of(&kind->meter.figures.steps);
        whole->ranks[rank].paces = copy_of(&kind->paces);
    }
    vec_each (each, &folded->path) {
        Stretch stretch = *each;
        stretch.group = stretch.group == NONE ? NONE : fold->whole_groups[stretch.group].items[0];
        vec_push(&whole->path, stretch);
    }
}

bool fold_for_figures(const Schedule *schedule, Conditions conditions, bool follows_path, Trial *trial) {
    Fold fold;
    bool answered = find_fold(schedule, conditions, schedule->world / LEAST_GAIN, &fold);
    *trial = (Trial){0};
    if (answered) {
        FoldedRun run;
        run_unhindered(&fold, conditions, follows_path, &run);
        answered = run.outcome == RUN_FINISHED && nobody_waits(&run.metrics);
        if (answered) {
            *trial = (Trial){.finished = true, .statements = run.execution.statements, .weight = 1};
            unfold_metrics(&fold, &run.metrics, &trial->metrics);
            explain_models(folded_execution_unfold(&run.execution), &trial->report);
        }
        folded_run_free(&run);
    }
    fold_free(&fold);
    return answered;
}

bool trial_for_figures(const Schedule *schedule, Conditions conditions, Extras extras, Trial *trial, Error *error) {
    return (schedule->world >= LEAST_WORLD && !extras.chronicle &&
            fold_for_figures(schedule, conditions, extras.follows_path, trial)) ||
           trial_with(schedule, conditions, extras, trial, error);
}
