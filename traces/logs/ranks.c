// Finds whose each line is. A line may state its global rank, its rank in a group, a launcher's label, or nothing.
//
// A label is trusted only as far as other lines bear it out, since srun's may count nodes and torchrun's start again
// on each. A file's name is one more label.
#include "traces/logs/log.h"
#include "traces/naming.h"

enum { SEVERAL = -2 };

// The lines under one label.
typedef struct {
    LabelKind kind;
    int label;
    int family;
    int rank; // That they state: NONE or SEVERAL.
} Speaker;

// The labels that one launcher gives.
typedef struct {
    int agreeing;        // Speakers that state one rank.
    int offset;          // From the label to the rank.
    bool uneven;         // The offsets differ.
    bool shared;         // A label has several ranks.
    bool below;          // A label is below its rank.
    const LogFile *file; // Where the labels are torchrun's, or NULL.
    bool adrift;         // The job has several nodes, and nothing tells which these labels are of.
} LabelFamily;

typedef struct {
    VEC(Speaker) speakers;
    VEC(LabelFamily) families;
    Map speaker_numbers, family_numbers;
    bool has_global_ranks;
} Labels;

static uint64_t hash_of_folder(const char *path) {
    const char *name = base_name(path);
    // Without a number of its own, the file has its folder's, and the family is the folder above.
    const char *end = name[strcspn(name, "0123456789")] || name == path ? name : name - 1;
    while (end > path && end[-1] != '/') {
        end--;
    }
    return hash_bytes(path, (size_t)(end - path));
}

static Speaker *speaker_of(Labels *labels, const LogFile *file, Prefix prefix) {
    uint64_t family = hash_mix((uintptr_t)file) + prefix.family;
    uint64_t key = hash_mix(family) + (uint64_t)prefix.label;
    size_t index = (size_t)map_number(&labels->speaker_numbers, key);
    if (index < labels->speakers.count) {
        return &labels->speakers.items[index];
    }
    if (prefix.label_kind == LABEL_NONE && !prefix.family) {
        prefix.label = rank_in_path(file->path);
        bool named = strcasestr(base_name(file->path), "rank") || strstr(file->path, "/attempt_");
        prefix.label_kind = prefix.label == NONE ? LABEL_NONE : named ? LABEL_RANK : LABEL_TASK;
        family = hash_of_folder(file->path);
    }
    int number = map_number(&labels->family_numbers, family + prefix.label_kind);
    if ((size_t)number == labels->families.count) {
        vec_push(&labels->families, (LabelFamily){.file = prefix.label_kind == LABEL_LOCAL ? file : NULL});
    }
    vec_push(&labels->speakers, (Speaker){prefix.label_kind, prefix.label, number, NONE});
    return &vec_last(&labels->speakers);
}

static void hear(Speaker *speaker, int rank) {
    speaker->rank = speaker->rank == NONE || speaker->rank == rank ? rank : SEVERAL;
}

static bool is_about_itself(const Clue *clue) {
    return is_ending(clue) || clue->kind == CLUE_ENTERED || clue->kind == CLUE_STACK || clue->kind == CLUE_WARNING;
}

static void listen(Labels *labels, const LogFile *file) {
    vec_each (voice, &file->voices) {
        Speaker *speaker = speaker_of(labels, file, voice->prefix);
        if (voice->prefix.rank != NONE) {
            hear(speaker, voice->prefix.rank);
        }
    }
    vec_each (clue, &file->clues) {
        if (!labels->has_global_ranks && is_ending(clue) && clue->member != NONE && clue->voice != NONE) {
            hear(speaker_of(labels, file, file->voices.items[clue->voice].prefix), clue->member);
        }
    }
}

static void compare_labels(Labels *labels) {
    vec_each (speaker, &labels->speakers) {
        LabelFamily *family = &labels->families.items[speaker->family];
        family->shared |= speaker->rank == SEVERAL;
        if (speaker->rank >= 0 && speaker->kind != LABEL_NONE) {
            family->uneven |= family->agreeing++ && family->offset != speaker->rank - speaker->label;
            family->offset = speaker->rank - speaker->label;
            family->below |= speaker->label < speaker->rank;
        }
    }
}

