// On CPUs, an operator sometimes takes many times as long as it does in the other steps. Its work is the same, so it
// lost the time to page faults or to another process, which happens far more under the profiler than without it.
// Replayed, such hiccups would lengthen every prediction, since a step is as slow as its unluckiest rank.
#include "traces/profiles/timeline.h"

enum { LEAST_TWINS = 3, TIMES_AS_LONG = 2 };
#define LEAST_HICCUP (200 * MICROSECOND)

// As parts of the rank's time. Less is not worth a word, and more is no artefact but the reason why the job is slow.
#define LEAST_DROPPED 0.01
#define MOST_DROPPED 0.1

// Twins have the same key: each is the k-th call in its step of one operator, on inputs of one size.
typedef struct {
    uint64_t key;
    Time duration, end;
} Occurrence;

typedef VEC(Occurrence) Occurrences;

// Only the outermost operators, of the thread that has the steps.
static Occurrences find_occurrences(const Timeline *timeline, int *thread) {
    Occurrences occurrences = {0};
    Map calls_in_step = {0};
    const HostSpan *step = NULL;
    Time busy_until = 0;
    vec_each (span, &timeline->spans) {
        if (span->kind == HOST_SPAN_STEP && (!step || step->thread == span->thread)) {
            step = span;
            map_free(&calls_in_step);
        } else if (span->kind == HOST_SPAN_OPERATOR && step && span->thread == step->thread && span->end <= step->end &&
                   span->start >= busy_until) {
            int calls = map_get(&calls_in_step, span->likeness) + 1;
            map_put(&calls_in_step, span->likeness, calls);
            vec_push(&occurrences, (Occurrence){(uint64_t)span->likeness << 32 | (uint32_t)calls,
                                                span->end - span->start, span->end});
            busy_until = span->end;
        }
    }
    *thread = step ? step->thread : NONE;
    map_free(&calls_in_step);
    return occurrences;
}

static int compare_occurrences(const void *left, const void *right) {
    const Occurrence *a = left;
    const Occurrence *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->duration, b->duration);
}

static void add_hiccups(Timeline *timeline, const Occurrence *twins, size_t count) {
    Time usual = twins[(count - 1) / 2].duration;
    for (size_t i = 0; count >= LEAST_TWINS && i < count; i++) {
        Time excess = twins[i].duration - usual;
        if (excess > (TIMES_AS_LONG - 1) * usual + LEAST_HICCUP) {
            vec_push(&timeline->hiccups, twins[i].end - excess);
            vec_push(&timeline->hiccups, twins[i].end);
            timeline->hiccup_time += excess;
        }
    }
}

void find_hiccups(Timeline *timeline) {
    if (timeline->has_gpu_work) {
        return;
    }
    Occurrences occurrences = find_occurrences(timeline, &timeline->hiccup_thread);
    vec_sort(&occurrences, compare_occurrences);
    for (size_t first = 0, end = 0; first < occurrences.count; first = end) {
        while (end < occurrences.count && occurrences.items[end].key == occurrences.items[first].key) {
            end++;
        }
        add_hiccups(timeline, occurrences.items + first, end - first);
    }
    vec_sort(&timeline->hiccups, compare_int64s);
    double part = (double)timeline->hiccup_time / (double)MAX(timeline->end, 1);
    if (part < LEAST_DROPPED || part > MOST_DROPPED) {
        timeline->hiccups.count = 0;
        timeline->hiccup_time = 0;
    }
    vec_free(&occurrences);
}

Time hiccups_within(const Timeline *timeline, int thread, Time from, Time until) {
    const Int64Vec *hiccups = &timeline->hiccups;
    Time sum = 0;
    for (size_t i = first_from(hiccups, from) / 2 * 2;
         thread == timeline->hiccup_thread && i < hiccups->count && hiccups->items[i] < until; i += 2) {
        sum += MIN(hiccups->items[i + 1], until) - MAX(hiccups->items[i], from);
    }
    return sum;
}
