// What ProcessGroupNCCL's watchdog and Gloo write when an operation does not finish, from PyTorch 1.10 on.
#include "traces/logs/log.h"
#include "traces/naming.h"
#include "traces/op_names.h"

enum { NEAR = 96 };

// "0", "0 (default_pg)" or "ID 2 PG GUID 7(mesh_tp)". The GUID is the name that all members share.
static const char *group_named(LogReader *reader, const char *at, const char *end) {
    const char *shared = after(at, (size_t)(end - at), "GUID");
    const char *name = skip_blanks(shared ? shared : at);
    int length = (int)MIN(strcspn(name, " ("), (size_t)MAX(end - name, 0));
    const char *description = after(name, (size_t)MAX(end - name, 0), "(");
    Phrase named = phrase("%.*s", length, name);
    Phrase described =
        phrase("%.*s", description ? (int)strcspn(description, ")]") : 0, description ? description : "");
    if (is_default_group(named.text, described.text)) {
        return intern_string(reader->interner, "world");
    }
    return *described.text && strcmp(described.text, "undefined") != 0
               ? intern_format(reader->interner, "%s (%s)", named.text, described.text)
               : intern_string(reader->interner, named.text);
}

void read_group_prefix(LogReader *reader, const char *at, Clue *clue) {
    const char *rank = last_before(reader->record, at, "Rank ");
    const char *number = rank ? rank + strlen("Rank") : NULL;
    int member = NONE;
    if (!rank || !take_rank(&number, &member) || *number != ']') {
        return;
    }
    clue->member = member;
    const char *opening = last_before(reader->record, rank, "[PG ");
    const char *inside = opening;
    if (opening && take(&inside, "[PG") && rank_after(opening, REACH, "Rank ") == member) {
        clue->group = group_named(reader, inside, after(opening, REACH, "Rank ") - strlen("Rank "));
    }
}