static void find_labels_adrift(Labels *labels, const LogFiles *files) {
    bool has_later_node = false;
    vec_each (family, &labels->families) {
        has_later_node |= family->file && family->offset > 0 && !family->shared;
    }
    vec_each (family, &labels->families) {
        family->adrift = family->file && !family->agreeing && family->file->first_rank == NONE &&
                         (has_later_node || is_one_of_several_nodes(files, family->file));
    }
}

static int rank_of_speaker(const Labels *labels, const Speaker *speaker) {
    const LabelFamily *family = &labels->families.items[speaker->family];
    if (speaker->kind == LABEL_PROCESS) {
        return labels->has_global_ranks ? MAX(speaker->rank, NONE) : NONE;
    }
    if (speaker->kind == LABEL_NONE || family->shared || family->adrift ||
        (speaker->kind == LABEL_TASK && family->agreeing < 2)) {
        return NONE;
    }
    if (family->file && family->file->first_rank != NONE && (!labels->has_global_ranks || !family->agreeing)) {
        int rank = family->file->first_rank + speaker->label;
        return rank < WORLD_LIMIT ? rank : NONE;
    }
    // Old lines give the rank within a group, and the label is then the better guess.
    if (!labels->has_global_ranks && !family->below &&
        (speaker->kind != LABEL_TASK || speaker->label < family->agreeing * 8)) {
        return speaker->label;
    }
    int rank = family->uneven ? speaker->rank : speaker->label + family->offset;
    return rank >= 0 && rank < WORLD_LIMIT ? rank : NONE;
}

static void place_own_clues(LogFile *file, Spacing *spacing) {
    vec_each (clue, &file->clues) {
        if (is_about_itself(clue) && clue->rank == NONE && clue->voice != NONE) {
            clue->rank = file->voices.items[clue->voice].rank;
            // No rank is lower in the world than in a group, so what looked like its rank was a label.
            clue->rank = clue->rank != NONE && is_ending(clue) ? MAX(clue->rank, clue->member) : clue->rank;
        }
        bool in_default_group = clue->kind == CLUE_SIGNALLED || clue->kind == CLUE_WATCHDOG_STUCK;
        if (is_ending(clue) && !in_default_group && clue->rank != NONE && clue->member != NONE) {
            spacing_add(spacing, clue->member, clue->rank);
        }
    }
}

static void place_members(LogFile *file, const Spacing *spacing, LogFacts *log_facts) {
    vec_each (clue, &file->clues) {
        if (clue->rank == NONE && clue->member != NONE && clue->kind != CLUE_EXITED && clue->kind != CLUE_STACK) {
            bool in_world = clue->group && strcmp(clue->group, "world") == 0;
            clue->rank = in_world ? clue->member : spacing_rank(spacing, clue->member);
            clue->rank_is_assumed = !in_world && !spacing->count && clue->rank != NONE;
            log_facts->ranks_are_local |= !in_world && !spacing->count;
        }
    }
}

typedef struct {
    int lowest, highest; // Of the ranks that speak in it.
    int highest_task;
    int64_t stated_world;
    int first_rank; // Of its node, for want of such ranks; or NONE.
    bool has_node_launcher;
    Map rank_of_pid;
} RankHints;

static RankHints survey(const LogFile *file) {
    RankHints found = {.lowest = WORLD_LIMIT, .highest = NONE, .highest_task = NONE};
    vec_each (clue, &file->clues) {
        if (clue->rank != NONE && clue->voice != NONE) {
            found.lowest = MIN(found.lowest, clue->rank);
            found.highest = MAX(found.highest, clue->rank);
        }
        if (clue->kind == CLUE_WORLD && clue->certain) {
            found.stated_world = MAX(found.stated_world, clue->count);
        }
        if (clue->kind == CLUE_EXITED) {
            found.highest_task = MAX(found.highest_task, (int)clue->sequence);
            found.has_node_launcher |= clue->member != NONE;
            if (clue->rank != NONE && clue->pid != NONE) {
                map_put(&found.rank_of_pid, (uint64_t)clue->pid, clue->rank);
            }
        }
    }
    return found;
}

// Any line shows its rank to be on the node, though it tell of no failure.
static void survey_voices(const LogFile *file, RankHints *found) {
    vec_each (voice, &file->voices) {
        if (voice->prefix.rank != NONE) {
            found->lowest = MIN(found->lowest, voice->prefix.rank);
            found->highest = MAX(found->highest, voice->prefix.rank);
        }
    }
}

