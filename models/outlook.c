#include "models/outlook.h"

#include "models/rules.h"

// Past this, ranks are not told apart.
enum { MOST_FOOTPRINTS = 4 * 1000 * 1000 };

// A family has three channels, since on Gloo sends, receives and collectives have no order among them.
typedef enum { THE_GPU, A_STREAM, A_CHANNEL, AN_EVENT, A_LOCK, A_THREAD, A_MARK, A_BUFFER, SHARED_KINDS } Shared;
enum { CHANNELS = 3 };

typedef struct {
    const Schedule *schedule;
    const Statement *statements;
    Focus focus;
    size_t first_bit[SHARED_KINDS];
    bool *family_on_host;
    bool *handle_on_gpu, *handle_has_barrier;
    bool queues_differ; // Some GPU work is not behind all the earlier anyway.
} ProgramScan;

static uint64_t bit_of(const ProgramScan *survey, Shared kind, int index) {
    return (uint64_t)1 << (survey->first_bit[kind] + index) % 64;
}

static bool communicates(const Statement *statement) {
    return statement->kind == STMT_COMMUNICATE || statement->kind == STMT_BATCH;
}

static ProgramScan survey_of(const Schedule *schedule, Focus focus, Arena *arena) {
    const Program *program = &schedule->programs.items[0];
    ProgramScan survey = {.schedule = schedule,
                          .statements = program->statements,
                          .focus = focus,
                          .family_on_host = arena_new(arena, bool, schedule->families.count),
                          .handle_on_gpu = arena_new(arena, bool, schedule->events.count),
                          .handle_has_barrier = arena_new(arena, bool, schedule->events.count),
                          .queues_differ = schedule->streams.count > 1};
    const size_t counts[] = {1,
                             schedule->streams.count,
                             CHANNELS * schedule->families.count,
                             schedule->events.count,
                             schedule->locks.count,
                             schedule->thread_names.count,
                             schedule->marks.count};
    for (int kind = A_STREAM; kind < SHARED_KINDS; kind++) {
        survey.first_bit[kind] = survey.first_bit[kind - 1] + counts[kind - 1];
    }
    for (size_t family = 0; family < schedule->families.count; family++) {
        int group = NONE;
        for (int rank = 0; group == NONE && rank < schedule->world; rank++) {
            group = schedule_membership(schedule, (int)family, rank).group;
        }
        survey.family_on_host[family] = group != NONE && schedule->groups.items[group].on_host;
    }
    for (const Statement *statement = program->statements; statement < program->statements + program->count;
         statement++) {
        if (communicates(statement) && statement->name != NONE && !survey.family_on_host[statement->family]) {
            survey.handle_on_gpu[statement->name] = survey.queues_differ = true;
            survey.handle_has_barrier[statement->name] |= statement->operation.kind == OP_BARRIER;
        }
    }
    return survey;
}

static uint64_t channels_of(const ProgramScan *survey, int family) {
    uint64_t bits = 0;
    for (int channel = 0; channel < CHANNELS; channel++) {
        bits |= bit_of(survey, A_CHANNEL, CHANNELS * family + channel);
    }
    return bits;
}

// GPU work reads THE_GPU. What waits for all of it writes it.
static uint64_t barrier_writes(const ProgramScan *survey) {
    return barrier_wait(&survey->schedule->settings, 0) == BARRIER_WAITS_FOR_DEVICE ? bit_of(survey, THE_GPU, 0) : 0;
}

static Footprint communication_footprint(const ProgramScan *survey, const Statement *statement) {
    OpKind kind = statement->operation.kind;
    bool async = statement->name != NONE;
    Footprint step = {.writes = async ? bit_of(survey, AN_EVENT, statement->name) : 0};
    if (survey->family_on_host[statement->family] && statement->kind != STMT_BATCH) {
        step.writes |=
            bit_of(survey, A_CHANNEL, CHANNELS * statement->family + (is_message(kind) ? 1 + kind - OP_SEND : 0));
        return step;
    }
    step.writes |= channels_of(survey, statement->family);
    if (!survey->family_on_host[statement->family]) {
        *(async ? &step.reads : &step.writes) |= bit_of(survey, A_STREAM, statement->stream);
        *(survey->focus.serial_gpu ? &step.writes : &step.reads) |= bit_of(survey, THE_GPU, 0);
        step.writes |= kind == OP_BARRIER ? barrier_writes(survey) : 0;
    }
    return step;
}

