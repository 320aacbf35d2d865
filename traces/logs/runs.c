// Chooses the latest run that went wrong, and finds its part of each file.
#include "traces/logs/log.h"
#include "traces/naming.h"

// Seconds by which the clocks of two nodes may differ.
enum { SLACK = 120 };

typedef enum { TROUBLE_NONE, TROUBLE_PERHAPS, TROUBLE_CERTAIN } TroubleLevel;

typedef struct {
    ClueRange stretch;
    TroubleLevel trouble;
    int64_t first, last; // The clocks between which it hung and ended, or NONE.
    Date date;           // It did not end before this. Or NONE.
    bool is_last;        // Of its file.
} Episode;

typedef VEC(Episode) Episodes;

// The run, as far as it has been put together.
typedef struct {
    const Episode *anchor;
    int64_t first, last;
    Map ended;     // Ranks.
    Map endings;   // Ranks with what they said.
    Map sequences; // That timed out.
    bool restarts; // Some file holds several runs.
} Run;

static Episode episode_of(ClueRange stretch) {
    Episode episode = {.stretch = stretch, .first = NONE, .last = NONE, .date = NONE};
    Time undated_wait = 0; // Before PyTorch 2.4 a timeout has no clock, and the launcher's next line stands in.
    for (size_t i = stretch.begin; i < stretch.end; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        if (is_trouble(clue)) {
            TroubleLevel trouble = clue->kind == CLUE_RAISED && !clue->certain ? TROUBLE_PERHAPS : TROUBLE_CERTAIN;
            episode.trouble = MAX(episode.trouble, trouble);
            episode.date = clue->date;
        }
        if (clue->kind == CLUE_TIMEOUT && clue->clock == NONE) {
            undated_wait = MAX(undated_wait, MAX(clue->waited, clue->limit));
        }
        if (is_trouble(clue) && clue->clock != NONE) {
            int64_t hung = MIN(issue_clock(clue), clue->clock - undated_wait / SECOND);
            episode.first = episode.first == NONE ? hung : MIN(episode.first, hung);
            episode.last = MAX(episode.last, clue->clock);
        }
    }
    return episode;
}

// A date in a path tells when a run began, perhaps only to the day.
static int64_t lead_by_dates(const Episode *a, const Episode *b) {
    if (a->date != NONE && b->date != NONE) {
        return date_lead(a->date, b->date);
    }
    Date first = date_in_path(a->stretch.file->path, b->stretch.file->path);
    Date second = date_in_path(b->stretch.file->path, a->stretch.file->path);
    if (first != NONE && second != NONE) {
        return date_lead(first, second);
    }
    int64_t lead = date_lead(a->date == NONE ? first : a->date, b->date == NONE ? second : b->date);
    return llabs(lead) > DATE_DAY ? lead : 0;
}

// As job.log.1 is of job.log.
static bool is_rotated(const char *path, const char *present) {
    return starts_with(path, present) && path[strlen(present)] == '.';
}

// Positive if `a` is the later, and 0 if nothing tells.
static int64_t compare_ages(const Episode *a, const Episode *b) {
    const LogFile *x = a->stretch.file;
    const LogFile *y = b->stretch.file;
    if (x == y) {
        return ORDER(a->stretch.begin, b->stretch.begin);
    }
    int64_t lead = lead_by_dates(a, b);
    if (llabs(lead) < DATE_DAY / 2 && name_two_runs(x->path, y->path)) {
        return strverscmp(x->path, y->path);
    }
    if (lead) {
        return lead;
    }
    if (is_rotated(x->path, y->path) || is_rotated(y->path, x->path)) {
        return is_rotated(y->path, x->path) ? 1 : -1;
    }
    return llabs(x->modified - y->modified) > COPYING_SECONDS ? x->modified - y->modified : 0;
}

static bool is_later(const Episode *a, const Episode *b) {
    int64_t order = compare_ages(a, b);
    return order ? order > 0 : strverscmp(a->stretch.file->path, b->stretch.file->path) > 0;
}

// Whether its trouble was over long before the other's file began.
static bool precedes(const Episode *episode, const Episode *other) {
    const LogFile *x = episode->stretch.file;
    const LogFile *y = other->stretch.file;
    Date named = date_in_path(x->path, y->path);
    Date other_named = date_in_path(y->path, x->path);
    if (named != NONE && other_named != NONE) {
        return date_lead(other_named, named) >= DATE_HOUR;
    }
    // A file that begins with its timeout does not show when its run began, and one rank may be quiet for long.
    bool are_peers = x->rank != y->rank && same_but_for_digits(x->path, y->path);
    bool shows_start =
        y->began != NONE && !are_peers && (other->last == NONE || date_lead(other->date, y->began) > SLACK);
    Date began = shows_start ? y->began : other_named;
    return episode->date != NONE ? date_lead(began, episode->date) >= DATE_HOUR : date_lead(began, named) > DATE_DAY;
}