// A launcher counts the workers of its own node, and the ranks beside its lines show which node that is.
static int rank_of_worker(const RankHints *found, const Clue *exit, int per_node) {
    int known = exit->pid == NONE ? NONE : map_get(&found->rank_of_pid, (uint64_t)exit->pid);
    if (known != NONE) {
        return known;
    }
    if (found->highest == NONE) {
        int rank = found->first_rank + exit->member;
        return found->first_rank != NONE && rank < WORLD_LIMIT ? rank : NONE;
    }
    int workers = exit->count > exit->member + 1 ? (int)exit->count : per_node;
    int first = found->lowest - found->lowest % workers;
    bool one_node = found->highest < first + MAX(workers, first ? 0 : per_node);
    bool sure = workers != per_node || found->lowest - first < per_node / 2 || exit->member >= found->lowest - first;
    // Workers that had ended already are not counted, so an odd count does not show where a later node begins.
    sure &= !first || first == found->lowest || per_node % workers == 0;
    return one_node && sure && first + exit->member < WORLD_LIMIT ? first + exit->member : NONE;
}

static void place_worker(const LogFile *file, const RankHints *found, Clue *exit, int per_node) {
    bool summed_up = exit->pid != NONE && map_get(&found->rank_of_pid, (uint64_t)exit->pid) != NONE;
    int rank = rank_of_worker(found, exit, per_node);
    bool assumed = !summed_up && found->highest == NONE && file->first_rank == NONE;
    bool has_other_nodes = assumed && found->stated_world > MAX(exit->count, per_node);
    exit->rank = has_other_nodes || (!summed_up && is_outlived_by_other_node(file, exit, rank)) ? NONE : rank;
    exit->rank_is_assumed = assumed && exit->rank != NONE;
}

// Whether each of srun's labels stands before the lines of the rank with its number, and not only label 0.
static bool labels_are_ranks(const LogFile *file) {
    bool shown = false;
    vec_each (voice, &file->voices) {
        if (voice->prefix.label_kind == LABEL_TASK && voice->rank != NONE) {
            if (voice->rank != voice->prefix.label) {
                return false;
            }
            shown |= voice->rank > 0;
        }
    }
    return shown;
}

static void place_exits(const LogFiles *files, LogFile *file, int per_node) {
    RankHints found = survey(file);
    found.first_rank = file->first_rank;
    if (found.first_rank == NONE && found.has_node_launcher && !is_one_of_several_nodes(files, file)) {
        found.first_rank = 0;
    }
    bool tasks_are_ranks = !found.has_node_launcher &&
                           ((found.highest > 0 && found.highest_task >= found.highest) || labels_are_ranks(file));
    survey_voices(file, &found);
    vec_each (clue, &file->clues) {
        if (clue->kind == CLUE_EXITED && clue->rank == NONE && clue->member != NONE) {
            place_worker(file, &found, clue, per_node);
        } else if (clue->kind == CLUE_EXITED && clue->rank == NONE && tasks_are_ranks) {
            clue->rank = (int)clue->sequence;
        }
    }
    map_free(&found.rank_of_pid);
}

void find_ranks(LogFiles *files, int per_node, LogFacts *log_facts) {
    Labels labels = {0};
    Spacing spacing = {0};
    vec_each (file, files) {
        file->first_rank = first_rank_of_node(file);
        vec_each (voice, &file->voices) {
            labels.has_global_ranks |= voice->prefix.rank != NONE;
        }
    }
    vec_each (file, files) {
        listen(&labels, file);
        speaker_of(&labels, file, (Prefix){.label = NONE});
    }
    compare_labels(&labels);
    find_labels_adrift(&labels, files);
    vec_each (file, files) {
        file->rank = rank_of_speaker(&labels, speaker_of(&labels, file, (Prefix){.label = NONE}));
        vec_each (voice, &file->voices) {
            int labelled = rank_of_speaker(&labels, speaker_of(&labels, file, voice->prefix));
            voice->rank = voice->rank == NONE ? labelled : voice->rank;
        }
        place_own_clues(file, &spacing);
    }
    vec_each (file, files) {
        place_members(file, &spacing, log_facts);
        place_exits(files, file, per_node);
    }
    vec_free(&labels.speakers);
    vec_free(&labels.families);
    map_free(&labels.speaker_numbers);
    map_free(&labels.family_numbers);
}
