// Reads logs into LogFacts.
//
//   lines.c   ->  reader.c     ->  watchdog.c, checks.c, python.c,  ->  ranks.c   ->  runs.c    ->  log_facts.c
//   repairs       who speaks,      launcher.c, nccl.c, pyspy.c, ...     whose it      the last      puts it
//   the text      about what       a clue for each message              is            failure       together
//
// A message is found by a few of its words, anywhere in a line, since any text can come before it.
#ifndef LOCKSTEP_TRACES_LOGS_LOG_H
#define LOCKSTEP_TRACES_LOGS_LOG_H

#include "models/log_facts.h"
#include "traces/format.h"
#include "traces/logs/scan.h"
#include "traces/stack.h"

typedef enum {
    LABEL_NONE,
    LABEL_TASK,    // Of srun, or a file's number. It may count nodes.
    LABEL_RANK,    // Of MPI, or a file's name.
    LABEL_LOCAL,   // Of torchrun: the rank on its node.
    LABEL_PROCESS, // Of Ray: a process id.
} LabelKind;

// What launchers and PyTorch put before a line.
typedef struct {
    uint64_t family; // Stands for all of it but the label and the rank.
    LabelKind label_kind;
    int label;
    int rank; // Or NONE.
    const char *host;
    size_t host_length;
} Prefix;

typedef enum { STACK_CLOSED, STACK_TRACEBACK, STACK_THREAD, STACK_COLLECTIVE, STACK_SPY } StackKind;

// The lines of a file that have one prefix.
typedef struct {
    Prefix prefix; // Its host is interned.
    int rank;      // Or NONE, until ranks.c finds it.

    StackKind stack; // That it is in the middle of.
    VEC(Frame) frames;
    int column;             // At which a traceback's exception will stand.
    bool uncaught;          // The traceback is known to end the process,
    bool harmless;          // or known not to.
    bool chained;           // It follows from the one before,
    bool original;          // or is the one that a worker raised first.
    int exception, timeout; // Its latest clue of each kind, or NONE.
} Voice;

typedef struct {
    NcclSeat seat;
    int voice;
    int line;
    VEC(const NcclCall *) calls;
    bool initialised; // The log shows its making, so no call is missing from the start.
    bool numbered;    // Its opCount has risen by one with each call,
    int64_t op_count; // and this is the latest.
    int splits;       // That were made of it.
} OpenSeat;

typedef struct {
    const char *path;
    int64_t modified;
    Date began;             // Its first date, if that comes before any trouble; or NONE.
    const char *last_words; // Its last line, if trouble came before it; or NULL.
    VEC(Clue) clues;
    VEC(Voice) voices;
    VEC(OpenSeat) seats;
    bool torn;
    bool cut_short;
    bool is_only; // No other file was given.
    bool is_empty;
    bool has_prelude;  // Other output comes before its first timeout.
    bool left_out;     // It is of another run,
    bool may_be_later; // which went wrong too, and which nothing shows to be the earlier.
    int rank;          // Whose output it is, or NONE.
    int first_rank;    // Of the node whose output it is, or NONE.
} LogFile;

typedef VEC(LogFile) LogFiles;

enum { CUE_BITS = 64, CUE_LIMIT = 2 * CUE_BITS, CLUE_LIMIT = 1 << 19 };

// The lines in which a rank tells of one timeout.
typedef enum { TOLD_FIRST = 1, TOLD_COUNTERS = 2, TOLD_WRAPPED = 4, TOLD_AT_ABORT = 8 } Telling;

typedef struct {
    Map tellings;        // By member.
    unsigned told;       // By any.
    int members_told[4]; // For each kind of telling.
    int first_line;      // Of any telling, or 0.
    int last_line;       // Of a first one.
    bool begins_late;
    bool breaks_off; // The latest record does.
    bool ends_sentence;
    int stop_line; // The latest in which a launcher kills workers, or 0.
} LogEdges;

typedef struct LogReader LogReader;

// Reads the message whose cue begins at `cue` and ends at `rest`.
typedef void MessageReader(LogReader *reader, const char *cue, const char *rest);

typedef struct {
    const char *words;
    MessageReader *read;
} MessageRule;

struct LogReader {
    LogFile *file;
    Interner *interner;
    const MessageRule *cues[CUE_LIMIT];
    uint64_t
        cues_by_byte[3][256]; // For each of the first bytes, the bits of the cues that have it there. Cues share bits.
    Map voice_numbers, seat_numbers, timeouts_seen, latest_entered;
    Map ray_ranks; // By process.
    LogEdges edges;
    int64_t stray_rank; // One that is past the limit, or 0.

    int line;
    const char *record; // What follows the prefix, up to the next message that was glued on.
    int voice;
    int64_t clock;
    Date date;
    char last_words[80];
    const Site *site; // Of the traceback that this record ends.

    size_t troubled;      // The number of clues up to the latest that shows trouble.
    int collective_voice; // Whose stack the lines without a prefix are.
    int desync_reports, nccl_warnings;
    int heading_rank;      // From a line such as "== rank 2" above a stack dump, or NONE.
    int terminated;        // Workers that the launcher has just told to stop,
    int64_t terminated_at; // and the clock of the first.
    Clue subject;          // The process that a launcher's summary or a stack dump is about.
    bool root_cause;       // The summary has come to its first failure.
};

