#include "cli/artifacts.h"

#include "cli/pictures/pictures.h"
#include "cli/store/runs.h"
#include "cli/witness.h"

bool check_artifacts(const Options *options, Error *error) {
    const char *database = option_value(options, &FLAG_DB);
    return check_pictures(options, error) && (!database || database_check(database, &options->arguments, error));
}

static bool simulate(const Options *options, const Result *result, Simulated *simulated, Error *error) {
    const Report *report = result->report;
    const Story *story = report->findings.count ? report->findings.items[0].story : NULL;
    bool forced = option_value(options, &FLAG_WITNESS);
    Witness witness = {0};
    bool sound = forced ? read_witness(options, result->schedule, &witness, error)
                        : !story || witness_read(story->witness, result->schedule, &witness, error);
    sound = sound &&
            simulate_for_record(result->schedule, forced || story ? &witness : NULL, options->seed, simulated, error);
    witness_free(&witness);
    return sound;
}

static bool store(const Options *options, const Result *result, const Simulated *simulated, Error *error) {
    const Schedule *schedule = result->schedule;
    Provenance provenance = provenance_of(options, &schedule->files, schedule->source.text);
    Database database;
    database_begin(&database, option_value(options, &FLAG_DB), error);
    int64_t run = store_run(&database, &provenance, NULL);
    store_report(&database, run, schedule, result->report);
    store_timing(&database, run, schedule, simulated);
    provenance_free(&provenance);
    return database_close(&database);
}

bool write_artifacts(const Options *options, const Result *result, Error *error) {
    bool stores = option_value(options, &FLAG_DB);
    if (!stores && !wants_pictures(options)) {
        return true;
    }
    // The answer is out before anything that could fail or take long.
    fflush(stdout);
    Simulated simulated = {0};
    bool sound = simulate(options, result, &simulated, error) &&
                 (!stores || store(options, result, &simulated, error)) &&
                 (!wants_pictures(options) || draw_pictures(options, result, &simulated, error));
    simulated_free(&simulated);
    return sound;
}
