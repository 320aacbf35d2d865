#include "analysis/search/explore.h"

// With the usual budget: a few seconds of one core, and this much memory.
#define USUAL_WORK 3e9
#define USUAL_BYTES (512.0 * MIB)

static int64_t scaled(const CheckRequest *request, double usual) {
    return (int64_t)MIN(usual * (request->budget > 0 ? request->budget : 1), 1e18);
}

int64_t search_budget(const CheckRequest *request) {
    return scaled(request, USUAL_WORK);
}

void explorer_init(Explorer *explorer, Check *check, const Schedule *schedule, Resolution resolution, Sought sought) {
    Focus focus = {holds_gpu_work_back(schedule, resolution), sought == SEEK_RACE, sought == SEEK_OVERTAKING};
    *explorer = (Explorer){.check = check, .schedule = schedule, .resolution = resolution};
    outlook_init(&explorer->outlook, schedule, focus);
    explorer->conditions = slowest(resolution);
    explorer->conditions.outlook = &explorer->outlook;
    explorer->conditions.shows_buffers = focus.races;
    explorer->conditions.shows_marks = focus.marks;
}

void explorer_free(Explorer *explorer) {
    for (int worker = 0; worker < SEARCH_WORKERS && explorer->executions[worker]; worker++) {
        execution_free(explorer->executions[worker]);
        free(explorer->executions[worker]);
    }
    outlook_free(&explorer->outlook);
    free(explorer->kin);
}

bool explorer_has_work(const Explorer *explorer) {
    return explorer->schedule->slots.count || explorer->outlook.has_choices;
}

static Subject make_subject(void *context, int worker) {
    Explorer *explorer = context;
    Execution **execution = &explorer->executions[worker];
    if (!*execution) {
        *execution = memory_zeroed(1, sizeof **execution);
        execution_init(*execution, explorer->schedule, explorer->conditions);
    }
    return execution_subject(*execution);
}

static bool retrace(const Explorer *explorer, const Goal *goal, Exploration *exploration) {
    Witness *witness = &exploration->witness;
    Conditions conditions = explorer->conditions;
    Execution execution;
    *witness = (Witness){.resolution = explorer->resolution, .times = conditions.draws};
    conditions.record = witness;
    execution_init(&execution, explorer->schedule, conditions);
    bool sound = search_retrace(goal, execution_subject(&execution), &exploration->search.path, &exploration->trace,
                                explorer->check->error);
    vec_each (turn, &exploration->trace.turns) {
        witness_add_turn(witness, turn->rank, turn->thread);
    }
    if (goal->cast.size == CAST_OF_FEW) {
        copy_to_all_ranks(explorer, goal, exploration);
    }
    execution_free(&execution);
    return sound;
}

static SearchBudget budget_for(const Explorer *explorer, Sought sought) {
    const Check *check = explorer->check;
    int64_t whole = search_budget(&check->request);
    // Only the odds and a `fail` need more than the first failure.
    bool goes_on = sought == SEEK_HANG && !check->request.verdict_only && !explorer->outlook.waits_most;
    SearchBudget budget = {.work = MAX(check->work_left, whole / 30),
                           .work_if_open = goes_on ? whole / 3 : 0,
                           .work_if_both = goes_on ? whole / (explorer->outlook.has_choices ? 10 : 100) : 0,
                           .bytes = MAX(scaled(&check->request, USUAL_BYTES), 64 * MIB)};
    budget.work_if_open = explorer->knows_success ? budget.work_if_both : budget.work_if_open;
    budget.work = explorer->knows_failure ? MIN(budget.work, budget.work_if_open) : budget.work;
    return budget;
}

bool explore(Explorer *explorer, Goal goal, SearchedRanksSize size, Exploration *exploration) {
    Check *check = explorer->check;
    explorer->kin = explorer->kin ? explorer->kin : interchangeable_ranks(explorer->schedule, false);
    goal.kin = explorer->kin;
    goal.cast = cast_of(size, explorer->schedule->world, goal.kin, goal.sought == SEEK_HANG ? NONE : goal.rank);
    goal.serial_gpu = holds_gpu_work_back(explorer->schedule, explorer->resolution);
    SearchRequest request = {.goal = goal,
                             .budget = budget_for(explorer, goal.sought),
                             .context = explorer,
                             .make_subject = make_subject,
                             .progress = check->request.progress};
    *exploration = (Exploration){.of_all = goal.cast.size == CAST_OF_ALL};
    bool sound = search_run(&request, &exploration->search, check->error);
    check->work_left -= exploration->search.work;
    check->states += exploration->search.states;
    sound = sound && (!exploration->search.failed || retrace(explorer, &goal, exploration));
    vec_free(&goal.cast.ranks);
    return sound;
}

void exploration_free(Exploration *exploration) {
    vec_free(&exploration->search.path);
    vec_free(&exploration->trace.turns);
    witness_free(&exploration->witness);
}

void report_cut_short(Check *check, const char *what, const char *covered) {
    Report *report = check->report;
    double budget = check->request.budget > 0 ? check->request.budget : 1;
    const char *summary = report_text(report, "the search for %s ran out of its budget; %s", what, covered);
    report->incomplete = true;
    if (report->verdict != VERDICT_OK) {
        report_note(report, "There may be more: %s. --budget %g goes further.", summary, 10 * budget);
        return;
    }
    report->verdict = VERDICT_UNKNOWN;
    report->summary = summary;
    report->collect = report_text(report,
                                  "Search further with --budget %g, or check the same job with fewer ranks (--set "
                                  "world=N) or fewer iterations.",
                                  10 * budget);
}

Phrase search_coverage(const SearchResult *search) {
    if (search->deviations < 2) {
        return phrase("it found none in %lld states, %s the run in which everything goes the usual way",
                      (long long)search->states, search->deviations ? "among them" : "and did not finish");
    }
    return phrase("it found none in %lld states, which cover every run with up to %d unusual %s",
                  (long long)search->states, search->deviations - 1,
                  search->deviations == 2 ? "choice or order" : "choices or orders");
}
