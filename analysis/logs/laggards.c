// Members that have made fewer calls than their peers, by NCCL's log, the Inspector or RAS; and those that RAS has
// lost.
//
// A running job shows such differences too, so a laggard is only a suspect, unless something else shows a failure.
#include "analysis/logs/diagnosis.h"

typedef struct {
    LogDiagnosis *logs;
    int64_t *totals; // By seat.
    Map ahead;       // Processes that have made a call which some peer has not.
    Map awaited;     // For those whose call is a collective, that peer's seat.
} Count;

static uint64_t key_of_process(const NcclSeat *seat) {
    return seat->rank != NONE ? (uint64_t)seat->rank : hash_mix((uintptr_t)seat->host) + (uint64_t)seat->pid;
}

static int64_t lowest_total(const Count *count, size_t first, size_t size) {
    int64_t lowest = INT64_MAX;
    for (size_t i = first; i < first + size; i++) {
        lowest = count->logs->log_facts->seats[i].state < NCCL_UNRESPONSIVE ? MIN(lowest, count->totals[i]) : lowest;
    }
    return lowest;
}

enum { EVEN = 1 << 30 };

static uint64_t key_of_channel(const NcclSeat *seat, const NcclCall *call) {
    return call->op == OP_SEND ? key_of_pair(seat->member, call->peer) : key_of_pair(call->peer, seat->member);
}

// For each sender and receiver: EVEN, plus the sends, less the receives.
static Map balance_of(const NcclSeat *seats, size_t size) {
    Map balance = {0};
    for (const NcclSeat *seat = seats; seat < seats + size; seat++) {
        for (size_t i = 0; i < seat->call_count; i++) {
            const NcclCall *call = seat->calls[i];
            if (is_message(call->op)) {
                int known = map_get(&balance, key_of_channel(seat, call));
                map_put(&balance, key_of_channel(seat, call),
                        (known == NONE ? EVEN : known) + (call->op == OP_SEND ? 1 : -1));
            }
        }
    }
    return balance;
}

// Marks as ahead each member with a send or a receive that its peer has not answered, and gives one, or NULL.
static const NcclSeat *find_unanswered(Count *count, const NcclSeat *seats, size_t size, int *peer) {
    if (size != (size_t)seats->size || seats->member == NONE) {
        return NULL;
    }
    Map balance = balance_of(seats, size);
    const NcclSeat *found = NULL;
    for (const NcclSeat *seat = seats; seat < seats + size && balance.count; seat++) {
        for (size_t i = 0; i < seat->call_count; i++) {
            const NcclCall *call = seat->calls[i];
            int known = is_message(call->op) ? map_get(&balance, key_of_channel(seat, call)) : EVEN;
            if ((call->op == OP_SEND ? known > EVEN : known < EVEN) && call->peer >= 0 && call->peer < seats->size) {
                map_put(&count->ahead, key_of_process(seat), 0);
                found = seat;
                *peer = call->peer;
            }
        }
    }
    map_free(&balance);
    return found;
}

static Finding *add_count_finding(const Count *count, FindingKind kind, Ranks culprits, size_t first, size_t size) {
    LogDiagnosis *logs = count->logs;
    const NcclSeat *seats = logs->log_facts->seats;
    int64_t lowest = lowest_total(count, first, size);
    Finding *finding = add_finding(logs, kind, culprits, &(Ranks){0}, NULL);
    finding->group = seats[first].communicator;
    finding->heading = report_text(logs->report, "Collectives on communicator %s", finding->group);
    for (size_t i = first; i < first + size; i++) {
        const NcclSeat *seat = &seats[i];
        bool lost = seat->state >= NCCL_UNRESPONSIVE;
        Phrase action = lost ? phrase(seat->state == NCCL_DEAD ? "dead" : "does not answer")
                             : phrase("%s %lld%s", seat->totals_are_finished ? "finished" : "issued",
                                      (long long)count->totals[i], seat->state == NCCL_DESTROYED ? ", and left" : "");
        if (seat->rank != NONE) {
            bool absent = lost || (kind == FINDING_MISSING_COLLECTIVE && count->totals[i] == lowest);
            vec_push(absent ? &finding->absent : &finding->waiting, seat->rank);
            finding_add_row(logs->report, finding, seat->rank, action.text, logs->accounts[seat->rank].site);
        }
    }
    return finding;
}

// Some of one communicator's seats.
typedef struct {
    Ranks ranks;
    const NcclSeat *example;
    size_t count;
} Selection;

static void select_seat(Selection *selection, const NcclSeat *seat) {
    selection->example = selection->count++ ? selection->example : seat;
    if (seat->rank != NONE) {
        vec_push(&selection->ranks, seat->rank);
    }
}

