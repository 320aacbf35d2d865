// Follows the critical path, when that is asked for. Each task and each host carries the trail of whatever held it
// up last. A trail always ends at its holder's time, so the later of two trails is the one that counts.
#include "sim/chronicle.h"
#include "sim/engine/state.h"

// A rank is idle while it waits for others and does not compute.
typedef struct {
    Time compute_ended, communication_ended;
    Time time; // Since it was last without communication.
    Time counted_until;
} Idling;

struct Tracer {
    Trails trails;
    Trail **of_thread;
    Idling *idling; // For each rank.
    bool *has_stepped;
    Thread *host;     // The one that is running, or NULL,
    const Site *site; // and its primitive's.
    Use host_use;
    Trail *cause; // Otherwise, the trail of the task that is starting or ending.
    Trail *last;
};

Tracer *path_begin(Engine *engine) {
    enum { STRETCHES_KEPT = 1 << 18, SHORTEST = 32 };
    Tracer *tracer = arena_new(&engine->arena, Tracer, 1);
    tracer->trails.longest = MAX(STRETCHES_KEPT / engine->workload->thread_count, SHORTEST);
    tracer->trails.may_fold = engine->options.chronicle ? &engine->options.chronicle->is_cut : NULL;
    tracer->of_thread = arena_new(&engine->arena, Trail *, engine->workload->thread_count);
    tracer->idling = arena_new(&engine->arena, Idling, engine->workload->world);
    tracer->has_stepped = arena_new(&engine->arena, bool, engine->workload->world);
    return tracer;
}

void path_end(Engine *engine, Stretches *path) {
    *path = trail_sums(engine->tracer->last);
    arena_free(&engine->tracer->trails.arena);
}

IntVec path_spans(const Engine *engine) {
    return trail_spans(engine->tracer->last);
}

static void extend_to(Tracer *tracer, Trail **trail, Time time, Use use, const Site *site, int span) {
    trail_extend(&tracer->trails, trail,
                 (Stretch){.site = site,
                           .time = time - trail_end(*trail),
                           .group = NONE,
                           .late_rank = NONE,
                           .span = span,
                           .use = use});
}

static void take_if_later(Tracer *tracer, Trail **own, Trail *other) {
    if (trail_end(other) > trail_end(*own)) {
        trail_store(&tracer->trails, own, other);
    }
}

static Use host_use(const Tracer *tracer, int rank) {
    return tracer->has_stepped[rank] ? USE_HOST : USE_START_UP;
}

static Trail **host_trail(const Engine *engine) {
    Tracer *tracer = engine->tracer;
    Trail **trail = &tracer->of_thread[tracer->host - engine->threads];
    extend_to(tracer, trail, tracer->host->clock, tracer->host_use, tracer->site, engine->host_span);
    return trail;
}

void path_enter_host(Engine *engine, Thread *thread, const Primitive *primitive) {
    Tracer *tracer = engine->tracer;
    tracer->host = thread;
    tracer->site = primitive->site;
    tracer->has_stepped[thread->rank] |= primitive->kind == PRIM_STEP_BEGIN;
    tracer->host_use = primitive->kind == PRIM_WORK || primitive->kind == PRIM_COMMUNICATE
                           ? USE_LAUNCH
                           : host_use(tracer, thread->rank);
}

void path_leave_host(Engine *engine, const Thread *thread) {
    Tracer *tracer = engine->tracer;
    Trail *trail = *host_trail(engine);
    if (thread->ended) {
        take_if_later(tracer, &tracer->last, trail);
    }
    tracer->host = NULL;
}

void path_resume_host(Engine *engine, const Thread *thread, const Task *wait) {
    take_if_later(engine->tracer, &engine->tracer->of_thread[thread - engine->threads], wait->trace->trail);
}

void path_add_task(Engine *engine, Task *task) {
    task->trace[0] = (PathMark){.site = engine->tracer->site};
    path_reach(engine, task, task->time);
}

void path_drop_task(Engine *engine, Task *task) {
    trail_store(&engine->tracer->trails, &task->trace->trail, NULL);
}

void path_follow(Engine *engine, Task *task, const Task *predecessor) {
    take_if_later(engine->tracer, &task->trace->trail, predecessor->trace->trail);
}

void path_reach(Engine *engine, Task *task, Time time) {
    Tracer *tracer = engine->tracer;
    Trail *cause = tracer->host ? *host_trail(engine) : tracer->cause;
    if (trail_end(cause) <= time) {
        take_if_later(tracer, &task->trace->trail, cause);
    }
}

