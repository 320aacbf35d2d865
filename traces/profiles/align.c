// An operation that needs all its members ends on all of them together, however far apart they started. So under
// the right shift of one track against the other, the difference of their ends hardly changes from one operation
// to the next, and is the difference of the clocks. From there the two are walked side by side.
#include "traces/profiles/align.h"

#include <math.h>

enum { SHIFTS_TRIED = 64, PAIRS_SAMPLED = 256, FEWEST_FOR_A_CLOCK = 3 };

// How closely the ends of one operation agree. Gloo's threads compete for cores.
#define GPU_AGREEMENT (25 * MICROSECOND)
#define HOST_AGREEMENT MILLISECOND

typedef struct {
    const TimedTransfer *a, *b;
    Time offset; // What has to be added to b's times to put them on a's clock.
} Pair;

static Pair pair_of(const Track *reference, int i, const Track *track, int j, Time drift) {
    Time offset = shared_time(track->timeline, 0) / 2 - shared_time(reference->timeline, 0) / 2;
    return (Pair){track_transfer(reference, i), track_transfer(track, j),
                  2 * MAX(MIN(offset, TIME_MAX / 2), -TIME_MAX / 2) + drift};
}

static bool ends_together(const TimedTransfer *transfer) {
    return needs_everyone(transfer->info.operation.kind);
}

static bool needs_peer(const TimedTransfer *transfer) {
    return ends_together(transfer) || transfer->info.operation.kind == OP_RECV;
}

static Time end_difference(Pair pair) {
    return pair.a->end - pair.b->end - pair.offset;
}

static bool are_alike(Pair pair) {
    return operation_difference(&pair.a->info.operation, &pair.b->info.operation) == NO_DIFFERENCE;
}

// One side has ended before the other, which it needs, has started.
static bool is_impossible(Pair pair, Time tolerance) {
    return (needs_peer(pair.a) && pair.a->end + tolerance < pair.b->start + pair.offset) ||
           (needs_peer(pair.b) && pair.b->end + pair.offset + tolerance < pair.a->start);
}

static Time agreement(const TimedTransfer *transfer) {
    return transfer->info.on_host ? HOST_AGREEMENT : GPU_AGREEMENT;
}

// 1 for no distance, a half at `scale`.
static double closeness(Time distance, Time scale) {
    return 1 / (1 + fabs((double)distance) / (double)scale);
}

typedef struct {
    int shift; // The reference's k-th operation meets the track's (k + shift)-th.
    double score;
    int pairs, impossible;
    Time difference; // Of the ends, where it is steady.
    bool shows_clock;
} Fit;

static Fit fit_of(const Track *reference, const Track *track, int shift) {
    int first = MAX(0, -shift);
    int end = MIN((int)reference->transfers.count, (int)track->transfers.count - shift);
    int stride = 1 + (int)MIN(reference->transfers.count, track->transfers.count) / PAIRS_SAMPLED;
    Fit fit = {.shift = shift};
    Int64Vec steady = {0};
    Time previous = INT64_MIN;
    double steadiness = 0;
    double as_they_are = 0;
    for (int i = first; i < end; i += stride, fit.pairs++) {
        Pair pair = pair_of(reference, i, track, i + shift, 0);
        Time difference = end_difference(pair);
        fit.impossible += is_impossible(pair, 0);
        if (!are_alike(pair)) {
            continue;
        }
        Time scale = agreement(pair.a) * (ends_together(pair.a) ? 4 : 100);
        as_they_are += is_impossible(pair, agreement(pair.a)) ? 0 : closeness(difference, scale);
        if (!ends_together(pair.a) && !is_message(pair.a->info.operation.kind)) {
            continue;
        }
        Time change = previous == INT64_MIN ? TIME_MAX : difference / 2 - previous / 2;
        steadiness += closeness(change, agreement(pair.a) / 2);
        if (llabs(change) < 4 * agreement(pair.a)) {
            vec_push(&steady, difference);
        }
        previous = difference;
    }
    fit.difference = median_of(&steady);
    fit.shows_clock = steady.count + 1 >= FEWEST_FOR_A_CLOCK && !track->timeline->clock_is_known;
    // Steps repeat, so a shift by one step can be as steady. Clocks seldom differ by that much.
    fit.score = as_they_are + (fit.shows_clock ? steadiness * (0.5 + closeness(fit.difference, 10 * MILLISECOND)) : 0);
    vec_free(&steady);
    return fit;
}

// The shift that the clocks suggest as they are.
static int shift_by_clocks(const Track *reference, const Track *track) {
    int i = 0;
    int j = 0;
    if (end_difference(pair_of(reference, 0, track, 0, 0)) < 0) {
        while ((size_t)i + 1 < reference->transfers.count && end_difference(pair_of(reference, i, track, 0, 0)) < 0) {
            i++;
        }
    } else {
        while ((size_t)j + 1 < track->transfers.count && end_difference(pair_of(reference, 0, track, j, 0)) > 0) {
            j++;
        }
    }
    return j - i;
}