// Gives its words, and leaves only the ranks that can be named.
static Phrase settle_selection(Selection *selection, size_t size) {
    ranks_tidy(&selection->ranks);
    Phrase words = selection->ranks.count == selection->count ? ranks_phrase(&selection->ranks)
                   : selection->count == 1
                       ? describe_seat(selection->example)
                       : phrase("%s and %zu more", describe_seat(selection->example).text, selection->count - 1);
    selection->ranks.count = 2 * selection->count <= size ? selection->ranks.count : 0;
    return words;
}

static void find_lost(Count *count, size_t first, size_t size) {
    LogDiagnosis *logs = count->logs;
    Selection lost = {0};
    for (const NcclSeat *seat = logs->log_facts->seats + first; seat < logs->log_facts->seats + first + size; seat++) {
        if (seat->state >= NCCL_UNRESPONSIVE) {
            select_seat(&lost, seat);
        }
    }
    if (lost.example) {
        bool dead = lost.example->state == NCCL_DEAD;
        Phrase who = settle_selection(&lost, size);
        Finding *finding = add_count_finding(count, FINDING_MISSING_RANK, lost.ranks, first, size);
        finding->message =
            report_text(logs->report, dead ? "RAS has given %s up for dead" : "RAS gets no answer from %s", who.text);
        finding->advice =
            "Read the end of that process's log, and dmesg on its machine. If it is alive, look at the network.";
        logs->failed |= dead;
    }
}

static void find_behind(Count *count, size_t first, size_t size) {
    LogDiagnosis *logs = count->logs;
    const NcclSeat *seats = logs->log_facts->seats;
    int64_t lowest = lowest_total(count, first, size);
    Selection behind = {0};
    bool differ = false;
    bool left = true;
    for (size_t i = first; i < first + size; i++) {
        const NcclSeat *seat = &seats[i];
        differ |= count->totals[i] > lowest;
        // A rank that is ahead elsewhere, or has timed out, is only held up.
        if (count->totals[i] == lowest && map_get(&count->ahead, key_of_process(seat)) == NONE &&
            (seat->rank == NONE || !is_waiting(&logs->accounts[seat->rank]))) {
            select_seat(&behind, seat);
            left &= seat->state == NCCL_DESTROYED;
        }
    }
    // The Inspector loses records, so its numbers cannot tell the culprit of a failure.
    if (!differ || !behind.example || (behind.example->totals_are_finished && logs->failed)) {
        vec_free(&behind.ranks);
        return;
    }
    bool finished = behind.example->totals_are_finished;
    Phrase who = settle_selection(&behind, size);
    Finding *finding = add_count_finding(count, finished ? FINDING_STALLED_RANK : FINDING_MISSING_COLLECTIVE,
                                         behind.ranks, first, size);
    finding->message = report_text(logs->report, "%s %s collective #%lld, which other members %s", who.text,
                                   finished ? "left no record of"
                                   : left   ? "destroyed the communicator without issuing"
                                            : "did not issue",
                                   (long long)lowest + 1, finished ? "finished" : "did");
    finding->advice =
        finished ? "The Inspector loses records, so this alone proves nothing. Look at that rank's GPU only if the job "
                   "is stuck."
        : finding->culprits.count
            ? advice_for_absent(logs, &finding->culprits)
            : "Either the others went too far, with one batch more or a call of their own, or these stopped short.";
    logs->failed |= left;
}

static void find_open_messages(Count *count, size_t first, size_t size) {
    LogDiagnosis *logs = count->logs;
    const NcclSeat *seats = &logs->log_facts->seats[first];
    int peer = NONE;
    const NcclSeat *waiter = find_unanswered(count, seats, size, &peer);
    if (waiter && !logs->failed) {
        Ranks culprits = {0};
        if (seats[peer].rank != NONE && map_get(&count->ahead, key_of_process(&seats[peer])) == NONE) {
            vec_push(&culprits, seats[peer].rank);
        }
        Finding *finding = add_count_finding(count, FINDING_P2P_UNMATCHED, culprits, first, size);
        finding->message = report_text(logs->report, "%s did not issue its side of a message with %s",
                                       describe_seat(&seats[peer]).text, describe_seat(waiter).text);
        finding->advice =
            "Check that every send has its receive, and look at what that rank did next, with 'py-spy dump'.";
    }
}

static void mark_ahead(Count *count, size_t first, size_t size) {
    const NcclSeat *seats = count->logs->log_facts->seats;
    int64_t lowest = lowest_total(count, first, size);
    int peer = NONE;
    size_t last = first;
    while (last + 1 < first + size && count->totals[last] != lowest) {
        last++;
    }
    for (size_t i = first; i < first + size; i++) {
        if (count->totals[i] > lowest) {
            map_put(&count->ahead, key_of_process(&seats[i]), 0);
        }
        // Totals are not taken at one moment, and so show no order.
        if (count->totals[i] > lowest && !seats[i].has_totals) {
            map_put(&count->awaited, key_of_process(&seats[i]), (int)last);
        }
    }
    find_unanswered(count, &seats[first], size, &peer);
}