void read_op_name(LogReader *reader, const char *at, Clue *clue) {
    at = skip_blanks(at);
    size_t length = MIN(strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"), (size_t)NEAR);
    if (length && at[length]) {
        clue->op_name = intern_bytes(reader->interner, at, length);
        clue->op = op_name_read(clue->op_name).kind;
    }
}

static Time milliseconds(int64_t count) {
    return count < 0 ? NONE : MIN(count, TIME_MAX / MILLISECOND) * MILLISECOND;
}

// A number that the line breaks off in may have lost digits.
static int64_t field(const char *fields, size_t length, const char *name) {
    const char *at = after(fields, length, name);
    int64_t number = NONE;
    return at && take_number(&at, &number) && number >= 0 && (*at == ',' || *at == ')') ? number : NONE;
}

static bool has_header(const LogReader *reader) {
    return after(reader->record, NEAR, ".cpp:") && *skip_blanks(reader->record) == '[';
}

static bool seen_before(LogReader *reader, uint64_t key) {
    size_t known = reader->timeouts_seen.count;
    return (size_t)map_number(&reader->timeouts_seen, key) < known;
}

// A timeout is told again by the wrapper, by what() and by Python. Those lines are the ones that get torn.
static bool is_repeat(LogReader *reader, const Clue *clue, bool whole) {
    bool any = reader->timeouts_seen.count > 0;
    uint64_t moment = hash_mix(hash_mix((uint64_t)clue->sequence) + (uint64_t)clue->waited);
    bool of_anyone = seen_before(reader, moment);
    bool of_member = seen_before(reader, hash_mix(moment + (uint64_t)clue->member));
    return clue->member == NONE ? of_anyone || (any && !whole)
                                : of_member || (any && !whole && after(reader->record, REACH, "what():"));
}

static Telling telling_of(const LogReader *reader, const char *cue) {
    size_t lead = (size_t)(cue - reader->record);
    if (after(reader->record, MIN(lead, REACH), "what():")) {
        return TOLD_AT_ABORT;
    }
    return last_before(reader->record, cue, "with exception") || last_before(reader->record, cue, "Original reason")
               ? TOLD_WRAPPED
               : TOLD_FIRST;
}

static void read_work(LogReader *reader, const char *cue, const char *fields) {
    const char *close = after(fields, 2 * NEAR, "Timeout(ms)=");
    size_t length = close ? (size_t)(close - fields) + 1 : 2 * NEAR;
    const char *lead = cue - MIN(cue - reader->record, NEAR);
    bool by_watchdog = after(lead, (size_t)(cue - lead), "Watchdog caught");
    bool broken = after(fields, length + NEAR, "async exception");
    bool timed_out = after(lead, (size_t)(cue - lead), "timeout") || after(fields, length + NEAR, "timed out") ||
                     after(fields, length + NEAR, "ran for");
    if (!timed_out && !broken) {
        return;
    }
    Clue *clue = add_clue(reader, broken ? CLUE_LOST_PEER : CLUE_TIMEOUT);
    const char *op = after(fields, length, "OpType=");
    read_group_prefix(reader, cue, clue);
    read_op_name(reader, op ? op : "", clue);
    clue->text = broken ? "NCCL reported an error" : NULL;
    clue->sequence = field(fields, length, "SeqNum=");
    clue->elements_in = field(fields, length, "NumelIn=");
    clue->elements_out = field(fields, length, "NumelOut=");
    clue->limit = milliseconds(field(fields, length, "Timeout(ms)="));
    if (by_watchdog && after(fields, length + NEAR, "milli")) {
        clue->waited = milliseconds(number_after(fields, length + NEAR, "ran for"));
    }
    // What follows another rank's line on the same one is not that rank's.
    bool glued = has_header(reader) && last_before(reader->record, cue, "what():");
    clue->voice = glued ? NONE : clue->voice;
    int member = clue->member;
    if (is_repeat(reader, clue, close) && (glued || !has_header(reader))) {
        reader->file->clues.count--;
    } else if (!broken && !glued) {
        present_voice(reader)->timeout = (int)reader->file->clues.count - 1;
    }
    if (!broken) {
        note_telling(reader, member, telling_of(reader, cue));
    }
}

static int64_t counter(const char *text, const char *name) {
    const char *at = after(text, 2 * NEAR, name);
    int64_t number = NONE;
    if (!at || !(take(&at, "NCCL work:") || take(&at, "work:")) || !take_number(&at, &number)) {
        return NONE;
    }
    // Before the first operation it is -1, or in some releases that as an unsigned number.
    return MAX(number, 0);
}

static void read_counters(const char *text, Clue *clue) {
    clue->enqueued = counter(text, "ast enqueued");
    clue->completed = counter(text, "ast completed");
    if (clue->completed == NONE && after(text, 2 * NEAR, "work: 18446744073709551615")) {
        clue->completed = 0;
    }
    // The line breaks off, perhaps within the first number.
    clue->enqueued = clue->completed == NONE ? NONE : clue->enqueued;
}

// The line after a timeout, which names the group. From 2.4 it also follows an error.
static void read_failed_work(LogReader *reader, const char *cue, const char *rest) {
    Clue said = blank_clue(CLUE_TIMEOUT);
    take(&rest, "sequence id");
    if (!take(&rest, ":") || !take_number(&rest, &said.sequence) || !*rest) {
        return;
    }
    read_group_prefix(reader, cue, &said);
    int latest = present_voice(reader)->timeout;
    Clue *clue = latest == NONE ? NULL : &reader->file->clues.items[latest];
    if (!clue || clue->sequence != said.sequence || clue->member != said.member) {
        clue = add_clue(reader, *cue == 'T' ? CLUE_TIMEOUT : CLUE_GAVE_UP);
        clue->sequence = said.sequence;
        clue->member = said.member;
    }
    clue->group = said.group;
    read_counters(rest, clue);
    // After an error, this line is the first.
    if (clue->kind == CLUE_TIMEOUT || reader->line == 1) {
        note_telling(reader, said.member, TOLD_COUNTERS);
    }
}

static void read_dump_signal(LogReader *reader, const char *cue, const char *rest) {
    Clue *clue = add_clue(reader, CLUE_SIGNALLED);
    read_group_prefix(reader, cue, clue);
    clue->certain = after(rest, NEAR, "this local rank");
    const char *counters = after(rest, 3 * NEAR, "Last enq");
    if (counters) {
        read_counters(counters - strlen("Last enq"), clue);
    }
    int source = rank_after(rest, NEAR, " rank ");
    if (source != NONE) {
        clue = add_clue(reader, CLUE_GAVE_UP);
        clue->rank = source;
        clue->voice = NONE;
        clue->retold = true;
    }
}

static void read_stuck_watchdog(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    read_group_prefix(reader, cue, add_clue(reader, CLUE_WATCHDOG_STUCK));
}

static void read_giving_up(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    Clue *clue = add_clue(reader, CLUE_GAVE_UP);
    read_group_prefix(reader, cue, clue);
    clue->retold = true;
}

// A timeout whose fields were trimmed still shows that the rank was not silent.
static void read_caught(LogReader *reader, const char *cue, const char *rest) {
    if (!after(rest, NEAR, "WorkNCCL(")) {
        read_giving_up(reader, cue, rest);
    }
}

// "[3] is setting up NCCL communicator and retrieving ncclUniqueId from [0] via c10d key-value store by key '0', ..."
static void read_set_up(LogReader *reader, const char *cue, const char *rest) {
    static const char *const timeouts[] = {"imeout", "timed out", NULL};
    bool timed_out = mentions(rest, timeouts);
    Clue *clue = add_clue(reader, timed_out ? CLUE_SET_UP : CLUE_LOST_PEER);
    const char *opening = last_before(reader->record, cue, "[");
    const char *key = after(rest, 2 * NEAR, "by key '");
    clue->member = opening ? rank_after(opening, NEAR, "[") : NONE;
    clue->text = timed_out ? NULL : "the connection to the store broke while it made a communicator";
    // A key such as "0:1" is that of a pair's own communicator.
    clue->op = key && key[strspn(key, "0123456789")] == ':' ? OP_RECV : OP_OTHER;
    clue->limit = milliseconds(number_after(rest, REACH, "timeout after"));
}

static void read_collective_stack(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    if (take(&rest, ":")) {
        open_stack(reader, reader->voice, STACK_COLLECTIVE);
    }
}

// "op.preamble.length <= op.nbytes. 1200 vs 800"
static void read_oversized(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    Clue *clue = add_clue(reader, CLUE_OVERSIZED);
    clue->elements_in = number_after(rest, NEAR, ". ");
    clue->elements_out = number_after(rest, NEAR, " vs ");
}

const MessageRule WATCHDOG_CUES[] = {
    {"WorkNCCL(", read_work},
    {"Timeout at NCCL work", read_failed_work},
    {"detected by watchdog at work", read_failed_work},
    {"Received a dump signal", read_dump_signal},
    {"Received a global ", read_dump_signal},
    {"Observed flight recorder dump signal", read_dump_signal},
    {"Watchdog caught", read_caught},
    {"Heartbeat monitor timed out", read_stuck_watchdog},
    {"watchdog got stuck for", read_stuck_watchdog},
    {"Some NCCL operations have failed", read_giving_up},
    {"is setting up NCCL communicator", read_set_up},
    {"Stack trace of the failed collective", read_collective_stack},
    {"op.preamble.length <= op.nbytes", read_oversized},
    {0},
};