static uint64_t key_of_ending(const Clue *clue) {
    return hash_mix(hash_mix(key_of_pair(clue->rank, clue->kind)) + (uint64_t)clue->sequence) + (uint64_t)clue->waited +
           (uintptr_t)clue->text;
}

// A rank ends once, though a console's log and the rank's own may both tell of it.
static bool contradicts(const Run *run, ClueRange stretch) {
    bool ends_again = false;
    bool is_elsewhere = are_of_different_workers(stretch.file, run->anchor->stretch.file);
    for (size_t i = stretch.begin; i < stretch.end; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        // Another node's rank may only have the same number in its group.
        bool may_repeat = is_elsewhere && clue->rank_is_assumed;
        if (is_first_hand(clue) && clue->rank != NONE && !may_repeat &&
            map_get(&run->ended, (uint64_t)clue->rank) != NONE) {
            if (clue->kind != CLUE_SIGNALLED && map_get(&run->endings, key_of_ending(clue)) != NONE) {
                return false;
            }
            ends_again = true;
        }
    }
    return ends_again;
}

static bool shares_a_timeout(const Run *run, ClueRange stretch) {
    for (size_t i = stretch.begin; i < stretch.end; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        if (clue->kind == CLUE_TIMEOUT && map_get(&run->sequences, (uint64_t)clue->sequence) != NONE) {
            return true;
        }
    }
    return false;
}

// A file that begins with its failure does not show when its run began.
static bool began_after(const Episode *episode, const Episode *other) {
    Date began = episode->stretch.file->began;
    return date_lead(episode->date, began) > SLACK && date_lead(began, other->date) > SLACK;
}

// Nodes can notice one failure long apart, if they are busy meanwhile.
static int64_t slack_for(const Run *run, const Episode *episode) {
    bool are_peers = !run->restarts && are_of_different_workers(episode->stretch.file, run->anchor->stretch.file) &&
                     !began_after(episode, run->anchor) && !began_after(run->anchor, episode);
    return are_peers ? DATE_HOUR : SLACK;
}

static bool belongs(const Run *run, const Episode *episode) {
    if (name_two_runs(run->anchor->stretch.file->path, episode->stretch.file->path) ||
        contradicts(run, episode->stretch)) {
        return false;
    }
    if (episode->first != NONE && run->first != NONE) {
        int64_t slack = slack_for(run, episode);
        return episode->first <= run->last + slack && run->first <= episode->last + slack;
    }
    if (episode->trouble && (precedes(episode, run->anchor) || precedes(run->anchor, episode))) {
        return false;
    }
    bool has_timeout = false;
    for (size_t i = episode->stretch.begin; i < episode->stretch.end; i++) {
        has_timeout |= episode->stretch.file->clues.items[i].kind == CLUE_TIMEOUT;
    }
    return episode->is_last && (!run->restarts || !has_timeout || shares_a_timeout(run, episode->stretch));
}

static void join(Run *run, const Episode *episode) {
    for (size_t i = episode->stretch.begin; i < episode->stretch.end; i++) {
        const Clue *clue = &episode->stretch.file->clues.items[i];
        if (is_first_hand(clue) && clue->rank != NONE) {
            map_put(&run->ended, (uint64_t)clue->rank, 0);
            map_put(&run->endings, key_of_ending(clue), 0);
        }
        if (clue->kind == CLUE_TIMEOUT) {
            map_put(&run->sequences, (uint64_t)clue->sequence, 0);
        }
    }
    if (run->first == NONE) {
        run->first = episode->first;
        run->last = episode->last;
    }
}

static void keep_only(ClueRange stretch) {
    LogFile *file = stretch.file;
    int first_line = stretch.begin ? file->clues.items[stretch.begin - 1].line : 0;
    int last_line = stretch.end < file->clues.count ? file->clues.items[stretch.end].line : INT32_MAX;
    size_t kept = 0;
    vec_each (open, &file->seats) {
        if (!file->left_out && open->line >= first_line && open->line <= last_line) {
            file->seats.items[kept++] = *open;
        } else {
            vec_free(&open->calls);
        }
    }
    file->seats.count = kept;
    file->clues.count = stretch.end - stretch.begin;
    if (file->clues.count) {
        memmove(file->clues.items, file->clues.items + stretch.begin, file->clues.count * sizeof(Clue));
    }
}

static bool goes_on_after(const Episode *episode) {
    bool started = !episode->is_last;
    bool stopped = false;
    int64_t steps = 0;
    for (size_t i = episode->stretch.begin; i < episode->stretch.end && episode->is_last; i++) {
        const Clue *clue = &episode->stretch.file->clues.items[i];
        stopped |= clue->kind == CLUE_EXITED && clue->first;
        steps = is_trouble(clue) ? 0 : steps + (stopped && clue->kind == CLUE_PROGRESS ? clue->count : 0);
        started = clue->kind == CLUE_START || steps >= STEPS_OF_A_LIVE_JOB || (started && !is_trouble(clue));
    }
    return started;
}