// Must be called before the rank's meter changes.
static Idling *count_idling(const Engine *engine, int rank) {
    const Meter *meter = &engine->metrics->ranks[rank].meter;
    Idling *idling = &engine->tracer->idling[rank];
    idling->time += meter->waiting && !meter->computing ? engine->agenda.now - idling->counted_until : 0;
    idling->counted_until = engine->agenda.now;
    return idling;
}

// How long the others have been idle for the last to come, on average. Waiting behind compute costs them nothing.
static IdleTime idle_time(const Engine *engine, const Meeting *meeting, int last) {
    const Sequence *sequence = meeting->sequence;
    double here = 0;
    double in_all = 0;
    for (int i = 0; i < sequence->size; i++) {
        const Seat *seat = &meeting->seats[i];
        int rank = sequence->ranks[i];
        const Idling *idling = count_idling(engine, rank);
        bool waits = i != last && seat->task && seat->task->state == TASK_MEETING;
        if (waits && !engine->metrics->ranks[rank].meter.computing) {
            Time idle = engine->agenda.now - MAX(seat->started, idling->compute_ended);
            here += (double)idle;
            in_all += (double)MAX(idle, idling->time);
        }
    }
    int others = MAX(sequence->size - 1, 1);
    return (IdleTime){(Time)(here / others), (Time)(in_all / others)};
}

static void start_part(Engine *engine, Task *task, Idling *idling) {
    if (!engine->metrics->ranks[task->rank].meter.communicating &&
        engine->agenda.now - task->latency > idling->communication_ended) {
        idling->time = 0;
    }
    if (task->meeting->started + 1 == task->meeting->sequence->size) {
        trail_mark_late(&engine->tracer->trails, &task->trace->trail, task->rank,
                        idle_time(engine, task->meeting, task->index));
    }
}

void path_start(Engine *engine, Task *task) {
    Tracer *tracer = engine->tracer;
    Trail **trail = &task->trace->trail;
    Idling *idling = count_idling(engine, task->rank);
    bool on_gpu = task->activity >= ACTIVITY_COMPUTE && task->activity <= ACTIVITY_COMM;
    extend_to(tracer, trail, engine->agenda.now - task->latency, on_gpu ? USE_LAUNCH : USE_HOST, NULL, 0);
    extend_to(tracer, trail, engine->agenda.now, on_gpu ? USE_DELAY : USE_HOST, NULL, 0);
    if (task->kind == TASK_PART) {
        start_part(engine, task, idling);
    }
    trail_store(&tracer->trails, &tracer->cause, *trail);
}

void path_release(Engine *engine, Task *task) {
    Tracer *tracer = engine->tracer;
    count_idling(engine, task->rank);
    // On a tie it takes the last rank's trail as well, so that a collective leaves all its members with one.
    if (trail_end(tracer->cause) == engine->agenda.now && !task->meeting->seats[task->index].buffered) {
        trail_store(&tracer->trails, &task->trace->trail, tracer->cause);
    }
}

static void add_transfer(Engine *engine, Task *task) {
    const Meeting *meeting = task->meeting;
    Trail **trail = &task->trace->trail;
    Stretch stretch = {.site = task->trace->site,
                       .time = MIN(task->duration, engine->agenda.now - trail_end(*trail)),
                       .group = meeting->sequence->group,
                       .late_rank = NONE,
                       .span = task->trace->span,
                       .use = USE_TRANSFER,
                       .operation = meeting->seats[task->index].operation.kind};
    trail_extend(&engine->tracer->trails, trail, stretch);
    stretch.time = engine->agenda.now - trail_end(*trail);
    stretch.use = USE_SHARING;
    trail_extend(&engine->tracer->trails, trail, stretch);
}

void path_finish(Engine *engine, Task *task) {
    Tracer *tracer = engine->tracer;
    Idling *idling = count_idling(engine, task->rank);
    bool computes = task->activity == ACTIVITY_COMPUTE || task->activity == ACTIVITY_HOST_COMPUTE;
    if (task->kind == TASK_PART) {
        add_transfer(engine, task);
        idling->communication_ended = engine->agenda.now;
    } else {
        Use other = task->activity == ACTIVITY_COPY ? USE_COPY : task->kind == TASK_LAUNCH ? USE_LAUNCH : USE_HOST;
        extend_to(tracer, &task->trace->trail, engine->agenda.now, computes ? USE_COMPUTE : other, task->trace->site,
                  task->trace->span);
    }
    if (computes) {
        idling->compute_ended = engine->agenda.now;
    }
    trail_store(&tracer->trails, &tracer->cause, task->trace->trail);
}
