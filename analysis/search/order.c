// Whether one point certainly comes before another on every rank. For each rank that has the earlier point, a search
// lets it be late there, and sees whether anybody passes the later one meanwhile.
#include "analysis/search/explore.h"
#include "analysis/standstill/diagnosis.h"

typedef struct {
    int before, after; // Marks.
    int family;        // For a barrier; otherwise NONE.
    const Site *declaration;
} Promise;

typedef VEC(Promise) Promises;

typedef struct {
    int overtaken;
    const Site *before, *after;
    int64_t number; // From 1.
    Ranks early;
} Breach;

static bool has_barrier_on(const Schedule *schedule, int family) {
    const Program *program = &schedule->programs.items[0];
    for (int i = 0; i < program->count; i++) {
        if (program->statements[i].operation.kind == OP_BARRIER && program->statements[i].family == family) {
            return true;
        }
    }
    return false;
}

static Promises promises_of(const Schedule *schedule) {
    Promises promises = {0};
    vec_each (expectation, &schedule->expectations) {
        vec_push(&promises, (Promise){expectation->before, expectation->after, NONE, expectation->site});
    }
    for (int family = 0; barriers_fall_through(&schedule->settings) && (size_t)family < schedule->families.count;
         family++) {
        if (has_barrier_on(schedule, family)) {
            vec_push(&promises, (Promise){barrier_mark(schedule, family, false), barrier_mark(schedule, family, true),
                                          family, NULL});
        }
    }
    return promises;
}

static int group_in(const Schedule *schedule, const Promise *promise, int rank) {
    return promise->family == NONE ? NONE : schedule_membership(schedule, promise->family, rank).group;
}

static int compare_passes(const void *left, const void *right) {
    const MarkPassed *a = left;
    const MarkPassed *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->rank, b->rank);
}

static void find_breach(const Schedule *schedule, const Promise *promise, const Metrics *metrics, Breach *breach) {
    VEC(MarkPassed) earlier = {0};
    VEC(MarkPassed) later = {0};
    int64_t *passed = memory_zeroed(schedule->world, sizeof *passed);
    vec_each (mark, &metrics->marks) {
        if (mark->mark == promise->before && mark->rank == breach->overtaken) {
            vec_push(&earlier, *mark);
        } else if (mark->mark == promise->after &&
                   group_in(schedule, promise, mark->rank) == group_in(schedule, promise, breach->overtaken)) {
            vec_push(&later, *mark);
        }
    }
    vec_sort(&earlier, compare_passes);
    vec_sort(&later, compare_passes);
    vec_each (mark, &later) {
        int64_t number = ++passed[mark->rank];
        if (!earlier.items || (size_t)number > earlier.count || mark->time >= earlier.items[number - 1].time ||
            (breach->number && number != breach->number)) {
            continue;
        }
        breach->number = number;
        breach->before = earlier.items[number - 1].site;
        breach->after = breach->after ? breach->after : mark->site;
        vec_push(&breach->early, mark->rank);
    }
    ranks_tidy(&breach->early);
    vec_free(&earlier);
    vec_free(&later);
    free(passed);
}

static void explain_breach(const Schedule *schedule, const Promise *promise, const Breach *breach, Report *report) {
    Finding *finding = report_add(report, FINDING_ORDER, TIME_MAX);
    bool barrier = promise->family != NONE;
    Phrase before = barrier ? phrase("the barrier") : phrase("mark %s", schedule->marks.items[promise->before]);
    Phrase after = barrier ? before : phrase("mark %s", schedule->marks.items[promise->after]);
    finding->group = barrier ? schedule->families.items[promise->family].name : NULL;
    finding->heading = barrier
                           ? report_text(report, "Barrier #%lld on group %s", (long long)breach->number, finding->group)
                           : report_text(report, "Pass #%lld of the marks that line %d orders",
                                         (long long)breach->number, promise->declaration->line);
    ranks_add_all(&finding->waiting, &breach->early);
    vec_push(&finding->absent, breach->overtaken);
    vec_each (rank, &breach->early) {
        finding_add_row(report, finding, *rank, phrase("can pass %s", after.text).text, breach->after);
    }
    finding_add_row(report, finding, breach->overtaken, phrase("still before %s", before.text).text, breach->before);
    finding->message =
        report_text(report, "%s can pass %s before rank %d has reached %s", ranks_phrase(&breach->early).text,
                    after.text, breach->overtaken, barrier ? "it" : before.text);
    finding->open_point = "which rank gets there first";
    finding->advice =
        "Put a barrier between the two points. A collective on NCCL does not hold the host unless a sync follows it.";
    if (!barrier && breach->early.count == 1 && breach->early.items[0] == breach->overtaken) {
        finding->message =
            report_text(report, "rank %d passes %s before its own %s", breach->overtaken, after.text, before.text);
        finding->open_point = NULL;
        finding->advice = "Swap the two in that rank's program.";
    } else if (barriers_fall_through(&schedule->settings)) {
        finding->setting = "set_device=yes";
        finding->advice =
            "In PyTorch 2.3 and 2.4 a barrier waits on the current device, which is GPU 0 unless it was set. "
            "Call torch.cuda.set_device(local_rank) before init_process_group, or use 2.5 or later.";
    }
    report_may_fail(report);
}