static Footprint footprint_of(const ProgramScan *survey, const Statement *statement) {
    uint64_t gpu = bit_of(survey, THE_GPU, 0);
    uint64_t stream = statement->stream == NONE ? 0 : bit_of(survey, A_STREAM, statement->stream);
    int name = statement->name;
    bool races = survey->focus.races;
    switch (statement->kind) {
    case STMT_COMMUNICATE:
    case STMT_BATCH:
        return communication_footprint(survey, statement);
    case STMT_COMPUTE:
        // A kernel holds nothing up by itself, but it can pass on what holds up the work before it.
        return races || survey->schedule->settings.launch_blocking ||
                       (survey->focus.serial_gpu && survey->queues_differ)
                   ? (Footprint){.reads = gpu, .writes = stream}
                   : (Footprint){0};
    case STMT_WAIT:
        return (Footprint){.writes = bit_of(survey, AN_EVENT, name) | (survey->handle_on_gpu[name] ? stream : 0) |
                                     (survey->handle_has_barrier[name] ? barrier_writes(survey) : 0)};
    case STMT_RECORD:
        return (Footprint){.reads = stream, .writes = bit_of(survey, AN_EVENT, name)};
    case STMT_WAIT_EVENT:
    case STMT_WAIT_STREAM:
        return (Footprint){.reads = bit_of(survey, statement->kind == STMT_WAIT_EVENT ? AN_EVENT : A_STREAM, name),
                           .writes = stream};
    case STMT_SYNC:
        return (Footprint){.reads = stream, .writes = stream ? 0 : gpu};
    case STMT_DESTROY:
        return (Footprint){.writes = statement->family == NONE ? UINT64_MAX : channels_of(survey, statement->family)};
    case STMT_ALLOC:
    case STMT_FREE:
    case STMT_RECORD_STREAM:
        // A `free` is ordered on the stream of the `alloc`, whichever that is.
        return (Footprint){.writes = races ? bit_of(survey, A_BUFFER, name) | gpu : 0};
    case STMT_LOCK:
        return (Footprint){.writes = bit_of(survey, A_LOCK, name)};
    case STMT_MARK:
        return (Footprint){.writes = survey->focus.marks ? bit_of(survey, A_MARK, name) : 0};
    case STMT_THREAD:
        return (Footprint){.writes = bit_of(survey, A_THREAD, name)};
    case STMT_JOIN:
        return (Footprint){.reads = bit_of(survey, A_THREAD, name)};
    case STMT_MAYBE:
        return (Footprint){.shared_choices = (uint64_t)statement->formulas->same << statement->formulas->choice % 64};
    default:
        return (Footprint){0};
    }
}

// The last statement of the block that starts here, with its `else`; or this one.
static int last_of(const Statement *statements, int at) {
    StatementKind kind = statements[at].kind;
    if (kind == STMT_MAYBE && statements[statements[at].jump].kind == STMT_ELSE) {
        return statements[statements[at].jump].jump;
    }
    return kind == STMT_MAYBE || kind == STMT_ANY_ORDER || kind == STMT_DO || kind == STMT_LOCK ? statements[at].jump
                                                                                                : at;
}

static bool matters_itself(const Statement *statement, Footprint step) {
    return step.reads || step.writes || statement->kind == STMT_EXIT || statement->kind == STMT_LET;
}

// A lock is idle if none of its sections holds anything that matters: it then holds nobody up for good.
static void find_steps(Outlook *outlook, const ProgramScan *survey, uint64_t idle_locks) {
    int next_that_matters = outlook->length;
    for (int at = outlook->length - 1; at >= 0; at--) {
        const Statement *statement = &survey->statements[at];
        Footprint step = footprint_of(survey, statement);
        for (int part = at; part <= (statement->kind == STMT_BATCH ? statement->jump : at); part++) {
            const Formulas *formulas = survey->statements[part].formulas;
            for (int i = 0; survey->focus.races && formulas && i < formulas->use_count; i++) {
                step.reads |= bit_of(survey, A_BUFFER, formulas->uses[i].buffer);
            }
        }
        outlook->matters[at] = next_that_matters <= last_of(survey->statements, at);
        bool idle = statement->kind == STMT_LOCK ? idle_locks >> statement->name & 1
                                                 : statement->kind == STMT_MAYBE && !outlook->matters[at];
        outlook->steps[at] = idle ? (Footprint){0} : step;
        next_that_matters = matters_itself(statement, outlook->steps[at]) ? at : next_that_matters;
    }
}

