// Whether one point certainly comes before another on every rank. One probing run for each rank that has the
// earlier point counts, at each later point, how many of that rank's are certain to lie before it.
#include "analysis/diagnosis.h"
#include "analysis/passes.h"

enum { STATEMENT_BUDGET = 30 * 1000 * 1000 };

typedef struct {
    int before, after; // Marks.
    int family;        // For a barrier; otherwise NONE.
    const Site *declaration;
} Promise;

typedef struct {
    int overtaken; // The rank that may not have got there yet.
    const Site *before, *after;
    int64_t number; // From 1.
    Ranks early;
} Breach;

static bool in_same_group(const Schedule *schedule, int family, int a, int b) {
    return family == NONE ||
           schedule_membership(schedule, family, a).group == schedule_membership(schedule, family, b).group;
}

static void find_breach(const Schedule *schedule, const Promise *promise, const Metrics *metrics, Breach *breach) {
    VEC(const Site *) earlier = {0};
    int64_t *passed = memory_zeroed(schedule->world, sizeof *passed);
    vec_each (mark, &metrics->marks) {
        if (mark->mark == promise->before) {
            vec_push(&earlier, mark->site);
        }
    }
    vec_each (mark, &metrics->marks) {
        if (mark->mark != promise->after || !in_same_group(schedule, promise->family, mark->rank, breach->overtaken)) {
            continue;
        }
        int64_t number = ++passed[mark->rank];
        if (mark->time >= number || !earlier.items || (size_t)number > earlier.count ||
            (breach->number && number > breach->number)) {
            continue;
        }
        if (number != breach->number) {
            breach->early.count = 0;
            breach->number = number;
            breach->before = earlier.items[number - 1];
            breach->after = mark->site;
        }
        vec_push(&breach->early, mark->rank);
    }
    ranks_tidy(&breach->early);
    vec_free(&earlier);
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

// The first and the last ranks are the likeliest to be special, should the budget run out.
static int rank_to_probe(int turn, int world) {
    return turn % 2 ? world - 1 - turn / 2 : turn / 2;
}

static bool check_promise(const Schedule *schedule, const Promise *promise, int64_t *spent, Report *report,
                          Error *error) {
    Breach breach = {0};
    bool sound = true;
    int turn = 0;
    for (; sound && turn < schedule->world && !breach.number && (turn < 2 || *spent < STATEMENT_BUDGET); turn++) {
        breach.overtaken = rank_to_probe(turn, schedule->world);
        if (promise->family != NONE && schedule_membership(schedule, promise->family, breach.overtaken).group == NONE) {
            continue;
        }
        Trial trial;
        Conditions conditions = {.resolution = PERMISSIVE,
                                 .probe = {true, breach.overtaken, promise->before, promise->after}};
        sound = trial_run(schedule, conditions, &trial, error);
        find_breach(schedule, promise, &trial.metrics, &breach);
        *spent += trial.statements;
        trial_free(&trial);
    }
    if (sound && breach.number) {
        explain_breach(schedule, promise, &breach, report);
    } else if (turn < schedule->world) {
        report->incomplete = true;
        report->verdict = report->verdict == VERDICT_OK ? VERDICT_UNKNOWN : report->verdict;
        report->summary =
            report_text(report, "nothing hangs, but the order of the marks was proved for only %d of %d ranks", turn,
                        schedule->world);
        report->collect = "The proof takes one run for each rank. Check a smaller world, with --set world=N.";
    }
    vec_free(&breach.early);
    return sound;
}

static bool has_barrier_on(const Schedule *schedule, int family) {
    const Program *program = &schedule->programs.items[0];
    for (int i = 0; i < program->count; i++) {
        if (program->statements[i].operation.kind == OP_BARRIER && program->statements[i].family == family) {
            return true;
        }
    }
    return false;
}

bool check_order(const Schedule *schedule, Report *report, Error *error) {
    int64_t spent = 0;
    bool sound = true;
    vec_each (expectation, &schedule->expectations) {
        Promise promise = {expectation->before, expectation->after, NONE, expectation->site};
        sound = sound && check_promise(schedule, &promise, &spent, report, error);
    }
    for (int family = 0; barriers_fall_through(&schedule->settings) && (size_t)family < schedule->families.count;
         family++) {
        Promise promise = {barrier_mark(schedule, family, false), barrier_mark(schedule, family, true), family, NULL};
        sound =
            sound && (!has_barrier_on(schedule, family) || check_promise(schedule, &promise, &spent, report, error));
    }
    return sound;
}
