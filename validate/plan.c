// Pulls from the cursors exactly what the engine would.
//
// A rank's threads share handles, so the order of the pulls matters. There the engine leads, and the plan takes down
// what it is given. What the engine never asked for, because it got stuck, is pulled afterwards.
#include "analysis/trials/trial.h"
#include "sim/engine/engine.h"
#include "validate/planner.h"

// Each action takes three of CUDA's events, and a place in every journal.
enum { RANK_ACTION_LIMIT = 500 * 1000, JOB_ACTION_LIMIT = 8 * 1000 * 1000 };

typedef struct {
    int slot;        // Among its rank's threads.
    int strand;      // NONE while it is not running.
    int last_action; // Of that strand, or NONE.
    int set_up;      // A PRIM_SET_UP whose operation is still to come, or NONE.
    int joined;      // The thread that it last waited for, or NONE.
    bool draining;
} PulledThread;

typedef struct {
    Planner planner;
    const Workload *workload;
    PulledThread *threads;
    int64_t actions;
} Puller;

static RankPlan *plan_of(const Puller *puller, int thread) {
    return &puller->planner.plan->ranks[puller->workload->threads[thread].rank];
}

static int begin_strand(Puller *puller, int thread, bool dormant) {
    PulledThread *pulled = &puller->threads[thread];
    Script *script = &plan_of(puller, thread)->script;
    pulled->strand = (int)script->strands.count;
    pulled->last_action = pulled->set_up = pulled->joined = NONE;
    vec_push(&script->strands, (ScriptStrand){.thread = pulled->slot, .first_action = NONE, .dormant = dormant});
    return pulled->strand;
}

static int object_of(Puller *puller, const Primitive *primitive) {
    switch (primitive->kind) {
    case PRIM_STREAM_JOIN:
        return primitive->other_stream;
    case PRIM_SYNC_GROUP:
    case PRIM_LEAVE:
        return primitive->group;
    case PRIM_START:
        return begin_strand(puller, primitive->event, true);
    case PRIM_JOIN:
        return primitive->event == NONE ? NONE : puller->threads[primitive->event].slot;
    default:
        return primitive->event;
    }
}

static Action action_of(Puller *puller, const Primitive *primitive) {
    // A profile's usual gap between kernels is there in a real run anyway. A longer stall is kept.
    const Time usual_gap = 20 * MICROSECOND;
    return (Action){.duration = primitive->duration,
                    .launch = primitive->launch,
                    .latency = primitive->latency > usual_gap ? primitive->latency : 0,
                    .timeout = primitive->timeout,
                    .kind = primitive->kind,
                    .activity = primitive->activity,
                    .next = NONE,
                    .stream = primitive->stream,
                    .object = object_of(puller, primitive),
                    .group_size = primitive->kind == PRIM_LEAVE ? puller->workload->groups[primitive->group].size : 0,
                    .blocking = primitive->blocking,
                    .async = primitive->async,
                    .sets_up = primitive->sets_up,
                    .connects = primitive->connects};
}

static void take_down(Puller *puller, int thread, const Primitive *primitive) {
    PulledThread *pulled = &puller->threads[thread];
    RankPlan *own = plan_of(puller, thread);
    Script *script = &own->script;
    int index = (int)script->actions.count;
    Action action = action_of(puller, primitive);
    if (primitive->kind == PRIM_COMMUNICATE) {
        planner_add_parts(&puller->planner, puller->workload->threads[thread].rank, primitive, &action);
        if (pulled->set_up != NONE) {
            script->actions.items[pulled->set_up].object = index;
        }
    }
    pulled->set_up = primitive->kind == PRIM_SET_UP ? index : primitive->kind == PRIM_TURN ? pulled->set_up : NONE;
    pulled->joined = primitive->kind == PRIM_JOIN ? primitive->event : NONE;
    if (pulled->last_action == NONE) {
        script->strands.items[pulled->strand].first_action = index;
    } else {
        script->actions.items[pulled->last_action].next = index;
    }
    pulled->last_action = index;
    for (int i = 0; i < primitive->use_count; i++) {
        vec_push(&own->uses, (PlannedUse){index, primitive->uses[i]});
    }
    vec_push(&script->actions, action);
    vec_push(&own->sites, primitive->site);
}

static bool pull(void *context, int thread, Primitive *primitive, Error *error) {
    Puller *puller = context;
    if (!puller->workload->next(puller->workload->context, thread, primitive, error)) {
        return false;
    }
    if (primitive->kind == PRIM_END) {
        puller->threads[thread].strand = NONE;
        return true;
    }
    puller->actions += MAX(primitive->part_count, 1);
    if (plan_of(puller, thread)->sites.count == RANK_ACTION_LIMIT || puller->actions > JOB_ACTION_LIMIT) {
        return fail_at(error, primitive->site,
                       "a real run is limited to %d operations on a rank and %d in all; use fewer iterations",
                       RANK_ACTION_LIMIT, JOB_ACTION_LIMIT);
    }
    take_down(puller, thread, primitive);
    return true;
}