static void find_what_matters(Outlook *outlook, const ProgramScan *survey) {
    uint64_t idle_locks = survey->focus.races ? 0 : UINT64_MAX;
    find_steps(outlook, survey, 0);
    for (int at = 0; at < outlook->length; at++) {
        if (survey->statements[at].kind == STMT_LOCK && outlook->matters[at]) {
            idle_locks &= ~((uint64_t)1 << survey->statements[at].name);
        }
    }
    find_steps(outlook, survey, idle_locks);
    vec_each (at, &survey->schedule->choices) {
        outlook->matters[*at] |= survey->schedule->fault_count > 0; // Any branch can hold a fault's point.
        outlook->has_choices |= outlook->matters[*at];
    }
}

typedef enum { DOES_NOTHING, ONLY_WAITS, DOES_MORE } Effect;

// A `wait` does more: it changes what the handle's next `wait` stands for.
static Effect effect_of(const Outlook *outlook, const Statement *statements, int from, int to) {
    Effect effect = DOES_NOTHING;
    for (int at = from; at < to && effect != DOES_MORE; at++) {
        StatementKind kind = statements[at].kind;
        if (outlook->steps[at].shared_choices || matters_itself(&statements[at], outlook->steps[at])) {
            bool waits =
                kind == STMT_SYNC || kind == STMT_WAIT_EVENT || kind == STMT_WAIT_STREAM || kind == STMT_COMPUTE;
            effect = waits ? ONLY_WAITS : DOES_MORE;
        }
    }
    return effect;
}

// With threads, waiting can keep one out of an order that fails.
static void find_waiting_branches(Outlook *outlook, const ProgramScan *survey) {
    const Schedule *schedule = survey->schedule;
    vec_each (at, &schedule->choices) {
        const Statement *statement = &survey->statements[*at];
        outlook->waiting_branch[*at] = NONE;
        if (statement->kind != STMT_MAYBE || schedule->slots.count || schedule->fault_count) {
            continue;
        }
        Effect taken = effect_of(outlook, survey->statements, *at + 1, statement->jump);
        Effect otherwise = effect_of(outlook, survey->statements, statement->jump, last_of(survey->statements, *at));
        if (MIN(taken, otherwise) == DOES_NOTHING && MAX(taken, otherwise) == ONLY_WAITS) {
            outlook->waiting_branch[*at] = taken == ONLY_WAITS;
            outlook->has_waiting_branches = true;
        }
    }
}

static bool depends_on_rank_alone(const Expr *expr) {
    return !expr_mentions(expr, EXPR_VARIABLE) && !expr_mentions(expr, EXPR_STORED);
}

typedef enum { SKIPPED = 1, ENTERED = 2 } Ways;

// With a rank of NONE, the ways of all.
static int ways_of(const Schedule *schedule, const Statement *statement, int rank) {
    const Expr *condition = statement->formulas->amount;
    Error left_to_the_run;
    bool taken = false;
    if (statement->kind != STMT_IF || (condition->varies && (rank == NONE || !depends_on_rank_alone(condition))) ||
        !expr_truth(condition, &(Scope){.rank = rank, .world = schedule->world}, &taken, &left_to_the_run)) {
        return SKIPPED | ENTERED;
    }
    return taken ? ENTERED : SKIPPED;
}

static void add(Footprint *sum, Footprint more) {
    sum->reads |= more.reads;
    sum->writes |= more.writes;
    sum->shared_choices |= more.shared_choices;
}

