#include "cli/injection.h"

#include "analysis/injection.h"

bool apply_injection(const Options *options, Schedule *schedule, Error *error) {
    NameVec faults = {0};
    vec_each (given, &options->given) {
        if (given->flag == &FLAG_INJECT) {
            vec_push(&faults, given->value);
        }
    }
    bool sound = !faults.count || inject_faults(schedule, &faults, options->seed, error);
    vec_free(&faults);
    return sound;
}

bool report_injection(const Options *options, const Schedule *schedule, Report *report, Error *error) {
    return !schedule->fault_count || explain_injection(schedule, options->seed, report, error);
}
