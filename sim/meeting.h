// Matching: the k-th arrival of each member of a sequence meets the k-th of all the others.
#ifndef LOCKSTEP_SIM_MEETING_H
#define LOCKSTEP_SIM_MEETING_H

#include "sim/primitive.h"

typedef struct Task Task;

typedef enum {
    MEET_COLLECTIVE,
    MEET_MESSAGE, // The sender is member 0 and the receiver member 1.
    MEET_SET_UP,
    MEET_CONNECT, // Members as for a message.
    MEET_LEAVE,
} MeetingKind;

typedef enum { SEAT_EMPTY, SEAT_FORESEEN, SEAT_ISSUED, SEAT_STARTED, SEAT_FINISHED } SeatState;

// One member's side of a meeting.
typedef struct {
    Operation operation;
    Task *task;
    Task *free_slot; // Buffered only: the delivery that must be over before this can end.
    Task *delivery;  // Buffered only: ends when the receivers have come.
    Time issued, started, released, ended;
    int needs;
    int first_dependent, next_dependent; // The seats that need this one alone, plus one.
    int thread;                          // Of a foreseen one.
    uint8_t state;
    bool buffered;
    bool behind_set_up;
    bool shares; // Its end moves with that of the meeting's passage.
} Seat;

typedef struct Sequence Sequence;

typedef struct {
    Sequence *sequence;
    int64_t number;  // From 0.
    Operation model; // What the seats that have been issued agree on.
    Time timeout;
    struct Passage *passage; // While its data is on its way.
    float intensity;
    int issued, started, finished;
    bool mismatched;
    int mark; // For the snapshot of a stuck run.
    Seat seats[];
} Meeting;

struct Sequence {
    MeetingKind kind;
    int group;
    bool paired;
    int size;
    const int *ranks;

    struct Connection *connection; // Messages: the sender's buffer, which collectives do not share.
    int64_t *arrivals;             // How many meetings each member has been given.
    int64_t first_kept;            // The number of meetings.items[0].
    size_t closed_count;           // How many of the first meetings are over.
    VEC(Meeting *) meetings;
};

// What two ranks have between them is looked up by a key. Ranks take 20 bits each, which leaves 22 for the
// communicator.
typedef enum { ENTRY_PAIR, ENTRY_MESSAGES, ENTRY_CONNECTING, ENTRY_CONNECTION } DirectoryKind;

static inline uint64_t directory_key(DirectoryKind kind, int owner, int a, int b) {
    return (uint64_t)kind << 62 | (uint64_t)owner << 40 | (uint64_t)a << 20 | (uint64_t)b;
}

// Gives the member its next meeting. Without `create`, NULL if nobody has come to that one yet.
Meeting *sequence_next(Sequence *sequence, int member, bool create);
void meeting_close(Meeting *meeting);
void sequence_free(Sequence *sequence);

#endif
