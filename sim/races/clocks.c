#include "sim/races/clocks.h"

#include <stdbool.h>

NamedClock *clock_named(Clocks *clocks, ClockName name) {
    size_t low = 0;
    for (size_t high = clocks->count; low < high;) {
        size_t middle = (low + high) / 2;
        *(clocks->items[middle].name < name ? &low : &high) = middle + (clocks->items[middle].name < name);
    }
    if (low == clocks->count || clocks->items[low].name != name) {
        vec_insert(clocks, low, (NamedClock){.name = name});
    }
    return &clocks->items[low];
}

void clock_join(Clock *clock, const Clock *other) {
    size_t at = 0;
    vec_each (tick, other) {
        while (at < clock->count && clock->items[at].timeline < tick->timeline) {
            at++;
        }
        if (at == clock->count || clock->items[at].timeline != tick->timeline) {
            vec_insert(clock, at, *tick);
        }
        clock->items[at].count = MAX(clock->items[at].count, tick->count);
    }
}

bool clock_has_seen(const Clock *clock, Tick tick) {
    vec_each (seen, clock) {
        if (seen->timeline == tick.timeline) {
            return seen->count >= tick.count;
        }
    }
    return false;
}

void clocks_free(Clocks *clocks) {
    vec_each (named, clocks) {
        vec_free(&named->clock);
    }
    vec_free(clocks);
}

int tick_order(const void *left, const void *right) {
    const Tick *a = left;
    const Tick *b = right;
    return a->timeline != b->timeline ? ORDER(a->timeline, b->timeline) : ORDER(a->count, b->count);
}

int64_t tick_place(const Clock *ticks, Tick tick) {
    int64_t place = 0;
    vec_each (other, ticks) {
        place += other->timeline == tick.timeline && other->count <= tick.count;
    }
    return place;
}

static const ClockName NO_MORE_CLOCKS = UINT64_MAX;

void clocks_pack(const Clocks *clocks, const Clock *ticks, Bytes *bytes) {
    Clock packed = {0};
    vec_each (named, clocks) {
        packed.count = 0;
        vec_each (seen, &named->clock) {
            Tick tick = {seen->timeline, tick_place(ticks, *seen)};
            if (tick.count) {
                vec_push(&packed, tick);
            }
        }
        int64_t own = tick_place(ticks, (Tick){named->name, INT64_MAX});
        if (packed.count || own) {
            bytes_put_value(bytes, named->name);
            bytes_put_value(bytes, own);
            bytes_put_vec(bytes, &packed);
        }
    }
    bytes_put_value(bytes, NO_MORE_CLOCKS);
    vec_free(&packed);
}

void clocks_unpack(Clocks *clocks, const char **from) {
    vec_each (named, clocks) {
        named->ticks = 0;
        named->clock.count = 0;
    }
    for (ClockName name; bytes_take_value(from, name), name != NO_MORE_CLOCKS;) {
        NamedClock *named = clock_named(clocks, name);
        bytes_take_value(from, named->ticks);
        bytes_take_vec(from, &named->clock);
    }
}
