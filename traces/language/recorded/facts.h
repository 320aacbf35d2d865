// What a recording knows of its job, its groups and its ranks, as KEY=VALUE. The parser and the printer share the
// tables.
#ifndef LOCKSTEP_TRACES_LANGUAGE_RECORDED_FACTS_H
#define LOCKSTEP_TRACES_LANGUAGE_RECORDED_FACTS_H

#include "models/schedule.h"

enum { RECORDING_VERSION = 1 };

// A fact that is zero is not written, except that FACT_PRESUMED is `yes` unless it is.
typedef enum { FACT_SWITCH, FACT_PRESUMED, FACT_COUNT, FACT_TIME, FACT_TIMES } FactType;

typedef struct {
    const char *key;
    FactType type;
    Origin origin;
    size_t offset;
} Fact;

// Of a Schedule, a Group and a Recorded. Each ends with a NULL key.
extern const Fact JOB_FACTS[], GROUP_FACTS[], RANK_FACTS[];

// Those that are given.
void copy_facts(const Fact *facts, void *to, const void *from);

// Each is NULL past the last.
const char *progress_name(int progress);
const char *activity_name(int activity);

#endif
