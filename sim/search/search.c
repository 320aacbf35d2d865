// Steps are taken in waves, on all cores, and their results are merged in a fixed order.
#include "base/parallel.h"
#include "sim/search/graph.h"
#include "sim/search/machine.h"

enum { LARGEST_WAVE = 4096, STEPS_A_WORKER = 32 };

typedef struct {
    State *from; // NULL for the start.
    int edge;

    StepOutcome outcome;
    State *next;
    int64_t work;
} Step;

typedef VEC(Step) Steps;

typedef struct {
    const SearchRequest *request;
    SearchResult *result;
    Interner interner;
    Machine machines[SEARCH_WORKERS];
    StateGraph graph;
    Steps usual;     // With the present number of deviations,
    Steps deviating; // and with one more.
    Steps wave;
    size_t workers;
    int64_t worker_limit;
    int64_t state_bytes;
    int first_gap; // The fewest deviations of a run that was given up.
} Search;

static bool take_steps(void *context, size_t worker, Arena *scratch, Error *error) {
    (void)scratch;
    Search *search = context;
    Machine *machine = &search->machines[worker];
    size_t count = search->wave.count;
    int64_t work_limit = search->worker_limit;
    for (size_t i = worker * count / search->workers; i < (worker + 1) * count / search->workers; i++) {
        Step *step = &search->wave.items[i];
        step->outcome = machine_step(machine, step->from, search->graph.edges.items[step->edge].option, work_limit,
                                     &step->next, error);
        step->work = machine->work;
        work_limit -= step->work;
        if (step->outcome == STEP_BAD_INPUT) {
            return false;
        }
    }
    return true;
}

static double chance_of(const Decision *decision, int option) {
    const Question *question = &decision->question;
    if (decision->kind != STRAND_AT_CHOICE) {
        return 0;
    }
    if (question->chance == 0) {
        return 1.0 / __builtin_popcountll(question->options);
    }
    return option ? question->chance : 1 - question->chance;
}

static void add_state(Search *search, State *state, int reached_by) {
    StateGraph *graph = &search->graph;
    const Question *question = &state->decision.question;
    int vertex = (int)vec_push(&graph->vertices, (Vertex){(int)graph->edges.count, reached_by});
    search->result->ranks_decide |= state->decision.kind != STRAND_AT_CHOICE || question->choice == NONE;
    for (uint64_t options = question->options; options; options &= options - 1) {
        int option = __builtin_ctzll(options);
        int edge = (int)vec_push(&graph->edges,
                                 (StateEdge){vertex, LEADS_UNEXPLORED, option, chance_of(&state->decision, option)});
        Steps *steps = option == question->usual ? &search->usual : &search->deviating;
        // When memory runs short, the runs that have been begun are still followed to their end.
        if (steps == &search->deviating && search->state_bytes > search->request->budget.bytes / 2) {
            search->first_gap = MIN(search->first_gap, search->result->deviations + 1);
            continue;
        }
        vec_push(steps, (Step){.from = state, .edge = edge});
        state->uses++;
    }
    search->state_bytes += (int64_t)state->size;
}

static void release(Search *search, State *state) {
    if (state && --state->uses == 0) {
        search->state_bytes -= (int64_t)state->size;
        free(state);
    }
}

static void merge(Search *search, Step *step) {
    static const int ends[] = {[STEP_FOUND] = LEADS_TO_FAILURE,
                               [STEP_HARMLESS] = LEADS_TO_SUCCESS,
                               [STEP_REDUNDANT] = LEADS_NOWHERE,
                               [STEP_TOO_LONG] = LEADS_UNEXPLORED};
    SearchResult *result = search->result;
    StateGraph *graph = &search->graph;
    int to = step->next ? map_number(&graph->by_hash, step->next->hash) : ends[step->outcome];
    graph->edges.items[step->edge].to = to;
    if (step->next && (size_t)to == graph->vertices.count) {
        step->next->uses = 0;
        add_state(search, step->next, step->edge);
    } else {
        free(step->next);
    }
    if (to == LEADS_TO_FAILURE && !result->failed) {
        result->path = graph_path(graph, step->edge);
    }
    result->failed |= to == LEADS_TO_FAILURE;
    result->succeeded |= to == LEADS_TO_SUCCESS;
    result->work += step->work + 150;
    search->first_gap = to == LEADS_UNEXPLORED ? MIN(search->first_gap, result->deviations) : search->first_gap;
}

