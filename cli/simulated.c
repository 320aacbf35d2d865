#include "cli/simulated.h"

bool simulate_for_record(const Schedule *schedule, const Witness *witness, uint64_t seed, Simulated *simulated,
                         Error *error) {
    simulated->ran = schedule->origin == FROM_TEXT || schedule->origin == FROM_PROFILES;
    if (!simulated->ran) {
        return true;
    }
    Report report = {0};
    bool sound = run_chronicled(schedule, witness ? conditions_of(witness) : likely_conditions(seed),
                                &simulated->timing, &report, &simulated->chronicle, error);
    report_free(&report);
    return sound;
}

void simulated_free(Simulated *simulated) {
    timing_free(&simulated->timing);
    vec_free(&simulated->chronicle.spans);
}
