#include "sim/metrics.h"

void metrics_init(Metrics *metrics, int world) {
    *metrics = (Metrics){.world = world, .ranks = memory_zeroed(world, sizeof(RankMetrics))};
}

static void timeout_free(Timeout *timeout) {
    vec_free(&timeout->expired);
    vec_free(&timeout->last);
    vec_free(&timeout->culprits);
}

void metrics_free(Metrics *metrics) {
    for (int rank = 0; rank < metrics->world; rank++) {
        vec_free(&metrics->ranks[rank].meter.figures.steps);
        vec_free(&metrics->ranks[rank].paces);
    }
    free(metrics->ranks);
    timeout_free(&metrics->timeout);
    vec_free(&metrics->marks);
    vec_free(&metrics->path);
    *metrics = (Metrics){0};
}

void metrics_add_pace(RankMetrics *rank, Time begin, Time done) {
    done = MAX(done, rank->steps_done);
    vec_push(&rank->paces, done - MAX(begin, rank->steps_done));
    rank->steps_done = done;
}

// How much of the time from `from` to `until` the rank itself spent waiting.
static Time held_during(const RankMetrics *rank, Time from, Time until) {
    Time held = MIN(until, rank->held_until) - MAX(from, rank->held_from);
    return MAX(held, 0);
}

static int cause_of_lateness(const Metrics *metrics, int late, Time from, Time until) {
    const RankMetrics *rank = &metrics->ranks[late];
    return 2 * held_during(rank, from, until) > until - from ? rank->held_by : late;
}

static void note_timeout(Metrics *metrics, const Meeting *meeting, const Seat *first) {
    const Sequence *sequence = meeting->sequence;
    Timeout *timeout = &metrics->timeout;
    timeout_free(timeout);
    *timeout = (Timeout){.fires_at = first->issued + meeting->timeout,
                         .limit = meeting->timeout,
                         .waited = first->ended - first->issued,
                         .group = sequence->group,
                         .number = meeting->number,
                         .operation = first->operation};
    Time earliest = TIME_MAX;
    Time latest = 0;
    for (int i = 0; i < sequence->size; i++) {
        earliest = MIN(earliest, meeting->seats[i].started);
        latest = MAX(latest, meeting->seats[i].started);
    }
    // Nobody is to blame if the operation would outlast the limit even had the last come with the first.
    bool someone_is_late = earliest < latest && timeout->waited - (latest - earliest) <= meeting->timeout;
    for (int i = 0; i < sequence->size; i++) {
        const Seat *seat = &meeting->seats[i];
        int rank = sequence->ranks[i];
        if (someone_is_late && seat->started == latest) {
            timeout->late_operation = seat->operation;
            vec_push(&timeout->last, rank);
            vec_push(&timeout->culprits, cause_of_lateness(metrics, rank, earliest, latest));
        } else if (seat->ended - seat->issued > meeting->timeout) {
            vec_push(&timeout->expired, rank);
        }
    }
    ranks_tidy(&timeout->expired);
    ranks_tidy(&timeout->last);
    ranks_tidy(&timeout->culprits);
}

static void watch(Metrics *metrics, const Meeting *meeting) {
    const Seat *first_to_fire = NULL;
    for (int i = 0; i < meeting->sequence->size; i++) {
        const Seat *seat = &meeting->seats[i];
        Time lasted = seat->ended - seat->issued;
        metrics->longest_operation = MAX(metrics->longest_operation, lasted);
        if (lasted > meeting->timeout && (!first_to_fire || seat->issued < first_to_fire->issued)) {
            first_to_fire = seat;
        }
    }
    Time known = metrics->timeout.fires_at;
    if (first_to_fire && (!known || first_to_fire->issued + meeting->timeout < known)) {
        note_timeout(metrics, meeting, first_to_fire);
    }
}

// How many waiting ranks count in full: a node's worth. Among thousands, any jitter would add up to a straggler.
enum { CROWD = 7 };

static void add_lost_time(RankMetrics *cause, const Sequence *sequence, double lost) {
    cause->waited_for += lost;
    cause->crowd_waited_for += lost * CROWD / MAX(sequence->size - 1, CROWD);
}

static void charge(Metrics *metrics, const Sequence *sequence, int late, Time from, Time until, double lost) {
    RankMetrics *rank = &metrics->ranks[late];
    double passed_on = lost * (double)held_during(rank, from, until) / (double)(until - from);
    add_lost_time(&metrics->ranks[rank->held_by], sequence, passed_on);
    add_lost_time(rank, sequence, lost - passed_on);
}

static void assign_blame(Metrics *metrics, const Meeting *meeting) {
    const Sequence *sequence = meeting->sequence;
    const Seat *seats = meeting->seats;
    int last = 0;
    int tied = 0;
    for (int i = 0; i < sequence->size; i++) {
        if (seats[i].started > seats[last].started) {
            last = i;
            tied = 0;
        }
        tied += seats[i].started == seats[last].started;
    }
    double lost_to_last = 0;
    Time earliest = TIME_MAX;
    for (int i = 0; i < sequence->size; i++) {
        const Seat *seat = &seats[i];
        if (seat->released <= seat->started) {
            continue;
        }
        double lost = (double)(seat->released - seat->started);
        int late = sequence->ranks[seat->needs == NEEDS_ALL ? last : seat->needs];
        if (seat->needs == NEEDS_ALL) {
            lost_to_last += lost;
            earliest = MIN(earliest, seat->started);
        } else {
            charge(metrics, sequence, late, seat->started, seat->released, lost);
        }
        RankMetrics *rank = &metrics->ranks[sequence->ranks[i]];
        rank->waited += lost;
        rank->held_by = cause_of_lateness(metrics, late, seat->started, seat->released);
        rank->held_from = seat->started;
        rank->held_until = seat->released;
    }
    for (int i = 0; lost_to_last > 0 && i < sequence->size; i++) {
        if (seats[i].started == seats[last].started) {
            charge(metrics, sequence, sequence->ranks[i], earliest, seats[i].started, lost_to_last / tied);
        }
    }
}

void metrics_add_meeting(Metrics *metrics, const Meeting *meeting) {
    if (meeting->timeout) {
        watch(metrics, meeting);
    }
    assign_blame(metrics, meeting);
}

static int compare_waited_for(const void *a, const void *b, void *metrics) {
    const RankMetrics *ranks = ((const Metrics *)metrics)->ranks;
    int order = ORDER(ranks[*(const int *)b].waited_for, ranks[*(const int *)a].waited_for);
    return order ? order : compare_ints(a, b);
}

IntVec metrics_stragglers(const Metrics *metrics) {
    // Half a per cent of the run, for each of a crowd.
    const double negligible = 0.005 * (double)metrics->total * MIN(metrics->world - 1, CROWD);
    double worst = 0;
    for (int rank = 0; rank < metrics->world; rank++) {
        worst = MAX(worst, metrics->ranks[rank].waited_for);
    }
    IntVec stragglers = {0};
    for (int i = 0; i < metrics->world; i++) {
        const RankMetrics *rank = &metrics->ranks[i];
        if (rank->crowd_waited_for > negligible && rank->waited_for >= worst / 2 &&
            rank->waited_for > 2 * rank->waited) {
            vec_push(&stragglers, i);
        }
    }
    if (stragglers.count) {
        qsort_r(stragglers.items, stragglers.count, sizeof(int), compare_waited_for, (void *)metrics);
    }
    return stragglers;
}
