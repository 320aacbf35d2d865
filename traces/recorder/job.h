// The ranks' logs of one run, on their way to becoming a schedule.
//
// groups.c finds which of their groups are the same, meetings.c lines up their operations, endings.c weighs how each
// rank ended, and script.c writes it all in the schedule language, with program.c for what each rank did.
#ifndef LOCKSTEP_TRACES_RECORDER_JOB_H
#define LOCKSTEP_TRACES_RECORDER_JOB_H

#include "models/ending.h"
#include "traces/printer/fold.h"
#include "traces/recorder/log.h"

typedef struct {
    const char *name; // In the schedule.
    Ranks members;    // Those that left a log.
    bool on_host;
    bool stands_in;
} JobGroup;

// The operations of several ranks that are meant to meet.
typedef struct {
    const Site *site;  // The first member's.
    int64_t last_came; // By the wall clock.
    Time shortest;     // From a member's issue until it knew the operation to be over; or NONE.
    uint64_t balance;  // Of an all-to-all's splits: 0 if what each sends is what the other expects.
    int size, issued, done;
    int group;
    int number;      // In its sequence, from 1.
    bool needed_all; // A member got through it, which it could not have done without all the others.
    bool has_splits;
    bool sites_differ;
    bool hangs; // In the making of a group.
} JointCall;

typedef struct {
    Schedule *schedule;
    Log **logs; // By rank; NULL where there is none.
    int world;
    Ranks missing;
    VEC(JobGroup) groups; // The first is the world.
    Map tag_groups;
    VEC(JointCall) meetings;
    RankEnding *endings;
    bool folded;   // The ranks are lined up, which is slow for many.
    bool plain;    // Times and endings are left out.
    bool finished; // Every rank that left a log did.
    bool has_gpu, has_stand_in, has_tags;
    Time timed_out_after; // Or 0.
    size_t call_count;
    NameVec notes;
    VEC(const Site *) sites; // Those that the schedule names,
    Map site_numbers;        // by address.
} Job;

#define job_note(job, ...) vec_push(&(job)->notes, arena_format(&(job)->schedule->arena, __VA_ARGS__))

static inline uint64_t hash_of(uint64_t a, uint64_t b) {
    return hash_mix(hash_mix(a) + b);
}

static inline bool is_hanging(const RecordedCall *call) {
    return call->kind == CALL_NEW_GROUP && (call->returned == NONE || call->error);
}

// groups.c
void job_join_groups(Job *job);
// The group that the call is on in the schedule.
int job_group_of(Job *job, const Log *log, const RecordedCall *call);

// meetings.c
void job_line_up(Job *job);
// After that: the ranks whose files end before operations that their peers got through.
Ranks job_cut_short(const Job *job);

// endings.c. The last needs what job_line_up has found.
// PyTorch turned the call down, as for a wrong argument, and no peer heard of it.
bool was_refused(const RecordedCall *call);
bool log_finished(const Log *log);
void job_find_endings(Job *job);

// program.c: the rank's statements, as the folder's items.
IntVec job_program(Job *job, const Log *log, Folder *folder);

// script.c
void job_write(Job *job, Text *text);
// " at=NAME", or nothing for NULL.
Phrase job_place(Job *job, const Site *site);

#endif