static void explain_if_broken(const Schedule *schedule, const Promise *promise, const Metrics *metrics, int overtaken,
                              Report *report) {
    Breach breach = {.overtaken = overtaken};
    find_breach(schedule, promise, metrics, &breach);
    if (breach.number) {
        explain_breach(schedule, promise, &breach, report);
    }
    vec_free(&breach.early);
}

void explain_overtaking(const Schedule *schedule, const Metrics *metrics, int overtaken, Report *report) {
    Promises promises = promises_of(schedule);
    vec_each (promise, &promises) {
        explain_if_broken(schedule, promise, metrics, overtaken, report);
    }
    vec_free(&promises);
}

// The rank is late by as long as it takes for the others to overtake it, with room for a real run's jitter.
static bool replay_breach(Check *check, const Promise *promise, int rank, Exploration *exploration) {
    Witness *witness = &exploration->witness;
    Report *report = check->report;
    size_t known = report->findings.count;
    bool sound = true;
    witness->late = (Lateness){rank, promise->before, exploration->trace.late_pass, SECOND};
    for (; sound && witness->late.delay < TIME_MAX / 64; witness->late.delay *= 8) {
        Conditions conditions = conditions_of(witness);
        Trial trial;
        conditions.shows_marks = true;
        sound = trial_run(check->schedule, conditions, &trial, check->error);
        explain_if_broken(check->schedule, promise, &trial.metrics, rank, report);
        trial_free(&trial);
        if (report->findings.count > known) {
            tell_story(check->schedule, witness, &exploration->trace, report, known);
            break;
        }
    }
    return sound;
}

// The first and the last ranks are the likeliest to be special, should the budget run out.
static int rank_to_try(int turn, int world) {
    return turn % 2 ? world - 1 - turn / 2 : turn / 2;
}

static bool check_promise(Explorer *explorer, const Promise *promise, const int *kin) {
    Check *check = explorer->check;
    const Schedule *schedule = check->schedule;
    bool sound = true;
    bool broken = false;
    size_t known = check->report->findings.count;
    int proved = 0;
    int *tried = memory_zeroed(schedule->world, sizeof *tried); // By kin: 1 if it holds, and NONE if that is not known.
    for (int turn = 0; sound && !broken && turn < schedule->world; turn++) {
        int rank = kin[rank_to_try(turn, schedule->world)];
        Goal goal = {.sought = SEEK_OVERTAKING,
                     .rank = rank,
                     .before = promise->before,
                     .after = promise->after,
                     .group = group_in(schedule, promise, rank)};
        if (promise->family != NONE && goal.group == NONE) {
            tried[rank] = 1;
        } else if (!tried[rank] && (turn < 2 || check->work_left > 0)) {
            Exploration exploration;
            sound = explore(explorer, goal, CAST_OF_FEW, &exploration);
            sound = sound && (!exploration.search.failed || replay_breach(check, promise, rank, &exploration));
            broken = check->report->findings.count > known;
            tried[rank] = exploration.search.complete && !exploration.search.failed ? 1 : NONE;
            exploration_free(&exploration);
        }
        proved += tried[rank] == 1;
    }
    if (sound && !broken && proved < schedule->world) {
        report_cut_short(check, "a rank that overtakes another",
                         phrase("the order of the marks was proved for %d of %d ranks", proved, schedule->world).text);
    }
    free(tried);
    return sound;
}

bool check_order(Check *check) {
    Promises promises = promises_of(check->schedule);
    if (!promises.count) {
        return true;
    }
    Explorer explorer;
    bool sound = true;
    explorer_init(&explorer, check, check->schedule, PERMISSIVE, SEEK_OVERTAKING);
    explorer.kin = interchangeable_ranks(check->schedule, false);
    vec_each (promise, &promises) {
        sound = sound && check_promise(&explorer, promise, explorer.kin);
    }
    explorer_free(&explorer);
    vec_free(&promises);
    return sound;
}
