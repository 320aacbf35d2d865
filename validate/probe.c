#include "validate/probe.h"

#include "traces/language/parser.h"
#include "validate/measure.h"

// It is put off while anything moves.
#define PATIENCE ((Deadline){.limit = 2 * MINUTE})

typedef struct {
    Text text;
    ScriptPassKind pass;
    bool real_compute;
    // Gives a rank's figure in the pass that has just ended. The largest of them counts.
    Time (*read)(const Script *script, const Journal *journal);
} Experiment;

static bool run_to_end(Team *team, ScriptPassKind pass, Error *error) {
    Ending ending = ENDING_FINISHED;
    if (!team_run(team, pass, PATIENCE, &ending, error)) {
        return false;
    }
    if (ending != ENDING_FINISHED) {
        team_explain(team, ending, error);
    }
    return ending == ENDING_FINISHED;
}

static bool time_passes(const Prober *prober, const Experiment *experiment, const RunPlan *plan, Time *median,
                        Error *error) {
    Team *team = prober->team;
    Int64Vec times = {0};
    bool sound = team_load(team, plan, error) && run_to_end(team, PASS_CHECKED, error);
    for (int i = 0; sound && i < prober->repeats; i++) {
        Time longest = 0;
        sound = run_to_end(team, experiment->pass, error);
        for (int rank = 0; sound && rank < team->world; rank++) {
            Time time = experiment->read(&plan->ranks[rank].script, &team->members[rank].journal);
            longest = MAX(longest, time);
        }
        vec_push(&times, longest);
    }
    *median = sound ? median_of(&times) : 0;
    vec_free(&times);
    return sound;
}

// Frees the experiment's text.
static bool conduct(const Prober *prober, Experiment *experiment, Time *median, Error *error) {
    Schedule schedule;
    RunPlan plan = {0};
    schedule_init(&schedule);
    schedule.origin = FROM_TEXT;
    bool sound = parse_schedule("the sweep", experiment->text.items, &(Assignments){0}, &schedule, error) &&
                 plan_make(&schedule, (Conditions){.resolution = MOST_LIKELY}, &plan, error);
    for (int rank = 0; sound && rank < schedule.world; rank++) {
        plan.ranks[rank].script.shape.real_compute = experiment->real_compute;
    }
    sound = sound && time_passes(prober, experiment, &plan, median, error);
    plan_free(&plan);
    schedule_free(&schedule);
    vec_free(&experiment->text);
    return sound;
}

static int member_at(const Prober *prober, Shape shape, int place) {
    return place / shape.per_node * prober->node_size + place % shape.per_node;
}

// Leaves a block open, which only the members of the group `g` enter.
static Text open_for(const Prober *prober, Shape shape) {
    Text text = {0};
    text_add(&text, "world %d\nset init=warm launch=0us gpus_per_node=%d\ngroup g = [0", prober->team->world,
             prober->node_size);
    for (int place = 1; place < shape_ranks(shape); place++) {
        text_add(&text, ", %d", member_at(prober, shape, place));
    }
    text_add(&text, "]\nif rank / %d < %d and rank %% %d < %d {\nbarrier group=g\n", prober->node_size, shape.nodes,
             prober->node_size, shape.per_node);
    return text;
}

static Time read_step(const Script *script, const Journal *journal) {
    Int64Vec steps = {0};
    journal_steps(script, journal, &steps);
    Time step = steps.count ? steps.items[0] : 0;
    vec_free(&steps);
    return step;
}

// A sender can run ahead, so each operation starts at the rank at which the one before it ended.
static void add_operation(Text *text, const Prober *prober, Shape shape, OpKind kind, int64_t bytes, int number) {
    int size = shape_ranks(shape);
    int first = member_at(prober, shape, (size - number % size) % size);
    if (kind == OP_SEND) {
        int second = member_at(prober, shape, (number + 1) % size);
        text_add(text, "if rank == %d { send %lld to=%d group=g } else { recv %lld from=%d group=g }\n", first,
                 (long long)bytes, second, (long long)bytes, first);
    } else {
        text_add(text, "%s %lld group=g%s\n", op_info(kind)->name, (long long)bytes,
                 needs_everyone(kind) ? "" : phrase(" root=%d", first).text);
    }
}

bool probe_operation(const Prober *prober, Shape shape, OpKind kind, int64_t bytes, int count, Time *time,
                     Error *error) {
    Experiment experiment = {.text = open_for(prober, shape), .pass = PASS_BARE, .read = read_step};
    text_add(&experiment.text, "step {\n");
    for (int number = 0; number < count; number++) {
        add_operation(&experiment.text, prober, shape, kind, bytes, number);
    }
    text_add(&experiment.text, "sync\n}\n}\n");
    bool sound = conduct(prober, &experiment, time, error);
    *time /= count;
    return sound;
}

bool probe_launch(const Prober *prober, Time *time, Error *error) {
    enum { KERNELS = 500 }; // Fewer than fill CUDA's launch queue.
    Experiment experiment = {.pass = PASS_BARE, .read = read_step};
    text_add(&experiment.text, "world %d\nset launch=0us\nif rank == 0 { step { repeat %d { compute 1ns } } }\n",
             prober->team->world, KERNELS);
    bool sound = conduct(prober, &experiment, time, error);
    *time /= KERNELS;
    return sound;
}

// In millionths: the second kernel's time over the first's. 0 unless communication lasted throughout the second.
static Time read_slowdown(const Script *script, const Journal *journal) {
    JournalEntry kernels[2] = {{0}};
    Time communication_end = 0;
    for (size_t i = 0; i < script->actions.count; i++) {
        if (script->actions.items[i].kind == PRIM_WORK) {
            kernels[0] = kernels[1];
            kernels[1] = journal->entries.items[i];
        } else if (script->actions.items[i].kind == PRIM_COMMUNICATE) {
            communication_end = journal->entries.items[i].end;
        }
    }
    Time alone = kernels[0].end - kernels[0].begin;
    bool covered = alone > 0 && communication_end >= kernels[1].end;
    return covered ? time_scale(MILLISECOND, (double)(kernels[1].end - kernels[1].begin) / (double)alone) : 0;
}

bool probe_overlap(const Prober *prober, Shape shape, int64_t bytes, double *slowdown, Error *error) {
    enum { MOST_OPERATIONS = 256 };
    Time millionths = 0;
    bool sound = true;
    for (int count = 4; sound && !millionths && count <= MOST_OPERATIONS; count *= 4) {
        Experiment experiment = {
            .text = open_for(prober, shape), .pass = PASS_TIMED, .real_compute = true, .read = read_slowdown};
        text_add(&experiment.text,
                 "repeat 2 { compute 5ms }\nbarrier group=g\nall_reduce %lld group=g async=first\n"
                 "repeat %d { all_reduce %lld group=g async=rest }\nwait first\ncompute 5ms\n}\n",
                 (long long)bytes, count, (long long)bytes);
        sound = conduct(prober, &experiment, &millionths, error);
    }
    *slowdown = millionths ? MAX((double)millionths / MILLISECOND, 1) : 0;
    return sound;
}
