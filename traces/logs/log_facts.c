// Reads all the logs, and puts together what they say of one run.
#include "base/parallel.h"
#include "traces/logs/log.h"

typedef struct {
    InputFiles *inputs;
    Interner *interner;
    LogFiles files;
} LogSet;

static bool read_file(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    LogSet *job = context;
    InputFile *input = &job->inputs->items[index];
    LogFile *file = &job->files.items[index];
    *file = (LogFile){.path = input->path,
                      .modified = input->modified,
                      .began = NONE,
                      .is_only = job->inputs->count == 1,
                      .is_empty = input->empty,
                      .rank = NONE};
    Source *source = input_open(input, error);
    bool sound = source && (is_ras(source)        ? read_ras(source, job->interner, file, error)
                            : is_spy_json(source) ? read_spy_json(source, job->interner, file, error)
                                                  : read_log(source, job->interner, file, error));
    source_close(source);
    return sound;
}

static void log_file_free(LogFile *file) {
    vec_each (voice, &file->voices) {
        vec_free(&voice->frames);
    }
    vec_each (open, &file->seats) {
        vec_free(&open->calls);
    }
    vec_free(&file->clues);
    vec_free(&file->voices);
    vec_free(&file->seats);
}

static int64_t least_world(const Clue *clue) {
    int group = group_size_shown(clue);
    int64_t counted = clue->kind == CLUE_WORLD ? clue->count : clue->kind == CLUE_EXITED ? clue->sequence + 1 : 0;
    return MAX(MAX(group, counted), MAX(clue->rank, clue->kind == CLUE_STACK ? NONE : clue->member) + 1);
}

// torchrun counts its workers as it stops them. Launchers that share a file add to each other's count, so the least
// holds.
static int end_of_last_node(const LogFile *file) {
    int64_t workers = WORLD_LIMIT;
    int first = 0;
    vec_each (clue, &file->clues) {
        if (clue->kind == CLUE_EXITED && clue->count > 0) {
            workers = MIN(workers, clue->count);
        }
        if (clue->kind == CLUE_EXITED && clue->rank != NONE && clue->member != NONE) {
            first = MAX(first, clue->rank - clue->member);
        }
    }
    return first && first % workers == 0 ? (int)MIN(first + workers, WORLD_LIMIT) : 0;
}

static void measure_world(const LogFiles *files, LogFacts *log_facts) {
    int64_t stated = 0;
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            log_facts->world = (int)MAX(log_facts->world, least_world(clue));
            stated = clue->kind == CLUE_WORLD && clue->certain ? MAX(stated, clue->count) : stated;
        }
        for (size_t i = 0; i < file->voices.count && !file->left_out; i++) {
            log_facts->world = MAX(log_facts->world, file->voices.items[i].rank + 1);
        }
        log_facts->world = MAX(log_facts->world, file->left_out ? 0 : MAX(file->rank + 1, end_of_last_node(file)));
    }
    log_facts->world_is_stated = stated == log_facts->world;
}

static void hear(LogFacts *log_facts, int rank, const char *path, const char *host) {
    if (rank != NONE) {
        log_facts->heard_in[rank] = path ? path : log_facts->heard_in[rank];
        log_facts->hosts[rank] = host ? host : log_facts->hosts[rank];
    }
}

// Stack dumps name a process, whose rank NCCL or the launcher may have given.
static Map ranks_by_pid(const LogFiles *files, const LogFacts *log_facts) {
    enum { SEVERAL = WORLD_LIMIT };
    Map ranks = {0};
    for (const NcclSeat *seat = log_facts->seats; seat < log_facts->seats + log_facts->seat_count; seat++) {
        int known = map_get(&ranks, (uint64_t)seat->pid);
        if (seat->rank != NONE) {
            map_put(&ranks, (uint64_t)seat->pid, known == NONE || known == seat->rank ? seat->rank : SEVERAL);
        }
    }
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            int known = map_get(&ranks, (uint64_t)clue->pid);
            if (clue->kind == CLUE_EXITED && clue->rank != NONE) {
                map_put(&ranks, (uint64_t)clue->pid, known == NONE || known == clue->rank ? clue->rank : SEVERAL);
            }
        }
    }
    return ranks;
}

// Ranks on their nodes are global ones if no two processes have the same.
static void place_stacks(LogFiles *files, LogFacts *log_facts) {
    Map by_pid = ranks_by_pid(files, log_facts);
    Map by_member = {0};
    bool one_node = true;
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            if (clue->kind == CLUE_STACK && clue->member != NONE) {
                int known = map_get(&by_member, (uint64_t)clue->member);
                one_node &= known == NONE || known == clue->pid;
                map_put(&by_member, (uint64_t)clue->member, clue->pid);
            }
        }
    }
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            if (clue->kind == CLUE_STACK && clue->rank == NONE && clue->pid != NONE) {
                int rank = map_get(&by_pid, (uint64_t)clue->pid);
                one_node &= (size_t)log_facts->world <= by_member.count;
                clue->rank = rank != NONE && rank < WORLD_LIMIT ? rank : one_node ? clue->member : NONE;
                log_facts->world = MAX(log_facts->world, clue->rank + 1);
            }
        }
    }
    map_free(&by_pid);
    map_free(&by_member);
}

