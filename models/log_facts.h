// What a job's logs say about one run. Logs hold no schedule, only scattered statements, so these are kept as they are.
#ifndef LOCKSTEP_MODELS_LOG_FACTS_H
#define LOCKSTEP_MODELS_LOG_FACTS_H

#include "models/date.h"
#include "sim/operation.h"

typedef enum {
    // How a rank ended.
    CLUE_TIMEOUT,        // In an operation. Gloo's have no `sequence`.
    CLUE_SET_UP,         // It waited for member 0 to make a communicator.
    CLUE_FINGERPRINT,    // Its operation differed from a peer's.
    CLUE_GAVE_UP,        // It waited for others, of whom `count` never came, if that is not 0.
    CLUE_LOST_PEER,      // A connection broke.
    CLUE_OVERSIZED,      // It was sent other data than it expected.
    CLUE_SIGNALLED,      // It was told of another's timeout. Its counters are the default group's.
    CLUE_WATCHDOG_STUCK, // As a rule, in a CUDA call.
    CLUE_RAISED,         // For a reason of its own.
    // What others say of a rank.
    CLUE_EXITED,  // From the launcher, with `status`.
    CLUE_HEARSAY, // The peer's half of a fingerprint mismatch.
    CLUE_ABSENT,  // From a desync report or a monitored barrier.
    CLUE_LAGGING, // From a desync report: it has not finished an earlier operation.
    // Where a rank was.
    CLUE_STARTED, // From a desync report, which has numbers of its own.
    CLUE_ENTERED, // The latest operation that it logged.
    CLUE_STACK,   // Of its main thread. `text` is "backward", "the data loader" or NULL.
    // About the log and the job.
    CLUE_WARNING,   // From NCCL.
    CLUE_GAP,       // Lines were folded or cut out. `text` says how.
    CLUE_WORLD,     // There are at least `count` ranks.
    CLUE_PROGRESS,  // `count` lines of a training loop.
    CLUE_FINISHED,  // The job says that its training is over.
    CLUE_START,     // A launcher starts.
    CLUE_RESTART,   // It starts its workers again.
    CLUE_CANCELLED, // By Slurm, which is no failure of the job. `text` is the reason, such as "TIME LIMIT", or NULL.
    CLUE_PAUSE,     // After trouble, its line is dated an hour or more after the one before.
    CLUE_KIND_COUNT
} ClueKind;

// Fewer lines of progress may only have been held up in a buffer.
enum { STEPS_OF_A_LIVE_JOB = 3 };

// Numbers are NONE, and pointers NULL, where the log does not say. Strings are interned.
typedef struct {
    ClueKind kind;
    const char *path;
    int line;
    int64_t clock; // Seconds into the year, in the machine's own zone.
    Date date;     // The latest that its file has shown so far, in any form.

    int rank;
    int member;     // Its rank within the group, or for a launcher, on its node.
    int voice;      // The reader's.
    int label;      // Such as srun's, which may count ranks or nodes.
    int local_rank; // By torchrun's label.
    int pid;
    const char *host;
    const char *group;
    const Site *site;
    const char *text;

    int64_t sequence, enqueued, completed;
    OpKind op;
    const char *op_name; // Where `op` does not say it all.
    int64_t elements_in, elements_out;
    const char *shape, *dtype;
    Time waited, limit;

    int64_t count;
    int64_t launcher;     // Its process, or 0.
    int status;           // An exit code, or a signal's negative.
    bool first;           // The launcher saw this exit before any other.
    bool certain;         // An exception looks uncaught, or a world's size is stated.
    bool survived;        // It was logged as a warning, or training went on after it.
    bool retold;          // A launcher repeats it.
    bool awaits_gpu;      // Its stack is in a call that waits for the GPU, and so for any collective on it.
    bool rank_is_assumed; // It is only the rank within a group.
} Clue;

static inline bool is_ending(const Clue *clue) {
    return clue->kind <= CLUE_RAISED;
}

// It shows that something went wrong, if only an exception that may have been handled.
static inline bool is_trouble(const Clue *clue) {
    return clue->kind <= CLUE_LAGGING;
}

