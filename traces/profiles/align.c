// An operation that needs all its members ends on all of them together, however far apart they started. So the
// right shift is the one under which the operations are alike and the differences of their ends hardly vary.
#include "traces/profiles/align.h"

#include <math.h>

enum { SHIFTS_TRIED = 64, PAIRS_SAMPLED = 256, FEWEST_FOR_A_CLOCK = 3 };

typedef struct {
    double cost;     // In nanoseconds.
    Time difference; // Of the ends: the median.
    double scatter;
    bool contradicts_clocks; // Most pairs have one side end before the other starts, where it cannot.
    bool ends_together;
    bool shows_clock; // Any one or two pairs can be made to fit by moving a clock.
} Fit;

static bool needs_everyone(const Transfer *transfer) {
    return op_info(transfer->info.operation.kind)->flow == FLOW_AMONG_ALL;
}

static bool ends_too_soon(const Timeline *timeline, const Transfer *transfer, Time peer_start) {
    bool needs_peer = needs_everyone(transfer) || transfer->info.operation.kind == OP_RECV;
    return needs_peer && shared_time(timeline, transfer->end) < peer_start;
}

static Fit fit_of(const Track *reference, const Track *track, int shift, bool clock_is_known) {
    int first = MAX(0, -shift);
    int end = MIN((int)reference->transfers.count, (int)track->transfers.count - shift);
    double shorter = (double)MIN(reference->transfers.count, track->transfers.count);
    Fit fit = {.cost = INFINITY};
    if (end <= first || end - first < shorter / 2) {
        return fit;
    }
    Int64Vec differences[2] = {0}; // By needs_everyone.
    int unlike = 0;
    int contradictions = 0;
    for (int i = first; i < end; i += 1 + (end - first) / PAIRS_SAMPLED) {
        const Transfer *a = track_transfer(reference, i);
        const Transfer *b = track_transfer(track, i + shift);
        unlike += operation_difference(&a->info.operation, &b->info.operation) != NO_DIFFERENCE;
        contradictions += ends_too_soon(reference->timeline, a, shared_time(track->timeline, b->start)) ||
                          ends_too_soon(track->timeline, b, shared_time(reference->timeline, a->start));
        Time difference = shared_time(reference->timeline, a->end) / 2 - shared_time(track->timeline, b->end) / 2;
        Int64Vec *list = &differences[needs_everyone(a)];
        vec_push(list, 2 * MAX(MIN(difference, TIME_MAX / 8), -TIME_MAX / 8));
    }
    double sampled = (double)(differences[0].count + differences[1].count);
    fit.ends_together = differences[1].count > 0;
    Int64Vec *telling = &differences[fit.ends_together];
    fit.difference = median_of(telling);
    vec_each (difference, telling) {
        fit.scatter += fabs((double)(*difference - fit.difference)) / (double)telling->count;
    }
    fit.contradicts_clocks = 2 * (size_t)contradictions > telling->count;
    fit.shows_clock = telling->count >= FEWEST_FOR_A_CLOCK && fit.scatter < fabs((double)fit.difference) / 2;

    // Steps repeat, so a shift by one step fits nearly as well. Clocks that agree and a long overlap break the tie.
    double apart = fabs((double)fit.difference);
    double lost = shorter / (end - first);
    bool trust_clocks = clock_is_known || !fit.ends_together;
    double clock_weight = track_transfer(track, 0)->info.on_host ? 0.1 : 0.002;
    fit.cost = unlike / sampled * (double)SECOND + (fit.scatter + (double)MICROSECOND) * lost * lost +
               (trust_clocks ? apart + contradictions / sampled * (double)SECOND
                             : MIN(apart, 10.0 * MILLISECOND) * clock_weight);
    vec_free(&differences[0]);
    vec_free(&differences[1]);
    return fit;
}

// The shift that the clocks suggest as they are.
static int shift_by_clocks(const Track *reference, const Track *track) {
    Time reference_start = shared_time(reference->timeline, track_transfer(reference, 0)->end);
    Time start = shared_time(track->timeline, track_transfer(track, 0)->end);
    const Track *earlier = start < reference_start ? track : reference;
    int count = 0;
    while ((size_t)count < earlier->transfers.count &&
           shared_time(earlier->timeline, track_transfer(earlier, count)->end) < MAX(start, reference_start)) {
        count++;
    }
    return earlier == track ? count : -count;
}

bool align_track(const Track *reference, Track *track, bool clock_is_known) {
    const int centres[] = {0, (int)track->transfers.count - (int)reference->transfers.count,
                           shift_by_clocks(reference, track)};
    Fit best = {.cost = INFINITY};
    for (size_t i = 0; i < COUNT_OF(centres); i++) {
        bool covered = i > 0 && abs(centres[i]) < SHIFTS_TRIED / 2;
        for (int shift = centres[i] - SHIFTS_TRIED; !covered && shift <= centres[i] + SHIFTS_TRIED; shift++) {
            Fit fit = fit_of(reference, track, shift, clock_is_known);
            if (fit.cost < best.cost) {
                best = fit;
                track->shift = shift;
            }
        }
    }
    double apart = fabs((double)best.difference);
    bool clearly_apart = best.ends_together && apart > 50 * MICROSECOND && apart > 4 * best.scatter &&
                         !track_transfer(track, 0)->info.on_host;
    if (!clock_is_known && best.shows_clock && (clearly_apart || best.contradicts_clocks) &&
        llabs(reference->timeline->clock_offset) < TIME_MAX / 4) {
        track->timeline->clock_offset = best.difference;
    }
    return best.contradicts_clocks ? best.shows_clock : best.ends_together;
}
