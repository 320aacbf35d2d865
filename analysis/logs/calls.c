// Lines up the calls in NCCL's log by counting, since its opCount is no sequence number, and compares them.
#include "analysis/logs/diagnosis.h"

static bool is_counted(const NcclSeat *seat) {
    return seat->has_totals || seat->state >= NCCL_UNRESPONSIVE;
}

size_t seats_together(const LogFacts *log_facts, size_t first) {
    const NcclSeat *seats = log_facts->seats;
    size_t end = first + 1;
    while (end < log_facts->seat_count && seats[end].communicator == seats[first].communicator &&
           seats[end].size == seats[first].size && is_counted(&seats[end]) == is_counted(&seats[first])) {
        end++;
    }
    return end - first;
}

Phrase describe_seat(const NcclSeat *seat) {
    return seat->rank != NONE
               ? phrase("rank %d", seat->rank)
               : phrase("process %d on %.80s", seat->pid, seat->host ? seat->host : "an unknown machine");
}

int64_t collectives_of(const NcclSeat *seat) {
    int64_t total = MAX(seat->skipped, 0);
    for (size_t i = 0; i < seat->call_count; i++) {
        total += !is_message(seat->calls[i]->op);
    }
    for (int kind = 0; kind < OP_KIND_COUNT; kind++) {
        total += MIN(seat->totals[kind], INT64_MAX / 64);
    }
    return total;
}

// Members that all left in good order have finished the same collectives.
static bool have_lost_lines(const NcclSeat *seats, size_t count) {
    bool differ = false;
    int64_t first = collectives_of(seats);
    for (size_t i = 0; i < count; i++) {
        differ |= collectives_of(&seats[i]) != first;
        if (seats[i].state != NCCL_DESTROYED) {
            return false;
        }
    }
    return differ;
}

bool seats_are_whole(const NcclSeat *seats, size_t count) {
    bool whole = count <= (size_t)seats->size;
    for (size_t i = 0; i < count; i++) {
        whole &= (is_counted(&seats[i]) || seats[i].skipped != NONE) &&
                 (!i || seats[i].member == NONE || seats[i].member != seats[i - 1].member);
    }
    // Without an id, communicators of one size are told apart by their order alone.
    return whole && !have_lost_lines(seats, count) && (*seats->communicator != '#' || count == (size_t)seats->size);
}

static Operation operation_of(const NcclCall *call) {
    int64_t bytes = MIN(call->count, INT64_MAX / 16) * dtype_info(call->dtype)->bytes;
    return (Operation){.bytes = bytes,
                       .peer = is_message(call->op) ? NONE : call->peer,
                       .kind = call->op,
                       .dtype = call->dtype,
                       .reduce = call->reduce,
                       .by_elements = true};
}

static Phrase describe_nccl_call(const NcclCall *call) {
    static const char *const reductions[] = {"", " op=prod", " op=max", " op=min", " op=avg", " op=custom"};
    const char *role = call->op == OP_SEND ? "to" : call->op == OP_RECV ? "from" : "root";
    return phrase("%s %s[%lld]%s%s", op_info(call->op)->name,
                  call->dtype == DTYPE_UNKNOWN ? "" : dtype_info(call->dtype)->name, (long long)call->count,
                  call->peer == NONE ? "" : phrase(" %s=%d", role, call->peer).text, reductions[call->reduce]);
}

typedef struct {
    const NcclSeat *seat;
    const NcclCall *call;
    size_t next;
} Walker;

static void explain_calls(LogDiagnosis *logs, const Ballots *ballots, const char *heading, bool certain) {
    Poll poll = poll_of(ballots);
    const Walker *usual = poll.usual->subject;
    const Walker *odd = poll.odd->subject;
    Attendee most = {.operation = operation_of(usual->call)};
    Attendee few = {.operation = operation_of(odd->call)};
    Difference difference = MIN(operation_difference(&most.operation, &few.operation), DIFFERENT_REDUCE_OP);
    Finding *finding = add_finding(logs, (FindingKind)difference,
                                   poll_culprits(&poll, poll_decides(&poll, usual->seat->size)), &(Ranks){0}, NULL);
    finding->heading = heading;
    finding->group = usual->seat->communicator;
    finding->advice = mismatch_advice(&most, &few, difference);
    vec_each (ballot, ballots) {
        if (ballot->rank != NONE) {
            vec_push(&finding->waiting, ballot->rank);
            finding_add_row(logs->report, finding, ballot->rank,
                            describe_nccl_call(((const Walker *)ballot->subject)->call).text, NULL);
        }
    }
    if (finding->waiting.count == ballots->count) {
        word_mismatch(logs, finding, describe_nccl_call(odd->call).text, describe_nccl_call(usual->call).text, &poll);
    } else {
        finding->message = report_text(logs->report, "%s calls %s where %s calls %s", describe_seat(odd->seat).text,
                                       describe_nccl_call(odd->call).text, describe_seat(usual->seat).text,
                                       describe_nccl_call(usual->call).text);
    }
    // A job seldom gets far past a mismatch, so a line was more likely lost.
    enum { FAR = 4096 };
    certain &= difference > DIFFERENT_SIZE || odd->seat->call_count - odd->next < FAR ||
               usual->seat->call_count - usual->next < FAR;
    logs->failed |= certain;
    if (!certain) {
        logs->report->summary = "NCCL's calls differ, but lines may be missing from the log, so they may not line up";
    }
    poll_free(&poll);
}

