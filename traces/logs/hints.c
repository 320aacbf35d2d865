// Lines that show the job's size, its progress, or gaps in its log.
#include "traces/logs/log.h"

enum { NEAR = 64 };

static void add_shown_gap(LogReader *reader, const char *text) {
    Clue *gap = add_clue(reader, CLUE_GAP);
    gap->text = text;
    gap->certain = true;
}

static void read_folding(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    (void)rest;
    const Clue *latest = reader->file->clues.count ? &vec_last(&reader->file->clues) : NULL;
    // The folded line may be one that says nothing new, as a repeated timeout is.
    if (reader->troubled && latest && latest->kind != CLUE_GAP) {
        add_shown_gap(reader, "Ray folded similar lines, which RAY_DEDUP_LOGS=0 prevents");
    }
}

// A line of dots, where somebody has shortened the log.
static void read_ellipsis(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    const char *line = reader->record;
    if (reader->troubled && present_voice(reader)->stack == STACK_CLOSED && cue - line < 4 &&
        cue == line + strspn(line, " \t[(<") && (!cue[strspn(cue, ".\xe2\x80\xa6 ])>")] || cue > skip_blanks(line))) {
        add_shown_gap(reader, "lines were cut out of the log");
    }
}

static void read_world(LogReader *reader, const char *cue, const char *rest) {
    int64_t size = 0;
    rest += strspn(rest, "'\" .:=");
    bool whole = cue == reader->record || cue[-1] != '_';
    if (take_number(&rest, &size)) {
        add_world(reader, size, whole && *cue != 'n' && size > 1);
    }
}

// Lightning's "MEMBER: 1/8".
static void read_membership(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    add_world(reader, number_after(rest, NEAR, "/"), true);
}

// Only after trouble is it of interest that the job goes on.
static void read_progress(LogReader *reader, const char *cue, const char *rest) {
    bool has_figure =
        cue[1] == 'o' ? is_digit(rest[strspn(rest, "'\" :=")]) : cue > reader->record && is_digit(cue[-1]);
    if (!reader->troubled || !has_figure || present_voice(reader)->stack != STACK_CLOSED) {
        return;
    }
    Clue *clue = &vec_last(&reader->file->clues);
    bool counted = clue->kind == CLUE_PROGRESS && clue->line == reader->line;
    clue = clue->kind == CLUE_PROGRESS ? clue : add_clue(reader, CLUE_PROGRESS);
    clue->count += !counted;
    clue->line = reader->line;
}

// Not of an epoch or a share, which would have a number.
static void read_finish(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    if (!strpbrk(rest, "0123456789") && present_voice(reader)->stack == STACK_CLOSED) {
        add_clue(reader, CLUE_FINISHED);
    }
}

const MessageRule HINT_CUES[] = {
    {"Training complete", read_finish},
    {"Training finished", read_finish},
    {"Finished training", read_finish},
    {"x across cluster]", read_folding},
    {"...", read_ellipsis},
    {"\xe2\x80\xa6", read_ellipsis},
    {"world_size", read_world},
    {"WORLD_SIZE", read_world},
    {"world size", read_world},
    {"nproc_per_node", read_world},
    {"nproc-per-node", read_world},
    {"MEMBER: ", read_membership},
    {"loss", read_progress},
    {"Loss", read_progress},
    {"it/s", read_progress},
    {"s/it", read_progress},
    {0},
};
