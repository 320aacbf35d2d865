// The pieces that explain a standstill, whether it was simulated or recorded.
#ifndef LOCKSTEP_ANALYSIS_STANDSTILL_DIAGNOSIS_H
#define LOCKSTEP_ANALYSIS_STANDSTILL_DIAGNOSIS_H

#include "analysis/report.h"
#include "sim/standstill.h"

typedef struct {
    const Schedule *schedule;
    Standstill *standstill;
    Report *report;
} Diagnosis;

static inline const Group *gathering_group(const Diagnosis *diagnosis, const Gathering *gathering) {
    return &diagnosis->schedule->groups.items[gathering->group];
}

static inline Gathering *gathering_at(const Diagnosis *diagnosis, Hold place) {
    return &diagnosis->standstill->gatherings.items[place.gathering];
}

static inline Attendee *attendee_of(const Diagnosis *diagnosis, Hold place) {
    return &gathering_at(diagnosis, place)->attendees[place.attendee];
}

// Files' names are interned.
static inline bool on_same_line(const Site *a, const Site *b) {
    return a->file == b->file && a->line == b->line;
}

// describe.c
// "all_reduce 25 MiB", with whatever arguments are not the defaults.
Phrase describe_operation(const Operation *operation, const Group *group);
// What the attendee does at the gathering, which may be the set-up before its operation.
Phrase describe_side(const Diagnosis *diagnosis, const Gathering *gathering, const Attendee *attendee);
// "train.py:12", or "line 12" in a schedule.
Phrase describe_site(const Site *site);
// "the main thread" or "thread saver".
Phrase describe_thread(const Schedule *schedule, int slot);
const char *describe_group(Report *report, const Group *group);
// The first attendee that has come with an operation, or else any that has one.
const Attendee *first_issuer(const Gathering *gathering);
// Whether that part of PyTorch, one of the ISSUER_ names, issued the attendee's operation.
bool issued_by(const Attendee *attendee, const char *issuer);
// Starts a finding about the gathering, with a row for each attendee, and marks it explained. Takes the culprits.
Finding *finding_about(const Diagnosis *diagnosis, FindingKind kind, Gathering *gathering, Ranks culprits);

// mismatch.c
Difference gathering_difference(const Gathering *gathering);
const char *mismatch_advice(const Attendee *usual, const Attendee *odd, Difference difference);
void explain_mismatch(const Diagnosis *diagnosis, Gathering *gathering);

// cycle.c
void explain_cycles(const Diagnosis *diagnosis);

// locks.c
// Adds a row for each join or lock through which the thread is held up. False if there is none.
bool add_parked_rows(const Diagnosis *diagnosis, Finding *finding, int rank, int thread);
// Threads of one rank that wait for each other.
void explain_thread_circles(const Diagnosis *diagnosis);

// aftermath.c: who blocks where, and whose watchdog fires first.
void describe_aftermath(const Diagnosis *diagnosis);

// simulated.c: all the root causes of a simulated standstill.
void explain_standstill(const Diagnosis *diagnosis);

#endif
