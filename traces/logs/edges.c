// Tells whether a log was trimmed in the middle of a failure, as `head`, `tail` or a paste leave it.
//
// Each rank tells of its timeout several times, in a fixed order. A log that begins with a later telling, or that ends
// while some rank has not told all that another has, may have lost other ranks' lines altogether.
#include "traces/logs/log.h"

enum { OPENING_LINES = 32 };

static void note_late_start(LogReader *reader) {
    if (!reader->edges.begins_late) {
        reader->edges.begins_late = true;
        add_clue(reader, CLUE_GAP)->text = "the log begins in the middle of the failure";
    }
}

static void follow_opening(LogReader *reader) {
    static const char *const sequels[] = {"Some NCCL operations have failed",
                                          "To avoid data inconsistency",
                                          "Stack trace of the failed",
                                          "Exception raised from checkTimeout",
                                          "ncclCommWatchdog",
                                          "watchdogHandler",
                                          "to signal dumping",
                                          NULL};
    static const char *const openers[] = {"terminate called", "frame #",      "timing out.",
                                          "last completed",   "Timeout(ms)=", NULL};
    if (reader->line > OPENING_LINES || reader->edges.first_line) {
        return;
    }
    if (mentions(reader->record, sequels) || (reader->line == 1 && mentions(reader->record, openers))) {
        note_late_start(reader);
    }
}

static bool ends_sentence(const char *text) {
    return ends_with(text, ".") || ends_with(text, ". ");
}

// It opens as an error of PyTorch's does, and neither tells anything nor ends its sentence.
static bool breaks_off(const LogReader *reader) {
    const char *text = skip_blanks(reader->record);
    if (!starts_with(text, "[E") || vec_last(&reader->file->clues).line == reader->line) {
        return false;
    }
    return !strchr(text, ']') || !ends_sentence(text);
}

void follow_edges(LogReader *reader) {
    follow_opening(reader);
    if (reader->edges.told && reader->file->clues.count && *reader->record) {
        reader->edges.breaks_off = breaks_off(reader);
        reader->edges.ends_sentence = ends_sentence(reader->record);
    }
}

void note_telling(LogReader *reader, int member, Telling telling) {
    LogEdges *edges = &reader->edges;
    int told = member == NONE ? NONE : map_get(&edges->tellings, (uint64_t)member);
    edges->first_line = edges->first_line ? edges->first_line : reader->line;
    bool is_sequel = telling != TOLD_FIRST || member == NONE;
    if (is_sequel && told == NONE && (!edges->told || (edges->first_line == 1 && member != NONE))) {
        note_late_start(reader);
    }
    if (member != NONE) {
        map_put(&edges->tellings, (uint64_t)member, MAX(told, 0) | (int)telling);
        edges->members_told[__builtin_ctz(telling)] += !(MAX(told, 0) & (int)telling);
    }
    edges->told |= telling;
    edges->last_line = telling == TOLD_FIRST ? reader->line : edges->last_line;
}

static bool launcher_ends_it(const LogReader *reader) {
    const LogFile *file = reader->file;
    for (size_t i = file->clues.count; i-- > 0 && file->clues.items[i].line >= reader->edges.last_line;) {
        if (file->clues.items[i].kind == CLUE_EXITED || file->clues.items[i].kind == CLUE_CANCELLED) {
            return true;
        }
    }
    return reader->edges.stop_line >= reader->edges.last_line;
}

void close_edges(LogReader *reader, bool unterminated) {
    LogEdges *edges = &reader->edges;
    // First tellings with nothing before them may be what `grep` has picked from a whole log.
    bool unfinished = edges->breaks_off || (edges->told == TOLD_FIRST && edges->first_line > 1);
    unfinished |= unterminated && edges->told && !edges->ends_sentence;
    for (size_t i = 1; i < COUNT_OF(edges->members_told); i++) {
        unfinished |= edges->members_told[i] && edges->members_told[i] < edges->members_told[0];
    }
    // A rank's own file holds no other's lines to lose.
    bool shared = edges->tellings.count > 1 || reader->file->is_only;
    if (unfinished && shared && !launcher_ends_it(reader)) {
        add_clue(reader, CLUE_GAP)->text = "the log ends in the middle of the failure";
    }
    reader->file->has_prelude = edges->first_line > 1;
    map_free(&edges->tellings);
}
