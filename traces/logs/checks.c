// What PyTorch's own checks write: desync reports, monitored barriers and fingerprints. Their ranks are a group's.
#include "traces/logs/log.h"

enum { NEAR = 96 };

// The list that ends just before `cue`, and begins after `opening`.
static Ranks ranks_before(const LogReader *reader, const char *cue, const char *opening) {
    const char *start = cue;
    while (start > reader->record && strchr("0123456789, ]", start[-1])) {
        start--;
    }
    size_t length = strlen(opening);
    bool opens = (size_t)(start - reader->record) >= length && starts_with(start - length, opening);
    return opens ? take_ranks(&start) : (Ranks){0};
}

// Frees the members.
static void add_for_members(LogReader *reader, Ranks members, const Clue *model) {
    vec_each (member, &members) {
        Clue *clue = add_clue(reader, model->kind);
        clue->member = *member;
        clue->sequence = model->sequence;
        clue->op = model->op;
        clue->op_name = model->op_name;
        clue->text = model->text;

        clue->site = NULL;
    }
    vec_free(&members);
}

// "- [0] Timeout at collective: ALLREDUCE, #42"
static void read_report_start(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    Ranks speaker = ranks_before(reader, cue, "[");
    reader->subject = blank_clue(CLUE_STARTED);

    reader->desync_reports++;
    add_clue(reader, CLUE_GAVE_UP)->member = speaker.count ? speaker.items[0] : NONE;
    vec_free(&speaker);
}

// Each rank writes a report, and the later ones see the earlier ranks' teardown.
static void accuse(LogReader *reader, const char *cue, Clue accusation) {
    accusation.text = "the desync report";
    if (reader->desync_reports <= 1) {
        add_for_members(reader, ranks_before(reader, cue, "["), &accusation);
    }
}

static void read_unfinished(LogReader *reader, const char *cue, const char *rest) {
    Clue clue = blank_clue(CLUE_LAGGING);
    clue.sequence = number_after(rest, NEAR, "#");
    accuse(reader, cue, clue);
}

static void read_unjoined(LogReader *reader, const char *cue, const char *rest) {
    Clue clue = blank_clue(CLUE_ABSENT);
    clue.sequence = *cue == 'f' ? number_after(rest, NEAR, "join collective #") : NONE;
    accuse(reader, cue, clue);
}

// "#42 started ranks:", and then lines such as "[0, 1] started ALLREDUCE".
static void read_snapshot(LogReader *reader, const char *cue, const char *rest) {
    if (reader->subject.kind != CLUE_STARTED) {
        return;
    }
    const char *number = last_before(reader->record, cue, "#");
    if (take(&rest, "ranks:")) {
        reader->subject.sequence = number ? number_after(number, NEAR, "#") : NONE;
        return;
    }
    Clue clue = blank_clue(CLUE_STARTED);
    clue.sequence = reader->subject.sequence;
    read_op_name(reader, phrase("%.*s.", NEAR, rest).text, &clue);
    if (clue.op_name) {
        accuse(reader, cue, clue);
    }
}

// "[Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 1800000 ms"
static void read_barrier(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    Clue clue = blank_clue(CLUE_ABSENT);
    clue.text = "a monitored barrier";

    add_clue(reader, CLUE_GAVE_UP)->member = 0;
    add_for_members(reader, ranks_before(reader, cue, "Ranks"), &clue);
    add_for_members(reader, ranks_before(reader, cue, "Rank"), &clue);
}

static void read_reached_barrier(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    Ranks speaker = ranks_before(reader, cue, "Rank");
    add_clue(reader, CLUE_GAVE_UP)->member = speaker.count ? speaker.items[0] : NONE;
    vec_free(&speaker);
}

static const char *text_between(LogReader *reader, const char *start, size_t length, const char *key, const char *end) {
    const char *from = after(start, length, key);
    const char *to = from ? after(from, REACH / 4, end) : NULL;
    return to ? intern_bytes(reader->interner, from, (size_t)(to - from) - strlen(end)) : NULL;
}

static void read_fields(LogReader *reader, const char *fields, Clue *clue) {
    size_t length = strcspn(phrase("%.*s", 2 * NEAR, fields).text, ")(");
    const char *op = after(fields, length, "OpType=");
    const char *sequence = after(fields, length, "SequenceNumber=");
    read_op_name(reader, op ? op : "", clue);
    if (sequence) {
        take_number(&sequence, &clue->sequence);
    }
    clue->shape = text_between(reader, fields, length, "TensorShape=", ", TensorDtypes");
    clue->dtype = clue->shape ? text_between(reader, fields, REACH / 2, "TensorDtypes=", ", TensorDevice") : NULL;
}

// There is a line for each operation, and each rank's latest is enough.
static void read_entered(LogReader *reader, const char *cue, const char *fields) {
    Clue *clue = add_clue(reader, CLUE_ENTERED);
    read_group_prefix(reader, cue, clue);
    read_fields(reader, fields, clue);
    uint64_t speaker = key_of_pair(reader->voice, clue->member);
    int latest = map_get(&reader->latest_entered, speaker);
    if (latest != NONE && (size_t)latest >= reader->troubled) {
        reader->file->clues.items[latest] = vec_pop(&reader->file->clues);
    } else {
        map_put(&reader->latest_entered, speaker, (int)reader->file->clues.count - 1);
    }
}

static void read_fingerprint(LogReader *reader, const char *cue, const char *fields) {
    const char *lead = cue - MIN(cue - reader->record, NEAR / 2);
    const char *rank = last_before(lead, cue, "Rank ");
    size_t length = (size_t)(cue - lead);
    if (after(lead, length, "Running collective")) {
        read_entered(reader, cue, fields);
    } else if (rank && after(rank, (size_t)(cue - rank), " is running")) {
        bool of_peer = after(lead, length, "but ");
        Clue *clue = add_clue(reader, of_peer ? CLUE_HEARSAY : CLUE_FINGERPRINT);
        clue->member = rank_after(rank, NEAR, "Rank ");
        clue->site = of_peer ? NULL : clue->site;
        read_fields(reader, fields, clue);
        // Where the two differ in length, PyTorch decodes the peer's length as an operation without tensors.
        if (of_peer && !clue->shape) {
            clue->op = OP_OTHER;
            clue->op_name = NULL;
            clue->sequence = NONE;
        }
    }
}

const MessageRule CHECK_CUES[] = {
    {"Timeout at collective: ", read_report_start},    {"joined but didn", read_unfinished},
    {"finished collective #", read_unjoined},          {"are the lagging ranks", read_unjoined},
    {"failed to pass monitoredBarrier", read_barrier}, {"successfully reached monitoredBarrier", read_reached_barrier},
    {"CollectiveFingerPrint(", read_fingerprint},      {0},
};

const MessageRule SNAPSHOT_CUES[] = {{"started ", read_snapshot}, {0}};