static Episodes list_episodes(LogFiles *files) {
    Episodes episodes = {0};
    vec_each (file, files) {
        ClueRanges stretches = split_at_restarts(file);
        vec_each (stretch, &stretches) {
            vec_push(&episodes, episode_of(*stretch));
            vec_last(&episodes).is_last = stretch == &vec_last(&stretches);
        }
        vec_free(&stretches);
    }
    return episodes;
}

// Takes the file's latest episode that fits, and gives the index past its episodes.
static size_t choose_in_file(Run *run, Episodes *episodes, size_t first, LogFacts *log_facts) {
    LogFile *file = episodes->items[first].stretch.file;
    size_t end = first + 1;
    while (!episodes->items[end - 1].is_last) {
        end++;
    }
    const Episode *chosen = file == run->anchor->stretch.file ? run->anchor : NULL;
    for (size_t i = end; !chosen && i-- > first;) {
        chosen = belongs(run, &episodes->items[i]) ? &episodes->items[i] : NULL;
    }
    if (chosen) {
        join(run, chosen);
    }
    // Where ranks are those within groups, two groups of one run contradict each other as two runs do.
    log_facts->files_left_out |= !chosen && !name_two_runs(file->path, run->anchor->stretch.file->path) &&
                                 log_facts->ranks_are_local && !run->restarts;
    log_facts->runs = MAX(log_facts->runs, (int)(end - first) + !chosen);
    // A rank's own file that tells only of earlier runs is silent about this one.
    file->left_out = !chosen && !(run->restarts && file->rank != NONE &&
                                  !name_two_runs(file->path, run->anchor->stretch.file->path));
    const Episode *last = &episodes->items[end - 1];
    if (file->left_out) {
        int64_t order = compare_ages(last, run->anchor);
        file->may_be_later = last->trouble == TROUBLE_CERTAIN && !order;
        log_facts->ran_again |= run->anchor->trouble && !last->trouble && order > 0 && !file->is_empty;
    }
    keep_only(chosen ? chosen->stretch : (ClueRange){file, file->clues.count, file->clues.count});
    return end;
}

// A restart that fails is often the lesser trouble.
static const Clue *find_earlier_fault(ClueRange stretch, Arena *arena) {
    for (size_t i = 0; i < stretch.begin; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        if (clue->kind == CLUE_RAISED && clue->certain && clue->rank != NONE) {
            return arena_copy(arena, clue, sizeof *clue);
        }
    }
    return NULL;
}

// They can show that some dumps are of an earlier run.
static void keep_earlier_timeouts(const Episodes *episodes, const Episode *anchor, Arena *arena, LogFacts *log_facts) {
    VEC(Clue) timeouts = {0};
    vec_each (episode, episodes) {
        bool earlier = compare_ages(episode, anchor) < 0;
        for (size_t i = episode->stretch.begin; earlier && i < episode->stretch.end; i++) {
            if (episode->stretch.file->clues.items[i].kind == CLUE_TIMEOUT) {
                vec_push(&timeouts, episode->stretch.file->clues.items[i]);
            }
        }
    }
    log_facts->earlier_timeouts = arena_copy(arena, timeouts.items, timeouts.count * sizeof(Clue));
    log_facts->earlier_timeout_count = timeouts.count;
    vec_free(&timeouts);
}

void keep_last_run(LogFiles *files, Arena *arena, LogFacts *log_facts) {
    Episodes episodes = list_episodes(files);
    Run run = {.anchor = episodes.items, .first = NONE, .restarts = episodes.count > files->count};
    vec_each (episode, &episodes) {
        if (episode->trouble != run.anchor->trouble ? episode->trouble > run.anchor->trouble
                                                    : is_later(episode, run.anchor)) {
            run.anchor = episode;
        }
    }
    if (run.anchor) {
        log_facts->ran_again = run.anchor->trouble && goes_on_after(run.anchor);
        log_facts->last_words = log_facts->ran_again ? run.anchor->stretch.file->last_words : NULL;
        log_facts->earlier_fault = find_earlier_fault(run.anchor->stretch, arena);
        keep_earlier_timeouts(&episodes, run.anchor, arena, log_facts);
        join(&run, run.anchor);
    }
    for (size_t i = 0; run.anchor && i < episodes.count;) {
        i = choose_in_file(&run, &episodes, i, log_facts);
    }
    map_free(&run.ended);
    map_free(&run.endings);
    map_free(&run.sequences);
    vec_free(&episodes);
}
