#include "sim/races/races.h"

static ClockName of_thread(int thread) {
    return clock_name(CLOCK_OF_THREAD, thread, NONE);
}

static ClockName of_stream(int stream) {
    return clock_name(CLOCK_OF_STREAM, stream, NONE);
}

static ClockName of_event(int event) {
    return clock_name(CLOCK_OF_EVENT, event, NONE);
}

// Everything passes through `start`: it learns what comes before, and tells what comes after.
static void learn(Races *races, ClockName name) {
    clock_join(&races->start, &clock_named(&races->clocks, name)->clock);
}

static void tell(Races *races, ClockName name) {
    clock_join(&clock_named(&races->clocks, name)->clock, &races->start);
}

static BufferState *buffer_of(Races *races, int buffer) {
    while (races->buffers.count <= (size_t)buffer) {
        vec_push(&races->buffers, (BufferState){0});
    }
    return &races->buffers.items[buffer];
}

// Whatever is issued from now on comes after it.
static bool is_past(Races *races, const Access *access) {
    for (uint64_t threads = races->started_threads | 1; threads; threads &= threads - 1) {
        if (!clock_has_seen(&clock_named(&races->clocks, of_thread(__builtin_ctzll(threads)))->clock, access->tick)) {
            return false;
        }
    }
    return true;
}

static bool overlap(const Access *a, const Access *b) {
    return (a->writes || b->writes) && MAX(a->first, b->first) < MIN(a->end, b->end);
}

// Whatever races with `old` races with `new` too.
static bool stands_for(const Access *new, const Access *old) {
    return new->tick.timeline ==
           old->tick.timeline &&new->writes >= old->writes &&new->first <= old->first &&new->end >= old->end;
}

static void compare(Races *races, int index, const Access *access, RaceList *found) {
    BufferState *buffer = buffer_of(races, index);
    if (buffer->freed_at) {
        Access freeing = {.site = buffer->freed_at, .kind = BY_FREE, .stream = buffer->stream, .event = NONE};
        vec_push(found, (Race){RACE_USED_FREED, NONE, index, freeing, *access});
        return;
    }
    bool communicates = access->kind == BY_GPU_COMM || access->kind == BY_HOST_COMM;
    vec_each (old, &buffer->accesses) {
        if (overlap(old, access) && !clock_has_seen(&races->start, old->tick) && !(old->freed_at && communicates)) {
            vec_push(found, (Race){old->freed_at ? RACE_REUSED : RACE_UNORDERED, NONE, index, *old, *access});
        }
    }
}

static void remember(Races *races, BufferState *buffer, const Access *access) {
    size_t kept = 0;
    vec_each (old, &buffer->accesses) {
        if (!stands_for(access, old) && !is_past(races, old)) {
            buffer->accesses.items[kept++] = *old;
        }
    }
    buffer->accesses.count = kept;
    vec_push(&buffer->accesses, *access);
}

static Access access_of(Access operation, const BufferUse *use) {
    operation.first = use->first;
    operation.end = use->end;
    operation.site = use->site;
    operation.writes = use->writes;
    return operation;
}

static void use_buffers(Races *races, const Primitive *primitive, Access operation, ClockName timeline,
                        RaceList *found) {
    if (!primitive->use_count) {
        return;
    }
    operation.tick = (Tick){timeline, ++clock_named(&races->clocks, timeline)->ticks};
    for (const BufferUse *use = primitive->uses; use < primitive->uses + primitive->use_count; use++) {
        Access access = access_of(operation, use);
        compare(races, use->buffer, &access, found);
        for (const BufferUse *earlier = primitive->uses; earlier->part != use->part; earlier++) {
            Access other = access_of(operation, earlier);
            if (earlier->buffer == use->buffer && overlap(&other, &access)) {
                vec_push(found, (Race){RACE_UNORDERED, NONE, use->buffer, other, access});
            }
        }
    }
    for (const BufferUse *use = primitive->uses; use < primitive->uses + primitive->use_count; use++) {
        Access access = access_of(operation, use);
        remember(races, buffer_of(races, use->buffer), &access);
    }
    clock_join(&races->start, &(Clock){&operation.tick, 1, 1});
}

static void see_work(Races *races, int thread, const Primitive *primitive, RaceList *found) {
    bool on_gpu = primitive->stream != NONE;
    ClockName timeline = on_gpu ? of_stream(primitive->stream) : of_thread(thread);
    Access operation = {
        .stream = primitive->stream, .event = NONE, .thread = thread, .kind = on_gpu ? BY_KERNEL : BY_HOST};
    learn(races, timeline);
    use_buffers(races, primitive, operation, timeline, found);
    tell(races, timeline);
}

