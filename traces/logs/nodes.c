// Tells which node a file is of. torchrun's labels start again on each node, and ranks within groups repeat.
#include <signal.h>

#include "traces/logs/log.h"
#include "traces/naming.h"

int first_rank_of_node(const LogFile *file) {
    int first = NONE;
    bool summed_up = false;
    vec_each (clue, &file->clues) {
        if (clue->kind == CLUE_EXITED && clue->rank != NONE && clue->member != NONE) {
            if (clue->rank < clue->member || (first != NONE && first != clue->rank - clue->member)) {
                return NONE;
            }
            first = clue->rank - clue->member;
            summed_up = true;
        } else if (clue->kind == CLUE_TIMEOUT && !clue->retold) {
            // Whoever times out after a launcher has ended is of another node.
            summed_up = false;
        }
    }
    return summed_up ? first : NONE;
}

bool are_of_different_workers(const LogFile *a, const LogFile *b) {
    if (a->rank != NONE && b->rank != NONE) {
        return a->rank != b->rank && same_but_for_digits(a->path, b->path);
    }
    if (a->first_rank != NONE && b->first_rank != NONE) {
        return a->first_rank != b->first_rank;
    }
    return name_two_nodes(a->path, b->path);
}

bool is_one_of_several_nodes(const LogFiles *files, const LogFile *file) {
    vec_each (other, files) {
        bool is_sibling = other != file && same_but_for_digits(file->path, other->path) &&
                          date_in_path(file->path, other->path) == NONE;
        if ((is_sibling || other->first_rank > 0) && !name_two_runs(file->path, other->path)) {
            return true;
        }
    }
    return false;
}

bool is_outlived_by_other_node(const LogFile *file, const Clue *exit, int rank) {
    bool outlived = false;
    // The timeout that a worker aborts for may only have been held up in a buffer.
    if (exit->status == -SIGABRT) {
        return false;
    }
    for (const Clue *clue = exit + 1; clue < file->clues.items + file->clues.count; clue++) {
        if (clue->kind == CLUE_START || clue->kind == CLUE_RESTART ||
            (clue->kind == CLUE_PROGRESS && clue->count >= STEPS_OF_A_LIVE_JOB)) {
            return false;
        }
        if (clue->kind == CLUE_EXITED && clue->first && !clue->retold) {
            return outlived;
        }
        // Restarted workers that fail to connect have no "[rank3]" yet.
        bool had_joined = clue->voice != NONE && file->voices.items[clue->voice].prefix.rank != NONE;
        if ((clue->kind == CLUE_TIMEOUT || (clue->kind == CLUE_LOST_PEER && had_joined)) && !clue->retold) {
            outlived = true;
            if (clue->rank == rank && exit->status < 0) {
                return true;
            }
        }
    }
    return false;
}

typedef struct {
    const LogFile *file;
    const Clue *timeout;
} Sighting;

static bool are_two_processes(Sighting a, Sighting b) {
    int first = a.timeout->local_rank;
    int second = b.timeout->local_rank;
    return (first != NONE && second != NONE && first != second) || are_of_different_workers(a.file, b.file);
}

// Whether two processes time out as one rank, or a node's timeouts are all below its first rank.
static bool shows_groups(const LogFiles *files) {
    VEC(Sighting) sightings = {0};
    Map numbers = {0};
    bool shown = false;
    vec_each (file, files) {
        int highest = NONE;
        vec_each (clue, &file->clues) {
            if (clue->kind == CLUE_TIMEOUT && clue->rank_is_assumed) {
                Sighting sighting = {file, clue};
                size_t number = (size_t)map_number(&numbers, (uint64_t)clue->rank);
                if (sightings.items && number < sightings.count) {
                    shown |= are_two_processes(sightings.items[number], sighting);
                } else {
                    vec_push(&sightings, sighting);
                }
                highest = MAX(highest, clue->rank);
            }
        }
        shown |= highest != NONE && highest < file->first_rank;
    }
    vec_free(&sightings);
    map_free(&numbers);
    return shown;
}

void drop_ranks_within_groups(LogFiles *files, LogFacts *log_facts) {
    log_facts->ranks_are_unknown = shows_groups(files);
    for (size_t i = 0; log_facts->ranks_are_unknown && i < files->count; i++) {
        vec_each (clue, &files->items[i].clues) {
            clue->rank = clue->rank_is_assumed ? NONE : clue->rank;
        }
    }
}
