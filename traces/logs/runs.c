// Chooses the latest run that went wrong, and finds its part of each file.
#include "traces/logs/log.h"
#include "traces/naming.h"

typedef enum { TROUBLE_NONE, TROUBLE_PERHAPS, TROUBLE_CERTAIN } TroubleLevel;

typedef struct {
    ClueRange stretch;
    TroubleLevel trouble;
    int64_t first, last; // The clocks between which it hung and ended, or NONE.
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
    Episode episode = {.stretch = stretch, .first = NONE, .last = NONE};
    for (size_t i = stretch.begin; i < stretch.end; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        if (is_trouble(clue)) {
            TroubleLevel trouble = clue->kind == CLUE_RAISED && !clue->certain ? TROUBLE_PERHAPS : TROUBLE_CERTAIN;
            episode.trouble = MAX(episode.trouble, trouble);
        }
        if (is_trouble(clue) && clue->clock != NONE) {
            episode.first = episode.first == NONE ? issue_clock(clue) : MIN(episode.first, issue_clock(clue));
            episode.last = MAX(episode.last, clue->clock);
        }
    }
    return episode;
}

static bool is_later(const Episode *a, const Episode *b) {
    const LogFile *x = a->stretch.file;
    const LogFile *y = b->stretch.file;
    if (x == y) {
        return a->stretch.begin > b->stretch.begin;
    }
    if (name_two_runs(x->path, y->path)) {
        return strverscmp(x->path, y->path) > 0;
    }
    if (a->last != NONE && b->last != NONE && a->last != b->last) {
        return a->last > b->last;
    }
    // Copying a folder gives its files any order, a moment apart.
    return llabs(x->modified - y->modified) > 1 ? x->modified > y->modified : strverscmp(x->path, y->path) > 0;
}

static uint64_t key_of_ending(const Clue *clue) {
    return hash_mix(hash_mix(key_of_pair(clue->rank, clue->kind)) + (uint64_t)clue->sequence) + (uint64_t)clue->waited +
           (uintptr_t)clue->text;
}

// A rank ends once, though a console's log and the rank's own may both tell of it.
static bool contradicts(const Run *run, ClueRange stretch) {
    bool ends_again = false;
    for (size_t i = stretch.begin; i < stretch.end; i++) {
        const Clue *clue = &stretch.file->clues.items[i];
        if (is_first_hand(clue) && clue->rank != NONE && map_get(&run->ended, (uint64_t)clue->rank) != NONE) {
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

static bool belongs(const Run *run, const Episode *episode) {
    enum { SLACK = 120 };
    if (name_two_runs(run->anchor->stretch.file->path, episode->stretch.file->path) ||
        contradicts(run, episode->stretch)) {
        return false;
    }
    if (episode->first != NONE && run->first != NONE) {
        return episode->first <= run->last + SLACK && run->first <= episode->last + SLACK;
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
    for (size_t i = episode->stretch.begin; i < episode->stretch.end && episode->is_last; i++) {
        const Clue *clue = &episode->stretch.file->clues.items[i];
        started = clue->kind == CLUE_START || (started && !is_trouble(clue));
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
        log_facts->earlier_fault = find_earlier_fault(run.anchor->stretch, arena);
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