// Where every rank that timed out had said something before, an empty file has lost its lines.
static bool can_be_quiet(const LogFiles *files) {
    bool timed_out = false;
    bool quiet = false;
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            timed_out |= clue->kind == CLUE_TIMEOUT && !clue->text;
            quiet |= clue->kind == CLUE_TIMEOUT && !file->has_prelude;
        }
    }
    return quiet || !timed_out;
}

static bool has_trouble(const LogFile *file) {
    vec_each (clue, &file->clues) {
        if (is_trouble(clue)) {
            return true;
        }
    }
    return false;
}

static const LogFile *first_with_timeout(const LogFiles *files) {
    vec_each (file, files) {
        vec_each (clue, &file->clues) {
            if (clue->kind == CLUE_TIMEOUT) {
                return file;
            }
        }
    }
    return NULL;
}

// The nodes' logs are those that are named like one with timeouts.
static const char *find_stopped_log(const LogFiles *files) {
    const LogFile *model = first_with_timeout(files);
    const char *stopped = NULL;
    size_t count = 0;
    vec_each (file, files) {
        if (model && !file->left_out && !file->is_empty && file->rank == NONE && !has_trouble(file) &&
            alike_but_for_numbers(file->path, model->path)) {
            stopped = file->path;
            count++;
        }
    }
    return count == 1 ? stopped : NULL;
}

static void collect(const LogFiles *files, Arena *arena, LogFacts *log_facts) {
    VEC(Clue) clues = {0};
    size_t own_files = 0;
    size_t shared_files = 0;
    bool empty_is_whole = can_be_quiet(files);
    log_facts->heard_in = arena_new(arena, const char *, log_facts->world);
    log_facts->hosts = arena_new(arena, const char *, log_facts->world);
    vec_each (file, files) {
        Ranks ended = {0};
        bool lost = file->left_out || (file->is_empty && !empty_is_whole);
        for (size_t i = 0; i < file->voices.count && !lost; i++) {
            hear(log_facts, file->voices.items[i].rank, file->path, file->voices.items[i].prefix.host);
        }
        hear(log_facts, lost ? NONE : file->rank, file->path, NULL);
        vec_each (clue, &file->clues) {
            bool own = is_first_hand(clue) || clue->kind == CLUE_STACK || (clue->kind == CLUE_GAVE_UP && clue->count);
            hear(log_facts, clue->rank, own ? file->path : NULL, clue->host);
            vec_push(&clues, *clue);
            if (is_first_hand(clue)) {
                vec_push(&ended, clue->rank);
            }
        }
        ranks_tidy(&ended);
        own_files += ended.count == 1;
        shared_files += ended.count > 1;
        vec_free(&ended);
    }
    for (const NcclSeat *seat = log_facts->seats; seat < log_facts->seats + log_facts->seat_count; seat++) {
        hear(log_facts, seat->rank, seat->state < NCCL_UNRESPONSIVE ? seat->path : NULL, seat->host);
    }
    log_facts->stopped_log = find_stopped_log(files);
    log_facts->file_per_rank = own_files > 1 && !shared_files;
    log_facts->clues = arena_copy(arena, clues.items, clues.count * sizeof(Clue));
    log_facts->clue_count = clues.count;
    vec_free(&clues);
}

static void warn_of_files(const LogFiles *files, Schedule *schedule) {
    size_t left_out = 0;
    const char *example = NULL;
    const char *rival = NULL;
    vec_each (file, files) {
        if (file->cut_short) {
            schedule_warn(schedule, "%s: its data ends early; reading what comes before", file->path);
        }
        left_out += file->left_out;
        example = file->left_out ? file->path : example;
        rival = file->left_out && file->may_be_later ? file->path : rival;
    }
    if (rival) {
        schedule_warn(schedule,
                      "%s: it tells of another failure, and nothing shows which is the later; check it alone too",
                      rival);
    }
    if (left_out) {
        schedule_warn(schedule, "%s%s: skipped, as of another run", example,
                      left_out > 1 ? phrase(" and %zu more", left_out - 1).text : "");
    }
}

bool read_log_facts(InputFiles *inputs, Schedule *schedule, Error *error) {
    LogSet job = {
        inputs, &schedule->interner, {memory_zeroed(inputs->count, sizeof(LogFile)), inputs->count, inputs->count}};
    bool sound = parallel_for(inputs->count, read_file, &job, error);
    if (sound) {
        LogFacts *log_facts = arena_new(&schedule->arena, LogFacts, 1);
        log_facts->world = MAX(schedule->settings.world, 1);
        find_ranks(&job.files, schedule->settings.cluster.gpus_per_node, log_facts);
        keep_last_run(&job.files, &schedule->arena, log_facts);
        drop_ranks_within_groups(&job.files, log_facts);
        measure_world(&job.files, log_facts);
        join_seats(&job.files, schedule, log_facts);
        place_stacks(&job.files, log_facts);
        collect(&job.files, &schedule->arena, log_facts);
        warn_of_files(&job.files, schedule);
        log_facts->world_is_stated |= schedule->settings.world > 0;
        schedule->log_facts = log_facts;
    }
    vec_each (file, &job.files) {
        log_file_free(file);
    }
    vec_free(&job.files);
    return sound;
}
