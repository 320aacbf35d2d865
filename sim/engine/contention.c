// A meeting's data moves once all its members have started, as one passage over its links. The seats that
// waited for that are planned to end as if it were alone, and are held back only if it is slowed.
#include "sim/engine/state.h"

static TrafficRoute *route_for(Engine *engine, const Meeting *meeting) {
    const Sequence *sequence = meeting->sequence;
    OpKind kind = is_message(meeting->model.kind) ? OP_SEND : meeting->model.kind;
    size_t index = map_number(&engine->route_places, (uintptr_t)sequence * OP_KIND_COUNT + kind);
    if (index == engine->routes.count) {
        const EngineOptions *options = &engine->options;
        Loads loads = {0};
        double rate =
            options->find_route(options->route_context, sequence->group, sequence->ranks, sequence->size, kind, &loads);
        vec_push(&engine->routes, traffic_add_route(&engine->traffic, &loads, rate));
        vec_free(&loads);
    }
    return engine->routes.items[index];
}

void contention_begin(Engine *engine, Meeting *meeting) {
    Time now = engine->agenda.now;
    Time work = TIME_MAX;
    for (Seat *seat = meeting->seats; seat < meeting->seats + meeting->sequence->size; seat++) {
        seat->shares = seat->state == SEAT_STARTED && seat->released == now && !seat->buffered;
        work = seat->shares ? MIN(work, seat->task->duration) : work;
    }
    if (work > 0 && work < TIME_MAX) {
        meeting->passage = traffic_begin(&engine->traffic, route_for(engine, meeting), meeting->intensity, work, now);
        meeting->passage->owner = meeting;
    }
}

bool contention_holds(Engine *engine, const Task *task) {
    Meeting *meeting = task->meeting;
    if (!meeting->seats[task->index].shares) {
        return false;
    }
    if (!meeting->passage->slowed) {
        traffic_end(&engine->traffic, meeting->passage, engine->agenda.now);
        meeting->passage = NULL;
    }
    return meeting->passage != NULL;
}

static void set_alarm(Engine *engine) {
    const Passage *next = traffic_next_end(&engine->traffic);
    if (!next) {
        return;
    }
    engine->alarm = engine->alarm ? engine->alarm : task_new(engine, TASK_ALARM, 0, 0);
    if (engine->alarm->state != TASK_DUE || engine->alarm->time != next->end) {
        task_plan(engine, engine->alarm, TASK_DUE, next->end);
    }
}

void contention_settle(Engine *engine) {
    traffic_settle(&engine->traffic, engine->agenda.now);
    engine->metrics->shared_coarsely = engine->traffic.coarse;
    if (engine->options.gauge) {
        engine->options.gauge->link_was_full |= engine->traffic.full_links.count > 0;
    }
    set_alarm(engine);
}

void contention_wake(Engine *engine) {
    Time now = engine->agenda.now;
    engine->alarm->state = TASK_BLOCKED;
    for (Passage *passage; (passage = traffic_next_end(&engine->traffic)) && passage->end <= now;) {
        Meeting *meeting = passage->owner;
        for (Seat *seat = meeting->seats; seat < meeting->seats + meeting->sequence->size; seat++) {
            if (seat->shares) {
                task_plan(engine, seat->task, TASK_RUNNING, time_add(now, seat->task->duration - passage->work));
            }
        }
        meeting->passage = NULL;
        traffic_end(&engine->traffic, passage, now);
    }
    set_alarm(engine);
}
