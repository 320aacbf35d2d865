// Ray Train lists the rank of each worker as it starts them, and later names a worker only by its process.
#include "traces/logs/log.h"

enum { NEAR = 96, SEVERAL = WORLD_LIMIT };

static uint64_t key_of_worker(const char *address, int64_t pid) {
    return hash_mix(address ? hash_bytes(address, strspn(address, "0123456789abcdef.:")) : 0) + (uint64_t)pid;
}

// Without an address, the id has to be that of one worker alone.
static int rank_of_process(const LogReader *reader, const char *address, int64_t pid) {
    int rank = map_get(&reader->ray_ranks, key_of_worker(address, pid));
    return rank == SEVERAL ? NONE : rank;
}

// "- (ip=10.0.0.1, pid=82) world_rank=2, local_rank=2, node_rank=0"
static void read_worker(LogReader *reader, const char *cue, const char *rest) {
    const char *opening = last_before(reader->record, cue, "(");
    size_t length = opening ? (size_t)(cue - opening) : 0;
    int64_t pid = opening ? number_after(opening, length, "pid=") : NONE;
    int rank = NONE;
    if (pid > 0 && take_rank(&rest, &rank)) {
        int known = map_get(&reader->ray_ranks, key_of_worker(NULL, pid));
        map_put(&reader->ray_ranks, key_of_worker(NULL, pid), known == NONE || known == rank ? rank : SEVERAL);
        map_put(&reader->ray_ranks, key_of_worker(after(opening, length, "ip="), pid), rank);
        add_world(reader, rank + 1, false);
    }
}

// "ray::_RayTrainWorker__execute.get_next() (pid=82, ip=10.0.0.1, ...)" heads the traceback that the driver retells.
static void read_failed_task(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    int rank = rank_of_process(reader, after(rest, 2 * NEAR, "ip="), number_after(rest, NEAR, "(pid="));
    if (rank != NONE) {
        reader->subject = blank_clue(CLUE_RAISED);
        reader->subject.rank = rank;
    }
}

void follow_ray(LogReader *reader) {
    Voice *voice = present_voice(reader);
    if (voice->prefix.label_kind == LABEL_PROCESS && voice->rank == NONE) {
        voice->rank = rank_of_process(reader, voice->prefix.host, voice->prefix.label);
    }
}

const MessageRule RAY_CUES[] = {{") world_rank=", read_worker}, {"ray::", read_failed_task}, {0}};