static int awaited_by(const Count *count, int seat) {
    return map_get(&count->awaited, key_of_process(&count->logs->log_facts->seats[seat]));
}

static void explain_cycle(const Count *count, int start) {
    LogDiagnosis *logs = count->logs;
    const NcclSeat *seats = logs->log_facts->seats;
    const NcclSeat *next = &seats[awaited_by(count, start)];
    Finding *finding = add_finding(logs, FINDING_CYCLE, (Ranks){0}, &(Ranks){0}, NULL);
    finding->heading = "Who waits for whom";
    int seat = start;
    do {
        int awaited = awaited_by(count, seat);
        if (seats[seat].rank != NONE) {
            vec_push(&finding->waiting, seats[seat].rank);
            finding_add_row(logs->report, finding, seats[seat].rank,
                            phrase("issued #%lld on communicator %s, which %s has not",
                                   (long long)count->totals[awaited] + 1, seats[awaited].communicator,
                                   describe_seat(&seats[awaited]).text)
                                .text,
                            NULL);
        }
        seat = awaited;
    } while (seat != start);
    ranks_tidy(&finding->waiting);
    finding->message =
        report_text(logs->report, "%s use communicators in opposite orders, so each may wait for another",
                    finding->waiting.count > 1
                        ? ranks_phrase(&finding->waiting).text
                        : phrase("%s and %s", describe_seat(&seats[start]).text, describe_seat(next).text).text);
    finding->advice = "Use the groups in the same order on every rank.";
    logs->report->summary =
        logs->failed ? NULL
                     : "the ranks use communicators in opposite orders, which can hang, but no line shows that it has";
}

// Follows each rank to the one that it waits for, until that leads back.
static void find_cycle(const Count *count) {
    Map reached_from = {0};
    for (int start = 0; (size_t)start < count->logs->log_facts->seat_count; start++) {
        int seat = start;
        for (; seat != NONE && map_get(&reached_from, (uint64_t)seat) == NONE; seat = awaited_by(count, seat)) {
            map_put(&reached_from, (uint64_t)seat, start);
        }
        if (seat != NONE && map_get(&reached_from, (uint64_t)seat) == start && awaited_by(count, seat) != seat) {
            explain_cycle(count, seat);
            break;
        }
    }
    map_free(&reached_from);
}

static bool all_left(const LogFacts *log_facts) {
    size_t calls = 0;
    for (size_t first = 0, size = 0; first < log_facts->seat_count; first += size) {
        size = seats_together(log_facts, first);
        if (!seats_are_whole(log_facts->seats + first, size)) {
            return false;
        }
        for (const NcclSeat *seat = log_facts->seats + first; seat < log_facts->seats + first + size; seat++) {
            calls += seat->call_count;
            if (seat->state != NCCL_DESTROYED || size != (size_t)seat->size || seat->skipped != 0) {
                return false;
            }
        }
    }
    return calls > 0;
}

static void summarise(const Count *count) {
    LogDiagnosis *logs = count->logs;
    Report *report = logs->report;
    int64_t calls = 0;
    for (size_t i = 0; i < logs->log_facts->seat_count; i++) {
        calls += count->totals[i] || logs->log_facts->seats[i].call_count;
    }
    if (report->summary) {
        return;
    }
    if (logs->log_facts->torn) {
        report->summary = "NCCL's lines are torn, as when processes share one file, so they cannot be counted";
    } else if (report->findings.count || count->ahead.count) {
        report->summary = "the ranks have made different numbers of calls, as they also have in a job that is running";
    } else if (all_left(logs->log_facts) && !logs->gap) {
        report->verdict = VERDICT_OK;
        report->summary = "NCCL's calls agree on all ranks, and every communicator was destroyed in good order";
    } else if (calls) {
        report->summary = "NCCL's calls agree as far as they can be compared, which does not show that they finished";
    }
}

void find_nccl_laggards(LogDiagnosis *logs) {
    static void (*const steps[])(Count *, size_t, size_t) = {find_lost, mark_ahead, find_behind, find_open_messages};
    const LogFacts *log_facts = logs->log_facts;
    Count count = {.logs = logs, .totals = memory_zeroed(log_facts->seat_count, sizeof(int64_t))};
    for (size_t i = 0; i < log_facts->seat_count; i++) {
        count.totals[i] = collectives_of(&log_facts->seats[i]);
    }
    for (size_t step = 0; step < COUNT_OF(steps) && !log_facts->torn && !logs->gap; step++) {
        for (size_t first = 0, size = 0; first < log_facts->seat_count && !logs->report->findings.count;
             first += size) {
            size = seats_together(log_facts, first);
            if (seats_are_whole(&log_facts->seats[first], size)) {
                steps[step](&count, first, size);
            }
        }
    }
    if (!logs->report->findings.count) {
        find_cycle(&count);
    }
    if (log_facts->seat_count && !logs->failed) {
        summarise(&count);
    }
    free(count.totals);
    map_free(&count.ahead);
    map_free(&count.awaited);
}