static Footprint after(const ProgramScan *survey, const Footprint *ahead, int at, int rank) {
    const Statement *statement = &survey->statements[at];
    Footprint sum = {0};
    int ways = ENTERED;
    int other = statement->jump + 1;
    switch (statement->kind) {
    case STMT_EXIT:
    case STMT_END_THREAD:
        return sum;
    case STMT_IF:
    case STMT_MAYBE:
        ways = ways_of(survey->schedule, statement, rank);
        break;
    case STMT_END_DO:
        return ahead[statement->jump];
    case STMT_ELSE:
    case STMT_BATCH:
        ways = SKIPPED;
        break;
    case STMT_LOOP:
    case STMT_END_LOOP:
    case STMT_THREAD:
    case STMT_DO:
    case STMT_ANY_ORDER:
        ways = SKIPPED | ENTERED;
        break;
    default:
        break;
    }
    add(&sum, ways & ENTERED ? ahead[at + 1] : sum);
    add(&sum, ways & SKIPPED ? ahead[other] : sum);
    return sum;
}

static void look_ahead(const Outlook *outlook, const ProgramScan *survey, int rank, int joined, Footprint *ahead) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int at = outlook->length - 1; at >= 0; at--) {
            if (survey->statements[at].kind == STMT_JOIN && survey->statements[at].name == joined) {
                continue;
            }
            Footprint sum = after(survey, ahead, at, rank);
            add(&sum, outlook->steps[at]);
            changed |= sum.reads != ahead[at].reads || sum.writes != ahead[at].writes ||
                       sum.shared_choices != ahead[at].shared_choices;
            ahead[at] = sum;
        }
    }
}

// Gives a rank of each path.
static IntVec find_paths(Outlook *outlook, const ProgramScan *survey) {
    const Schedule *schedule = survey->schedule;
    IntVec examples = {0};
    IntVec conditions = {0};
    Map by_ways = {0};
    for (int at = 0; at < outlook->length; at++) {
        const Statement *statement = &survey->statements[at];
        if (statement->kind == STMT_IF && statement->formulas->amount->varies) {
            vec_push(&conditions, at);
        }
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        uint64_t ways = 0;
        vec_each (at, &conditions) {
            ways = hash_mix(ways + (uint64_t)ways_of(schedule, &survey->statements[*at], rank));
        }
        outlook->path_of_rank[rank] = map_number(&by_ways, ways);
        if ((size_t)outlook->path_of_rank[rank] == examples.count) {
            vec_push(&examples, rank);
        }
    }
    if (examples.count > 1 && examples.count * (outlook->names + 1) * outlook->length > MOST_FOOTPRINTS) {
        examples.count = 0;
        vec_push(&examples, NONE);
        outlook->path_of_rank = arena_new(&outlook->arena, int, schedule->world);
    }
    vec_free(&conditions);
    map_free(&by_ways);
    return examples;
}

static Footprint *ahead_of(const Outlook *outlook, size_t path, int name) {
    return &outlook->ahead[(path * (outlook->names + 1) + name + 1) * (outlook->length + 1)];
}

void outlook_init(Outlook *outlook, const Schedule *schedule, Focus focus) {
    *outlook = (Outlook){.length = schedule->programs.items[0].count, .names = (int)schedule->thread_names.count};
    Arena *arena = &outlook->arena;
    ProgramScan survey = survey_of(schedule, focus, arena);
    outlook->steps = arena_new(arena, Footprint, outlook->length);
    outlook->matters = arena_new(arena, bool, outlook->length);
    outlook->path_of_rank = arena_new(arena, int, schedule->world);
    outlook->waiting_branch = arena_new(arena, int, outlook->length);
    find_what_matters(outlook, &survey);
    find_waiting_branches(outlook, &survey);
    IntVec examples = find_paths(outlook, &survey);
    outlook->ahead = arena_new(arena, Footprint, examples.count * (outlook->names + 1) * (outlook->length + 1));
    for (size_t path = 0; path < examples.count; path++) {
        for (int name = NONE; name < outlook->names; name++) {
            look_ahead(outlook, &survey, examples.items[path], name, ahead_of(outlook, path, name));
        }
    }
    vec_free(&examples);
}

void outlook_free(Outlook *outlook) {
    arena_free(&outlook->arena);
}

Footprint outlook_ahead(const Outlook *outlook, int rank, int at, int name) {
    return ahead_of(outlook, outlook->path_of_rank[rank], name)[at];
}
