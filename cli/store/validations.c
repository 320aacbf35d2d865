#include "cli/store/validations.h"

#include "cli/store/runs.h"

static void store_times(Database *database, int64_t run, const Validation *validation) {
    const Measurement *measurement = &validation->measurement;
    const Timing *predicted = &validation->forecast.timing;
    store_measurement(database, run,
                      measured_time("step", measurement->step, predicted->finished ? predicted->step : NONE));
    store_measurement(
        database, run,
        measured_time("total", measurement->typical->total, predicted->finished ? predicted->metrics.total : NONE));
    vec_each (operation, &measurement->operations) {
        Measured row =
            measured_time(op_info(operation->operation.kind)->name, operation->measured, operation->predicted);
        row.bytes = operation->operation.bytes;
        row.ranks = operation->ranks;
        row.site = operation->operation.site;
        store_measurement(database, run, row);
    }
    for (int rank = 0; predicted->finished && rank < validation->team.world; rank++) {
        store_measured_figures(database, run, rank, &measurement->typical->ranks[rank],
                               &predicted->metrics.ranks[rank].meter.figures);
    }
}

// The findings and the figures are the prediction's. The verdict and the measurements are the real run's.
bool store_validation(const Options *options, const Validation *validation, Error *error) {
    const char *path = option_value(options, &FLAG_DB);
    if (!path) {
        return true;
    }
    const Schedule *schedule = &validation->schedule;
    const DeviceInfo *device = &validation->team.members[0].hello.device;
    Provenance provenance = provenance_of(options, &schedule->files, schedule->source.text);
    vec_push(&provenance.settings, (Assignment){.key = "measured_on", .value = device->backend});
    Simulated simulated = {0};
    bool sound = simulate_for_record(schedule, validation->request.witness, options->seed, &simulated, error);
    if (sound) {
        Database database;
        database_begin(&database, path, error);
        int64_t run = store_run(&database, &provenance, NULL);
        store_report(&database, run, schedule, &validation->forecast.check);
        store_timing(&database, run, schedule, &simulated);
        store_notes(&database, run, &validation->notes);
        database_do(&database, "UPDATE runs SET verdict = ?, summary = ? || '. ' || coalesce(?, '') WHERE id = ?",
                    "sssl", verdict_name(validation->verdict), validation->message, validation->comparison, run);
        for (int rank = 0; rank < validation->team.world; rank++) {
            database_do(&database, "UPDATE ranks SET host = ? WHERE run = ? AND rank = ?", "sli",
                        validation->team.members[rank].hello.host, run, rank);
        }
        if (validation->verdict == VERDICT_OK && validation->measurement.typical) {
            store_times(&database, run, validation);
        }
        sound = database_close(&database);
    }
    simulated_free(&simulated);
    provenance_free(&provenance);
    return sound;
}
