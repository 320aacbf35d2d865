// What every rank of a job does. Each kind of input is read into this.
//
// A program is a flat list of statements, and a block is a pair of statements that name each other's place.
// A written schedule has one program, whose formulas depend on the rank. A recording has a program for each
// host thread, stored once where they are equal, and says besides what was measured and how far each rank got.
#ifndef LOCKSTEP_MODELS_SCHEDULE_H
#define LOCKSTEP_MODELS_SCHEDULE_H

#include "base/intern.h"
#include "models/ending.h"
#include "models/expression.h"
#include "models/settings.h"
#include "sim/meter.h"

typedef enum {
    STMT_COMPUTE,
    STMT_CPU,
    STMT_COMMUNICATE,
    STMT_BATCH, // `jump` is its STMT_END.
    STMT_WAIT,
    STMT_RECORD,
    STMT_WAIT_EVENT,
    STMT_WAIT_STREAM,
    STMT_SYNC,
    STMT_SYNC_EVENT,
    STMT_SIGNAL,
    STMT_AWAIT,
    STMT_MARK,
    STMT_DESTROY,
    STMT_EXIT,
    STMT_ALLOC,
    STMT_FREE,
    STMT_RECORD_STREAM,
    STMT_JOIN,
    STMT_THREAD, // `jump` is its STMT_END_THREAD.
    STMT_END_THREAD,
    STMT_LOCK, // `jump` is its STMT_UNLOCK.
    STMT_UNLOCK,
    STMT_IF,    // `jump` is its STMT_ELSE or STMT_END.
    STMT_MAYBE, // Likewise.
    STMT_ELSE,  // `jump` is its STMT_END.
    STMT_LOOP,  // `jump` is its STMT_END_LOOP, and the other way round.
    STMT_END_LOOP,
    STMT_ANY_ORDER, // `jump` is its STMT_END. It holds only STMT_DO blocks, and takes a loop's slot.
    STMT_DO,        // `jump` is its STMT_END_DO,
    STMT_END_DO,    // whose `jump` is the STMT_ANY_ORDER.
    STMT_LET,
    STMT_END,
    STMT_STEP,
    STMT_END_STEP,
    STMT_CALL, // Of a model. `name` is its Call, and other statements have taken its place before anything runs.
    // These stand only in the text of a recording, and never in a program.
    STMT_LOST,
    STMT_COMPLETED,
    STMT_UNKNOWN_REST,
    STMT_GRADIENT_READY,
    STMT_GRADIENT_NEEDED,
} StatementKind;

// How far a recorded operation got.
typedef enum {
    PROGRESS_DONE,
    PROGRESS_RETIRED, // It is over, but the recording does not say whether it succeeded.
    PROGRESS_STARTED,
    PROGRESS_ISSUED, // It may have started too, unless the recording shows starts.
} Progress;

enum { MAIN_STREAM = 0, WORLD_FAMILY = 0 };

// A recorded peer, so that all ranks that are their operation's root can share the statement.
enum { PEER_IS_SELF = -2 };

// Whom a recorded operation was seen to wait for, if not one member of its group.
enum { AWAITS_BY_RULE = -1, AWAITS_ALL = -2, AWAITS_NOBODY = -3 };

// A handle's operations are in two events, since the stream waits for NCCL's and the host for Gloo's.
enum { HANDLE_EVENTS = 2 };

// A buffer, or a half-open range of it.
typedef struct {
    int buffer;
    bool writes;
    const Expr *first, *end; // NULL for the whole.
} BufferFormula;

// What only a written statement has.
typedef struct {
    const Expr *amount; // A size, a condition, a probability, what is stored, or where a loop starts.
    const Expr *last;   // Where a loop ends.
    const Expr *peer;
    const Expr *time;
    const BufferFormula *uses;
    int use_count;
    int choice;                // Numbers the `maybe`s and `any_order`s.
    bool same;                 // All ranks draw alike.
    int end_line, end_column;  // Just past its text, blocks included.
    const Site *written;       // Where its text starts. That is the statement's site too, unless it has a place:
    const Site *place;         // where `at=` says that it stood in the user's program.
    struct Observed *observed; // Only while a recording's text is read.
} Formulas;

// Each rank has a host thread for each slot. The first is its main thread.
typedef struct {
    int name;
    int start; // The STMT_THREAD. One that can be started again while it runs has several slots in a row.
} ThreadSlot;

enum { THREAD_LIMIT = 64, LOCK_LIMIT = 64, ANY_ORDER_LIMIT = 62 };

// It has no padding, so that programs can be interned.
typedef struct {
    Operation operation;      // Every statement has its site here. A recorded peer is a place in the group.
    const Formulas *formulas; // NULL in a recording, which gives the values themselves.
    Time duration;            // NONE where the cost model decides.
    union {
        Time stall;       // Profiles: a long delay before the work, which nothing recorded explains.
        int64_t sequence; // Dumps: a collective's number in its group, from 1, or 0 if it is not known.
    };
    int32_t stream; // Or NONE.
    int32_t family; // Or NONE.
    int32_t name;   // Its event, handle, mark, other stream, loop, buffer, lock, thread or store; or NONE.
    int32_t jump;   // Dumps: a message's place in its batch, from 1, or 0 if it is in none.
    int32_t awaits;
    uint8_t kind;
    uint8_t activity;
    uint8_t progress;
    bool size_is_share; // The size is one member's share, to be multiplied by the size of the group.
} Statement;

typedef VEC(Statement) Statements;

Statement statement_of(StatementKind kind, const Site *site);

typedef struct {
    const Statement *statements;
    int count;
} Program;

typedef struct {
    int group; // NONE if the rank has none in this family.
    int member;
} Membership;