static int64_t work_left(const Search *search) {
    const SearchBudget *budget = &search->request->budget;
    const SearchResult *result = search->result;
    int64_t steps = (int64_t)((search->usual.capacity + search->deviating.capacity) * sizeof(Step));
    if (search->state_bytes + (int64_t)(search->interner.bytes + graph_bytes(&search->graph)) + steps > budget->bytes ||
        search->graph.edges.count > INT32_MAX / 2) {
        return 0;
    }
    int64_t allowed = result->succeeded ? budget->work_if_both : budget->work_if_open;
    return (result->failed ? MIN(allowed, budget->work) : budget->work) - result->work;
}

// The latest steps go first: they are nearest to an end, and few states are kept while they are followed there.
static bool run_wave(Search *search, Error *error) {
    const SearchRequest *request = search->request;
    size_t count = MIN(search->usual.count, LARGEST_WAVE);
    search->usual.count -= count;
    search->wave.count = 0;
    for (size_t i = 0; i < count; i++) {
        vec_push(&search->wave, search->usual.items[search->usual.count + i]);
    }
    search->workers = MIN((count + STEPS_A_WORKER - 1) / STEPS_A_WORKER, SEARCH_WORKERS);
    search->worker_limit = MAX(work_left(search) / (int64_t)search->workers, request->budget.work / 64);
    for (size_t worker = 0; worker < search->workers; worker++) {
        if (!search->machines[worker].goal) {
            machine_init(&search->machines[worker], &request->goal,
                         request->make_subject(request->context, (int)worker), &search->interner);
        }
    }
    bool sound = search->workers == 1 ? take_steps(search, 0, NULL, error)
                                      : parallel_for(search->workers, take_steps, search, error);
    vec_each (step, &search->wave) {
        if (sound) {
            merge(search, step);
        } else {
            free(step->next);
        }
        release(search, step->from);
    }
    return sound;
}

static void drop_steps(Search *search, Steps *steps) {
    vec_each (step, steps) {
        release(search, step->from);
    }
    vec_free(steps);
}

bool search_run(const SearchRequest *request, SearchResult *result, Error *error) {
    Search search = {.request = request, .result = result, .first_gap = INT32_MAX};
    bool sound = true;
    *result = (SearchResult){0};
    interner_init(&search.interner);
    vec_push(&search.graph.edges, (StateEdge){.from = NONE, .to = LEADS_UNEXPLORED});
    vec_push(&search.usual, (Step){0});
    while (sound && search.usual.count && work_left(&search) > 0) {
        sound = run_wave(&search, error);
        if (!search.usual.count) {
            Steps spent = search.usual;
            search.usual = search.deviating;
            search.deviating = spent;
            result->deviations++;
        }
        progress_show(request->progress, "searching: %zu states, %.0f%% of the budget", search.graph.vertices.count,
                      100 * (double)result->work / (double)request->budget.work);
    }
    result->complete = !search.usual.count && search.first_gap == INT32_MAX;
    result->deviations = MIN(result->deviations, search.first_gap);
    result->states = (int64_t)search.graph.vertices.count;
    graph_odds(&search.graph, &result->least, &result->most);
    drop_steps(&search, &search.usual);
    drop_steps(&search, &search.deviating);
    for (int worker = 0; worker < SEARCH_WORKERS && search.machines[worker].goal; worker++) {
        machine_free(&search.machines[worker]);
    }
    vec_free(&search.wave);
    graph_free(&search.graph);
    interner_free(&search.interner);
    return sound;
}
