// The search's engine, which knows no time and whose states can be kept. Shared by the files of this folder.
//
// All that can hold anything up is communication. A rank keeps its unfinished operations as a list of nodes, and each
// stream, event, communicator and waiting thread names the node that it waits for. A rank's k-th open node of a
// sequence has a seat in that sequence's k-th open meeting, so a state holds no count of what is over.
#ifndef LOCKSTEP_SIM_SEARCH_MACHINE_H
#define LOCKSTEP_SIM_SEARCH_MACHINE_H

#include "base/intern.h"
#include "sim/meeting.h"
#include "sim/races/races.h"
#include "sim/search/search.h"

// None of the structs that are packed has padding.
typedef struct {
    int group;
    int16_t kind; // A MeetingKind.
    int16_t paired;
    int ends[2]; // A message's sender and receiver, or a pair's ranks. Otherwise NONE.
} Channel;

typedef enum {
    NODE_JOINT, // It only joins two others.
    NODE_QUEUED,
    NODE_STARTED,
    NODE_LEFT, // It holds nothing up any more, though its meeting is open.
    NODE_OVER,
} WorkNodeState;

typedef struct {
    Operation operation; // Without its site.
    Channel channel;
    int after[2]; // Earlier nodes, or NONE.
    int state;
    bool receives; // A rank can be at both ends of a message.
    bool buffered;
    bool needs_root; // It needs no other member.
    bool root_started;
} WorkNode;

// A rank's queue on a communicator. An entry also says that a set-up or a connection has been begun.
typedef struct {
    Channel channel;
    int tail;
    int16_t receives;
    int16_t on_host;
} Queue;

typedef enum {
    STRAND_DORMANT,
    STRAND_RUNNING,
    STRAND_PAUSED, // It is far enough ahead of its GPU.
    STRAND_WAITING,
    STRAND_JOINING,
    STRAND_AT_TURN,
    STRAND_AT_CHOICE,
    STRAND_AT_MARK,
    STRAND_LATE, // For its mark, until all else has happened.
} StrandState;

// A host thread.
typedef struct {
    Question question;
    uint64_t locks;
    int awaited; // A node, or a thread of the rank.
    int16_t state;
    int16_t asleep;
} Strand;

// What another rank has drawn for all.
typedef struct {
    int choice, option;
} SharedDraw;

// What choosing the next decision needs to know of a rank, and then the rest of it, packed. Equal ones are interned.
typedef struct {
    uint64_t hash;
    int size;
    int backlog;
    int decider; // The thread that has a decision to make, or NONE.
    bool paused, sleeps, ended, unused;
    char bytes[];
} PackedRank;

// A rank while a step changes it.
typedef struct {
    Strand *strands;
    IntVec tails; // Those of its streams, of its events, and last of all its GPU work.
    VEC(Queue) queues;
    VEC(WorkNode) nodes;
    VEC(SharedDraw) draws;
    int64_t marks_passed;
    bool open, listed;
} Rank;

typedef struct {
    Channel channel;
    Operation model;
    int issued, started;
    bool root_started;
} OpenMeeting;

typedef VEC(OpenMeeting) OpenMeetings;

// For overtaking.
typedef struct {
    int64_t passed, most_after;
    int64_t late; // Which of its arrivals at the mark the rank has not passed, or 0.
} MarkCounts;

typedef struct {
    int rank, thread;
    StrandState kind;
    Question question;
} Decision;

typedef struct {
    uint64_t hash, ranks_hash;
    Decision decision;
    MarkCounts marks;
    OpenMeeting *meetings; // They follow from the ranks, and so are not hashed.
    size_t meeting_count;
    size_t size;
    int uses;                  // The steps that have yet to be taken from it.
    const PackedRank *ranks[]; // In the order of the cast.
} State;

typedef enum {
    STEP_DECISION,
    STEP_FOUND,     // What is sought has happened.
    STEP_HARMLESS,  // The run is over without it.
    STEP_REDUNDANT, // A thread sleeps in vain: another path covers this run.
    STEP_TOO_LONG,
    STEP_BAD_INPUT,
} StepOutcome;

typedef struct {
    const Goal *goal;
    Subject subject;
    const Workload *workload;
    int threads;    // Of each rank.
    int streams;    // Likewise.
    Ranks *members; // By group: those of the cast, once they are needed.
    Interner *interner;
    Map interned; // By hash, into `packed`, so that most ranks need no lock.
    VEC(const PackedRank *) packed;
    SearchPath *trace; // Or NULL.

    // The step in hand.
    State *next;
    Rank *ranks;
    IntVec opened, unsettled;
    Races races;
    RaceList races_found;
    Map sequence_of_channel;
    VEC(OpenMeetings) sequences;
    IntVec active_sequences;
    MarkCounts marks;
    int window;
    int64_t work, work_limit;
    StepOutcome outcome; // STEP_DECISION while it goes on.
    Error *error;
    Bytes bytes;
    IntVec renumbered;
} Machine;

// machine.c
void machine_init(Machine *machine, const Goal *goal, Subject subject, Interner *interner);
void machine_free(Machine *machine);
// Takes the option at `from`, or with NULL starts. Only STEP_DECISION gives a state, which the caller frees.
StepOutcome machine_step(Machine *machine, const State *from, int option, int64_t work_limit, State **next,
                         Error *error);

// ranks.c
// Unpacks the rank if this step has not yet, and lists it to be looked at again.
Rank *rank_touch(Machine *machine, int index);
const PackedRank *rank_pack(Machine *machine, int index);
void rank_free(Rank *rank);

// strands.c
void strands_run(Machine *machine, int index);
void strand_decide(Machine *machine, const Decision *decision, int option);
// The thread that has a decision to make, or NONE.
int strands_decider(const Machine *machine, const Rank *rank);

// nodes.c
int node_join(Rank *rank, int a, int b);
// These give the node that the host must wait for, or NONE.
int nodes_communicate(Machine *machine, int index, const Primitive *primitive);
int nodes_set_up(Machine *machine, int index, const Primitive *primitive);
int nodes_leave(Machine *machine, int index, const Primitive *primitive);
// Starts and finishes what can be, and drops what is over.
void nodes_settle(Machine *machine, int index);
OpenMeetings *sequence_of_channel(Machine *machine, Channel channel);

static inline const PackedRank **packed_rank(const Machine *machine, int index) {
    return &machine->next->ranks[cast_place(&machine->goal->cast, index)];
}

static inline void machine_stop(Machine *machine, StepOutcome outcome) {
    machine->outcome = machine->outcome == STEP_DECISION ? outcome : machine->outcome;
}

// A run that hangs is of no interest to a search for anything else.
static inline void machine_hang(Machine *machine) {
    machine_stop(machine, machine->goal->sought == SEEK_HANG ? STEP_FOUND : STEP_HARMLESS);
}

#endif