// Gloo's operations have no order among them, so their timelines are those of what waits for them.
static void see_communication(Races *races, int thread, const Primitive *primitive, RaceList *found) {
    bool on_gpu = primitive->stream != NONE;
    ClockName lane = clock_name(on_gpu ? CLOCK_OF_GPU_LANE : CLOCK_OF_HOST_LANE, primitive->group,
                                primitive->paired ? primitive->parts[0].operation.peer : NONE);
    ClockName waiter = primitive->async ? of_event(primitive->event) : of_thread(thread);
    Access operation = {.stream = primitive->stream,
                        .event = primitive->event,
                        .thread = thread,
                        .kind = on_gpu ? BY_GPU_COMM : BY_HOST_COMM};
    if (on_gpu) {
        learn(races, of_stream(primitive->stream));
        learn(races, lane);
    }
    use_buffers(races, primitive, operation, on_gpu ? lane : waiter, found);
    tell(races, lane);
    tell(races, on_gpu && !primitive->async ? of_stream(primitive->stream) : waiter);
}

static bool is_protected(const BufferState *buffer, const Access *access) {
    vec_each (stream, &buffer->recorded_streams) {
        if (*stream == access->stream) {
            return true;
        }
    }
    return access->kind == BY_GPU_COMM || access->kind == BY_HOST_COMM;
}

// What its own stream still has to do with the memory is harmless there, but not to another stream.
static void see_free(Races *races, int thread, const Primitive *primitive, RaceList *found) {
    BufferState *buffer = buffer_of(races, primitive->event);
    Access freeing = {
        .site = primitive->site, .kind = BY_FREE, .stream = buffer->stream, .event = NONE, .thread = thread};
    size_t kept = 0;
    learn(races, of_stream(buffer->stream));
    vec_each (access, &buffer->accesses) {
        if (is_protected(buffer, access) && !(access->kind == BY_KERNEL && access->stream == buffer->stream)) {
            continue;
        }
        if (clock_has_seen(&races->start, access->tick)) {
            access->freed_at = primitive->site;
            buffer->accesses.items[kept++] = *access;
        } else {
            vec_push(found, (Race){RACE_FREED_IN_USE, NONE, primitive->event, *access, freeing});
        }
    }
    buffer->accesses.count = kept;
    buffer->recorded_streams.count = 0;
    buffer->freed_at = primitive->site;
}

static void see_allocator(Races *races, const Primitive *primitive) {
    BufferState *buffer = buffer_of(races, primitive->event);
    if (primitive->kind == PRIM_ALLOC) {
        bool reused = buffer->freed_at && buffer->stream == primitive->stream;
        buffer->accesses.count = reused ? buffer->accesses.count : 0;
        buffer->recorded_streams.count = 0;
        buffer->freed_at = NULL;
        buffer->stream = primitive->stream;
    } else if (!is_protected(buffer, &(Access){.stream = primitive->stream})) {
        vec_push(&buffer->recorded_streams, primitive->stream);
    }
}

static bool is_waited_for(ClockName name, const Primitive *primitive) {
    ClockKind kind = clock_kind(name);
    switch (primitive->kind) {
    case PRIM_SYNC_GROUP:
        return (kind == CLOCK_OF_GPU_LANE || kind == CLOCK_OF_HOST_LANE) && clock_index(name) == primitive->group;
    case PRIM_SYNC_DEVICE:
        return kind == CLOCK_OF_STREAM || kind == CLOCK_OF_GPU_LANE;
    default:
        return false; // Nothing follows the end of a rank.
    }
}

static void see_host_wait(Races *races, int first_thread, const Primitive *primitive) {
    if (primitive->kind == PRIM_SYNC_EVENT) {
        learn(races, of_event(primitive->event));
    } else if (primitive->kind == PRIM_SYNC_STREAM) {
        learn(races, of_stream(primitive->stream));
    } else if (primitive->kind == PRIM_LOCK) {
        learn(races, clock_name(CLOCK_OF_LOCK, primitive->event, NONE));
    } else if (primitive->kind == PRIM_JOIN && primitive->event != NONE) {
        learn(races, of_thread(primitive->event - first_thread));
    }
    vec_each (named, &races->clocks) {
        if (is_waited_for(named->name, primitive)) {
            clock_join(&races->start, &named->clock);
        }
    }
}

