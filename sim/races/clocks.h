// One rank's vector clocks. Each stream, communicator, event, lock and thread has one, which says how much of each
// timeline certainly lies before whatever it does next.
#ifndef LOCKSTEP_SIM_RACES_CLOCKS_H
#define LOCKSTEP_SIM_RACES_CLOCKS_H

#include "base/bytes.h"
#include "base/map.h"

typedef enum {
    CLOCK_OF_THREAD,
    CLOCK_OF_STREAM,
    CLOCK_OF_GPU_LANE, // A communicator: by its group, and for a pair's the peer.
    CLOCK_OF_HOST_LANE,
    CLOCK_OF_EVENT,
    CLOCK_OF_LOCK,
} ClockKind;

typedef uint64_t ClockName;

static inline ClockName clock_name(ClockKind kind, int index, int peer) {
    return (uint64_t)kind << 56 | (uint64_t)index << 24 | (uint64_t)(peer + 1);
}

static inline ClockKind clock_kind(ClockName name) {
    return (ClockKind)(name >> 56);
}

static inline int clock_index(ClockName name) {
    return (int)(uint32_t)(name >> 24);
}

// A point on a timeline, which has the name of the clock whose work it counts.
typedef struct {
    ClockName timeline;
    int64_t count;
} Tick;

// By timeline. One that is left out stands at 0.
typedef VEC(Tick) Clock;

typedef struct {
    ClockName name;
    int64_t ticks; // Of its own timeline.
    Clock clock;
} NamedClock;

// By name. Ready for use when zeroed.
typedef VEC(NamedClock) Clocks;

// Makes it if it is new. The pointer is valid until the next one is made.
NamedClock *clock_named(Clocks *clocks, ClockName name);
void clock_join(Clock *clock, const Clock *other);
bool clock_has_seen(const Clock *clock, Tick tick);
void clocks_free(Clocks *clocks);

// Keeps only which of these ticks each clock has seen, so that equal knowledge gives equal bytes. They are in the
// order of tick_order and without repeats, and each becomes its place on its timeline, from 1.
void clocks_pack(const Clocks *clocks, const Clock *ticks, Bytes *bytes);
void clocks_unpack(Clocks *clocks, const char **from);
int tick_order(const void *left, const void *right);
// How many of the ticks on its timeline are not after this one.
int64_t tick_place(const Clock *ticks, Tick tick);

#endif