// The groups that one name stands for, so that ranks in different groups can share a program.
typedef struct {
    const char *name;
    Membership *by_rank;
    bool names_backend; // Its groups keep theirs under another `backend` setting.
} Family;

// The issuers of a Site that have advice of their own.
#define ISSUER_DDP_BUFFERS "DDP's buffer broadcast"
#define ISSUER_BACKWARD "backward()"
#define ISSUER_FSDP "FSDP"
#define ISSUER_SYNC_BN "SyncBatchNorm"

// A profile of DDP has two kinds of STMT_MARK, from which other buckets can be made. A backward pass is a run of the
// first, each with its gradient's size and dtype, and as `duration` the host time that follows for launching buckets.
// Then the k-th of the second needs the k-th gradient reduced, and the last needs them all. `stream` is the caller's.
enum { MARK_GRADIENT_READY, MARK_GRADIENT_NEEDED };
#define LABEL_BUCKET "DDP bucket"

typedef struct {
    int before, after; // Marks.
    const Site *site;
} Expectation;

// What a dump's counters say of one of its rank's groups.
typedef struct {
    int group;
    int64_t issued;    // The number of the latest collective, or NONE.
    int64_t completed; // Or NONE.
} Counters;

typedef struct {
    const char *path; // NULL if the rank left nothing.

    bool has_lost_entries; // The ring buffer wrapped, or only unfinished entries were written.
    bool shows_starts;
    bool blank;               // Its counters show that it issued operations, and nothing says which.
    const int64_t *issued_at; // Dumps: the wall-clock time of each statement.
    VEC(Counters) counters;
    IntVec foreign_groups; // Inferred groups that it certainly does not belong to.
    bool joined_no_subgroup;
    bool has_unseen_group; // It certainly belongs to some group in which it has left no entry.
    Time launch_lead;      // Profiles: the rank's typical time from a launch until its work can start,
    Time dispatch_gap;     // and from then, or from the end of the work before, until it does.
    Figures measured;
    bool is_copy; // Of a recorded rank, in a larger world. Nothing of it was measured.
} Recorded;

// What a schedule was parsed from, so that it can be parsed again under other settings.
typedef struct {
    const char *path, *text;
    const Assignment *overrides;
    size_t override_count;
} ScheduleSource;

typedef struct {
    Origin origin;
    int world;
    Settings settings;
    Interner interner;
    Arena arena;
    ScheduleSource source;
    NameVec files; // All that were read.

    VEC(Group) groups;
    VEC(Family) families; // In the order of their creation.
    VEC(ThreadInfo) threads;
    VEC(Program) programs; // One for each thread.

    NameVec marks, streams, buffers, locks, thread_names, stores;
    NameVec events;        // A handle's name stands at each of its events.
    VEC(ThreadSlot) slots; // Empty if there is no `thread`.
    IntVec choices;        // Their statements.
    VEC(Expectation) expectations;
    int loop_depth;
    bool destroys;
    bool draws_times;
    struct Framework *framework; // The models, or NULL.
    struct Fault *faults;        // Injected ones; see faults.h.
    int fault_count;

    Recorded *recorded;   // One for each rank of a recording.
    RankEnding *endings;  // One for each rank, if it tells of a run under the recorder.
    const char **hosts;   // One for each rank, where any is known.
    bool world_is_stated; // Dumps: otherwise higher ranks may be missing unnoticed.
    bool hides_messages;  // Dumps: the job sends and receives on Gloo, which leaves no entries.
    bool hides_waiting;   // Profiles: much of the communication has no known partner, so who waits for whom is unknown.
    bool has_doubts;      // Parts of a recording that should fit together do not.
    bool is_damaged;      // A rank's file is empty or cut short, so no run of this is the job's.
    int basis;            // Profiles: the weakest Basis of the costs that what-ifs have used, or NONE.
    NameVec notes;        // What was assumed, for the report.
    NameVec warnings;     // What is odd about the input.

    const struct LogFacts *log_facts; // What logs say, alone or beside dumps; or NULL. It is in the arena.
} Schedule;

void schedule_init(Schedule *schedule);
void schedule_free(Schedule *schedule);

// Each returns the new index. A family starts with no members.
int schedule_add_family(Schedule *schedule, const char *name);
int schedule_add_group(Schedule *schedule, const char *name, const IntVec *members, bool on_host);
// Makes `family` mean `group` for each of the group's members.
void schedule_enrol(Schedule *schedule, int family, int group);
// For recordings, whose families have no names: a rank's k-th family is the k-th group that it uses.
void schedule_seat(Schedule *schedule, int family, int rank, Membership membership);
// Safe to call from several threads.
Program schedule_share_program(Schedule *schedule, const Statements *statements);

#define schedule_note(schedule, ...) vec_push(&(schedule)->notes, arena_format(&(schedule)->arena, __VA_ARGS__))
#define schedule_warn(schedule, ...) vec_push(&(schedule)->warnings, arena_format(&(schedule)->arena, __VA_ARGS__))

static inline Membership schedule_membership(const Schedule *schedule, int family, int rank) {
    return schedule->families.items[family].by_rank[rank];
}

// The rank that a formula names, which must be in the same group of the family as the scope's, and its place there.
bool schedule_peer(const Schedule *schedule, const Expr *formula, const Scope *scope, int family, int *peer, int *place,
                   Error *error);
// Where a STMT_LOOP starts and ends.
bool loop_bounds(const Statement *loop, const Scope *scope, Loop *bounds, Error *error);

// A recorded statement's operation, with its whole size and a global peer.
Operation recorded_operation(const Statement *statement, const Group *group, int rank);
// The ranks of a recording that left no file.
Ranks schedule_missing_ranks(const Schedule *schedule);

#endif