static Fit best_fit(const Track *reference, const Track *track) {
    const int centres[] = {0, (int)track->transfers.count - (int)reference->transfers.count,
                           shift_by_clocks(reference, track)};
    Fit best = {0};
    for (size_t i = 0; i < COUNT_OF(centres); i++) {
        bool covered = i > 0 && abs(centres[i]) < SHIFTS_TRIED / 2;
        for (int shift = centres[i] - SHIFTS_TRIED; !covered && shift <= centres[i] + SHIFTS_TRIED; shift++) {
            Fit fit = fit_of(reference, track, shift);
            best = fit.score > best.score ? fit : best;
        }
    }
    return best;
}

// Where clocks drift, the start of the window is off the offset that holds for its middle.
static Time first_drift(const Track *reference, int i, const Track *track, int j) {
    Int64Vec differences = {0};
    for (; differences.count < FEWEST_FOR_A_CLOCK && (size_t)i < reference->transfers.count &&
           (size_t)j < track->transfers.count;
         i++, j++) {
        Pair pair = pair_of(reference, i, track, j, 0);
        if (ends_together(pair.a) && !pair.a->info.on_host) {
            vec_push(&differences, end_difference(pair));
        }
    }
    Time median = median_of(&differences);
    bool steady = differences.count == FEWEST_FOR_A_CLOCK && llabs(median) < 10 * MILLISECOND &&
                  vec_last(&differences) / 2 - differences.items[0] / 2 < GPU_AGREEMENT;
    vec_free(&differences);
    return steady ? median : 0;
}

// Two neighbours can both overlap one operation of the other rank. The one that ends with it is its partner.
static bool next_fits_better(Pair pair, const Track *reference, int i, const Track *track, int j, Time drift) {
    Time difference = end_difference(pair);
    i += difference < 0;
    j += difference > 0;
    if (!ends_together(pair.a) || pair.a->info.on_host || llabs(difference) < 2 * GPU_AGREEMENT ||
        (size_t)i == reference->transfers.count || (size_t)j == track->transfers.count) {
        return false;
    }
    Pair next = pair_of(reference, i, track, j, drift);
    return are_alike(next) && llabs(end_difference(next)) < MIN(llabs(difference) / 4, 2 * GPU_AGREEMENT);
}

// Gives the number of pairs that are alike. Whichever side has no partner is passed over.
static int walk(const Track *reference, Track *track, int shift) {
    int i = MAX(0, -shift);
    int j = i + shift;
    int alike = 0;
    Time drift = first_drift(reference, i, track, j);
    while ((size_t)i < reference->transfers.count && (size_t)j < track->transfers.count) {
        Pair pair = pair_of(reference, i, track, j, drift);
        Time difference = end_difference(pair);
        bool together = llabs(difference) < 2 * agreement(pair.a);
        if (is_impossible(pair, MATCH_TOLERANCE) || (!are_alike(pair) && !together) ||
            next_fits_better(pair, reference, i, track, j, drift)) {
            track->has_gaps = true;
            i += difference < 0;
            j += difference >= 0;
            continue;
        }
        drift +=
            ends_together(pair.a) && !pair.a->info.on_host && llabs(difference) < MATCH_TOLERANCE ? difference / 8 : 0;
        alike += are_alike(pair);
        track_transfer(track, j)->drift = llabs(drift) > GPU_AGREEMENT ? drift : 0;
        track->partners.items[i++] = j++;
    }
    return alike;
}

static void forget_partners(const Track *reference, Track *track) {
    track->partners.count = 0;
    for (size_t i = 0; i < reference->transfers.count; i++) {
        vec_push(&track->partners, NONE);
    }
}

bool align_track(const Track *reference, Track *track) {
    Timeline *timeline = track->timeline;
    const TimedTransfer *example = track_transfer(track, 0);
    Fit fit = best_fit(reference, track);
    // Only the ends of a GPU's collectives agree well enough to correct a clock that is not plainly wrong.
    bool precise = !example->info.on_host && !is_message(example->info.operation.kind);
    bool moves_clock = fit.shows_clock && llabs(fit.difference) < TIME_MAX / 8 &&
                       ((precise && llabs(fit.difference) > 2 * GPU_AGREEMENT) || 2 * fit.impossible > fit.pairs);
    timeline->clock_offset += moves_clock ? fit.difference : 0;
    forget_partners(reference, track);
    int alike = walk(reference, track, fit.shift);
    int overlap = MIN((int)reference->transfers.count, (int)track->transfers.count - fit.shift) - MAX(0, -fit.shift);
    if (2 * alike <= overlap) {
        timeline->clock_offset -= moves_clock ? fit.difference : 0;
        forget_partners(reference, track);
        return false;
    }
    timeline->clock_is_known |= moves_clock || !is_message(example->info.operation.kind);
    return true;
}
