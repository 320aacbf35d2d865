// The report of 'ncclras -f json': how many collectives each member of each communicator has launched.
#include "traces/json.h"
#include "traces/logs/log.h"

bool is_ras(const Source *source) {
    return json_opening(source) == '{' && source_chunk_has(source, "\"communicators\"") &&
           (source_chunk_has(source, "\"collective_counts\"") || source_chunk_has(source, "\"missing_ranks\""));
}

static NcclState state_of(yajl_val member, bool missing) {
    yajl_val status = json_member(member, "status", yajl_t_object);
    const char *word = json_string(member, "status");
    if (missing) {
        bool dead = json_member(status, "considered_dead", yajl_t_true) || (word && strcasestr(word, "dead"));
        return dead ? NCCL_DEAD : NCCL_UNRESPONSIVE;
    }
    return json_member(status, "abort_flag", yajl_t_true) ? NCCL_ABORTED : NCCL_LIVE;
}

static bool add_members(yajl_val communicator, bool missing, Interner *interner, LogFile *file) {
    yajl_val members = json_member(communicator, missing ? "missing_ranks" : "ranks", yajl_t_array);
    const char *hash = json_string(communicator, "hash");
    const char *second_hash = json_string(communicator, "secondary_hash");
    int64_t size = json_count(communicator, "size", WORLD_LIMIT);
    for (size_t i = 0; members && i < members->u.array.len; i++) {
        yajl_val member = members->u.array.values[i];
        const char *host = json_string(member, "host");
        int64_t place = YAJL_IS_INTEGER(member) ? YAJL_GET_INTEGER(member) : json_count(member, "rank", WORLD_LIMIT);
        if (!hash || place < 0 || place >= size) {
            return false;
        }
        NcclSeat *seat =
            &add_seat(file, host ? intern_string(interner, host) : NULL, json_count(member, "pid", INT32_MAX))->seat;
        seat->communicator =
            intern_format(interner, "%.40s%s%.40s", hash, second_hash ? "/" : "", second_hash ? second_hash : "");
        seat->size = (int)size;
        seat->member = (int)place;
        seat->device = (int)json_count(member, "cuda_dev", WORLD_LIMIT);
        seat->state = state_of(member, missing);
        yajl_val counts = json_member(member, "collective_counts", yajl_t_object);
        for (size_t k = 0; counts && k < counts->u.object.len; k++) {
            seat_count(seat, counts->u.object.keys[k], json_count(counts, counts->u.object.keys[k], INT64_MAX / 64));
        }
    }
    return true;
}

bool read_ras(Source *source, Interner *interner, LogFile *file, Error *error) {
    yajl_val report = json_tree(source, error);
    yajl_val communicators = json_member(report, "communicators", yajl_t_array);
    bool sound = communicators || (report && fail(error, source->path, "it has no list of communicators"));
    for (size_t i = 0; sound && communicators && i < communicators->u.array.len; i++) {
        yajl_val communicator = communicators->u.array.values[i];
        sound = (add_members(communicator, false, interner, file) && add_members(communicator, true, interner, file)) ||
                fail(error, source->path, "communicator %zu lacks a hash or a size, or has a rank outside it", i + 1);
    }
    yajl_tree_free(report);
    return sound;
}

const Format RAS_FORMAT = {"ncclras reports", FROM_LOGS, is_ras, read_logs};
