// What sim/engine/host.c does with tasks, done with their times.
#include "sim/inorder/state.h"

static void submit_work(const InOrder *run, TimedHost *host, Time end) {
    const Primitive *primitive = &host->primitive;
    if (primitive->stream != NONE && !primitive->async) {
        host->streams[primitive->stream] = end;
    }
    if (primitive->stream != NONE && run->options->serial_gpu) {
        host->last_gpu_work = end;
    }
    if (primitive->blocking) {
        host->clock = MAX(host->clock, end);
    }
}

static void raise_to(Time *time, Time least) {
    *time = MAX(*time, least);
}

static void submit_communication(const InOrder *run, TimedHost *host) {
    submit_work(run, host, host->end);
    raise_to(&host->lane->end, host->end);
    if (host->primitive.event != NONE) {
        raise_to(&host->events[host->primitive.event], host->end);
    }
    host->lane = NULL;
}

static void sync_many(const InOrder *run, TimedHost *host, int stream_count) {
    const Primitive *primitive = &host->primitive;
    for (int i = 0; primitive->kind != PRIM_SYNC_GROUP && i < stream_count; i++) {
        raise_to(&host->clock, host->streams[i]);
    }
    vec_each (lane, &host->lanes) {
        int group = (*lane)->group;
        if (primitive->kind == PRIM_SYNC_GROUP
                ? group == primitive->group
                : primitive->kind == PRIM_SYNC_ALL || !run->workload->groups[group].on_host) {
            raise_to(&host->clock, (*lane)->end);
        }
    }
}

static void perform(InOrder *run, int rank) {
    TimedHost *host = &run->hosts[rank];
    const Primitive *primitive = &host->primitive;
    switch (primitive->kind) {
    case PRIM_DELAY:
        host->clock = time_add(host->clock, primitive->duration);
        break;
    case PRIM_WORK:
        host->clock = time_add(host->clock, primitive->launch);
        submit_work(run, host, time_add(inorder_start(host, 0), primitive->duration));
        break;
    case PRIM_COMMUNICATE:
        inorder_communicate(run, rank);
        break;
    case PRIM_RECORD:
        host->events[primitive->event] = host->streams[primitive->stream];
        break;
    case PRIM_FORGET:
        host->events[primitive->event] = 0;
        break;
    case PRIM_STREAM_WAIT:
        raise_to(&host->streams[primitive->stream], host->events[primitive->event]);
        break;
    case PRIM_STREAM_JOIN:
        raise_to(&host->streams[primitive->stream], host->streams[primitive->other_stream]);
        break;
    case PRIM_SYNC_EVENT:
        raise_to(&host->clock, host->events[primitive->event]);
        break;
    case PRIM_SYNC_STREAM:
        raise_to(&host->clock, host->streams[primitive->stream]);
        break;
    case PRIM_SYNC_DEVICE:
    case PRIM_SYNC_GROUP:
    case PRIM_SYNC_ALL:
        sync_many(run, host, run->workload->threads[rank].stream_count);
        break;
    case PRIM_ALLOC:
    case PRIM_FREE:
    case PRIM_RECORD_STREAM:
    case PRIM_STEP_BEGIN:
    case PRIM_STEP_END:
        break;
    case PRIM_END:
        host->ended = true;
        raise_to(&run->times->total, host->clock);
        break;
    default:
        run->outcome = INORDER_DECLINED;
    }
}

static bool read_next(InOrder *run, int rank) {
    Error left_to_the_engine;
    if (!run->workload->next(run->workload->context, rank, &run->hosts[rank].primitive, &left_to_the_engine)) {
        run->outcome = INORDER_DECLINED;
    }
    return run->outcome != INORDER_DECLINED;
}

static void follow(InOrder *run, int rank) {
    TimedHost *host = &run->hosts[rank];
    while (!host->open_meetings && !host->ended && run->outcome == INORDER_FINISHED) {
        if (host->is_setting_up) {
            inorder_communicate(run, rank);
        } else if (host->lane) {
            submit_communication(run, host);
        } else if (read_next(run, rank)) {
            perform(run, rank);
        }
    }
}

static bool all_ended(const InOrder *run) {
    for (int rank = 0; rank < run->workload->world; rank++) {
        if (!run->hosts[rank].ended) {
            return false;
        }
    }
    return true;
}

static void read_to_the_end(InOrder *run) {
    for (int rank = 0; rank < run->workload->world; rank++) {
        while (run->hosts[rank].primitive.kind != PRIM_END && read_next(run, rank)) {
        }
    }
}

static void conclude(InOrder *run) {
    if (run->outcome == INORDER_FINISHED && !all_ended(run)) {
        run->outcome = inorder_is_deserted(run) ? INORDER_STUCK : INORDER_DECLINED;
    }
    if (run->outcome == INORDER_STUCK) {
        read_to_the_end(run);
    } else if (run->outcome == INORDER_FINISHED && (run->times->total >= TIME_MAX || inorder_fills_a_link(run))) {
        run->outcome = INORDER_DECLINED;
    }
}

static void inorder_init(InOrder *run) {
    const Workload *workload = run->workload;
    run->hosts = arena_new(&run->arena, TimedHost, workload->world);
    run->set_ups = arena_new(&run->arena, TimedMeeting *, workload->group_count);
    run->collectives = arena_new(&run->arena, TimedMeeting *, workload->group_count);
    for (int rank = 0; rank < workload->world; rank++) {
        run->hosts[rank].streams = arena_new(&run->arena, Time, workload->threads[rank].stream_count);
        run->hosts[rank].events = arena_new(&run->arena, Time, workload->threads[rank].event_count);
        vec_push(&run->ready, rank);
    }
}

static void inorder_free(InOrder *run) {
    for (int rank = 0; rank < run->workload->world; rank++) {
        vec_free(&run->hosts[rank].lanes);
    }
    vec_free(&run->ready);
    vec_free(&run->entries);
    vec_free(&run->meetings);
    vec_free(&run->transfers);
    map_free(&run->directory);
    traffic_free(&run->traffic);
    arena_free(&run->arena);
}

InOrderOutcome inorder_run(const Workload *workload, const EngineOptions *options, InOrderTimes *times) {
    *times = (InOrderTimes){0};
    if (workload->thread_count != workload->world || options->overlap_slowdown != 1) {
        return INORDER_DECLINED;
    }
    InOrder run = {.workload = workload, .options = options, .times = times};
    inorder_init(&run);
    while (run.ready.count) {
        follow(&run, vec_pop(&run.ready));
    }
    conclude(&run);
    inorder_free(&run);
    return run.outcome;
}