static const NcclCall *next_collective(Walker *walker) {
    while (walker->next < walker->seat->call_count) {
        const NcclCall *call = walker->seat->calls[walker->next++];
        if (!is_message(call->op)) {
            return call;
        }
    }
    return NULL;
}

static void compare_collectives(LogDiagnosis *logs, const NcclSeat *seats, size_t count, bool certain) {
    Walker *walkers = memory_zeroed(count, sizeof *walkers);
    Ballots ballots = {0};
    int64_t number = 0;
    bool lacks_start = false;
    for (size_t i = 0; i < count; i++) {
        walkers[i].seat = &seats[i];
        number = MAX(number, seats[i].skipped);
        lacks_start |= seats[i].skipped == NONE;
    }
    for (size_t i = 0; i < count; i++) {
        for (int64_t k = MAX(seats[i].skipped, 0); k < number && next_collective(&walkers[i]); k++) {
            // The others' lines begin later.
        }
    }
    size_t active = count;
    for (bool differ = false; active > 1 && !differ;) {
        size_t kept = 0;
        for (size_t i = 0; i < active; i++) {
            walkers[i].call = next_collective(&walkers[i]);
            walkers[kept] = walkers[i];
            differ |= walkers[kept].call && walkers[kept].call != walkers[0].call;
            kept += walkers[kept].call != NULL;
        }
        active = kept;
        number++;
        for (size_t i = 0; differ && i < active; i++) {
            vec_push(&ballots, (Ballot){walkers[i].seat->rank, (uintptr_t)walkers[i].call, &walkers[i]});
        }
    }
    if (ballots.count && lacks_start) {
        logs->report->summary =
            "NCCL's log does not show its start (the Init lines), so the ranks' calls cannot be lined up";
    } else if (ballots.count) {
        explain_calls(
            logs, &ballots,
            report_text(logs->report, "Collective #%lld on communicator %s", (long long)number, seats->communicator),
            certain);
    }
    vec_free(&ballots);
    free(walkers);
}

typedef struct {
    VEC(const NcclCall *) sends;
    size_t received;
    const NcclSeat *sender;
} NcclChannel;

static void compare_message(LogDiagnosis *logs, NcclChannel *channel, const NcclSeat *receiver, size_t place) {
    const NcclCall *call = receiver->calls[place];
    const NcclCall *sent = channel->sends.items[channel->received++];
    if (operation_of(sent).bytes == operation_of(call).bytes) {
        return;
    }
    Walker ends[] = {{channel->sender, sent, 0}, {receiver, call, place}};
    Ballot votes[] = {{channel->sender->rank, 0, &ends[0]}, {receiver->rank, 1, &ends[1]}};
    explain_calls(logs, &(Ballots){votes, 2, 2},
                  report_text(logs->report, "Message #%zu from %s to %s on communicator %s", channel->received,
                              describe_seat(channel->sender).text, describe_seat(receiver).text,
                              receiver->communicator),
                  true);
}

typedef struct {
    VEC(NcclChannel) all;
    Map by_ends;
} Channels;

static void add_sends(Channels *channels, const NcclSeat *seat) {
    for (size_t i = 0; i < seat->call_count; i++) {
        const NcclCall *call = seat->calls[i];
        if (call->op != OP_SEND) {
            continue;
        }
        int index = map_get(&channels->by_ends, key_of_pair(seat->member, call->peer));
        if (index == NONE || !channels->all.items) {
            index = (int)vec_push(&channels->all, (NcclChannel){.sender = seat});
            map_put(&channels->by_ends, key_of_pair(seat->member, call->peer), index);
        }
        vec_push(&channels->all.items[index].sends, call);
    }
}

static void compare_messages(LogDiagnosis *logs, const NcclSeat *seats, size_t count) {
    Channels channels = {0};
    for (const NcclSeat *seat = seats; seat < seats + count && seat->member != NONE; seat++) {
        add_sends(&channels, seat);
    }
    for (const NcclSeat *seat = seats; seat < seats + count && channels.all.items; seat++) {
        for (size_t i = 0; i < seat->call_count && !logs->report->findings.count; i++) {
            const NcclCall *call = seat->calls[i];
            int index = call->op == OP_RECV ? map_get(&channels.by_ends, key_of_pair(call->peer, seat->member)) : NONE;
            if (index != NONE && channels.all.items[index].received < channels.all.items[index].sends.count) {
                compare_message(logs, &channels.all.items[index], seat, i);
            }
        }
    }
    vec_each (channel, &channels.all) {
        vec_free(&channel->sends);
    }
    vec_free(&channels.all);
    map_free(&channels.by_ends);
}

void find_nccl_mismatches(LogDiagnosis *logs) {
    const LogFacts *log_facts = logs->log_facts;
    size_t count = 0;
    for (size_t first = 0;
         first < log_facts->seat_count && !log_facts->torn && !logs->gap && !logs->report->findings.count;
         first += count) {
        const NcclSeat *seats = &log_facts->seats[first];
        count = seats_together(log_facts, first);
        bool whole = seats_are_whole(seats, count);
        if (whole || (!logs->failed && count == (size_t)seats->size)) {
            compare_collectives(logs, seats, count, whole);
        }
        if (whole) {
            compare_messages(logs, seats, count);
        }
    }
}