// reader.c
bool read_log(Source *source, Interner *interner, LogFile *file, Error *error);
bool has_cue(const char *text, const MessageRule *cues);
Clue blank_clue(ClueKind kind);
// Of the present record. The pointer is valid until the next clue is added.
Clue *add_clue(LogReader *reader, ClueKind kind);
void add_world(LogReader *reader, int64_t least, bool stated);
// At most a sentence or two.
const char *quote(LogReader *reader, const char *text, size_t length);

static inline Voice *present_voice(const LogReader *reader) {
    return &reader->file->voices.items[reader->voice];
}

// edges.c
// Sees each record, after its messages.
void follow_edges(LogReader *reader);
void note_telling(LogReader *reader, int member, Telling telling);
void close_edges(LogReader *reader, bool unterminated);

// dates.c
// Sees each line, before its messages.
void follow_dates(LogReader *reader, const char *line);

// prefix.c
// Moves past it.
Prefix take_prefix(const char **at);
bool take_rank_prefix(const char **at, int *rank);

// Each list ends with an empty cue.
extern const MessageRule WATCHDOG_CUES[], CHECK_CUES[], SNAPSHOT_CUES[], PYTHON_CUES[], LAUNCHER_CUES[], SUMMARY_CUES[],
    HINT_CUES[], NCCL_CUES[], INSPECTOR_CUES[], SPY_CUES[], RAY_CUES[];

// watchdog.c
// Fills in the member and the group from the "[PG 3 Rank 2]" before `at`.
void read_group_prefix(LogReader *reader, const char *at, Clue *clue);
// Reads a name such as "_ALLGATHER_BASE".
void read_op_name(LogReader *reader, const char *at, Clue *clue);

// python.c
// Sees each record, since a stack ends at the first line that is no part of it.
void follow_stack(LogReader *reader);
void open_stack(LogReader *reader, int voice, StackKind kind);
void close_stack(LogReader *reader, int voice);
void add_frame(LogReader *reader, Voice *voice, const char *file, const char *function, int64_t line);
// Sets the clue's site, and its operation if the stack is inside one. The frames go from the innermost outwards.
void describe_stack(Interner *interner, const Frame *frames, size_t count, Clue *clue);

// Of a worker's main thread, and not of a launcher or a data loader's process.
bool is_rank_stack(const Frame *frames, size_t count);
bool is_launcher_stack(const Frame *frames, size_t count);

// exceptions.c
// `text` begins with its class, and `stack` describes the traceback that it ends.
void add_exception(LogReader *reader, const char *text, const Clue *stack);

void mark_survived_exceptions(LogFile *file);

// ray.c
// Sees each record, and gives its voice the rank that Ray has stated for that process.
void follow_ray(LogReader *reader);

// pyspy.c
void follow_spy(LogReader *reader);
bool is_spy_json(const Source *source);
bool read_spy_json(Source *source, Interner *interner, LogFile *file, Error *error);

// ras.c
bool is_ras(const Source *source);
bool read_ras(Source *source, Interner *interner, LogFile *file, Error *error);

// nccl.c
OpenSeat *add_seat(LogFile *file, const char *host, int64_t pid);
// Takes NCCL's name for it.
void seat_count(NcclSeat *seat, const char *operation, int64_t total);

// ranks.c: gives voices and clues their global ranks, as far as the logs show them.
void find_ranks(LogFiles *files, int per_node, LogFacts *log_facts);

// nodes.c
// By the launcher's summary. NONE if there is none, or if the file holds several nodes.
int first_rank_of_node(const LogFile *file);
// Whether the files are known to be of different nodes or ranks.
bool are_of_different_workers(const LogFile *a, const LogFile *b);
// Then its local ranks are not global ones.
bool is_one_of_several_nodes(const LogFiles *files, const LogFile *file);
// Whether the ranks that give up after a launcher's `exit` are another node's: `rank`, which that worker would have
// among them, is one of them, or a second launcher stops them.
bool is_outlived_by_other_node(const LogFile *file, const Clue *exit, int rank);
// Takes back the ranks that were assumed, if one run's files show that they are not global.
void drop_ranks_within_groups(LogFiles *files, LogFacts *log_facts);

// format.c
bool read_logs(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error);

// restarts.c
// A run's clues in one file.
typedef struct {
    LogFile *file;
    size_t begin, end;
} ClueRange;

typedef VEC(ClueRange) ClueRanges;

ClueRanges split_at_restarts(LogFile *file);
// Whether a rank says it of itself, for the first time.
bool is_first_hand(const Clue *clue);

// runs.c: leaves only the clues of the latest run that went wrong, and empties the files of other runs.
void keep_last_run(LogFiles *files, Arena *arena, LogFacts *log_facts);

// seats.c: joins the seats into communicators, and gives them their global ranks.
void join_seats(LogFiles *files, Schedule *schedule, LogFacts *log_facts);

#endif