static inline bool is_out_of_memory(const Clue *clue) {
    return clue->text && (strstr(clue->text, "out of memory") || strstr(clue->text, "MemoryError"));
}

// CUDA's words for a fault that is as a rule another GPU's.
static inline bool blames_peer_gpu(const Clue *clue) {
    return clue->text && strstr(clue->text, "peer GPU memory");
}

// Its `host` is the node, if the line says which.
static inline bool is_node_failure(const Clue *clue) {
    return clue->kind == CLUE_CANCELLED && clue->text && strcmp(clue->text, "NODE FAILURE") == 0;
}

// As a rule, of sends and receives.
static inline bool is_batch(const Clue *clue) {
    return clue->op_name && strcmp(clue->op_name, "COALESCED") == 0;
}

// When the rank issued the operation that timed out.
static inline int64_t issue_clock(const Clue *clue) {
    Time waited = clue->waited != NONE ? clue->waited : MAX(clue->limit, 0);
    return clue->clock == NONE ? NONE : clue->clock - waited / SECOND;
}

// Of two messages or paths.
bool alike_but_for_numbers(const char *a, const char *b);

// The ratio of a gather's or a scatter's sizes, which is that of its group; or 0.
int group_size_shown(const Clue *clue);

// No line lists a group's members, but they are evenly spaced as a rule. Ready for use when zeroed.
typedef struct {
    int count;
    int member, rank; // The first that is known.
    int stride;       // 0 until a second is.
    bool is_subgroup;
    bool broken; // They are not evenly spaced, or not of one group.
} Spacing;

void spacing_add(Spacing *spacing, int member, int rank);
// NONE if that cannot be told.
int spacing_rank(const Spacing *spacing, int member);

// A call of NCCL's own interface. It has no padding, so that it can be interned.
typedef struct {
    int64_t count; // Of elements.
    int32_t peer;  // The root or the other end, as a member; or NONE.
    uint8_t op, dtype, reduce, unused;
} NcclCall;

typedef enum { NCCL_LIVE, NCCL_DESTROYED, NCCL_ABORTED, NCCL_UNRESPONSIVE, NCCL_DEAD } NcclState;

// One process's place in one NCCL communicator.
typedef struct {
    const char *communicator; // Equal for all its members.
    int size;
    int member, rank; // Or NONE.
    const char *host, *bus;
    int pid, device;
    const char *path;
    NcclState state;
    bool unfinished; // Its making has begun and not ended.

    const NcclCall **calls;
    size_t call_count;
    int64_t skipped; // Collectives before the first of `calls`, or NONE if that is not known.

    bool has_totals; // In place of calls.
    bool totals_are_finished;
    int64_t totals[OP_KIND_COUNT];
} NcclSeat;

typedef struct LogFacts {
    const Clue *clues; // Those of a file are adjacent and in order.
    size_t clue_count;
    const NcclSeat *seats; // Those of a communicator are adjacent.
    size_t seat_count;

    int world; // At least.
    bool world_is_stated;
    const char **heard_in; // By rank: a file that holds its output, or NULL.
    const char **hosts;    // By rank, or NULL.

    const char *stopped_log;      // The only one of the nodes' logs that shows no trouble, or NULL.
    bool file_per_rank;           // So a rank without one was not collected.
    bool ranks_are_local;         // Some lines give only the rank within a group, which was taken for the global one.
    bool ranks_are_unknown;       // The files showed that to be wrong, so those lines have no rank.
    bool files_left_out;          // Some may be of this run all the same.
    bool torn;                    // Processes overwrote each other's NCCL lines.
    int runs;                     // That the logs hold, this one among them.
    const Clue *earlier_fault;    // The first exception that ended an earlier one, or NULL.
    bool ran_again;               // A later one shows nothing wrong,
    const char *last_words;       // and its log ends with this line. Or NULL.
    const Clue *earlier_timeouts; // Of all that came before this run's last failure.
    size_t earlier_timeout_count;
} LogFacts;

#endif