void races_see(Races *races, int thread, int first_thread, const Primitive *primitive, RaceList *found) {
    bool host_waits = primitive->blocking;
    thread -= first_thread;
    races->start.count = 0;
    learn(races, of_thread(thread));
    switch (primitive->kind) {
    case PRIM_DELAY:
    case PRIM_WORK:
        see_work(races, thread, primitive, found);
        break;
    case PRIM_COMMUNICATE:
        see_communication(races, thread, primitive, found);
        break;
    case PRIM_RECORD:
        learn(races, of_stream(primitive->stream));
        clock_named(&races->clocks, of_event(primitive->event))->clock.count = 0;
        tell(races, of_event(primitive->event));
        break;
    case PRIM_FORGET:
        clock_named(&races->clocks, of_event(primitive->event))->clock.count = 0;
        break;
    case PRIM_STREAM_WAIT:
    case PRIM_STREAM_JOIN:
        learn(races,
              primitive->kind == PRIM_STREAM_WAIT ? of_event(primitive->event) : of_stream(primitive->other_stream));
        tell(races, of_stream(primitive->stream));
        break;
    case PRIM_START:
        races->started_threads |= (uint64_t)1 << (primitive->event - first_thread);
        tell(races, of_thread(primitive->event - first_thread));
        break;
    case PRIM_END:
        races->started_threads &= ~((uint64_t)1 << thread);
        break;
    case PRIM_UNLOCK:
        tell(races, clock_name(CLOCK_OF_LOCK, primitive->event, NONE));
        break;
    case PRIM_FREE:
        see_free(races, thread, primitive, found);
        break;
    case PRIM_ALLOC:
    case PRIM_RECORD_STREAM:
        see_allocator(races, primitive);
        break;
    default:
        see_host_wait(races, first_thread, primitive);
        host_waits = true;
    }
    if (host_waits) {
        tell(races, of_thread(thread));
    }
}

static int access_order(const void *left, const void *right) {
    int order = tick_order(left, right);
    return order ? order : memcmp(&((const Access *)left)->first, &((const Access *)right)->first, 2 * sizeof(int64_t));
}

static Clock live_ticks(Races *races) {
    Clock ticks = {0};
    vec_each (buffer, &races->buffers) {
        size_t kept = 0;
        vec_each (access, &buffer->accesses) {
            if (!is_past(races, access)) {
                vec_push(&ticks, access->tick);
                buffer->accesses.items[kept++] = *access;
            }
        }
        buffer->accesses.count = kept;
        vec_sort(&buffer->accesses, access_order);
    }
    vec_sort(&ticks, tick_order);
    size_t kept = 0;
    vec_each (tick, &ticks) {
        if (!kept || tick_order(tick, &ticks.items[kept - 1]) != 0) {
            ticks.items[kept++] = *tick;
        }
    }
    ticks.count = kept;
    return ticks;
}

// Sites are left out: the search only asks whether there is a race, and a replay then says where.
void races_pack(Races *races, Bytes *bytes) {
    static const Site somewhere;
    Clock ticks = live_ticks(races);
    clocks_pack(&races->clocks, &ticks, bytes);
    bytes_put_value(bytes, races->started_threads);
    for (int index = 0; (size_t)index < races->buffers.count; index++) {
        BufferState *buffer = &races->buffers.items[index];
        if (!buffer->accesses.count && !buffer->recorded_streams.count && !buffer->freed_at && !buffer->stream) {
            continue;
        }
        vec_each (access, &buffer->accesses) {
            access->tick.count = tick_place(&ticks, access->tick);
            access->site = NULL;
            access->freed_at = access->freed_at ? &somewhere : NULL;
        }
        bool freed = buffer->freed_at;
        bytes_put_value(bytes, index);
        bytes_put_value(bytes, freed);
        bytes_put_value(bytes, buffer->stream);
        bytes_put_vec(bytes, &buffer->accesses);
        bytes_put_vec(bytes, &buffer->recorded_streams);
    }
    bytes_put(bytes, &(int){NONE}, sizeof(int));
    vec_free(&ticks);
}

void races_unpack(Races *races, const char **from) {
    static const Site somewhere;
    clocks_unpack(&races->clocks, from);
    bytes_take_value(from, races->started_threads);
    vec_each (buffer, &races->buffers) {
        buffer->accesses.count = buffer->recorded_streams.count = 0;
        buffer->freed_at = NULL;
        buffer->stream = 0;
    }
    for (int index; bytes_take_value(from, index), index != NONE;) {
        BufferState *buffer = buffer_of(races, index);
        bool freed = false;
        bytes_take_value(from, freed);
        buffer->freed_at = freed ? &somewhere : NULL;
        bytes_take_value(from, buffer->stream);
        bytes_take_vec(from, &buffer->accesses);
        bytes_take_vec(from, &buffer->recorded_streams);
    }
}

void races_free(Races *races) {
    vec_each (buffer, &races->buffers) {
        vec_free(&buffer->accesses);
        vec_free(&buffer->recorded_streams);
    }
    vec_free(&races->buffers);
    vec_free(&races->start);
    clocks_free(&races->clocks);
}
