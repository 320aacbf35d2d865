// The state in which one rank's calls become statements.
#ifndef LOCKSTEP_TRACES_RECORDER_WRITER_H
#define LOCKSTEP_TRACES_RECORDER_WRITER_H

#include "traces/recorder/job.h"

// Handles or events. The lowest free number is used, so that equal steps read alike.
typedef struct {
    IntVec uses_left; // By number.
    Map by_call;
} Numbers;

typedef struct {
    Time sum;
    int64_t count;
} Average;

typedef struct {
    Job *job;
    const Log *log;
    Folder *folder; // NULL in the pass that only takes the averages.
    IntVec items;   // Since the last step. NONE is room for what the GPU does next.
    IntVec whole;
    size_t gpu_room;
    Time gpu_idle; // Since that room, while the host was blocked in an operator, as in making a communicator.
    bool in_steps;
    Time clock;
    const Site *last_site;
    Numbers handles, events;
    Map streams, destroyed;
    int open_batch;
    const RecordedCall *hidden; // The latest operation that the present backward pass will wait for.
    bool averages;
    Map average_numbers;
    VEC(Average) means;
    Text line;
} ProgramWriter;

// writer.c
int numbers_take(Numbers *numbers, int call, int uses);
// NONE if the call was left out.
int numbers_use(Numbers *numbers, int call);
// The line so far, as an item of the folder.
int writer_take_line(ProgramWriter *writer);
void writer_end_line(ProgramWriter *writer, const Site *site);
void writer_add_stream(ProgramWriter *writer, const RecordedCall *call, bool even_default);
void writer_add_group(ProgramWriter *writer, int group);
void writer_add_transfer_time(ProgramWriter *writer, const RecordedCall *call);
// The host's time up to a call, which stands at that call's site.
void writer_pass_time(ProgramWriter *writer, Time until, const Site *site);
// What the default stream does after a call is known only at the next.
void writer_leave_room_for_gpu(ProgramWriter *writer, const RecordedCall *call);
void writer_fill_room_for_gpu(ProgramWriter *writer, const RecordedCall *call);

// operations.c
void write_communication(ProgramWriter *writer, size_t moment, const RecordedCall *call);

#endif
