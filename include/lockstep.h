// liblockstep: explains and predicts the hangs and the timing of distributed training.
//
// Describe a job, ask lockstep_check() or lockstep_run(), and read the result. There is no global state: threads can
// ask at once, also about one job. Nothing is printed. Running out of memory aborts.
#ifndef LOCKSTEP_INCLUDE_LOCKSTEP_H
#define LOCKSTEP_INCLUDE_LOCKSTEP_H

#include <stddef.h>
#include <stdint.h>

#define LOCKSTEP_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct LockstepJob LockstepJob;
typedef struct LockstepResult LockstepResult;

typedef enum {
    LOCKSTEP_OK = 0,
    LOCKSTEP_FAIL = 1,
    LOCKSTEP_MAY_FAIL = 2,
    LOCKSTEP_UNKNOWN = 3,
    LOCKSTEP_BAD_INPUT = 4,
} LockstepVerdict;

// That of the library which is loaded.
const char *lockstep_version(void);

// A job copies the strings that it is given. They are looked at only when a question is asked.
LockstepJob *lockstep_job_new(void);
void lockstep_job_free(LockstepJob *job);
// A file or a folder, of any kind that the program reads.
void lockstep_job_add_path(LockstepJob *job, const char *path);
// A schedule's text, in place of paths. `name` stands for its file in findings.
void lockstep_job_set_text(LockstepJob *job, const char *name, const char *text);
// As --set KEY=VALUE. The keys "recorded_on" and "cluster" stand for the flags of those names.
void lockstep_job_set(LockstepJob *job, const char *key, const char *value);
void lockstep_job_set_seed(LockstepJob *job, uint64_t seed);
void lockstep_job_set_budget(LockstepJob *job, double budget);

// As the commands of these names. Neither gives NULL, and a result does not need its job.
LockstepResult *lockstep_check(const LockstepJob *job);
LockstepResult *lockstep_run(const LockstepJob *job);
void lockstep_result_free(LockstepResult *result);

// What these give lives as long as the result. Strings can hold whatever bytes the input held.
LockstepVerdict lockstep_verdict(const LockstepResult *result);
// The verdict in a sentence, or what is wrong with the input and where.
const char *lockstep_message(const LockstepResult *result);
// All that --json prints. NULL for bad input.
const char *lockstep_json(const LockstepResult *result);
// Negative unless a run has finished, and for the step unless it has steps.
double lockstep_step_us(const LockstepResult *result);
double lockstep_total_us(const LockstepResult *result);

// Findings count from 0, the earliest first. Past the last, these give NULL.
size_t lockstep_finding_count(const LockstepResult *result);
const char *lockstep_finding_kind(const LockstepResult *result, size_t finding);
const char *lockstep_finding_message(const LockstepResult *result, size_t finding);
const char *lockstep_finding_advice(const LockstepResult *result, size_t finding);
// Ranks in ascending order. There are none where the evidence singles out nobody.
const int *lockstep_finding_culprits(const LockstepResult *result, size_t finding, size_t *count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
