// Splits one file's clues into runs.
//
// A launcher's last words do not end a run, since other nodes may share the file and time out long after. What ends
// it is a rank that fails twice, an operation issued after the job was over, or work that goes on after a failure and
// a long pause. The cut is then made at the best boundary before that.
#include "traces/logs/log.h"

// Seconds by which clocks and buffers may be off.
enum { SLACK = 30 };

typedef struct {
    LogFile *file;
    ClueRanges runs;
    size_t begin;
    Map last_ending; // By rank: its clue.
    Map sequences;   // That have timed out.
    bool troubled;
    bool failed;  // And it has not trained on since.
    int pause;    // That followed a failure, with no trouble since; or NONE.
    int launch;   // Each the latest of the run, or NONE: a launcher's start,
    int stop;     // the first failure that it saw,
    int progress; // a line of the training loop,
    int streak;   // and the first of the timeouts that have one number.
    int64_t over; // The clock of the first timeout or stop.
} Splitter;

bool is_first_hand(const Clue *clue) {
    return is_ending(clue) && !clue->retold && clue->kind != CLUE_GAVE_UP &&
           (clue->kind != CLUE_RAISED || clue->certain);
}

static void begin_run(Splitter *splitter, size_t begin) {
    map_free(&splitter->last_ending);
    map_free(&splitter->sequences);
    *splitter = (Splitter){splitter->file, splitter->runs,   begin,          .pause = NONE, .launch = NONE,
                           .stop = NONE,   .progress = NONE, .streak = NONE, .over = NONE};
}

static bool is_same_timeout(const Clue *a, const Clue *b) {
    return a->kind == CLUE_TIMEOUT && b->kind == CLUE_TIMEOUT && a->sequence == b->sequence && a->sequence != NONE &&
           (a->waited == b->waited || a->waited == NONE || b->waited == NONE);
}

static bool stops_rank(const Clue *stop, int rank) {
    int first = stop->rank - MAX(stop->member, 0);
    return stop->rank != NONE && (rank == stop->rank || (rank >= first && rank < first + stop->count));
}

static bool fails_again(const Splitter *splitter, const Clue *clue, int earlier_index) {
    const Clue *clues = splitter->file->clues.items;
    const Clue *earlier = &clues[earlier_index];
    bool timeouts = clue->kind == CLUE_TIMEOUT && earlier->kind == CLUE_TIMEOUT;
    if (splitter->launch > earlier_index) {
        return true;
    }
    if (is_same_timeout(clue, earlier)) {
        return false;
    }
    if (splitter->stop > earlier_index) {
        return clue->kind == earlier->kind || stops_rank(&clues[splitter->stop], clue->rank);
    }
    // Operations that were queued behind the first time out too, in rising order.
    bool global = clue->voice != NONE && splitter->file->voices.items[clue->voice].rank != NONE;
    return timeouts && (splitter->progress > earlier_index ||
                        (global && clue->group == earlier->group && clue->sequence <= earlier->sequence &&
                         clue->sequence != NONE && clue->op_name && !is_message(clue->op) && clue->op != OP_OTHER));
}

static bool is_of_next_run(const Splitter *splitter, const Clue *clue) {
    int earlier = clue->rank == NONE ? NONE : map_get(&splitter->last_ending, (uint64_t)clue->rank);
    const Clue *stop = splitter->stop == NONE ? NULL : &splitter->file->clues.items[splitter->stop];
    if (earlier != NONE && fails_again(splitter, clue, earlier)) {
        return true;
    }
    if (clue->sequence != NONE && map_get(&splitter->sequences, (uint64_t)clue->sequence) != NONE) {
        return false;
    }
    if (clue->kind == CLUE_TIMEOUT && clue->clock != NONE && splitter->over != NONE) {
        return issue_clock(clue) > splitter->over + SLACK;
    }
    // Lines of workers that are being stopped can come after the launcher's.
    bool own_failure = clue->kind == CLUE_RAISED || (clue->kind == CLUE_TIMEOUT && clue->sequence != NONE);
    return stop && own_failure && stops_rank(stop, clue->rank) &&
           (clue->kind == CLUE_TIMEOUT || MAX(splitter->launch, splitter->progress) > splitter->stop);
}

// A launcher stops its workers once a run. Those of two nodes may have one id: in containers it is then a small one,
// and otherwise the second stops ranks that gave up on the first one's.
static bool stops_again(const Splitter *splitter, const Clue *clue) {
    enum { SMALL_PID = 1000 };
    const Clue *stop = splitter->stop == NONE ? NULL : &splitter->file->clues.items[splitter->stop];
    return stop && clue->launcher > SMALL_PID && clue->launcher == stop->launcher && clue->voice == stop->voice &&
           clue->pid != stop->pid && clue->clock > stop->clock + 1 &&
           !is_outlived_by_other_node(splitter->file, stop, NONE);
}