static bool follow_engine(Puller *puller, Resolution resolution, Error *error) {
    EngineOptions options = {.serial_gpu = holds_gpu_work_back(puller->planner.plan->schedule, resolution),
                             .overlap_slowdown = 1,
                             .window = INT32_MAX};
    Workload tapped = *puller->workload;
    Metrics metrics;
    Standstill standstill;
    tapped.context = puller;
    tapped.next = pull;
    RunOutcome outcome = engine_run(&tapped, options, &metrics, &standstill, error);
    standstill_free(&standstill);
    metrics_free(&metrics);
    return outcome != RUN_BAD_INPUT;
}

// A thread that is joined goes first, since its cursor may be started anew right afterwards.
static bool drain(Puller *puller, int thread, Error *error) {
    PulledThread *pulled = &puller->threads[thread];
    bool sound = true;
    pulled->draining = true;
    for (Primitive primitive; sound && pulled->strand != NONE;) {
        if (pulled->joined != NONE && !puller->threads[pulled->joined].draining) {
            sound = drain(puller, pulled->joined, error);
        }
        sound = sound && pull(puller, thread, &primitive, error);
    }
    pulled->draining = false;
    return sound;
}

static bool drain_all(Puller *puller, Error *error) {
    for (int64_t before = NONE; before != puller->actions;) {
        before = puller->actions;
        for (int thread = 0; thread < puller->workload->thread_count; thread++) {
            if (!drain(puller, thread, error)) {
                return false;
            }
        }
    }
    return true;
}

static void add_thread(Puller *puller, int thread, ScriptShape common) {
    const ThreadInfo *info = &puller->workload->threads[thread];
    ScriptShape *shape = &plan_of(puller, thread)->script.shape;
    puller->threads[thread] = (PulledThread){.slot = shape->thread_count, .strand = NONE};
    *shape = common;
    shape->thread_count = puller->threads[thread].slot + 1;
    shape->stream_count = info->stream_count;
    shape->event_count = info->event_count;
    puller->planner.plan->has_threads |= shape->thread_count > 1;
    if (!info->dormant) {
        begin_strand(puller, thread, false);
    }
}

static ScriptShape common_shape(const Schedule *schedule, Conditions conditions) {
    return (ScriptShape){.warm = schedule->recorded || schedule->settings.init == INIT_WARM,
                         .callers_stream = schedule->recorded || schedule->settings.torch >= TORCH(2, 8),
                         .forced = conditions.witness != NULL,
                         .serial_gpu = holds_gpu_work_back(schedule, conditions.resolution),
                         .leaves_together = conditions.resolution.unlucky & OPEN_TEARDOWN};
}

bool plan_make(const Schedule *schedule, Conditions conditions, RunPlan *plan, Error *error) {
    Execution execution;
    ScriptShape common = common_shape(schedule, conditions);
    *plan = (RunPlan){.schedule = schedule, .ranks = memory_zeroed(schedule->world, sizeof(RankPlan))};
    conditions.shows_marks = true;
    conditions.shows_buffers = conditions.witness != NULL;
    conditions.resolution.unlucky |= OPEN_TEARDOWN; // Otherwise nothing says where a communicator is destroyed.
    execution_init(&execution, schedule, conditions);
    Puller puller = {.planner = {.plan = plan, .unbuffered = conditions.resolution.unlucky & OPEN_BUFFERING},
                     .workload = &execution.workload,
                     .threads = memory_zeroed(execution.workload.thread_count, sizeof(PulledThread))};
    for (int thread = 0; thread < execution.workload.thread_count; thread++) {
        add_thread(&puller, thread, common);
    }
    bool sound =
        (!plan->has_threads || follow_engine(&puller, conditions.resolution, error)) && drain_all(&puller, error);
    if (sound) {
        planner_finish(&puller.planner);
    }
    planner_free(&puller.planner);
    free(puller.threads);
    execution_free(&execution);
    return sound;
}

void plan_free(RunPlan *plan) {
    for (int rank = 0; plan->ranks && rank < plan->schedule->world; rank++) {
        script_free(&plan->ranks[rank].script);
        vec_free(&plan->ranks[rank].sites);
        vec_free(&plan->ranks[rank].sides);
        vec_free(&plan->ranks[rank].uses);
    }
    free(plan->ranks);
    vec_free(&plan->meetings);
    arena_free(&plan->arena);
    *plan = (RunPlan){0};
}