// Ranks that wait out a long timeout make a pause too, but they do nothing new after it.
static bool resumes(const Splitter *splitter, const Clue *clue) {
    const Clue *pause = splitter->pause == NONE ? NULL : &splitter->file->clues.items[splitter->pause];
    if (!pause || clue->kind == CLUE_PROGRESS) {
        return pause && clue->count >= STEPS_OF_A_LIVE_JOB;
    }
    if (clue->kind == CLUE_TIMEOUT) {
        Time waited = MAX(clue->waited, clue->limit);
        return waited > 0 && date_lead(clue->date, pause->date) >= waited / SECOND;
    }
    return clue->kind == CLUE_RAISED && is_first_hand(clue) && date_lead(clue->date, pause->date) > 0;
}

static size_t best_cut(const Splitter *splitter, size_t index) {
    const Clue *clues = splitter->file->clues.items;
    int earlier = clues[index].rank == NONE || !is_ending(&clues[index])
                      ? NONE
                      : map_get(&splitter->last_ending, (uint64_t)clues[index].rank);
    if (splitter->launch > MAX(earlier, splitter->stop)) {
        return (size_t)splitter->launch;
    }
    if (splitter->stop > earlier) {
        size_t cut = (size_t)splitter->stop;
        while (cut < index && (clues[cut].kind == CLUE_EXITED || clues[cut].retold)) {
            cut++;
        }
        return cut;
    }
    bool in_streak = splitter->streak > earlier && clues[splitter->streak].sequence == clues[index].sequence;
    return splitter->progress > earlier && earlier != NONE ? (size_t)splitter->progress
           : in_streak                                     ? (size_t)splitter->streak
                                                           : index;
}

static void remember(Splitter *splitter, const Clue *clue, int index) {
    bool stops = clue->kind == CLUE_EXITED && !clue->retold && (clue->first || clue->sequence != NONE);
    splitter->troubled |= is_trouble(clue);
    splitter->failed |= stops || is_first_hand(clue);
    splitter->failed &= clue->kind != CLUE_PROGRESS || clue->count < STEPS_OF_A_LIVE_JOB || splitter->over != NONE;
    if (is_trouble(clue)) {
        splitter->pause = NONE;
    } else if (clue->kind == CLUE_PAUSE && splitter->failed && splitter->pause == NONE) {
        splitter->pause = index;
    }
    splitter->launch = clue->kind == CLUE_START && splitter->troubled ? index : splitter->launch;
    splitter->progress = clue->kind == CLUE_PROGRESS ? index : splitter->progress;
    splitter->stop = stops ? index : splitter->stop;
    if (is_first_hand(clue) && clue->rank != NONE && clue->kind != CLUE_SIGNALLED) {
        map_put(&splitter->last_ending, (uint64_t)clue->rank, index);
    }
    if (clue->kind == CLUE_TIMEOUT && clue->sequence != NONE) {
        bool goes_on =
            splitter->streak != NONE && splitter->file->clues.items[splitter->streak].sequence == clue->sequence;
        splitter->streak = goes_on ? splitter->streak : index;
        map_put(&splitter->sequences, (uint64_t)clue->sequence, index);
    }
    if ((stops || clue->kind == CLUE_TIMEOUT) && splitter->over == NONE) {
        splitter->over = clue->clock;
    }
}

ClueRanges split_at_restarts(LogFile *file) {
    Splitter splitter = {.file = file};
    begin_run(&splitter, 0);
    for (size_t i = 0; i < file->clues.count;) {
        const Clue *clue = &file->clues.items[i];
        bool fails = is_first_hand(clue) && clue->kind != CLUE_SIGNALLED;
        bool restarts = clue->kind == CLUE_RESTART;
        size_t cut = splitter.begin;
        if (resumes(&splitter, clue)) {
            cut = (size_t)splitter.pause;
        } else if (splitter.troubled &&
                   (restarts || stops_again(&splitter, clue) || (fails && is_of_next_run(&splitter, clue)))) {
            cut = restarts ? i : best_cut(&splitter, i);
        }
        if (cut > splitter.begin) {
            vec_push(&splitter.runs, (ClueRange){file, splitter.begin, cut});
            begin_run(&splitter, cut);
            i = cut;
        } else {
            remember(&splitter, clue, (int)i++);
        }
    }
    vec_push(&splitter.runs, (ClueRange){file, splitter.begin, file->clues.count});
    begin_run(&splitter, 0);
    return splitter.runs;
}
